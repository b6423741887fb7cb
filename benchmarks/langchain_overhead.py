"""What the middleware adds to one LangChain step (a scripted model call and a trivial tool), with no judge."""

import argparse
import json
import statistics
import tempfile
import time
from typing import Any

import thinkgate
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from thinkgate.langchain import GateMiddleware

STEPS = 10
CONTEXT = {"customer_id": "C-1"}


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_tools: Any, **_options: Any) -> "ScriptedModel":
        return self


def lookup_order(order_id: str) -> str:
    """Look up."""
    items = [{"name": f"Dish {number}", "price": 4, "status": "delivered"} for number in range(12)]
    items[0]["status"] = "missing"
    return json.dumps(
        {"order_id": order_id, **CONTEXT, "status": "delivered", "total": 48, "refunded": 0, "items": items}
    )


def issue_refund(order_id: str, amount: float, reason: str) -> str:
    """Refund."""
    return "paid"


def calling(tool: str, order: int, call_id: str) -> AIMessage:
    refund = {"amount": 4, "reason": "missing"} if tool == "issue_refund" else {}
    return AIMessage(
        "", tool_calls=[{"id": call_id, "name": tool, "args": {"order_id": f"F-{order}", **refund}}]
    )


def history(length: int) -> list[AnyMessage]:
    messages: list[AnyMessage] = []
    for order in range(length // 3):
        messages.append(HumanMessage(f"A dish was missing from F-{order}. Please refund it."))
        messages.append(calling("lookup_order", order, f"h{order}"))
        messages.append(ToolMessage(lookup_order(f"F-{order}"), tool_call_id=f"h{order}"))
    return messages


def step_times(gate: thinkgate.Gate | None, tool: str, length: int) -> tuple[float, float]:
    """CPU and wall milliseconds of one step."""
    drafts = [calling(tool, step, f"s{step}") for step in range(STEPS)]
    middleware = [GateMiddleware(gate, CONTEXT)] if gate else []
    model = ScriptedModel(messages=iter([*drafts, AIMessage("Done.")]))
    agent = create_agent(model, [lookup_order, issue_refund], middleware=middleware)
    given: Any = {"messages": history(length)}
    cpu, wall = time.process_time(), time.perf_counter()
    messages = agent.invoke(given)["messages"]
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    if len(messages) != length + 2 * STEPS + 1:
        raise SystemExit("a step was flagged, so the two sides did different work")
    return cpu * 1e3 / STEPS, wall * 1e3 / STEPS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        gate = thinkgate.Gate("refunds", judge="none", db=f"sqlite://{folder}/gate.db")
        for tool in ("lookup_order", "issue_refund"):
            for length in (30, 300):
                pairs = [
                    (step_times(None, tool, length), step_times(gate, tool, length)) for _ in range(runs)
                ]
                for at, clock in enumerate(("CPU", "wall")):
                    bare, gated = (statistics.median(pair[side][at] for pair in pairs) for side in (0, 1))
                    print(
                        f"{tool}, {length} messages, {clock}: {bare:.2f} ms bare, {gated:.2f} ms gated ({gated / bare - 1:+.0%})"
                    )
        gate.close()


if __name__ == "__main__":
    main()
