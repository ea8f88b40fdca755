"""Pulled continuations under failure: leases, retries, restarts, abandonment and racing workers."""

import time

import pytest

from flows.support import (
    CANCEL,
    age,
    complete,
    events,
    extend,
    finish,
    next_one,
    propose,
    pull,
    second_node,
    status,
)
from harness.waiting import at_once, seconds

pytestmark = pytest.mark.both_databases


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CANCEL)


@pytest.fixture
def agent(gate):
    return gate.add_agent()


def requests_of(items):
    return [item["request"]["id"] for item in items]


def test_a_lease_holds_its_thread_and_no_other(agent):
    first, second = finish(agent, thread="a"), finish(agent, thread="a")
    others = [finish(agent, thread="b"), finish(agent), finish(agent)]
    [held] = pull(agent)
    assert held["request"]["id"] == first["id"]
    assert requests_of(pull(agent, max=10)) == [request["id"] for request in others]
    assert pull(agent) == []
    complete(agent, held)
    assert requests_of(pull(agent)) == [second["id"]]


def test_a_lapsed_lease_is_taken_over_under_the_same_id(agent):
    request = finish(agent, thread="chat")
    finish(agent, thread="chat")
    lapsed, fresh = next_one(agent, lease=1), next_one(agent)
    assert (fresh["id"], fresh["attempt"]) == (lapsed["id"], 2)

    complete(agent, lapsed, refused="lease_lost")
    extend(agent, lapsed, 60, refused="lease_lost")
    assert status(agent, request) == "queued"
    assert complete(agent, fresh)["continuation"]["status"] == "continued"


def test_an_extended_lease_outlasts_its_first_term(agent):
    finish(agent)
    item = next_one(agent, lease=1)
    assert seconds(extend(agent, item, 600)["lease_expires_at"]) > time.time() + 500
    assert pull(agent, wait=2) == []
    complete(agent, item)
    extend(agent, item, 600, refused="lease_lost")


def test_a_made_up_lease_token_holds_nothing(agent):
    request = finish(agent)
    item = next_one(agent) | {"lease_token": "made-up"}
    complete(agent, item, refused="lease_lost")
    extend(agent, item, 60, refused="lease_lost")
    assert status(agent, request) == "queued"


def test_a_failing_thread_backs_off_in_order_and_holds_up_no_other(agent):
    finish(agent, thread="failing")
    behind = finish(agent, thread="failing")
    failed, asked_at = next_one(agent), time.time()
    complete(agent, failed, "retry")
    complete(agent, failed, "retry")
    other = finish(agent, thread="other")

    offered = {}
    while len(offered) < 2:
        item = next_one(agent)
        offered[item["request"]["id"]] = item
    assert time.time() >= asked_at + 1
    assert set(offered) == {failed["request"]["id"], other["id"]}
    again = offered[failed["request"]["id"]]
    assert (again["id"], again["attempt"]) == (failed["id"], 2)
    complete(agent, again)
    assert requests_of(pull(agent)) == [behind["id"]]


def test_queue_and_leases_survive_a_crash(new_gate):
    gate = new_gate(CANCEL)
    agent = gate.agent
    finish(agent, thread="chat")
    queued, undecided = finish(agent, thread="chat"), propose(agent, thread="chat")
    held = next_one(agent, lease=600)

    gate.kill().start()
    gate.reviewer.approve(undecided)
    assert pull(agent) == []
    complete(agent, held)
    for request in (queued, undecided):
        item = next_one(agent)
        assert item["request"]["id"] == request["id"]
        complete(agent, item)

    gate.kill().start()
    assert pull(agent) == []


def test_after_72_hours_it_is_abandoned_and_a_person_can_replay_it(gate, agent):
    request, behind = finish(agent, thread="chat"), finish(agent, thread="chat")
    item = next_one(agent)
    age(gate, request, hours=71)
    assert complete(agent, item, "retry")["continuation"]["status"] == "queued"
    item = next_one(agent)
    age(gate, request, hours=1)
    assert complete(agent, item, "retry")["continuation"]["status"] == "abandoned"

    following = next_one(agent)
    assert following["request"]["id"] == behind["id"]
    complete(agent, following)
    gate.reviewer.act(behind, "replay", refused="wrong_state")

    agent.act(request, "replay", refused="forbidden")
    gate.add_person("audit").act(request, "replay", refused="forbidden")
    assert gate.reviewer.read(request)["can"] == ["replay"]
    for _ in range(2):
        assert gate.reviewer.act(request, "replay")["continuation"]["status"] == "queued"
    assert [event["actor"] for event in events(agent, request, "replayed")] == [gate.reviewer.email]

    replayed = next_one(agent, max=10)
    assert replayed["id"] == item["id"]
    # The 72 hours have started again.
    assert complete(agent, replayed, "retry")["continuation"]["status"] == "queued"


def test_one_whose_workers_always_die_is_abandoned_too(gate, agent):
    request, behind = finish(agent, thread="chat"), finish(agent, thread="chat")
    next_one(agent, lease=1)
    age(gate, request, hours=72)
    assert next_one(agent)["request"]["id"] == behind["id"]
    assert status(agent, request) == "abandoned"


def race(workers):
    """Each thread's continuations must be worked on one at a time, once and in order."""
    queued = {thread: [finish(workers[0], thread=thread)["id"] for _ in range(5)] for thread in "abcd"}
    worked, busy = {thread: [] for thread in queued}, set()
    deadline = time.monotonic() + 90

    def work(agent):
        while sum(map(len, worked.values())) < 20 and time.monotonic() < deadline:
            for item in pull(agent, wait=0.2, max=2):
                assert item["thread"] not in busy
                busy.add(item["thread"])
                extend(agent, item, 600)
                worked[item["thread"]].append(item["request"]["id"])
                busy.remove(item["thread"])
                complete(agent, item)

    at_once(*[lambda agent=agent: work(agent) for agent in workers])
    assert worked == queued


def test_racing_workers_keep_each_thread_in_order(agent):
    race([agent] * 8)


@pytest.mark.only("postgres")
def test_racing_workers_on_two_nodes_keep_each_thread_in_order(gate, agent, stack, tmp_path):
    race([agent, agent.at(second_node(gate, stack, tmp_path))] * 4)
