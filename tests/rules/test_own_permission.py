"""A permission that the proposal asks for needs a person who holds it, whatever the rules say."""

import pytest

from harness.mcp import Client
from rules.support import propose

CONFIG = """
[actions.waive]
permission = "approve"
fields.fee = { type = "number", editable = true }
rules = [
  { when = "fee < 11", then = "approve", budget = { sum = "fee", max = 10, per = "24h" } },
  { when = "fee > 900", then = "reject" },
]

[actions.waive_by_two]
permission = "approve"
approvals = 2
fields.fee = { type = "number", editable = true }
rules = [{ when = "fee < 11", then = "approve" }]
"""


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CONFIG)


def test_no_rule_approves_it_and_no_budget_is_spent(gate):
    agent = gate.agent
    request = propose(agent, "waive", {"fee": 1}, permission="director")
    assert (request["state"], request["approvals"]["needed"]) == ("pending", 1)
    assert "permission of its own" in request["rules"][0]["note"]
    revised = agent.revise(request, {"fee": 2})
    assert revised["state"] == "pending"
    assert Client(agent).request("visto_repeat", id=request["id"])["state"] == "pending"
    gate.reviewer.approve(revised, refused="not_found")
    assert gate.add_person("approve", "director").approve(revised)["state"] == "approved"

    assert propose(agent, "waive", {"fee": 1}, permission="approve")["state"] == "pending"
    assert propose(agent, "waive", {"fee": 901}, permission="director")["state"] == "rejected"
    assert propose(agent, "waive", {"fee": 10})["state"] == "approved"


def test_an_edit_does_not_hand_it_to_a_rule(gate):
    request = propose(gate.agent, "waive_by_two", {"fee": 50}, permission="director")
    edited = gate.add_person("approve", "director").approve(request, content={"fee": 1})
    assert (edited["state"], edited["approvals"]) == ("pending", {"needed": 2, "given": 1})


def test_a_key_does_not_answer_with_a_request_that_lacks_the_permission(gate):
    by_rule = propose(gate.agent, "waive_by_two", {"fee": 1})
    gate.agent.propose("waive_by_two", {"fee": 1}, key=by_rule["key"], permission="director", refused="key_conflict")


def test_check_says_the_same(gate):
    file = gate.folder / "content.json"
    file.write_text('{"fee": 1}')
    check = ["check", "--action", "waive_by_two", "--content", file]
    assert gate.cli_json(*check)["state"] == "approved"
    told = gate.cli_json(*check, "--permission", "director")
    assert (told["state"], told["needs"][0]["permissions"]) == ("pending", ["approve", "director"])
