"""What `reject`, `require` and `approve` do, and which of them wins."""

import pytest

from rules.support import propose

# The weakest rule comes first, since order must not matter.
CONFIG = """
[actions.pay]
permission = "approve"
rules = [
  { name = "trusted", when = "trusted", then = "approve", reason = "A known supplier." },
  { name = "large", when = "amount > 500", then = "require", permission = "finance" },
  { name = "abroad", when = "abroad", then = "require", permission = "legal", approvals = 2 },
  { when = "amount > 9000", then = "reject", reason = "Use a bank transfer." },
]

[actions.pay.fields]
amount = { type = "number" }
trusted = { type = "boolean", optional = true }
abroad = { type = "boolean", optional = true }

[actions.loose]
permission = "approve"
rules = [
  { name = "approves", when = "a < 10", then = "approve" },
  { name = "requires", when = "b > 10", then = "require", permission = "finance" },
  { name = "rejects", when = "100 / c > 10", then = "reject" },
]
"""


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CONFIG)


def pay(gate, scope=None, **content):
    return propose(gate.agent, "pay", content, scope=scope)


def fired(request):
    return [rule["rule"] for rule in request["rules"]]


def test_reject_beats_require_which_beats_approve(gate):
    cases = [
        ({"amount": 500}, "pending", 1, []),
        ({"amount": 500, "trusted": True}, "approved", 0, ["trusted"]),
        ({"amount": 501, "trusted": True}, "pending", 2, ["large"]),
        ({"amount": 9000, "trusted": True, "abroad": True}, "pending", 4, ["large", "abroad"]),
        ({"amount": 9001, "trusted": True}, "rejected", 1, ["amount > 9000"]),
    ]
    for content, *expected in cases:
        request = pay(gate, **content)
        assert [request["state"], request["approvals"]["needed"], fired(request)] == expected, content


@pytest.mark.parametrize(
    ("content", "verdict", "outcome", "rule", "reason"),
    [
        ({"amount": 1, "trusted": True}, "approve", "approved", "trusted", "A known supplier."),
        ({"amount": 9001}, "reject", "rejected", "amount > 9000", "Use a bank transfer."),
    ],
)
def test_a_decision_by_rule_says_which_rule(gate, content, verdict, outcome, rule, reason):
    request = propose(gate.agent, "pay", content, continuation={})
    assert (request["outcome"], request["continuation"]["status"]) == (outcome, "queued")
    [decision] = request["decisions"]
    expected = {"person": None, "rule": rule, "via": "rule", "verdict": verdict, "comment": reason}
    assert {key: decision[key] for key in expected} == expected
    [event] = [event for event in gate.agent.events(request) if event["type"] == outcome]
    assert (event["actor_type"], event["actor"]) == ("rule", rule)
    card = gate.sign_in(gate.reviewer).open(request["url"]).text
    assert rule in card
    assert reason in card


def test_a_rules_rejection_stands(gate):
    request = gate.agent.propose("pay", {"amount": 9002})
    gate.reviewer.approve(request, refused="wrong_state")
    gate.agent.revise(request, {"amount": 1}, refused="wrong_state")
    assert gate.agent.propose("pay", {"amount": 9002})["id"] == request["id"]


@pytest.mark.both_databases
def test_holders_of_a_required_permission_see_the_request_while_it_needs_them(gate):
    finance = gate.add_person("finance@north")
    small, elsewhere, large = (
        pay(gate, "north", amount=5),
        pay(gate, "south", amount=501),
        pay(gate, "north", amount=501),
    )
    assert [request["id"] for request in finance.list()] == [large["id"]]
    finance.approve(small, refused="not_found")
    finance.approve(elsewhere, refused="not_found")
    assert finance.approve(large)["state"] == "pending"

    reduced = gate.agent.revise(large, {"amount": 5})
    finance.approve(reduced, refused="not_found")
    assert finance.list() == []


def test_neither_permission_stands_in_for_the_other(gate):
    for permission, missing in [("approve", "finance"), ("finance", "approve")]:
        request = pay(gate, amount=501)
        for _ in range(2):
            assert gate.add_person(permission).approve(request)["approvals"] == {"needed": 2, "given": 1}
        assert gate.add_person(missing).approve(request)["state"] == "approved"


def test_someone_with_both_permissions_counts_once_for_whichever_is_missing(gate):
    both = gate.add_person("approve", "finance")
    for colleague in (gate.reviewer, gate.add_person("finance")):
        request = pay(gate, amount=501)
        both.approve(request)
        assert both.approve(request)["state"] == "pending"
        assert colleague.approve(request)["state"] == "approved"


def test_rules_run_on_every_revision_but_a_draft(gate):
    request = pay(gate, trusted=True)
    assert (request["state"], request["rules"]) == ("draft", [])
    for amount, state in [(5, "approved"), (501, "pending"), (6, "approved"), (9001, "rejected")]:
        request = gate.agent.revise(request, {"amount": amount, "trusted": True})
        assert request["state"] == state


def test_once_a_person_has_asked_for_changes_no_rule_approves(gate):
    request = gate.reviewer.request_changes(pay(gate, amount=5))
    for amount in (4, 3):
        request = gate.agent.revise(request, {"amount": amount, "trusted": True})
        assert request["state"] == "pending"
        assert "asked for changes" in request["rules"][0]["note"]
    assert gate.agent.revise(request, {"amount": 9001})["state"] == "rejected"


def test_a_rule_that_fails_never_approves_and_never_waives(gate):
    fine = {"a": 1, "b": 1, "c": 100}
    assert propose(gate.agent, "loose", fine)["state"] == "approved"
    for field, rule, state, needed in [
        ("a", "approves", "pending", 1),
        ("b", "requires", "pending", 2),
        ("c", "rejects", "rejected", 1),
    ]:
        for value in (None, "1", True, [1], {"value": 1}, *[0] * (field == "c")):
            request = propose(gate.agent, "loose", fine | {field: value})
            assert (request["state"], request["approvals"]["needed"], fired(request)) == (state, needed, [rule])
            assert "could not be evaluated" in request["rules"][0]["note"]
