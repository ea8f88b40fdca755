"""A gate in front of a payments API, and a caller of its proxy."""

import http.client
from urllib.parse import urlsplit

from harness.api import http as client
from harness.names import unique
from harness.tenants import ALLOW
from harness.waiting import eventually

SECRET = "sk_live_4eC39HqLyjWDarjtT1zdp7dc"


def set_up(receiver):
    return f"""{ALLOW}
[destinations.api]
type = "http"
url = "{receiver.url}/base?account=acct_1"
headers = {{ Authorization = "Bearer {SECRET}" }}
calls = {{ permission = "approve" }}
pass_through = ["GET /v1/charges/*", "POST /v1/search/*"]
forward_headers = ["Api-Version", "X-Api-Key", "if-match"]
hold = "0s"

[destinations.patient]
type = "http"
url = "{receiver.url}"
calls = {{ permission = "approve" }}
hold = "60s"

[destinations.own]
type = "http"
per_tenant = true
calls = {{ permission = "approve" }}
pass_through = ["GET /*"]
hold = "0s"

[actions.refund]
permission = "approve"
title = "Refund of {{{{ charge }}}}"
match = {{ via = "api", route = "POST /v1/charges/{{charge}}/refund" }}
standing = {{ same = ["charge"] }}
rules = [
  {{ when = "amount is defined and amount == 13", then = "reject", reason = "Not thirteen" }},
  {{ when = "amount < 20", then = "approve" }},
]

[actions.transfer]
permission = "approve"
title = "Transfer to {{{{ account }}}}"
reference = "account/{{{{ account }}}}"
match = {{ via = "api", route = "POST /v1/transfers" }}

[actions.secrets]
permission = "approve"
match = {{ via = "api", route = "GET /v1/charges/*/secret" }}
rules = [{{ when = "request.query.limit == 1 and request.headers['api-version'] == '7'", then = "approve" }}]

[actions.capture]
permission = "approve"
match = {{ via = "api", route = "POST /v1/charges/{{charge}}/capture" }}
fields.charge = {{ type = "string" }}
fields.amount = {{ type = "integer", unit = "EUR", scale = 2 }}
fields.order = {{ type = "string", optional = true }}
facts.charge = {{ via = "api", path = "/facts/{{{{ charge }}}}", fields.held = {{ from = "/held", type = "integer" }} }}
rules = [{{ when = "amount < facts.charge.held / 2", then = "approve" }}]
"""


class Sdk:
    """Calls below `/proxy/NAME` as a library would. `id` is in all of its paths, so the receiver can tell them."""

    def __init__(self, gate, agent=None, destination="api"):
        self.gate, self.agent, self.id = gate, agent or gate.agent, unique("ch_")
        self.base = f"{gate.url}/proxy/{destination}"

    def __call__(self, method="POST", path="/v1/things/{}", *, key=None, headers=None, **options):
        sent = {"Authorization": f"Bearer {self.agent.token}"} | ({"Idempotency-Key": key} if key else {})
        return client.request(method, self.base + path.format(self.id), headers=sent | (headers or {}), **options)

    def as_written(self, method, path, headers=None):
        """The status and the headers, for a path that no library has tidied."""
        url = urlsplit(self.base)
        connection = http.client.HTTPConnection(url.hostname, url.port, timeout=60)
        try:
            sent = {"Authorization": f"Bearer {self.agent.token}"} | (headers or {})
            connection.request(method, url.path + path.format(self.id), headers=sent)
            answer = connection.getresponse()
            return answer.status, answer.headers
        finally:
            connection.close()

    def request_of(self, answer):
        return self.agent.get(f"/v1/requests/{answer.headers['Visto-Request']}")

    def waiting(self, *arguments, **options):
        """Makes a call that must wait for a person, and gives its request."""
        answer = self(*arguments, **options)
        assert (answer.status_code, answer.headers.get("Visto-State")) == (409, "pending"), answer.text
        return self.request_of(answer)

    def answered(self, *arguments, **options):
        """Repeats a call until it is no longer on its way."""

        def check():
            answer = self(*arguments, **options)
            assert answer.headers.get("Visto-State") not in ("approved", "sending")
            return answer

        return eventually(check)

    def approved(self, *arguments, **options):
        """Makes a call, has it approved, and gives the answer to its repeat."""
        self.gate.reviewer.approve(self.waiting(*arguments, **options))
        return self.answered(*arguments, **options)


def problem_of(answer, status):
    """The proxy's own answer, which has its words where each library looks."""
    assert (answer.status_code, answer.headers["Content-Type"]) == (status, "application/json"), answer.text
    problem = answer.json()
    assert problem["error"] == {"type": "visto_error", "code": problem["code"], "message": problem["message"]}
    return problem
