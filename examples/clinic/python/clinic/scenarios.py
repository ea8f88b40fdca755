"""What the clinic must survive. Each scenario takes a running clinic and leaves it running."""

import sqlite3
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing

from langgraph.checkpoint.sqlite import SqliteSaver

from visto import Client, Forbidden, NotFound, Request, Unauthenticated
from visto.langgraph import FileLocks

from .booking import open_booking
from .gate import until
from .model import ANSWERS
from .sign_up import sign_up
from .stage import NORTH, Clinic

SMALL_TALK = [
    ("When are you open?", "open"),
    ("Where can I park?", "park"),
    ("yes", "yes"),
    ("Do I need my insurance card?", "insurance"),
    ("Are you open on Friday?", "open"),
    ("Is parking free?", "park"),
    ("My insurance has changed.", "insurance"),
    ("Do you open early?", "open"),
    ("Can I park a van?", "park"),
    ("And insurance from abroad?", "insurance"),
]


def each_outcome_takes_its_branch_once(clinic: Clinic) -> None:
    _three_outcomes(clinic, lambda: None, lambda: None)


def also_when_the_bot_is_killed_after_the_decision(clinic: Clinic) -> None:
    _three_outcomes(clinic, lambda: [bot.kill() for bot in clinic.bots], lambda: [bot.start() for bot in clinic.bots])


def also_when_the_gate_is_killed_after_the_decision(clinic: Clinic) -> None:
    _three_outcomes(clinic, clinic.gate.kill, clinic.gate.start)


def a_kill_during_the_cancellation_leaves_it_to_staff(clinic: Clinic) -> None:
    thread, request = _ask(clinic)
    appointment, resumer = request.content["appointment"], clinic.bots[-1]
    staff = clinic.staff("reception@example.com", NORTH)
    with closing(sqlite3.connect(clinic.records.path)) as calendar:
        calendar.execute("begin immediate")  # The cancellation now hangs.
        staff.decide(request, "approve")
        until(lambda: clinic.agent.get(request).state != "approved", "the claim")
        resumer.kill()
    resumer.start()

    unsure = f"I am not sure that appointment {appointment} was cancelled. Staff will check."
    _expect_resumed(clinic, thread, "unknown", [unsure])
    assert appointment not in clinic.records.cancelled()
    staff.resolve(staff.get(request), "retry")
    _expect_resumed(clinic, thread, "sent", [unsure, f"Appointment {appointment} is cancelled."])
    assert clinic.records.cancelled().count(appointment) == 1


def asking_again_in_other_words_cancels_once(clinic: Clinic) -> None:
    thread, request = _ask(clinic)
    appointment, bot = request.content["appointment"], clinic.bots[0]
    bot.write(thread, f"Cancel {appointment} because I am ill")
    assert clinic.request_of(thread).content["reason"] == "I am ill"
    elsewhere = [f"{thread}-{name}" for name in ("approved", "rejected")]
    for other in elsewhere:
        bot.write(other, f"Cancel {appointment}")

    staff = clinic.staff("reception@example.com", NORTH)
    staff.decide(clinic.request_of(thread), "approve", comment="Get well soon.")
    _expect_resumed(clinic, thread, "sent", [f"Appointment {appointment} is cancelled. Get well soon."])
    staff.decide(clinic.request_of(elsewhere[0]), "approve")
    _expect_resumed(clinic, elsewhere[0], "sent", [f"Appointment {appointment} is cancelled."])
    staff.decide(clinic.request_of(elsewhere[1]), "reject")
    already = f"Appointment {appointment} is already cancelled."
    _expect_resumed(clinic, elsewhere[1], "rejected", [already])
    assert bot.write(thread, f"Cancel {appointment} because I forgot") == already
    assert clinic.records.cancelled().count(appointment) == 1


def only_staff_of_this_clinic_with_both_permissions_decide(clinic: Clinic) -> None:
    _, request = _ask(clinic)
    south = [grant.replace("north", "south") for grant in NORTH]
    refused = [
        (clinic.staff("south@example.com", south), NotFound),
        (clinic.staff("trainee@example.com", ["appointments.review@clinic/north"]), NotFound),
        (clinic.staff("temp@example.com", ["appointments.cancel@clinic/north"]), NotFound),
        (clinic.staff("patient@example.com", [], user_metadata={"grants": NORTH}), NotFound),
        (clinic.staff("backend@example.com", NORTH, role="service_role"), Unauthenticated),
        (clinic.staff("visitor@example.com", NORTH, is_anonymous=True), Unauthenticated),
        (clinic.agent, Forbidden),
    ]
    for caller, expected in refused:
        try:
            caller.decide(request, "approve")
        except expected:
            continue
        raise AssertionError(f"A decision that should be {expected.code} was accepted.")
    assert clinic.agent.get(request).state == "pending"
    assert clinic.staff("reception@example.com", NORTH).decide(request, "reject").state == "rejected"


def a_second_clinic_signs_up_while_the_first_one_waits(clinic: Clinic) -> None:
    thread, waiting = _ask(clinic)
    management_key = clinic.gate.command("keys", "add", "product").strip()
    with open_booking() as booking, Client(clinic.gate.url, management_key) as product:
        key = sign_up(product, "south", booking.url, booking.key, threshold=40)
        with Client(clinic.gate.url, key) as bot:
            small, large = (
                bot.propose("waive_fee", {"appointment": "S-1", "fee": fee}, scope="clinic/south") for fee in (30, 50)
            )
            visit = bot.propose("confirm_visit", {"patient": "Ana"}, scope="clinic/south", title="Visit Ana at home")
            assert (bot.wait(small, timeout=60).state, large.state) == ("sent", "pending")
            south = clinic.staff("doctor@example.com", ["visits.review@clinic/south"])
            assert south.sign_in_link(next=f"/requests/{visit.id}").url.startswith(clinic.gate.url)
            south.decide(visit, "approve")
            assert bot.wait(visit, timeout=60).state == "sent"
        assert booking.paths == ["/waivers", "/visits"]

    north = clinic.staff("reception@example.com", NORTH)
    assert north.list(scope="clinic/south").items == []
    north.decide(waiting, "approve")
    _expect_resumed(clinic, thread, "sent", [f"Appointment {waiting.content['appointment']} is cancelled."])


SCENARIOS = [
    each_outcome_takes_its_branch_once,
    also_when_the_bot_is_killed_after_the_decision,
    also_when_the_gate_is_killed_after_the_decision,
    a_kill_during_the_cancellation_leaves_it_to_staff,
    asking_again_in_other_words_cancels_once,
    only_staff_of_this_clinic_with_both_permissions_decide,
    a_second_clinic_signs_up_while_the_first_one_waits,
]
ARRANGEMENTS = {"one process": ["both"], "separate processes": ["chat", "resumer"]}


def _three_outcomes(clinic: Clinic, kill: Callable[[], object], restart: Callable[[], object]) -> None:
    threads, requests = zip(*(_ask(clinic) for _ in range(3)), strict=True)
    for thread in threads:
        for text, topic in SMALL_TALK:
            assert clinic.bots[0].write(thread, text) == ANSWERS[topic]
        assert clinic.request_of(thread).state == "pending"

    approved, rejected, expiring = requests
    staff = clinic.staff("reception@example.com", NORTH)
    with ExitStack() as turns:
        # As if each patient's turn were under way, which keeps the resumer out until after the kill.
        for thread in threads:
            turns.enter_context(FileLocks(clinic.folder / "locks").hold(thread))
        staff.decide(approved, "approve")
        staff.decide(rejected, "reject", comment="Please call us.")
        clinic.agent.revise(expiring, expiring.content, expires_in=1)  # Four hours pass.
        assert clinic.agent.wait(expiring, timeout=60).outcome == "expired"
        assert not any(clinic.records.written(thread) for thread in threads)
        kill()
    restart()

    first, second, third = (request.content["appointment"] for request in requests)
    _expect_resumed(clinic, threads[0], "sent", [f"Appointment {first} is cancelled."])
    _expect_resumed(clinic, threads[1], "rejected", [f"Appointment {second} stays booked. Please call us."])
    _expect_resumed(clinic, threads[2], "expired", [f"Nobody answered in time, so appointment {third} stays booked."])
    assert [one for one in clinic.records.cancelled() if one in (first, second, third)] == [first]
    assert clinic.bots[0].write(threads[1], f"Cancel {second}").startswith("Our staff could not cancel")
    assert clinic.bots[0].write(threads[2], f"Cancel {third}").startswith("I have asked our staff")


def _ask(clinic: Clinic) -> tuple[str, Request]:
    thread = str(uuid.uuid4().int % 10**9)
    assert clinic.bots[0].write(thread, f"Please cancel A-{thread}").startswith("I have asked our staff")
    return thread, clinic.request_of(thread)


def _expect_resumed(clinic: Clinic, thread: str, state: str, said: list[str]) -> None:
    """`said` reached the patient, the request's history and the thread, once each, and the chat goes on."""

    def is_resumed() -> bool:
        request = clinic.request_of(thread)
        return (request.state, request.continuation.status) == (state, "continued")

    until(is_resumed, f"thread {thread} to be resumed as {state}")
    assert clinic.records.written(thread) == said
    events = clinic.agent.events(clinic.request_of(thread))
    assert [text for event in events for text in event.get("messages", [])] == said
    assert clinic.bots[0].write(thread, "yes") == ANSWERS["yes"]
    with SqliteSaver.from_conn_string(str(clinic.folder / "threads.db")) as checkpointer:
        values = checkpointer.get({"configurable": {"thread_id": thread}})["channel_values"]
    assert [message.text for message in values["messages"] if message.text in said] == said
    assert not {"entry", "enter_at"} & set(values)
