"""A bot made with Pydantic AI, on a scripted model."""

import asyncio
from typing import Annotated

from pydantic import Field
from pydantic_ai import Agent, CallDeferred, RunContext
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from tool_bot import ToolBot

from support import scripted
from visto.pydantic_ai import Approvals, Resumer


def model(hook=lambda: None):
    def decide(messages):
        hook()
        # As at a hosted model, each call has an id of its own, and exactly one result.
        parts = [part for message in messages for part in message.parts]
        calls = [part.tool_call_id for part in parts if isinstance(part, ToolCallPart)]
        assert [part.tool_call_id for part in parts if isinstance(part, ToolReturnPart)] == calls
        assert len(set(calls)) == len(calls)
        return scripted(str(parts[-1].content), is_result=isinstance(parts[-1], ToolReturnPart))

    async def answer(messages, _):
        name, text = decide(messages)
        return ModelResponse([ToolCallPart(name, text) if name else TextPart(text)])

    async def stream(messages, _):
        name, text = decide(messages)
        yield {0: DeltaToolCall(name, text)} if name else text

    return FunctionModel(answer, stream_function=stream)


class Bot(ToolBot):
    def build(self):
        settings = {name: value for name, value in self.settings.items() if name != "claim_lease"}
        approvals = Approvals(self.client, thread=lambda run: run.deps, actions={"offer": "send_offer"}, **settings)
        self.agent = self.agent_with([approvals])

    def agent_with(self, capabilities, **options):
        agent = Agent(model(lambda: self.on_model()), capabilities=capabilities, **options)

        @agent.tool(requires_approval=True)
        def refund(run: RunContext[str], order: str, amount: Annotated[float, Field(le=1000)]) -> str:
            assert run.deps == self.thread
            return self.pay(order, amount, run.tool_call_metadata["approval"])

        @agent.tool_plain
        def offer(recipient: str, price: float | None = None) -> str:
            raise CallDeferred

        @agent.tool_plain
        def weather() -> str:
            return '"Sunny"'

        return agent

    def load(self, thread):
        file = self.folder / thread
        return ModelMessagesTypeAdapter.validate_json(file.read_bytes()) if file.exists() else []

    def save(self, thread, messages):
        (self.folder / thread).write_bytes(ModelMessagesTypeAdapter.dump_json(messages))

    def turn(self, text):
        with self.locks.hold(self.thread):
            run = asyncio.run(self.agent.run(text, message_history=self.history(), deps=self.thread))
            self.save(self.thread, run.all_messages())
            return run.output

    def resumer(self, **options):
        usual = {"load": self.load, "save": self.save, "say": self.say, "deps": lambda outcome: outcome.thread}
        lease = self.settings.get("claim_lease", 120)
        return Resumer(self.agent, self.client, self.locks, claim_lease=lease, **{**usual, **options})

    def history(self):
        return self.load(self.thread)
