"""Actions as tools at /mcp."""

from decimal import Decimal

import pytest

from harness.mcp import HANDSHAKE, OWN_TOOLS, STATELESS, Client, text_of
from harness.names import unique
from harness.receiver import CUT, Answer
from harness.waiting import at_once

pytestmark = pytest.mark.only("sqlite")


@pytest.fixture
def gate(shared_gate, actions):
    return shared_gate(actions)


@pytest.fixture
def client(gate):
    return Client(gate.agent)


def test_each_action_that_the_agent_may_use_is_a_tool(gate, client):
    tools = client.tools()
    for action in gate.agent.get("/v1/actions")["items"]:
        assert tools.pop(action["name"])["inputSchema"] == action["schema"]
    assert set(tools) == OWN_TOOLS

    narrow = Client(gate.add_agent("--action", "note"))
    assert set(narrow.tools()) == OWN_TOOLS | {"note"}
    for name in ["refund", "visto_approve"]:
        assert narrow.error("tools/call", name=name, arguments={})["code"] == -32602
    assert client.error("tools/call", name="visto_approve", arguments={})["code"] == -32602


@pytest.mark.parametrize("version", [HANDSHAKE, STATELESS])
def test_a_call_waits_for_a_person_and_keeps_its_digits(gate, receiver, version):
    client, order = Client(gate.agent, version), unique()
    receiver.script(f"/{order}", Answer(201, "Refund 77"))
    result = client.call("refund", order=order, amount=Decimal("9007199254740993.10"))
    request = result["structuredContent"]
    assert (request["state"], request["missing"], result["isError"]) == ("pending", [], False)
    assert request["url"] == f"{gate.url}/requests/{request['id']}"
    assert text_of(result).startswith("Nothing has happened yet")
    assert "visto_status" in text_of(result)
    assert client.request("visto_status", id=request["id"], wait=0.1) == request
    assert not receiver.received(f"/{order}")

    outcome, _ = at_once(lambda: client.outcome(request), lambda: gate.reviewer.approve(request))
    assert (outcome["structuredContent"]["state"], outcome["structuredContent"]["status"]) == ("sent", 201)
    assert "Refund 77" in text_of(outcome)
    [sent] = receiver.received(f"/{order}")
    assert b'"amount":9007199254740993.10' in sent.body


def test_what_a_rule_decides_answers_with_its_result(client, receiver):
    order = unique()
    receiver.script(f"/{order}", Answer(200, "Refund 78"))
    request = client.request("refund", order=order, amount=1)
    assert (request["state"], request["response"]) == ("sent", "Refund 78")
    assert "Too much for a refund." in client.refusal("refund", order=unique(), amount=1500)


def test_an_absent_field_makes_a_draft_that_a_revision_completes(client):
    order = unique()
    draft = client.request("refund", order=order)
    assert (draft["state"], draft["missing"]) == ("draft", ["amount"])
    assert "visto_revise" in draft["message"]
    whole = client.request("visto_revise", id=draft["id"], content={"order": order, "amount": 20})
    assert (whole["id"], whole["state"], whole["missing"], whole.keys()) == (draft["id"], "pending", [], draft.keys())


def test_bad_arguments_are_tool_errors_that_name_the_field(gate, client):
    before = gate.agent.list(limit=1)
    said = client.refusal("refund", order=7, amount=20, colour="red")
    assert "order` must be a string" in said
    assert "colour` is not a field" in said
    assert "`wait`" in client.refusal("visto_status", id="req_1", wait=61)
    assert "`id` is required" in client.refusal("visto_withdraw")
    assert "no such request" in client.refusal("visto_status", id="1842")
    assert [request["id"] for request in gate.agent.list(limit=1)] == [request["id"] for request in before]


def test_a_message_that_could_be_read_two_ways_is_refused(client):
    def post(arguments):
        start = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"note","arguments":'
        return Client(client.agent, HANDSHAKE).post("tools/call", body=start + arguments + b"}}")

    assert '"a" appears twice' in post(b'{"a":1,"a":2}').json()["error"]["message"]
    assert "64 levels" in post(b'{"a":' + b"[" * 99 + b"]" * 99 + b"}").json()["error"]["message"]
    assert "error" in post(b"[1]").json()
    assert post(b'{"a":"' + b"x" * (2 << 20) + b'"}').status_code == 413
    assert post(b"null").json()["result"]["structuredContent"]["state"] == "pending"


def test_a_reissued_call_is_a_repeat_and_a_second_one_can_be_meant(gate, client, receiver):
    order = unique()
    calls = at_once(*[lambda: client.request("refund", order=order, amount=20)] * 5)
    [first] = {request["id"] for request in calls}
    gate.reviewer.approve(calls[0])
    client.outcome(calls[0])
    again = client.request("refund", order=order, amount=20)
    assert (again["id"], again["state"]) == (first, "sent")
    assert "no new request" in again["message"]
    assert "visto_repeat" in again["message"]

    second = client.request("visto_repeat", id=first)
    assert (second["id"] != first, second["state"]) == (True, "pending")
    assert client.request("visto_repeat", id=first)["id"] == second["id"]
    gate.reviewer.approve(second)
    client.outcome(second)
    assert len(receiver.received(f"/{order}")) == 2


def test_nobody_is_asked_again_for_what_was_rejected_or_is_in_doubt(gate, client, receiver):
    order = unique()
    request = client.request("refund", order=order, amount=20)
    gate.reviewer.reject(request, comment="Not this customer")
    assert "Not this customer" in client.refusal("refund", order=order, amount=20)
    assert "rejected" in client.refusal("visto_repeat", id=request["id"])

    receiver.script(f"/{order}", CUT)
    result = client.call("refund", order=order, amount=1)
    assert (result["isError"], result["structuredContent"]["state"]) == (True, "unknown")
    assert "A person must settle" in client.refusal("visto_repeat", id=result["structuredContent"]["id"])
    assert "only one" in client.refusal("visto_repeat", id=client.request("once")["id"])


def test_a_reissued_revision_undoes_neither_an_edit_nor_an_approval(gate, client):
    order = unique()
    request = client.request("refund", order=order, amount=50)
    gate.reviewer.request_changes(request, "Offer less")
    assert "Offer less" in text_of(client.outcome(request))
    revise = {"id": request["id"], "content": {"order": order, "amount": 40}, "expires_in": 600}
    revised = client.request("visto_revise", **revise)
    assert client.request("visto_revise", **revise) == revised

    gate.reviewer.approve(revised, content={"order": order, "amount": 30})
    after = client.request("visto_revise", **revise)
    assert (after["state"], after["revision"], after["content"]["amount"]) == ("sent", 3, 30)
    assert "edited its arguments" in after["message"]


def test_an_agent_withdraws_its_own_requests_and_sees_no_others(gate, client):
    request, other = client.request("note", text=unique()), Client(gate.add_agent())
    for tool, more in [("status", {}), ("withdraw", {}), ("repeat", {}), ("revise", {"content": {}})]:
        assert "no such request" in other.refusal(f"visto_{tool}", id=request["id"], **more)
    assert client.request("visto_withdraw", id=request["id"], reason="No need")["state"] == "withdrawn"
    gate.reviewer.approve(request, refused="wrong_state")


def test_an_approval_that_the_gate_does_not_carry_out_says_so(gate, client):
    request = client.request("note", text=unique())
    gate.reviewer.approve(request)
    assert "nothing has happened yet" in text_of(client.outcome(request))


def test_the_address_gives_the_scope_and_the_requester(gate, client):
    agent = gate.add_agent("--scope", "north")
    assert agent.read(Client(agent).request("note"))["scope"] == "north"
    assert "north" in Client(agent, path="/mcp?scope=south").refusal("note")
    assert "requested_by" in client.refusal("not_alone")
    request = Client(agent, path="/mcp?scope=north/7&requested_by=requester@example.com").request("not_alone")
    assert (agent.read(request)["scope"], agent.read(request)["requested_by"]) == ("north/7", "requester@example.com")


def test_only_an_agent_gets_in_and_from_no_foreign_page(gate, client):
    assert Client(gate.stranger).post("tools/list").status_code == 401
    assert Client(gate.reviewer).post("tools/list").status_code == 403
    for origin in ["https://foreign.example", "null", f"{gate.url}.foreign.example", "http://127.0.0.1:1"]:
        assert client.post("tools/list", headers={"Origin": origin}).status_code == 403
    for headers in [{"Origin": gate.url}, {"Host": "visto.example.com"}]:
        assert client.post("tools/list", headers=headers).status_code == 200
    assert gate.agent.call("GET", "/mcp").status_code == 405


def test_calls_leave_nothing_in_the_log(gate, client):
    before = gate.log
    client.tools()
    client.request("note", text=unique())
    assert gate.log == before
