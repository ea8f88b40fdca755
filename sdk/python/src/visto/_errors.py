"""One exception for each of the gate's error codes, and those that your own code raises to signal a result."""

from collections.abc import Sequence
from typing import Any

from ._types import FieldError, State


class VistoError(Exception):
    """The base of everything that the SDK raises about the gate. `detail` says what to do."""

    code = "unexpected"

    def __init__(
        self,
        detail: str,
        *,
        status: int | None = None,
        state: State | None = None,
        errors: Sequence[FieldError] = (),
        retry_after: float | None = None,
        request: str | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.state = state
        self.errors = list(errors)
        self.retry_after = retry_after
        self.request = request


class AwaitingApproval(VistoError):
    """202: the change widens access, and waits for a second administrator. `request` is the id of its request.

    What it takes away is in force. Once it is approved, repeat a call that gives a key to get that key.
    """

    code = "awaiting_approval"


class Malformed(VistoError):
    """400: the body is not JSON, or is too deep."""

    code = "malformed"


class Unauthenticated(VistoError):
    """401: the key or token is missing, wrong or expired."""

    code = "unauthenticated"


class Forbidden(VistoError):
    """403: the caller may not do this."""

    code = "forbidden"


class NotFound(VistoError):
    """404: there is no such thing, or the caller may not see it."""

    code = "not_found"


class Conflict(VistoError):
    """The base of the 409 errors. `state` is the request's state."""


class Expired(Conflict):
    """The deadline has passed."""

    code = "expired"


class StaleDigest(Conflict):
    """The request has a newer revision."""

    code = "stale_digest"


class WrongState(Conflict):
    """The request's state does not allow this."""

    code = "wrong_state"


class KeyConflict(Conflict):
    """The key already names a request with other content."""

    code = "key_conflict"


class LeaseLost(Conflict):
    """The claim or the lease has ended."""

    code = "lease_lost"


class Paused(Conflict):
    """A pause holds the request. Its `outcome` is `approved` again when that ends."""

    code = "paused"


class TooLarge(VistoError):
    """413: the body or the file is over the limit."""

    code = "too_large"


class Invalid(VistoError):
    """422: `errors` names every bad field."""

    code = "invalid"


class RateLimited(VistoError):
    """429, after the retries. `retry_after` is in seconds."""

    code = "rate_limited"


class Unavailable(VistoError):
    """503 or no answer, after the retries. A write may have happened; repeating it is safe."""

    code = "unavailable"


class BadWebhook(VistoError):
    """The webhook is not a recent continuation signed with this agent's secret."""

    code = "bad_webhook"


class Unreported(VistoError):
    """The guarded code ran and returned `value`, but the gate has not recorded that. Do not run it again.

    `client.report(request_id, claim_id, "sent")` settles the request later.
    """

    code = "unreported"
    request_id: str
    claim_id: str
    value: Any


class NothingDone(Exception):
    """Raise this in guarded code that is sure it had no effect. The request becomes `failed`, not `unknown`."""


class NoBranch(Exception):
    """Raise this in a continuation's handler when the flow no longer has that step."""


_KINDS = [*VistoError.__subclasses__(), *Conflict.__subclasses__()]
BY_CODE = {kind.code: kind for kind in _KINDS if kind is not Conflict}
