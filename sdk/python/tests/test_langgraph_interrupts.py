"""Branches beside pending interrupts, on every official checkpointer and every way to keep messages."""

import itertools
import operator
from typing import Annotated

import pytest
from bots import Bot, State, says
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import add_messages
from langgraph.graph.state import StateGraph
from langgraph.types import Command, interrupt

from support import next_continuation
from visto.langgraph import ApprovalState


def add_batches(messages, batches):
    for batch in batches:
        messages = add_messages(messages, batch)
    return messages


class Deltas(ApprovalState):
    messages: Annotated[list, DeltaChannel(add_batches)]
    last: str


class Transcript(ApprovalState):
    messages: Annotated[list, TranscriptChannel(list)]
    last: str


class Appended(ApprovalState):
    messages: Annotated[list, operator.add]
    last: str


SAVERS = ["memory", "sqlite", "postgres"]


@pytest.fixture(params=SAVERS)
def saver(request, tmp_path):
    if request.param == "memory":
        yield InMemorySaver()
        return
    kind = PostgresSaver if request.param == "postgres" else SqliteSaver
    place = request.getfixturevalue("postgres") if kind is PostgresSaver else str(tmp_path / "threads.db")
    with kind.from_conn_string(place) as saver:
        saver.setup()
        yield saver


def resume(bot):
    continuation = next_continuation(bot.client)
    said = bot.resumer()(continuation)
    bot.client.complete(continuation)
    return said


def pending(bot):
    return bot.graph.get_state(bot.config).interrupts


@pytest.mark.parametrize(
    ("saver", "state"),
    # Of these checkpointers, only the one in memory can store a transcript.
    [*itertools.product(SAVERS, [State, Deltas]), ("memory", Transcript)],
    indirect=["saver"],
)
def test_an_unrelated_interrupt_stays_alive_and_untouched(agent, reviewer, locks, saver, state):
    runs = []

    def survey(state):
        runs.append("survey")
        return says(f"Thanks: {interrupt('Stars?')}, after {state['last']}")(state)

    bot = Bot(agent, locks, saver, state, survey=survey)
    first, second, third = bot.ask(1), bot.ask(2), bot.ask(3)
    bot.turn("survey")
    [before] = pending(bot)
    reviewer.decide(first, "approve")
    reviewer.decide(second, "reject")
    assert [resume(bot), resume(bot)] == [["Refunded."], ["Declined."]]
    assert (pending(bot), runs, len(bot.paid)) == ((before,), ["survey"], 1)

    bot.turn(Command(resume={before.id: 5}))
    reviewer.decide(third, "approve")
    resume(bot)
    bot.turn("hello")
    expected = ["survey", "Refunded.", "Declined.", "Thanks: 5, after Declined.", "Refunded.", "hello"]
    assert bot.texts() == [
        "refund 1",
        "Asked.",
        "refund 2",
        "Asked.",
        "refund 3",
        "Asked.",
        *expected,
        "Chat, None, None.",
    ]


def test_a_new_message_that_drops_the_interrupt_keeps_what_the_branch_said(agent, locks, saver):
    bot = Bot(agent, locks, saver, survey=lambda state: interrupt("Stars?"))
    request = bot.ask()
    bot.turn("survey")
    agent.withdraw(request)
    resume(bot)
    bot.turn("hello")
    assert bot.texts()[2:] == ["survey", "Declined.", "hello", "Chat, None, None."]


def test_a_half_answered_node_keeps_its_first_answer_and_its_update_applies_once(agent, locks, saver):
    bot = Bot(agent, locks, saver, Appended, survey=lambda state: says(interrupt("One?") + interrupt("Two?"))(state))
    bot.turn({"messages": [HumanMessage("refund 1")]})
    bot.turn({"messages": [HumanMessage("survey")]})
    bot.turn(Command(resume="a", update={"messages": [HumanMessage("a")]}))
    agent.withdraw(agent.list().items[0])
    assert resume(bot) == ["Declined."]
    bot.turn(Command(resume="b"))
    assert bot.texts()[2:] == ["survey", "Declined.", "a", "ab"]


def questionnaire(steps):
    def greet(state):
        steps.append("greet")

    def question(state):
        return {"messages": [AIMessage(f"Noted: {interrupt('Another day?')}")]}

    return StateGraph(State).add_sequence([greet, question]).set_entry_point("greet").compile()


def test_a_paused_subgraph_goes_on_where_it_was(agent, locks, saver):
    steps = []
    bot = Bot(agent, locks, saver, survey=questionnaire(steps))
    earlier, request = bot.ask(1), bot.ask(2)
    agent.withdraw(earlier)
    resume(bot)
    bot.turn("survey")
    agent.withdraw(request)
    continuation = next_continuation(agent)
    bot.resumer()(continuation)
    bot.turn(Command(resume="Monday"))
    bot.resumer()(continuation)  # The subgraph's older copy of the state has not erased the record.
    assert (bot.texts()[5:], steps) == (["survey", "Declined.", "Noted: Monday"], ["greet"])


def test_a_branch_may_end_at_an_interrupt_of_its_own(agent, locks, saver):
    steps = []
    bot = Bot(agent, locks, saver, decline=questionnaire(steps))
    agent.withdraw(bot.ask())
    continuation = next_continuation(agent)
    bot.resumer()(continuation)
    bot.resumer()(continuation)
    assert [one.value for one in pending(bot)] == ["Another day?"]
    bot.turn(Command(resume="Monday"))
    assert (bot.texts()[2:], steps) == (["Noted: Monday"], ["greet"])


def test_an_approved_branch_that_pauses_is_unknown_and_its_interrupt_lives(agent, reviewer, locks, saver):
    bot = Bot(agent, locks, saver, confirm=lambda state: says(f"{interrupt('Sure?')} {state.get('approval')}")(state))
    request = reviewer.decide(bot.ask(), "approve")
    assert [resume(bot), resume(bot)] == [[], ["Unsure."]]
    bot.turn(Command(resume="Sure."))
    assert (agent.get(request).state, len(bot.paid), bot.texts()[2:]) == ("unknown", 1, ["Unsure.", "Sure. None"])


def test_a_pause_in_the_very_first_node_is_not_taken_for_success(agent, reviewer, locks):
    bot = Bot(agent, locks, pay=lambda state: interrupt("Sure?"))
    request = reviewer.decide(bot.ask(), "approve")
    resume(bot)
    assert (agent.get(request).state, [one.value for one in pending(bot)]) == ("unknown", ["Sure?"])


def test_a_thread_paused_at_a_breakpoint_or_after_a_goto_stays_paused(agent, locks):
    bot = Bot(agent, locks, survey=lambda state: says(interrupt("Stars?"))(state))
    first, second = bot.ask(1), bot.ask(2)
    bot.graph.invoke({"messages": ["hello"]}, bot.config, interrupt_before=["chat"])
    agent.withdraw(first)
    resume(bot)
    bot.turn(None)
    bot.turn(Command(goto="survey"))
    agent.withdraw(second)
    resume(bot)
    bot.turn(Command(resume="Five."))
    assert bot.texts()[4:] == ["hello", "Declined.", "Chat, None, None.", "Declined.", "Five."]
