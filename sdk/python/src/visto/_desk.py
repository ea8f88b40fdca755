"""What a model may do with requests, in any framework: propose, look up and revise. It never sends or decides."""

import json
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from . import _json
from . import _operations as operations
from ._errors import NotFound, StaleDigest, Unauthenticated, VistoError
from ._transport import Transport
from ._types import Request, Route

Context = TypeVar("Context")
Setting: TypeAlias = str | Callable[[Context], str | None] | None

_NEXT = {
    "draft": "Nobody has been asked yet. Find out the missing fields, then call revise_request.",
    "pending": "A person will decide, which may take hours. Nothing is done yet. Say so and carry on; do not poll.",
    "changes_requested": "The reviewer wants changes. Follow the comment, then call revise_request.",
    "approved": "Approved, but not carried out yet.",
    "sending": "Approved, and being carried out.",
    "sent": "Approved and carried out. Do not propose it again.",
    "failed": "Approved, but it could not be carried out.",
    "unknown": "It may or may not have been carried out. A person will check. Do not propose it again.",
    "rejected": "Rejected, and nothing was done. Do not propose it again.",
    "expired": "The deadline passed, and nothing was done.",
    "withdrawn": "Withdrawn, and nothing was done.",
}
_ID = {"request_id": {"type": "string", "description": "The request_id that an earlier tool call returned"}}
_REVISION = {
    "revision": {"type": "integer", "description": "The revision that this one replaces"},
    "content": {"type": "object", "description": "All of the action's fields, not only those that change"},
}

STATUS, REVISE = "request_status", "revise_request"
# For each of the tools that every agent gets, its description and its arguments.
_OWN = {
    STATUS: ("Look up an earlier request: its status and the reviewer's comment.", _ID),
    REVISE: ("Correct or complete an earlier request, for a person to decide afresh.", _ID | _REVISION),
}


@dataclass(frozen=True)
class Desk:
    """The application's settings, which the model never chooses. `context` is whatever its framework gives a tool.

    A model reaches only the requests of its own thread and scope, and of `actions` if that is set.
    """

    actions: Collection[str] | None
    thread: Setting[Any]
    scope: Setting[Any]
    permission: Setting[Any]
    requested_by: Setting[Any]
    expires_in: int | None

    async def propose(
        self, gate: Transport, context: Any, action: str, arguments: str, route: Route | None = None
    ) -> Request:
        thread = _read(self.thread, context)
        if thread is None and route is not None:
            raise ValueError("The run names no thread, so an outcome would have no conversation to come back to.")
        return await operations.propose(
            gate,
            action,
            _parse(arguments),
            scope=_read(self.scope, context),
            permission=_read(self.permission, context),
            requested_by=_read(self.requested_by, context),
            expires_in=self.expires_in,
            continuation=None if thread is None else {**(route or {}), "thread": thread},
        )

    async def use(self, gate: Transport, context: Any, tool: str, arguments: str) -> Request:
        """Carry out a call of one of `own_tools`."""
        given = _parse(arguments)
        if tool == STATUS:
            return await self._find(gate, context, given)
        revision, content = _argument(given, "revision", int), _argument(given, "content", dict)
        request = await self._find(gate, context, given)
        if request.revision != revision:
            raise StaleDigest(f"The request is now at revision {request.revision}. Call request_status first.")
        return await operations.revise(gate, request, content)

    async def _find(self, gate: Transport, context: Any, arguments: dict[str, Any]) -> Request:
        request_id = _argument(arguments, "request_id", str)
        thread, scope = _read(self.thread, context), _read(self.scope, context)
        try:
            request = await operations.get(gate, request_id)
        except (NotFound, ValueError):
            pass
        else:
            # One key serves every conversation, so the gate cannot keep them apart.
            is_offered = self.actions is None or request.action in self.actions
            if is_offered and scope in (None, request.scope) and await is_in(gate, request, thread):
                return request
        raise NotFound("This conversation has no such request.")


async def is_in(gate: Transport, request: Request, thread: str | None) -> bool:
    """Whether that thread proposed the request."""
    if request.continuation is None or request.erased_at is None:
        return thread == (request.continuation.thread if request.continuation else None)
    # Erasure leaves only a hash of the thread, by which a list still finds the request.
    cursor = None
    while thread is not None:
        page = await operations.list_requests(gate, thread=thread, action=request.action, cursor=cursor)
        if any(item.id == request.id for item in page.items):
            return True
        if (cursor := page.next_cursor) is None:
            break
    return False


def own_tools() -> list[tuple[str, str, dict[str, Any]]]:
    """The name, description and JSON Schema of the tools that look up and revise."""
    closed = {"type": "object", "additionalProperties": False}
    return [
        (name, text, plain({**closed, "properties": fields, "required": list(fields)}))
        for name, (text, fields) in _OWN.items()
    ]


async def answer(call: Awaitable[Request]) -> str:
    """What the model is told of a call: the request, or why the gate refused."""
    try:
        return view(await call)
    except Unauthenticated:
        raise  # Only the operator can mend this, so it fails the run.
    except VistoError as error:
        return _json.dumps({"error": error.code, "detail": error.detail})


def view(request: Request) -> str:
    fields = {
        "status": request.state,
        "request_id": request.id,
        "revision": request.revision,
        "missing": request.missing,
        "comment": request.comment,
        "edited_by_reviewer": request.edited_by is not None,
        "erased": request.erased_at is not None,
        "content": request.content if request.edited_by or "revise" in request.can else None,
        "facts": request.facts,
        "result": request.delivery.response if request.state in ("sent", "failed") else None,
        "next": _NEXT.get(request.state),
    }
    return _json.dumps({name: value for name, value in fields.items() if value})


def plain(value: Mapping[str, Any]) -> dict[str, Any]:
    """With floats, since the frameworks cannot write a `Decimal`. It only guides the model; the gate is exact."""
    return dict(json.loads(_json.dumps(value)))


class _BadArguments(VistoError):
    code = "invalid"


def _parse(arguments: str) -> dict[str, Any]:
    try:
        parsed = _json.loads(arguments or "{}")
    except ValueError as error:
        raise _BadArguments(f"The arguments are not valid JSON: {error}") from error
    if not isinstance(parsed, dict):
        raise _BadArguments("The arguments must be a JSON object.")
    return parsed


def _argument(arguments: dict[str, Any], name: str, kind: type) -> Any:
    if type(arguments.get(name)) is not kind:
        raise _BadArguments(f"`{name}` must be a JSON {(_ID | _REVISION)[name]['type']}.")
    return arguments[name]


def _read(setting: Setting[Any], context: Any) -> str | None:
    return setting(context) if callable(setting) else setting
