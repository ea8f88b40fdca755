"""Notices by email."""

import re

import pytest

from cards.support import NOTIFY, UNLIMITED, offers, settle, warnings
from harness.api import http
from harness.names import unique
from harness.offers import action, changed, offer, order_of
from harness.smtp import CUT, ScriptedSmtp
from harness.waiting import eventually

pytestmark = pytest.mark.only("sqlite")


def channel(url, name="team", settings=UNLIMITED):
    return f'\n[channels.{name}]\ntype = "email"\nurl = "{url}"\nfrom = "Visto <visto@example.com>"\n{settings}\n'


def text_of(mail):
    return mail.get_content().replace("\r\n", "\n")


@pytest.fixture
def gate(shared_gate, mailpit, receiver):
    by_two = action("send_by_two", "crm", NOTIFY + 'approvals = 2\nremind_after = "3s"')
    return shared_gate(channel(mailpit.url) + offers(receiver) + by_two)


@pytest.fixture
def scope():
    return unique("team-")


def test_those_who_may_decide_get_the_whole_request_and_a_link_that_decides_nothing(gate, mailpit, scope):
    reviewer, outsider = gate.add_person(f"approve@{scope}"), gate.add_person(f"approve@other-{scope}", "audit")
    text = "Dear customer,\nPrice: 1 EUR\u202e\n.\nBcc: someone@example.com"
    request = gate.agent.propose("send_offer", offer(text=text), scope=scope)
    [mail] = mailpit.wait_for(reviewer.email)
    body = text_of(mail)
    assert (mail["Subject"], mail["To"]) == (f"Approval needed: {request['title']}", reviewer.email)
    assert (mail["Auto-Submitted"], mail.get_content_type()) == ("auto-generated", "text/plain")
    assert "Text:\n  | Dear customer,\n  | Price: 1 EUR⟦U+202E⟧\n  | .\n  | Bcc: someone@example.com\n" in body
    assert re.findall("^Price: .*", body, re.MULTILINE) == ["Price: 89.10 EUR"]
    assert "Warning: hidden characters." in body
    assert f"POST /offers/{order_of(request)}" in body
    assert f"Expires {request['expires_at'][:16].replace('T', ' ')} UTC" in body

    [link] = re.findall(f"{gate.url}\\S*", body)
    browser = gate.sign_in(reviewer)
    for _ in range(100):
        http.head(link), http.get(link)
    page = browser.open(link)
    assert gate.agent.state(request) == "pending"
    page.form("Approve").submit()
    gate.agent.until(request, "sent")
    settle(gate)
    assert (len(mailpit.received(reviewer.email)), mailpit.received(outsider.email)) == (1, [])


def test_a_revision_and_a_failure_are_mailed_too(gate, mailpit, receiver, scope):
    reviewer = gate.add_person(f"approve@{scope}")
    request = gate.agent.propose("send_offer", offer(), scope=scope)
    settle(gate)
    revised = gate.agent.revise(request, changed(request, text="Long. " * 20_000))
    settle(gate)
    receiver.script(order_of(request), 500)
    gate.agent.until(reviewer.approve(revised), "unknown")
    settle(gate)
    _, second, alert = mailpit.received(reviewer.email)
    assert "cannot be shown whole" in text_of(second)
    assert "Long." not in text_of(second)
    assert alert["Subject"].startswith("Needs attention: no clear answer came back")


def test_a_reminder_skips_those_who_have_approved(gate, mailpit, scope):
    quick, slow = gate.add_person(f"approve@{scope}"), gate.add_person(f"approve@{scope}")
    quick.approve(gate.agent.propose("send_by_two", offer(), scope=scope))
    eventually(lambda: len(mailpit.received(slow.email)) == 2)
    settle(gate)
    assert "1 of 2 approvals" in text_of(mailpit.received(slow.email)[1])
    assert not any(mail["Subject"].startswith("Reminder") for mail in mailpit.received(quick.email))


def test_escalation_to_a_fixed_address_can_be_only_a_link(new_gate, mailpit, receiver):
    manager = f"{unique('manager-')}@example.com"
    managers = channel(mailpit.url, "managers", f'to = ["{manager}"]\nshow_content = false\nlanguage = "es"')
    gate = new_gate(managers + offers(receiver, 'escalate = { after = "1s", notify = ["managers"] }'))
    request = gate.agent.propose("send_offer", offer())
    [mail] = mailpit.wait_for(manager)
    assert mail["Subject"] == "Escalada: sigue sin decidirse"
    assert request["url"] in text_of(mail)
    assert order_of(request) not in text_of(mail)


@pytest.mark.both_databases
def test_one_mailbox_s_trouble_costs_the_others_nothing(new_gate, receiver, stack):
    smtp = stack.enter_context(ScriptedSmtp())
    gate = new_gate(channel(smtp.url) + offers(receiver))
    first, gone, shaky = (gate.add_person("approve", email=f"reviewer-{n}@example.com") for n in "abc")
    smtp.script(gone.email, rcpt=["550 No such user"] * 9)
    smtp.script(shaky.email, data=[CUT])
    gate.agent.propose("send_offer", offer())
    settle(gate)
    assert (len(smtp.received(first.email)), smtp.received(gone.email)) == (1, [])
    cut, again = smtp.received(shaky.email)
    assert cut["Message-ID"] == again["Message-ID"] != smtp.received(first.email)[0]["Message-ID"]
    assert re.search(f"{gone.email} was not reached.*No such user", gate.log)


def test_a_full_mailbox_holds_up_no_other(new_gate, receiver, stack):
    smtp = stack.enter_context(ScriptedSmtp())
    gate = new_gate(channel(smtp.url) + offers(receiver))
    full, other = (gate.add_person("approve", email=f"reviewer-{n}@example.com") for n in "ab")
    smtp.script(full.email, rcpt=["452 Mailbox full"] * 100)
    gate.agent.propose("send_offer", offer())
    eventually(lambda: smtp.received(other.email))
    smtp.script(full.email)
    settle(gate)
    assert [len(smtp.received(person.email)) for person in (full, other)] == [1, 1]


@pytest.mark.both_databases
def test_a_burst_tells_each_person_of_their_own_requests(new_gate, receiver, stack):
    smtp = ScriptedSmtp()
    gate = new_gate(channel(smtp.url, settings="cards_per_minute = 2") + offers(receiver))
    north, south = gate.add_person("approve@north"), gate.add_person("approve@south")
    asked = [gate.agent.propose("send_offer", offer(), scope=scope) for scope in ["north"] * 4 + ["south"] * 3]
    gate.agent.withdraw(asked[0])
    browser = gate.sign_in(north)
    assert "The mail was not accepted" in eventually(lambda: warnings(browser))
    stack.enter_context(smtp)

    for person, own in [(north, asked[1:4]), (south, asked[4:])]:

        def mails(person=person, own=own):
            text = "".join(map(text_of, smtp.received(person.email)))
            assert [request for request in asked if request["title"] in text] == own
            return smtp.received(person.email)

        assert len(eventually(mails, timeout=90)) < 3
