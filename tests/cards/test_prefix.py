"""Cards under a `public_url` with a path."""

import re

from cards.support import Office, offers
from harness.waiting import eventually

PREFIX = "/tools/visto"


def test_a_card_links_there_and_its_press_arrives_there(new_gate, chat, receiver):
    is_telegram = chat.name == "telegram"
    gate = new_gate(
        chat.channel(settings='webhook_secret = "a-secret-of-the-webhook"' * is_telegram) + offers(receiver),
        start=False,
    )
    origin, gate.url = gate.url, gate.url + PREFIX
    gate.server = f'public_url = "{gate.url}"'
    office = Office(gate.configure().start(), chat)
    if is_telegram:
        assert eventually(lambda: chat.webhook)["url"] == f"{gate.url}/telegram/updates"
    request, card = office.ask()
    assert set(re.findall(rf"{origin}[\w/]*", card.live)) == {f"{gate.url}/requests/{request['id']}"}
    office.press(card, "approve")
    gate.agent.until(request, "sent")
    chat.card(request, "It went out.")
