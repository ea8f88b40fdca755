"""What the gate is for, shown once through HTTP and once through a real SMTP server."""

import pytest

from harness.names import free_port
from harness.offers import approved, by_http, by_mail, changed, offer, order_of, types_of
from harness.waiting import at_once, eventually, sleep_past

pytestmark = pytest.mark.both_databases


@pytest.fixture(params=["http", "smtp"])
def way(request):
    return request.param


@pytest.fixture
def gate(way, shared_gate, receiver, mailpit):
    gate = shared_gate(by_http(receiver.url) if way == "http" else by_mail(mailpit.url))
    assert gate.agent.token != gate.reviewer.token
    return gate


@pytest.fixture
def arrived(way, gate, receiver, mailpit):
    """The texts that have arrived for a request, once a later offer has gone the same way."""

    def arrived(request):
        gate.agent.until(approved(gate), "sent")
        if way == "http":
            return [entry.json["text"] for entry in receiver.received(order_of(request))]
        return [mail.get_content().removesuffix("\r\n") for mail in mailpit.received(request["content"]["recipient"])]

    return arrived


def test_approval_sends_the_exact_text_once(agent, reviewer, arrived):
    text = "  Grüße! 10 % off, for one week only.  "
    request = agent.propose("send_offer", offer(text=text))
    assert (request["state"], request["outcome"]) == ("pending", None)
    assert arrived(request) == []

    reviewer.approve(request)

    sent = agent.read(request, wait=30)
    assert (sent["state"], sent["outcome"], sent["delivery"]["attempts"]) == ("sent", "approved", 1)
    assert [(made["person"], made["verdict"]) for made in sent["decisions"]] == [(reviewer.email, "approve")]
    assert types_of(agent.events(request)) == ["proposed", "approved", "attempt_started", "sent"]
    assert arrived(request) == [text]


def test_rejection_sends_nothing(agent, reviewer, arrived):
    request = agent.propose("send_offer", offer())
    rejected = reviewer.reject(request, comment="Too generous")
    assert (rejected["outcome"], rejected["decisions"][0]["comment"]) == ("rejected", "Too generous")
    reviewer.approve(request, refused="wrong_state")
    assert arrived(request) == []


def test_silence_expires(agent, arrived):
    request = agent.propose("send_offer", offer(), expires_in=1)
    expired = agent.read(request, wait=30)
    assert (expired["state"], expired["outcome"], expired["decisions"]) == ("expired", "expired", [])
    assert arrived(request) == []


def test_a_lapsed_approval_is_refused(agent, reviewer, arrived):
    request = agent.propose("send_offer", offer(), expires_in=1)
    sleep_past(request["expires_at"], extra=0.002)
    assert reviewer.approve(request, refused="expired")["state"] == "expired"
    assert arrived(request) == []


def test_an_approval_of_a_changed_text_is_refused(agent, reviewer, arrived):
    seen = agent.propose("send_offer", offer())
    agent.revise(seen, changed(seen))
    assert reviewer.approve(seen, refused="stale_digest")["state"] == "pending"
    assert arrived(seen) == []


def test_another_persons_approval_is_refused(gate, agent, arrived):
    request = agent.propose("send_offer", offer())
    gate.add_person("something.else").approve(request, refused="not_found")
    assert agent.state(request) == "pending"
    assert arrived(request) == []


def test_fifty_approvals_at_once_send_once(agent, reviewer, arrived):
    request = agent.propose("send_offer", offer())
    at_once(*[lambda: reviewer.approve(request)] * 50)
    assert len(agent.until(request, "sent")["decisions"]) == 1
    assert arrived(request) == [request["content"]["text"]]


def test_one_word_changed_after_approval_needs_a_new_approval(way, shared_gate, receiver, mailpit):
    config = by_http(receiver.url) if way == "http" else by_mail(mailpit.url)
    gate = shared_gate(config.replace('permission = "approve"', 'permission = "approve"\nundo_window = "3s"'))
    first = approved(gate)

    second = gate.agent.revise(first, changed(first))

    assert (second["state"], second["revision"], second["approvals"]["given"]) == ("pending", 2, 0)
    assert second["digest"] != first["digest"]
    # Repeating the old approval is harmless, and its undo window passes with nothing sent.
    assert gate.reviewer.approve(first)["state"] == "pending"
    sleep_past(first["undo_until"], extra=0.6)
    assert gate.agent.read(first)["delivery"]["attempts"] == 0
    gate.reviewer.approve(second)
    gate.agent.until(second, "sent")
    if way == "http":
        texts = [entry.json["text"] for entry in receiver.received(order_of(first))]
    else:
        texts = [mail.get_content().rstrip() for mail in mailpit.received(first["content"]["recipient"])]
    assert texts == [second["content"]["text"]]


def test_an_approval_that_cannot_be_sent_in_time_expires(way, shared_gate):
    nobody = f"127.0.0.1:{free_port()}"
    gate = shared_gate(by_http(f"http://{nobody}") if way == "http" else by_mail(f"smtp://{nobody}"))
    request = approved(gate, expires_in=4)
    eventually(lambda: "attempt_failed" in types_of(gate.agent.events(request)))
    expired = gate.agent.until(request, "expired")
    assert not expired["delivery"]["in_doubt"]
    assert expired["delivery"]["error"]
