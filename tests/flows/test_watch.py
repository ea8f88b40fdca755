"""`GET /v1/watch`: hints about the requests that the caller may see, and about no others."""

import json
import time

import pytest

from flows.support import CANCEL, SECRET, identity, propose, second_node, token
from harness.api import Caller, http
from harness.names import unique

CONFIG = f"""{CANCEL}
[actions.refund]
permission = "approve"
rules = [{{ when = "amount > 500", then = "require", permission = "finance" }}]

{identity(secret=SECRET, grants_claim="app_metadata.grants")}"""


class Watcher:
    def __init__(self, response):
        assert (response.status_code, response.headers["content-type"]) == (200, "text/event-stream")
        self.lines, self.heard = response.iter_lines(), []

    def hints(self):
        deadline = time.monotonic() + 60
        for line in self.lines:
            assert time.monotonic() < deadline, self.heard
            if line.startswith("data:"):
                self.heard.append(json.loads(line.removeprefix("data:")))
                yield self.heard[-1]

    def until(self, request, state):
        """Reads up to this hint, and gives the ids in all hints so far."""
        assert {"id": request["id"], "state": state} in self.hints(), "the stream ended"
        return {hint["id"] for hint in self.heard}


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CONFIG)


@pytest.fixture
def watch(stack):
    def watch(caller):
        headers = {"Authorization": f"Bearer {caller.token}"}
        return Watcher(stack.enter_context(http.stream("GET", f"{caller.url}/v1/watch", headers=headers)))

    return watch


def scoped(agent, scope, **more):
    return agent.propose("cancel", {}, key=unique(), scope=scope, **more)


def test_it_needs_a_credential(gate):
    gate.stranger.get("/v1/watch", refused="unauthenticated")


@pytest.mark.both_databases
def test_each_change_is_told_whoever_made_it(gate, watch):
    watcher = watch(gate.reviewer)
    request = propose(gate.agent)
    watcher.until(request, "pending")
    gate.reviewer.approve(request)
    watcher.until(request, "approved")
    watcher.until(propose(gate.agent, expires_in=1), "expired")

    leaving = gate.add_agent()
    request = propose(leaving)
    gate.cli("agents", "remove", leaving.name)
    watcher.until(request, "withdrawn")


def assert_only_what_may_be_seen(watch, watched, gate):
    """Callers watch one node while requests are made on `gate`."""
    clinic, agent, other = unique("clinic-"), gate.add_agent(), gate.add_agent()
    north = watch(Caller(watched.url, token(grants=[f"approve@{clinic}/north"])))
    auditor = watch(gate.add_person(f"audit@{clinic}").at(watched))
    finance = watch(gate.add_person(f"finance@{clinic}").at(watched))
    own = watch(agent.at(watched))

    south, northwest = scoped(agent, f"{clinic}/south"), scoped(other, f"{clinic}/northwest")
    narrowed = scoped(other, f"{clinic}/north", permission="cancel")
    unscoped = propose(other)
    small = other.propose("refund", {"amount": 5}, scope=f"{clinic}/north/chat/1")
    last = agent.propose("refund", {"amount": 501}, scope=f"{clinic}/north")
    gate.reviewer.reject(unscoped)
    gate.reviewer.reject(last)

    def ids(*requests):
        return {request["id"] for request in requests}

    assert north.until(last, "rejected") == ids(small, last)
    assert auditor.until(last, "rejected") == ids(south, northwest, narrowed, small, last)
    assert finance.until(last, "rejected") == ids(last)
    assert own.until(last, "rejected") == ids(south, last)


@pytest.mark.both_databases
def test_a_caller_hears_only_of_what_it_may_see(gate, watch):
    assert_only_what_may_be_seen(watch, gate, gate)


@pytest.mark.only("postgres")
def test_hints_cross_nodes(gate, watch, stack, tmp_path):
    assert_only_what_may_be_seen(watch, second_node(gate, stack, tmp_path), gate)


def test_a_revoked_grant_or_an_expired_token_ends_the_stream_without_a_hint(gate, watch):
    grant, expiry = f"approve@{(scope := unique())}", int(time.time()) + 3
    expired = watch(Caller(gate.url, token(grants=[grant], exp=expiry)))
    person = gate.add_person(grant)
    revoked = watch(person)
    gate.cli("people", "revoke", person.email, grant)
    time.sleep(max(0.5, expiry + 1 - time.time()))
    scoped(gate.agent, scope)
    assert (list(revoked.hints()), list(expired.hints())) == ([], [])


def test_a_watcher_does_not_keep_the_gate_from_stopping(new_gate, watch):
    gate = new_gate(CONFIG)
    watcher = watch(gate.reviewer)
    gate.stop()
    assert list(watcher.hints()) == []
