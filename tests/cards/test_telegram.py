"""What is particular to Telegram: linking, replies, the webhook and the one poller."""

import signal
import threading

import pytest

from cards.support import Office, offers, warnings
from cards.telegram import error
from harness.api import http
from harness.database import everything_in
from harness.offers import offer
from harness.waiting import eventually, throughout

sqlite = pytest.mark.only("sqlite")
SECRET = "a-secret-of-the-webhook"


@pytest.fixture
def service():
    return "telegram"


@pytest.mark.both_databases
def test_a_code_links_one_account_once(office):
    chat, gate, person = office.chat, office.gate, office.gate.add_person("approve")
    browser, phone, thief = gate.sign_in(person), chat.stranger(), chat.stranger()
    page = browser.open("/account").form("Link Telegram").submit()
    code = page.html.select_one("#code").text.removeprefix("/start ")
    assert f"https://t.me/TestNameBot?start={code}" in page.links()
    assert len(code) <= 64
    assert code[16:] not in everything_in(gate.database)
    assert "has been used" in chat.ask(thief, code[:16] + "0" * 32)
    assert person.email in chat.ask(phone, f" {code.upper()}\n")
    assert "has been used" in chat.ask(thief, f"/start {code}")

    request, card = office.ask()
    assert "not linked" in office.refusal(card, "approve", thief)
    assert "someone else" in chat.ask(phone, chat.code_for(gate, gate.add_person("approve")))
    browser.open("/account").form("Unlink Telegram").submit()
    assert "not linked" in office.refusal(card, "approve", phone)

    new_phone, codes = chat.stranger(), [chat.code_for(gate, person) for _ in range(2)]
    assert person.email in chat.ask(phone, codes[0])
    assert person.email in chat.ask(new_phone, codes[1])
    assert "not linked" in office.refusal(card, "approve", phone)
    office.press(card, "approve", new_phone)
    assert office.agent.until(request, "sent")["decisions"][0]["person"] == person.email


@sqlite
def test_a_code_lapses_and_dies_if_it_is_shown_in_a_group(office):
    chat, gate, person, phone = office.chat, office.gate, office.gate.add_person("approve"), office.chat.stranger()
    code = chat.code_for(gate, person)
    assert "Others can read this chat" in chat.ask(phone, code, chat.place)
    assert "has been used" in chat.ask(phone, code)
    code = chat.code_for(gate, person)
    gate.database.sql("UPDATE credentials SET expires_at = expires_at - 600000 WHERE kind = 'telegram'")
    assert "has expired" in chat.ask(phone, code)


@sqlite
def test_the_bot_tells_a_group_its_id(office):
    group = office.chat.new_place()
    assert str(group) in office.chat.ask(office.chat.stranger(), "/start@TestNameBot", group)


@sqlite
def test_no_message_decides_but_the_presser_s_reply_to_the_bot_s_prompt(office):
    chat, reviewer, colleague = office.chat, office.reviewer, office.person("approve")
    request, card = office.ask()
    prompt = chat.start_comment(office.gate, reviewer, card)
    to_card = {"message_id": card.id, "from": {"id": chat.id}, "text": card.text}
    chat.write(reviewer, "yes", chat.place)
    chat.write(reviewer, "approve", chat.place, reply_to_message=to_card)
    chat.write(colleague, "Good point", chat.place, reply_to_message=prompt)
    chat.write(reviewer, "Tricked", chat.place, reply_to_message=prompt | {"from": {"id": colleague.user}})
    # Updates are taken in order, so this answer comes after all of those.
    assert "Messages decide nothing" in chat.ask(reviewer, "yes")
    assert office.agent.read(request)["decisions"] == []


@sqlite
def test_a_stranger_s_messages_delay_no_press_and_get_few_answers(office, stack):
    chat, reviewer, stranger, release = office.chat, office.reviewer, office.chat.stranger(), threading.Event()
    request, card = office.ask()
    stack.callback(release.set)
    chat.faults[chat.post] = lambda call: release.wait(60) and None if call["chat_id"] == stranger.user else None
    for _ in range(30):
        chat.write(stranger, "Hello?")
    office.press(card, "approve", reviewer)
    office.agent.until(request, "sent")
    assert 1 <= len([call for call in chat.called(chat.post) if call["chat_id"] == stranger.user]) < 10


@sqlite
def test_a_group_gets_twenty_sends_and_edits_a_minute(chat, new_gate, receiver):
    office = Office(new_gate(chat.channel() + offers(receiver)), chat)
    for request, _ in [office.ask() for _ in range(12)]:
        office.agent.withdraw(request)

    def calls():
        return len(chat.called(chat.post) + chat.called(chat.redraw))

    eventually(lambda: calls() >= 20)
    throughout(2.5, lambda: calls() == 20)


@sqlite
def test_a_webhook_takes_only_calls_with_its_secret_and_can_give_way_to_polling(chat, new_gate, receiver):
    chat.fail("setWebhook", error(400, "Bad Request: bad webhook: An HTTPS URL must be provided for webhook"))
    office = Office(new_gate(chat.channel(settings=f'webhook_secret = "{SECRET}"') + offers(receiver)), chat)
    url = f"{office.gate.url}/telegram/updates"
    assert eventually(lambda: chat.webhook)["url"] == url
    assert "An HTTPS URL must be provided" in office.gate.log
    reviewer, (request, card) = office.reviewer, office.ask()
    press = {"id": "1", "from": {"id": reviewer.user}, "message": {"chat": {"id": card.place}}}
    update = {"update_id": 1, "callback_query": press | {"data": card.buttons["approve"]}}
    for headers in [{}, {"X-Telegram-Bot-Api-Secret-Token": SECRET[:-1]}]:
        assert http.post(url, json=update, headers=headers).status_code == 401
    for odd in [{}, [], {"message": 7}, {"callback_query": {"from": {"id": "x"}}}]:
        assert http.post(url, json=odd, headers={"X-Telegram-Bot-Api-Secret-Token": SECRET}).status_code == 200
    assert office.agent.state(request) == "pending"
    office.press(card, "approve")
    chat.card(request, "It went out.")
    assert chat.called("getUpdates") == []

    request, card = office.ask()
    office.gate.stop().configure(chat.channel() + offers(receiver)).start()
    eventually(lambda: chat.called("getUpdates"))
    assert http.post(url, json=update, headers={"X-Telegram-Bot-Api-Secret-Token": ""}).status_code == 401
    office.press(card, "reject")
    chat.card(request, "Rejected by")


@sqlite
def test_polling_that_fails_shows_and_recovers(chat, new_gate, receiver):
    chat.faults["getUpdates"] = error(409, "Conflict: terminated by other getUpdates request")
    gate = new_gate(chat.channel() + offers(receiver))
    browser = gate.sign_in(gate.reviewer)
    assert "other getUpdates request" in eventually(lambda: warnings(browser))
    chat.faults.clear()
    eventually(lambda: warnings(browser) == "")


@sqlite
def test_a_reload_hands_the_polling_over(chat, new_gate, receiver):
    office, moved = Office(new_gate(chat.channel() + offers(receiver)), chat), chat.new_place()
    reviewer, (request, card) = office.reviewer, office.ask()
    office.gate.configure(chat.channel(place=moved) + offers(receiver)).process.send_signal(signal.SIGHUP)
    eventually(lambda: len(chat.called("deleteWebhook")) == 2)
    office.press(card, "approve", reviewer)
    chat.card(request, "It went out.")
    chat.card(office.agent.propose("send_offer", offer()), place=moved)


@pytest.mark.only("postgres")
def test_one_node_polls_and_another_takes_over(chat, new_gate, receiver):
    config = chat.channel() + chat.channel("other", place=chat.new_place()) + offers(receiver)
    first = new_gate(config)
    office = Office(first, chat)
    reviewer, second = office.reviewer, new_gate(config, database=first.database, start=False)
    second.key_file = first.key_file
    second.configure().start()
    asked = [office.ask() for _ in range(3)]
    office.press(asked[0][1], "approve")
    chat.card(asked[0][0], "It went out.")
    assert chat.overtaken == 0
    assert len(chat.called("deleteWebhook")) == 1

    office.settle()
    first.kill()
    office.press(asked[1][1], "approve")
    reviewer.at(second).until(asked[1][0], "sent")
    first.start()
    second.stop()
    office.press(asked[2][1], "reject")
    chat.card(asked[2][0], "Rejected by")
    assert [len(chat.about(request)) for request, _ in asked] == [1, 1, 1]
