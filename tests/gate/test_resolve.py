"""A person ends a doubt."""

import threading

import pytest

from harness.offers import answered, order_of
from harness.receiver import Answer
from harness.waiting import eventually, sleep_past


@pytest.fixture
def unknown(gate, agent, receiver):
    return agent.until(answered(gate, receiver, 500, 200), "unknown")


@pytest.mark.parametrize(
    ("resolution", "state", "outcome"), [("sent", "sent", "approved"), ("not_sent", "failed", "failed")]
)
def test_a_person_says_whether_it_arrived(reviewer, receiver, unknown, resolution, state, outcome):
    settled = reviewer.resolve(unknown, resolution, comment="I looked in the CRM")
    assert (settled["state"], settled["outcome"], settled["delivery"]["in_doubt"]) == (state, outcome, False)
    event = reviewer.events(unknown)[-1]
    assert (event["type"], event["actor"], event["comment"]) == ("resolved", reviewer.email, "I looked in the CRM")
    assert len(receiver.received(order_of(unknown))) == 1


@pytest.mark.both_databases
def test_a_forced_retry_keeps_its_key_and_bytes(agent, reviewer, receiver, unknown):
    reviewer.resolve(unknown, "retry")
    assert agent.until(unknown, "sent")["delivery"]["attempts"] == 2
    first, second = receiver.received(order_of(unknown))
    assert (first.key, first.path, first.body) == (second.key, second.path, second.body)


def test_a_resolution_of_an_earlier_attempt_is_refused(gate, agent, reviewer, receiver):
    seen = agent.until(answered(gate, receiver, 500), "unknown")
    reviewer.resolve(seen, "retry")
    receiver.wait_for(order_of(seen), 2)
    agent.until(seen, "unknown")
    gate.add_person("approve").resolve(seen, "retry", refused="wrong_state")


def test_only_a_person_who_may_decide_resolves(gate, agent, unknown):
    agent.resolve(unknown, "sent", refused="forbidden")
    gate.add_person("audit").resolve(unknown, "sent", refused="forbidden")
    gate.add_person("something.else").resolve(unknown, "sent", refused="not_found")
    assert agent.state(unknown) == "unknown"


@pytest.mark.both_databases
def test_a_doubt_is_resolved_between_attempts_but_not_during_one(gate, agent, reviewer, receiver, stack):
    release = threading.Event()
    stack.callback(release.set)
    later = Answer(503, headers={"Retry-After": 600}, after=release)
    request = answered(gate, receiver, 500, later, action="send_deduplicated")
    receiver.wait_for(order_of(request), 2)
    during = agent.read(request)
    reviewer.resolve(during, "not_sent", refused="wrong_state")
    release.set()
    eventually(lambda: "resolve" in reviewer.read(request)["can"])
    assert agent.state(request) == "sending"
    assert reviewer.resolve(during, "sent")["state"] == "sent"


def test_after_the_deadline_a_doubt_is_settled_but_not_retried(gate, agent, reviewer, receiver):
    unknown = agent.until(answered(gate, receiver, 500, 200, expires_in=4), "unknown")
    sleep_past(unknown["expires_at"])
    assert reviewer.resolve(unknown, "retry", refused="expired")["state"] == "unknown"
    assert reviewer.resolve(unknown, "not_sent")["state"] == "failed"
