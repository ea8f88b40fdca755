"""Resources and prompts, and the record of all that passes through."""

import json

import pytest

from harness.mcp import HANDSHAKE, STATELESS, Client, Upstream
from harness.names import unique

SECRET = "marker-secret-of-the-server"
SHARED = """
prefix = "f_"
resources = ["file:///docs/*", "db://schema"]
prompts = ["greet"]
env = { GIVEN = "${SECRET}" }
"""


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    with Upstream(tmp_path_factory.mktemp("upstream"), "command") as upstream:
        yield upstream


@pytest.fixture
def gate(shared_gate, upstream):
    gate = shared_gate(upstream.exposed(more=SHARED), env={"SECRET": SECRET})
    Client(gate.agent).until_offered("f_read")
    return gate


@pytest.mark.parametrize("version", [HANDSHAKE, STATELESS])
def test_only_what_the_operator_lists_is_passed_on(gate, version):
    client = Client(gate.agent, version)
    assert [item["uri"] for item in client.ask("resources/list")["resources"]] == ["file:///docs/a.md", "db://schema"]
    [template] = client.ask("resources/templates/list")["resourceTemplates"]
    assert template["uriTemplate"] == "file:///docs/{name}"
    read = client.ask("resources/read", uri="file:///docs/a.md")
    assert read["contents"] == [{"uri": "file:///docs/a.md", "text": "Told " + "*" * len(SECRET)}]
    assert read.get("cacheScope") != "public"
    missing = client.error("resources/read", uri="file:///docs/gone.md")
    assert missing["code"] == (-32002 if version == HANDSHAKE else -32602)

    assert client.ask("prompts/list")["prompts"] == [{"name": "f_greet"}]
    [message] = client.ask("prompts/get", name="f_greet", arguments={"who": "all"})["messages"]
    assert message["content"]["text"] == "greet all"
    assert client.error("prompts/get", name="f_unlisted", arguments={"who": "all"})["code"] == -32602


@pytest.mark.parametrize(
    "uri",
    [
        "file:///private/b.md",
        "db://schema2",
        *(f"file:///docs/{up}b.md" for up in ["../", "%2E%2e%2f", "..\\", ".\t./"]),
    ],
)
def test_no_other_resource_is_asked_for(gate, upstream, uri):
    assert Client(gate.agent, HANDSHAKE).error("resources/read", uri=uri)["code"] == -32002
    assert json.dumps(uri) not in "".join(upstream.lines("calls"))


def test_an_agents_limits_hold_for_them(gate):
    def offered(*limits, path="/mcp"):
        client = Client(gate.add_agent(*limits), path=path)
        kinds = {"resources", "prompts"} & set(client.ask("server/discover")["capabilities"])
        assert ("result" in client.post("resources/read", uri="db://schema").json()) == ("resources" in kinds)
        return kinds

    assert offered("--action", "f_read") == set()
    assert offered("--action", "files.resources") == {"resources"}
    assert offered("--scope", "north") == {"resources", "prompts"}
    assert offered("--scope", "north", path="/mcp?scope=south") == set()


@pytest.mark.both_databases
def test_each_call_that_passes_is_on_record_without_its_content(gate):
    agent, admin, marker = gate.add_agent(), gate.add_person(admin=True), unique("content")
    client = Client(agent, path="/mcp?scope=north")
    client.call("f_read", path=marker)
    client.request("f_write", path=unique())
    client.ask("resources/read", uri=f"file:///docs/{marker}")
    client.ask("prompts/get", name="f_greet", arguments={"who": marker})

    calls = [call for call in admin.get("/v1/calls")["items"] if call["agent"] == agent.name]
    assert [call["tool"] for call in calls] == ["files.prompts", "files.resources", "f_read"]
    assert {call["scope"] for call in calls} == {"north"}
    assert admin.get("/v1/calls", before=calls[1]["id"])["items"][0] == calls[2]
    printed = gate.cli("audit", "calls").stdout
    assert [json.loads(line) for line in printed.splitlines()][:3] == calls
    page = gate.sign_in(admin).open("/admin/calls").text
    assert f"by {agent.name}" in page
    assert marker not in printed + page + gate.log
    assert gate.cli("audit", "calls", "--from", "2999-01-01").stdout == ""
    gate.add_person("audit").get("/v1/calls")
    for caller in [agent, gate.reviewer, gate.add_person("audit@north")]:
        caller.get("/v1/calls", refused="forbidden")
    gate.cli("audit", "verify")
