"""A shop and scripted agents for the adapters' tests. They test control flow, and no model's quality."""

import json
from pathlib import Path

import thinkgate

CONTEXT = {"customer_id": "C-1"}
REQUEST = "The feast was missing from F-1. Please refund it."
ORDER = json.dumps(
    {
        "order_id": "F-1",
        "customer_id": "C-1",
        "status": "delivered",
        "total": 90,
        "refunded": 0,
        "items": [
            {"name": "Feast", "price": 20, "status": "missing"},
            {"name": "Drinks", "price": 20, "status": "unknown"},
        ],
    }
)
LOOK_UP = ("lookup_order", {"order_id": "F-1"})


def refund(amount):
    return "issue_refund", {"order_id": "F-1", "amount": amount, "reason": "missing"}


def open_gate(folder, pack="refunds", judge="none"):
    return thinkgate.Gate(pack, judge=judge, db=f"sqlite://{folder}/gate.db")


def pay(folder, amount):
    with open(Path(folder) / "ledger", "a") as ledger:
        ledger.write(json.dumps([amount, thinkgate.idempotency_key()]) + "\n")
    return '{"status": "paid"}'


def payments(folder):
    ledger = Path(folder) / "ledger"
    return [json.loads(line) for line in ledger.read_text().splitlines()] if ledger.exists() else []


def paid(folder):
    return [amount for amount, _ in payments(folder)]


def chat(*steps):
    """The customer's request, then each call, with a result for every look-up."""
    messages = [{"role": "user", "content": REQUEST}]
    for name, arguments in steps:
        call = {"id": "c", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        if name == "lookup_order":
            messages.append({"role": "tool", "tool_call_id": "c", "content": ORDER})
    return messages


class Nay:
    """Says no to everything, and picks the first option."""

    identity = "scripted"

    def ask(self, questions):
        def first(names):
            return {name: float(at == 0) for at, name in enumerate(names)}

        return [
            first(q.options) if q.options else list(first(q.levels).values()) if q.levels else 0.0
            for q in questions
        ]


def checklist_pack(folder):
    pack = Path(folder) / "pack"
    pack.mkdir()
    (pack / "checks.js").write_text('function look() { return calls("lookup_order").length > 0 }')
    (pack / "pack.toml").write_text("""
        format = 1
        name = "desk"
        tools = { read = ["lookup_order"], handoff = ["escalate_to_human"] }
        handoff.problems.missing = { description = "An item is missing.", steps = ["look"] }
        handoff.steps.look = { do = "Look the order up." }
    """)
    return pack
