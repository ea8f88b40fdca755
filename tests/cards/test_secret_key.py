"""Cards and connected accounts outlive the secret key that they were made under."""

import re
from dataclasses import replace

import pytest

from cards.support import Office, usual_set_up
from harness.api import http
from harness.keys import key_of, keyed_hash, rotate
from harness.names import free_port
from harness.offers import offer
from harness.waiting import eventually
from inbox.providers import account, provider, sign_in, start_provider


@pytest.fixture
def service():
    return "telegram"


def sealed_with(key, request, card):
    seal = keyed_hash(key, "ticket", request["digest"].encode(), b"\1")[:16]
    return replace(card, buttons={name: re.sub(r"\w{16}$", seal, data) for name, data in card.buttons.items()})


def test_old_buttons_work_and_the_old_key_makes_no_new_one(new_gate, chat, receiver, stack):
    port, groups = free_port(), 'scopes = ["groups"]\ngroups = { sales = ["approve"] }\ngrants_last = "2s"'
    gate = new_gate(usual_set_up(chat, receiver) + provider("work", port, groups))
    start_provider(stack, port, gate, "work", REFRESH="1")
    office, claims, old_key = Office(gate, chat), account(groups=["sales"]), key_of(gate)
    assert sign_in(gate, claims).status == 200
    assert office.reviewer
    request, card = office.ask()
    assert sealed_with(old_key, request, card) == card

    rotate(gate)
    office.press(card, "approve")
    office.agent.until(request, "sent")
    later, card = office.ask()
    office.refusal(sealed_with(old_key, later, card), "approve")
    assert office.agent.state(later) == "pending"

    # Only the stored refresh token can bring this news.
    http.post(f"http://127.0.0.1:{port}/accounts", json=claims | {"groups": []})
    admin = gate.add_person(admin=True)
    eventually(lambda: ["-approve"] in [entry["details"] for entry in admin.get("/v1/journal")["items"]])

    # A rule had approved this one, so nobody has a card of it yet.
    gate.cli("pause", "--all")
    by_rule = office.agent.propose("send_by_rule", offer(price=5))
    rotate(gate, "--leaked")
    assert "approve" in chat.card(by_rule).buttons
    assert gate.database.sql("SELECT 1 FROM accounts") == []
    assert sign_in(gate, claims).status == 200, "the provider connects their account again"
