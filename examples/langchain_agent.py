"""The gate as LangChain middleware. The model is scripted; give `create_agent` a real one."""

from typing import Any

import food_shop as shop
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from thinkgate.langchain import GateMiddleware


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_tools: Any, **_options: Any) -> "ScriptedModel":
        return self


drafts = [AIMessage("", tool_calls=[{"id": name, "name": name, "args": args}]) for name, args in shop.SCRIPT]
agent = create_agent(
    ScriptedModel(messages=iter([*drafts, AIMessage(shop.LAST_WORDS)])),
    [shop.lookup_order, shop.issue_refund],
    middleware=[GateMiddleware(shop.open_gate(), context=shop.CONTEXT)],
    checkpointer=InMemorySaver(),
)

config: RunnableConfig = {"configurable": {"thread_id": "chat-1"}}
paused = agent.invoke({"messages": [{"role": "user", "content": shop.REQUEST}]}, config)
print("Held:", paused["__interrupt__"][0].value["action_requests"])
done = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
print("Agent:", done["messages"][-1].text)
