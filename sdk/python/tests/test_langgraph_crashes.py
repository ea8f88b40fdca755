"""The resumer dies at each of its steps. The clinic's scenarios do the same with real kills."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from bots import Bot

import visto
from clinic.gate import until
from support import continued, next_continuation, recorded
from visto import Worker
from visto.langgraph import FileLocks, Resumer


class Death(BaseException):
    """Not an `Exception`, so the resumer gets no chance to tidy up."""


def die(*_):
    raise Death


def dying_at(route, when, bot, gate, key, **options):
    """A resumer that dies at the `request` or at the `response` of one route."""

    def hook(message):
        if message.url.path.endswith(route):
            raise Death

    client = visto.Client(gate.url, key, http=httpx.Client(event_hooks={when: [hook]}))
    return Resumer(bot.graph, client, bot.locks, say=bot.say, **options)


def crash(agent, resumer):
    continuation = next_continuation(agent)
    with pytest.raises(Death):
        resumer(continuation)
    agent.extend(continuation, lease=1)


def recover(bot, request, state):
    with Worker(bot.client, bot.resumer()):
        until(lambda: bot.client.get(request).state == state, state)
        continued(bot.client, request)


@pytest.mark.parametrize(
    ("route", "when", "claim_lease", "state", "payments", "said"),
    [
        ("/claim", "request", 60, "sent", 1, "Refunded."),
        ("/claim", "response", 3, "unknown", 0, "Unsure."),
        ("/result", "request", 60, "sent", 1, "Refunded."),
        ("/result", "response", 60, "sent", 1, "Refunded."),
    ],
)
def test_death_around_the_claim_and_the_report(
    gate, key, agent, reviewer, locks, route, when, claim_lease, state, payments, said
):
    bot = Bot(agent, locks)
    request = reviewer.decide(bot.ask(), "approve")
    crash(agent, dying_at(route, when, bot, gate, key, claim_lease=claim_lease))
    recover(bot, request, state)
    assert len(bot.paid) == payments
    assert bot.said == recorded(agent, request) == bot.texts()[2:] == [said]


def test_a_saved_branch_settles_the_doubt_even_after_its_claim_lapsed(gate, key, agent, reviewer, locks):
    bot = Bot(agent, locks)
    request = reviewer.decide(bot.ask(), "approve")
    crash(agent, dying_at("/result", "request", bot, gate, key, claim_lease=3))
    until(lambda: agent.get(request).state == "unknown", "the lapse")
    recover(bot, request, "sent")
    assert len(bot.paid) == 1
    assert bot.said == recorded(agent, request) == bot.texts()[2:] == ["Refunded."]


@pytest.mark.parametrize(("resolution", "state", "then"), [("sent", "sent", []), ("not_sent", "failed", ["Declined."])])
def test_death_in_the_approved_branch_leaves_nothing_to_run_again(agent, reviewer, locks, resolution, state, then):
    bot = Bot(agent, locks, confirm=die)
    request = reviewer.decide(bot.ask(), "approve")
    crash(agent, bot.resumer(claim_lease=3))
    assert bot.graph.get_state(bot.config).next == ()
    recover(bot, request, "unknown")
    reviewer.resolve(agent.get(request), resolution)
    recover(bot, request, state)
    assert (len(bot.paid), bot.said) == (1, ["Unsure.", *then])


@pytest.mark.parametrize(
    ("error", "state", "said"), [(OSError, "unknown", "Unsure."), (visto.NothingDone, "failed", "Declined.")]
)
def test_an_exception_in_the_approved_branch_becomes_the_next_outcome(agent, reviewer, locks, error, state, said):
    tries = []

    def pay(state):
        tries.append(1)
        raise error

    bot = Bot(agent, locks, pay=pay)
    recover(bot, reviewer.decide(bot.ask(), "approve"), state)
    assert (tries, bot.said) == ([1], [said])


def test_another_branch_runs_again_from_its_start_but_is_saved_once(agent, reviewer, locks):
    steps = [lambda: {"messages": [("ai", "Declined.")]}, die]
    bot = Bot(agent, locks, decline=lambda state: steps.pop()())
    request = reviewer.decide(bot.ask(), "reject")
    crash(agent, bot.resumer())
    recover(bot, request, "rejected")
    assert bot.said == bot.texts()[2:] == ["Declined."]


@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_words_are_said_again_only_if_in_doubt_and_then_under_the_same_id(agent, reviewer, locks, verdict):
    bot, ids = Bot(agent, locks), []
    reviewer.decide(bot.ask(), verdict)
    continuation = next_continuation(agent)
    with pytest.raises(Death):
        bot.resumer(say=lambda thread, text, message_id: die(ids.append(message_id)))(continuation)
    bot.turn("hello")
    resumer = bot.resumer(say=lambda thread, text, message_id: ids.append(message_id))
    assert resumer(continuation) == resumer(continuation) == bot.texts()[2:3]
    assert ids == [f"{continuation.id}/1"] * 2
    assert len(bot.texts()) == 5


def test_even_without_a_shared_lock_the_claim_lets_one_resumer_through(agent, reviewer, locks, tmp_path):
    bot, both_loaded = Bot(agent, locks), threading.Barrier(2)
    reviewer.decide(bot.ask(), "approve")
    continuation = next_continuation(agent)
    options = {"say": bot.say, "context": lambda _: both_loaded.wait(60)}
    with ThreadPoolExecutor() as threads:
        for name in "ab":
            threads.submit(Resumer(bot.graph, agent, FileLocks(tmp_path / name), **options), continuation)
    assert (len(bot.paid), bot.said) == (1, ["Refunded."])
