"""What is particular to Slack: signatures, who is who, threads, files and Socket Mode."""

import json
import queue
import threading
import time
import tomllib

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from cards.slack import TEAM, error
from cards.support import DECISIONS, NOTIFY, UNLIMITED, Office, offers, upload, warnings
from harness.api import http
from harness.names import unique
from harness.offers import action, changed, fields_of, offer
from harness.receiver import Answer
from harness.tenants import ALLOW, put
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


def on_grid(*teams, organisation="E0URS", **flags):
    grid = {"enterprise_id": organisation, "teams": teams}
    return {"team_id": None, "is_email_confirmed": None, "enterprise_user": grid} | flags


def test_on_enterprise_grid_the_organisation_s_members_are_known_and_nobody_else(chat, new_gate, receiver):
    chat.faults["auth.test"] = Answer(200, {"ok": True, "team_id": TEAM, "enterprise_id": "E0URS"})
    config = chat.channel(settings=UNLIMITED) + chat.channel("each", UNLIMITED, place="direct")
    office = Office(new_gate(config + offers(receiver, 'notify = ["team", "each"]')), chat)
    member, (request, card) = known_by_email(office), office.ask()
    for flags, team in [
        (on_grid("T0THER", organisation="E0THER"), "T0THER"),
        (on_grid("T0THER", organisation="E0THER"), TEAM),
        (on_grid(TEAM), "T0THER"),
        (on_grid(TEAM, is_restricted=True), TEAM),
        (on_grid(TEAM, is_email_confirmed=False), TEAM),
    ]:
        chat.flags[member.user] = flags
        assert "only full members" in chat.refusal(office.gate, member, card, "approve", team=team)
    assert office.agent.state(request) == "pending"

    for flags, team in [
        (on_grid(TEAM), None),
        (on_grid(TEAM, "T2", team_id="T2"), "T2"),
        (on_grid("T2"), "E0URS"),
    ]:
        chat.flags[member.user] = flags
        request, card = office.ask()
        chat.card(request, place=chat.private_place(member))
        click = chat.click(member, card, "approve", team) | {"team": None, "enterprise": {"id": "E0URS"}}
        chat.deliver(office.gate, click)
        assert office.agent.until(request, "sent")["decisions"][0]["person"] == member.email

    # A link holds whichever of their workspaces a click names.
    guest = office.reviewer
    chat.flags[guest.user] = on_grid(TEAM, "T2", is_restricted=True)
    request, card = office.ask()
    chat.press(office.gate, guest, card, "approve", team="T2")
    assert office.agent.until(request, "sent")["decisions"][0]["person"] == guest.email
    office.gate.cli("people", "slack", member.email, f"T2:{guest.user}")
    assert "more than one person" in office.refusal(card, "reject", guest)


def test_a_card_in_an_archived_channel_is_left_alone(office):
    request, _ = office.ask()
    office.chat.faults[office.chat.redraw] = error("is_inactive")
    office.agent.withdraw(request)
    office.settle()
    assert office.gate.database.sql("SELECT channel FROM troubles") == []


def test_an_unknown_error_holds_up_only_its_own_message(office):
    chat, (stuck, old) = office.chat, office.ask()
    refused = offer()
    chat.faults[chat.redraw] = lambda call: error("never_heard_of") if call["ts"] == old.id else None
    chat.faults[chat.post] = lambda call: error("ekm_access_denied") if refused["order"] in str(call) else None
    waiting = office.agent.propose("send_offer", refused)
    office.agent.revise(stuck, changed(stuck))
    assert list(chat.card(stuck, "For one month").buttons) == DECISIONS
    assert list(office.ask()[1].buttons) == DECISIONS
    assert "never_heard_of" in office.gate.log
    eventually(lambda: office.gate.database.sql("SELECT channel FROM troubles WHERE failures > 1"))
    assert not any(
        until > time.time() * 1000 for [until] in office.gate.database.sql("SELECT paused_until FROM troubles")
    )
    assert (chat.about(waiting), chat.about(stuck)[0]) == ([], old)

    chat.faults.clear()
    assert chat.card(waiting).buttons
    assert chat.card(stuck, "Replaced", index=0).buttons == {}
    office.settle()
    assert [len(chat.about(request)) for request in (stuck, waiting)] == [2, 1]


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


def test_approve_comes_only_once_slack_has_shared_the_file(office):
    chat, unshared = office.chat, Answer(200, {"ok": True, "file": {"shares": {}}})
    uploads, chat.faults["files.info"] = len(chat.called("files.completeUploadExternal")), unshared
    looks = len(chat.called("files.info"))
    request = office.agent.propose("send_file", {"quote": upload(office.agent, unique("%PDF-").encode())})
    eventually(lambda: len(chat.called("files.info")) > looks)
    assert list(office.ask()[1].buttons) == DECISIONS
    card = chat.card(request, "files are not here")
    assert "approve" not in card.buttons
    chat.faults.clear()
    eventually(lambda: list(chat.card(request).buttons) == DECISIONS)
    assert [message.id for message in chat.about(request)] == [card.id]
    assert len(chat.called("files.completeUploadExternal")) == uploads + 1
    office.press(chat.card(request), "approve")
    office.agent.until(request, "approved")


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
    for unusable in ["", "slack:C123", f"slack:{chat.place}:now", "whatsapp:1:34600000000"]:
        assert chat.card(office.agent.propose("send_offer", offer(), card_thread=unusable)).thread is None
    for bad in ["x" * 2001, 7]:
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


def test_a_tenants_socket_is_open_only_while_a_press_may_come(chat, sockets, new_gate):
    chat.faults["apps.connections.open"] = sockets.url
    gate = new_gate(ALLOW + '[channels.team]\ntype = "slack"\nper_tenant = true\n' + action("ask", None, NOTIFY))
    table = tomllib.loads(chat.channel(settings='app_token = "xapp-1-token"', signed=False))
    put(gate.add_management_key(), "north", table)
    gate.stop().start()
    member = chat.person(gate, "approve@north")
    assert chat.calls == []

    request = gate.agent.propose("ask", offer(), scope="north")
    click, socket = chat.click(member, chat.card(request), "reject"), sockets.get(timeout=60)
    socket.send(json.dumps({"envelope_id": "one", "type": "interactive", "payload": click}))
    assert json.loads(socket.recv(timeout=30))["envelope_id"] == "one"
    gate.agent.until(request, "rejected")
    with pytest.raises(ConnectionClosed):
        socket.recv(timeout=60)
    eventually(lambda: gate.database.sql("SELECT id FROM jobs") == [])
    assert len(chat.called("apps.connections.open")) == 1

    gate.agent.propose("ask", offer(), scope="north")
    sockets.get(timeout=60)
    gate.stop()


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
