"""Pushed continuations, signed as Standard Webhooks."""

from collections.abc import Mapping

from standardwebhooks import Webhook, WebhookVerificationError

from . import _json
from ._errors import BadWebhook
from ._types import Continuation, load


def verify_webhook(secret: str, body: bytes | str, headers: Mapping[str, str]) -> Continuation:
    """Check the signature and its age (five minutes at most), and return the continuation. Raises `BadWebhook`.

    `body` is the raw body, not parsed and written again. `secret` is the agent's `webhook_secret`.
    """
    if not secret.removeprefix("whsec_"):
        raise ValueError("The webhook secret is empty.")
    webhook = Webhook(secret)
    try:
        webhook.verify(body, dict(headers), json_parse=False)
        match _json.loads(body):
            case {"type": "continuation", "data": dict(data)}:
                return load(Continuation, data)
    except (WebhookVerificationError, ValueError) as error:
        raise BadWebhook(f"The webhook does not verify: {error}") from error
    raise BadWebhook("The webhook is signed, but is not a continuation.")
