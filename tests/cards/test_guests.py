"""Staff who are known only by the application's token come into the inbox, by a link that it is exchanged for."""

from urllib.parse import parse_qs, urlsplit

import pytest

from cards.support import UNLIMITED, Office, offers
from flows.support import ISSUER, SECRET, identity, token
from harness.api import Caller
from harness.browser import Browser
from harness.names import unique
from harness.offers import action, offer
from harness.waiting import eventually

ENTRANCE = "https://app.example.com/visto"
KEYS = {"secret": SECRET, "grants_claim": "app_metadata.grants"}
BRIEF, CLOSED = "https://brief.example.com", "https://closed.example.com"
ISSUERS = (
    identity(**KEYS, sign_in_url=ENTRANCE, label="Clinic app")
    + identity(**KEYS, issuer=BRIEF, sign_in_url=f"{BRIEF}/in", grants_last="1s")
    + identity(**KEYS, issuer=CLOSED)
)


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(offers(receiver, "") + action("send_by_two", "crm", "approvals = 2") + ISSUERS)


def staff(gate, **claims):
    return Caller(gate.url, token(**{"sub": unique(), "email": f"{unique()}@example.com"} | claims))


def enter(gate, caller, **body):
    browser = Browser(gate.url)
    return browser, browser.open(caller.post("/v1/sign-in-links", body)["url"]).form().submit()


@pytest.mark.both_databases
def test_a_card_s_link_leads_through_the_application_to_the_request(gate):
    request, nurse = gate.agent.propose("send_offer", offer()), staff(gate, email="nurse@example.com")
    browser = Browser(gate.url)
    [way] = [link for link in browser.open(request["url"]).links() if link.startswith(ENTRANCE)]
    link = nurse.post("/v1/sign-in-links", {"next": parse_qs(urlsplit(way).query)["next"][0]})["url"]
    page = browser.open(link).form().submit()
    assert page.url == request["url"]
    assert Browser(gate.url).open(link).status == 401
    page.form("Approve").submit()
    assert gate.agent.until(request, "sent")["decisions"][0]["person"] == "nurse@example.com"
    assert [event["issuer"] for event in gate.agent.events(request) if event["type"] == "approved"] == [ISSUER]
    gate.cli("audit", "verify")


def test_only_a_person_s_token_from_an_issuer_with_an_entrance_is_exchanged(gate):
    for caller in (gate.agent, gate.reviewer, staff(gate, iss=CLOSED), staff(gate, grants=[])):
        caller.post("/v1/sign-in-links", {}, refused="forbidden")
    staff(gate, role="service_role").post("/v1/sign-in-links", {}, refused="unauthenticated")
    for elsewhere in ("//example.com", "https://example.com", "/\\example.com"):
        staff(gate).post("/v1/sign-in-links", {"next": elsewhere}, refused="invalid")
    assert enter(gate, staff(gate, email=None, sub="a user with no address"))[1].status == 200


def test_a_guest_gets_nothing_of_the_listed_person_with_the_same_address(gate):
    admin, request = gate.add_person("approve", admin=True), gate.agent.propose("send_offer", offer())
    browser, _ = enter(gate, staff(gate, email=admin.email, email_verified=True, grants=["approve@north"]))
    assert (browser.open("/admin/people").status, browser.open(request["url"]).status) == (403, 404)
    account = browser.open("/account")
    assert account.forms("Make a token") == []
    forged = account.form("Sign out")
    forged.action = f"{gate.url}/account/tokens"
    assert forged.submit(label="For good").status == 403


def test_one_human_counts_once_whichever_way_they_come_and_whatever_their_address(gate):
    subject, listed = unique(), gate.add_person("approve")
    by_token, renamed = staff(gate, sub=subject), staff(gate, sub=subject, email=listed.email)
    browser, _ = enter(gate, renamed)
    for others in ([by_token, None], [None, by_token, listed]):
        request = gate.agent.propose("send_by_two", offer())
        form = browser.open(request["url"]).form("Approve")
        for caller in others:
            caller.approve(request) if caller else form.submit()
        assert gate.agent.read(request)["approvals"] == {"needed": 2, "given": 1}


def test_each_exchange_replaces_the_grants_and_they_can_be_given_a_role(gate):
    subject, request = unique(), gate.agent.propose("send_by_two", offer())
    browser, _ = enter(gate, staff(gate, sub=subject))
    browser.open(request["url"]).form("Approve").submit()
    name = staff(gate, sub=subject).post("/v1/sign-in-links", {})["person"]
    staff(gate, sub=subject, grants=[]).post("/v1/sign-in-links", {}, refused="forbidden")
    assert browser.open(request["url"]).status == 404
    assert gate.reviewer.approve(request)["approvals"] == {"needed": 2, "given": 1}

    gate.add_management_key().post(f"/v1/people/{name}", {"admin_of": ["north"]})
    assert name in enter(gate, staff(gate, sub=subject, grants=[]), next="/admin/people")[1].text
    gate.cli("people", "remove", name)
    assert browser.open("/").status == 401
    gate.cli("audit", "verify")


def test_the_grants_lapse_until_the_next_exchange(gate):
    request = gate.agent.propose("send_offer", offer())
    browser, _ = enter(gate, staff(gate, iss=BRIEF))
    eventually(lambda: browser.open(request["url"]).status == 403)
    page = browser.open(request["url"])
    assert request["title"] not in page.text
    assert f"{BRIEF}/in?next=%2Frequests%2F{request['id']}" in page.links()


def test_they_decide_in_a_chat_for_as_long_as_their_grants_hold(new_gate, chat, receiver, service):
    gate = new_gate(chat.channel("team", UNLIMITED) + offers(receiver) + ISSUERS)
    office, subject = Office(gate, chat), unique()
    if service == "slack":
        phone = chat.stranger()
        enter(gate, staff(gate, sub=subject, email=phone.email))
    else:
        phone, (browser, _) = chat.stranger(), enter(gate, staff(gate, sub=subject))
        chat.ask(phone, browser.open("/account").form("Link Telegram").submit().html.select_one("#code").text)
    request, card = office.ask()
    office.press(card, "approve", phone)
    gate.agent.until(request, "sent")

    staff(gate, sub=subject, email=phone.email, grants=["audit"]).post("/v1/sign-in-links", {})
    request, card = office.ask()
    assert office.refusal(card, "approve", phone)
    assert gate.agent.state(request) == "pending"
