"""Tools for the OpenAI Agents SDK that propose and return at once. None of them sends or decides."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from agents import FunctionTool, RunContextWrapper, Tool

from . import _json
from ._client import AsyncClient, Client
from ._errors import NotFound, StaleDigest, Unauthenticated, VistoError
from ._types import Action, Page, Request

__all__ = ["approval_tools"]

Context = RunContextWrapper[Any]
Setting = str | Callable[[Context], str] | None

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


def approval_tools(
    client: Client | AsyncClient,
    actions: Iterable[Action],
    *,
    thread: Setting = None,
    scope: Setting = None,
    permission: Setting = None,
    requested_by: Setting = None,
    expires_in: int | None = None,
) -> list[Tool]:
    """A tool for each of `actions` (from `client.actions()`), plus `request_status` and `revise_request`.

    Your code chooses the settings, never the model: each is a string, or a function of the run's context.
    With `thread`, outcomes come back as continuations. The status and revise tools reach only requests of
    these actions with the same `thread` and `scope`.
    """
    actions = list(actions)
    names = {action.name for action in actions}
    if clash := names & {"request_status", "revise_request"}:
        raise ValueError(f"The action `{clash.pop()}` has the name of a built-in tool. Rename it, or leave it out.")
    taken = names | {"request_status", "revise_request"}
    desk = _Desk(client, names, thread, scope, permission, requested_by, expires_in)
    note = "This only asks a person for approval, and returns at once with the request's status."
    return [
        *(
            _tool(
                _tool_name(one.name, taken), f"{one.description or one.name}\n\n{note}", one.schema, desk.proposer(one)
            )
            for one in actions
        ),
        _tool(
            "request_status",
            "Look up an earlier request: its status and the reviewer's comment.",
            _object(_ID),
            desk.status,
        ),
        _tool(
            "revise_request",
            "Correct or complete an earlier request, for a person to decide afresh.",
            _object(_ID | _REVISION),
            desk.revise,
        ),
    ]


Run = Callable[[Context, dict[str, Any]], Awaitable[Request]]


@dataclass(frozen=True)
class _Desk:
    client: Client | AsyncClient
    names: set[str]
    thread: Setting
    scope: Setting
    permission: Setting
    requested_by: Setting
    expires_in: int | None

    def proposer(self, action: Action) -> Run:
        async def propose(context: Context, content: dict[str, Any]) -> Request:
            thread = _read(self.thread, context)
            return await self._call(
                self.client.propose,
                action.name,
                content,
                scope=_read(self.scope, context),
                permission=_read(self.permission, context),
                requested_by=_read(self.requested_by, context),
                expires_in=self.expires_in,
                continuation=None if thread is None else {"thread": thread},
            )

        return propose

    async def status(self, context: Context, arguments: dict[str, Any]) -> Request:
        request_id = _argument(arguments, "request_id", str)
        thread, scope = _read(self.thread, context), _read(self.scope, context)
        try:
            request = await self._call(self.client.get, request_id)
        except (NotFound, ValueError):
            pass
        else:
            # One key serves every conversation, so the gate cannot keep them apart.
            if request.action in self.names and scope in (None, request.scope) and await self._is_in(request, thread):
                return request
        raise NotFound("This conversation has no such request.")

    async def _is_in(self, request: Request, thread: str | None) -> bool:
        if request.continuation is None or request.erased_at is None:
            return thread == (request.continuation.thread if request.continuation else None)
        # Erasure leaves only a hash of the thread, by which a list still finds the request.
        cursor = None
        while thread is not None:
            page: Page = await self._any(self.client.list, thread=thread, action=request.action, cursor=cursor)
            if any(item.id == request.id for item in page.items):
                return True
            if (cursor := page.next_cursor) is None:
                break
        return False

    async def revise(self, context: Context, arguments: dict[str, Any]) -> Request:
        revision, content = _argument(arguments, "revision", int), _argument(arguments, "content", dict)
        request = await self.status(context, arguments)
        if request.revision != revision:
            raise StaleDigest(f"The request is now at revision {request.revision}. Call request_status first.")
        return await self._call(self.client.revise, request, content)

    async def _call(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Request:
        request: Request = await self._any(method, *args, **kwargs)
        return request

    async def _any(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        is_async = isinstance(self.client, AsyncClient)
        return await (method(*args, **kwargs) if is_async else asyncio.to_thread(method, *args, **kwargs))


class _BadArguments(VistoError):
    code = "invalid"


def _tool_name(action: str, taken: set[str]) -> str:
    """OpenAI refuses a dot in a tool's name. A number keeps the new name apart from those that are `taken`."""
    if "." not in action:
        return action
    name = plain = action.replace(".", "_")
    number = 1
    while name in taken:
        number += 1
        name = f"{plain[:60]}_{number}"
    taken.add(name)
    return name


def _tool(name: str, description: str, schema: Mapping[str, Any], run: Run) -> FunctionTool:
    async def invoke(context: Context, arguments: str) -> str:
        try:
            return _json.dumps(_view(await run(context, _parse(arguments))))
        except Unauthenticated:
            raise  # Only the operator can mend this, so it fails the run.
        except VistoError as error:
            return _json.dumps({"error": error.code, "detail": error.detail})

    # Strict mode would force the model to invent a value for every field, where it should leave one out.
    return FunctionTool(name, description, {"properties": {}, **_plain(schema)}, invoke, strict_json_schema=False)


def _view(request: Request) -> dict[str, Any]:
    view = {
        "status": request.state,
        "request_id": request.id,
        "revision": request.revision,
        "missing": request.missing,
        "comment": request.comment,
        "edited_by_reviewer": request.edited_by is not None,
        "erased": request.erased_at is not None,
        "content": request.content if request.edited_by or "revise" in request.can else None,
        "facts": request.facts,
        "next": _NEXT.get(request.state),
    }
    return {name: value for name, value in view.items() if value}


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


def _read(setting: Setting, context: Context) -> str | None:
    return setting(context) if callable(setting) else setting


def _object(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _plain(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The framework cannot write a `Decimal`. A schema's bounds only guide the model; the gate checks exactly."""
    return dict(json.loads(_json.dumps(schema)))
