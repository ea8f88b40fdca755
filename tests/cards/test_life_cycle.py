"""A card follows its request from the proposal to the end, on Slack and on Telegram alike."""

import re
import threading

import pytest

from cards.support import DECISIONS, Office, offers
from harness.database import everything_in
from harness.offers import changed, offer, order_of, types_of
from harness.receiver import Answer
from harness.waiting import seconds

sqlite = pytest.mark.only("sqlite")


@pytest.mark.both_databases
def test_a_card_shows_everything_and_follows_its_approval_to_sent(office, receiver):
    content, arrived = offer(note="Call first"), threading.Event()
    receiver.script(content["order"], Answer(after=arrived))
    request, card = office.ask(content=content, summary="They left at the payment step.", scope="sales")
    order = content["order"]
    for value in [request["title"], content["recipient"], content["text"], "89.10 EUR", "2030-01-08", order]:
        assert value in card.literal
    for value in ["Call first", "They left at the payment step.", f"POST /offers/{order}", request["message"]["body"]]:
        assert value in card.literal
    assert f"https://crm.example.com/orders/{order}" in card.live
    assert request["url"] in card.live
    assert office.chat.deadline_on(card) == seconds(request["expires_at"]) // 60
    assert list(card.buttons) == DECISIONS

    office.press(card, "approve")
    assert office.chat.card(request, "It is on its way.").buttons == {}
    arrived.set()
    sent = office.chat.card(request, "It went out.")
    assert (sent.id, sent.buttons) == (card.id, {})
    assert f"Approved by {office.reviewer.email}" in sent.text
    assert request["message"]["body"] in sent.literal
    [decision] = office.agent.read(request)["decisions"]
    assert (decision["person"], decision["via"]) == (office.reviewer.email, office.chat.name)
    assert len(receiver.received(order)) == 1


@sqlite
def test_a_mail_is_shown_as_it_goes_out(office):
    request, card = office.ask("mail_offer", offer(text="Dear customer,\n\nten per cent off."))
    assert {f"Your order {order_of(request)}", "Dear customer,\n\nten per cent off."} <= set(card.literal)
    assert "approve" in card.buttons


@sqlite
def test_a_card_shows_a_mails_copies_and_a_calls_headers(office):
    _, card = office.ask("mail_copies")
    for label, address in [("Cc", "cc@example.com"), ("Bcc", "blind@example.com"), ("Reply to", "help@example.com")]:
        assert address in card.literal
        assert re.search(rf"{label}\W+{address}", card.text), card.text
    request, card = office.ask("send_with_headers")
    assert {f"Shop-Account: {order_of(request)}", "Content-Type: application/merge-patch+json"} <= set(card.literal)


@sqlite
def test_a_card_says_that_a_pause_holds_it_by_whom_and_why(office):
    request, card = office.ask()
    office.gate.cli("pause", "--all", "--reason", "A leak")
    try:
        card = office.chat.card(request, "If approved, it is held by a pause that was made on the command line.")
        office.press(card, "approve")
        assert "A leak" in "".join(office.chat.card(request, "Held by a pause").literal)
    finally:
        office.gate.cli("resume", "--all")
    assert "pause" not in office.chat.card(request, "It went out.").text


@sqlite
def test_reject(office):
    request, card = office.ask()
    office.press(card, "reject")
    assert office.chat.card(request, f"Rejected by {office.reviewer.email}").buttons == {}
    assert office.agent.state(request) == "rejected"


@pytest.mark.both_databases
def test_changes_are_asked_for_with_a_comment_and_the_revision_gets_a_new_card(office):
    chat, gate, reviewer = office.chat, office.gate, office.reviewer
    request, card = office.ask()
    form = chat.start_comment(gate, reviewer, card)
    assert "Say what should change" in chat.refused_comment(gate, reviewer, form, "  ")
    assert office.agent.state(request) == "pending"
    chat.finish_comment(gate, reviewer, form, "At most <5 %> & say when")
    closed = chat.card(request, f"Changes requested by {reviewer.email}")
    assert "At most <5 %> & say when" in "".join(closed.literal)
    assert closed.buttons == {}
    assert office.agent.read(request)["decisions"][0]["comment"] == "At most <5 %> & say when"

    office.agent.revise(request, changed(request, text="Five per cent."))
    new, old = chat.card(request, "Five per cent.", index=1), chat.card(request, "Revision 2 has taken", index=0)
    assert (list(new.buttons), old.buttons) == (DECISIONS, {})
    assert request["content"]["text"] in old.literal
    assert "Five per cent." not in old.text
    assert "earlier revision" in chat.refused_comment(gate, reviewer, form, "Another thing")
    office.press(new, "approve")
    assert office.agent.until(request, "sent")["revision"] == 2


@sqlite
def test_an_edit_in_another_surface_closes_the_card_and_shows_what_was_approved(office):
    request, _ = office.ask()
    office.reviewer.approve(request, content=changed(request, text="As edited."))
    new = office.chat.card(request, "It went out.", index=1)
    assert "As edited." in new.literal
    assert [card.buttons for card in office.chat.about(request)] == [{}, {}]


@sqlite
def test_whatever_ends_the_wait_takes_the_buttons_away(office):
    reviewer, browser = office.reviewer, office.gate.sign_in(office.reviewer)
    expiring, _ = office.ask(expires_in=2)
    endings = [
        (lambda request: reviewer.reject(request, comment="Too generous"), "Too generous"),
        (reviewer.request_changes, f"Changes requested by {reviewer.email}"),
        (office.agent.withdraw, "The agent took it back."),
        (lambda request: browser.open(request["url"]).form("Approve").submit(), f"Approved by {reviewer.email}"),
    ]
    for end, saying in endings:
        request, _ = office.ask()
        end(request)
        assert office.chat.card(request, saying).buttons == {}
    assert office.chat.card(expiring, "Time ran out").buttons == {}


@sqlite
@pytest.mark.parametrize(
    ("status", "state", "saying"), [(422, "failed", "The receiver refused it."), (500, "unknown", "may or")]
)
def test_a_delivery_that_goes_wrong_shows_on_the_card_and_alerts(office, receiver, status, state, saying):
    request, card = office.ask()
    receiver.script(order_of(request), status)
    office.press(card, "approve")
    alert = office.chat.card(request, "Needs attention", index=1)
    assert (alert.thread, alert.buttons) == (card.id, {})
    assert str(status) in office.chat.card(request, saying, index=0).text
    if state == "unknown":
        office.reviewer.resolve(office.agent.until(request, state), "not_sent")
        office.chat.card(request, f"{office.reviewer.email} found that it did not arrive", index=0)
    office.settle()
    assert len(office.chat.about(request)) == 2


@sqlite
def test_undo_is_offered_while_it_is_possible(office, receiver):
    request, card = office.ask("send_later")
    office.press(card, "approve")
    approved = office.chat.card(request, "It has not gone out yet.")
    assert list(approved.buttons) == ["undo"]
    office.press(approved, "undo")
    assert office.chat.card(request, "Rejected by").buttons == {}
    assert receiver.received(order_of(request)) == []

    request, card = office.ask("act_alone")
    office.press(card, "approve")
    approved = office.chat.card(request, "It has not gone out yet.")
    office.agent.claim(request, "mine")
    assert office.chat.card(request, "It is on its way.").buttons == {}
    assert "no longer possible" in office.refusal(approved, "undo")


@sqlite
def test_retries_do_not_redraw_the_card_and_can_be_undone(office, receiver):
    request, card = office.ask()
    receiver.script(order_of(request), 429)
    office.press(card, "approve")
    assert list(office.chat.card(request, "trying again").buttons) == ["undo"]
    office.settle()
    redrawn = len(office.chat.called(office.chat.redraw))
    receiver.wait_for(order_of(request), count=len(receiver.received(order_of(request))) + 1)
    office.agent.until(request, "approved")
    office.settle()
    assert len(office.chat.called(office.chat.redraw)) == redrawn


@sqlite
def test_the_quorum_shows(office):
    request, card = office.ask("send_by_two")
    assert "0 of 2 approvals" in card.text
    office.press(card, "approve")
    halfway = office.chat.card(request, "1 of 2 approvals")
    assert office.reviewer.email in halfway.text
    assert halfway.buttons == card.buttons
    assert "counts once" in office.refusal(halfway, "approve")
    colleague = office.person("approve")
    office.press(halfway, "approve", colleague)
    assert f"{office.reviewer.email}, {colleague.email}" in office.chat.card(request, "It went out.").text


@sqlite
def test_drafts_and_rules_post_nothing_until_a_person_is_needed(office, receiver):
    draft = office.agent.propose("send_offer", offer(text=None))
    routine = office.agent.until(office.agent.propose("send_by_rule", offer(price=5)), "sent")
    office.settle()
    assert office.chat.about(draft) == office.chat.about(routine) == []

    whole = office.agent.revise(draft, changed(draft))
    assert list(office.chat.card(draft).buttons) == DECISIONS
    office.agent.revise(whole, changed(whole, text=None))
    office.settle()
    assert [card.buttons for card in office.chat.about(draft)] == [{}]

    content = offer(price=5)
    receiver.script(content["order"], 422)
    office.chat.card(office.agent.propose("send_by_rule", content), "the delivery failed")


@sqlite
def test_an_action_without_notify_stores_and_posts_nothing(office):
    request = office.agent.propose("send_quietly", offer())
    office.agent.until(office.reviewer.approve(request), "sent")
    office.settle()
    assert office.chat.about(request) == []
    [(record,)] = office.gate.database.sql(f"SELECT record FROM requests WHERE id = '{request['id']}'")
    assert b'"cards"' not in record


@pytest.mark.both_databases
def test_erasure_empties_the_cards_and_leaves_no_copy(office):
    request, _ = office.ask(content=offer(text="first-marker"))
    revised = office.agent.revise(request, changed(request, text="second-marker"))
    office.chat.card(request, "second-marker", index=1)
    office.reviewer.reject(revised, comment="third-marker")
    office.chat.card(request, "third-marker")
    office.gate.cli("erase", "--request", request["id"], "--yes")
    for index in (0, 1):
        card = office.chat.card(request, "Its content was erased.", index=index)
        assert "-marker" not in str(card.raw)
        assert order_of(request) not in str(card.raw)
    assert "-marker" not in everything_in(office.gate.database)


@pytest.mark.both_databases
def test_reminders_and_escalation_tell_more_people_and_grant_nothing(chat, new_gate, receiver):
    managers = chat.new_place()
    timers = 'notify = ["team"]\nremind_after = "2s"\nescalate = { after = "3s", notify = ["managers"] }'
    gate = new_gate(chat.channel() + chat.channel("managers", place=managers) + offers(receiver, timers))
    office = Office(gate, chat)
    reviewer, manager = office.reviewer, office.person("something.else")
    answered = reviewer.reject(office.agent.propose("send_offer", offer()))
    request, _ = office.ask()
    office.settle()
    gate.stop().start()

    reminder = chat.card(request, "Reminder: still waiting", index=1)
    assert (reminder.thread, reminder.buttons) == (chat.about(request)[0].id, {})
    escalated = chat.card(request, "Escalated", place=managers)
    assert list(escalated.buttons) == DECISIONS
    assert "permission" in office.refusal(escalated, "approve", manager)
    events = {event["type"]: event for event in office.agent.events(request)}
    assert seconds(events["reminded"]["at"]) >= seconds(request["created_at"]) + 2
    assert seconds(events["escalated"]["at"]) >= seconds(request["created_at"]) + 3
    assert events["escalated"]["channels"] == ["managers"]

    office.press(escalated, "approve")
    assert chat.card(request, "It went out.", place=managers).buttons == {}
    assert chat.card(request, "It went out.", index=0).buttons == {}
    office.settle()
    assert gate.database.sql("SELECT id FROM jobs WHERE lane = 'timer:reminders'") == []
    assert not {"reminded", "escalated"} & set(types_of(office.agent.events(answered)))
    assert (len(chat.about(answered)), chat.about(answered, managers)) == (1, [])


@sqlite
def test_each_channel_has_its_own_scopes_language_and_discretion(chat, new_gate, receiver):
    north, discreet = chat.new_place(), chat.new_place()
    config = (
        chat.channel("team", 'language = "es"\nscopes = ["*"]')
        + chat.channel("north", 'scopes = ["clinic/north"]', place=north)
        + chat.channel("discreet", "show_content = false", place=discreet)
    )
    office = Office(new_gate(config + offers(receiver, 'notify = ["team", "north", "discreet"]')), chat)
    elsewhere, _ = office.ask(scope="clinic/northwest")
    request, card = office.ask(scope="clinic/north/chat/42")
    assert "Necesita aprobación" in card.text
    assert "Aprobar" in str(card.raw)
    chat.card(request, "Approval needed", place=north)
    assert chat.card(request, place=discreet).buttons == {}
    assert "No se hizo nada" in office.refusal(card, "approve", chat.stranger())

    office.reviewer.reject(request, comment="Private words")
    chat.card(request, "Rechazada por")
    link = chat.card(request, "Rejected by", place=discreet)
    assert order_of(request) not in str(link.raw)
    assert "Private words" not in str(link.raw)
    office.settle()
    assert chat.about(elsewhere, north) == []


@sqlite
def test_direct_cards_go_to_those_who_may_approve(chat, new_gate, receiver):
    settings = 'notify = ["team"]\nallow_self_approval = false'
    office = Office(new_gate(chat.channel(place="direct") + offers(receiver, settings)), chat)
    first, second, requester = (office.person("approve@sales") for _ in range(3))
    other = office.person("approve@support", "audit")
    office.gate.add_person("approve")
    request = office.agent.propose("send_offer", offer(), scope="sales", requested_by=requester.email)
    card = chat.card(request, place=chat.private_place(first))
    chat.card(request, place=chat.private_place(second))
    office.press(card, "approve", first)
    for person in (first, second):
        assert chat.card(request, "It went out.", place=chat.private_place(person)).buttons == {}
    assert chat.about(request, chat.private_place(requester)) == chat.about(request, chat.private_place(other)) == []
