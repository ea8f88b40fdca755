"""Facts are read again before anything goes out."""

import threading

import pytest

from harness.receiver import Answer
from harness.waiting import eventually


@pytest.mark.both_databases
def test_a_changed_fact_sends_nothing_until_the_new_revision_is_approved(gate, order):
    first = gate.agent.propose("offer", order.content)
    order.set(200)
    gate.reviewer.approve(first)
    second = gate.agent.until(first, "pending")
    assert (second["revision"], second["content"], second["facts"]["order"]["price"]) == (2, order.content, 200)
    assert (second["approvals"]["given"], second["approvals"]["needed"]) == (0, 2)
    assert second["fact_sources"][0]["changed"] == ["price"]
    last = gate.agent.events(first)[-1]
    assert (last["type"], last["actor_type"], last["changed_facts"]) == ("revised", "gate", ["order.price"])
    assert order.offers == []

    order.set(200, stock=3)
    gate.reviewer.approve(second)
    gate.add_person("finance").approve(second)
    assert gate.agent.until(first, "sent")["revision"] == 2
    assert len(order.offers) == 1


def test_a_fact_that_changed_during_a_pause_is_found_when_that_ends(gate, order):
    request = gate.agent.propose("offer", order.content)
    gate.cli("pause", "--action", "offer")
    gate.reviewer.approve(request)
    order.set(200)
    gate.cli("resume", "--action", "offer")
    assert (gate.agent.until(request, "pending")["revision"], len(order.readings), order.offers) == (2, 2, [])


def test_the_send_waits_while_the_source_is_down(gate, order):
    request = gate.agent.propose("offer", order.content)
    order.answer(503)
    gate.reviewer.approve(request)
    assert "answered 503" in eventually(lambda: gate.agent.read(request)["delivery"]["error"])
    browser = gate.sign_in(gate.reviewer)
    assert "waits until its facts can be read again" in browser.open(request["url"]).text
    assert "its facts cannot be read again" in browser.open("/?show=attention").text
    assert order.offers == []
    order.set()
    assert gate.agent.until(request, "sent")["delivery"]["attempts"] == 1


def test_a_rejection_gets_in_while_the_source_is_being_read(gate, order, stack):
    request = gate.agent.propose("offer", order.content)
    stack.callback((release := threading.Event()).set)
    order.answer(Answer(200, order.record(), after=release))
    gate.reviewer.approve(request)
    eventually(lambda: len(order.readings) == 2)
    assert gate.reviewer.reject(request)["state"] == "rejected"
    release.set()
    assert (gate.agent.read(request)["delivery"]["attempts"], order.offers) == (0, [])


def test_a_claim_goes_ahead_only_on_facts_that_hold(gate, order):
    first = gate.reviewer.approve(gate.agent.propose("claimed", order.content))
    order.answer(503)
    gate.agent.claim(first, "one", refused="unavailable")
    order.set(90)
    assert gate.agent.claim(first, "one", refused="stale_digest")["state"] == "pending"
    second = gate.reviewer.approve(gate.agent.read(first))
    order.answer(404)
    assert gate.agent.claim(second, "one", refused="wrong_state")["state"] == "failed"
    assert "has changed or is gone" in gate.sign_in(gate.reviewer).open(first["url"]).text
