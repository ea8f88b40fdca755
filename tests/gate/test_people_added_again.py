"""Whoever is added again is another person, and administrators cannot remove each other at once."""

from functools import partial

import jwt
import pytest

from harness.api import path_of
from harness.browser import Browser
from harness.offers import action, by_http, offer
from harness.waiting import at_once

pytestmark = pytest.mark.both_databases


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(by_http(receiver.url) + action("send_by_two", "crm", "approvals = 2"))


def test_an_administrators_link_to_a_removed_persons_address_acts_as_someone_else(gate, agent):
    admin, first = gate.add_person(admin=True), gate.add_person("approve")
    request, email = first.approve(agent.propose("send_by_two", offer())), first.email
    kept = gate.database.sql("SELECT * FROM credentials WHERE owner = ?", email)

    for _ in range(2):
        assert admin.call("POST", f"/v1/people/{email}/remove").status_code == 204
        browser = Browser(gate.url)
        browser.open(admin.post("/v1/people", {"email": email, "grants": ["approve"]})["url"]).form().submit()
        browser.open(request["url"]).form("Approve").submit()
        assert agent.read(request)["approvals"] == {"needed": 2, "given": 1}
    for row in kept:
        gate.database.sql(f"INSERT INTO credentials VALUES ({', '.join('?' * len(row))})", *row)
    first.read(request, refused="unauthenticated")

    names = [email, f"{email} (2)", f"{email} (3)"]
    sent = agent.until(gate.reviewer.approve(request), "sent")
    assert [decision["person"] for decision in sent["decisions"]] == [*names, gate.reviewer.email]
    receipt = jwt.decode(agent.get(f"{path_of(request)}/receipt")["receipt"], options={"verify_signature": False})
    for events in [agent.events(request), receipt["decisions"]]:
        assert [event["actor"] for event in events if event["type"] == "approval_given"] == names
        assert [event["person"] for event in events if event["type"] == "approval_voided"] == names[:2]
    entries = admin.get("/v1/journal")["items"][::-1]
    about = [entry for entry in entries if entry["subject"].startswith(email) and entry["type"].startswith("person_")]
    assert [entry["subject"] for entry in about] == [names[0], names[0], names[1], names[1], names[2]]


@pytest.mark.parametrize(("route", "body"), [("/remove", None), ("", {"admin": False})], ids=["remove", "demote"])
def test_of_administrators_who_oust_each_other_at_once_one_is_left(gate, route, body):
    survivor = gate.add_person(admin=True)
    for _ in range(6):
        pair = [survivor, gate.add_person(admin=True)]
        calls = [
            partial(one.call, "POST", f"/v1/people/{other.email}{route}", body) for one, other in [pair, pair[::-1]]
        ]
        answers = at_once(*calls)
        [survivor] = [one for one, answer in zip(pair, answers, strict=True) if answer.is_success]
        assert max(answer.status_code for answer in answers) in (401, 403)
        survivor.get("/v1/people")
