"""Each thing that an HTTP destination can do, and what the gate makes of it."""

import threading
import time
from email.utils import formatdate

import pytest

from harness.certificates import Authority
from harness.offers import (
    action,
    answered,
    approved,
    by_http,
    changed,
    http_destination,
    offer,
    order_of,
    types_of,
)
from harness.receiver import CUT, Answer, Receiver
from harness.waiting import eventually, seconds, sleep_past, throughout


def assert_identical(attempts, count):
    assert len(attempts) == count
    assert len({(entry.method, entry.path, entry.key, entry.body) for entry in attempts}) == 1


def test_the_receiver_gets_the_sealed_message_and_its_key(gate, agent, receiver):
    sent = agent.until(approved(gate), "sent")
    [entry], message = receiver.received(order_of(sent)), sent["message"]
    assert (entry.method, entry.path, entry.body.decode()) == (message["method"], message["path"], message["body"])
    assert (entry.path, entry.json) == (f"/offers/{order_of(sent)}", sent["content"])
    assert (entry.headers["Content-Type"], entry.key) == ("application/json", sent["delivery"]["idempotency_key"])


@pytest.mark.both_databases
def test_sending_is_stored_before_the_first_byte_leaves(gate, agent, receiver):
    stored, content = [], offer()
    request = agent.propose("send_offer", content)

    def look(_):
        stored.extend(gate.database.sql("SELECT state FROM requests WHERE id = ?", request["id"]))
        return 200

    receiver.script(content["order"], look)
    agent.until(gate.reviewer.approve(request), "sent")
    assert stored == [("sending",)]


@pytest.mark.both_databases
def test_any_2xx_is_sent_and_its_answer_is_kept(gate, agent, receiver):
    for status, body in [(200, "ok"), (201, '{"id": 7}'), (202, "queued \0 ✓"), (204, "")]:
        delivery = agent.until(answered(gate, receiver, Answer(status, body)), "sent")["delivery"]
        assert (delivery["status"], delivery["response"] or "", delivery["error"]) == (status, body, None)


@pytest.mark.both_databases
def test_only_the_first_64_kib_of_an_answer_are_kept(gate, agent, receiver):
    sent = agent.until(answered(gate, receiver, Answer(body="a" * 65535 + "é" * 500_000)), "sent")
    assert sent["delivery"]["response"] == "a" * 65535


def test_a_2xx_is_sent_even_if_its_body_is_not_text_or_breaks_off(gate, agent, receiver):
    broken = Answer(body="par", headers={"Content-Length": 100, "Connection": "close"})
    for answer in [Answer(body=b"\xff\xfe\x00"), broken]:
        assert agent.until(answered(gate, receiver, answer), "sent")["delivery"]["attempts"] == 1


def test_401_408_and_429_are_retried_with_the_same_key_and_bytes(gate, agent, receiver):
    for request in [answered(gate, receiver, status, 200) for status in (401, 408, 429)]:
        sent = agent.until(request, "sent")
        assert (sent["delivery"]["attempts"], sent["delivery"]["error"]) == (2, None)
        assert_identical(receiver.received(order_of(request)), 2)


@pytest.mark.both_databases
def test_retries_back_off_from_one_second(gate, receiver):
    request = answered(gate, receiver, 429, 429, 200)
    first, second, third = (entry.at for entry in receiver.wait_for(order_of(request), 3))
    assert second - first >= 1
    assert third - second >= 2


def test_retry_after_is_honoured_in_seconds_and_as_a_date(gate, agent, receiver):
    in_seconds = answered(gate, receiver, Answer(429, headers={"Retry-After": 3}), 200)
    moment = int(time.time()) + 4
    as_date = answered(gate, receiver, Answer(429, headers={"Retry-After": formatdate(moment, usegmt=True)}), 200)
    first, second = receiver.wait_for(order_of(in_seconds), 2)
    assert second.at - first.at >= 3
    assert receiver.wait_for(order_of(as_date), 2)[1].at >= moment - 0.1


def test_no_connection_is_retried_until_the_receiver_is_up(new_gate):
    late = Receiver()
    gate = new_gate(by_http(late.url))
    request = approved(gate)
    eventually(lambda: "attempt_failed" in types_of(gate.agent.events(request)))
    with late:
        assert gate.agent.until(request, "sent")["delivery"]["attempts"] > 1
        assert len(late.ledger) == 1


def test_a_request_that_waits_for_a_safe_retry_can_be_withdrawn(gate, agent, receiver):
    request = answered(gate, receiver, Answer(429, headers={"Retry-After": 600}))
    eventually(lambda: "attempt_failed" in types_of(agent.events(request)))
    waiting = agent.read(request)
    assert (waiting["state"], waiting["delivery"]["in_doubt"]) == ("approved", False)
    assert agent.withdraw(request)["state"] == "withdrawn"


def test_retries_end_at_the_deadline(gate, agent, receiver):
    request = answered(gate, receiver, Answer(429, headers={"Retry-After": 5}), 200, expires_in=4)
    agent.until(request, "expired")
    [failure] = [event for event in agent.events(request) if event["type"] == "attempt_failed"]
    sleep_past(failure["retry_at"], extra=0.6)
    assert len(receiver.received(order_of(request))) == 1


def test_any_other_4xx_fails_for_good(gate, agent, receiver):
    requests = {status: answered(gate, receiver, Answer(status, "no"), 200) for status in (400, 403, 404, 409, 422)}
    for status, request in requests.items():
        failed = agent.until(request, "failed")
        assert (failed["outcome"], failed["delivery"]["status"]) == ("failed", status)
        assert failed["delivery"]["response"] == "no"
    throughout(2, lambda: all(len(receiver.received(order_of(request))) == 1 for request in requests.values()))


def test_5xx_3xx_and_a_cut_are_unknown_and_never_repeated(gate, agent, receiver):
    moved = {"Location": f"{receiver.url}/moved"}
    answers = [500, 502, Answer(503, headers={"Retry-After": 1}), CUT]
    answers += [Answer(status, headers=moved) for status in (301, 302, 303, 307, 308)]
    requests = [answered(gate, receiver, answer, 200) for answer in answers]
    for request in requests:
        unknown = agent.until(request, "unknown")
        assert (unknown["outcome"], unknown["delivery"]["in_doubt"]) == ("unknown", True)
        assert unknown["delivery"]["error"]
    throughout(2, lambda: all(len(receiver.received(order_of(request))) == 1 for request in requests))
    assert receiver.received("/moved") == []


def test_a_time_out_is_unknown(new_gate, receiver, stack):
    gate, release = new_gate(by_http(receiver.url, 'timeout = "2s"')), threading.Event()
    stack.callback(release.set)
    request = answered(gate, receiver, Answer(after=release), 200)
    assert gate.agent.until(request, "unknown")["delivery"]["attempts"] == 1
    assert len(receiver.received(order_of(request))) == 1


def test_a_doubt_is_retried_with_the_same_key_and_bytes_where_the_receiver_deduplicates(gate, agent, receiver):
    scripts = [(500, 200), (CUT, 200), (302, 200), (500, 409, 200), (500, 429, 200)]
    requests = [answered(gate, receiver, *script, action="send_deduplicated") for script in scripts]
    for request, script in zip(requests, scripts, strict=True):
        sent = agent.read(request, wait=30)
        assert (sent["state"], sent["delivery"]["in_doubt"]) == ("sent", False)
        assert_identical(receiver.received(order_of(request)), len(script))


def test_a_4xx_after_a_doubt_is_unknown_and_not_failed(gate, agent, receiver):
    request = answered(gate, receiver, 500, 400, action="send_deduplicated")
    assert agent.read(request, wait=30)["state"] == "unknown"


def test_a_doubt_ends_unknown_when_the_receiver_would_no_longer_remember(new_gate, receiver):
    gate = new_gate(by_http(receiver.url, 'dedupes_for = "4s"'))
    request = answered(gate, receiver, 500)
    assert gate.agent.read(request, wait=30)["state"] == "unknown"
    attempts = receiver.received(order_of(request))
    assert attempts[-1].at - attempts[0].at < 4


def test_a_doubt_never_expires_and_cannot_be_revised_or_withdrawn(gate, agent, reviewer, receiver):
    request = answered(gate, receiver, 500, action="send_deduplicated", expires_in=4)
    eventually(lambda: agent.read(request)["delivery"]["in_doubt"])
    agent.withdraw(request, refused="wrong_state")
    agent.revise(request, changed(request), expires_in=60, refused="wrong_state")
    reviewer.reject(request, refused="wrong_state")
    sleep_past(request["expires_at"], extra=0.6)
    assert agent.read(request, wait=30)["state"] == "unknown"
    assert "expired" not in types_of(agent.events(request))
    assert receiver.received(order_of(request))[-1].at < seconds(request["expires_at"]) + 0.5


@pytest.mark.both_databases
def test_an_attempt_that_outlasts_its_lease_and_the_deadline_is_still_sent_once(gate, agent, receiver, stack):
    release = threading.Event()
    stack.callback(release.set)
    request = answered(gate, receiver, Answer(after=release), action="send_deduplicated", expires_in=5)
    receiver.wait_for(order_of(request))
    # Leases last 10 s at most.
    throughout(10.5, lambda: agent.state(request) == "sending")
    release.set()
    assert agent.until(request, "sent")["delivery"]["attempts"] == 1
    assert len(receiver.received(order_of(request))) == 1


@pytest.mark.both_databases
def test_a_slow_destination_delays_no_other(new_gate, receiver, stack):
    slow = http_destination("slow", receiver.url, 'concurrency = 2\ntimeout = "2m"') + action("send_slowly", "slow")
    gate, release = new_gate(by_http(receiver.url) + slow), threading.Event()
    stack.callback(release.set)
    held = [answered(gate, receiver, Answer(after=release), action="send_slowly") for _ in range(6)]
    gate.agent.until(approved(gate), "sent")
    eventually(lambda: sum(len(receiver.received(order_of(request))) for request in held) == 2)
    release.set()
    for request in held:
        gate.agent.until(request, "sent")


def test_a_value_stays_one_path_segment(gate, agent, receiver):
    mark = offer()["order"]
    agent.until(approved(gate, offer(order=f"{mark}/../admin?x=1#y %2F")), "sent")
    assert [entry.path for entry in receiver.received(mark)] == [f"/offers/{mark}%2F..%2Fadmin%3Fx%3D1%23y%20%252F"]
    for order in [".", ".."]:
        agent.propose("send_offer", offer(order=order), refused="invalid")
    agent.propose("send_anything", {"order": ""}, refused="invalid")


def test_the_destinations_base_path_query_and_headers_go_with_the_actions_method(new_gate, receiver):
    destination = http_destination("crm", f"{receiver.url}/api/?v=2", 'headers = { X-Team = "sales" }')
    gate = new_gate(destination + action("send_offer", "crm", send='method = "PUT"\npath = "/o/{{ order }}?a=1"'))
    request = approved(gate)
    [entry] = receiver.wait_for(order_of(request))
    assert (entry.method, entry.path) == ("PUT", f"/api/o/{order_of(request)}?v=2&a=1")
    assert entry.headers["X-Team"] == "sales"


def test_a_proxy_in_the_environment_is_not_used(new_gate, receiver, stack):
    proxy = stack.enter_context(Receiver())
    env = {name: proxy.url for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY")} | {"no_proxy": "", "NO_PROXY": ""}
    gate = new_gate(by_http(receiver.url), env=env)
    receiver.wait_for(order_of(approved(gate)))
    assert proxy.ledger == []


def test_https_trusts_the_ca_file(new_gate, tmp_path, stack):
    authority = Authority(tmp_path)
    secure = stack.enter_context(Receiver(authority.server_context()))
    gate = new_gate(by_http(secure.url, f'ca_file = "{authority.file}"'))
    sent = gate.agent.until(approved(gate), "sent")
    assert [entry.json for entry in secure.ledger] == [sent["content"]]


@pytest.mark.parametrize("fault", ["no ca_file", "another authority", "another name"])
def test_https_sends_nothing_to_a_certificate_that_it_cannot_trust(new_gate, tmp_path, stack, fault):
    authority = Authority(tmp_path)
    name = "other.example.com" if fault == "another name" else "127.0.0.1"
    secure = stack.enter_context(Receiver(authority.server_context(name)))
    trusted = Authority(tmp_path) if fault == "another authority" else authority
    gate = new_gate(by_http(secure.url, "" if fault == "no ca_file" else f'ca_file = "{trusted.file}"'))
    request = approved(gate)
    assert "certificate" in eventually(lambda: gate.agent.read(request)["delivery"]["error"])
    assert not gate.agent.read(request)["delivery"]["in_doubt"]
    assert secure.ledger == []


def test_a_receivers_advice_on_retrying_is_followed(gate, agent, receiver):
    yes, no = {"Stripe-Should-Retry": "true"}, {"Stripe-Should-Retry": "false"}
    cases = [
        (Answer(425), "send_offer", "sent"),
        (Answer(403, headers={"Retry-After": 1}), "send_offer", "sent"),
        (Answer(403), "send_offer", "failed"),
        (Answer(409, headers=yes), "send_offer", "sent"),
        (Answer(429, headers=no), "send_offer", "failed"),
        (Answer(401, headers=no), "send_offer", "sent"),
        (Answer(500, headers=yes), "send_offer", "unknown"),
        (Answer(500, headers=yes), "send_deduplicated", "sent"),
        (Answer(500, headers=no), "send_deduplicated", "unknown"),
    ]
    requests = [answered(gate, receiver, answer, 200, action=name) for answer, name, _ in cases]
    for request, (_, _, state) in zip(requests, cases, strict=True):
        assert_identical(receiver.received(order_of(agent.until(request, state))), 2 if state == "sent" else 1)
