"""Channels hear once of each thing that is stuck, and of an approval that no longer counts."""

import pytest

from cards.support import NOTIFY, offers, settle
from cards.test_email import channel, text_of
from harness.names import unique
from harness.offers import action, answered, changed, offer, order_of
from harness.waiting import eventually

pytestmark = pytest.mark.both_databases


@pytest.fixture
def gate(new_gate, mailpit, receiver):
    return new_gate(channel(mailpit.url) + offers(receiver) + action("send_by_two", "crm", NOTIFY + "approvals = 2"))


def leads(mails):
    return [mail["Subject"].split(": Offer for")[0] for mail in mails]


def test_retries_alert_once_and_so_does_their_expiry(gate, mailpit, receiver):
    watcher = gate.add_person("approve")
    request = answered(gate, receiver, 401, expires_in=12)
    gate.agent.until(request, "expired")
    settle(gate)
    alerts = [mail for mail in mailpit.received(watcher.email) if "Approval needed" not in mail["Subject"]]
    assert len(receiver.received(order_of(request))) > 2
    assert leads(alerts) == ["Needs attention: approved, but not going out", "Needs attention: approved, but expired"]
    assert "refuses Visto's credentials" in text_of(alerts[0])
    assert all("answered 401" in text_of(mail) and request["url"] in text_of(mail) for mail in alerts)


def test_those_who_must_now_decide_hear_of_a_voided_approval_and_administrators_if_nobody_can(gate, mailpit):
    admin, scope = gate.add_person(admin=True), unique("team-")
    leaver, second, third = (gate.add_person(f"approve@{scope}") for _ in range(3))
    request = gate.agent.propose("send_by_two", offer(), scope=scope)
    settle(gate)
    leaver.approve(request)
    request = gate.agent.revise(request, changed(request))
    settle(gate)
    assert "An earlier approval no longer counts." in text_of(mailpit.received(leaver.email)[1])

    leaver.approve(request)
    gate.cli("people", "remove", leaver.email)
    for person in (second, third):
        assert leads(eventually(lambda person=person: mailpit.received(person.email)[2:])) == ["Approval needed again"]
    assert gate.agent.read(request)["approvals"] == {"needed": 2, "given": 0}

    gate.cli("people", "remove", second.email)
    [alert] = mailpit.wait_for(admin.email)
    assert alert["Subject"] == "Needs attention: nobody can approve a request"
    assert "holds the permission approve." in text_of(alert)
    assert order_of(request) not in text_of(alert)
    third.approve(request)
    settle(gate)
    assert [len(mailpit.received(person.email)) for person in (admin, leaver, third)] == [1, 2, 4]
