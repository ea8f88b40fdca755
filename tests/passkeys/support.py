"""The set-up that the tests of passkeys share."""

from flows.support import SECRET, identity
from harness.names import unique
from harness.offers import http_destination, types_of

NEEDED = "It needs your passkey"
LARGE = '{ when = "amount > vars.large", then = "require", passkey = true }'


def payment(name, settings):
    return f"""
[actions.{name}]
permission = "approve"
fields = {{ amount = {{ type = "integer", editable = true }}, order = {{ type = "string" }} }}
send = {{ via = "bank", path = "/pay/{{{{ order }}}}" }}
{settings}
"""


def set_up(receiver):
    small = '{ when = "amount < 10", then = "approve" }'
    finance = '{ when = "amount > 1000", then = "require", permission = "finance", passkey = true }'
    return (
        "[vars]\nlarge = 1000\n"
        + http_destination("bank", receiver.url)
        + payment("wire", f"passkey = true\nallow_delegation = true\nstanding = {{}}\nrules = [{small}]")
        + payment("refund", f"batch = true\nstanding = {{}}\nrules = [{small}, {LARGE}]")
        + payment("invest", f"rules = [{finance}]")
        + payment("wire_by_two", "passkey = true\napprovals = 2")
        + identity(secret=SECRET, grants_claim="app_metadata.grants", sign_in_url="https://app.example.com/visto")
    )


def propose(gate, action="wire", amount=5000, **more):
    return gate.agent.propose(action, {"amount": amount, "order": unique("order-")}, **more)


def assert_refused(page, words=NEEDED):
    assert (page.status, words in page.text) == (403, True), page.text


def assert_untouched(gate, request):
    now = gate.agent.read(request)
    assert (now["state"], now["digest"], now["decisions"]) == ("pending", request["digest"], [])
    assert set(types_of(gate.agent.events(request))) <= {"proposed", "decision_refused"}
