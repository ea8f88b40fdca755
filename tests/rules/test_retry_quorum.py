"""Sending again takes the people that approving took."""

import pytest

from harness.gate import visto
from harness.names import unique
from harness.offers import action, changed, offer, order_of, types_of
from harness.waiting import at_once
from rules.support import crm

ACTIONS = (
    action("by_two", "crm", "approvals = 2\nallow_self_approval = false")
    + action("with_finance", "crm", 'rules = [{ when = "price > 1", then = "require", permission = "finance" }]')
    + action("by_rule", "crm", 'approvals = 2\nrules = [{ when = "price > 1", then = "approve" }]')
)


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(crm(receiver) + ACTIONS)


@pytest.fixture
def in_doubt(gate, receiver):
    def in_doubt(action, *approvers, requested_by=None):
        content = offer()
        receiver.script(content["order"], 500)
        request = gate.agent.propose(action, content, requested_by=requested_by or f"{unique()}@example.com")
        for person in approvers:
            person.approve(request)
        return gate.agent.until(request, "unknown")

    return in_doubt


def standing(request):
    return request["state"], request["delivery"]["retry"]["given"], request["delivery"]["retry"]["needed"]


@pytest.mark.both_databases
def test_each_retry_needs_two_people_and_not_the_requester(gate, receiver, in_doubt):
    requester, first, second = (gate.add_person("approve") for _ in range(3))
    request = in_doubt("by_two", first, second, requested_by=requester.email)
    assert (requester.read(request)["can"], first.read(request)["can"]) == (["resolve"], ["resolve", "retry"])
    requester.resolve(request, "retry", refused="forbidden")
    for _ in range(2):
        asked = first.resolve(request, "retry", comment="Not in the CRM")
        assert (standing(asked), asked["can"]) == (("unknown", 1, 2), ["resolve"])
    assert len(receiver.received(order_of(request))) == 1

    at_once(*[lambda: second.resolve(request, "retry")] * 5)
    receiver.wait_for(order_of(request), 2)
    again = gate.agent.until(request, "unknown")
    # What was said about the first attempt is a repeat, and does not count for the second.
    assert standing(first.resolve(request, "retry")) == ("unknown", 0, 2)
    assert standing(second.resolve(again, "retry")) == ("unknown", 1, 2)
    assert requester.resolve(again, "sent")["delivery"]["retry"] is None
    assert len(receiver.received(order_of(request))) == 2
    said = [(e["type"], e["actor"], e.get("comment")) for e in first.events(request) if e["actor_type"] == "person"]
    assert said[2:4] == [("retry_requested", first.email, "Not in the CRM"), ("resolved", second.email, None)]


@pytest.mark.both_databases
def test_each_requirement_is_met_by_grants_that_are_still_held(gate, receiver, in_doubt):
    desk, colleague, finance = gate.add_person("approve"), gate.add_person("approve"), gate.add_person("finance")
    request = in_doubt("with_finance", desk, finance)
    finance.resolve(request, "retry")
    gate.cli("people", "remove", finance.email)
    assert standing(desk.resolve(request, "retry")) == ("unknown", 1, 2)
    assert "retry_voided" in types_of(desk.events(request))
    assert standing(colleague.resolve(request, "retry")) == ("unknown", 1, 2)
    gate.add_person("finance").resolve(request, "retry")
    receiver.wait_for(order_of(request), 2)


def test_a_rule_covers_neither_a_retry_nor_a_revision_after_a_doubt(gate, receiver, in_doubt):
    request = in_doubt("by_rule")
    assert standing(gate.reviewer.resolve(request, "retry")) == ("unknown", 1, 2)
    failed = gate.reviewer.resolve(request, "not_sent")
    revised = gate.agent.revise(failed, changed(failed), expires_in=600)
    assert (revised["state"], revised["approvals"]["needed"]) == ("pending", 2)
    assert "in doubt" in revised["rules"][0]["note"]
    assert len(receiver.received(order_of(request))) == 1


def test_the_command_line_and_the_page_say_how_it_stands(gate, in_doubt):
    requester, first, second = (gate.add_person("approve") for _ in range(3))
    request = in_doubt("by_two", first, second, requested_by=requester.email)
    resolve = ["requests", "resolve", request["id"], "retry", "--attempt", 1]
    assert "1 of 2 people" in visto(*resolve, env={"VISTO_URL": gate.url, "VISTO_TOKEN": first.token}).stdout
    for person, words in [(requester, "on your behalf"), (first, "You have asked"), (second, "deliver it twice")]:
        page = gate.sign_in(person).open(request["url"])
        for expected in ("1 of 2 have asked", words, f"{first.email} asked to have it sent again"):
            assert expected in page.text
        assert bool(page.html.select("button[value=retry]")) == (person is second)
