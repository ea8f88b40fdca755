"""Deadlines and leases follow the database's clock, whatever a node's own says."""

import time
from email.utils import parsedate_to_datetime

import pytest

from harness.clock import wrong_clock
from harness.offers import answered, approved, offer, order_of
from harness.receiver import Answer
from harness.waiting import seconds, sleep_past, throughout

pytestmark = pytest.mark.only("postgres")


@pytest.fixture(params=[-2, 2], ids=["slow", "fast"])
def wrong(request, new_node):
    """A node whose wall clock is off by days."""
    node = new_node(env=wrong_clock(f"{request.param:+}d"))
    its_time = parsedate_to_datetime(node.stranger.call("GET", "/healthz").headers["Date"]).timestamp()
    assert round((its_time - time.time()) / 86400) == request.param
    assert node.agent.token != node.reviewer.token
    return node


def test_a_node_with_a_wrong_clock_approves_nothing_late_and_expires_nothing_early(wrong, receiver):
    agent, reviewer = wrong.agent, wrong.reviewer
    ready = approved(wrong, action="act_alone", expires_in=4)
    late, timely = agent.propose("send_offer", offer(), expires_in=4), agent.propose("send_soon", offer())
    assert abs(seconds(late["created_at"]) - time.time()) < 60
    timely = reviewer.approve(timely)
    sleep_past(late["expires_at"], extra=0.002)
    reviewer.approve(late, refused="expired")
    agent.claim(ready, "mine", refused="expired")
    agent.until(timely, "sent")
    assert receiver.received(order_of(timely))[0].at >= seconds(timely["undo_until"])
    assert receiver.received(order_of(late)) == []


def test_a_node_with_a_wrong_clock_takes_no_lease_and_loses_none(wrong, new_node, receiver, release):
    right = new_node()
    right.agent, right.reviewer = wrong.agent.at(right), wrong.reviewer.at(right)
    requests = [answered(node, receiver, Answer(after=release)) for node in (right, wrong)]
    throughout(3, lambda: [right.agent.state(request) for request in requests] == ["sending"] * 2)
    release.set()
    assert [right.agent.read(request, wait=30)["state"] for request in requests] == ["sent"] * 2
