"""A lane that is behind takes turns among agents and tenants, and keeps the order of each."""

import threading

import pytest

from harness.names import unique
from harness.offers import by_http, offer, order_of
from harness.receiver import Answer
from harness.tenants import put

pytestmark = pytest.mark.both_databases
BACKLOG = 12


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(by_http(receiver.url, 'concurrency = 1\ntimeout = "60s"'))


@pytest.fixture
def tenants(gate):
    admin, scopes = gate.add_person(admin=True), [unique("clinic-") for _ in range(2)]
    for scope in scopes:
        put(admin, scope, {})
    return scopes


def arrivals(gate, receiver, *senders):
    """Queues each sender's offers behind one that hangs. Gives the orders as they arrive, and as they were queued."""
    run, release, queued = unique("run-"), threading.Event(), []
    receiver.script(run, Answer(after=release))
    for agent, scope, count in senders:
        requests = [agent.propose("send_offer", offer(order=unique(run)), scope=scope) for _ in range(count)]
        queued.append([order_of(gate.reviewer.approve(request)) for request in requests])
    receiver.wait_for(run)
    release.set()
    return [call.path.rpartition("/")[2] for call in receiver.wait_for(run, sum(map(len, queued)))], queued


def test_a_quiet_agent_does_not_wait_for_anothers_backlog(gate, receiver):
    arrived, (busy, quiet) = arrivals(gate, receiver, (gate.agent, None, BACKLOG), (gate.add_agent(), None, 3))
    assert arrived.index(quiet[0]) <= 3
    assert arrived.index(quiet[-1]) <= 7
    assert [order for order in arrived if order in busy] == busy


def test_a_quiet_tenant_does_not_wait_for_anothers_backlog(gate, receiver, tenants):
    arrived, (_, [quiet]) = arrivals(gate, receiver, (gate.agent, tenants[0], BACKLOG), (gate.agent, tenants[1], 1))
    assert arrived.index(quiet) < BACKLOG - 2


def test_tenants_take_turns_in_an_agents_continuations_and_threads_keep_their_order(gate, tenants):
    agent = gate.add_agent()

    def rejected(scope, thread):
        request = agent.propose("send_offer", offer(), scope=scope, continuation={"thread": thread})
        return gate.reviewer.reject(request)["id"]

    busy = [rejected(tenants[0], f"busy-{number}") for number in range(6)]
    quiet, behind_quiet = rejected(tenants[1], "quiet"), rejected(tenants[1], "quiet")
    pulled = []
    while items := agent.post("/v1/continuations/claim", {})["items"]:
        pulled.append(items[0]["request"]["id"])
    assert pulled == [busy[0], quiet, *busy[1:]]
    assert behind_quiet not in pulled
