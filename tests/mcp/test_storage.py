"""What is kept of tools and results: across restarts, on other nodes, and until it is erased."""

import json

import pytest

from harness.database import everything_in
from harness.mcp import Client, text_of, tool
from harness.waiting import eventually

pytestmark = pytest.mark.both_databases

NEARLY_2_MIB = (2 << 20) - 100


def test_a_long_result_is_kept_whole_apart_from_its_request_until_it_is_erased(new_gate, new_upstream):
    gate = new_gate(new_upstream("command").exposed())
    client = Client(gate.agent)
    client.until_offered("write")
    request = client.request("write", path="a", then=f"big:{NEARLY_2_MIB}")
    gate.reviewer.approve(request)
    gate.agent.until(request, "sent")
    gate.kill().start()

    whole, path = "x" * NEARLY_2_MIB + "end", f"/v1/requests/{request['id']}"
    assert client.outcome(request)["content"][0]["text"] == whole
    assert json.loads(gate.reviewer.call("GET", f"{path}/response").text)["content"][0]["text"] == whole
    gate.add_agent().get(f"{path}/response", refused="not_found")
    for light in [path, f"{path}/events", "/v1/requests"]:
        assert len(gate.agent.call("GET", light).content) < 70_000
    assert gate.database.sql("SELECT size FROM requests")[0][0] < 70_000

    gate.cli("audit", "verify")
    gate.database.sql("UPDATE responses SET content = ?", b"xxxxxxxxxxxxxxxxxxxx")
    assert "does not match its hashes" in client.refusal("visto_status", id=request["id"])
    assert "answer was altered" in gate.cli("audit", "verify", fails=True).stdout

    gate.cli("erase", "--request", request["id"], "--yes")
    assert "xxxxxxxxxx" not in str(everything_in(gate.database))
    assert not gate.database.sql("SELECT 1 FROM responses")
    assert "erased" in text_of(client.outcome(request))
    assert "erased" in client.refusal("visto_repeat", id=request["id"])
    gate.cli("audit", "verify")


def test_the_tools_retain_covers_their_requests_and_no_others(new_gate, new_upstream):
    upstream = new_upstream("command")
    gate = new_gate(upstream.exposed(settings=', retain = "1s"') + '[actions.note]\npermission = "approve"')
    Client(gate.agent).until_offered("write")
    kept, erased = (gate.agent.withdraw(gate.agent.propose(name, {"path": "a"})) for name in ["note", "write"])
    eventually(lambda: gate.agent.read(erased).get("erased_at"))
    assert gate.agent.read(kept)["content"] == {"path": "a"}


def test_requests_work_on_a_node_that_has_never_reached_the_server(new_gate, new_upstream, database):
    upstream = new_upstream("url").start()
    editable = {"type": "object", "properties": {"path": {"type": "string", "x-editable": True}}, "required": ["path"]}
    upstream.offer(tool("write", inputSchema=editable))
    first = new_gate(upstream.exposed(settings=", batch = true"))
    Client(first.agent).until_offered("write")
    draft = Client(first.agent).request("write")
    task = Client(first.agent, tasks=True).call("write", path="for-the-task")
    upstream.stop()
    if database == "postgres":
        gate = new_gate(first.config, database=first.database, start=False)
        gate.key_file = first.key_file
        gate.configure().start()
    else:
        gate = first.kill().start()

    agent, reviewer = first.agent.at(gate), first.reviewer.at(gate)
    client = Client(agent, tasks=True)
    client.until_offered("write")
    agent.propose("write", {"path": 7}, refused="invalid")
    request = agent.revise(draft, {"path": "first"})
    browser = gate.sign_in(reviewer)
    assert "for-the-task" in browser.open("/batch/write").text
    assert "first" in browser.open(f"/requests/{request['id']}/edit?digest={request['digest']}").text
    reviewer.approve(request, content={"path": "edited"})
    reviewer.approve(agent.read({"id": task["taskId"]}))
    upstream.start()
    agent.until(request, "sent", timeout=90)
    assert text_of(client.ended(task)["result"]) == "Done."
    assert [len(upstream.calls(path)) for path in ["first", "edited", "for-the-task"]] == [0, 1, 1]


@pytest.mark.only("sqlite")
def test_nothing_carries_over_to_a_destination_that_points_elsewhere(new_gate, new_upstream):
    old, new = new_upstream("command"), new_upstream("command")
    gate = new_gate(old.exposed())
    client = Client(gate.agent)
    client.until_offered("write")
    request = client.request("write", path="a")
    new.stop()
    gate.stop().configure(new.exposed()).start()
    assert "write" not in client.tools()
    gate.reviewer.approve(request)
    assert gate.agent.until(request, "failed")["delivery"]["error"] == "destination_changed"
