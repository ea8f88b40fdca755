"""Tools for the OpenAI Agents SDK that propose and return at once. None of them sends or decides."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from agents import FunctionTool, RunContextWrapper, Tool

from . import _desk
from ._client import AsyncClient, Client
from ._transport import Transport
from ._types import Action, Request

__all__ = ["approval_tools"]

Context = RunContextWrapper[Any]
Setting = _desk.Setting[Context]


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
    desk, gate = _desk.Desk(names, thread, scope, permission, requested_by, expires_in), client._gate.suspending()
    note = "This only asks a person for approval, and returns at once with the request's status."

    def tool(name: str, description: str, schema: Mapping[str, Any], run: _Run, subject: str) -> Tool:
        async def invoke(context: Context, arguments: str) -> str:
            return await _desk.answer(run(gate, context, subject, arguments))

        # Strict mode would force the model to invent a value for every field, where it should leave one out.
        schema = {"properties": {}, **_desk.plain(schema)}
        return FunctionTool(name, description, schema, invoke, strict_json_schema=False)

    return [
        *(
            tool(
                _tool_name(one.name, taken),
                f"{one.description or one.name}\n\n{note}",
                one.schema,
                desk.propose,
                one.name,
            )
            for one in actions
        ),
        *(tool(name, description, schema, desk.use, name) for name, description, schema in _desk.own_tools()),
    ]


_Run = Callable[[Transport, Context, str, str], Awaitable[Request]]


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
