"""No edit of the file makes a budget forget what was spent."""

import hashlib

import pytest

from rules.support import propose

pytestmark = pytest.mark.both_databases


def rule(when, name=None, **terms):
    terms = {"sum": "amount", "max": 10, "per": "24h"} | terms
    budget = ", ".join(f"{key} = {value!r}" for key, value in terms.items() if value is not None)
    named = f'name = "{name}", ' if name else ""
    return f'{{ {named}when = "{when}", then = "approve", budget = {{ {budget} }} }}'


def config(**actions):
    return "".join(
        f'[actions.{name}]\npermission = "approve"\nrules = [{", ".join(rules)}]\n' for name, rules in actions.items()
    )


def ask(gate, action, amount, kind="a", customer="acme"):
    content = {"amount": amount, "fee": amount, "kind": kind, "customer": customer, "region": "north"}
    return propose(gate.agent, action, content)


def passes(gate, action, amount, **more):
    return {"approved": True, "pending": False}[ask(gate, action, amount, **more)["state"]]


def has_left(gate, action, amount, **more):
    return [passes(gate, action, each, **more) for each in (amount + 1, amount)] == [False, True]


def edit(gate, **actions):
    gate.stop().configure(config(**actions)).start()


def wait(gate, hours):
    gate.database.sql("UPDATE spending SET at = at - ?", hours * 3_600_000)


A, B, C = (f"kind == '{kind}'" for kind in "abc")
WIDER = "kind in ['a', 'z']"
# The rules before and after. Under the first, kind `a` spends 7 and kind `b` nothing.
KEPT = {
    "reordered": ([rule(A), rule(B)], [rule(B), rule(A)]),
    "one_added": ([rule(A), rule(B)], [rule(C), rule(B), rule(A)]),
    "one_removed": ([rule(C), rule(A), rule(B)], [rule(A), rule(B)]),
    "named": ([rule(A), rule(B)], [rule(A, "x"), rule(B, "y")]),
    "names_swapped": ([rule(A, "x"), rule(B, "y")], [rule(A, "y"), rule(B, "x")]),
    "condition_changed": ([rule(A), rule(B)], [rule(B), rule(WIDER)]),
    "both_changed": ([rule(A, "x"), rule(B, "y")], [rule(WIDER, "x"), rule(f"({B})", "y")]),
    "all_at_once": ([rule(A, "x"), rule(B)], [rule(B), rule(WIDER, "z", per="48h")]),
    "by_added": ([rule(A), rule(B)], [rule(A, by="region"), rule(B)]),
    "by_kept": ([rule(A, by="customer"), rule(B)], [rule(WIDER, by="customer"), rule(B)]),
}


def test_spending_follows_its_rule_and_no_other(new_gate):
    before, after = ({name: rules[index] for name, rules in KEPT.items()} for index in (0, 1))
    gate = new_gate(config(**before))
    assert all(passes(gate, name, 7) for name in KEPT)
    edit(gate, **after)
    for name in KEPT:
        assert has_left(gate, name, 3), name
        assert has_left(gate, name, 10, kind="b"), name
    assert has_left(gate, "one_added", 10, kind="c")
    assert has_left(gate, "by_kept", 10, customer="other")
    edit(gate, **before)
    assert [name for name in KEPT if passes(gate, name, 1)] == []


def test_spending_follows_a_renamed_action_even_in_two_steps(new_gate):
    other = [rule(C)]
    gate = new_gate(config(old=[rule(A), rule(B)], other=other))
    assert passes(gate, "old", 7)
    edit(gate, new=[rule(B), rule(A)], other=other)
    assert has_left(gate, "new", 3)
    assert has_left(gate, "new", 10, kind="b")
    edit(gate, other=other)
    assert has_left(gate, "other", 10, kind="c")
    edit(gate, newer=[rule(WIDER, "z")], other=other)
    assert not passes(gate, "newer", 1)


def test_other_totals_and_a_shorter_window_wait_for_the_old_window(new_gate):
    changes = {
        "summed": ({}, {"sum": "fee"}),
        "counted": ({}, {"sum": None}),
        "regrouped": ({"by": "customer"}, {"by": "region"}),
        "ungrouped": ({"by": "customer"}, {}),
        "shorter": ({}, {"per": "1h"}),
    }
    before, after = ({name: [rule(A, **terms[index])] for name, terms in changes.items()} for index in (0, 1))
    gate = new_gate(config(**before))
    assert all(passes(gate, name, 10) for name in changes)
    edit(gate, **after)
    wait(gate, 23)
    assert [name for name in changes if passes(gate, name, 1)] == []
    assert "counts as spent until" in ask(gate, "summed", 1)["rules"][0]["note"]
    wait(gate, 1)
    assert all(passes(gate, name, 10) for name in changes)


def test_ledgers_of_version_0_1_count_even_if_the_file_is_edited_with_the_upgrade(new_gate):
    each = {"by": "customer"}
    before = {"same": [rule(A), rule(B)], "swapped": [rule(A, **each), rule(B, **each)], "named": [rule(A, "x")]}
    identities = {
        "same": "same\nplace 1\namount\n\n",
        "swapped": "swapped\nplace 1\namount\ncustomer\nacme",
        "named": "named\nname x\namount\n\n",
    }
    gate = new_gate(config(**before))
    for name, identity in identities.items():
        assert passes(gate, name, 7)
        ledger = hashlib.sha256(identity.encode()).hexdigest()
        gate.database.sql("UPDATE spending SET budget = ?, edition = '' WHERE edition <> ''", ledger)
    gate.database.sql("DELETE FROM budgets")

    upgraded = before | {"swapped": before["swapped"][::-1], "named": [rule(A, "y")]}
    gate.stop().configure(config(**upgraded))
    (file := gate.folder / "content.json").write_text('{"amount": 4, "kind": "a"}')
    assert gate.cli_json("check", "--action", "same", "--content", file)["state"] == "pending"
    gate.start()
    edit(gate, **upgraded | {"same": [rule(B), rule(WIDER)]})
    for name in before:
        assert has_left(gate, name, 3), name
    for name in ("same", "swapped"):
        assert has_left(gate, name, 10, kind="b"), name
