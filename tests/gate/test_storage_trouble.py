"""A full disk or a locked database is a 503, never a false success, and the server recovers by itself."""

import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness.api import body_of
from harness.offers import answered, approved, by_http, offer, order_of
from harness.receiver import Answer
from harness.waiting import eventually, sleep_past, throughout

pytestmark = pytest.mark.both_databases


@pytest.fixture
def gate(new_gate, receiver):
    gate = new_gate(by_http(receiver.url))
    assert gate.agent.token != gate.reviewer.token
    return gate


@contextmanager
def full_disk(gate, size):
    """No file of the server's can be written beyond `size` bytes."""
    before = resource.prlimit(gate.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(gate.process.pid, resource.RLIMIT_FSIZE, (size, before[1]))
    yield
    resource.prlimit(gate.process.pid, resource.RLIMIT_FSIZE, before)


@contextmanager
def locked(gate, postgres="LOCK TABLE requests IN EXCLUSIVE MODE"):
    with gate.database.connect() as connection:
        connection.execute("BEGIN IMMEDIATE" if gate.database.kind == "sqlite" else f"BEGIN; {postgres}")
        yield
        connection.execute("ROLLBACK")


@pytest.mark.only("sqlite")
def test_a_disk_that_fills_up_keeps_exactly_what_was_acknowledged(gate, agent, reviewer, receiver):
    waiting, accepted = agent.propose("send_offer", offer()), []
    with full_disk(gate, 600_000):
        for _ in range(100):
            answer = agent.call("POST", "/v1/requests", {"action": "send_offer", "content": offer()})
            if answer.status_code != 201:
                break
            accepted.append(answer.json()["id"])
        body_of(answer, "unavailable")
        assert int(answer.headers["Retry-After"]) >= 1
        reviewer.approve(waiting, comment="x" * 20_000, refused="unavailable")
        assert (agent.state(waiting), receiver.received(order_of(waiting))) == ("pending", [])
        assert "is refusing writes" in gate.stranger.get("/readyz", refused="unavailable")["detail"]
        assert gate.stranger.call("GET", "/healthz").status_code == 200

    assert gate.is_ready
    assert gate.database.sql("SELECT name FROM settings WHERE name = 'write probe'") == []
    agent.until(reviewer.approve(waiting), "sent")
    gate.kill().start()
    assert [item["id"] for item in agent.list(limit=200)] == [*reversed(accepted), waiting["id"]]
    assert len(receiver.received(order_of(waiting))) == 1


@pytest.mark.only("sqlite")
def test_the_sweep_recovers_from_a_disk_too_full_even_for_the_log(gate, agent):
    lapsing = agent.propose("send_offer", offer(), expires_in=2)
    with full_disk(gate, 1):
        sleep_past(lapsing["expires_at"], extra=1.5)
        agent.propose("send_offer", offer(), refused="unavailable")
    eventually(lambda: gate.database.sql("SELECT state FROM requests") == [("expired",)])
    agent.until(approved(gate), "sent")


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("size", [8000, 1], ids=["room for the log", "no room for the log"])
def test_a_result_that_meets_a_full_disk_is_stored_once_there_is_room(gate, agent, receiver, size):
    release = threading.Event()
    request = answered(gate, receiver, Answer(201, after=release))
    receiver.wait_for(order_of(request))
    with full_disk(gate, size):
        release.set()
        throughout(2, lambda: agent.state(request) == "sending")
    assert agent.read(request, wait=30)["state"] == "sent"
    assert len(receiver.received(order_of(request))) == 1


def test_a_locked_database_is_503_and_the_same_calls_work_afterwards(gate, agent, reviewer, receiver):
    request, content = agent.propose("send_offer", offer()), offer()
    with locked(gate):
        agent.propose("send_offer", content, refused="unavailable")
        reviewer.approve(request, refused="unavailable")
        assert (agent.state(request), receiver.received(order_of(request))) == ("pending", [])
    agent.propose("send_offer", content)
    reviewer.approve(request)
    assert agent.read(request, wait=30)["state"] == "sent"
    assert (len(agent.list()), len(receiver.received(order_of(request)))) == (2, 1)


def test_an_approval_held_up_past_the_deadline_is_refused_at_commit(gate, agent, reviewer, receiver):
    request = agent.propose("send_offer", offer(), expires_in=2)
    with ThreadPoolExecutor() as pool:
        with locked(gate, "SELECT 1 FROM requests FOR UPDATE"):
            # Late enough that the gate is still waiting for the lock when it is freed.
            sleep_past(request["expires_at"], extra=-0.8)
            body = {"verdict": "approve", "digest": request["digest"]}
            approval = pool.submit(reviewer.call, "POST", f"/v1/requests/{request['id']}/decisions", body)
            sleep_past(request["expires_at"], extra=0.1)
        assert approval.result().json().get("code") in ("expired", "unavailable"), approval.result().text
    assert agent.until(request, "expired")["decisions"] == []
    assert receiver.received(order_of(request)) == []
