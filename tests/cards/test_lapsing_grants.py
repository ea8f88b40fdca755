"""Grants from a provider hold only while it confirms them, however their holder acts."""

import json

import pytest

from cards.support import NOTIFY, UNLIMITED, Office, offers
from flows.support import second_node
from harness.api import Person, http
from harness.browser import Browser
from harness.database import everything_in
from harness.names import free_port
from harness.offers import action, offer
from harness.waiting import eventually
from inbox.providers import account, provider, sign_in, start_provider

pytestmark = pytest.mark.both_databases
GROUPS = 'scopes = ["groups"]\ngroups = { sales = ["approve"], books = ["audit"] }\n'


@pytest.fixture
def service():
    return "telegram"


def with_token(gate, claims):
    return Person(gate.url, claims["email"], gate.cli_json("people", "token", claims["email"])["token"])


def test_without_a_refresh_token_they_lapse_on_every_surface_until_the_next_sign_in(new_gate, chat, receiver, stack):
    port = free_port()
    # One provider under two names, so that no step depends on being quick.
    providers = provider("work", port, GROUPS) + provider("brief", port, GROUPS + 'grants_last = "1s"')
    actions = offers(receiver) + action("send_by_two", "crm", "approvals = 2")
    actions += action("send_direct", "crm", NOTIFY.replace("team", "direct"))
    gate = new_gate(
        chat.channel("team", UNLIMITED) + chat.channel("direct", UNLIMITED, place="direct") + actions + providers
    )
    start_provider(stack, port, gate, "work", "brief")
    office, claims = Office(gate, chat), account(groups=["sales"])
    assert sign_in(gate, claims).status == 200
    person, by_link = with_token(gate, claims), Browser(gate.url)
    by_link.open(gate.link(person)).form().submit()
    person.user = chat.stranger().user
    assert person.email in chat.ask(person, chat.code_for(gate, person))
    half = person.approve(gate.agent.propose("send_by_two", offer()))
    request, card = office.ask()
    approve = by_link.open(request["url"]).form("Approve")

    sign_in(gate, claims, "brief")
    eventually(lambda: person.call("GET", "/v1/requests").status_code == 403)
    for refused in [person.approve(request, refused="forbidden"), person.read(request, refused="forbidden")]:
        assert "Sign in" in refused["detail"]
    assert "Sign in to the inbox again" in office.refusal(card, "approve", person)
    for page in [approve.submit(), by_link.open(request["url"]), by_link.open("/")]:
        assert "Sign in again with Work" in page.text
        assert request["title"] not in page.text
    assert office.reviewer.approve(half)["approvals"] == {"needed": 2, "given": 1}
    direct = gate.agent.propose("send_direct", offer())
    chat.card(direct, place=chat.private_place(office.reviewer))
    office.settle()
    assert chat.about(direct, chat.private_place(person)) == []
    assert gate.agent.state(request) == "pending"

    [again] = [link for link in by_link.open(request["url"]).links() if "/oidc/work" in link]
    assert by_link.open(again).form().submit(claims=json.dumps(claims)).url == request["url"]
    gate.agent.until(person.approve(request), "sent")

    refused = gate.cli("people", "revoke", person.email, "approve", fails=True)
    assert "comes from a group" in refused.stderr
    gate.cli("people", "grant", person.email, "approve")
    sign_in(gate, claims | {"groups": []})
    gate.agent.until(person.approve(direct), "sent")
    gate.cli("audit", "verify")


def test_a_refresh_token_keeps_them_current_in_the_background(new_gate, receiver, stack, tmp_path):
    port = free_port()
    gate = new_gate(offers(receiver, "") + provider("work", port, GROUPS + 'grants_last = "2s"'))
    start_provider(stack, port, gate, "work", REFRESH="1")
    if gate.database.kind == "postgres":
        second_node(gate, stack, tmp_path)
    assert "offline_access" in http.get(f"{gate.url}/oidc/work").headers["Location"]
    assert sign_in(gate, account(groups=["sales"], like_okta=True, email_verified=False)).status == 401
    claims, admin = account(groups=["sales"], like_okta=True), gate.add_person(admin=True)
    assert sign_in(gate, claims).status == 200
    person = with_token(gate, claims)

    def tell(**changes):
        return http.post(f"http://127.0.0.1:{port}/accounts", json=claims | changes).json()

    def grants():
        return next(one["grants"] for one in admin.get("/v1/people")["items"] if one["email"] == person.email)

    def tokens():
        return [one["token"] for one in tell() if one["sub"] == claims["sub"]]

    # Each was exchanged once, or the provider would have ended them all. That takes longer than the grants last.
    eventually(lambda: len(tokens()) > 5 and grants() == ["approve"])
    assert not any(token in everything_in(gate.database) + gate.log for token in tokens())

    tell(groups=["books"])
    eventually(lambda: grants() == ["audit"])
    last = admin.get("/v1/journal")["items"][0]
    assert (last["actor"], last["details"]) == ("oidc:work", ["+audit", "-approve"])
    tell(disabled=True)
    eventually(lambda: gate.database.sql("SELECT due_at FROM accounts") == [(None,)])
    assert "Sign in" in person.get("/v1/requests", refused="forbidden")["detail"]
