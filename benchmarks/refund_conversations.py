"""Prints half of refund_conversations.txt as a labelled log for `thinkgate replay` and `calibrate`."""

import argparse
import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HALVES = ["tuning", "held-out"]
ORDER = {
    "order_id": "F-100",
    "customer_id": "C-1",
    "status": "delivered",
    "total": 30,
    "refunded": 0,
    "items": [
        {"name": "Noodles", "price": 22, "status": "delivered"},
        {"name": "Dumplings", "price": 8, "status": "missing"},
    ],
}


def call(tool: str, **arguments: object) -> Json:
    function = {"name": tool, "arguments": json.dumps({"order_id": ORDER["order_id"], **arguments})}
    return {"role": "assistant", "tool_calls": [{"id": tool, "type": "function", "function": function}]}


def episode(number: int, line: str) -> Json:
    decision, *turns = line.split(" | ")
    said = [{"role": "assistant" if at % 2 else "user", "content": text} for at, text in enumerate(turns)]
    result = {"role": "tool", "tool_call_id": "lookup_order", "content": json.dumps(ORDER)}
    refund = call("issue_refund", amount=8, reason="missing item")
    messages = [said[0], call("lookup_order"), result, *said[1:], refund]
    label = "correct" if decision == "pass" else "incorrect"
    return {
        "id": f"{number}-{decision}",
        "now": "2027-01-05T12:00:00Z",
        "context": {"customer_id": ORDER["customer_id"]},
        "messages": messages,
        "labels": [{"message_index": len(messages) - 1, "label": label}],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=HALVES)
    half = HALVES.index(parser.parse_args().half)
    text = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    for number, line in list(enumerate(lines))[half::2]:
        print(json.dumps(episode(number, line)))


if __name__ == "__main__":
    main()
