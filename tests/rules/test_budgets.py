"""Budgets: how much an `approve` rule lets through before a person is asked."""

from collections import Counter
from itertools import cycle, islice

import pytest

from flows.support import second_node
from harness.waiting import at_once
from rules.support import propose

pytestmark = pytest.mark.both_databases

BUDGETS = {
    "exact": 'sum = "amount", max = 0.3',
    "counted": "max = 2",
    "each": 'sum = "amount", max = 10, by = "customer"',
    "odd": 'sum = "amount", max = 10',
    "repeated": 'sum = "amount", max = 10',
    "rolling": 'sum = "amount", max = 10',
    "raced": 'sum = "amount", max = 100',
    "raced_count": "max = 14",
    "raced_nodes": 'sum = "amount", max = 100',
    "raced_revisions": 'sum = "amount", max = 100',
}
CONFIG = "".join(
    f"""
[actions.{name}]
permission = "approve"
fields.amount = {{ type = "number", editable = true }}
fields.customer = {{ type = "string", optional = true }}
rules = [{{ name = "small", when = "amount < 20", then = "approve", budget = {{ {budget}, per = "24h" }} }}]
"""
    for name, budget in BUDGETS.items()
)
CONFIG += """
[actions.currencies]
permission = "approve"
rules = [
  { when = "currency == 'EUR'", then = "approve", budget = { sum = "amount", max = 10, per = "24h" } },
  { when = "currency == 'JPY'", then = "approve", budget = { sum = "amount", max = 1000, per = "24h" } },
]
"""


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CONFIG)


def passes(agent, action, amount, **more):
    state = propose(agent, action, {"amount": amount, **more})["state"]
    return {"approved": True, "pending": False}[state]


def test_a_sum_is_exact_and_past_it_a_person_is_asked(gate):
    assert passes(gate.agent, "exact", "0.1")
    over = propose(gate.agent, "exact", {"amount": "0.20000000000000001"})
    assert (over["state"], over["approvals"]["needed"]) == ("pending", 1)
    assert "budget of 0.3" in over["rules"][0]["note"]
    # What a person approves is not the rule's spending.
    assert gate.reviewer.approve(over)["state"] == "approved"
    assert passes(gate.agent, "exact", "0.2")
    assert not passes(gate.agent, "exact", "0.01")


def test_a_count_is_shared_by_all_agents(gate):
    assert not passes(gate.agent, "counted", 20)
    assert [passes(agent, "counted", 19) for agent in (gate.agent, gate.add_agent(), gate.agent)] == [True, True, False]


def test_by_gives_each_value_its_own_however_it_is_spelt(gate):
    assert passes(gate.agent, "each", 10, customer="acme")
    for customer in ("acme", "ACME", " acme ", "", None):
        assert not passes(gate.agent, "each", 1, customer=customer), customer
    assert passes(gate.agent, "each", 10, customer="other")


def test_each_rule_has_its_own(gate):
    spent = [("JPY", 1000), ("EUR", 10), ("JPY", 1), ("EUR", 1)]
    passed = [passes(gate.agent, "currencies", amount, currency=currency) for currency, amount in spent]
    assert passed == [True, True, False, False]


def test_a_negative_amount_neither_passes_nor_refills_it(gate):
    assert [passes(gate.agent, "odd", amount) for amount in (10, -5, 1, 0)] == [True, False, False, True]


def test_a_repeat_spends_nothing_but_a_revision_does_and_nothing_is_given_back(gate):
    agent = gate.agent
    request = agent.propose("repeated", {"amount": 4})
    assert agent.propose("repeated", {"amount": 4})["id"] == request["id"]
    for _ in range(2):
        assert agent.revise(request, {"amount": 5})["state"] == "approved"
    agent.withdraw(request)
    assert [passes(agent, "repeated", amount) for amount in (2, 1)] == [False, True]


def test_the_window_rolls(new_gate):
    gate = new_gate(CONFIG)

    def wait(hours):
        gate.database.sql("UPDATE spending SET at = at - ?", hours * 3_600_000)

    def can_spend_exactly(amount):
        return [passes(gate.agent, "rolling", each) for each in (amount, "0.01")] == [True, False]

    assert passes(gate.agent, "rolling", 6)
    wait(12)
    assert can_spend_exactly(4)
    wait(11)
    assert can_spend_exactly(0)
    wait(1)
    assert can_spend_exactly(6)
    wait(12)
    assert can_spend_exactly(4)
    wait(24)
    assert can_spend_exactly(10)


def test_spending_counts_even_if_its_times_are_out_of_order(new_gate):
    """Of two racing proposals, the one that read the clock later may commit first."""
    gate = new_gate(CONFIG)
    assert passes(gate.agent, "rolling", 6)
    gate.database.sql("UPDATE spending SET at = at + 600000")
    assert [passes(gate.agent, "rolling", amount) for amount in (4, 1)] == [True, False]


def test_spending_outlasts_a_crash_and_a_change_of_the_limits(new_gate):
    gate = new_gate(CONFIG)
    assert passes(gate.agent, "rolling", 10)
    gate.kill().configure(CONFIG.replace("max = 10,", "max = 11,").replace("< 20", "< 30").replace("24h", "2d")).start()
    assert [passes(gate.agent, "rolling", amount) for amount in (2, 1)] == [False, True]


def race(agents, action):
    """Fifty proposals of 7 at once, of which 14 fit."""
    calls = [lambda agent=agent: passes(agent, action, 7) for agent in islice(cycle(agents), 50)]
    assert Counter(at_once(*calls)) == {True: 14, False: 36}
    assert len(agents[0].list(action=action, state="approved")) == 14


@pytest.mark.parametrize("action", ["raced", "raced_count"])
def test_fifty_racing_proposals_cannot_overspend(gate, action):
    race([gate.agent], action)


@pytest.mark.only("postgres")
def test_fifty_racing_proposals_on_two_nodes_cannot_overspend(gate, stack, tmp_path):
    race([gate.agent, gate.agent.at(second_node(gate, stack, tmp_path))], "raced_nodes")


def test_racing_revisions_and_edits_cannot_overspend(gate):
    agent, reviewer = gate.agent, gate.reviewer
    requests = [propose(agent, "raced_revisions", {"amount": 20}) for _ in range(30)]
    revisions = [lambda request=request: agent.revise(request, {"amount": 7}) for request in requests[:15]]
    edits = [lambda request=request: reviewer.approve(request, content={"amount": 7}) for request in requests[15:]]
    decisions = [decision for done in at_once(*revisions, *edits) for decision in done["decisions"]]
    assert sum(decision["via"] == "rule" for decision in decisions) == 14
