"""The gate as the authorisation server of /mcp."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode, urlsplit

import pytest

from harness.api import Caller, http
from harness.browser import Browser
from harness.hosted import CALLBACK, Hosted, answer_of
from harness.mcp import OWN_TOOLS, PEERS, Client
from harness.names import unique

ADMINS = {}


@pytest.fixture
def gate(shared_gate, actions):
    return shared_gate(actions)


@pytest.fixture
def admin(gate):
    if gate not in ADMINS:
        ADMINS[gate] = gate.add_person("approve", admin=True)
    return ADMINS[gate]


@pytest.fixture
def browser(gate, admin):
    browser = gate.sign_in(admin)
    browser.client.follow_redirects = False
    return browser


@pytest.mark.parametrize("prefix", ["", "/visto"])
def test_the_official_client_finds_the_gate_and_acts_as_the_chosen_agent(new_gate, actions, prefix):
    gate = new_gate(actions, start=False)
    gate.url += prefix
    gate.server = f'public_url = "{gate.url}"'
    admin = gate.configure().start().add_person("approve", admin=True)
    agent, callback = gate.add_agent("--action", "note"), "http://127.0.0.1/callback"
    command = ["node", PEERS / "signing_in.mjs", f"{gate.url}/mcp?scope=north", callback]
    with subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        # The administrator is not signed in yet, and comes back to the consent.
        browser = Browser(gate.url)
        wanted = urlsplit(client.stdout.readline().strip())
        assert browser.open(wanted.geturl()).status == 401
        link = f"{gate.link(admin)}?{urlencode({'next': f'/oauth/authorize?{wanted.query}'})}"
        page = browser.open(link).form().submit()
        assert "a program on this device" in page.text
        browser.client.follow_redirects = False
        printed, _ = client.communicate(answer_of(page.form("Allow").submit(agent=agent.name))["code"] + "\n", 90)
    assert set(json.loads(printed)) == OWN_TOOLS | {"note"}


@pytest.mark.both_databases
def test_a_token_proposes_at_mcp_and_does_nothing_else(gate, admin, browser):
    agent, hosted = gate.add_agent(), Hosted(gate)
    page = browser.open(hosted.address())
    assert "<b>Hosted</b>" in page.text
    assert "https://client.example" in page.text
    form = page.form("Allow")
    answer = answer_of(form.submit(agent=agent.name))
    assert answer_of(form.submit(agent=agent.name)) == answer
    assert (answer["own"], answer["state"], answer["iss"]) == ("1", "a b&c", gate.url)
    tokens = hosted.exchange(answer["code"])

    holder = Caller(gate.url, tokens["access_token"])
    request = Client(holder).request("note", text=unique())
    assert agent.state(request) == "pending"
    holder.approve(request, refused="unauthenticated")
    holder.get("/v1/requests", refused="unauthenticated")
    assert not hosted.works({"access_token": tokens["refresh_token"]})
    assert hosted.refresh({"refresh_token": tokens["access_token"]})["error"] == "invalid_grant"
    start, end, mac = tokens["access_token"].rsplit("_", 2)
    assert not hosted.works({"access_token": f"{start}_{int(end) + 1}_{mac}"})

    [listed] = [client for client in admin.get("/v1/clients")["items"] if client["agent"] == agent.name]
    assert (listed["origin"], listed["allowed_by"]) == ("https://client.example", admin.email)
    assert listed in gate.cli_json("agents", "clients")["items"]
    entry = next(entry for entry in admin.get("/v1/journal")["items"] if entry["subject"] == agent.name)
    assert (entry["type"], entry["actor"]) == ("client_connected", admin.email)
    assert tokens["access_token"] not in gate.log
    gate.reviewer.get("/v1/clients", refused="forbidden")


def test_only_an_administrator_consents_and_only_from_the_page(gate, browser):
    hosted = Hosted(gate)
    assert gate.sign_in(gate.reviewer).open(hosted.address()).status == 403
    agent, page = gate.agent, browser.open(hosted.address())
    assert page.form("Allow").submit(agent=agent.name, csrf="x").status == 403
    assert "Choose one of the agents" in page.form("Allow").submit(agent="nobody").text
    denied = answer_of(page.form("Deny").submit(agent=agent.name))
    assert (denied["error"], "code" in denied) == ("access_denied", False)


def test_a_bad_request_for_consent_gets_no_code(gate, browser):
    hosted = Hosted(gate)
    strange = [
        {"redirect_uri": uri} for uri in ["https://client.example/other", "https://client.example:8443/callback?own=1"]
    ]
    for changes in [*strange, {"client_id": hosted.id[:-2]}, {"client_id": ""}]:
        page = browser.open(hosted.address(**changes))
        assert (page.status, "cannot be connected" in page.text) == (422, True)
    for changes, error in [
        ({"code_challenge": ""}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ]:
        assert answer_of(browser.open(hosted.address(**changes)))["error"] == error
    for uris in [[], ["http://client.example/"], ["javascript:void(0)"], [f"{CALLBACK}#a"], [7], CALLBACK]:
        assert Hosted(gate, redirect_uris=uris).registered["error"] == "invalid_redirect_uri"
    local = Hosted(gate, redirect_uris=["http://localhost:1/back"])
    assert local.code(browser, gate.agent, redirect_uri="http://localhost:2/back")


@pytest.mark.both_databases
def test_a_code_is_good_once_and_for_its_own_client(gate, browser):
    agent, hosted = gate.agent, Hosted(gate, token_endpoint_auth_method="client_secret_basic")
    code, auth = hosted.code(browser, agent), (hosted.id, hosted.registered["client_secret"])
    assert hosted.exchange(code)["error"] == "invalid_client"
    assert Hosted(gate).exchange(code)["error"] == "invalid_grant"
    for changes in [{"code_verifier": "w" * 50}, {"redirect_uri": "https://client.example/"}]:
        assert hosted.exchange(code, auth=auth, **changes)["error"] == "invalid_grant"
    tokens = hosted.exchange(code, auth=auth)
    assert hosted.works(tokens)
    assert hosted.exchange(code, client_secret=auth[1])["error"] == "invalid_grant"
    assert not hosted.works(tokens)


@pytest.mark.both_databases
def test_a_refresh_token_may_be_retried_but_an_old_one_ends_the_connection(gate, browser):
    agent, hosted = gate.agent, Hosted(gate)
    first = hosted.connect(browser, agent)
    second = hosted.refresh(first)
    assert hosted.refresh(first)["refresh_token"] == second["refresh_token"] != first["refresh_token"]
    third = hosted.refresh(second)
    assert hosted.works(third)
    assert hosted.refresh(first)["error"] == "invalid_grant"
    assert not hosted.works(third)


@pytest.mark.parametrize("way", ["page", "api", "command", "revoke", "rotate", "remove"])
def test_access_ends_at_once(gate, admin, browser, way):
    agent, hosted = gate.add_agent(), Hosted(gate)
    tokens = hosted.connect(browser, agent)
    [own] = [client["id"] for client in admin.get("/v1/clients")["items"] if client["agent"] == agent.name]
    match way:
        case "page":
            forms = browser.open("/admin/agents").forms("Disconnect")
            next(form for form in forms if form.fields["client"] == own).submit()
        case "api":
            admin.call("POST", f"/v1/clients/{own}/disconnect")
        case "command":
            gate.cli("agents", "disconnect", own)
        case "revoke":
            http.post(hosted.server["revocation_endpoint"], data={"token": tokens["refresh_token"]})
        case "rotate":
            gate.cli("agents", "rotate", agent.name, "--overlap", "1h")
            assert hosted.works(tokens)
            gate.cli("agents", "rotate", agent.name)
        case "remove":
            gate.cli("agents", "remove", agent.name)
    assert not hosted.works(tokens)
    assert hosted.refresh(tokens)["error"] == "invalid_grant"
    assert own not in [client["id"] for client in admin.get("/v1/clients")["items"]]


def test_a_client_may_name_itself_by_the_url_of_its_metadata(gate, browser, new_gate, stack):
    asked = []

    class Document(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"client_id": url, "client_name": "Named", "redirect_uris": [CALLBACK]}).encode()
            )

    server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Document))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    agent, hosted = gate.agent, Hosted(gate)
    hosted.id = url = f"http://127.0.0.1:{server.server_port}/client.json"

    # Nothing is fetched for a stranger, and a gate that others reach fetches nothing private.
    Browser(gate.url).open(hosted.address())
    public = new_gate("", server='public_url = "http://visto.example"')
    outside, link = Browser(public.url), urlsplit(public.link(public.add_person(admin=True))).path
    outside.open(link).form().submit()
    assert "not a public address" in outside.open(hosted.address().removeprefix(gate.url)).text
    assert asked == []

    assert browser.open(hosted.address(client_id=f"{url}?other")).status == 422
    assert hosted.works(hosted.connect(browser, agent))
