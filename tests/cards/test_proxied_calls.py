"""A call to the proxy on a chat's card."""

from cards.support import NOTIFY, UNLIMITED, Office
from proxy.support import Sdk


def test_a_card_shows_the_call_and_its_fields_and_a_press_sends_it(new_gate, chat, receiver):
    api = f"""
[destinations.api]
type = "http"
url = "{receiver.url}"
hold = "0s"

[destinations.api.calls]
permission = "approve"
{NOTIFY}
"""
    office = Office(new_gate(chat.channel("team", UNLIMITED) + api), chat)
    sdk = Sdk(office.gate)
    card = chat.card(sdk.waiting("PUT", "/v1/things/{}?to=a%20b", data={"amount": 50, "note": "<!channel>"}))
    assert {"50", "<!channel>", f"PUT /v1/things/{sdk.id}?to=a%20b", "to = a b"} <= set(card.literal)
    office.press(card, "approve")
    assert [sent.body for sent in receiver.wait_for(sdk.id)] == [b"amount=50&note=%3C%21channel%3E"]
