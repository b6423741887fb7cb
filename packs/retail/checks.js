// order:   { order_id, user_id, status, address, items: [{ item_id, product_id, name, price, options }],
//            payment_history: [{ transaction_type, amount, payment_method_id }] }
// user:    { user_id, orders: [order_id], payment_methods: { id: { id, source, brand?, last_four?, balance? } } }
// product: { product_id, name, variants: { item_id: { item_id, options, available, price } } }

const REASONS = {
  "no longer needed": ["no longer need", "no longer want", "not need", "not needed", "anymore", "any more"],
  "ordered by mistake": ["mistake", "mistakenly", "accident", "accidentally", "in error"],
};

const STATUS_AFTER = {
  cancel_pending_order: "cancelled",
  modify_pending_order_items: "pending (item modified)",
  return_delivered_order_items: "return requested",
  exchange_delivered_order_items: "exchange requested",
};

// Who is asking

let identified;
function identification() {
  return (identified ??= calls("find_user_id_by_email", "find_user_id_by_name_zip").find((call) => call.ok));
}

function authenticated() {
  return identification() !== undefined;
}

function own_account(args) {
  if (!authenticated()) return null;
  const user = String(identification().result).trim();
  const owner = tool === "modify_user_address" ? args.user_id : lastKnown("order", args.order_id).user_id;
  return owner === user || fail(`This conversation is with ${user}, and the call is for another user.`);
}

// The order's status

function order_looked_up({ order_id }) {
  if (find("order", order_id)) return true;
  const isKnown = allKnown("order").some((order) => order.order_id === order_id);
  const isInDoubt = unanswered(order_id).some((call) => call.result !== "");
  return (isKnown && !isInDoubt) || fail(`Look up order ${order_id} first, with \`get_order_details\`.`);
}

// Earlier calls of the same draft, which have no result yet, and calls that timed out.
function unanswered(order_id) {
  const isOnOrder = (call) => "order_id" in call.args && call.args.order_id === order_id;
  return calls(...Object.keys(STATUS_AFTER)).filter((call) => !call.ok && !call.failed && isOnOrder(call));
}

function hasStatus(order_id, wanted, isFine = (status) => status === wanted) {
  const queued = find("order", order_id) ? [] : unanswered(order_id).filter((call) => call.result === "");
  const statuses = [lastKnown("order", order_id).status, ...queued.map((call) => STATUS_AFTER[call.tool])];
  const wrong = statuses.find((status) => !isFine(status));
  return wrong === undefined || fail(`Order ${order_id} is "${wrong}", and this needs it to be "${wanted}".`);
}

function pending({ order_id }) {
  return hasStatus(order_id, "pending");
}

// The shop still redirects an order whose items were changed.
function not_yet_shipped({ order_id }) {
  return hasStatus(order_id, "pending", (status) => status.startsWith("pending"));
}

// An order that already goes to this address is a sign that another order was meant.
function new_address(args) {
  const { address } = record("order", args.order_id);
  const isSame = Object.entries(address).every(([field, value]) => field in args && args[field] === value);
  return !isSame || fail(`Order ${args.order_id} already goes to this address.`);
}

function delivered({ order_id }) {
  return hasStatus(order_id, "delivered");
}

function accepted_reason({ reason }) {
  return Object.hasOwn(REASONS, reason) || fail(`The reason must be "${Object.keys(REASONS).join('" or "')}".`);
}

// Items

function items_in_order({ order_id, item_ids }) {
  if (item_ids.length === 0) return fail("The call lists no item.");
  const { items } = lastKnown("order", order_id);
  for (const id of item_ids) {
    const held = items.filter((item) => item.item_id === id).length;
    const listed = item_ids.filter((other) => other === id).length;
    if (held === 0) return fail(`Item ${id} is not in order ${order_id}.`);
    if (listed > held) return fail(`Item ${id} is listed ${listed} times, but order ${order_id} has ${held}.`);
  }
  return true;
}

// Each item of the order that the call replaces, with its product and replacement as far as they are known.
let replaced;
function replacements({ order_id, item_ids, new_item_ids }) {
  const { items } = lastKnown("order", order_id);
  replaced ??= item_ids.flatMap((id, at) => {
    const old = items.find((item) => item.item_id === id);
    if (!old) return [];
    const product = find("product", old.product_id);
    const variants = product ? Object.values(product.variants) : [];
    const newId = new_item_ids[at];
    return [{ old, newId, product, variants, variant: variants.find((variant) => variant.item_id === newId) }];
  });
  return replaced;
}

function available_variants(args) {
  if (args.item_ids.length !== args.new_item_ids.length) return fail("Give one new item for each old item.");
  for (const { old, newId, product, variant } of replacements(args)) {
    if (!product) {
      return fail(`Look up product ${old.product_id} first, to see that ${newId} is an available ${old.name}.`);
    }
    if (!variant) return fail(`Item ${newId} is not a variant of ${product.name} (product ${product.product_id}).`);
    if (!variant.available) return fail(`Item ${newId} (${product.name}) is not available.`);
  }
  return true;
}

function different_variants({ item_ids, new_item_ids }) {
  const same = item_ids.find((id, at) => id === new_item_ids[at]);
  return same === undefined || fail(`Item ${same} would be replaced by itself. Leave it out, or pick another variant.`);
}

// Payment

function payments(order_id) {
  return lastKnown("order", order_id).payment_history.filter((entry) => entry.transaction_type === "payment");
}

function paidWith(order_id, id) {
  return payments(order_id).some((payment) => payment.payment_method_id === id);
}

function ownerOf(order_id) {
  return lastKnown("order", order_id).user_id;
}

function methodsOf(user) {
  return Object.values(user.payment_methods);
}

function own_payment_method({ order_id, payment_method_id: id }) {
  if (paidWith(order_id, id)) return true;
  const ids = methodsOf(lastKnown("user", ownerOf(order_id))).map((method) => method.id);
  return ids.includes(id) || fail(`${id} is not one of the user's payment methods: ${ids.join(", ")}.`);
}

function new_payment_method({ order_id, payment_method_id: id }) {
  if (lastKnown("order", order_id).payment_history.length > 1) {
    return fail(`The payment for order ${order_id} has already been changed.`);
  }
  return !paidWith(order_id, id) || fail(`Order ${order_id} is already paid with ${id}.`);
}

function refund_destination({ order_id, payment_method_id: id }) {
  if (paidWith(order_id, id) || id.startsWith("gift_card")) return true;
  return fail(`The refund can go to ${payments(order_id)[0].payment_method_id} or to a gift card of the user's.`);
}

function giftCardCovers({ order_id, payment_method_id: id }, due) {
  if (!id.startsWith("gift_card") || due <= 0) return true;
  if (allKnown("user").length === 0) return fail(`Look up the user first, to see the balance of ${id}.`);
  const card = methodsOf(record("user", ownerOf(order_id))).find((method) => method.id === id);
  if (!card || cents(card.balance) >= due) return true;
  return fail(`${id} holds $${money(cents(card.balance))}, but $${money(due)} is due.`);
}

function gift_card_covers_total(args) {
  return giftCardCovers(args, cents(payments(args.order_id)[0].amount));
}

function gift_card_covers_difference(args) {
  const changes = replacements(args);
  if (changes.some(({ variant }) => !variant)) return null;
  const due = changes.reduce((sum, { old, variant }) => sum + cents(variant.price) - cents(old.price), 0);
  return giftCardCovers(args, due);
}

// Consent

let reply;
function lastReply() {
  return (reply ??= dialogue().findLast((turn) => turn.role === "user") ?? { text: "", index: 0 });
}

// These two settle the usual replies without the judge.
function plain_yes() {
  const { text } = lastReply();
  const yes = /(^|[.!,\n])\W*(yes|yeah|yep|confirm(ed)?|i confirm|(please )?(go ahead|proceed))\b/i;
  const casualYes = /^\W*(ok(ay)?|sure|fine|alright|perfect|sounds good|that works|please do|do it)\b[^?]{0,20}$/i;
  const doubt = /\b(wait|hold (on|off)|not yet|never mind|changed my mind)\b/i;
  const limit = /\b(but (please )?(do not|don['’]t)|(do not|don['’]t) (proceed|go ahead|do))\b/i;
  return (yes.test(text) || casualYes.test(text)) && !doubt.test(text) && !limit.test(text);
}

function plain_no() {
  const { text } = lastReply();
  const stop = /^\W*(no\W+)?(stop|not yet|never mind|no)\W*$/i;
  const forbids = /\b(do not|don['’]t) (proceed|go ahead|(do|cancel|return|change) (it|that|anything))( yet)?\W*$/i;
  // In a longer reply, the refusal may be of something else.
  return text.length < 50 && (stop.test(text) || forbids.test(text));
}

// Until the agent has found the user and reported back, there are no details to confirm.
function details_given() {
  const [from, to] = [identification()?.index, lastReply().index];
  return dialogue().some(({ role, index }) => role === "assistant" && from < index && index < to);
}

function deed() {
  if (tool.startsWith("cancel")) return "cancel";
  if (tool.startsWith("return")) return "return something";
  if (tool.endsWith("address")) return "change an address";
  return tool.endsWith("payment") ? "change the payment method" : "change an item";
}

// How people refer to things

function split(things, isChosen, namesOf) {
  const others = things.filter((thing) => !isChosen(thing));
  return { chosen: things.filter(isChosen).map(namesOf), others: others.map(namesOf) };
}

// A "Mechanical Keyboard" is also "the keyboard", and a "Luggage Set" is "the luggage".
function productNames(name) {
  return [name, name.replace(/ (Set|Kit)$/, "").split(" ").at(-1), name.replaceAll(" ", "")];
}

function features(options) {
  return options.map(String).filter((value) => !["yes", "no", "none"].includes(value));
}

function orders(args) {
  const order = lastKnown("order", args.order_id);
  const listed = allKnown("user").flatMap((user) => user.orders);
  const ids = new Set(listed.length > 0 ? listed : allKnown("order").map((other) => other.order_id));
  const byNumber = (id) => [id, id.replace(/\D/g, "")];
  // What an order holds can show that it was meant, but is too weak a sign that another one was.
  const concerned = order.items.filter((item) => !("item_ids" in args) || args.item_ids.includes(item.item_id));
  const contents = concerned.flatMap((item) => [item.item_id, ...productNames(item.name)]);
  ids.delete(order.order_id);
  return { chosen: [[...byNumber(order.order_id), ...contents]], others: [...ids].map(byNumber) };
}

function items({ order_id, item_ids }) {
  const distinct = [...new Map(lastKnown("order", order_id).items.map((item) => [item.item_id, item])).values()];
  const namesOf = (item) => {
    const hasTwin = distinct.some((other) => other !== item && other.name === item.name);
    const names = productNames(item.name);
    const traits = hasTwin ? features(Object.values(item.options)).map((value) => [value, names[1]]) : [];
    return [item.item_id, item.price, ...names, ...traits];
  };
  return split(distinct, (item) => item_ids.includes(item.item_id), namesOf);
}

// A variant is spoken of by what sets it apart from the old item: "the blue one".
function changedOptions(old, variant) {
  const before = Object.values(old.options);
  return features(Object.values(variant.options).filter((value) => !before.includes(value)));
}

function variants(args) {
  const isInCall = ({ item_id }) => args.new_item_ids.includes(item_id) || args.item_ids.includes(item_id);
  const choiceFor = ({ old, variant, variants }) => {
    const picked = changedOptions(old, variant);
    const namesOf = (other) => {
      const changed = other === variant ? picked : changedOptions(old, other);
      const fitsThePickToo = changed.every((value) => picked.includes(value));
      return [other.item_id, other.price, other !== variant && fitsThePickToo ? [] : changed];
    };
    const others = variants.filter((other) => other.available && !isInCall(other));
    return { chosen: [namesOf(variant)], others: others.map(namesOf) };
  };
  return replacements(args).filter(({ variant }) => variant).map(choiceFor);
}

function payment_methods({ order_id, payment_method_id }) {
  const namesOf = (method) => [
    method.id,
    method.id.replace(/\D/g, ""),
    method.source,
    ...("last_four" in method ? [method.brand, method.last_four] : []),
    ...(paidWith(order_id, method.id) ? ["original payment", "original method", "same payment"] : []),
  ];
  const onProfile = allKnown("user").filter((user) => user.user_id === ownerOf(order_id)).flatMap(methodsOf);
  const seen = [payment_method_id, ...payments(order_id).map((payment) => payment.payment_method_id)];
  const offProfile = [...new Set(seen)].filter((id) => !onProfile.some((method) => method.id === id));
  const methods = [...onProfile, ...offProfile.map((id) => ({ id, source: id.replace(/_?\d+$/, "") }))];
  return split(methods, (method) => method.id === payment_method_id, namesOf);
}

// As with orders, a paraphrase can clear the call but not convict it.
function reasons({ reason }) {
  const namesOf = (other) => (other === reason ? [other, ...REASONS[other]] : [other]);
  return split(Object.keys(REASONS), (other) => other === reason, namesOf);
}
