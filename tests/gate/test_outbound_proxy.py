"""`server.outbound_proxy` carries all outgoing HTTP, except to the hosts listed."""

import json
import signal
from base64 import b64encode, urlsafe_b64encode

import pytest

from cards.relay import Relay
from flows.support import SECRET, identity, token
from harness.api import Caller
from harness.browser import Browser
from harness.certificates import Authority
from harness.forward_proxy import ForwardProxy
from harness.gate import visto
from harness.oauth import Provider
from harness.offers import action, approved, by_http, http_destination, offer, order_of
from harness.receiver import Answer, Receiver
from harness.waiting import eventually

PASSWORD = "p@ss/word of the proxy"
EVERYTHING = """
[destinations.tools]
type = "mcp"
url = "BASE/mcp"
tools = { permission = "approve" }

[channels.slack]
type = "slack"
bot_token = "xoxb-1"
app_token = "xapp-1"
channel = "C1"
api_url = "BASE/slack"

[channels.telegram]
type = "telegram"
bot_token = "1:token"
direct = true
api_url = "BASE/telegram"

[identity.oidc.work]
issuer = "BASE/oidc"
client_id = "visto"

[[identity.jwt]]
issuer = "app"
audience = "staff"
jwks_url = "BASE/keys"
grants_claim = "grants"
"""


@pytest.fixture
def proxy(stack):
    return stack.enter_context(ForwardProxy(PASSWORD))


def behind(proxy, more=""):
    return {"server": f'outbound_proxy = "http://visto:${{P}}@{proxy.address}"\n{more}', "env": {"P": PASSWORD}}


def test_every_kind_of_call_goes_through_the_proxy(new_gate, proxy, stack, tmp_path):
    authority = Authority(tmp_path)
    plain, secure = stack.enter_context(Receiver()), stack.enter_context(Receiver(authority.server_context()))
    plain.script("apps.connections.open", Answer(body={"ok": True, "url": f"ws://127.0.0.1:{plain.port}/socket"}))
    plain.script("/socket", Answer(503, headers={"Connection": "close"}))
    vault = http_destination("vault", secure.url, f'ca_file = "{authority.file}"') + action("send_securely", "vault")
    provider, relay = Provider(plain), Relay(plain)
    config = by_http(plain.url, provider.table()) + vault + EVERYTHING.replace("BASE", plain.url)
    config += relay.channel() + action("announce", None, 'notify = ["team"]')
    gate = new_gate(config + identity(secret=SECRET, grants_url=f"{plain.url}/grants"), **behind(proxy))

    agent = gate.add_agent("--callback", f"{plain.url}/hook")
    gate.reviewer.approve(agent.propose("send_offer", offer(), continuation={"url": f"{plain.url}/hook"}))
    Browser(gate.url).open("/oidc/work")
    parts = [{"alg": "RS256"}, {"iss": "app"}, {}]
    unsigned = ".".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
    for bearer in [unsigned, token()]:
        Caller(gate.url, bearer).call("GET", "/v1/requests")
    agent.propose("announce", offer())
    for path in [provider.path, relay.path, "/grants"]:
        plain.wait_for(path)
    for path in ["/offers/", "/hook", "/mcp", "/slack/", "/socket", "/telegram/", "/oidc/", "/keys"]:
        plain.wait_for(path)
    assert {(entry.headers["Via"], entry.headers["Proxy-Authorization"]) for entry in plain.ledger} == {
        ("1.1 proxy", None)
    }

    gate.agent.until(approved(gate, action="send_securely"), "sent")
    assert f"127.0.0.1:{secure.port}" in proxy.targets
    assert [entry.headers["Proxy-Authorization"] for entry in secure.ledger] == [None]


def test_a_proxy_that_refuses_loses_nothing_and_a_listed_host_is_reached_without_it(new_gate, proxy, receiver):
    proxy.password = "changed"
    gate = new_gate(by_http(receiver.url), **behind(proxy, 'no_proxy = ["*.example.com"]'))
    request = approved(gate)
    delivery = eventually(lambda: (delivery := gate.agent.read(request)["delivery"])["status"] and delivery)
    assert (delivery["status"], delivery["in_doubt"]) == (407, False)
    assert delivery["error"].startswith("The proxy answered 407")
    assert "You sent Basic" in delivery["response"]
    assert b64encode(f"visto:{PASSWORD}".encode()).decode() not in delivery["response"]

    gate.server = gate.server.replace("*.example.com", "127.0.0.0/8")
    gate.configure().process.send_signal(signal.SIGHUP)
    gate.agent.until(request, "sent")
    [entry] = receiver.received(order_of(request))
    assert (entry.headers["Via"], entry.headers["Proxy-Authorization"], proxy.targets) == (None, None, [])


def test_a_mistake_is_named_without_the_password(tmp_path):
    for settings, key in [
        ('outbound_proxy = "socks5://visto:marker@proxy.example.com"', "outbound_proxy"),
        ('outbound_proxy = "proxy.example.com:3128"', "outbound_proxy"),
        ('outbound_proxy = "http://proxy.example.com"\nno_proxy = ["https://crm.example.com"]', "no_proxy"),
        ('no_proxy = ["crm.example.com"]', "no_proxy"),
    ]:
        (tmp_path / "visto.toml").write_text(f"[server]\n{settings}")
        error = visto("check", cwd=tmp_path, fails=True).stderr
        assert (f"`server.{key}`" in error, "marker" in error) == (True, False), error
