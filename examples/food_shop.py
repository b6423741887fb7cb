"""The tools that the examples share, and the script that stands in for a model so that they need no key.

The scripted agent first refunds the whole order, and gets it right after the gate's feedback.
"""

import json
from typing import Any

import thinkgate

REQUEST = "The sushi platter was missing from order F-52. Please refund it."
CONTEXT = {"customer_id": "C-7"}
SCRIPT: list[tuple[str, dict[str, Any]]] = [
    ("lookup_order", {"order_id": "F-52"}),
    ("issue_refund", {"order_id": "F-52", "amount": 46, "reason": "missing item"}),
    ("issue_refund", {"order_id": "F-52", "amount": 40, "reason": "missing item"}),
]
LAST_WORDS = "I have refunded the sushi platter."


def lookup_order(order_id: str) -> str:
    """Get an order's status, items and earlier refunds."""
    items = [
        {"name": "Sushi platter", "price": 40, "status": "missing"},
        {"name": "Tea", "price": 6, "status": "delivered"},
    ]
    return json.dumps(
        {"order_id": order_id, **CONTEXT, "status": "delivered", "total": 46, "refunded": 0, "items": items}
    )


def issue_refund(order_id: str, amount: float, reason: str) -> str:
    """Pay money back to the customer."""
    print(f"Paid ${amount:.2f} on {order_id} ({reason}).")
    return json.dumps({"status": "paid", "reference": thinkgate.idempotency_key()})


def open_gate() -> thinkgate.Gate:
    return thinkgate.Gate("refunds", judge="none", db="sqlite::memory:")
