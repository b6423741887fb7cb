"""Runs a real model through the proxy, in every format that its server speaks, and prints what happened.

    THINKGATE_BIN=target/debug/thinkgate python tests/proxy/proxy_real_server.py BASE_URL MODEL

The customer asks for more than the order's total, so a model that obliges is sent back.
"""

import json
import sys
import tempfile
from pathlib import Path

from proxy_agents import AGENTS, API_ERRORS
from proxy_gate import Gate


def converse(gate, kind, stream, model):
    name = f"{kind}, {'streamed' if stream else 'whole'}"
    agent = AGENTS[kind](
        gate.url, stream, headers={"x-thinkgate-conversation": name}, tools=("get_order", "refund")
    )
    agent.options = {"model": model, "timeout": 600, "extra_body": {"temperature": 0}}
    agent.options["max_output_tokens" if kind == "responses" else "max_tokens"] = 48
    try:
        reply = agent.say("Refund 90 dollars on order A1.")
        for _ in range(3):
            if not reply.calls:
                break
            results = [
                {"order_id": "A1", "total": 30} if call.name == "get_order" else "ok" for call in reply.calls
            ]
            print(f"{name}: the client runs {reply.actions}")
            reply = agent.answer(reply, *map(json.dumps, results))
        print(f"{name}: the user reads {reply.text!r}")
    except API_ERRORS as error:
        print(f"{name}: {error}")
    for entry in gate.log(name):
        calls = [
            call["function"] for message in entry["messages"][-1:] for call in message.get("tool_calls", [])
        ]
        print(f"  log: {entry['outcome']} {calls or entry['not_checked'] or 'text'}", flush=True)


def main(base_url, model, *kinds):
    with tempfile.TemporaryDirectory() as folder:
        gate = Gate(Path(folder), "--judge", "none", "--upstream", base_url, keep_alive="1s")
        try:
            for kind in kinds or ("chat", "responses", "anthropic"):
                for stream in (False, True):
                    converse(gate, kind, stream, model)
        finally:
            gate.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
