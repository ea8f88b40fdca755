"""Every kind of URL that a tenant can give is kept from private addresses: when it is saved, and when it is used."""

import errno
import select
import socket

import pytest

from cards.relay import new_secret
from cards.support import warnings
from harness.names import unique
from harness.oauth import CLIENT_ID, SECRET
from harness.tenants import ALLOW, put
from harness.waiting import eventually
from operations.support import reload

# `localhost` then passes as a name, and 127.0.0.1, which it leads to, does not.
ONLY_IPV6 = '[tenants]\nallow_hosts = ["::1"]\n'


@pytest.fixture
def new_listener(stack):
    """Takes connections on 127.0.0.1 and never answers. The same port on ::1 is held, and refuses them."""

    def new_listener():
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        try:
            stack.enter_context(socket.socket(socket.AF_INET6)).bind(("::1", listener.getsockname()[1]))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return new_listener()
        return listener

    return new_listener


def settings(host, ports):
    def url(name, scheme="http"):
        return f"{scheme}://{host}:{ports[name]}"

    oauth = {"token_url": url("oauth"), "client_id": CLIENT_ID, "client_secret": SECRET}
    destinations = {
        "http": {"url": url("http")},
        "smtp": {"url": url("smtp", "smtp"), "from": "desk@example.com"},
        "mcp": {"url": url("mcp")},
        "oauth": {"type": "http", "url": url("api"), "oauth": oauth},
    }
    channels = {
        "slack": {"api_url": url("slack"), "bot_token": "xoxb-token", "signing_secret": "a-secret", "channel": "C0123"},
        "telegram": {"api_url": url("telegram"), "bot_token": "1:" + "a" * 36, "chat": -1},
        "email": {"url": url("email", "smtp"), "from": "desk@example.com"},
        "webhook": {"url": url("webhook"), "secret": new_secret()},
    }
    more = {"smtp": {"to": "a@example.com", "subject": "Hello", "text": "Hello"}, "mcp": {"tool": "write"}}
    actions = {
        f"by_{name}": {"permission": "approve", "send": {"via": name} | more.get(name, {})} for name in destinations
    }
    return {
        "destinations": {name: {"type": name} | table for name, table in destinations.items()},
        "channels": {name: {"type": name} | table for name, table in channels.items()},
        "actions": actions | {"ask": {"permission": "approve", "notify": list(channels)}},
    }


def test_an_unlisted_address_is_refused_when_saved_and_a_name_for_it_when_used(new_gate, new_listener):
    destinations, channels = ["http", "smtp", "mcp", "oauth"], ["slack", "telegram", "email", "webhook"]
    listeners = {name: new_listener() for name in [*destinations, *channels, "api"]}
    ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}

    def reached():
        return {name for name, listener in listeners.items() if select.select([listener], [], [], 0)[0]}

    gate = new_gate(ONLY_IPV6)
    admin, reviewer = gate.add_person(admin=True), gate.add_person("approve@north")
    by_address = settings("127.0.0.1", ports)
    # Its own URL passes, so that the token URL is judged.
    by_address["destinations"]["oauth"]["url"] = f"http://localhost:{ports['api']}"
    problem = put(admin, "north", by_address, refused="invalid")
    assert {error["field"] for error in problem["errors"] if "allow_hosts" in str(error)} == {
        *(f"destinations.{key}" for key in ("http.url", "smtp.url", "mcp.url", "oauth.oauth.token_url")),
        *(f"channels.{key}" for key in ("slack.api_url", "telegram.api_url", "email.url", "webhook.url")),
    }

    put(admin, "north", settings("localhost", ports))

    def use_all():
        gate.agent.propose("ask", {}, scope="north", key=unique())
        return [
            reviewer.approve(gate.agent.propose(f"by_{name}", {}, scope="north", key=unique())) for name in destinations
        ]

    families = {family for family, *_ in socket.getaddrinfo("localhost", None)}
    for request in use_all():
        error = eventually(lambda request=request: gate.agent.read(request)["delivery"]["error"])
        # Where `localhost` is ::1 too, that address is tried, and refuses.
        assert "`allow_hosts` does not list it" in error or socket.AF_INET6 in families
    browser = gate.sign_in(reviewer)
    eventually(lambda: all(name in warnings(browser) for name in channels))
    assert reached() == set()

    reload(gate, ALLOW)
    use_all()
    eventually(lambda: reached() == {*destinations, *channels})
