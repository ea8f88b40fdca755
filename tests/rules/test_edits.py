"""Edit and approve: a reviewer's change becomes a revision of their own."""

from decimal import Decimal

import pytest

from harness.api import path_of
from harness.names import unique
from harness.waiting import at_once
from rules.support import crm, delivered, problems, propose

OFFER = {"order": "1842", "text": "Our cheap offer", "price": Decimal("100.10")}
FIXED = OFFER | {"text": "Our best offer"}


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(
        crm(receiver)
        + """
[actions.offer]
permission = "approve"
title = "{{ text }}"
send = { via = "crm" }
rules = [
  { when = "price < 10", then = "approve" },
  { when = "price > 500", then = "require", permission = "finance" },
  { when = "price > 9000", then = "reject", reason = "Too much." },
]
fields.order = { type = "string" }
fields.text = { type = "text", editable = true }
fields.price = { type = "number", editable = true, min = 0 }
fields.note = { type = "text", editable = true, optional = true }

[actions.pair]
permission = "approve"
approvals = 2
fields.text = { type = "text", editable = true }

[actions.keyed]
permission = "approve"
key = "{{ order }}"
fields.order = { type = "string", editable = true }

[actions.anything]
permission = "approve"
"""
    )


@pytest.fixture
def offer(gate):
    return propose(gate.agent, "offer", OFFER, summary="They asked for it", continuation={"thread": unique()})


def test_the_edited_version_is_sealed_and_sent(gate, receiver, offer):
    assert "edit" in gate.reviewer.read(offer)["can"]
    edited = gate.reviewer.approve(offer, content=FIXED, comment="One word")
    assert (edited["revision"], edited["title"]) == (2, "Our best offer")
    assert (edited["summary"], edited["expires_at"]) == (offer["summary"], offer["expires_at"])
    assert edited["digest"] != offer["digest"]
    assert [(d["person"], d["revision"], d["comment"]) for d in edited["decisions"]] == [
        (gate.reviewer.email, 2, "One word")
    ]
    assert delivered(gate, receiver, offer).body == b'{"order":"1842","text":"Our best offer","price":100.10}'


def test_the_agent_learns_who_changed_it_and_to_what(gate):
    agent = gate.add_agent()
    request = agent.propose("offer", OFFER, continuation={})
    gate.reviewer.approve(request, content=FIXED)
    [item] = agent.post("/v1/continuations/claim", {"wait": 60})["items"]
    for seen in (item["request"], agent.read(request)):
        assert (seen["edited_by"], seen["content"]) == (gate.reviewer.email, FIXED)
    original = agent.get(f"{path_of(request)}/revisions/1")
    assert (original["edited_by"], original["content"]) == (None, OFFER)
    assert [event["actor"] for event in agent.events(request) if event["type"] == "edited"] == [gate.reviewer.email]


@pytest.mark.parametrize("has_key", [True, False])
def test_proposing_the_original_again_asks_nobody(gate, has_key):
    content, key = OFFER | {"order": unique()}, unique() if has_key else None
    request = gate.agent.propose("offer", content, key=key)
    gate.reviewer.approve(request, content=content | {"text": "Edited"})
    again = gate.agent.propose("offer", content, key=key)
    assert (again["id"], again["content"]["text"]) == (request["id"], "Edited")


def test_an_edit_is_safe_to_repeat(gate, receiver, offer):
    reviewer = gate.reviewer
    assert {done["revision"] for done in at_once(*[lambda: reviewer.approve(offer, content=FIXED)] * 10)} == {2}
    delivered(gate, receiver, offer)
    reviewer.approve(offer, content=FIXED | {"note": "More"}, refused="stale_digest")


def test_content_that_differs_in_nothing_is_a_plain_approval(gate, offer):
    approved = gate.reviewer.approve(offer, content=dict(reversed(OFFER.items())))
    assert (approved["revision"], approved["edited_by"], approved["approvals"]["given"]) == (1, None, 1)


def test_a_bad_edit_is_refused_and_changes_nothing(gate, offer):
    edits = [
        (OFFER | {"order": "1843"}, "content.order", "not editable"),
        ({"text": "Only this", "price": 100}, "content.order", "not editable"),
        (OFFER | {"extra": 1}, "content.extra", "not editable"),
        (OFFER | {"price": "89,10"}, "content.price", "89.10"),
        (OFFER | {"price": -1}, "content.price", "at least 0"),
        (OFFER | {"text": " "}, "content.text", "empty"),
        ("text", "content", "object"),
    ]
    for content, field, words in edits:
        assert words in problems(gate.reviewer.approve(offer, content=content, refused="invalid"))[field]
    assert "content" in problems(gate.reviewer.reject(offer, content=FIXED, refused="invalid"))
    gate.agent.approve(offer, content=FIXED, refused="forbidden")
    gate.add_person("audit").approve(offer, content=FIXED, refused="forbidden")
    now = gate.agent.read(offer)
    assert (now["state"], now["digest"], now["decisions"]) == ("pending", offer["digest"], [])


def test_nothing_is_editable_unless_declared_so_and_a_key_never_changes(gate):
    request = propose(gate.agent, "anything", {"text": "a"})
    assert "edit" not in gate.reviewer.read(request)["can"]
    gate.reviewer.approve(request, content={"text": "b"}, refused="invalid")
    keyed = gate.agent.propose("keyed", {"order": unique()})
    assert "key" in problems(gate.reviewer.approve(keyed, content={"order": "other"}, refused="invalid"))["content"]


def test_an_edit_of_an_older_revision_is_stale(gate, offer):
    gate.agent.revise(offer, OFFER | {"price": 200})
    gate.reviewer.approve(offer, content=FIXED, refused="stale_digest")


def test_rules_run_again_on_an_edit(gate, receiver, offer):
    raised = gate.reviewer.approve(offer, content=OFFER | {"price": 501})
    assert (raised["state"], raised["approvals"]) == ("pending", {"needed": 2, "given": 1})
    rejected = gate.reviewer.approve(raised, content=OFFER | {"price": 9001})
    assert (rejected["state"], rejected["decisions"][-1]["comment"]) == ("rejected", "Too much.")

    large = propose(gate.agent, "offer", OFFER | {"price": 501})
    gate.reviewer.approve(large, content=OFFER | {"price": 500})
    assert delivered(gate, receiver, large).json["price"] == 500


def test_an_editors_comment_is_kept_when_a_rule_then_approves(gate, offer):
    gate.reviewer.approve(offer, content=OFFER | {"price": 5}, comment="Agreed by phone")
    comments = [event.get("comment") for event in gate.agent.events(offer) if event["actor"] == gate.reviewer.email]
    assert "Agreed by phone" in comments


def test_finance_cannot_edit_its_way_past_the_desk(gate):
    request = propose(gate.agent, "offer", OFFER | {"price": 501})
    edited = gate.add_person("finance").approve(request, content=OFFER)
    assert (edited["state"], edited["approvals"]) == ("pending", {"needed": 1, "given": 0})


def test_an_edit_voids_earlier_approvals(gate):
    first = gate.reviewer.approve(propose(gate.agent, "pair", {"text": "a"}))
    edited = gate.add_person("approve").approve(first, content={"text": "b"})
    assert (edited["state"], edited["approvals"]["given"]) == ("pending", 1)
    assert gate.reviewer.approve(edited)["state"] == "approved"
    gate.reviewer.approve(edited, content={"text": "c"}, refused="wrong_state")


@pytest.mark.both_databases
def test_of_two_racing_edits_one_wins_and_the_other_is_told(gate, receiver, offer):
    def edit(person):
        body = {"verdict": "approve", "digest": offer["digest"], "content": OFFER | {"text": person.email}}
        return lambda: (person.call("POST", f"{path_of(offer)}/decisions", body).status_code, person.email)

    (won, winner), (lost, _) = sorted(at_once(edit(gate.reviewer), edit(gate.add_person("approve"))))
    assert (won, lost) == (200, 409)
    assert delivered(gate, receiver, offer).json["text"] == winner
