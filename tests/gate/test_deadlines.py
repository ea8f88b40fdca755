"""The deadline, the undo window and the grace."""

import time
from datetime import datetime, timedelta, timezone

import pytest

from harness.offers import action, answered, approved, by_http, changed, fields_of, offer, order_of, types_of
from harness.receiver import Answer
from harness.waiting import eventually, seconds, sleep_past


@pytest.fixture
def gate(shared_gate, receiver):
    gate = shared_gate(
        by_http(receiver.url)
        + action("send_soon", "crm", 'undo_window = "3s"')
        + action("act_soon", settings='undo_window = "3s"')
        + action("send_in_an_hour", "crm", 'undo_window = "1h"')
        + action("send_with_grace", "crm", 'grace = "1h"')
        + action("act_with_grace", settings='grace = "3s"')
        + action("send_today", "crm", 'expires_in = "1h"\nmax_expires_in = "2h"')
    )
    assert gate.agent.token != gate.reviewer.token
    return gate


def lifetime(request):
    return round(seconds(request["expires_at"]) - seconds(request["created_at"]), 3)


def test_the_deadline_is_the_agents_or_else_the_actions_or_else_a_day(agent):
    assert lifetime(agent.propose("send_offer", offer())) == 86400
    assert lifetime(agent.propose("send_today", offer())) == 3600
    assert lifetime(agent.propose("send_today", offer(), expires_in=7200)) == 7200


def test_a_deadline_in_the_past_too_far_away_or_with_no_offset_is_refused(agent):
    tomorrow = datetime.now() + timedelta(days=1)
    for name, value in [
        *[("expires_in", value) for value in (0, -1, 30 * 86400 + 1, 10**30, "60", True)],
        *[("expires_at", value) for value in ("2020-01-01T00:00:00Z", "9999-01-01T00:00:00Z", "tomorrow", 1900000000)],
        *[("expires_at", value) for value in (tomorrow.isoformat(), tomorrow.date().isoformat())],
    ]:
        assert fields_of(agent.propose("send_offer", offer(), refused="invalid", **{name: value})) == {name}, value
    agent.propose("send_today", offer(), expires_in=7201, refused="invalid")
    agent.propose("send_offer", offer(), expires_in=60, expires_at=tomorrow.astimezone().isoformat(), refused="invalid")


@pytest.mark.parametrize(("zone", "hours"), [("<-06>6", -6), ("<+13>-13", 13)])
@pytest.mark.both_databases
def test_an_hour_lasts_an_hour_in_any_time_zone(new_gate, receiver, zone, hours):
    agent = new_gate(by_http(receiver.url), env={"TZ": zone}).agent
    before = time.time()
    request = agent.propose("send_offer", offer(), expires_in=3600)
    assert before - 1 < seconds(request["expires_at"]) - 3600 < time.time() + 1
    moment = datetime.now(timezone(timedelta(hours=hours))).replace(microsecond=0) + timedelta(hours=1)
    expires_at = agent.propose("send_offer", offer(), expires_at=moment.isoformat())["expires_at"]
    assert (seconds(expires_at), expires_at[-1]) == (moment.timestamp(), "Z")


def test_a_revision_keeps_the_deadline_unless_it_gives_a_new_one(agent):
    request = agent.propose("send_offer", offer(), expires_in=600)
    revised = agent.revise(request, changed(request))
    assert revised["expires_at"] == request["expires_at"]
    renewed = agent.revise(revised, revised["content"], expires_in=6000)
    assert (renewed["revision"], lifetime(renewed) >= 6000) == (3, True)


@pytest.mark.both_databases
def test_every_open_state_expires_with_nobody_looking(gate, agent, reviewer):
    requests = [
        agent.propose("send_offer", offer(text=None), expires_in=4),
        agent.propose("send_offer", offer(), expires_in=4),
        reviewer.request_changes(agent.propose("send_offer", offer(), expires_in=4)),
    ]
    for request in requests:
        query = ("SELECT state FROM requests WHERE id = ?", request["id"])
        eventually(lambda query=query: gate.database.sql(*query) == [("expired",)])
        event = agent.events(request)[-1]
        assert (event["type"], seconds(event["at"]) >= seconds(request["expires_at"])) == ("expired", True)


@pytest.mark.both_databases
def test_the_deadline_holds_though_no_sweep_has_run(gate, agent, reviewer, receiver):
    request = agent.propose("send_offer", offer(), expires_in=3)
    # The sweep finds requests by this column alone.
    gate.database.sql("UPDATE requests SET wake_at = NULL WHERE id = ?", request["id"])
    sleep_past(request["expires_at"], extra=0.6)
    assert gate.database.sql("SELECT state FROM requests WHERE id = ?", request["id"]) == [("pending",)]
    assert [item["state"] for item in reviewer.list(reference=request["reference"])] == ["expired"]
    reviewer.approve(request, refused="expired")
    assert receiver.received(order_of(request)) == []


@pytest.mark.both_databases
def test_nothing_is_sent_until_the_undo_window_is_over(gate, agent, receiver):
    request = approved(gate, action="send_soon")
    assert (request["state"], request["outcome"]) == ("approved", None)
    assert round(seconds(request["undo_until"]) - seconds(request["decisions"][0]["at"]), 3) == 3
    assert agent.read(request, wait=30)["state"] == "sent"
    assert receiver.received(order_of(request))[0].at >= seconds(request["undo_until"])


@pytest.mark.both_databases
def test_an_approval_is_taken_back_within_the_undo_window(gate, agent, reviewer, receiver):
    undone = [
        undo(approved(gate, action="send_soon")) for undo in (reviewer.reject, reviewer.request_changes, agent.withdraw)
    ]
    agent.until(approved(gate, action="send_soon"), "sent")
    assert [agent.state(request) for request in undone] == ["rejected", "changes_requested", "withdrawn"]
    assert [receiver.received(order_of(request)) for request in undone] == [[], [], []]


def test_nothing_is_claimed_until_the_undo_window_is_over(gate, agent):
    request = approved(gate, action="act_soon")
    assert request["outcome"] is None
    agent.claim(request, "mine", refused="wrong_state")
    assert agent.read(request, wait=30)["outcome"] == "approved"
    assert time.time() >= seconds(request["undo_until"])
    agent.claim(request, "mine")


def test_an_approval_whose_undo_window_would_outlast_the_deadline_is_refused(agent, reviewer):
    request = agent.propose("send_in_an_hour", offer(), expires_in=3000)
    assert "approve" not in reviewer.read(request)["can"]
    assert reviewer.approve(request, refused="expired")["state"] == "pending"


@pytest.mark.both_databases
def test_grace_lets_an_approved_request_go_out_after_the_deadline(gate, agent, receiver):
    busy = Answer(429, headers={"Retry-After": 4})
    request = answered(gate, receiver, busy, 200, action="send_with_grace", expires_in=4)
    assert agent.read(request, wait=30)["state"] == "sent"
    assert receiver.received(order_of(request))[-1].at > seconds(request["expires_at"])


def test_grace_gives_a_reviewer_no_more_time(agent, reviewer):
    request = agent.propose("send_with_grace", offer(), expires_in=1)
    sleep_past(request["expires_at"])
    reviewer.approve(request, refused="expired")


def test_grace_ends_too(gate, agent):
    request = agent.until(approved(gate, action="act_with_grace", expires_in=3), "expired")
    events = agent.events(request)
    assert types_of(events) == ["proposed", "approved", "expired"]
    assert seconds(events[-1]["at"]) >= seconds(request["expires_at"]) + 2.999
    agent.claim(request, "mine", refused="expired")
