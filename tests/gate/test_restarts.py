"""The server stops, dies and starts again, perhaps with another configuration."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.gate import SHORT_LEASE
from harness.offers import action, answered, approved, by_http, by_mail, http_destination, offer, order_of, types_of
from harness.receiver import Answer, Receiver
from harness.smtp import ScriptedSmtp
from harness.waiting import eventually, sleep_past, throughout

pytestmark = pytest.mark.both_databases


@pytest.fixture
def gate(new_gate, receiver):
    gate = new_gate(
        by_http(receiver.url)
        + http_destination("deduplicating", receiver.url, 'dedupes_for = "24h"')
        + action("send_deduplicated", "deduplicating")
        + action("send_soon", "crm", 'undo_window = "3s"')
        + action("act_alone")
    )
    assert gate.agent.token != gate.reviewer.token
    return gate


@pytest.fixture
def release(stack):
    release = threading.Event()
    stack.callback(release.set)
    return release


def test_the_original_button_works_after_a_kill_with_the_original_deadline(gate, agent, reviewer, receiver):
    request = agent.propose("send_offer", offer())
    button = gate.sign_in(reviewer).open(request["url"]).form("Approve")
    gate.kill().start()
    assert agent.read(request) == request
    button.submit()
    assert agent.until(request, "sent")["expires_at"] == request["expires_at"]
    gate.kill().start()
    agent.until(approved(gate), "sent")
    assert len(receiver.received(order_of(request))) == 1


def test_an_acknowledged_approval_and_claim_outlive_a_kill(gate, agent, receiver):
    claimed = agent.claim(approved(gate, action="act_alone"), "mine")
    waiting = approved(gate, action="send_soon")
    gate.kill().start()
    agent.claim(claimed, "another", refused="wrong_state")
    assert agent.result(claimed, "mine", "sent")["state"] == "sent"
    agent.until(waiting, "sent")
    assert len(receiver.received(order_of(waiting))) == 1


def test_a_deadline_that_passes_while_the_server_is_down_expires_and_sends_nothing(gate, agent, reviewer, receiver):
    requests = [approved(gate, action="send_soon", expires_in=6), agent.propose("send_offer", offer(), expires_in=5)]
    gate.kill()
    for request in requests:
        sleep_past(request["expires_at"])
    gate.start()
    reviewer.approve(requests[1], refused="expired")
    agent.until(approved(gate), "sent")
    for request in requests:
        assert (agent.read(request)["outcome"], receiver.received(order_of(request))) == ("expired", [])


def test_a_kill_after_the_receiver_accepted_repeats_the_key_or_else_is_unknown(gate, agent, receiver, release):
    gate.server = SHORT_LEASE
    gate.stop().configure().start()
    plain, deduplicated = (
        answered(gate, receiver, Answer(after=release), 200, action=name)
        for name in ("send_offer", "send_deduplicated")
    )
    for request in [plain, deduplicated]:
        receiver.wait_for(order_of(request))
    gate.kill().start()
    agent.until(plain, "unknown")
    agent.until(deduplicated, "sent")
    first, second = receiver.received(order_of(deduplicated))
    assert (first.key, first.body, len(receiver.received(order_of(plain)))) == (second.key, second.body, 1)


def test_sigterm_finishes_the_attempts_in_flight_and_then_exits(gate, agent, receiver, release):
    request = answered(gate, receiver, Answer(201, after=release))
    receiver.wait_for(order_of(request))
    gate.process.terminate()
    eventually(lambda: not gate.is_ready)
    throughout(3, lambda: gate.is_running)
    release.set()
    assert gate.process.wait(60) == 0
    assert gate.database.sql("SELECT state FROM requests") == [("sent",)]
    assert gate.start().agent.read(request)["delivery"]["status"] == 201


def test_sigterm_answers_long_polls(gate, agent):
    request = agent.propose("send_offer", offer())
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(agent.read, request, wait=60)
        throughout(2, lambda: not waiter.done())
        gate.stop()
        assert waiter.result(30) == request


@pytest.mark.only("sqlite")
def test_a_second_serve_on_the_same_file_is_refused(gate, agent, new_gate):
    second = new_gate("", database=gate.database, start=False)
    (second.folder / "link.db").symlink_to(gate.database.file)
    for url in [gate.database.url, "sqlite:link.db"]:
        second.database_url, second.key_file = url, gate.key_file
        assert "already using" in second.configure().cli("serve", fails=True).stderr
    agent.until(approved(gate), "sent")


@pytest.mark.only("sqlite")
def test_a_file_that_is_no_database_of_this_version_is_refused_and_left_alone(new_gate):
    gate = new_gate("", start=False)
    file = gate.database.file

    def assert_refused(cause):
        before = file.read_bytes()
        assert cause in gate.cli("serve", fails=True).stderr
        assert file.read_bytes() == before
        file.unlink()

    gate.add_agent()
    gate.database.sql("PRAGMA user_version = 999")
    assert_refused("newer Visto")
    gate.database.sql("CREATE TABLE accounts (name)")
    assert_refused("another program")
    file.write_text("Not a database. " * 100)
    assert_refused("not an SQLite database")


def test_a_destination_that_is_gone_or_points_elsewhere_fails_with_destination_changed(new_gate, stack):
    old, new, mail = (stack.enter_context(server) for server in (Receiver(), Receiver(), ScriptedSmtp()))

    def set_up(**urls):
        return "".join(http_destination(name, url) + action(name, name) for name, url in urls.items())

    gate = new_gate(set_up(host=old.url, path=f"{old.url}/a", query=f"{old.url}?a=1", gone=old.url, mail=old.url))
    requests = [gate.agent.propose(name, offer()) for name in ("host", "path", "query", "gone", "mail")]
    gate.stop().configure(set_up(host=new.url, path=f"{old.url}/b", query=f"{old.url}?a=2") + by_mail(mail.url)).start()
    for request in requests:
        failed = gate.agent.until(gate.reviewer.approve(request), "failed")
        assert failed["delivery"]["error"] == "destination_changed"
    assert (old.ledger, new.ledger, mail.ledger) == ([], [], [])

    renewed = gate.agent.revise(requests[0], requests[0]["content"], expires_in=600)
    gate.agent.until(gate.reviewer.approve(renewed), "sent")
    assert len(new.ledger) == 1


def test_a_doubt_whose_destination_changes_is_unknown(gate, agent, receiver):
    request = answered(gate, receiver, Answer(503, headers={"Retry-After": 3}), action="send_deduplicated")
    eventually(lambda: "attempt_failed" in types_of(agent.events(request)))
    gate.stop().configure(gate.config.replace(receiver.url, f"{receiver.url}/elsewhere")).start()
    assert agent.until(request, "unknown")["delivery"]["error"] == "destination_changed"
    assert receiver.received("/elsewhere") == []


def test_new_templates_alter_no_sealed_message_but_a_new_credential_is_used(gate, agent, reviewer, receiver):
    request = agent.propose("send_offer", offer())
    config = by_http(receiver.url, 'headers = { X-Token = "rotated" }').replace("/offers/", "/deals/")
    gate.stop().configure(config.replace("Offer for", "Deal for")).start()
    assert agent.read(request) == request
    reviewer.approve(request)
    [entry] = receiver.wait_for(order_of(request))
    assert (entry.path, entry.headers["X-Token"]) == (request["message"]["path"], "rotated")
