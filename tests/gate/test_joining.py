"""Proposals with `join`: one approval lets one call run."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.offers import offer


@pytest.mark.both_databases
def test_an_equal_call_joins_until_its_outcome_is_collected(agent, reviewer):
    content = offer()

    def call(conversation="one", **more):
        return agent.propose("act_alone", content, join={"conversation": conversation, **more})

    first = call()
    assert call()["id"] == first["id"]
    assert first["id"] not in (call("two")["id"], agent.propose("act_alone", content)["id"])
    with ThreadPoolExecutor() as pool:
        held = pool.submit(call, wait=60)
        reviewer.approve(first)
        assert held.result()["outcome"] == "approved"
    assert call()["id"] == first["id"]
    agent.claim(first, "the-call")

    second = call()
    assert (second["state"], second["id"] != first["id"]) == ("pending", True)
    agent.withdraw(second)
    assert call()["state"] == "withdrawn"

    third = call()
    reviewer.reject(third, comment="No")
    assert [call()["id"] for _ in range(2)] == [third["id"]] * 2


def test_it_is_not_for_what_the_gate_sends(agent):
    problem = agent.propose("send_offer", offer(), join={}, refused="invalid")
    assert [flaw["field"] for flaw in problem["errors"]] == ["join"]
