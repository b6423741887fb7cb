"""Runs the shop under the OpenAI Agents SDK. As a program, it resumes a paused run in a new process."""

import asyncio
import json
import sys
from pathlib import Path

import shop
from agents import Agent, Model, ModelResponse, Runner, RunState, Usage, function_tool, set_tracing_disabled
from openai.types.responses import (
    Response,
    ResponseCompletedEvent,
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)
from thinkgate import ReviewError
from thinkgate.openai_agents import decide, guard, review_id

set_tracing_disabled(True)


class Scripted(Model):
    def __init__(self, script):
        self.script, self.seen, self.choices = list(script), [], []

    async def get_response(self, system_instructions, input, model_settings, **_):
        self.seen.append(f"{system_instructions}\n{input}")
        self.choices.append(model_settings.tool_choice)
        if self.script:
            name, arguments = self.script.pop(0)
            call_id = f"c{len(self.seen)}"
            item = ResponseFunctionToolCall(
                type="function_call", call_id=call_id, name=name, arguments=json.dumps(arguments)
            )
        else:
            text = ResponseOutputText(type="output_text", text="Done.", annotations=[])
            item = ResponseOutputMessage(
                id="m", type="message", role="assistant", status="completed", content=[text]
            )
        return ModelResponse(output=[item], usage=Usage(), response_id=None)

    async def stream_response(self, **request):
        response = Response.model_construct(
            id="r", output=(await self.get_response(**request)).output, status="completed"
        )
        yield ResponseCompletedEvent(type="response.completed", sequence_number=0, response=response)


class Driver:
    def __init__(self, folder, gate, script=(), thread="t", asynchronous=False):
        @function_tool
        def lookup_order(order_id: str) -> str:
            return shop.ORDER

        @function_tool
        def issue_refund(order_id: str, amount: float, reason: str) -> str:
            return shop.pay(folder, amount)

        @function_tool
        def escalate_to_human(reason: str) -> str:
            return "Transferred."

        model = Scripted(script)
        self.gate, self.seen, self.choices, self.streamed = gate, model.seen, model.choices, asynchronous
        self.saved = Path(folder) / f"{thread}.json"
        agent = Agent(name="shop", model=model, tools=[lookup_order, issue_refund, escalate_to_human])
        self.agent = guard(agent, gate, conversation_id=thread, context=shop.CONTEXT)

    async def run(self, given):
        if self.streamed:
            result = Runner.run_streamed(self.agent, given)
            assert [event async for event in result.stream_events()]
        else:
            result = await Runner.run(self.agent, given)
        self.review_id = review_id(result.interruptions[0]) if result.interruptions else None
        if result.interruptions:
            self.saved.write_text(result.to_state().to_string())
        return str(result.to_input_list())

    def start(self):
        return asyncio.run(self.run(shop.REQUEST))

    def resume(self, action=None, amount=None):
        async def resumed():
            state = await RunState.from_string(self.agent, self.saved.read_text())
            [item] = state.get_interruptions()
            state.approve(item)
            try:
                if action:
                    decide(
                        self.gate,
                        state,
                        item,
                        action,
                        arguments=amount and shop.refund(amount)[1],
                        reason="Seen the photo.",
                    )
            except ReviewError as error:
                assert error.kind == "wrong_status"
            return await self.run(state)

        return asyncio.run(resumed())


if __name__ == "__main__":
    print(Driver(sys.argv[1], shop.open_gate(sys.argv[1])).resume(*json.loads(sys.argv[2])))
