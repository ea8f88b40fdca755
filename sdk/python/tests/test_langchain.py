"""What is particular to LangChain. test_gated_tools.py has the promises."""

import json
from decimal import Decimal

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langchain_bot import Bot, model
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from support import REFUND, next_continuation
from visto.langchain import ApprovalMiddleware
from visto.langgraph import AsyncResumer

ASK = {"messages": [f"refund {json.dumps(REFUND)}"]}


@pytest.fixture
def bot(agent, locks, tmp_path):
    return Bot(agent, locks, tmp_path)


@pytest.mark.anyio
async def test_an_async_agent_and_a_number_that_no_float_holds(async_agent, agent, reviewer, locks):
    @tool
    async def refund(order: str, amount: Decimal) -> str:
        """Refund an order."""
        return str(amount)

    middleware, exact = [ApprovalMiddleware(async_agent, ["refund"])], Decimal("9007199254740993.01")
    bot = create_agent(model(), [refund], middleware=middleware, checkpointer=InMemorySaver())
    assert set(await bot.ainvoke(ASK, {"configurable": {"thread_id": "7"}})) == {"messages"}
    reviewer.decide(agent.list().items[0], "approve", content={**REFUND, "amount": exact})
    resumer = AsyncResumer(bot, async_agent, locks, say=lambda *_: None)
    assert await resumer(next_continuation(agent)) == [str(exact)]


def test_a_mistake_in_the_set_up_stops_the_agent_and_runs_no_tool(bot, agent):
    misspelt = create_agent(model(), bot.tools, middleware=[ApprovalMiddleware(agent, ["refnud"])])
    with pytest.raises(ValueError, match="no tool `refnud`"):
        misspelt.invoke(ASK, bot.config)
    with pytest.raises(ValueError, match="no thread"):
        create_agent(model(), bot.tools, middleware=[ApprovalMiddleware(agent, ["refund"])]).invoke(ASK)
    with pytest.raises(ValueError, match="action of its own"):
        ApprovalMiddleware(agent, {"refund": "pay", "offer": "pay"})
    for wrong in ("refund", [bot.tools[0].func]):
        with pytest.raises(TypeError, match="names"):
            ApprovalMiddleware(agent, wrong)
    assert (bot.paid, agent.list().items) == ([], [])


def test_an_approval_in_the_input_is_ignored(bot, agent, reviewer):
    request = reviewer.decide(bot.ask(), "approve")
    answer = bot.agent.invoke({"messages": ["hello"], "approval": request}, bot.config)
    assert (answer["messages"][-1].text, bot.paid) == ("Chat: hello", [])


def test_an_outcome_waits_while_the_agent_is_at_an_interrupt(bot, agent, reviewer):
    middleware = [HumanInTheLoopMiddleware({"weather": True}), ApprovalMiddleware(agent, ["refund"])]
    bot.agent = create_agent(model(), bot.tools, middleware=middleware, checkpointer=InMemorySaver())
    reviewer.decide(bot.ask(), "approve")
    continuation = next_continuation(agent)
    bot.turn("weather {}")
    with pytest.raises(RuntimeError, match="interrupt"):
        bot.resume(continuation)
    assert bot.paid == []
    bot.agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), bot.config)
    assert bot.resume(continuation) == ["Refunded 20.0 for order 1842."]
