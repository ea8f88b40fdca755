"""Each recipe, from the page's own text, against a mock of its service on a good day and a bad one."""

import re
from decimal import Decimal
from urllib.parse import parse_qsl

import pytest

from harness.certificates import Authority
from harness.gate import ROOT
from harness.manual import FENCE, filled
from harness.oauth import CLIENT_ID, SECRET, Provider, TokenSmtp, service_account
from harness.receiver import CUT, Answer, Receiver

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Requiring AUTH")
SECTIONS = re.findall(
    r"^## ([^\n]*)(.*?)(?=^## |\Z)", (ROOT / "docs/guides/recipes.md").read_text(), re.DOTALL | re.MULTILINE
)
RECIPES = {title: FENCE.search(text)[2] for title, text in SECTIONS}
LETTER = {"to": "ana@example.com", "subject": "Your order", "text": "It is on its way."}


@pytest.fixture
def service(stack):
    return stack.enter_context(Receiver())


@pytest.fixture
def cook(new_gate):
    """Starts a gate on a recipe with the mock's addresses, and gives a function that sends some content to its end."""

    def cook(title, addresses, **env):
        gate = new_gate(filled(RECIPES[title], addresses), env=env)
        name, permission = re.search(r'\[actions\.(\w+)\]\npermission = "(.*)"', gate.config).groups()
        reviewer = gate.add_person(permission)
        return lambda content, state: gate.agent.until(reviewer.approve(gate.agent.propose(name, content)), state)

    return cook


def test_each_recipe_has_its_test():
    assert len(RECIPES) == len([name for name in globals() if name.startswith("test_")]) - 1


def test_stripe(cook, service):
    refunds = []

    def stripe(entry):
        assert entry.headers["Authorization"] == "Bearer sk_test_123456"
        account = entry.headers["Stripe-Account"]
        if entry.method == "GET":
            query = dict(parse_qsl(entry.path.partition("?")[2]))
            own = [it for it in refunds if (it["payment_intent"], it["account"]) == (query["payment_intent"], account)]
            return Answer(200, {"object": "list", "data": own[::-1][: int(query["limit"])]})
        form, final = dict(parse_qsl(entry.body.decode())), {"Stripe-Should-Retry": "false"}
        if form["amount"] == "9999":
            return Answer(400, {"error": {"type": "invalid_request_error"}}, final)
        refunds.append(form | {"id": "re_1", "account": account, "metadata": {"visto": form["metadata[visto]"]}})
        assert form["metadata[visto]"] == entry.key
        return Answer(500, {"error": {"type": "api_error"}}, final) if account else Answer(200, refunds[-1])

    service.script("/v1/refunds", stripe)
    send = cook("Stripe", {"https://api.stripe.com": service.url}, STRIPE_KEY="sk_test_123456")
    send({"payment": "pi_1", "amount": 1999}, "sent")
    send({"payment": "pi_1", "amount": 9999}, "failed")
    confirmed = send({"payment": "pi_2", "amount": 500, "account": "acct_1"}, "sent")["delivery"]
    assert (confirmed["attempts"], confirmed["confirmation"]["finding"]) == (1, "arrived")
    assert [(it["payment_intent"], it["amount"]) for it in refunds] == [("pi_1", "1999"), ("pi_2", "500")]


def test_paypal(cook, service):
    provider, refunds = Provider(service, "/v1/oauth2/token", more={"expires_in": 32400}), {}

    def paypal(entry):
        is_repeat = entry.headers["PayPal-Request-Id"] in refunds
        refunds[entry.headers["PayPal-Request-Id"]] = entry.json
        return CUT if "CUT" in entry.path and not is_repeat else Answer(201, {"id": "1JU", "status": "COMPLETED"})

    service.script("/v2/payments/captures/", provider.guard(paypal))
    send = cook("PayPal", {"https://api-m.paypal.com": service.url}, PAYPAL_ID=CLIENT_ID, PAYPAL_SECRET=SECRET)
    send({"capture": "2GG", "amount": Decimal("10.5")}, "sent")
    # The next day.
    provider.tokens.clear()
    send({"capture": "CUT", "amount": 3}, "sent")
    assert list(refunds.values()) == [{"amount": {"value": it, "currency_code": "EUR"}} for it in ("10.50", "3.00")]


def test_graphql(cook, service):
    answers = {
        'gid://1") {': ({"data": {"orderClose": {"order": {"id": "1"}, "userErrors": []}}}, "sent"),
        "closed": ({"data": {"orderClose": {"order": None, "userErrors": [{"message": "It is closed"}]}}}, "failed"),
        "malformed": ({"errors": [{"message": "Variable $id of type ID! was provided invalid value"}]}, "failed"),
    }
    service.script("/graphql", lambda entry: Answer(200, answers[entry.json["variables"]["id"]][0]))
    send = cook("A GraphQL API", {"https://shop.example.com": service.url}, SHOP_TOKEN="shop-token")
    for order, (_, state) in answers.items():
        send({"order": order}, state)
    [query] = {entry.json["query"] for entry in service.ledger}
    assert f'"{query}"' in RECIPES["A GraphQL API"]


def test_slack(cook, service):
    limited = Answer(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": 1})
    posted, refused = Answer(200, {"ok": True, "ts": "1.2"}), Answer(200, {"ok": False, "error": "not_in_channel"})
    service.script(
        "/api/chat.postMessage", limited, posted, refused, Answer(200, {"ok": False, "error": "fatal_error"})
    )
    send = cook("Slack's own API", {"https://slack.com": service.url}, SLACK_BOT_TOKEN="xoxb-123456")
    send({"text": "<!channel> Q&A"}, "sent")
    entry = service.ledger[-1]
    assert entry.json == {"channel": "C0123456789", "text": "&lt;!channel&gt; Q&amp;A", "unfurl_links": False}
    assert entry.headers["Content-Type"] == "application/json; charset=utf-8"
    send({"text": "Refused"}, "failed")
    send({"text": "It may have partly succeeded"}, "unknown")


def test_microsoft_365(cook, service, stack, tmp_path):
    provider, authority = Provider(service, "/contoso/oauth2/v2.0/token"), Authority(tmp_path)
    server = stack.enter_context(TokenSmtp(provider, tls_context=authority.server_context(), require_starttls=True))
    addresses = {
        "smtp.office365.com": f"127.0.0.1:{server.port}",
        "https://login.microsoftonline.com": service.url,
        'type = "smtp"': f'type = "smtp"\nca_file = "{authority.file}"',
    }
    send = cook("Microsoft 365 mail", addresses, TENANT_ID="contoso", CLIENT_ID=CLIENT_ID, CLIENT_SECRET=SECRET)
    server.script(LETTER["to"], rcpt=["432 4.3.2 Concurrent connections limit exceeded"])
    assert send(LETTER, "sent")["message"]["bcc"] == ["archive@example.com"]
    [mail] = server.ledger
    assert mail.envelope.rcpt_tos == [LETTER["to"], "archive@example.com"]
    assert b"archive" not in mail.envelope.original_content
    assert (server.users[0], provider.grants[0]["scope"]) == (
        "sales@example.com",
        "https://outlook.office365.com/.default",
    )


def test_google_workspace(cook, service, stack, tmp_path):
    provider, authority = Provider(service), Authority(tmp_path)
    server = stack.enter_context(TokenSmtp(provider, challenges=True, ssl_context=authority.server_context()))
    addresses = {
        "smtp.gmail.com": f"127.0.0.1:{server.port}",
        'type = "smtp"': f'type = "smtp"\nca_file = "{authority.file}"',
    }
    send = cook("Google Workspace mail", addresses, GOOGLE_KEY=service_account(provider.url))
    send(LETTER, "sent")
    provider.tokens.clear()
    send(LETTER | {"subject": "An hour later"}, "sent")
    assert [mail["Reply-To"] for mail in server.ledger] == ["help@example.com"] * 2
    assert [(it["sub"], it["scope"]) for it in provider.grants] == [
        ("sales@example.com", "https://mail.google.com/")
    ] * 2
