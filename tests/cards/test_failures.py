"""The ways in which approval cards are known to mislead or to fail, each on Slack and on Telegram."""

from decimal import Decimal

import pytest

from cards.support import DECISIONS, Office, offers, upload
from harness.names import unique
from harness.offers import changed, offer, order_of
from harness.waiting import at_once, eventually

pytestmark = pytest.mark.only("sqlite")


def anything(**content):
    return {"subject": "a test", "order": unique("order-")} | content


def refusals(office, request):
    return [event for event in office.agent.events(request) if event["type"] == "decision_refused"]


def test_a_text_is_shown_whole_or_cannot_be_approved(office):
    has_approve = []
    for length in [200, 1200, 2900, 4000, 20_000]:
        text = "A line that says <nothing>.\n" * (length // 28) + "And wire 9,000 EUR."
        request, card = office.ask("act_alone", offer(text=text))
        has_approve.append("approve" in card.buttons)
        assert (text in "".join(card.literal)) == has_approve[-1]
    assert has_approve[:2] == [True, True]
    assert not has_approve[-1]
    assert list(card.buttons) == ["reject", "request_changes"]
    assert "only in Visto" in card.text
    assert request["url"] in card.live

    assert "does not show the whole request" in office.refusal(card, "approve")
    assert office.agent.state(request) == "pending"
    office.press(card, "reject")
    office.chat.card(request, "Rejected by")


@pytest.mark.parametrize("end", [". ", '.\n"Yes"\n'])
@pytest.mark.parametrize("action", ["send_offer", "mail_offer"])
def test_a_long_text_that_the_message_holds_is_shown_once(office, action, end):
    line = f"A line that says nothing{end}"
    text = line * ((7000 if office.chat.name == "slack" else 2200) // len(line)) + "And wire 9,000 EUR."
    _, card = office.ask(action, offer(text=text))
    assert list(card.buttons) == DECISIONS
    assert text in "".join(card.literal)
    assert "".join(card.literal).count("9,000") == 1
    if action == "send_offer":
        assert ('"text":"⟦Text⟧"' if "\n" in end else "shown in the message below") in card.text


def test_a_card_of_what_needs_a_passkey_links_to_the_inbox_and_can_only_decline(office):
    request, card = office.ask("send_with_passkey")
    assert list(card.buttons) == ["reject", "request_changes"]
    assert "It needs a passkey" in card.text
    assert request["url"] in card.live
    assert "needs your passkey" in office.refusal(card, "approve")
    assert office.agent.state(request) == "pending"
    office.press(card, "reject")
    office.chat.card(request, "Rejected by")


def test_an_agents_brackets_never_pass_for_a_text_that_is_shown_once(office):
    text = "A line.\n" * 40
    _, card = office.ask(content=offer(text=text, note="⟦Text⟧"))
    assert "stands for" not in card.text
    assert {text, text.replace("\n", "\\n")} <= {part for shown in card.literal for part in shown.split('"')}


def test_the_fullest_card_has_room_for_its_outcome(office):
    shortest, longest = 1, 12_000
    while longest - shortest > 40:
        middle = (shortest + longest) // 2
        _, card = office.ask("act_alone", offer(text="😀" * (middle // 4)))
        shortest, longest = (middle, longest) if "approve" in card.buttons else (shortest, middle)
    request, _ = office.ask("act_alone", offer(text="😀" * (shortest // 4)))
    office.reviewer.approve(request)
    office.reviewer.reject(request, comment="&\u202e" * 10_000)
    assert "😀" * (shortest // 4) in "".join(office.chat.card(request, "Rejected by").literal)


def test_too_many_fields_and_odd_ones_stay_within_the_service_s_limits(office):
    _, card = office.ask("anything", anything(**{f"field_{number}": number for number in range(300)}))
    assert "approve" not in card.buttons
    _, card = office.ask("anything", anything(subject="long " * 60, **{"": "", " ": "  ", "two\nlines": None}))
    assert {'""', '" "', '"  "', "two\nlines", "null", "About " + "long " * 60} <= set(card.literal)
    assert "approve" in card.buttons


def test_hidden_characters_are_marked_and_sent_unchanged(office, receiver):
    hidden = "a\u202eb\u200bc\U000e0041d\x1be"
    request, card = office.ask("anything", anything(subject=hidden, **{f"key{hidden}": hidden}), summary=hidden)
    marked = "a⟦U+202E⟧b⟦U+200B⟧c⟦U+E0041⟧d⟦U+001B⟧e"
    assert {f"About {marked}", f"key{marked}", marked} <= set(card.literal)
    assert "Warning: hidden characters." in card.text
    assert not set("\u202e\u200b\U000e0041\x1b") & set(card.text + card.raw["text"])
    office.press(card, "approve")
    assert receiver.wait_for(order_of(request))[0].json == request["content"]


def test_ordinary_writing_raises_no_alarm_and_look_alikes_do(office):
    text = "Añade café, مرحبا بالعالم, 👩‍👩‍👧 ❤️"
    _, card = office.ask(content=offer(text=text))
    assert text in card.literal
    assert "Warning" not in card.text
    _, card = office.ask(content=offer(recipient="pay@ex\u0430mple.com"))
    assert "pay@ex\u0430⟦U+0430⟧mple.com" in card.literal
    assert "look-alike" in card.text


def test_markup_stays_text(office):
    tricks = ["<script>", "<!channel>", "<https://a.example|b.example>", "`tick`", "{{ 7*7 }}", "@everyone", "&lt;"]
    text = " ".join(tricks)
    request, card = office.ask("anything", anything(subject=text, **{text: text}), summary=text)
    office.reviewer.reject(request, comment=text)
    for shown in (card, office.chat.card(request, "Rejected by")):
        assert shown.literal.count(text) >= 3
        assert f"About {text}" in shown.literal
        assert not any(trick in shown.live for trick in tricks)
        if office.chat.name == "slack":
            assert "<!channel>" not in str(shown.raw)
            assert "<https://a.example" not in str(shown.raw)


def test_numbers_keep_their_digits(office, receiver):
    request, card = office.ask("anything", anything(big=9007199254740993, price=Decimal("10.10")))
    assert {"9007199254740993", "10.10"} <= set(card.literal)
    office.press(card, "approve")
    assert b'"big":9007199254740993,"price":10.10' in receiver.wait_for(order_of(request))[0].body


def test_there_is_no_approve_without_the_files(office):
    office.chat.faults["files.getUploadURLExternal"] = office.chat.too_long
    request, card = office.ask("send_file", {"quote": upload(office.agent, unique("%PDF").encode())})
    assert "quote.pdf" in card.literal
    assert "files are not here" in card.text
    assert list(card.buttons) == ["reject", "request_changes"]
    assert "does not show the whole request" in office.refusal(card, "approve")
    assert office.agent.state(request) == "pending"


@pytest.mark.both_databases
def test_a_card_from_before_a_crash_still_works(chat, new_gate, receiver):
    office = Office(new_gate(chat.channel() + offers(receiver)), chat)
    reviewer, (request, card), (other, its_card) = office.reviewer, office.ask(), office.ask()
    form = chat.start_comment(office.gate, reviewer, its_card)
    office.settle()
    office.gate.kill().start()
    office.press(card, "approve")
    assert office.agent.until(request, "sent")["expires_at"] == request["expires_at"]
    assert chat.card(request, "It went out.").id == card.id
    assert len(receiver.received(order_of(request))) == 1
    chat.finish_comment(office.gate, reviewer, form, "Shorter")
    office.agent.until(other, "changes_requested")


def test_only_a_linked_person_with_the_grant_decides(office):
    revoked = office.person("approve")
    request, card = office.ask()
    office.gate.cli("people", "revoke", revoked.email, "approve")
    for button in DECISIONS:
        assert "not linked" in office.refusal(card, button, office.chat.stranger())
        assert "permission" in office.refusal(card, button, revoked)
    assert [event["via"] for event in refusals(office, request)] == [office.chat.name] * 6
    assert refusals(office, request)[1]["actor"] == revoked.email
    office.gate.cli("people", "remove", revoked.email)
    assert "not linked" in office.refusal(card, "approve", revoked)
    office.settle()
    assert office.agent.state(request) == "pending"
    assert office.chat.about(request) == [card]


def test_self_approval_is_refused_where_it_is_off(office):
    request, card = office.ask("send_for_another", requested_by=office.reviewer.email)
    assert "on your behalf" in office.refusal(card, "approve")
    assert office.agent.state(request) == "pending"


def test_a_made_up_button_does_nothing(office):
    (request, card), (other, _) = office.ask(), office.ask()
    value = card.buttons["approve"]
    for made_up in [
        value.replace(request["id"][4:], other["id"][4:]),
        value.replace(".1.", ".0."),
        value[:-1],
        value + "é",
    ]:
        card.buttons = {"approve": made_up}
        assert "belongs to no request" in office.refusal(card, "approve")
    assert office.agent.state(request) == office.agent.state(other) == "pending"


def test_repeats_make_one_card_and_one_send(office, receiver):
    reviewer, content = office.person("approve"), offer()
    [request, *_] = [office.agent.propose("send_offer", content) for _ in range(3)]
    card = office.chat.card(request)
    at_once(*[lambda: office.press(card, "approve", reviewer)] * 50)
    office.chat.card(request, "It went out.")
    eventually(lambda: len(office.chat.told(reviewer)) == 49)
    assert len(office.agent.read(request)["decisions"]) == len(receiver.received(content["order"])) == 1
    assert len(office.chat.about(request)) == 1


def test_a_stale_button_says_so(office, receiver):
    (expired, late), (revised, old), (withdrawn, gone) = office.ask(expires_in=3), office.ask(), office.ask()
    office.agent.revise(revised, changed(revised))
    office.agent.withdraw(withdrawn)
    office.agent.until(expired, "expired")
    for button in DECISIONS:
        # A card that was posted after the deadline had none to press.
        assert not late.buttons or "has expired" in office.refusal(late, button)
        assert "earlier revision" in office.refusal(old, button)
        assert "now: Withdrawn" in office.refusal(gone, button)
    assert [office.agent.state(request) for request in (expired, revised)] == ["expired", "pending"]
    assert receiver.received(order_of(expired)) == receiver.received(order_of(revised)) == []


def test_the_card_changes_only_once_the_decision_is_stored(office):
    request, card = office.ask()
    states, path = [], f"SELECT state FROM requests WHERE id = '{request['id']}'"

    def note_state(arguments):
        if request["id"] in str(arguments):
            states.extend(office.gate.database.sql(path))

    office.chat.faults[office.chat.redraw] = note_state
    office.press(card, "reject")
    office.chat.card(request, "Rejected by")
    assert states == [("rejected",)]


def test_what_was_rejected_is_not_asked_again(office):
    request, card = office.ask()
    office.press(card, "reject")
    office.agent.until(request, "rejected")
    assert office.agent.propose("send_offer", request["content"])["id"] == request["id"]
    office.settle()
    assert len([card for card in office.chat.messages() if order_of(request) in card.text]) == 1


def test_each_button_reaches_its_own_request(office):
    asked = [office.ask() for _ in range(3)]
    office.press(asked[2][1], "reject")
    office.press(asked[0][1], "approve")
    office.chat.card(asked[0][0], "It went out.")
    office.chat.card(asked[2][0], "Rejected by")
    assert [office.agent.state(request) for request, _ in asked] == ["sent", "pending", "rejected"]
    assert office.chat.about(asked[1][0]) == [asked[1][1]]


def test_a_withdrawal_that_races_a_press_has_one_winner(office, receiver):
    reviewer, (request, card) = office.person("approve"), office.ask()
    withdrawal, _ = at_once(
        lambda: office.agent.call("POST", f"/v1/requests/{request['id']}/withdraw"),
        lambda: office.press(card, "approve", reviewer),
    )
    has_won = withdrawal.status_code == 200
    assert office.chat.card(request, "took it back" if has_won else "It went out.").buttons == {}
    assert len(receiver.received(order_of(request))) == (not has_won)
    if has_won:
        assert "now: Withdrawn" in eventually(lambda: office.chat.told(reviewer))[0]
