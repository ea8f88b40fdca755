"""`GET /v1/requests/{id}?wait=`"""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.offers import answered, changed, fields_of, offer
from harness.receiver import Answer
from harness.waiting import throughout

pytestmark = pytest.mark.both_databases


@pytest.fixture
def wait(agent):
    """Starts a long poll. A test gives it less time than its 60 s, so only a wake-up can answer it."""
    with ThreadPoolExecutor(100) as pool:
        yield lambda request: pool.submit(agent.read, request, wait=60)


def test_a_waiter_learns_of_the_outcome_and_of_nothing_less(agent, reviewer, wait):
    request = agent.propose("send_offer", offer())
    waiter = wait(request)
    revised = agent.revise(request, changed(request))
    throughout(1, lambda: not waiter.done())
    reviewer.approve(revised)
    assert waiter.result(30)["state"] == "sent"


def test_a_waiter_that_attaches_late_learns_the_outcome_with_the_receivers_answer(gate, agent, receiver, wait):
    request = agent.until(answered(gate, receiver, Answer(201, "offer 7")), "sent")
    learnt = wait(request).result(30)
    assert (learnt["outcome"], learnt["delivery"]["response"]) == ("approved", "offer 7")


def test_when_the_time_is_up_the_answer_is_the_request_as_it_is(agent):
    request, started = agent.propose("send_offer", offer()), time.monotonic()
    assert agent.read(request, wait=1) == request
    assert time.monotonic() - started >= 1
    assert agent.read(request, wait=0) == request


def test_requests_of_one_thread_decided_out_of_order_each_get_their_own_outcome(agent, reviewer, wait):
    requests = [agent.propose("send_offer", offer(), continuation={"thread": "chat-7"}) for _ in range(3)]
    waiters = [wait(request) for request in requests]
    reviewer.reject(requests[2])
    reviewer.request_changes(requests[0])
    reviewer.approve(requests[1])
    assert [waiter.result(30)["outcome"] for waiter in waiters] == ["changes_requested", "approved", "rejected"]


def test_many_waiters_block_nothing_and_all_wake(agent, reviewer, wait):
    request = agent.propose("send_offer", offer())
    waiters = [wait(request) for _ in range(60)]
    throughout(1, lambda: agent.state(request) == "pending")
    reviewer.reject(request)
    assert {waiter.result(30)["outcome"] for waiter in waiters} == {"rejected"}


def test_a_bad_wait_is_refused(agent):
    request = agent.propose("send_offer", offer())
    for value in [61, -1, "soon", "NaN"]:
        assert fields_of(agent.read(request, wait=value, refused="invalid")) == {"wait"}
