"""Runs the shop under LangChain. As a program, it resumes a paused run in a new process."""

import asyncio
import json
import sqlite3
import sys

import shop
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from thinkgate.langchain import GateMiddleware


class Scripted(BaseChatModel):
    script: list
    seen: list
    choices: list

    _llm_type = "scripted"

    def bind_tools(self, tools, tool_choice=None, **_):
        self.choices.append(tool_choice)
        return self

    def _generate(self, messages, *_, **__):
        self.seen.append("\n".join(message.text for message in messages))
        calls = [{"name": name, "args": args, "id": "c"} for name, args in self.script[:1]]
        del self.script[:1]
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage("" if calls else "Done.", tool_calls=calls))]
        )


class Driver:
    def __init__(self, folder, gate, script=(), thread="t", asynchronous=False):
        def lookup_order(order_id: str) -> str:
            """Look up."""
            return shop.ORDER

        def issue_refund(order_id: str, amount: float, reason: str) -> str:
            """Refund."""
            return shop.pay(folder, amount)

        def escalate_to_human(reason: str) -> str:
            """Hand off."""
            return "Transferred."

        self.model = Scripted(script=list(script), seen=[], choices=[])
        self.seen, self.choices, self.asynchronous = self.model.seen, self.model.choices, asynchronous
        self.config = {"configurable": {"thread_id": thread}}
        connection = sqlite3.connect(f"{folder}/checkpoints.db", check_same_thread=False, timeout=30)
        self.agent = create_agent(
            self.model,
            [lookup_order, issue_refund, escalate_to_human],
            middleware=[GateMiddleware(gate, shop.CONTEXT)],
            checkpointer=InMemorySaver() if asynchronous else SqliteSaver(connection),
        )

    def invoke(self, given):
        run = self.agent.ainvoke if self.asynchronous else self.agent.invoke
        self.result = asyncio.run(run(given, self.config)) if self.asynchronous else run(given, self.config)
        self.interrupts = [interrupt.value for interrupt in self.result.get("__interrupt__", [])]
        self.review_id = self.interrupts[0]["review_id"] if self.interrupts else None
        return "\n".join(f"{m.text} {getattr(m, 'tool_calls', '')}" for m in self.result["messages"])

    def start(self):
        return self.invoke({"messages": [("user", shop.REQUEST)]})

    def resume(self, action=None, amount=None, tool="issue_refund"):
        edit = {"edited_action": {"name": tool, "args": shop.refund(amount)[1]}} if amount else {}
        decisions = [{"type": action, "message": "Seen the photo.", **edit}] if action else []
        return self.invoke(Command(resume={"decisions": decisions}))


if __name__ == "__main__":
    print(Driver(sys.argv[1], shop.open_gate(sys.argv[1])).resume(*json.loads(sys.argv[2])))
