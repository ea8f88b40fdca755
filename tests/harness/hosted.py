"""An MCP client that connects to the gate by OAuth. Its browser must not follow redirects."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlencode, urlsplit

from harness.api import Caller, http
from harness.mcp import Client

# Nothing goes there: the tests read the redirect and do not follow it.
CALLBACK = "https://client.example/callback?own=1"
VERIFIER = "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).rstrip(b"=").decode()


def answer_of(page):
    assert page.status == 303, page.text
    return dict(parse_qsl(urlsplit(page.response.headers["location"]).query))


class Hosted:
    """A client that has found the gate's endpoints and registered."""

    def __init__(self, gate, **metadata):
        self.gate = gate
        challenge = gate.stranger.call("POST", "/mcp", {}).headers["www-authenticate"]
        [issuer] = http.get(challenge.split('"')[1]).json()["authorization_servers"]
        self.server = http.get(f"{issuer}/.well-known/oauth-authorization-server").json()
        metadata = {"client_name": "<b>Hosted</b>", "redirect_uris": [CALLBACK]} | metadata
        self.registered = http.post(self.server["registration_endpoint"], json=metadata).json()
        self.id = self.registered.get("client_id")

    def address(self, **changes):
        query = {"response_type": "code", "client_id": self.id, "redirect_uri": CALLBACK, "state": "a b&c"}
        query |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256", "resource": f"{self.gate.url}/mcp"}
        return f"{self.server['authorization_endpoint']}?{urlencode(query | changes)}"

    def code(self, browser, agent, **changes):
        return answer_of(browser.open(self.address(**changes)).form("Allow").submit(agent=agent.name))["code"]

    def ask(self, auth=None, **form):
        return http.post(self.server["token_endpoint"], data={"client_id": self.id} | form, auth=auth).json()

    def exchange(self, code, **changes):
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER, "redirect_uri": CALLBACK}
        return self.ask(**form | changes)

    def refresh(self, tokens):
        return self.ask(grant_type="refresh_token", refresh_token=tokens["refresh_token"])

    def connect(self, browser, agent):
        return self.exchange(self.code(browser, agent))

    def works(self, tokens):
        status = Client(Caller(self.gate.url, tokens["access_token"])).post("tools/list").status_code
        assert status in (200, 401)
        return status == 200
