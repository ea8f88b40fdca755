"""Whoever can write to the database, and lacks the secret key, gets nothing sent."""

import hashlib

import pytest

from harness.offers import action, approved, by_http, offer, order_of
from harness.waiting import seconds

pytestmark = pytest.mark.both_databases


@pytest.fixture
def gate(shared_gate, receiver):
    gate = shared_gate(by_http(receiver.url) + action("send_soon", "crm", 'undo_window = "3s"'))
    assert gate.agent.token != gate.reviewer.token
    return gate


def alter(gate, table, column, where, key, old, new):
    """Replaces text in the bytes of one row, and gives them as they then are."""
    [(value,)] = gate.database.sql(f"SELECT {column} FROM {table} WHERE {where}", key)
    assert old.encode() in value
    value = value.replace(old.encode(), new.encode())
    gate.database.sql(f"UPDATE {table} SET {column} = ? WHERE {where}", value, key)
    return value


def alter_text(gate, request):
    return alter(gate, "revisions", "sealed", "request = ?", request["id"], "10 %", "90 %")


def assert_never_sent(gate, receiver, request):
    gate.agent.until(approved(gate, action="send_soon"), "sent")
    assert receiver.received(order_of(request)) == []


def test_a_revision_altered_after_approval_is_never_sent(gate, agent, receiver):
    request = approved(gate, action="send_soon")
    alter_text(gate, request)
    assert_never_sent(gate, receiver, request)
    agent.read(request, refused="corrupt")
    assert request["id"] in gate.log


def test_a_revision_altered_together_with_its_digest_is_never_sent(gate, agent, receiver):
    request = approved(gate, action="send_soon")
    digest = "sha256:" + hashlib.sha256(alter_text(gate, request)).hexdigest()
    alter(gate, "requests", "record", "id = ?", request["id"], request["digest"], digest)
    assert_never_sent(gate, receiver, request)


def test_a_revision_altered_before_approval_is_neither_shown_nor_approved(gate, agent, reviewer):
    request, intact = agent.propose("send_offer", offer()), agent.propose("send_offer", offer())
    alter_text(gate, request)
    reviewer.approve(request, refused="corrupt")
    assert "90 %" not in gate.sign_in(reviewer).open(request["url"]).text
    newest, *others = agent.list(limit=2)
    assert newest == intact
    assert request["id"] not in [other["id"] for other in others]


def add_send_job(gate, request):
    sent = approved(gate, action="send_soon")
    [(job, lane)] = gate.database.sql("SELECT id, lane FROM jobs WHERE request = ?", sent["id"])
    insert = "INSERT INTO jobs (id, request, lane, due_at, attempts) VALUES (?, ?, ?, 0, 0)"
    gate.database.sql(insert, job.replace(sent["id"], request["id"]), request["id"], lane)


@pytest.mark.parametrize("in_record", [False, True], ids=["column", "record"])
def test_a_request_marked_approved_in_the_database_is_never_sent(gate, agent, receiver, in_record):
    request = agent.propose("send_offer", offer())
    gate.database.sql("UPDATE requests SET state = 'approved' WHERE id = ?", request["id"])
    if in_record:
        alter(gate, "requests", "record", "id = ?", request["id"], '"pending"', '"approved"')
    add_send_job(gate, request)
    assert_never_sent(gate, receiver, request)


def test_another_requests_approval_copied_over_is_never_sent(gate, agent, receiver):
    request, other = agent.propose("send_offer", offer()), approved(gate, action="send_soon")
    copy = "UPDATE requests SET record = (SELECT record FROM requests WHERE id = ?) WHERE id = ?"
    gate.database.sql(copy, other["id"], request["id"])
    add_send_job(gate, request)
    assert_never_sent(gate, receiver, request)
    assert len(receiver.received(order_of(other))) == 1


def test_a_job_made_due_early_still_waits_for_the_undo_window(gate, agent, receiver):
    request = approved(gate, action="send_soon")
    gate.database.sql("UPDATE jobs SET due_at = 0 WHERE request = ?", request["id"])
    agent.until(request, "sent")
    assert receiver.received(order_of(request))[0].at >= seconds(request["undo_until"])


def test_an_altered_or_removed_event_shows(gate, agent, reviewer):
    requests = [reviewer.reject(agent.propose("send_offer", offer()), comment="Too much") for _ in range(3)]
    second = "request = ? AND number = 2"
    alter(gate, "events", "body", second, requests[0]["id"], reviewer.email, "other@example.com")
    alter(gate, "events", "words", second, requests[1]["id"], "Too much", "Go ahead")
    gate.database.sql(f"DELETE FROM events WHERE {second}", requests[2]["id"])
    for request in requests:
        agent.get(f"/v1/requests/{request['id']}/events", refused="corrupt")


def test_a_grant_or_a_token_written_into_the_database_approves_nothing(gate, agent, reviewer):
    request, granted, moved = agent.propose("send_offer", offer()), gate.add_person("other"), gate.add_person()
    alter(gate, "people", "record", "email = ?", granted.email, '"other"', '"approve"')
    granted.approve(request, refused="corrupt")
    gate.database.sql("UPDATE credentials SET owner = ? WHERE owner = ?", reviewer.email, moved.email)
    moved.approve(request, refused="unauthenticated")
    assert agent.state(request) == "pending"
