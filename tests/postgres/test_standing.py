"""A standing approval's count, and its end, hold across nodes."""

from functools import partial

import pytest

from harness.offers import action, offer, order_of
from harness.waiting import at_once

pytestmark = pytest.mark.only("postgres")


def test_two_nodes_share_its_count_and_neither_uses_it_once_it_is_revoked(new_node, receiver):
    nodes = [new_node(start=False), new_node(start=False)]
    for node in nodes:
        node.configure(
            node.config + action("send_again", "crm", 'standing = { same = ["recipient"], max = 5 }')
        ).start()
    agents, reviewer = [nodes[0].agent.at(node) for node in nodes], nodes[0].reviewer

    def give():
        first = agents[0].propose("send_again", offer())
        path = f"/v1/standing/{reviewer.approve(first, standing={'for': 3600})['decisions'][0]['standing']}"
        return path, lambda agent: agent.propose("send_again", offer(recipient=first["content"]["recipient"]))

    def covered(requests):
        return [request for request in requests if request["state"] != "pending"]

    path, propose = give()
    let_through = covered(at_once(*[partial(propose, agent) for agent in agents * 8]))
    assert sorted(reviewer.get(path)["requests"]) == sorted(request["id"] for request in let_through)
    assert [len(receiver.wait_for(order_of(request))) for request in let_through] == [1] * 5

    path, propose = give()

    def revoke():
        assert reviewer.call("POST", f"{path}/revoke").is_success
        return propose(agents[1])

    after, *racing = at_once(revoke, *[partial(propose, agent) for agent in agents * 2])
    assert after["state"] == "pending"
    assert sorted(reviewer.get(path)["requests"]) == sorted(request["id"] for request in covered(racing))
