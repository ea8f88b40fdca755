"""Facts on a chat's card."""

from cards.relay import Relay
from cards.support import NOTIFY, UNLIMITED, Office
from facts.support import Order, set_up, where_and_when


def test_a_card_shows_facts_literally_and_a_change_replaces_it(new_gate, chat, receiver):
    office, order = Office(new_gate(chat.channel("team", UNLIMITED) + set_up(receiver, NOTIFY)), chat), Order(receiver)
    request, card = office.ask("offer", order.content)
    assert {"80 EUR", "120 EUR", order.email} <= set(card.literal)
    assert "On record: Order" in card.text
    assert "33.3 %" in card.text
    assert where_and_when(request) in card.text

    order.set(130)
    office.press(card, "approve")
    again = chat.card(request, "The record has changed.", index=1)
    assert {"130 EUR", "120 EUR"} <= set(again.literal)
    assert "approve" in again.buttons
    assert order.offers == []


def test_a_relay_is_told_where_and_when_they_were_read(new_gate, receiver):
    relay = Relay(receiver)
    request = new_gate(relay.channel() + set_up(receiver, NOTIFY)).agent.propose("offer", Order(receiver).content)
    [section] = relay.wait(request)["facts"]
    assert section["fields"][-1] == {"label": "Read by Visto from", "text": where_and_when(request)}
