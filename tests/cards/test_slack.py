"""What is particular to Slack: signatures, who is who, threads, files and Socket Mode."""

import json
import queue
import threading

import pytest
from websockets.sync.server import serve

from cards.slack import TEAM, error
from cards.support import DECISIONS, Office, offers, upload, warnings
from harness.api import http
from harness.names import unique
from harness.offers import fields_of, offer
from harness.receiver import Answer
from harness.waiting import eventually

pytestmark = pytest.mark.only("sqlite")


@pytest.fixture
def service():
    return "slack"


def known_by_email(office, **flags):
    member = office.chat.stranger()
    office.gate.add_person("approve", email=member.email.upper())
    office.chat.flags[member.user] = flags
    return member


def test_only_a_fresh_click_with_the_app_s_signature_counts(office):
    request, card = office.ask()
    chat, click = office.chat, office.chat.click(office.reviewer, card, "approve")
    for flaw in [{"secret": "another"}, {"age": 330}, {"age": -330}]:
        assert chat.deliver(office.gate, click, **flaw).status_code == 401
    url, agent = f"{office.gate.url}/slack/interactions", {"Authorization": f"Bearer {office.agent.token}"}
    assert http.post(url, data={"payload": json.dumps(click)}, headers=agent).status_code == 401
    assert http.get(url).status_code == 405
    for odd in [
        None,
        [],
        {"type": "shortcut"},
        click | {"actions": []},
        click | {"user": 7},
        {"type": "view_submission"},
    ]:
        assert chat.deliver(office.gate, odd).status_code == 200
    assert (
        chat.deliver(office.gate, click | {"actions": [{"action_id": "approve", "value": "theirs"}]}).status_code == 200
    )
    assert office.agent.state(request) == "pending"
    assert chat.deliver(office.gate, click | {"team": None}).status_code == 200
    office.agent.until(request, "sent")


def test_a_full_member_is_known_by_their_confirmed_email(office):
    member, (request, card) = known_by_email(office), office.ask()
    office.press(card, "approve", member)
    assert office.agent.until(request, "sent")["decisions"][0]["person"] == member.email


def test_nobody_else_is_known_by_their_email(office):
    request, card = office.ask()
    member = known_by_email(office)
    outsiders = [{"is_email_confirmed": False}, {"is_email_confirmed": None}, {"team_id": "T0THER"}]
    flags = ["is_restricted", "is_ultra_restricted", "is_stranger", "is_bot", "deleted"]
    for flaw in outsiders + [{flag: True} for flag in flags]:
        office.chat.flags[member.user] = flaw
        assert "only full members" in office.refusal(card, "approve", member)
    office.chat.flags[member.user] = {}
    office.gate.cli("people", "slack", member.email, f"{TEAM}:U0THER")
    assert "not linked" in office.refusal(card, "approve", member)
    # The same user id in another workspace is another person.
    assert "not linked" in office.chat.refusal(office.gate, office.reviewer, card, "approve", team="T0THER")
    assert office.agent.state(request) == "pending"


def test_a_guest_is_linked_by_id_to_one_person_only(office):
    guest, (request, card) = office.chat.stranger(), office.ask()
    office.chat.flags[guest.user] = {"is_restricted": True}
    person, twin = office.gate.add_person("approve"), office.gate.add_person("approve")
    for linked in (person, twin):
        office.gate.cli("people", "slack", linked.email, f"{TEAM}:{guest.user}".lower())
    assert "more than one person" in office.refusal(card, "approve", guest)
    office.gate.cli("people", "slack", twin.email)
    office.press(card, "approve", guest)
    assert office.agent.until(request, "sent")["decisions"][0]["person"] == person.email


def test_a_click_is_answered_while_slack_itself_hangs(office, stack):
    member, (request, card), release = known_by_email(office), office.ask(), threading.Event()
    stack.callback(release.set)
    office.chat.faults["users.info"] = lambda _: release.wait(60) and None
    office.press(card, "approve", member)
    assert office.agent.state(request) == "pending"
    release.set()
    office.agent.until(request, "sent")


def test_when_slack_cannot_say_who_it_is_nothing_is_decided(office):
    member, (request, card) = known_by_email(office), office.ask()
    office.chat.faults["users.info"] = error("missing_scope", needed="users:read")
    assert "Try again" in office.refusal(card, "approve", member)
    assert office.agent.state(request) == "pending"
    assert "Add the scope users:read" in office.gate.log


def test_files_are_uploaded_with_the_card(office):
    content = unique("%PDF-").encode() + bytes(range(256))
    _, card = office.ask("send_file", {"quote": upload(office.agent, content, "cotización.pdf")})
    assert list(card.buttons) == DECISIONS
    history = office.chat.workspace.call("conversations.history", channel=card.place, limit=2)["messages"]
    [file] = history[1]["files"]
    assert file["name"] == "cotización.pdf"
    assert http.get(file["url_private"], headers={"Authorization": "Bearer reader"}).content == content


def test_a_card_lands_in_its_thread_if_the_channel_is_allowed(chat, new_gate, receiver):
    support, private = chat.new_place(), chat.new_place()
    office = Office(new_gate(chat.channel(settings=f'thread_channels = ["{support}"]') + offers(receiver)), chat)

    def ask_in(place):
        ts = chat.workspace.call("chat.postMessage", channel=place, text="Can we offer a discount?")["ts"]
        return ts, office.agent.propose("send_offer", offer(), card_thread=f"slack:{place}:{ts}")

    for place in (chat.place, support):
        ts, request = ask_in(place)
        card = chat.card(request, place=place)
        assert card.thread == ts
    office.refusal(card, "approve", chat.stranger())
    assert chat.called("chat.postEphemeral")[-1]["thread_ts"] == ts
    office.press(card, "approve")
    assert chat.card(request, "It went out.", place=support).id == card.id
    assert chat.about(request) == []

    _, request = ask_in(private)
    assert chat.card(request).thread is None
    assert chat.about(request, private) == []
    chat.faults[chat.post] = lambda call: error("not_in_channel") if call["channel"] == support else None
    assert chat.card(ask_in(support)[1]).thread is None
    for bad in ["C123:1.2", "slack:C123", "slack:#general:1.2", "slack:C123:now", 7]:
        problem = office.agent.propose("send_offer", offer(), card_thread=bad, refused="invalid")
        assert fields_of(problem) == {"card_thread"}


def test_direct_cards_find_members_by_email_and_never_guests(chat, new_gate, receiver):
    office = Office(new_gate(chat.channel(place="direct") + offers(receiver)), chat)
    guest, browser = known_by_email(office, is_restricted=True), office.gate.sign_in(office.gate.reviewer)
    office.agent.propose("send_offer", offer())
    assert "Nobody who may decide" in eventually(lambda: warnings(browser))
    member = known_by_email(office)
    chat.card(office.agent.propose("send_offer", offer()), place=chat.private_place(member))
    office.settle()
    assert chat.messages(chat.private_place(guest)) == []
    assert warnings(browser) == ""


@pytest.fixture
def sockets(chat, stack):
    """The connections that the gate opens. The emulator has no Socket Mode."""
    opened = queue.Queue()

    def greet(connection):
        connection.send(json.dumps({"type": "hello"}))
        opened.put(connection)
        connection.recv_events_thread.join()

    server = stack.enter_context(serve(greet, "127.0.0.1", 0))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    opened.url = Answer(200, {"ok": True, "url": f"ws://127.0.0.1:{server.socket.getsockname()[1]}/link?ticket=1"})
    return opened


def test_socket_mode_takes_clicks_and_reconnects(chat, sockets, new_gate, receiver):
    chat.faults["apps.connections.open"] = error("invalid_auth")
    config = chat.channel(settings='app_token = "xapp-1-token"', signed=False)
    office = Office(new_gate(config + offers(receiver)), chat)
    browser = office.gate.sign_in(office.reviewer)
    assert "cannot get presses" in eventually(lambda: warnings(browser))
    chat.faults["apps.connections.open"] = sockets.url
    socket = sockets.get(timeout=60)
    eventually(lambda: warnings(browser) == "")
    assert chat.front.received("apps.connections.open")[-1].headers["Authorization"] == "Bearer xapp-1-token"

    def deliver(payload, kind="interactive"):
        envelope = {"envelope_id": unique(), "type": kind, "payload": payload, "accepts_response_payload": True}
        socket.send(json.dumps(envelope))
        acknowledgement = json.loads(socket.recv(timeout=30))
        assert acknowledgement["envelope_id"] == envelope["envelope_id"]
        return acknowledgement.get("payload")

    (request, card), (other, its_card) = office.ask(), office.ask()
    click = chat.click(office.reviewer, card, "approve")
    assert chat.deliver(office.gate, click).status_code == 401
    assert deliver({"event": {"type": "message", "text": "yes"}}, "events_api") is None
    socket.send("not JSON")
    assert deliver(click) is None
    chat.card(request, "It went out.")

    socket.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
    sockets.get(timeout=60).close()
    socket = sockets.get(timeout=60)
    deliver(chat.click(office.reviewer, its_card, "request_changes"))
    [opened] = eventually(lambda: chat.called("views.open"))
    assert deliver(chat.submission(office.reviewer, opened["view"], " "))["response_action"] == "errors"
    deliver(chat.submission(office.reviewer, opened["view"], "Shorter"))
    office.agent.until(other, "changes_requested")
    office.gate.stop()
