"""The promises that LangChain's middleware and Pydantic AI's capability both make, in the real frameworks."""

import json
import uuid

import langchain_bot
import pydantic_bot
import pytest

import visto
from clinic.gate import free_port, until
from support import REFUND, continued, next_continuation, recorded
from visto import Worker


class Death(BaseException):
    """Not an `Exception`, so nothing gets the chance to tidy up."""


def raising(error):
    def hook(*_):
        raise error

    return hook


@pytest.fixture(params=[langchain_bot.Bot, pydantic_bot.Bot], ids=["langchain", "pydantic"])
def new_bot(request, agent, locks, tmp_path):
    return lambda **settings: request.param(agent, locks, tmp_path, **settings)


@pytest.fixture
def bot(new_bot):
    return new_bot()


def settle(bot, request, state):
    with Worker(bot.client, bot.resumer()):
        until(lambda: bot.client.get(request).state == state, state)
        return continued(bot.client, request)


def statuses(bot):
    return [json.loads(text)["status"] for text in bot.said]


def test_ten_more_messages_while_pending_and_then_the_edited_call_runs_once(bot, agent, reviewer):
    request = bot.ask()
    for text in ["yes", "approve", *map(str, range(7))]:
        assert bot.turn(text) == f"Chat: {text}"
    assert bot.call("weather") == "Sunny"
    assert (agent.get(request).state, bot.paid) == ("pending", [])

    reviewer.decide(request, "approve", content={**REFUND, "amount": 5.5})
    sent = settle(bot, request, "sent")
    assert (bot.paid, bot.keys) == ([5.5], [sent.delivery.idempotency_key])
    assert bot.said == recorded(agent, request) == [sent.delivery.response] == ["Refunded 5.5 for order 1842."]
    assert bot.turn("thanks") == "Chat: thanks"


def test_three_requests_decided_out_of_order_each_get_their_own_outcome(bot, agent, reviewer):
    one, two, three = (bot.ask(amount) for amount in (1, 2, 3))
    reviewer.decide(three, "approve")
    reviewer.decide(one, "reject", comment="Too late")
    reviewer.decide(two, "approve")
    settle(bot, two, "sent")
    assert bot.paid == [3, 2]
    [refusal] = map(json.loads, recorded(agent, one))
    assert (refusal["request_id"], refusal["status"], refusal["comment"]) == (one.id, "rejected", "Too late")
    assert recorded(agent, three) == ["Refunded 3.0 for order 1842."]


@pytest.mark.parametrize(("verdict", "paid"), [("approve", [20]), ("reject", [])])
def test_a_repeated_continuation_adds_nothing_even_after_a_restart(bot, agent, reviewer, verdict, paid):
    reviewer.decide(bot.ask(), verdict)
    continuation, ids = next_continuation(agent), []

    def lost(thread, text, message_id):
        ids.append(message_id)
        raise Death

    with pytest.raises(Death):
        bot.resume(continuation, say=lost)
    bot.turn("hello")
    length, later = len(bot.history()), bot.restarted()
    said = later.resume(continuation, say=lambda thread, text, message_id: ids.append(message_id))
    assert later.resume(continuation) == said != []
    assert (bot.paid, later.paid, later.said, len(later.history())) == (paid, [], [], length)
    assert ids == [f"{continuation.id}/1"] * 2


def test_a_request_outlasts_a_restart_of_both_the_bot_and_the_gate(bot, gate, reviewer):
    request = bot.ask()
    gate.kill()
    assert bot.turn("hello") == "Chat: hello"
    gate.start()
    later = bot.restarted()
    settle(later, reviewer.decide(request, "approve"), "sent")
    assert (bot.paid, later.paid, later.said) == ([], [20], ["Refunded 20.0 for order 1842."])


def test_a_model_that_fails_after_the_tool_leaves_no_doubt_and_hears_the_result_later(bot, agent, reviewer):
    request = reviewer.decide(bot.ask(), "approve")
    continuation, length = next_continuation(agent), len(bot.history())
    bot.on_model = raising(ConnectionError)
    with pytest.raises(ConnectionError):
        bot.resume(continuation)
    assert (agent.get(request).state, len(bot.history())) == ("sent", length)
    later = bot.restarted()
    [told] = map(json.loads, later.resume(continuation))
    assert (told["status"], told["result"]) == ("sent", "Refunded 20.0 for order 1842.")
    assert (bot.paid, later.paid) == ([20], [])


@pytest.mark.parametrize(("error", "state"), [(OSError, "unknown"), (visto.NothingDone, "failed")])
def test_an_exception_in_the_tool_becomes_the_next_outcome(bot, reviewer, error, state):
    bot.on_pay = raising(error)
    settle(bot, reviewer.decide(bot.ask(), "approve"), state)
    assert (bot.paid, statuses(bot)) == ([20], [state])


def test_after_a_death_in_the_tool_it_runs_again_only_when_a_person_says_so(new_bot, agent, reviewer):
    bot = new_bot(claim_lease=2)
    request = reviewer.decide(bot.ask(), "approve")
    continuation, bot.on_pay = next_continuation(agent), raising(Death)
    with pytest.raises((Death, BaseExceptionGroup)):
        bot.resume(continuation)
    agent.extend(continuation, lease=1)
    later = new_bot(thread=bot.thread)
    reviewer.resolve(settle(later, request, "unknown"), "retry")
    assert (later.paid, statuses(later)) == ([], ["unknown"])
    settle(later, request, "sent")
    assert later.paid == [20]


def test_an_approval_withdrawn_at_the_last_moment_does_not_run(bot, agent, reviewer):
    request = reviewer.decide(bot.ask(), "approve")
    continuation = next_continuation(agent)
    agent.withdraw(request)
    with pytest.raises(Exception, match="withdrawn"):
        bot.resume(continuation)
    agent.complete(continuation, "retry")
    bot.resume(next_continuation(agent))
    assert (bot.paid, statuses(bot)) == ([], ["withdrawn"])


def test_what_the_tool_would_refuse_is_not_proposed_and_fails_if_a_reviewer_writes_it(bot, agent, reviewer):
    assert "1000" in bot.turn('refund {"order": "1842", "amount": 5000}')
    assert "content.amount" in bot.call("refund", order="1842", amount=0)["detail"]
    assert agent.list().items == []
    request = reviewer.decide(bot.ask(), "approve", content={**REFUND, "amount": 5000})
    assert "1000" in settle(bot, request, "failed").delivery.response
    assert (bot.paid, statuses(bot)) == ([], ["failed"])


def test_a_draft_is_completed_and_changed_and_the_gate_sends_it(bot, agent, reviewer, shop):
    recipient = f"{uuid.uuid4().hex}@example.com"
    draft = bot.call("offer", recipient=recipient)
    assert (draft["status"], draft["missing"]) == ("draft", ["price"])
    request = draft["request_id"]
    bot.call("revise_request", request_id=request, revision=1, content={"recipient": recipient, "price": 12})
    reviewer.decide(agent.get(request), "request_changes", comment="Cheaper")
    settle(bot, request, "changes_requested")
    bot.call("revise_request", request_id=request, revision=2, content={"recipient": recipient, "price": 9})
    reviewer.decide(agent.get(request), "approve")
    settle(bot, request, "sent")
    changes, sent = map(json.loads, bot.said)
    assert (changes["comment"], sent["status"], sent["result"]) == ("Cheaper", "sent", '{"ok":true}')
    assert [json.loads(call.body)["price"] for call in shop.calls if recipient.encode() in call.body] == [9]


def test_a_looping_model_asks_nobody_twice_and_runs_nothing_twice(bot, agent, reviewer):
    request = bot.ask()
    assert bot.ask().id == request.id
    reviewer.decide(request, "approve")
    assert (bot.call("refund", **REFUND)["status"], bot.paid) == ("approved", [])
    settle(bot, request, "sent")
    assert (bot.call("refund", **REFUND)["status"], bot.paid) == ("sent", [20])


def test_the_application_sets_the_scope_and_no_conversation_reaches_anothers_request(new_bot):
    bot = new_bot(scope=lambda _: "sales", permission="refunds.approve", expires_in=600)
    request = bot.ask()
    assert (request.scope, request.permission, request.continuation.thread) == ("sales", "refunds.approve", bot.thread)
    assert (request.expires_at - request.created_at).total_seconds() == 600
    assert bot.call("request_status", request_id=request.id)["status"] == "pending"
    other = new_bot(scope="sales")
    assert other.call("request_status", request_id=request.id)["error"] == "not_found"
    assert other.call("revise_request", request_id=request.id, revision=1, content=REFUND)["error"] == "not_found"


def test_with_the_gate_away_the_tool_does_not_run(bot, key, http):
    bot.client = visto.Client(f"http://127.0.0.1:{free_port()}", key, retries=0, http=http)
    bot.build()
    assert (bot.call("refund", **REFUND)["error"], bot.paid) == ("unavailable", [])
