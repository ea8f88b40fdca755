import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from standardwebhooks import Webhook

import visto
from support import continued, http_server, recorded

SECRET = "whsec_YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh"
BODY = '{"type":"continuation","data":{"id":"con_1"}}'


def test_the_gates_pushes_verify_with_standardwebhooks_and_with_the_sdk(gate, reviewer, http):
    answers = [(200, b'{"messages":["Done."]}'), (500, b"")]
    with http_server(lambda call: answers.pop()) as callback:
        made = gate.add_agent(f"pushed-{uuid.uuid4().hex[:8]}", "--callback", f"{callback.url}/hooks")
        agent = visto.Client(gate.url, made["key"], http=http)
        with pytest.raises(visto.Invalid, match=r"continuation\.url"):
            agent.propose("anything", {}, continuation={"url": f"{callback.url}/hooks-elsewhere"})
        request = agent.propose("anything", {"é": Decimal("10.10")}, continuation={"url": f"{callback.url}/hooks/a"})
        reviewer.decide(request, "reject")
        continued(agent, request)

    assert len(callback.calls) == 2
    for call in callback.calls:
        assert Webhook(made["webhook_secret"]).verify(call.body, call.headers)["type"] == "continuation"
        continuation = visto.verify_webhook(made["webhook_secret"], call.body, call.headers)
        assert continuation.id == callback.calls[0].headers["webhook-id"]
        assert (continuation.outcome, str(continuation.request.content["é"])) == ("rejected", "10.10")
    assert recorded(agent, request) == ["Done."]


def signed(body=BODY, secret=SECRET, minutes=0):
    at = datetime.now(UTC) + timedelta(minutes=minutes)
    signature = Webhook(secret).sign("con_1", at, body)
    return {"Webhook-Id": "con_1", "Webhook-Timestamp": str(int(at.timestamp())), "Webhook-Signature": signature}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: (BODY + " ", signed()),
        lambda: (BODY, signed(secret="whsec_" + "YmJi" * 8)),
        lambda: (BODY, signed(minutes=-10)),
        lambda: (BODY, signed(minutes=10)),
        lambda: (BODY, {}),
        lambda: (BODY, signed() | {"Webhook-Id": "con_2"}),
        lambda: (BODY, signed() | {"Webhook-Signature": "é"}),
        lambda: (BODY, signed() | {"Webhook-Timestamp": "9" * 30}),
        lambda: (b"\xff", signed()),
        lambda: ("[]", signed("[]")),
    ],
)
def test_anything_else_is_a_bad_webhook(spoil):
    assert visto.verify_webhook(SECRET, BODY, signed()).id == "con_1"
    with pytest.raises(visto.BadWebhook):
        visto.verify_webhook(SECRET, *spoil())


def test_an_empty_secret_verifies_nothing():
    with pytest.raises(ValueError, match="empty"):
        visto.verify_webhook("", BODY, signed())
