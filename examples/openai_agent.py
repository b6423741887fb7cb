"""The gate under the OpenAI Agents SDK. The model is scripted; give the agent a real one."""

import json
from collections.abc import AsyncIterator
from typing import Any

import food_shop as shop
from agents import Agent, Model, ModelResponse, Runner, Usage, function_tool, set_tracing_disabled
from thinkgate.openai_agents import decide, guard


class ScriptedModel(Model):
    def __init__(self) -> None:
        calls = [
            {"type": "function_call", "call_id": name, "name": name, "arguments": json.dumps(args)}
            for name, args in shop.SCRIPT
        ]
        text = {"type": "output_text", "text": shop.LAST_WORDS, "annotations": []}
        reply = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}
        self.items: list[Any] = [*calls, reply]

    async def get_response(self, *_request: Any, **_options: Any) -> ModelResponse:
        return ModelResponse(output=[self.items.pop(0)], usage=Usage(), response_id=None)

    def stream_response(self, *_request: Any, **_options: Any) -> AsyncIterator[Any]:
        raise NotImplementedError("this example does not stream")


set_tracing_disabled(True)
gate = shop.open_gate()
support = Agent(
    name="Support",
    model=ScriptedModel(),
    tools=[function_tool(shop.lookup_order), function_tool(shop.issue_refund)],
)
agent = guard(support, gate, conversation_id="chat-1", context=shop.CONTEXT)

paused = Runner.run_sync(agent, shop.REQUEST)
state = paused.to_state()
for held in paused.interruptions:
    print("Held:", held.name, held.arguments)
    decide(gate, state, held, "approve")
print("Agent:", Runner.run_sync(agent, state).final_output)
