"""A second administrator approves from a card."""

import pytest

from cards.support import Office

pytestmark = pytest.mark.only("sqlite")


@pytest.mark.parametrize("service", ["slack"])
def test_only_another_administrator_s_press_counts(new_gate, chat):
    office = Office(new_gate(chat.channel("ops", ""), server='admin_approvals = 2\nadmin_notify = ["ops"]'), chat)
    ana, ben, reviewer = office.person(), office.person(), office.reviewer
    first, second = (office.gate.add_person(admin=True) for _ in range(2))
    for person in (ana, ben):
        problem = first.post(f"/v1/people/{person.email}", {"admin": True}, refused="awaiting_approval")
        second.until(second.approve(second.read({"id": problem["request"]})), "sent")
    problem = ana.post(f"/v1/people/{reviewer.email}", {"grant": ["finance"]}, refused="awaiting_approval")
    request = ben.read({"id": problem["request"]})
    card = chat.card(request, "finance")
    for person in (ana, reviewer):
        assert office.refusal(card, "approve", person)
    assert ben.state(request) == "pending"
    office.press(card, "approve", ben)
    ben.until(request, "sent")
    assert ["approve", "finance"] in [person["grants"] for person in ana.get("/v1/people")["items"]]
