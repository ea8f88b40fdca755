"""A scoped request's content appears only where the channel names that scope, or takes all."""

from cards.support import DECISIONS, UNLIMITED, Office, offers, settle, upload
from cards.test_email import channel as mail_channel
from cards.test_email import text_of
from harness.names import unique
from harness.offers import offer, order_of
from harness.receiver import Answer
from harness.waiting import eventually

ALL = f'scopes = ["*"]\n{UNLIMITED}'


def test_a_channel_that_names_no_scope_gets_only_a_link(chat, new_gate, receiver):
    everything = chat.new_place()
    config = (
        chat.channel("team", UNLIMITED)
        + chat.channel("all", ALL, place=everything)
        + offers(receiver, 'notify = ["team", "all"]\nremind_after = "1s"')
        + '[actions.send_file]\npermission = "approve"\nnotify = ["team"]\nfields.quote = { type = "file" }\n'
    )
    office = Office(new_gate(config), chat)
    content = offer()
    receiver.script(content["order"], Answer(400, {"error": "Private answer"}))
    request = office.agent.propose("send_offer", content, scope="clinic/north")
    card = chat.card(request, "only in Visto", index=0)
    assert (card.buttons, request["url"] in card.live) == ({}, True)
    whole = chat.card(request, request["title"], index=0, place=everything)
    assert list(whole.buttons) == DECISIONS
    eventually(lambda: len(chat.about(request)) == 2)
    office.press(whole, "approve")
    eventually(lambda: len(chat.about(request)) == 3)
    office.ask("send_file", {"quote": upload(office.agent, unique("%PDF").encode())}, scope="clinic/north")
    office.settle()
    said = str([message.raw for message in chat.messages()])
    for private in (order_of(request), content["recipient"], "clinic/north", "Private answer", "quote.pdf"):
        assert private not in said
    assert "quote.pdf" not in str(chat.calls)

    unscoped = office.agent.propose("send_offer", offer())
    for place in (None, everything):
        assert list(chat.card(unscoped, unscoped["title"], index=0, place=place).buttons) == DECISIONS


def test_a_card_loses_its_content_once_its_channel_no_longer_takes_the_scope(chat, new_gate, receiver):
    office = Office(new_gate(chat.channel("team", ALL) + offers(receiver)), chat)
    request, card = office.ask(scope="north")
    assert request["title"] in card.literal
    office.settle()
    office.gate.stop().configure(chat.channel("team") + offers(receiver)).start()
    office.reviewer.reject(request, comment="Private words")
    redrawn = str(chat.card(request, "Rejected by").raw)
    assert order_of(request) not in redrawn
    assert "Private words" not in redrawn


def test_a_fixed_address_gets_no_title_of_a_scoped_request_in_a_burst(new_gate, mailpit, receiver):
    address = f"{unique()}@example.com"
    gate = new_gate(mail_channel(mailpit.url, settings=f'to = ["{address}"]\ncards_per_minute = 1') + offers(receiver))
    scoped = [gate.agent.propose("send_offer", offer(), scope="north")]
    settle(gate)
    scoped += [gate.agent.propose("send_offer", offer(), scope="north") for _ in range(2)]
    unscoped = gate.agent.propose("send_offer", offer())

    def mails():
        text = "".join(mail["Subject"] + text_of(mail) for mail in mailpit.received(address))
        assert unscoped["title"] in text
        return text

    text = eventually(mails, timeout=90)
    assert scoped[0]["url"] in text
    assert [request for request in scoped if order_of(request) in text] == []
