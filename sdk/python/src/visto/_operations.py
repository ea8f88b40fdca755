"""The gate's routes. Each function here is a method of both clients."""

import math
import mimetypes
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from ._errors import Unavailable
from ._transport import Transport, segment
from ._types import (
    Action,
    Content,
    Continuation,
    File,
    Join,
    NewToken,
    Page,
    Pause,
    PausePreview,
    Request,
    Resumed,
    Revision,
    Route,
    State,
    Token,
    Verdict,
    load,
)


def _path(request: Request | str) -> str:
    return "/v1/requests/" + segment(request if isinstance(request, str) else request.id)


def _pause_path(pause: Pause | str) -> str:
    return "/v1/pauses/" + segment(pause if isinstance(pause, str) else pause.id)


def _lease_path(continuation: Continuation) -> str:
    if continuation.lease_token is None:
        raise ValueError("A pushed continuation has no lease. Answer its webhook instead.")
    return "/v1/continuations/" + segment(continuation.id)


async def propose(
    gate: Transport,
    action: str,
    content: Content,
    *,
    key: str | None = None,
    title: str | None = None,
    summary: str | None = None,
    scope: str | None = None,
    permission: str | None = None,
    requested_by: str | None = None,
    expires_in: int | None = None,
    expires_at: datetime | None = None,
    continuation: Route | None = None,
    card_thread: str | None = None,
    join: Join | None = None,
) -> Request:
    """Propose an action and return at once, unless `join` has a `wait`. A repeat returns the earlier request."""
    if expires_at is not None and expires_at.utcoffset() is None:
        raise ValueError("`expires_at` needs a time zone.")
    body = {
        "action": action,
        "content": content,
        "key": key,
        "title": title,
        "summary": summary,
        "scope": scope,
        "permission": permission,
        "requested_by": requested_by,
        "expires_in": expires_in,
        "expires_at": expires_at,
        "continuation": continuation,
        "card_thread": card_thread,
        "join": join,
    }
    return load(Request, await gate.post("/v1/requests", body, wait=(join or {}).get("wait") or 0))


async def get(gate: Transport, request: Request | str) -> Request:
    """Read a request as it is now."""
    return load(Request, await gate.get(_path(request)))


async def revision(gate: Transport, request: Request | str, number: int) -> Revision:
    """Read one of a request's revisions. The first is 1."""
    return load(Revision, await gate.get(f"{_path(request)}/revisions/{number:d}"))


async def wait(gate: Transport, request: Request | str, *, timeout: float | None = None) -> Request:
    """Wait for an outcome, through restarts of the gate. After `timeout` seconds, `outcome` may still be None."""
    end = math.inf if timeout is None else time.monotonic() + timeout
    while True:
        seconds = math.ceil(min(max(end - time.monotonic(), 0), 30))
        try:
            current = load(Request, await gate.get(_path(request), query={"wait": seconds}, wait=seconds))
        except Unavailable:
            if time.monotonic() >= end:
                raise
            await gate.sleep(1)
            continue
        if current.outcome is not None or time.monotonic() >= end:
            return current


async def list_requests(
    gate: Transport,
    *,
    state: State | None = None,
    action: str | None = None,
    agent: str | None = None,
    scope: str | None = None,
    thread: str | None = None,
    reference: str | None = None,
    key: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> Page:
    """One page of requests, newest first. Pass its `next_cursor` as `cursor` for the next."""
    filters = {"state": state, "action": action, "scope": scope, "thread": thread, "reference": reference, "key": key}
    return load(
        Page, await gate.get("/v1/requests", query={**filters, "agent": agent, "limit": limit, "cursor": cursor})
    )


async def revise(
    gate: Transport,
    request: Request,
    content: Content,
    *,
    title: str | None = None,
    summary: str | None = None,
    expires_in: int | None = None,
) -> Request:
    """Replace the whole content of the revision that `request` shows. Earlier approvals are void."""
    body = {"digest": request.digest, "content": content, "title": title, "summary": summary, "expires_in": expires_in}
    return load(Request, await gate.post(_path(request) + "/revisions", body))


async def withdraw(gate: Transport, request: Request | str, *, reason: str | None = None) -> Request:
    """Take back a request that has not begun to go out."""
    return load(Request, await gate.post(_path(request) + "/withdraw", {"reason": reason}))


async def decide(
    gate: Transport,
    request: Request | str,
    verdict: Verdict,
    *,
    digest: str | None = None,
    comment: str | None = None,
    content: Content | None = None,
    standing_for: int | None = None,
    standing_max: int | None = None,
) -> Request:
    """As a person, decide on the revision that they saw: that of `request`, or `digest` if you give only an id.

    With the whole `content`, edit and approve in one step. With `standing_for`, the approval covers later requests like
    this one for so many seconds, up to `standing_max` of them.
    """
    if digest is None:
        if isinstance(request, str):
            raise ValueError("Give the `digest` of the revision that the person saw, or the request that they saw.")
        digest = request.digest
    if standing_for is None and standing_max is not None:
        raise ValueError("`standing_max` goes only with `standing_for`.")
    standing = None if standing_for is None else {"for": standing_for, "max": standing_max}
    body = {"verdict": verdict, "digest": digest, "comment": comment, "content": content, "standing": standing}
    return load(Request, await gate.post(_path(request) + "/decisions", body))


async def resolve(
    gate: Transport, request: Request, resolution: Literal["sent", "not_sent", "retry"], *, comment: str | None = None
) -> Request:
    """As a person, settle the attempt that `request` shows to be in doubt."""
    body = {"resolution": resolution, "attempt": request.delivery.attempts, "comment": comment}
    return load(Request, await gate.post(_path(request) + "/resolve", body))


async def replay(gate: Transport, request: Request | str) -> Request:
    """As a person, queue an abandoned continuation again."""
    return load(Request, await gate.post(_path(request) + "/replay", {}))


async def events(gate: Transport, request: Request | str) -> list[dict[str, Any]]:
    """The history, oldest first. Each event has `type`, `at`, `actor` and fields of its own."""
    return list((await gate.get(_path(request) + "/events"))["items"])


async def response(gate: Transport, request: Request | str) -> str:
    """All that is kept of the destination's answer. `delivery.response` has only its first 64 KiB."""
    return (await gate.send("GET", _path(request) + "/response")).text


async def receipt(gate: Transport, request: Request | str) -> str:
    """The signed receipt of a closed request, as a compact JWS."""
    return str((await gate.get(_path(request) + "/receipt"))["receipt"])


async def receipt_key(gate: Transport) -> str:
    """The public key that verifies receipts, in PEM form. After a key rotation, the retired keys follow it."""
    return str((await gate.get("/v1/receipt-key"))["public_key"])


async def actions(gate: Transport, *, scope: str | None = None) -> list[Action]:
    """The actions that the caller may use, each with a JSON Schema. `scope` adds those of its tenant."""
    return load(list[Action], (await gate.get("/v1/actions", query={"scope": scope}))["items"])


async def upload(gate: Transport, name: str, data: bytes, *, media_type: str | None = None) -> File:
    """Store a file of up to 20 MiB. The media type is guessed from `name` unless given."""
    if not isinstance(data, bytes):
        raise TypeError("`data` must be bytes, so that a retry can send them again.")
    media_type = media_type or mimetypes.guess_type(name)[0] or "application/octet-stream"
    return load(File, await gate.upload("/v1/files", {"name": name}, data, media_type))


async def download(gate: Transport, request: Request | str, file: File | str) -> bytes:
    """The bytes of one of a request's files."""
    file_id = file if isinstance(file, str) else file.id
    return (await gate.send("GET", f"{_path(request)}/files/{segment(file_id)}")).content


async def claim(gate: Transport, request: Request, claim_id: str, *, lease: int = 60) -> Request:
    """Take the sole right to perform an approved request. If this returns, go ahead. `guard` does it for you."""
    body = {"digest": request.digest, "claim_id": claim_id, "lease": lease}
    return load(Request, await gate.post(_path(request) + "/claim", body))


async def report(
    gate: Transport,
    request: Request | str,
    claim_id: str,
    result: Literal["sent", "failed", "unknown"],
    *,
    response: Any = None,
) -> Request:
    """Say what came of a claim."""
    body = {"claim_id": claim_id, "result": result, "response": response}
    return load(Request, await gate.post(_path(request) + "/result", body))


async def claim_continuations(gate: Transport, *, wait: int = 0, max: int = 1, lease: int = 60) -> list[Continuation]:
    """Lease up to `max` continuations, waiting up to `wait` seconds for one. `Worker` does it for you."""
    answer = await gate.post("/v1/continuations/claim", {"wait": wait, "max": max, "lease": lease}, wait=wait)
    return load(list[Continuation], answer["items"])


async def extend(gate: Transport, continuation: Continuation, *, lease: int = 60) -> None:
    """Hold a continuation for `lease` seconds from now."""
    await gate.post(_lease_path(continuation) + "/extend", {"lease_token": continuation.lease_token, "lease": lease})


async def complete(
    gate: Transport,
    continuation: Continuation,
    result: Literal["continued", "no_branch", "retry"] = "continued",
    *,
    messages: Sequence[str] | None = None,
) -> Request:
    """End the lease. `messages`, what the bot said on resuming, go into the request's history."""
    body = {"lease_token": continuation.lease_token, "result": result, "messages": messages}
    return load(Request, await gate.post(_lease_path(continuation) + "/complete", body))


async def pauses(gate: Transport) -> list[Pause]:
    """As an administrator, list the pauses in force, oldest first."""
    return load(list[Pause], (await gate.get("/v1/pauses"))["items"])


async def pause(
    gate: Transport,
    *,
    agent: str | None = None,
    action: str | None = None,
    destination: str | None = None,
    scope: str | None = None,
    all: bool = False,
    reason: str | None = None,
) -> Pause:
    """As an administrator, hold what fits all that you name. Once this returns, no attempt or claim of it begins."""
    body = {"agent": agent, "action": action, "destination": destination, "scope": scope, "all": all, "reason": reason}
    return load(Pause, await gate.post("/v1/pauses", body))


async def preview_resume(gate: Transport, pause: Pause | str) -> PausePreview:
    """What would go out if the pause ended now."""
    return load(PausePreview, await gate.get(_pause_path(pause)))


async def resume(
    gate: Transport,
    pause: PausePreview | Pause | str,
    *,
    reject: Sequence[str] = (),
    reject_all: bool = False,
    comment: str | None = None,
) -> Resumed:
    """Reject the requests with these ids, or all, and end the pause.

    Given a preview, it raises `StaleDigest` and does nothing if what would go out has changed since.
    """
    pause, seen = (pause.pause, pause.seen) if isinstance(pause, PausePreview) else (pause, None)
    body = {"reject": list(reject), "reject_all": reject_all, "comment": comment, "seen": seen}
    return load(Resumed, await gate.post(_pause_path(pause) + "/resume", body))


async def tokens(gate: Transport) -> list[Token]:
    """A person's own API tokens, oldest first."""
    return load(list[Token], (await gate.get("/v1/tokens"))["items"])


async def add_token(
    gate: Transport, label: str, *, expires_in: int | None = None, expires_at: datetime | None = None
) -> NewToken:
    """Make a token that acts as the caller. It is not retried, since each call makes another."""
    if expires_at is not None and expires_at.utcoffset() is None:
        raise ValueError("`expires_at` needs a time zone.")
    body = {"label": label, "expires_in": expires_in, "expires_at": expires_at}
    return load(NewToken, await gate.without_retries().post("/v1/tokens", body))


async def revoke_token(gate: Transport, token: Token | NewToken | str) -> None:
    """End one of the caller's tokens."""
    await gate.send("POST", f"/v1/tokens/{segment(token if isinstance(token, str) else token.id)}/revoke")
