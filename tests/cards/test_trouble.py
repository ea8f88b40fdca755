"""Channels that are down, slow, throttled, misconfigured or flooded."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cards.support import DECISIONS, NOTIFY, Office, offers, settle, warnings
from harness.database import everything_in
from harness.names import unique
from harness.offers import action, http_destination, offer, order_of
from harness.receiver import CUT, Answer
from harness.waiting import eventually

sqlite = pytest.mark.only("sqlite")


@pytest.fixture
def own_office(chat, new_gate, receiver):
    return Office(new_gate(chat.channel() + offers(receiver)), chat)


@pytest.mark.both_databases
def test_a_channel_that_is_down_shows_and_catches_up(own_office):
    office, chat, gate = own_office, own_office.chat, own_office.gate
    browser, unconcerned = gate.sign_in(gate.reviewer), gate.sign_in(gate.add_person("other"))
    chat.faults[chat.post] = Answer(503, "Service Unavailable")
    waiting, closed = (office.agent.propose("send_offer", offer()) for _ in range(2))
    office.agent.until(gate.reviewer.approve(closed), "sent")
    assert "The channel “team” is failing." in eventually(lambda: warnings(browser))
    assert "503" in warnings(browser)
    assert warnings(unconcerned) == ""
    inbox = browser.open("/")
    assert waiting["title"] in inbox.text
    assert inbox.html.select_one(".count.attention").text == "1"

    chat.faults.clear()
    assert list(chat.card(waiting).buttons) == DECISIONS
    office.settle()
    assert [card.buttons for card in chat.about(closed)] == [{}]
    late = [call for call in chat.called(chat.post) if closed["id"] in str(call)][-1]
    assert "It went out." in str(late)
    assert warnings(browser) == ""


@sqlite
def test_a_channel_that_hangs_delays_nothing_else(chat, new_gate, receiver, stack):
    other, release = chat.new_place(), threading.Event()
    stack.callback(release.set)
    chat.faults[chat.post] = lambda call: Answer(500, after=release) if str(chat.place) in str(call) else None
    gate = new_gate(
        chat.channel() + chat.channel("other", place=other) + offers(receiver, 'notify = ["team", "other"]')
    )
    request = gate.agent.propose("send_offer", offer())
    chat.card(request, place=other)
    gate.agent.until(gate.reviewer.approve(request), "sent")
    chat.card(request, "It went out.", place=other)
    assert chat.about(request) == []


@pytest.mark.both_databases
def test_retry_after_holds_the_whole_channel_back_even_across_a_restart(own_office):
    office, chat = own_office, own_office.chat
    chat.fail(chat.post, chat.slow_down(3))
    first = office.agent.propose("send_offer", offer())
    eventually(lambda: office.gate.database.sql("SELECT channel FROM troubles"))
    office.gate.stop().start()
    second = office.agent.propose("send_offer", offer())
    assert chat.card(first).buttons
    assert chat.card(second).buttons
    throttled, *later = [at for method, _, at in chat.calls if method == chat.post]
    assert len(later) == 2
    assert min(later) >= throttled + 3
    assert "WARN" not in office.gate.log


@sqlite
def test_calls_to_one_place_are_paced(own_office):
    office, chat = own_office, own_office.chat
    for _ in range(7):
        request, _ = office.ask()
        office.agent.withdraw(request)
    office.settle()
    times = [at for method, _, at in chat.calls if method in (chat.post, chat.redraw)]
    # Ten at once, and then one a second.
    assert len(times) == 14
    assert times[-1] - times[0] > 3


@sqlite
def test_a_wrong_place_is_named_and_its_cards_come_once_it_is_mended(own_office):
    office, chat = own_office, own_office.chat
    browser = office.gate.sign_in(office.gate.add_person(admin=True))
    chat.faults[chat.post] = chat.no_such_place
    request = office.agent.propose("send_offer", offer())
    assert re.search("channel_not_found|chat not found", eventually(lambda: warnings(browser)))
    mended = chat.new_place()
    office.gate.stop().configure(office.gate.config.replace(str(chat.place), str(mended)))
    chat.faults.clear()
    office.gate.start()
    assert chat.card(request, place=mended).buttons


@sqlite
def test_a_refused_card_becomes_a_link_and_a_deleted_one_holds_nothing_up(own_office):
    office, chat = own_office, own_office.chat
    chat.fail(chat.post, chat.too_long)
    request, card = office.ask()
    assert list(card.buttons) == ["reject", "request_changes"]
    chat.faults[chat.redraw] = chat.deleted
    office.agent.withdraw(request)
    office.settle()
    assert list(office.ask()[1].buttons) == DECISIONS


@sqlite
def test_jobs_of_a_channel_that_was_removed_harm_nothing(own_office, receiver):
    request, _ = own_office.ask()
    gate = own_office.gate.stop().configure(offers(receiver, "")).start()
    gate.agent.until(gate.reviewer.approve(request), "sent")
    assert warnings(gate.sign_in(gate.reviewer)) == ""


@pytest.mark.both_databases
def test_a_card_whose_post_was_not_answered_follows_its_request_once_it_is_pressed(own_office):
    office, chat = own_office, own_office.chat
    reviewer, lost = office.reviewer, []

    def lose_the_answer(arguments):
        if not lost:
            lost.append(chat.pass_on(chat.post, arguments, chat.front.received(chat.post)[-1]))
            return CUT
        return None

    chat.faults[chat.post] = lose_the_answer
    request, _ = office.ask()
    office.settle()
    office.press(chat.card(request, index=0), "reject", reviewer)
    assert [chat.card(request, "Rejected by", index=index).buttons for index in (0, 1)] == [{}, {}]


@sqlite
def test_a_burst_becomes_a_few_notices(own_office):
    office, chat, agent = own_office, own_office.chat, own_office.agent
    with ThreadPoolExecutor(8) as pool:
        requests = list(pool.map(lambda _: agent.propose("send_offer", offer()), range(200)))

    def count():
        messages = chat.messages()
        cards, notices = [m for m in messages if m.buttons], [m.text for m in messages if not m.buttons]
        grouped = [int(re.search(r"(\d+|One)( more)? request", text)[1].replace("One", "1")) for text in notices]
        assert len(cards) + sum(grouped) == 200
        return cards, notices

    cards, notices = eventually(count, timeout=120)
    assert len(cards) <= 20
    assert 1 <= len(notices) <= 4
    assert "Offer for order" in notices[0]
    assert f"{office.gate.url}/" in notices[0]
    assert {r["id"] for r in office.gate.reviewer.list(state="pending", limit=200)} == {r["id"] for r in requests}


@sqlite
def test_no_secret_reaches_a_card_a_page_a_row_or_the_log(chat, new_gate, receiver):
    credential = unique("credential-")
    crm = http_destination("crm", receiver.url, f'headers = {{ Authorization = "Bearer {credential}" }}')
    office = Office(new_gate(chat.channel() + crm + action("send_offer", "crm", NOTIFY)), chat)
    gate, browser = office.gate, office.gate.sign_in(office.gate.reviewer)
    echo = f"Cannot POST /bot{chat.token}/x or /bot{chat.token.replace(':', '%3A')}/x"
    chat.fail(chat.post, CUT, Answer(502, {"ok": False, "error": echo, "description": echo}))
    request = office.agent.propose("send_offer", offer())
    page = eventually(lambda: "Cannot POST" in (text := warnings(browser)) and text)
    rows = everything_in(gate.database)
    receiver.script(order_of(request), lambda entry: Answer(400, entry.headers["Authorization"]))
    gate.reviewer.approve(request)
    chat.card(request, "Needs attention")
    settle(gate)
    assert "The connection was cut" in gate.log
    assert "Cannot POST" in gate.log
    seen = page + rows + gate.log + str([message.raw for message in chat.messages()])
    assert credential not in seen
    assert chat.token.split(":")[-1] not in seen
