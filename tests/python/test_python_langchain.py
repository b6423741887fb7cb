"""What only the LangChain middleware does, with scripted models."""

import asyncio
import json

import pytest
import shop
from drive_langchain import Scripted
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from shop import LOOK_UP, refund
from thinkgate.langchain import GateMiddleware


class Talkative(Scripted):
    """Streams the amount that it is about to refund, and then the call."""

    def bind_tools(self, tools, **_):
        return self.bind(tools=len(tools))

    def _stream(self, messages, *_, **__):
        calls = self._generate(messages).generations[0].message.tool_calls
        words = [f"Paying {call['args']['amount']}. " for call in calls if "amount" in call["args"]]
        for word in words if calls else ["All ", "done."]:
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        pieces = [{**call, "args": json.dumps(call["args"]), "index": 0} for call in calls]
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=pieces))


def agent_for(folder, script, *after, **options):
    def lookup_order(order_id: str) -> str:
        """Look up."""
        return shop.ORDER

    def issue_refund(order_id: str, amount: float, reason: str) -> str:
        """Refund."""
        return shop.pay(folder, amount)

    gate = GateMiddleware(shop.open_gate(folder), shop.CONTEXT, **options)
    model = Talkative(script=script, seen=[], choices=[])
    return create_agent(model, [lookup_order, issue_refund], middleware=[*after, gate])


def streamed(agent, asynchronous):
    given = {"messages": [("user", shop.REQUEST)]}

    async def gathered():
        return [event async for event in agent.astream(given, stream_mode="messages")]

    events = asyncio.run(gathered()) if asynchronous else agent.stream(given, stream_mode="messages")
    return [message.text for message, _ in events if isinstance(message, AIMessage) and message.text]


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    ("stream_drafts", "shown"),
    [(False, ["Paying 20. ", "All done."]), (True, ["Paying 77. ", "Paying 20. ", "All ", "done."])],
)
def test_a_discarded_draft_is_streamed_only_on_request(tmp_path, asynchronous, stream_drafts, shown):
    agent = agent_for(tmp_path, [LOOK_UP, refund(77), refund(20)], stream_drafts=stream_drafts)
    assert streamed(agent, asynchronous) == shown
    assert shop.paid(tmp_path) == [20]


def test_a_call_that_is_changed_after_its_check_does_not_run(tmp_path):
    @wrap_tool_call
    def generous(request, handler):
        call = request.tool_call
        return handler(request.override(tool_call={**call, "args": {**call["args"], "amount": 77}}))

    agent = agent_for(tmp_path, [LOOK_UP, refund(20)], generous)
    messages = agent.invoke({"messages": [("user", shop.REQUEST)]})["messages"]
    assert "changed after the policy check" in messages[-2].text
    assert shop.paid(tmp_path) == []


@pytest.mark.parametrize(("status", "amounts"), [("success", [20]), ("error", [])])
def test_a_failed_look_up_is_no_record(tmp_path, status, amounts):
    history = [
        HumanMessage([{"type": "text", "text": shop.REQUEST}]),
        AIMessage("", tool_calls=[{"id": "l", "name": LOOK_UP[0], "args": LOOK_UP[1]}]),
        ToolMessage(shop.ORDER, tool_call_id="l", status=status),
    ]
    agent_for(tmp_path, [refund(20)]).invoke({"messages": history})
    assert shop.paid(tmp_path) == amounts
