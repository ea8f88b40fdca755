"""A call is held, told "not yet", joined by its repeats, and released once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness.clock import wrong_clock
from harness.names import unique
from harness.receiver import CUT, Answer
from harness.waiting import at_once, eventually
from proxy.support import SECRET, Sdk, problem_of, set_up


@pytest.mark.both_databases
def test_a_call_waits_goes_out_without_its_caller_and_is_collected_once(gate, sdk, receiver):
    headers = {"Request-Id": "req_7", "Set-Cookie": "session=1", "Visto-State": "forged"}
    receiver.script(sdk.id, Answer(201, {"id": "re_1"}, headers), Answer(201, {"id": "re_2"}))
    keys, form = [unique() for _ in range(4)], {"amount": "5", "note": "a b"}

    first = sdk(key=keys[0], data=form)
    problem, request = problem_of(first, 409), sdk.request_of(first)
    assert (problem["request"], problem["state"], problem["url"]) == (request["id"], "pending", request["url"])
    assert (first.headers["Visto-State"], first.headers["Retry-After"]) == ("pending", "5")
    assert request["title"] == f"api: POST /v1/things/{sdk.id}"
    assert sdk.waiting(key=keys[1], data=dict(reversed(form.items())))["id"] == request["id"]
    assert sdk.waiting(data=form)["id"] == request["id"]
    assert receiver.received(sdk.id) == []

    gate.reviewer.approve(request)
    gate.agent.until(request, "sent")
    # The third key collects the answer. Every key that has come keeps leading to it.
    for key in [keys[2], keys[0], keys[1], keys[2]]:
        answer = sdk(key=key, data=form)
        assert (answer.status_code, answer.json(), answer.headers["Request-Id"]) == (201, {"id": "re_1"}, "req_7")
        assert (answer.headers["Visto-Request"], answer.headers["Visto-State"]) == (request["id"], "sent")
        assert "Set-Cookie" not in answer.headers
    [sent] = receiver.received(sdk.id)
    assert (sent.method, sent.path, sent.body) == (
        "POST",
        f"/base/v1/things/{sdk.id}?account=acct_1",
        b"amount=5&note=a+b",
    )
    assert (sent.headers["Authorization"], sent.key) == (f"Bearer {SECRET}", request["delivery"]["idempotency_key"])

    assert sdk.approved(key=keys[3], data=form).json() == {"id": "re_2"}
    for other in [{"data": {"amount": "6"}}, {"data": form, "path": "/v1/other/{}"}]:
        assert problem_of(sdk(key=keys[0], **other), 422)["code"] == "key_conflict"


def test_calls_that_differ_in_anything_that_is_sent_are_different_requests(gate, sdk):
    body = {"json": {"body": [1]}}
    calls = [
        body,
        {"json": [1]},
        {"json": {"body": [2]}},
        body | {"method": "PUT"},
        body | {"path": "/v1/things/{}?expand=all"},
        body | {"headers": {"Api-Version": "2"}},
        body | {"headers": {"Visto-Scope": "sales"}},
    ]
    ids = [sdk.waiting(**call)["id"] for call in calls]
    assert len(set(ids)) == len(calls)
    assert sdk.waiting(**body, headers={"User-Agent": "other"})["id"] == ids[0]
    other = Sdk(gate, gate.add_agent())
    assert other.waiting("POST", f"/v1/things/{sdk.id}", **body)["id"] not in ids


@pytest.mark.both_databases
def test_a_crowd_of_equal_calls_makes_one_request(sdk):
    calls = [lambda key=key: sdk.waiting(key=key, json={})["id"] for key in [unique(), unique(), unique()] * 4]
    assert len(set(at_once(*calls))) == 1


def test_a_held_call_gets_the_answer_and_one_that_hung_up_collects_nothing(gate, receiver):
    sdk = Sdk(gate, gate.add_agent(), "patient")
    receiver.script(sdk.id, Answer(200, "first"), Answer(200, "second"))
    with ThreadPoolExecutor() as pool:
        held = pool.submit(sdk, json={"n": 1})
        gate.reviewer.approve(eventually(lambda: sdk.agent.list(state="pending"))[0])
        assert held.result().text == "first"

    with pytest.raises(httpx.ReadTimeout):
        sdk(json={"n": 1}, timeout=httpx.Timeout(30, read=1))
    [request] = eventually(lambda: sdk.agent.list(state="pending"))
    gate.reviewer.approve(request)
    sdk.agent.until(request, "sent")
    assert sdk(json={"n": 1}).text == "second"
    assert len(receiver.received(sdk.id)) == 2


def test_a_repeat_while_the_call_is_being_sent_is_told_to_come_again(gate, sdk, receiver, stack):
    release = threading.Event()
    stack.callback(release.set)
    receiver.script(sdk.id, Answer(201, "made", after=release))
    request = sdk.waiting(json={})
    gate.reviewer.approve(request)
    receiver.wait_for(sdk.id)

    answer = sdk(key=unique(), json={})
    assert "is being sent. Make exactly the same call again" in problem_of(answer, 409)["message"]
    names = ["Visto-Request", "Visto-State", "Retry-After", "Stripe-Should-Retry"]
    assert [answer.headers.get(name) for name in names] == [request["id"], "sending", "5", None]
    release.set()
    assert sdk.answered(json={}).text == "made"
    assert len(receiver.received(sdk.id)) == 1


def test_a_no_is_403_with_its_reason_and_a_rejection_asks_nobody_again(gate, sdk, receiver):
    rejected = sdk.waiting(json={"n": 1})
    gate.reviewer.reject(rejected, comment="Wrong customer")
    for _ in range(2):
        problem = problem_of(sdk(key=unique(), json={"n": 1}), 403)
        assert (problem["request"], problem["code"]) == (rejected["id"], "rejected")
        assert "Wrong customer" in problem["message"]
    assert "Not thirteen" in problem_of(sdk("POST", "/v1/charges/{}/refund", data={"amount": 13}), 403)["message"]

    gate.reviewer.request_changes(sdk.waiting(json={"n": 2}), "Make it 3")
    assert "Make it 3" in problem_of(sdk(json={"n": 2}), 403)["message"]

    expired = sdk.waiting(json={"n": 4})
    gate.agent.revise(expired, expired["content"], expires_in=1)
    gate.agent.until(expired, "expired")
    assert problem_of(sdk(json={"n": 4}), 403)["code"] == "expired"
    assert sdk.waiting(json={"n": 4})["id"] != expired["id"]
    assert receiver.received(sdk.id) == []


def test_a_receivers_refusal_is_handed_on_and_a_doubt_is_never_taken_for_one(gate, receiver):
    sdk, declined = Sdk(gate), {"error": {"code": "card_declined"}}
    receiver.script(sdk.id, Answer(402, declined))
    answer = sdk.approved(json={})
    assert (answer.status_code, answer.json(), answer.headers["Visto-State"]) == (402, declined, "failed")
    sdk.waiting(json={})

    for mishap, resolution, status in [(500, "sent", 410), (CUT, "not_sent", 502)]:
        sdk = Sdk(gate)
        receiver.script(sdk.id, mishap)
        for answer in [sdk.approved(json={}), sdk(key=unique(), json={})]:
            assert "may or may not" in problem_of(answer, 409)["message"]
            assert (answer.headers["Visto-State"], answer.headers["Stripe-Should-Retry"]) == ("unknown", "false")
        gate.reviewer.resolve(sdk.request_of(answer), resolution)
        problem_of(sdk(json={}), status)
        assert len(receiver.received(sdk.id)) == 1


@pytest.mark.both_databases
def test_answers_are_kept_whole_without_secrets_and_erased_with_their_request(gate, receiver):
    secret, stars = SECRET.encode(), b"*" * len(SECRET)
    for body in [b"\xff\x00" * 50_000 + secret, "é".encode() * 50_000 + secret, b""]:
        sdk = Sdk(gate)
        receiver.script(sdk.id, Answer(200, body, {"Content-Type": "application/pdf", "Echo": SECRET}))
        answer = sdk.approved(key=sdk.id, content=b"\xff\xfe" + sdk.id.encode())
        assert (answer.content, answer.headers["Echo"]) == (body.replace(secret, stars), stars.decode())
        assert answer.headers["Content-Type"] == "application/pdf"

    request = sdk.request_of(answer)
    gate.cli("erase", "--request", request["id"], "--yes")
    problem_of(sdk(key=sdk.id, content=b"\xff\xfe" + sdk.id.encode()), 410)
    gate.reviewer.get(f"/v1/requests/{request['id']}/files/{request['files'][0]['id']}", refused="not_found")
    assert gate.cli_json("audit", "verify")["faults"] == []


def test_an_answer_that_is_too_long_to_keep_is_not_handed_on_in_part(sdk, receiver):
    receiver.script(sdk.id, Answer(200, b"x" * (5 << 20), {"Content-Type": "text/plain"}))
    assert problem_of(sdk.approved(json={}), 410)["code"] == "sent"


@pytest.mark.only("sqlite")
def test_an_outcome_waits_for_its_caller_over_crashes_and_hours(new_gate, receiver):
    sdk = Sdk(new_gate(set_up(receiver)))
    receiver.script(sdk.id, Answer(200, "kept"))
    request, told, untold = [sdk.waiting(json={"n": n}) for n in range(3)]
    gate = sdk.gate.kill().start()
    gate.reviewer.approve(request)
    gate.reviewer.reject(told)
    gate.reviewer.reject(untold)
    problem_of(sdk(json={"n": 1}), 403)
    sdk.agent.until(request, "sent")

    gate.env = wrong_clock("+3h")
    gate.kill().start()
    assert sdk(json={"n": 0}).text == "kept"
    assert sdk.waiting(json={"n": 1})["id"] != told["id"]
    assert problem_of(sdk(json={"n": 2}), 403)["request"] == untold["id"]
