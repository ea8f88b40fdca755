"""A bot made with `create_agent`, on a scripted model."""

import json
import sqlite3
import uuid
from typing import Annotated, Any

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import Field
from tool_bot import ToolBot

from support import scripted
from visto.langchain import ApprovalMiddleware
from visto.langgraph import Resumer


class Scripted(BaseChatModel):
    hook: Any
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        self.hook()
        # As at a hosted model, each call has an id of its own, and exactly one result.
        calls = [call["id"] for message in messages for call in getattr(message, "tool_calls", ())]
        assert [message.tool_call_id for message in messages if message.type == "tool"] == calls
        assert len(set(calls)) == len(calls)
        name, text = scripted(messages[-1].text, is_result=messages[-1].type == "tool")
        call = name and {"name": name, "args": json.loads(text), "id": uuid.uuid4().hex}
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage("", tool_calls=[call]) if call else AIMessage(text))]
        )


def model(hook=lambda: None):
    return Scripted(hook=hook)


class Bot(ToolBot):
    def build(self):
        @tool
        def refund(order: str, amount: Annotated[float, Field(le=1000)], runtime: ToolRuntime) -> str:
            """Refund an order."""
            return self.pay(order, amount, runtime.state["approval"])

        @tool
        def offer(recipient: str, price: float | None = None) -> str:
            """Send an offer."""
            raise AssertionError("The gate sends this one.")

        @tool
        def weather() -> str:
            """Needs no approval."""
            return '"Sunny"'

        self.tools = [refund, offer, weather]
        middleware = ApprovalMiddleware(self.client, {"refund": "refund", "offer": "send_offer"}, **self.settings)
        saver = SqliteSaver(sqlite3.connect(self.folder / "chats.db", check_same_thread=False))
        self.agent = create_agent(
            model(lambda: self.on_model()), self.tools, middleware=[middleware], checkpointer=saver
        )
        self.config = {"configurable": {"thread_id": self.thread}}

    def turn(self, text):
        with self.locks.hold(self.thread):
            return self.agent.invoke({"messages": [text]}, self.config)["messages"][-1].text

    def resumer(self, **options):
        return Resumer(self.agent, self.client, self.locks, **{"say": self.say, **options})

    def history(self):
        return self.agent.get_state(self.config).values["messages"]
