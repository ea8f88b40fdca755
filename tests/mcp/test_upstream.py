"""Servers behind the gate, as a command and at a URL."""

import json
from decimal import Decimal

import pytest

from harness.mcp import HANDSHAKE, OWN_TOOLS, Client, Upstream, text_of, tool
from harness.names import unique

pytestmark = pytest.mark.only("sqlite")

SECRET, GATES_OWN = 'marker"secret-of-the-server', "marker-secret-of-the-gate"
DECLARED = """
[actions.pay]
permission = "approve"
fields.invoice = { type = "string" }
fields.sum = { type = "number", editable = true }
send = { via = "files", tool = "transfer", json = { path = "{{ invoice }}", amount = "{{ sum }}" } }

[actions.append]
permission = "approve"
send = { via = "files", tool = "append" }
rules = [{ when = "path == 'scratch'", then = "approve" }]
"""
LOOKING_AHEAD = {"type": "object", "properties": {"to": {"type": "string", "pattern": "^(?!\\.)"}}}
TOOLS = [
    tool("read", outputSchema={"type": "object"}, annotations={"readOnlyHint": True}),
    tool("write", ["path"], outputSchema={"type": "object"}, annotations={"readOnlyHint": True}),
    tool("mail", inputSchema=LOOKING_AHEAD),
    tool("unusable", inputSchema={"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}}),
    *map(tool, ["transfer", "append", "wipe", "visto_status", "pay"]),
]


@pytest.fixture(scope="module", params=["command", "url"])
def upstream(request, tmp_path_factory):
    with Upstream(tmp_path_factory.mktemp("upstream"), request.param) as upstream:
        upstream.offer(*TOOLS)
        yield upstream.start()


@pytest.fixture
def gate(shared_gate, upstream):
    secret = {"command": 'env = { GIVEN = "${SECRET}", MODE = "production" }', "url": 'headers.Given = "${SECRET}"'}
    config = upstream.exposed(more=f'hide = ["wipe"]\n{secret[upstream.way]}') + DECLARED
    return shared_gate(config, env={"SECRET": SECRET, "GATES_OWN": GATES_OWN, "NODE_EXTRA_CA_CERTS": "/ca.pem"})


@pytest.fixture
def client(gate):
    client = Client(gate.agent)
    client.until_offered("write")
    return client


def approved(gate, client, **arguments):
    request = client.request("write", **arguments)
    gate.reviewer.approve(request)
    return client.outcome(request)


def test_the_servers_tools_are_offered_beside_the_declared_ones(gate, client):
    tools = client.tools()
    assert set(tools) == OWN_TOOLS | {"read", "write", "mail", "pay", "append"}
    assert tools["read"] == TOOLS[0]
    assert not {"outputSchema", "annotations"} & set(tools["write"])
    assert tools["append"]["inputSchema"]["properties"] == tool("append")["inputSchema"]["properties"]
    assert {action["name"] for action in gate.agent.get("/v1/actions")["items"]} == {"write", "mail", "pay", "append"}
    for name in ["wipe", "transfer", "unusable"]:
        assert client.error("tools/call", name=name, arguments={})["code"] == -32602
        gate.agent.propose(name, {}, refused="invalid")
    assert "unusable is not offered" in gate.log


@pytest.mark.parametrize("tasks", [False, True])
def test_a_named_tool_passes_straight_through_with_its_digits(gate, client, upstream, tasks):
    path = unique()
    result = Client(gate.agent, tasks=tasks).call("read", path=path, amount=Decimal("0.10"))
    assert (text_of(result), str(result["structuredContent"]["total"])) == ("Done.", "10.10")
    assert result["structuredContent"]["n"] == 123456789012345678901
    [call] = upstream.calls(path)
    assert '"amount":0.10' in call
    assert not gate.agent.list(action="read")


def test_nothing_passes_through_a_pause(gate, client, upstream):
    path = unique()
    for options in [("--agent", gate.agent.name), ("--action", "read"), ("--destination", "files")]:
        gate.cli("pause", *options, "--reason", "A leak.")
        assert "A leak." in client.refusal("read", path=path)
        gate.cli("resume", *options)
    gate.cli("pause", "--all", "--reason", "Still a leak.")
    gate.stop().start()
    client.until_offered("read")
    assert "Still a leak." in client.refusal("read", path=path)
    gate.cli("resume", "--all")
    assert not upstream.calls(path)
    assert text_of(client.call("read", path=path)) == "Done."


def test_an_agents_limits_hold_for_what_passes_too(gate, client, upstream):
    path, narrow = unique(), Client(gate.add_agent("--action", "write"))
    assert set(narrow.tools()) == OWN_TOOLS | {"write"}
    assert narrow.error("tools/call", name="read", arguments={"path": path})["code"] == -32602
    assert "scopes" in Client(gate.add_agent("--scope", "north"), path="/mcp?scope=south").refusal("read", path=path)
    assert not upstream.calls(path)


def test_any_other_tool_is_called_once_approved_whatever_it_claims(gate, client, upstream):
    path = unique()
    request = client.request("write", path=path, amount=Decimal("9007199254740993.10"))
    shown = gate.reviewer.read(request)
    arguments = f'{{"path":"{path}","amount":9007199254740993.10}}'
    assert (shown["state"], shown["title"], shown["message"]["arguments"]) == ("pending", "files: write", arguments)
    assert not upstream.calls(path)

    page = gate.sign_in(gate.reviewer).open(request["url"])
    assert "9007199254740993.10" in page.text
    page.form("Approve").submit()
    outcome = client.outcome(request)
    assert (outcome["structuredContent"]["state"], outcome["content"][0]["text"]) == ("sent", "Done.")
    assert str(outcome["structuredContent"]["result"]["structuredContent"]["total"]) == "10.10"
    [call] = upstream.calls(path)
    assert f'"arguments":{arguments}' in call


def test_a_task_ends_with_just_what_the_tool_said(gate, client):
    client = Client(gate.agent, tasks=True)
    task = client.call("write", path=unique())
    gate.reviewer.approve(gate.agent.read({"id": task["taskId"]}))
    assert client.ended(task)["result"] == client.call("read")


def test_arguments_are_held_to_the_tools_schema(client):
    assert client.request("write", text=unique())["missing"] == ["path"]
    assert client.request("write", path="", text=unique())["state"] == "pending"
    said = client.refusal("write", path=7, colour="red")
    assert "content.path" in said
    assert "content.colour" in said
    assert "content.to" in client.refusal("mail", to=".reviewer")


def test_a_declared_action_calls_a_tool_under_its_own_fields_and_rules(gate, client, upstream):
    invoice = unique()
    request = gate.agent.propose("pay", {"invoice": invoice, "sum": 20})
    gate.reviewer.approve(request, content={"invoice": invoice, "sum": Decimal("15.50")})
    gate.agent.until(request, "sent")
    assert f'"name":"transfer","arguments":{{"path":"{invoice}","amount":15.50}}' in upstream.calls(invoice)[0]
    assert client.request("append", path="other")["state"] == "pending"
    assert text_of(client.outcome(client.request("append", path="scratch"))).startswith("Done.")


@pytest.mark.parametrize(
    ("then", "state", "said"),
    [("error", "failed", "The disk is full."), ("rpc:-32602", "failed", "-32602"), ("rpc:-32603", "unknown", "-32603")],
)
def test_an_error_is_never_tried_again(gate, client, upstream, then, state, said):
    path = unique()
    outcome = approved(gate, client, path=path, then=then)
    assert (outcome["structuredContent"]["state"], len(upstream.calls(path))) == (state, 1)
    assert said in text_of(outcome)
    assert said in client.refusal("read", then=then)


def test_a_server_that_speaks_first_is_answered(client):
    assert json.loads(text_of(client.call("read", then="ping")))["result"] == {}


def test_a_result_past_the_limits_gives_way_to_a_note(gate, client):
    outcome = approved(gate, client, path=unique(), then=f"big:{2 << 20}")
    assert outcome["structuredContent"]["state"] == "sent"
    assert "over 2 MiB" in text_of(outcome)
    assert "longer than 16 MiB" in client.refusal("read", then=f"big:{16 << 20}")
    assert text_of(client.call("read")) == "Done."


def test_the_server_gets_its_own_secret_alone_and_nobody_else_does(gate, client, upstream):
    passed = text_of(Client(gate.agent, HANDSHAKE).call("read", then="tell"))
    told = {name.upper(): value for name, value in json.loads(passed).items()}
    assert set(told["GIVEN"]) == {"*"}
    assert not {"SECRET", "GATES_OWN", "AUTHORIZATION"} & set(told)
    assert upstream.way == "url" or (told["MODE"], told["NODE_EXTRA_CA_CERTS"]) == ("production", "/ca.pem")

    outcome = approved(gate, client, path=unique(), then="tell")
    request = outcome["structuredContent"]
    everything = repr([passed, outcome, gate.agent.read(request), gate.agent.events(request), gate.log])
    for secret in ["secret-of-the-server", GATES_OWN, gate.agent.token]:
        assert secret not in everything
