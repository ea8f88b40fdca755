"""Nothing leaves, and no lease holds, under a credential that has ended."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from flows.support import (
    CANCEL,
    SECRET,
    complete,
    extend,
    finish,
    identity,
    next_one,
    propose,
    pull,
    second_node,
    token,
)
from harness.api import Caller, body_of, http, path_of
from harness.mcp import Client
from harness.waiting import eventually, seconds

pytestmark = pytest.mark.both_databases


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CANCEL + identity(secret=SECRET, grants_claim="app_metadata.grants"))


@pytest.fixture
def begin(stack):
    """Starts calls that stay open. They must be refused whether or not they have arrived in time."""
    pool = stack.enter_context(ThreadPoolExecutor(8))

    def begin(*calls):
        begun = [pool.submit(call) for call in calls]
        time.sleep(0.3)
        return begun

    return begin


def rotated(gate, agent, *flags):
    return Caller(gate.url, gate.cli_json("agents", "rotate", agent.name, *flags)["key"])


def test_no_open_wait_answers_once_its_credential_or_grant_has_ended(gate, begin, stack, tmp_path):
    node = second_node(gate, stack, tmp_path) if gate.database.kind == "postgres" else gate
    agent, removed, demoted, kept = gate.add_agent(), *(gate.add_person("approve") for _ in range(3))
    request, end = propose(agent), int(time.time()) + 2
    waiters = [agent, removed, Caller(gate.url, token(exp=end)), demoted, kept]
    *waits, poll, status = begin(
        *(lambda one=one: one.at(node).call("GET", path_of(request), params={"wait": 30}) for one in waiters),
        lambda: agent.at(node).call("POST", "/v1/continuations/claim", {"wait": 30}),
        lambda: Client(agent.at(node)).post(
            "tools/call", name="visto_status", arguments={"id": request["id"], "wait": 30}
        ),
    )
    new = rotated(gate, agent)
    gate.cli("people", "remove", removed.email)
    gate.cli("people", "revoke", demoted.email, "approve")
    time.sleep(max(0, end + 1 - time.time()))
    kept.reject(request)

    for ended in [*waits[:3], poll, status]:
        body_of(ended.result(), "unauthenticated")
    body_of(waits[3].result(), "not_found")
    assert body_of(waits[4].result())["state"] == "rejected"
    item = next_one(new)
    assert (item["request"]["id"], item["attempt"]) == (request["id"], 1)


def test_a_stream_gives_no_hint_of_what_happens_right_after_its_holder_is_removed(gate):
    admin, person, agent = gate.add_person(admin=True), gate.add_person("approve"), gate.agent
    with http.stream("GET", f"{gate.url}/v1/watch", headers={"Authorization": f"Bearer {person.token}"}) as stream:
        lines, before = stream.iter_lines(), propose(agent)
        assert any(before["id"] in line for line in lines)
        assert admin.call("POST", f"/v1/people/{person.email}/remove").status_code == 204
        after = propose(agent)
        assert not any(after["id"] in line for line in lines)


def test_leases_and_claims_end_with_a_replaced_key(gate):
    old = gate.add_agent()
    finish(old)
    item = next_one(old, lease=3600)
    claimed = [gate.reviewer.approve(old.propose("cancel", {"appointment": number})) for number in range(2)]
    for request in claimed:
        old.claim(request, "mine", lease=3600)
    new = rotated(gate, old)

    extend(new, item, 60, refused="lease_lost")
    complete(new, item, refused="lease_lost")
    again = next_one(new)
    assert again["id"] == item["id"]
    complete(new, again)
    assert [new.state(request) for request in claimed] == ["unknown"] * 2
    new.claim(claimed[0], "mine", refused="wrong_state")
    new.result(claimed[0], "mine", "failed", refused="lease_lost")
    assert new.result(claimed[1], "mine", "sent")["state"] == "sent"
    gate.cli("audit", "verify")


def test_during_an_overlap_they_hold_and_none_outlasts_the_old_key(gate):
    old = gate.add_agent()
    for _ in range(3):
        finish(old)
    moved, left = next_one(old, lease=86400), next_one(old, lease=86400)
    claimed = old.claim(gate.reviewer.approve(old.propose("cancel", {})), "mine", lease=86400)
    new = rotated(gate, old, "--overlap", "1h")
    complete(old, next_one(old))
    assert old.claim(claimed, "mine")["state"] == "sending"
    assert seconds(extend(old, left, 86400)["lease_expires_at"]) <= time.time() + 3600
    assert seconds(extend(new, moved, 86400)["lease_expires_at"]) > time.time() + 80000
    assert pull(new) == []

    newest = rotated(gate, old, "--overlap", "1s")
    newest.until(claimed, "unknown")
    complete(newest, left, refused="lease_lost")
    offered = []
    eventually(lambda: offered.extend(pull(newest, max=5)) or len(offered) == 2)
    assert {item["id"] for item in offered} == {moved["id"], left["id"]}
