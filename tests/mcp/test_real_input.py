"""What real servers and models send."""

import json
import re
import time
from decimal import Decimal

import pytest

from harness.mcp import HANDSHAKE, OWN_TOOLS, Client, Upstream, text_of, tool
from harness.names import unique
from harness.waiting import eventually

pytestmark = pytest.mark.only("sqlite")

LONG = "list_" + "very_" * 11 + "long"
OLD_STYLE = {"type": "object", "properties": {"n": {"type": "number", "minimum": 0, "exclusiveMinimum": True}}}
OPTIONAL = {"type": "object", "properties": {"path": {"type": "string"}, "to": {"type": "string", "default": None}}}
TOOLS = [
    tool("read", outputSchema={"type": "object", "required": ["total"]}),
    tool("cut", description="Half \ud83d"),
    tool("unreadable", twice=0),
    tool("bounded", inputSchema=OLD_STYLE),
    tool("optional", inputSchema=OPTIONAL),
    tool("files/find", inputSchema=OPTIONAL),
    *map(tool, ["users/remove", "users remove", "users.add", "users/wipe", LONG]),
]
CONFIG = """
[destinations.a]
type = "mcp"
{reach}
prefix = "server_"
pass_through = ["read", "files/find"]
hide = ["users/wipe"]
tools = {{ permission = "approve", rules = [{{ when = "true", then = "approve" }}] }}

[destinations.crm]
type = "http"
url = "{receiver}"

[actions."orders.refund"]
permission = "approve"
fields = {{ order = {{ type = "string" }}, cents = {{ type = "integer", scale = 2 }} }}
send = {{ via = "crm", path = "/{{{{ order }}}}", json = {{ cents = "{{{{ cents }}}}", text = "{{{{ cents }}}}c" }} }}

[actions."orders.close"]
permission = "approve"

[actions.orders_close]
permission = "approve"
"""


@pytest.fixture(scope="module", params=["command", "url"])
def upstream(request, tmp_path_factory):
    with Upstream(tmp_path_factory.mktemp("upstream"), request.param) as upstream:
        upstream.offer(*TOOLS)
        yield upstream.start()


@pytest.fixture
def gate(shared_gate, upstream, receiver):
    return shared_gate(CONFIG.format(reach=upstream.destination().split("\n", 2)[2], receiver=receiver.url))


@pytest.fixture
def client(gate):
    client = Client(gate.agent, HANDSHAKE)
    client.until_offered("server_read")
    return client


def named(client, name):
    """What the server's tool of this name is offered as."""
    [offered] = [key for key, tool in client.tools().items() if tool["description"].startswith(f"The tool {name}.")]
    return offered


def test_half_an_emoji_costs_neither_the_list_nor_a_result(client):
    assert client.tools()["server_cut"]["description"].startswith("Half \ufffd")
    assert text_of(client.call("server_read", then="half")) == "Cut \ufffd"
    outcome = client.outcome(client.request("server_cut", path=unique(), then="half"))
    assert (outcome["structuredContent"]["state"], outcome["content"][0]["text"]) == ("sent", "Cut \ufffd")


def test_a_bound_in_the_old_style_holds(client):
    assert client.tools()["server_bounded"]["inputSchema"]["properties"]["n"]["exclusiveMinimum"] == 0
    assert "more than 0" in client.refusal("server_bounded", n=0)
    assert client.request("server_bounded", n=1)["id"]


@pytest.mark.parametrize("name", ["users/remove", "users remove", "users.add", LONG])
def test_a_tool_is_offered_under_a_name_that_models_take_and_called_by_its_own(client, upstream, name):
    assert all(re.fullmatch(r"[\w-]{1,64}", offered, re.ASCII) for offered in client.tools())
    path = unique()
    assert client.outcome(client.request(named(client, name), path=path))["structuredContent"]["state"] == "sent"
    assert [json.loads(call)["params"]["name"] for call in upstream.calls(path)] == [name]


def test_a_hidden_or_unreadable_tool_takes_no_other_with_it(client):
    offered = set(client.tools()) - OWN_TOOLS
    assert len(offered) == len(TOOLS) - 2 + 3
    assert not [name for name in offered if "wipe" in name or "unreadable" in name]


def test_an_action_with_a_dot_is_called_by_either_name_and_keeps_apart_from_its_like(client):
    names = [name for name in client.tools() if name.startswith("orders")]
    actions = [client.request(name, order=unique())["action"] for name in [*names, "orders.refund"]]
    assert (names[0], actions) == ("orders_refund", ["orders.refund", "orders.close", "orders_close", "orders.refund"])


def test_a_null_that_is_the_default_is_left_out(client, upstream):
    path = unique()
    client.outcome(client.request("server_optional", path=path, to=None))
    client.call(named(client, "files/find"), path=path, to=None)
    assert [json.loads(call)["params"]["arguments"] for call in upstream.calls(path)] == [{"path": path}] * 2


def test_a_whole_number_with_a_point_goes_out_as_an_integer(gate, client):
    request = client.request("orders_refund", order=unique(), cents=Decimal("1999.0"))
    assert gate.reviewer.read(request)["message"]["body"] == '{"cents":1999,"text":"1999c"}'
    assert "19.990" not in gate.sign_in(gate.reviewer).open(request["url"]).text


@pytest.mark.parametrize(("then", "said"), [("rpc:-32602", "-32602"), ("detailed", "Too deep.")])
def test_an_error_has_nothing_that_a_client_would_hold_to_the_output_schema(client, then, said):
    result = client.call("server_read", then=then)
    assert result["isError"]
    assert said in text_of(result)
    assert "structuredContent" not in result


def test_a_call_answers_with_its_id_while_a_slow_tool_is_still_running(gate, client, upstream):
    def within_a_clients_five_seconds():
        started = time.monotonic()
        request = client.request("server_cut", path=unique(), then="hold")
        return time.monotonic() - started < 5 and request

    # A busy machine may delay one answer. A gate that waits too long delays them all.
    request = eventually(within_a_clients_five_seconds, timeout=60)
    assert request["state"] in ("approved", "sending")
    (upstream.folder / "release").touch()
    gate.agent.until(request, "sent")


def test_an_empty_cursor_and_a_reordered_schema_cost_no_tool(new_gate, new_upstream):
    upstream = new_upstream("command")
    upstream.offer(tool("read"), tool("write", ["path", "text"]))
    gate = new_gate(upstream.exposed())
    client = Client(gate.agent)
    client.until_offered("write")
    for blank in ["second", "restarts", "refuses"]:
        request = client.request("write", path=blank, text="a")
        (upstream.folder / "blank").write_text(blank)
        upstream.offer(tool("read"), tool("more"), tool("write", ["text", "path"]))
        gate.reviewer.approve(request)
        gate.agent.until(request, "sent")
