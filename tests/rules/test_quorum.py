"""Several approvals from different people, and nobody approving their own request."""

import pytest

from harness.names import unique
from harness.waiting import at_once
from rules.support import crm, delivered, propose, refusal_of


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(f"""{crm(receiver)}
[actions.pair]
permission = "approve"
approvals = 2
send = {{ via = "crm" }}

[actions.not_own]
permission = "approve"
allow_self_approval = false
fields = {{ text = {{ type = "text", editable = true }} }}
""")


@pytest.fixture
def other(gate):
    return gate.add_person("approve")


def test_it_takes_different_people(gate, other, receiver):
    request = propose(gate.agent, "pair", {"n": 1})
    for _ in range(2):
        first = gate.reviewer.approve(request)
        assert (first["state"], first["approvals"], len(first["decisions"])) == (
            "pending",
            {"needed": 2, "given": 1},
            1,
        )
    assert "approve" not in first["can"]
    assert "approve" in other.read(request)["can"]
    assert other.approve(request)["approvals"] == {"needed": 2, "given": 2}
    assert delivered(gate, receiver, request).json == {"n": 1}


@pytest.mark.both_databases
def test_an_address_in_other_letter_case_is_the_same_person(gate, other):
    request = propose(gate.agent, "pair", {})
    other.approve(request)
    other.token = gate.cli_json("people", "token", other.email.upper())["token"]
    assert other.approve(request)["approvals"]["given"] == 1


def test_a_revision_starts_again_from_none_even_with_the_earlier_content(gate, other):
    first = gate.reviewer.approve(propose(gate.agent, "pair", {"n": 1}))
    third = gate.agent.revise(gate.agent.revise(first, {"n": 2}), {"n": 1})
    assert third["approvals"]["given"] == 0
    other.approve(first, refused="stale_digest")
    assert other.approve(third)["state"] == "pending"
    assert gate.reviewer.approve(third)["approvals"]["given"] == 2


def test_one_no_is_enough(gate, other):
    rejected, sent_back = (gate.reviewer.approve(propose(gate.agent, "pair", {})) for _ in range(2))
    assert other.reject(rejected)["state"] == "rejected"
    assert gate.reviewer.request_changes(sent_back)["state"] == "changes_requested"
    other.approve(sent_back, refused="wrong_state")


@pytest.mark.parametrize("command", ["revoke", "remove"])
@pytest.mark.both_databases
def test_an_approval_whose_grant_is_gone_no_longer_counts(gate, other, command):
    request = other.approve(propose(gate.agent, "pair", {}))
    gate.cli("people", command, other.email, *["approve"] * (command == "revoke"))
    request = gate.reviewer.approve(request)
    assert (request["state"], request["approvals"]["given"]) == ("pending", 1)
    voided = [event["person"] for event in gate.agent.events(request) if event["type"] == "approval_voided"]
    assert voided == [other.email]
    assert gate.add_person("approve").approve(request)["approvals"]["given"] == 2


@pytest.mark.both_databases
def test_racing_approvals_count_once_each_and_send_once(gate, other, receiver):
    request = propose(gate.agent, "pair", {})
    reviewer = gate.reviewer
    assert {done["state"] for done in at_once(*[lambda: reviewer.approve(request)] * 10)} == {"pending"}
    at_once(*[lambda: reviewer.approve(request), lambda: other.approve(request)] * 10)
    delivered(gate, receiver, request)
    assert len(gate.agent.read(request)["decisions"]) == 2


def test_requested_by_is_required_where_self_approval_is_off(gate):
    assert "is required" in refusal_of(gate.agent, "not_own", {"text": "Hi"})["requested_by"]
    assert "email" in refusal_of(gate.agent, "not_own", {"text": "Hi"}, requested_by="the boss")["requested_by"]


def test_nobody_approves_their_own_request_on_any_surface(gate):
    asker = gate.add_person("approve", email=f"{unique('Asker-')}@Example.com")
    request = propose(gate.agent, "not_own", {"text": "Hi"}, requested_by=asker.email.swapcase())
    request = gate.agent.revise(request, {"text": "Hello"})
    assert set(asker.read(request)["can"]) == {"reject", "request_changes"}

    asker.approve(request, refused="forbidden")
    asker.approve(request, content={"text": "Edited"}, refused="forbidden")
    terminal = {"VISTO_URL": gate.url, "VISTO_TOKEN": asker.token}
    gate.cli("requests", "approve", request["id"], "--digest", request["digest"], env=terminal, fails=True)
    forms = gate.sign_in(asker).open(request["url"]).forms()
    by_verdict = {form.fields.get("verdict"): form for form in forms}
    assert "approve" not in by_verdict
    by_verdict["reject"].submit(verdict="approve")

    refused = [event["via"] for event in gate.agent.events(request) if event["type"] == "decision_refused"]
    assert len(refused) == 4, refused
    assert gate.reviewer.approve(request)["state"] == "approved"


def test_self_approval_is_allowed_by_default(gate):
    request = propose(gate.agent, "pair", {}, requested_by=gate.reviewer.email)
    assert gate.reviewer.approve(request)["approvals"]["given"] == 1
