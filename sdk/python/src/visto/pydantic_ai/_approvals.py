"""The capability that turns deferred tool calls into requests, and answers them at once."""

import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from .. import _desk
from .._client import AsyncClient, Client
from .._types import Request, Route

Context = RunContext[Any]
Setting = _desk.Setting[Context]


class Approvals(AbstractCapability[Any]):
    """Proposes each tool call that needs approval, and gives the model `pending` as its result at once.

    `thread` names the conversation for the `Resumer`. A tool's action has the tool's name, unless `actions` maps it to
    another. A tool that is in `actions` is always proposed, and an external one only then. Each setting is a string, or
    a function of the run's context.
    """

    def __init__(
        self,
        client: Client | AsyncClient,
        *,
        thread: Setting,
        actions: Mapping[str, str] | None = None,
        scope: Setting = None,
        permission: Setting = None,
        requested_by: Setting = None,
        expires_in: int | None = None,
    ) -> None:
        self._gate, self._actions = client._gate.suspending(), dict(actions or {})
        self._desk = _desk.Desk(None, thread, scope, permission, requested_by, expires_in)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([self._tool(*definition) for definition in _desk.own_tools()])

    async def handle_deferred_tool_calls(self, ctx: Context, *, requests: DeferredToolRequests) -> DeferredToolResults:
        external = [call for call in requests.calls if call.tool_name in self._actions]
        calls: dict[str, Any] = {
            call.tool_call_id: await self._propose(ctx, call, runs_here=False) for call in external
        }
        # An approval can only be granted or denied, and "pending" is neither. So each goes on to the hook below.
        return requests.build_results(calls=calls, approve_all=True)

    async def wrap_tool_execute(
        self,
        ctx: Context,
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        """Whoever approved a call within the framework, a browser included, it is only proposed."""
        if (ctx.tool_call_approved or call.tool_name in self._actions) and approval_of(ctx) is None:
            return await self._propose(ctx, call, runs_here=True)
        return await handler(args)

    async def _propose(self, ctx: Context, call: ToolCallPart, *, runs_here: bool) -> str:
        action = self._actions.get(call.tool_name, call.tool_name)
        # The model's own text, where there is one, still has its digits.
        arguments = call.args if isinstance(call.args, str) else call.args_as_json_str()
        route: Route = {"data": {"tool": call.tool_name if runs_here else None}}
        return await _desk.answer(self._desk.propose(self._gate, ctx, action, arguments, route))

    def _tool(self, name: str, description: str, schema: dict[str, Any]) -> Tool[Any]:
        async def use(ctx: Context, /, **arguments: Any) -> str:
            return await _desk.answer(self._desk.use(self._gate, ctx, name, json.dumps(arguments)))

        return Tool.from_schema(use, name, description, schema, takes_ctx=True)


def approval_of(ctx: Context) -> Request | None:
    """The request that a resumer is carrying out in this call. No JSON from outside can be one."""
    approval = (ctx.tool_call_metadata or {}).get("approval")
    return approval if isinstance(approval, Request) else None
