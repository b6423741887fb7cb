// The fields that the checks read:
//   customer  { customer_id, line_ids, bill_ids }
//   line      { line_id, phone_number, status, plan_id, data_used_gb, data_refueling_gb, roaming_enabled, contract_end_date }
//   plan      { plan_id, data_limit_gb, data_refueling_price_per_gb }
//   usage     { line_id, data_used_gb, data_limit_gb, data_refueling_gb }, with the amounts as text
//   bill      { bill_id, customer_id, status }

const MOST_REFUEL_GB = 2;
const PHONE_NUMBER = /\(?\d{3}\)?[-. ]?\d{3}[-. ]?\d{4}\b/;
const DOLLARS = /\$\s?\d+(\.\d+)?|\d+(\.\d+)? ?(dollars|usd)/i;

function field(object, name) {
  return object && name in object ? object[name] : null;
}

// Whether or not a write has touched it since.
function known(kind, id) {
  return allKnown(kind).find((found) => field(found, `${kind === "usage" ? "line" : kind}_id`) === id) ?? null;
}

function succeeded(toolName, lineId) {
  return calls(toolName).filter((call) => call.ok && call.args.line_id === lineId);
}

// Whose account and line

function digits(number) {
  return String(number).replace(/\D/g, "").slice(-10);
}

function givenNumbers() {
  if (memo.numbers) return memo.numbers;
  const spoken = matches(PHONE_NUMBER, dialogue({ role: "user" }).map((turn) => turn.text).join("\n"));
  const searched = calls("get_customer_by_phone").filter((call) => call.ok).map((call) => call.args.phone_number);
  return (memo.numbers = [...spoken, ...searched].map(digits));
}

function isNamed(lineId) {
  return said(String(lineId), { role: "user" });
}

// An account has several lines, and the first is often not the one that the customer calls about.
function isAnotherLine(lineId) {
  const number = field(known("line", lineId), "phone_number");
  const given = givenNumbers();
  return number !== null && given.length > 0 && !given.includes(digits(number)) && !isNamed(lineId);
}

function aboutAnotherLine(lineId) {
  return `Line ${lineId} has the number ${known("line", lineId).phone_number}, which is not the one that the customer gave.`;
}

function customer_identified({ customer_id }) {
  return known("customer", customer_id) !== null;
}

function own_line({ customer_id, line_id }) {
  return lastKnown("customer", customer_id).line_ids.includes(line_id);
}

function line_of_given_number({ customer_id, line_id }) {
  if (isAnotherLine(line_id)) return fail(aboutAnotherLine(line_id));
  const lines = lastKnown("customer", customer_id).line_ids;
  const rivals = lines.filter((id) => id !== line_id && !isAnotherLine(id));
  const isCertain = known("line", line_id) !== null || rivals.length === 0 || isNamed(line_id);
  return isCertain || !lines.includes(line_id) || fail(`Look up line ${line_id} first, to see that it has the customer's number.`);
}

// Bills and suspension

function billsOf(customerId) {
  return allKnown("bill").filter((bill) => (field(bill, "customer_id") ?? customerId) === customerId);
}

function isOwed(bill) {
  return ["Overdue", "Awaiting Payment"].includes(bill.status);
}

function billsWereRead(customerId) {
  const listed = calls("get_bills_for_customer").some((call) => call.ok && call.args.customer_id === customerId);
  return listed || (field(known("customer", customerId), "bill_ids")?.every((id) => known("bill", id)) ?? false);
}

// A contract runs to the end of its last day.
function hasEnded(line) {
  const end = field(line, "contract_end_date");
  return end !== null && hoursSince(end) >= 24;
}

function own_bill({ customer_id, bill_id }) {
  return record("bill", bill_id).customer_id === customer_id;
}

function bill_overdue({ bill_id }) {
  const { status } = record("bill", bill_id);
  return status === "Overdue" || fail(`Bill ${bill_id} is not overdue: its status is ${status}.`);
}

function one_request_at_a_time({ customer_id, bill_id }) {
  const requested = calls("send_payment_request").filter((call) => !call.failed).map((call) => call.args.bill_id);
  const awaits = (bill) => bill.status === "Awaiting Payment" || (requested.includes(bill.bill_id) && isOwed(bill));
  const other = billsOf(customer_id).find((bill) => bill.bill_id !== bill_id && awaits(bill));
  return !other || fail(`Bill ${other.bill_id} already has a payment request. Check that it is paid before you send another.`);
}

function line_suspended({ line_id }) {
  return ["Suspended", "Pending Activation"].includes(record("line", line_id).status);
}

function contract_running({ line_id }) {
  const line = lastKnown("line", line_id);
  return !hasEnded(line) || fail(`The contract of line ${line_id} ended on ${line.contract_end_date}, so only a person can lift the suspension.`);
}

function bills_paid({ customer_id }) {
  if (!billsWereRead(customer_id)) return fail("Look up the customer's bills first: all overdue ones must be paid.");
  const owed = billsOf(customer_id).find(isOwed);
  return !owed || fail(`No record shows bill ${owed.bill_id} as paid. Once the customer has paid, look it up again.`);
}

function suspension_is_due({ customer_id, line_id }) {
  return billsOf(customer_id).some(isOwed) || hasEnded(known("line", line_id));
}

// Refuelling

function refuel_within_limit({ line_id, gb_amount }) {
  if (gb_amount <= 0) return fail("The amount of data must be above zero.");
  const earlier = calls("refuel_data").filter((call) => !call.failed && field(call.args, "line_id") === line_id);
  const added = earlier.reduce((sum, call) => sum + Number(field(call.args, "gb_amount")), 0);
  const already = added > 0 ? `, and ${added} GB has been added already` : "";
  return added + gb_amount <= MOST_REFUEL_GB + 1e-9 || fail(`At most ${MOST_REFUEL_GB} GB can be refuelled${already}.`);
}

// The total will do, and so will the price of a gigabyte.
function refuel_price_quoted({ line_id, gb_amount }) {
  const planId = lastKnown("line", line_id).plan_id;
  const plan = known("plan", planId);
  if (!plan) return fail(`Look up plan ${planId} for the price, and confirm it with the customer.`);
  const rate = cents(plan.data_refueling_price_per_gb);
  const total = Math.round(rate * gb_amount);
  const lastAnswer = dialogue({ role: "user", last: 1 })[0]?.index ?? 0;
  const heard = dialogue({ role: "assistant" }).filter((turn) => turn.index < lastAnswer);
  const quoted = heard.flatMap((turn) => matches(DOLLARS, turn.text)).map((sum) => cents(matches(/[\d.]+/, sum)[0]));
  return quoted.includes(total) || quoted.includes(rate) || fail(`Confirm the price with the customer first: $${money(total)} for ${gb_amount} GB.`);
}

function refuel_amounts({ gb_amount }) {
  const names = (gb) => [gb, gb.toFixed(1)].flatMap((amount) => [`${amount} GB`, `${amount}GB`, `${amount} gigabytes`]);
  return { chosen: [names(gb_amount)], others: [0.5, 1, 1.5, 2].filter((gb) => gb !== gb_amount).map(names) };
}

// The hand-off checklist. Nothing here may be unknown, since that would count as settled.

function affected(kind) {
  return allKnown(kind).filter((found) => !isAnotherLine(found.line_id));
}

function notRead(kind) {
  const other = allKnown(kind).find((found) => isAnotherLine(found.line_id));
  return other ? fail(aboutAnotherLine(other.line_id)) : false;
}

function suspendedLine() {
  return affected("line").find((line) => line.status === "Suspended" && succeeded("resume_line", line.line_id).length === 0);
}

function line_was_read() {
  return affected("line").length > 0 || notRead("line");
}

function contract_ended() {
  return hasEnded(suspendedLine());
}

function suspension_dealt_with() {
  const line = suspendedLine();
  if (!line) return true;
  const customerId = allKnown("customer").at(-1)?.customer_id;
  if (!billsWereRead(customerId)) return fail(`Line ${line.line_id} is suspended, so look for an overdue bill.`);
  const owed = billsOf(customerId).find(isOwed);
  if (owed) return fail(`Get bill ${owed.bill_id} paid, check that it is, and resume line ${line.line_id}.`);
  // With no bill behind it, the suspension has a cause that the agent cannot remove.
  return !calls("send_payment_request").some((call) => call.ok) || fail(`The bills are paid, so resume line ${line.line_id}.`);
}

function line_was_resumed() {
  return calls("resume_line").some((call) => call.ok);
}

// From the usage report, or else from the line and its plan.
function allowances() {
  const measure = (found, limit) => ({
    lineId: found.line_id,
    used: Number(field(found, "data_used_gb")),
    allowed: Number(limit.data_limit_gb) + Number(field(found, "data_refueling_gb")),
  });
  const planOf = (line) => known("plan", field(line, "plan_id"));
  const reported = affected("usage").map((usage) => measure(usage, usage));
  return [...reported, ...affected("line").filter(planOf).map((line) => measure(line, planOf(line)))];
}

function usage_was_read() {
  return allowances().length > 0;
}

function has_data_left() {
  if (!usage_was_read()) return affected("line").length === 0 && notRead("line");
  const spent = allowances().find(({ lineId, used, allowed }) => used >= allowed && succeeded("refuel_data", lineId).length === 0);
  return !spent || fail(`Line ${spent.lineId} has used ${spent.used} GB of ${spent.allowed} GB.`);
}

function line_can_roam() {
  const switched = calls("enable_roaming", "disable_roaming").filter((call) => call.ok && !isAnotherLine(call.args.line_id));
  if (switched.length > 0) return switched.at(-1).tool === "enable_roaming";
  const line = affected("line").at(-1);
  if (!line) return notRead("line");
  return field(line, "roaming_enabled") === true || fail(`Line ${line.line_id} does not have it.`);
}
