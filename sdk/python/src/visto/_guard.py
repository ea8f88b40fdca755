"""Claim, act once, report. Only the gate's answer to a fresh claim id ever lets the code run."""

import logging
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any, Literal, TypeVar

from . import _json
from . import _operations as operations
from ._errors import NothingDone, Unavailable, Unreported, VistoError
from ._transport import Transport
from ._types import Request

T = TypeVar("T")
log = logging.getLogger("visto")

# The gate keeps 64 KiB of a response, and a body over its limit would lose the result along with it.
_MOST_CHARACTERS = 65536


async def guard(gate: Transport, request: Request | str, act: Callable[[Request], Awaitable[T]], lease: int) -> T:
    if isinstance(request, str):
        request = await operations.get(gate, request)
    claim = Claim(gate, request, lease)
    claimed = await claim.take()
    try:
        value = await act(claimed)
    except Exception as error:
        await claim.report_failure(error)
        raise
    try:
        await claim.report("sent", _response(value))
    except VistoError as error:
        unreported = Unreported(f"The action of {request.id} was done, but reporting it failed: {error}")
        unreported.request_id, unreported.claim_id, unreported.value = request.id, claim.id, value
        raise unreported from error
    return value


class Claim:
    """One try at performing a request. If no result reaches the gate, it lapses and the request is `unknown`."""

    def __init__(self, gate: Transport, request: Request, lease: int) -> None:
        self.id = uuid.uuid4().hex
        self._gate, self._request, self._lease = gate, request, lease
        self._lapses = time.monotonic() + lease

    async def take(self) -> Request:
        return await operations.claim(self._gate, self._request, self.id, lease=self._lease)

    async def report(self, result: Literal["sent", "failed", "unknown"], response: str | None = None) -> None:
        """Keeps trying while the claim lasts, so that a restart of the gate leaves no doubt."""
        while True:
            try:
                await operations.report(self._gate, self._request, self.id, result, response=response)
                return
            except Unavailable:
                if time.monotonic() >= self._lapses:
                    raise
                await self._gate.sleep(1)

    async def report_failure(self, error: Exception) -> None:
        try:
            if isinstance(error, NothingDone):
                await self.report("failed", _response(str(error)))
            else:
                # Reviewers read this, and an exception's text may hold a credential.
                await self.report("unknown", type(error).__name__)
        except VistoError as refusal:
            log.warning("Could not report the failure of %s, so it will be `unknown`: %s", self._request.id, refusal)


def _response(value: Any) -> str | None:
    try:
        text = value if isinstance(value, str) else _json.dumps(value)
    except (TypeError, ValueError, RecursionError):
        return None
    return None if value is None else text[:_MOST_CHARACTERS].encode(errors="replace").decode()
