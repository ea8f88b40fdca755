"""The official clients before the gate, the official servers behind it, and the conformance suite."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.gate import BINARY, ROOT, environment
from harness.manual import snippets
from harness.mcp import HANDSHAKE, PEERS, STATELESS, Client, text_of
from harness.names import free_port, is_listening
from harness.waiting import eventually

pytestmark = pytest.mark.only("sqlite")
PROGRAMS = ROOT / "node_modules/.bin"
SCENARIO = re.compile(r"server-(.*)-\d{4}-\d\d-\d\dT")


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def guides_snippet(folder):
    """The guide's first block, with the installed server in place of a download."""
    snippet = snippets("docs/guides/mcp.md", "toml")[0]
    snippet = snippet.replace('"npx"', f'"{PROGRAMS}/mcp-server-filesystem"').replace('"documents"', f'"{folder}"')
    return snippet.replace('"-y", "@modelcontextprotocol/server-filesystem", ', "")


def test_the_official_clients_read_freely_and_write_once_approved_across_a_restart(new_gate, stack, tmp_path):
    (tmp_path / "note.txt").write_text("Read me")
    gate = new_gate(guides_snippet(tmp_path))
    reviewer = gate.add_person("files.approve")
    Client(gate.agent).until_offered("write_file")
    env = environment({"VISTO_BIN": str(BINARY), "VISTO_URL": gate.url, "VISTO_TOKEN": gate.agent.token})
    clients = {
        tmp_path / f"{script}-{kind}.txt": stack.enter_context(
            running(program, PEERS / script, kind, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        for program, script in [("node", "client.mjs"), (sys.executable, "client.py")]
        for kind in ["handshake", "stateless", "bridged"]
    }

    def call(client, name, **arguments):
        print(json.dumps({"name": name, "arguments": arguments}), file=client.stdin, flush=True)
        return json.loads(client.stdout.readline())

    requests = {}
    for file, client in clients.items():
        assert {"read_text_file", "write_file", "visto_status"} < set(json.loads(client.stdout.readline()))
        assert text_of(call(client, "read_text_file", path=str(tmp_path / "note.txt"))) == "Read me"
        requests[file] = call(client, "write_file", path=str(file), content="Añadido")["structuredContent"]
        assert requests[file]["state"] == "pending"

    gate.kill().start()
    for file, client in clients.items():
        assert not file.exists()
        reviewer.approve(requests[file])
        outcome = call(client, "visto_status", id=requests[file]["id"], wait=30)
        assert (outcome["structuredContent"]["state"], file.read_text()) == ("sent", "Añadido")
        assert "Successfully wrote" in outcome["content"][0]["text"]
        client.stdin.close()
    assert [client.wait(60) for client in clients.values()] == [0] * 6


@pytest.fixture(scope="module")
def official():
    port = free_port()
    with running(sys.executable, PEERS / "official.py", port):
        eventually(lambda: is_listening(port), timeout=90)
        yield f"http://127.0.0.1:{port}"


@pytest.mark.parametrize(("path", "version"), [("/handshake/mcp", HANDSHAKE), ("/mcp", STATELESS)])
def test_the_gate_speaks_either_revision_to_the_official_server(new_gate, official, path, version):
    gate = new_gate(f'[destinations.a]\ntype = "mcp"\nurl = "{official}{path}"\ntools.permission = "approve"')
    client = Client(gate.agent)
    assert client.until_offered("deploy")["inputSchema"]["properties"] == {"region": {"type": "string"}}
    # The stateless server refuses a call whose header does not mirror this.
    request = client.request("deploy", region=" São Paulo\n")
    gate.reviewer.approve(request)
    assert client.outcome(request)["content"][0]["text"] == version


FOR_THE_SUITE = """
tools.permission = "approve"
tools.rules = [{ when = "(seconds | default(0)) < 10", then = "approve" }]
resources = ["test://*"]
prompts = ["test_*"]
pass_through = [
  "greet", "test_simple_text", "test_image_content", "test_audio_content", "test_embedded_resource",
  "test_multiple_content_types", "test_error_handling", "test_logging_tool", "test_streaming_elicitation",
]
"""


@pytest.mark.parametrize("version", [HANDSHAKE, STATELESS])
def test_the_conformance_suite_fails_only_where_it_does_not_apply(new_gate, official, stack, tmp_path, version):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    config = f'[destinations.a]\ntype = "mcp"\nurl = "{official}/mcp"{FOR_THE_SUITE}'
    gate = new_gate(config, server=f'public_url = "{url}"')
    Client(gate.agent).until_offered("greet")
    stack.enter_context(running("node", PEERS / "with_key.mjs", port, gate.url, gate.agent.token))
    eventually(lambda: is_listening(port))

    suite = [PROGRAMS / "conformance", "server", "--url", f"{url}/mcp", "--requirements", version, "-o", tmp_path]
    printed = subprocess.run(suite, capture_output=True, text=True, timeout=150).stdout
    # The suite's own verdict leaves out the extensions, so each check is read here.
    checks = {
        f"{SCENARIO.match(file.parent.name)[1]}:{check['id']}": check
        for file in tmp_path.rglob("checks.json")
        for check in sorted(json.loads(file.read_text()), key=lambda check: check["status"] != "SUCCESS")
    }
    assert sum(check["status"] == "SUCCESS" for check in checks.values()) > 20, printed
    failed = {
        name: check.get("errorMessage") for name, check in checks.items() if check["status"] in ("FAILURE", "WARNING")
    }
    lines = (Path(__file__).parent / f"exceptions-{version}.txt").read_text().splitlines()
    exceptions = {line for line in lines if line and not line.startswith("#")}
    excuse = {name: name if name in exceptions else name.split(":")[0] for name in failed}
    unexcused = {name: why for name, why in failed.items() if excuse[name] not in exceptions}
    assert not unexcused, json.dumps(unexcused, indent=1)
    assert set(excuse.values()) == exceptions


# Those for OAuth are in test_signing_in.py, and the others need elicitation.
@pytest.mark.parametrize(
    ("scenario", "version"),
    [
        ("initialize", HANDSHAKE),
        ("tools_call", HANDSHAKE),
        ("sse-retry", HANDSHAKE),
        ("tools_call", STATELESS),
        ("request-metadata", STATELESS),
        ("http-standard-headers", STATELESS),
        ("http-custom-headers", STATELESS),
        ("http-invalid-tool-headers", STATELESS),
        ("json-schema-ref-no-deref", STATELESS),
    ],
)
def test_the_gate_conforms_as_the_client_of_a_server(tmp_path, scenario, version):
    client = f"{sys.executable} {PEERS / 'gate_as_client.py'}"
    suite = [PROGRAMS / "conformance", "client", "--command", client, "--timeout", "120000", "-o", tmp_path]
    env = environment({"PYTHONPATH": str(ROOT / "tests"), "VISTO_BIN": str(BINARY)})
    done = subprocess.run(
        [*suite, "--scenario", scenario, "--spec-version", version], env=env, capture_output=True, text=True
    )
    [file] = tmp_path.rglob("checks.json")
    # That check is a stopwatch, which a busy machine fails.
    checks = [check for check in json.loads(file.read_text()) if check["id"] != "client-sse-retry-timing"]
    assert "The gate is done." in (file.parent / "stdout.txt").read_text(), done.stderr
    assert any(check["status"] == "SUCCESS" for check in checks)
    assert not [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
