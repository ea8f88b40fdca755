"""`visto check --replay`, and the rule that the overview proposes."""

import pytest

from harness.clock import wrong_clock
from harness.database import everything_in
from harness.names import unique
from harness.receiver import Answer

REFUND = """
[actions.refund]
permission = "approve"
title = "Refund of {{ amount }}"
fields = { amount = { type = "number", unit = "EUR", editable = true }, order = { type = "integer" } }
"""


def refund(gate, amount, **more):
    return gate.agent.propose("refund", {"amount": amount, "order": 7}, key=unique(), **more)


def rule(when, more=""):
    return f'[[actions.refund.rules]]\nwhen = "{when}"\nthen = "approve"\n{more}\n'


def replay(gate, config, *options):
    return gate.configure(config).cli_json("check", "--replay", "30d", *options)


def proposed_rule(gate, person):
    code = gate.sign_in(person).open("/overview").html.select_one(".advice pre")
    return code and code.get_text()


@pytest.mark.both_databases
def test_a_replay_names_each_no_that_a_rule_would_override_and_changes_nothing(new_gate):
    gate = new_gate(REFUND)
    reviewer = gate.reviewer
    fine, large, rejected, edited, sent_back, erased = (refund(gate, amount) for amount in (5, 500, 6, 7, 8, 9))
    for request in (fine, large):
        reviewer.approve(request)
    for request in (rejected, erased):
        reviewer.reject(request, comment="A \x1b[2Jfraud")
    reviewer.approve(edited, content=edited["content"] | {"amount": 3})
    reviewer.request_changes(sent_back)
    gate.agent.propose("refund", {"order": 1})
    gate.cli("erase", "--request", erased["id"], "--yes")
    before = everything_in(gate.stop().database)

    config = "[vars]\nlimit = 20\n" + REFUND + rule(f"amount < vars.limit and request.agent == '{gate.agent.name}'")
    report = replay(gate, config)
    assert (report["requests"], report["approved_by_rule"], report["reviews_saved"], report["asked"]) == (7, 4, 4, 1)
    assert report["skipped"] == {"draft": 1, "erased": 1}
    assert [(one["id"], one["was"], one["would"]) for one in report["disagreements"]] == [
        (rejected["id"], "rejected", "approved"),
        (edited["id"], "edited", "approved"),
        (sent_back["id"], "changes_requested", "approved"),
    ]
    printed = gate.cli("check", "--replay", "30d", "--action", "refund")
    assert "Replayed 7 of 7" in printed.stderr
    assert f"rejected by {reviewer.email}: A ⟦U+001B⟧[2Jfraud" in printed.stdout
    assert everything_in(gate.database) == before
    for options in (["0s"], ["soon"], ["30d", "--action", "refnud"]):
        gate.cli("check", "--replay", *options, fails=True)


def test_a_later_revision_spends_the_budget_when_it_was_made(new_gate):
    gate = new_gate(REFUND)
    draft, first = gate.agent.propose("refund", {"order": 1}), refund(gate, 10)
    late = gate.agent.revise(draft, {"order": 1, "amount": 10})
    for request in (first, late):
        gate.reviewer.reject(request)
    report = replay(gate, REFUND + rule("amount < 20", 'budget = { sum = "amount", max = 15, per = "24h" }'))
    assert [[one["id"] for one in report[key]] for key in ("disagreements", "near_misses")] == [
        [first["id"]],
        [late["id"]],
    ]


def test_rules_read_the_facts_that_were_sealed_and_ask_no_source(new_gate, receiver):
    path = unique("/orders-")
    fact = f"""
[destinations.orders]
type = "http"
url = "{receiver.url}"
[actions.refund.facts.order]
via = "orders"
path = "{path}"
fields.paid = {{ from = "/paid", type = "number" }}
"""
    gate = new_gate(REFUND)
    refund(gate, 1)
    gate.kill().configure(REFUND + fact).start()
    receiver.script(path, Answer(body={"paid": 100}), Answer(body={"paid": 10}))
    covered, _ = (gate.reviewer.reject(refund(gate, 50)) for _ in range(2))
    report = replay(gate, REFUND + fact + rule("amount <= facts.order.paid"))
    assert [one["id"] for one in report["disagreements"]] == [covered["id"]]
    assert (report["asked"], report["skipped"], len(receiver.received(path))) == (1, {"facts_missing": 1}, 2)


@pytest.mark.both_databases
def test_the_proposed_rule_can_be_pasted_and_keeps_to_what_its_reader_sees(new_gate):
    gate = new_gate(REFUND)
    for amount in range(11, 23):
        gate.reviewer.approve(refund(gate, amount, scope="north/desk"))
    gate.reviewer.reject(refund(gate, 16, scope="south"))
    assert proposed_rule(gate, gate.reviewer) is None
    reader = gate.add_person("approve@north")
    pasted = proposed_rule(gate, reader)
    assert "11 <= amount <= 22 and request.scope" in pasted
    assert refund(gate, 15, scope="north")["state"] == "pending"
    # The twelve use up its budget, so the one that still waits would be put to a person.
    advice = gate.sign_in(reader).open("/overview").html.select_one(".advice")
    assert "the last 13 requests would have gone like this" in advice.text
    assert {term.text: term.find_next("dd").text for term in advice.select("dt")} == {
        "Reviews that it saves": "12",
        "Approved by a rule": "12",
        "Still put to a person": "1",
        "Decided against a person's word": "0",
    }
    report = replay(gate, REFUND + pasted)
    assert (report["reviews_saved"], report["disagreements"]) == (12, [])


def test_a_no_from_long_ago_is_outside_the_replay_and_still_bounds_the_proposed_rule(new_gate):
    gate = new_gate(REFUND, env=wrong_clock("-90d"))
    gate.reviewer.reject(refund(gate, 12))
    gate.env = {}
    gate.kill().start()
    for amount in range(1, 15):
        gate.reviewer.approve(refund(gate, amount))
    assert 'when = "1 <= amount <= 11"' in proposed_rule(gate, gate.reviewer)
    assert replay(gate, REFUND)["requests"] == 14
