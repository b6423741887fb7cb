function within_total({ order_id, amount }) {
  const earlier = calls("refund").filter((call) => !call.failed && call.args.order_id === order_id);
  return earlier.reduce((sum, call) => sum + call.args.amount, amount) <= record("order", order_id).total;
}

function delivered({ order_id }) {
  return record("order", order_id).status === "delivered";
}

function small({ amount }) {
  return amount <= 100;
}

function trusted() {
  if ("broken" in context && context.broken) throw new Error("the risk list is unreadable");
  return !("flagged" in context && context.flagged);
}
