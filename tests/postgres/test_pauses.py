"""A pause holds on every node from the moment that its call returns."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.offers import approved, offer, order_of
from harness.waiting import eventually, throughout

pytestmark = pytest.mark.only("postgres")


def test_another_node_holds_at_once_and_lets_go_afterwards(new_node, receiver):
    one, other = new_node(), new_node()
    admin, agent, reviewer = one.add_person(admin=True), one.agent.at(other), one.reviewer.at(other)
    sent, claimed = agent.propose("send_offer", offer()), approved(one, action="act_alone")
    pause = admin.post("/v1/pauses", {"all": True})
    assert reviewer.approve(sent)["delivery"]["attempts"] == 0
    agent.claim(claimed, "one", refused="paused")
    assert agent.propose("send_offer", offer())["held"]["id"] == pause["id"]
    admin.post(f"/v1/pauses/{pause['id']}/resume", {})
    assert agent.claim(claimed, "one")["state"] == "sending"
    one.kill()
    assert len(receiver.wait_for(order_of(sent))) == 1


def test_the_call_waits_for_a_commit_that_began_before_it(new_node, cluster_database, receiver):
    node = new_node()
    admin, reviewer, request = node.add_person(admin=True), node.reviewer, node.agent.propose("send_offer", offer())
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as pool, cluster_database.connect() as connection:
        with connection.transaction():
            connection.execute("SELECT 1 FROM requests FOR UPDATE")
            approval = pool.submit(reviewer.approve, request)
            eventually(lambda: cluster_database.sql(waiting))
            pause = pool.submit(lambda: (admin.post("/v1/pauses", {"all": True}), time.time()))
            eventually(lambda: admin.get("/v1/pauses")["items"])
            throughout(0.3, lambda: not pause.done())
        approval.result()
        _, returned_at = pause.result()
    eventually(lambda: node.agent.state(request) == "sent" or node.agent.read(request)["held"])
    assert all(entry.at < returned_at for entry in receiver.received(order_of(request)))
