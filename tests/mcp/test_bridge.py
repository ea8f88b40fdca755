"""`visto mcp`, when things go wrong. The official clients use it in test_real_peers.py."""

import json

import pytest

from harness import digits
from harness.gate import visto
from harness.mcp import HANDSHAKE, Client
from harness.names import free_port

pytestmark = pytest.mark.only("sqlite")


@pytest.fixture
def gate(shared_gate, actions):
    return shared_gate(actions)


def bridge(url, key, *lines, flags=()):
    done = visto("mcp", *flags, env={"VISTO_URL": url, "VISTO_TOKEN": key}, stdin="\r\n".join(lines))
    return {answer.get("id"): answer for answer in map(json.loads, done.stdout.splitlines())}


def call(number, name, arguments):
    return (
        f'{{"jsonrpc":"2.0","id":{number},"method":"tools/call","params":{{"name":"{name}","arguments":{arguments}}}}}'
    )


def test_every_call_is_answered_and_no_digit_is_lost(gate):
    answers = bridge(
        f"{gate.url}/mcp/",
        gate.agent.token,
        call(1, "note", '{"amount":10.10}'),
        "",
        '{"jsonrpc":"2.0","method":"notifications/initialized"}',
        call(2, "note", '{"a":1,"a":2}'),
        "not JSON",
        call(3, "note", f'{{"a":"{"x" * (2 << 20)}"}}'),
        flags=["--scope", "north", "--requested-by", "requester@example.com"],
    )
    assert set(answers) == {1, 2, 3, None}
    request = gate.agent.read(answers[1]["result"]["structuredContent"])
    assert (digits.dumps(request["content"]), request["scope"]) == ('{"amount":10.10}', "north")
    assert "appears twice" in answers[2]["error"]["message"]
    assert "2 MiB" in answers[3]["error"]["message"]
    assert answers[None]["error"]["code"] == -32700


def test_a_wait_holds_up_no_other_call_and_can_be_cancelled(gate):
    request = Client(gate.agent, HANDSHAKE).request("note", text="waiting")
    wait = call(1, "visto_status", json.dumps({"id": request["id"], "wait": 60}))
    cancel = '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}'
    assert set(bridge(gate.url, gate.agent.token, wait, call(2, "note", "{}"), cancel)) == {2}


def test_a_wrong_key_or_address_is_named(gate):
    assert "not valid" in bridge(gate.url, "wrong", call(1, "note", "{}"))[1]["error"]["message"]
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert f"{nowhere} gave no answer" in bridge(nowhere, "key", call(1, "note", "{}"))[1]["error"]["message"]
    assert "VISTO_TOKEN" in visto("mcp", fails=True).stderr
