"""The node and the resumer when nothing crashes."""

import asyncio
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

import pytest
from bots import Bot, says
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import MessagesState, StateGraph, add_messages
from pydantic import BaseModel

import visto
from support import REFUND, continued, http_server, next_continuation, recorded
from visto import Worker
from visto.langgraph import AsyncResumer, Resumer, require_approval


def test_the_node_proposes_with_its_own_permission_deadline_and_scope(agent, locks):
    settings = {"permission": "refunds.approve", "scope": "shop/{thread}", "expires_in": 600}
    bot = Bot(agent, locks, ask={**settings, "summary": lambda state: state["messages"][-1].text})
    request = bot.ask()
    assert (request.permission, request.scope, request.summary) == (
        "refunds.approve",
        f"shop/{bot.thread}",
        "refund 20",
    )
    assert (request.expires_at - request.created_at).total_seconds() == 600
    assert bot.texts() == ["refund 20", "Asked."]
    assert bot.graph.get_state(bot.config).next == ()


def test_the_approved_branch_runs_claimed_with_the_edited_content_and_the_next_turn_is_ordinary(agent, reviewer, locks):
    bot = Bot(agent, locks)
    request = bot.ask()
    bot.turn("yes")
    reviewer.decide(request, "approve", content={**REFUND, "amount": 5})
    with Worker(agent, bot.resumer()):
        assert continued(agent, request).state == "sent"
    assert bot.paid == [("approval", "pay", "sending", 5)]
    assert bot.said == recorded(agent, request) == ["Refunded."]
    assert bot.graph.get_state(bot.config).metadata["entry"] == "approval"
    bot.turn("thanks")
    assert bot.texts() == [
        "refund 20",
        "Asked.",
        "yes",
        "Chat, None, None.",
        "Refunded.",
        "thanks",
        "Chat, None, None.",
    ]
    assert "entry" not in bot.graph.get_state(bot.config).metadata


def test_requests_decided_out_of_order_each_reach_their_own_branch(agent, reviewer, locks):
    bot = Bot(agent, locks)
    one, two, three = (bot.ask(amount) for amount in (1, 2, 3))
    reviewer.decide(three, "approve")
    reviewer.decide(one, "reject")
    reviewer.decide(two, "approve")
    with Worker(agent, bot.resumer()):
        continued(agent, two)
    assert [paid[-1] for paid in bot.paid] == [3, 2]
    assert bot.said == ["Refunded.", "Declined.", "Refunded."]


def test_where_the_gate_sends_the_branch_only_tells(agent, reviewer, locks):
    offer = {"action": "send_offer", "content": lambda state: {"recipient": "customer@example.com", "price": 1}}
    bot = Bot(agent, locks, ask=offer, pay=lambda state: says(state["approval"].state)(state))
    reviewer.decide(bot.ask(), "approve")
    assert bot.resumer()(next_continuation(agent)) == ["sent", "Refunded."]


def test_a_dropped_node_is_no_branch_and_nothing_is_claimed(agent, reviewer, locks):
    bot = Bot(agent, locks)
    request = reviewer.decide(bot.ask(), "approve")
    with Worker(agent, Bot(agent, locks, bot.saver, pay=None).resumer()):
        assert continued(agent, request, "no_branch").state == "approved"


def test_an_approval_withdrawn_at_the_last_moment_does_not_run(agent, reviewer, locks):
    bot = Bot(agent, locks)
    request = reviewer.decide(bot.ask(), "approve")
    continuation = next_continuation(agent)
    agent.withdraw(request)
    with pytest.raises(visto.WrongState):
        bot.resumer()(continuation)
    agent.complete(continuation, "retry")
    assert bot.resumer()(next_continuation(agent)) == ["Declined."]
    assert bot.paid == []


def test_a_thread_that_the_checkpointer_lacks_is_not_resumed(agent, reviewer, locks):
    request = reviewer.decide(Bot(agent, locks).ask(), "approve")
    with pytest.raises(LookupError, match="no thread"):
        Bot(agent, locks).resumer()(next_continuation(agent))
    assert agent.get(request).state == "approved"


def test_with_a_key_new_content_revises_and_a_closed_request_is_told_as_it_is(agent, reviewer, locks):
    bot = Bot(agent, locks, ask={"key": "{thread}", "tell": lambda request: f"{request.state} {request.revision}"})
    reviewer.decide(bot.ask(1), "request_changes", comment="More")
    reviewer.decide(bot.ask(2), "reject")
    bot.ask(3)
    assert bot.texts()[1::2] == ["pending 1", "pending 2", "rejected 2"]


def test_a_fixed_text_is_not_said_of_a_request_that_is_already_decided(agent, reviewer, locks):
    bot = Bot(agent, locks)
    reviewer.decide(bot.ask(), "reject")
    bot.ask()
    assert bot.texts() == ["refund 20", "Asked.", "refund 20"]


def test_a_branch_gets_the_applications_config_and_context(agent, locks):
    def decline(state, config, runtime):
        return says(f"{config['configurable']['shop']} {runtime.context['tone']}")(state)

    bot = Bot(agent, locks, decline=decline)
    agent.withdraw(bot.ask())
    resumer = bot.resumer(config=lambda _: {"configurable": {"shop": "north"}}, context=lambda _: {"tone": "kind"})
    assert resumer(next_continuation(agent)) == ["north kind"]


def test_a_branch_waits_for_the_turn_under_way(agent, reviewer, locks):
    entered, release = threading.Event(), threading.Event()
    bot = Bot(agent, locks, slow=lambda state: (entered.set(), release.wait(60), says("Slow.")(state))[-1])
    request = reviewer.decide(bot.ask(), "approve")
    with ThreadPoolExecutor() as threads:
        threads.submit(bot.turn, "slow")
        entered.wait(60)
        resuming = threads.submit(bot.resumer(), next_continuation(agent))
        with pytest.raises(TimeoutError):
            resuming.result(timeout=1)
        assert agent.get(request).state == "approved"
        release.set()
    assert bot.texts()[2:] == ["slow", "Slow.", "Refunded."]


def test_a_turn_that_ignores_the_lock_is_noticed_and_not_overwritten(agent, locks):
    def decline(state):
        turn = threading.Thread(target=bot.graph.invoke, args=[{"messages": ["hello"]}, bot.config])
        turn.start()
        turn.join()

    bot = Bot(agent, locks, decline=decline)
    agent.withdraw(bot.ask())
    with pytest.raises(RuntimeError, match="lock in every turn"):
        bot.resumer()(next_continuation(agent))
    assert bot.texts()[2:] == ["hello", "Chat, None, None."]


def test_mistakes_in_the_set_up_are_refused_at_once(agent, locks):
    bot = Bot(agent, locks)
    with pytest.raises(ValueError, match="checkpointer"):
        Resumer(bot.graph.builder.compile(), agent, locks, say=print)
    plain = StateGraph(MessagesState).add_node("a", says("a")).set_entry_point("a").compile(bot.saver)
    with pytest.raises(ValueError, match="ApprovalState"):
        Resumer(plain, agent, locks, say=print)
    with pytest.raises(TypeError, match="AsyncClient"):
        AsyncResumer(bot.graph, agent, locks, say=print)
    with pytest.raises(ValueError, match="branches"):
        Bot(agent, locks, ask={"branches": {"approve": "pay"}})
    with pytest.raises(ValueError, match="thread_id"):
        bot.graph.builder.compile().invoke({"messages": ["refund 1"]})


@pytest.mark.anyio
async def test_an_async_graph_is_resumed_in_its_own_loop(agent, async_agent, reviewer, locks, tmp_path):
    async def confirm(state):
        await asyncio.sleep(0)
        return says("Refunded.")(state)

    async def say(*message):
        bot.say(*message)
        worker.stop()

    async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        bot = Bot(async_agent, locks, saver, confirm=confirm)
        worker = Worker(async_agent, AsyncResumer(bot.graph, async_agent, locks, say=say))
        working = asyncio.create_task(worker.arun())
        async with locks.ahold(bot.thread):
            await bot.graph.ainvoke({"messages": ["refund 7"]}, bot.config)
            request = reviewer.decide(agent.list().items[0], "approve")
        await working
        assert (await bot.graph.aget_state(bot.config)).values["last"] == "Refunded."
    assert bot.paid == [("approval", "pay", "sending", 7)]
    assert bot.said == recorded(agent, request) == ["Refunded."]


def test_a_pydantic_state_a_deferred_node_and_parallel_steps(agent, locks):
    class Desk(BaseModel):
        log: Annotated[list, add_messages] = []
        entry: Annotated[str | None, UntrackedValue] = None
        enter_at: Annotated[str | None, UntrackedValue] = None
        approval: Annotated[Any, UntrackedValue] = None
        visto_resumed: list = []

    ask = require_approval(agent, "refund", lambda state: REFUND, branches={"rejected": "decline"})
    builder = StateGraph(Desk).add_node("ask", ask).set_entry_point("ask")
    builder.add_node("decline", lambda state: {"log": [("ai", state.approval.state)]}, defer=True)
    for name in ("left", "right", "joined"):
        builder.add_node(name, lambda state, name=name: {"log": [("ai", name)]})
    builder.add_edge("decline", "left").add_edge("decline", "right").add_edge(["left", "right"], "joined")
    graph = builder.compile(InMemorySaver())
    graph.invoke({"log": ["hello"]}, {"configurable": {"thread_id": 7}})
    agent.withdraw(agent.list().items[0])
    resumer = Resumer(graph, agent, locks, say=lambda *_: None, messages_key="log")
    assert resumer(next_continuation(agent)) == ["withdrawn", "left", "right", "joined"]


def test_a_pushed_outcome_is_resumed_from_a_webhook_route(gate, reviewer, locks, http):
    def route(call):
        said = bot.resumer()(visto.verify_webhook(made["webhook_secret"], call.body, call.headers))
        return 200, json.dumps({"messages": said}).encode()

    with http_server(route) as server:
        made = gate.add_agent(f"pushed-{uuid.uuid4().hex[:8]}", "--callback", server.url)
        bot = Bot(visto.Client(gate.url, made["key"], http=http), locks, ask={"callback_url": f"{server.url}/visto"})
        request = continued(bot.client, reviewer.decide(bot.ask(), "approve"))
    assert (request.state, len(bot.paid), recorded(bot.client, request)) == ("sent", 1, ["Refunded."])
