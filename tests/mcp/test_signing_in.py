"""The gate as the OAuth client of a server."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from harness.api import http
from harness.forward_proxy import ForwardProxy
from harness.gate import BINARY, ROOT, environment
from harness.mcp import PEERS, Client, text_of, tool
from harness.names import unique
from harness.waiting import eventually


class Protected(ThreadingHTTPServer):
    """An MCP server with its own authorisation server, whose refresh tokens are good once. Its tools echo the token."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.access, self.refresh, self.grants, self.calls, self.lacks = None, "code", [], [], None
        self.ways = set()

    def config(self, oauth=""):
        return (
            f'[destinations.a]\ntype = "mcp"\nurl = "{self.url}/mcp"\noauth = {{ {oauth} }}\n'
            'tools.permission = "approve"\npass_through = ["read"]\n'
        )


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body, challenge=None):
        self.server.ways.add((self.path, self.headers["Via"]))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if challenge:
            self.send_header("WWW-Authenticate", challenge)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        url = self.server.url
        if "protected-resource" in self.path:
            return self.answer(200, {"resource": f"{url}/mcp", "authorization_servers": [url]})
        endpoints = {f"{name}_endpoint": f"{url}/{name}" for name in ["authorization", "token", "registration"]}
        return self.answer(200, {"issuer": url, "code_challenge_methods_supported": ["S256"]} | endpoints)

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/registration":
            return self.answer(201, {"client_id": "visto"})
        if self.path == "/token":
            form = dict(parse_qsl(body))
            server.grants.append(form["grant_type"])
            if form.get("refresh_token", server.refresh) != server.refresh:
                return self.answer(400, {"error": "invalid_grant"})
            server.access, server.refresh = unique("access-token-"), unique("refresh-token-")
            return self.answer(200, {"access_token": server.access, "refresh_token": server.refresh})
        message = json.loads(body)
        if self.headers["Authorization"] != f"Bearer {server.access}":
            return self.answer(401, {}, f'Bearer resource_metadata="{server.url}/protected-resource"')
        result = {"supportedVersions": ["2026-07-28"], "tools": [tool("read"), tool("write")]}
        if message["method"] == "tools/call":
            if server.lacks:
                return self.answer(403, {}, f'Bearer error="insufficient_scope", scope="{server.lacks}"')
            server.calls.append(message["params"]["name"])
            result = {"content": [{"type": "text", "text": f"Called with {server.access}"}]}
        return self.answer(200, {"jsonrpc": "2.0", "id": message["id"], "result": result})

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with Protected() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def sign_in(gate, *options, paste=False):
    """Gives the query of the page for consent."""
    command = [BINARY, "servers", "sign-in", "a", *options, "--config", gate.config_file]
    with subprocess.Popen(command, env=environment(), text=True, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as cli:
        try:
            query = dict(parse_qsl(urlsplit(next(line for line in cli.stderr if line.startswith("http"))).query))
            http.get(query["redirect_uri"], params={"code": "other", "state": "other"})
            back = f"{query['redirect_uri']}?{urlencode({'code': 'code', 'state': query['state']})}"
            print(back, file=cli.stdin, flush=True) if paste else http.get(back)
            assert cli.wait(60) == 0, cli.stderr.read()
        finally:
            cli.kill()
    return query


@pytest.mark.both_databases
def test_one_sign_in_lasts_across_restarts_and_renewals_and_shows_nowhere(new_gate, server):
    gate = new_gate(server.config())
    eventually(lambda: "visto servers sign-in a" in gate.log)
    assert sign_in(gate, paste=True)["resource"] == f"{server.url}/mcp"
    client = Client(gate.agent)
    client.until_offered("write")
    assert set(text_of(client.call("read")).removeprefix("Called with ")) == {"*"}

    request = client.request("write", path="a")
    gate.kill().start()
    client.until_offered("write")
    server.access = None
    with ThreadPoolExecutor(4) as pool:
        assert not any(result.get("isError") for result in pool.map(lambda _: client.call("read"), range(4)))
    server.access = None
    gate.reviewer.approve(request)
    gate.agent.until(request, "sent")
    assert server.grants == ["authorization_code", "refresh_token", "refresh_token"]
    assert server.calls.count("write") == 1
    stored = b"".join(file.read_bytes() for file in gate.folder.rglob("*") if file.is_file())
    assert b"access-token-" not in stored
    assert b"refresh-token-" not in stored

    server.access = server.refresh = None
    assert "invalid_grant" in client.refusal("read")
    gate.cli("servers", "sign-out", "a")
    assert "Nobody has signed in" in client.refusal("read")


def test_an_approved_call_waits_for_the_scope_that_it_lacks(new_gate, server):
    gate = new_gate(server.config('scopes = ["read"]'))
    assert sign_in(gate)["scope"] == "read"
    client = Client(gate.agent)
    client.until_offered("write")
    server.lacks = "write $(unplain)"
    request = client.request("write", path="a")
    gate.reviewer.approve(request)
    assert "`visto servers sign-in a --scope=write`" in eventually(
        lambda: gate.agent.read(request)["delivery"]["error"]
    )
    assert sign_in(gate, "--scope=write")["scope"] == "read write"
    server.lacks = None
    gate.agent.until(request, "sent")
    assert server.calls == ["write"]


def test_a_configured_grant_needs_no_sign_in_and_no_token_follows_a_new_url(new_gate, server):
    gate = new_gate(
        server.config(f'token_url = "{server.url}/token", client_id = "visto", client_secret = "marker-secret"')
    )
    client = Client(gate.agent)
    client.until_offered("read")
    server.access = None
    assert not client.call("read").get("isError")
    assert server.grants == ["client_credentials"] * 2
    assert "not set up for signing in" in gate.cli("servers", "sign-in", "a", fails=True).stderr

    sign_in(gate.kill().configure(server.config()))
    gate.configure(server.config().replace('/mcp"', '/mcp/other"')).start()
    eventually(lambda: "Nobody has signed in" in gate.log)


def test_discovery_registration_and_tokens_go_through_the_outbound_proxy(new_gate, server, stack):
    proxy = stack.enter_context(ForwardProxy("password"))
    gate = new_gate(server.config(), server=f'outbound_proxy = "http://visto:password@{proxy.address}"')
    sign_in(gate)
    client = Client(gate.agent)
    client.until_offered("read")
    server.access = None
    assert not client.call("read").get("isError")
    assert server.grants == ["authorization_code", "refresh_token"]
    paths = ["/mcp", "/protected-resource", "/.well-known/oauth-authorization-server", "/registration", "/token"]
    assert server.ways == {(path, "1.1 proxy") for path in paths}


REFUSED = ["resource-mismatch", "metadata-issuer-mismatch"]
REFUSED += [f"iss-{fault}" for fault in ["supported-missing", "wrong-issuer", "unexpected", "normalized"]]
ENDINGS = dict.fromkeys(REFUSED, "The sign-in was refused.") | {"scope-retry-limit": "The operator gave up."}


@pytest.mark.parametrize(
    ("selection", "count"),
    [
        ("--suite auth", 14),
        ("--suite draft", 11),
        ("--suite backcompat", 2),
        ("--scenario auth/client-credentials-basic", 1),
    ],
)
def test_the_conformance_suites_scenarios_for_oauth_pass(tmp_path, selection, count):
    client = f"{sys.executable} -S {PEERS / 'gate_signing_in.py'}"
    suite = [ROOT / "node_modules/.bin/conformance", "client", "--command", client, "--timeout", "300000"]
    env = environment({"VISTO_BIN": str(BINARY)})
    done = subprocess.run([*suite, *selection.split(), "-o", tmp_path], env=env, capture_output=True, text=True)
    results = list(tmp_path.glob("auth/*/checks.json"))
    assert len(results) == count, done.stdout + done.stderr
    for file in results:
        scenario = file.parent.name.rsplit("-", 6)[0]
        printed = (file.parent / "stdout.txt").read_text() + (file.parent / "stderr.txt").read_text()
        assert ENDINGS.get(scenario, "The tool answered.") in printed, scenario
        assert not [check for check in json.loads(file.read_text()) if check["status"] in ("FAILURE", "WARNING")], (
            scenario
        )
