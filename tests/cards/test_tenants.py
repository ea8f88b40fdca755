"""Each tenant's cards go through its own app or bot, which knows that tenant's people and requests alone."""

import tomllib

import pytest

from cards.support import DECISIONS, settle, warnings
from harness.tenants import ALLOW, delete, put
from harness.waiting import eventually

ASK = '[actions.ask]\npermission = "approve"\nnotify = ["team"]\n'


def table(chat, settings=""):
    return tomllib.loads(chat.channel("team", settings))["channels"]["team"]


def open_gate(new_gate, service):
    gate = new_gate(f'{ALLOW}[channels.team]\ntype = "{service}"\nper_tenant = true\n{ASK}')
    return gate, gate.add_person(admin=True)


@pytest.mark.both_databases
def test_a_press_counts_only_for_the_tenants_own_people_and_requests(new_gate, new_chat, service, stack):
    gate, admin = open_gate(new_gate, service)
    chats = {scope: stack.enter_context(new_chat(service)) for scope in ("north", "south")}
    for scope, chat in chats.items():
        put(admin, scope, {"channels": {"team": table(chat)}})
    north, south = chats.values()
    own, other, _ = (gate.agent.propose("ask", {"text": f"of {scope}"}, scope=scope) for scope in (*chats, "west"))
    card, others_card = north.card(own, "of north"), south.card(other, "of south")
    assert list(card.buttons) == DECISIONS

    # Whoever runs the tenant's app could make up a press by someone who may decide everywhere.
    member = north.person(gate, "approve@north", "approve")
    strangers = [north.stranger(), *([north.person(gate, "approve")] if service == "slack" else [])]
    assert len({north.refusal(gate, person, card, "approve") for person in strangers}) == 1
    if service == "slack":
        assert north.deliver(gate, north.click(member, others_card, "approve")).status_code == 401
    else:
        others_card.place = north.place
        north.refusal(gate, member, others_card, "approve")
    assert [gate.agent.state(request) for request in (own, other)] == ["pending"] * 2

    north.press(gate, member, card, "approve")
    assert gate.agent.until(own, "approved")["decisions"][0]["person"] == member.email
    settle(gate)
    assert ("of south" in str(north.calls), "of north" in str(south.calls)) == (False, False)

    south.faults[south.post] = south.no_such_place
    gate.agent.propose("ask", {"text": "lost"}, scope="south")
    browser = gate.sign_in(gate.add_person("approve@south"))
    eventually(lambda: "team" in warnings(browser))
    assert warnings(gate.sign_in(member)) == ""
    delete(admin, "south")
    assert gate.agent.state(other) == "withdrawn"


@pytest.mark.parametrize("settings", ["", 'webhook_secret = "a-secret-of-sixteen-letters"'], ids=["polling", "webhook"])
@pytest.mark.parametrize("service", ["telegram"])
def test_a_tenants_bot_listens_only_while_a_press_may_come(new_gate, chat, settings):
    gate, admin = open_gate(new_gate, "telegram")
    put(admin, "north", {"channels": {"team": table(chat, settings)}})
    gate.stop().start()
    assert chat.calls == []
    request = gate.agent.propose("ask", {}, scope="north")
    card = chat.card(request)
    eventually(lambda: chat.called("setWebhook" if settings else "getUpdates"))
    assert "not known here" in chat.refusal(gate, chat.stranger(), card, "approve")
    gate.agent.withdraw(request)
    eventually(lambda: gate.database.sql("SELECT id FROM jobs") == [])
