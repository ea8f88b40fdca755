"""Requests as tasks, for clients that declare the extension."""

import pytest

from harness.mcp import Client, text_of
from harness.names import unique
from harness.receiver import CUT, Answer

pytestmark = pytest.mark.only("sqlite")


@pytest.fixture
def gate(shared_gate, actions):
    return shared_gate(actions)


@pytest.fixture
def client(gate):
    return Client(gate.agent, tasks=True)


def request_of(gate, task):
    return gate.agent.read({"id": task["taskId"].split(".")[0]})


def test_a_task_ends_with_the_real_result(gate, client, receiver):
    order = unique()
    receiver.script(f"/{order}", Answer(200, "Refund 79"))
    task = client.call("refund", order=order, amount=20)
    assert (task["resultType"], task["status"], task["ttlMs"]) == ("task", "working", None)
    assert request_of(gate, task)["url"] in client.task(task)["statusMessage"]
    assert client.call("refund", order=order, amount=20)["taskId"] == task["taskId"]

    gate.reviewer.approve(request_of(gate, task))
    ended = client.ended(task)
    assert (ended["status"], ended["result"]["isError"], ended["createdAt"]) == ("completed", False, task["createdAt"])
    assert "Refund 79" in text_of(ended["result"])


def test_rejection_and_expiry_are_tool_errors_with_the_reason(gate, client):
    rejected, brief = client.call("note", text=unique()), client.call("brief", text=unique())
    gate.reviewer.reject(request_of(gate, rejected), comment="Not today")
    for task, reason in [(rejected, "Not today"), (brief, "expired")]:
        ended = client.ended(task)
        assert (ended["status"], ended["result"]["isError"]) == ("completed", True)
        assert reason in text_of(ended["result"])


def test_an_ended_task_stays_ended_when_its_request_is_revised(gate, client):
    order = unique()
    first = client.call("refund", order=order, amount=50)
    gate.reviewer.request_changes(request_of(gate, first), "Offer less")
    assert "visto_revise" in text_of(client.ended(first)["result"])

    second = client.call("visto_revise", id=first["taskId"], content={"order": order, "amount": 40})
    client.ask("tasks/cancel", taskId=first["taskId"])
    assert (client.task(first)["status"], client.task(second)["status"]) == ("completed", "working")
    gate.reviewer.approve(request_of(gate, second), content={"order": order, "amount": 30})
    assert client.ended(second)["result"]["structuredContent"]["content"]["amount"] == 30
    assert client.task(first)["result"]["isError"]
    assert "Offer less" in text_of(client.task(first)["result"])


def test_a_task_in_doubt_ends_when_a_person_settles_it(gate, client, receiver):
    order = unique()
    receiver.script(f"/{order}", CUT)
    task = client.call("refund", order=order, amount=1)
    request = gate.agent.until(request_of(gate, task), "unknown")
    client.ask("tasks/cancel", taskId=task["taskId"])
    assert client.task(task)["status"] == "working"
    assert "may or may not" in client.task(task)["statusMessage"]
    gate.reviewer.resolve(request, "not_sent")
    assert client.task(task)["result"]["structuredContent"]["state"] == "failed"


def test_cancelling_withdraws(gate, client):
    task = client.call("note", text=unique())
    client.ask("tasks/cancel", taskId=task["taskId"])
    assert (client.task(task)["status"], request_of(gate, task)["state"]) == ("cancelled", "withdrawn")


def test_a_draft_is_no_task_and_an_approval_ends_one_that_the_gate_does_not_send(gate, client):
    assert client.request("refund", order=unique())["state"] == "draft"
    task = client.call("note", text=unique())
    gate.reviewer.approve(request_of(gate, task))
    assert client.task(task)["result"]["structuredContent"]["outcome"] == "approved"


def test_a_task_is_its_own_agents_alone(gate, client):
    task, other = client.call("note", text=unique())["taskId"], Client(gate.add_agent(), tasks=True)
    for method, more in [("get", {}), ("cancel", {}), ("update", {"inputResponses": {}})]:
        assert other.error(f"tasks/{method}", taskId=task, **more)["code"] == -32602
    for unknown in [f"{task}.2", f"{task}.x", "1842"]:
        assert client.error("tasks/get", taskId=unknown)["code"] == -32602
    assert client.task({"taskId": task})["status"] == "working"
