"""Middleware for LangChain's `create_agent`: a call of a gated tool is proposed, and runs only once it is approved."""

import hashlib
import json
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping
from decimal import Decimal
from typing import Annotated, Any, NoReturn, NotRequired, get_args

from langchain.agents.middleware import AgentMiddleware, AgentState, ToolCallRequest, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.channels import UntrackedValue
from langgraph.runtime import Runtime
from langgraph.types import Command
from pydantic import BaseModel, ValidationError

from . import _desk
from ._blocking import finish
from ._client import AsyncClient, Client
from ._errors import Invalid, NoBranch, NothingDone
from ._resuming import is_ours_to_perform, notice, perform
from ._transport import Transport
from ._types import Outcome, Request, Route
from .langgraph._state import MIDDLEWARE, MIDDLEWARE_NODE, keep

__all__ = ["ApprovalMiddleware"]

Setting = _desk.Setting[ToolCallRequest]
Result = ToolMessage | Command[Any]
_ROUTE: Route = {"branches": dict.fromkeys(get_args(Outcome), MIDDLEWARE_NODE)}


class _State(AgentState[Any]):
    """`ApprovalState`, kept out of the agent's input and output."""

    entry: NotRequired[Annotated[str, UntrackedValue(str, guard=False), PrivateStateAttr]]
    enter_at: NotRequired[Annotated[str, UntrackedValue(str, guard=False), PrivateStateAttr]]
    approval: NotRequired[Annotated[Request, UntrackedValue(Request, guard=False), PrivateStateAttr]]
    visto_resumed: NotRequired[Annotated[list[dict[str, Any]], PrivateStateAttr, keep]]


class ApprovalMiddleware(AgentMiddleware[_State, Any, Any]):
    """Gates `tools`: a list of names, or a mapping from each tool's name to its action's. Put it last in the list.

    A call answers `pending` at once. A resumer from `visto.langgraph` later gives the agent the outcome as a turn of
    its own, in which an approved tool runs under a claim of `claim_lease` seconds. Each setting is a string, or a
    function of the tool call's request.
    """

    state_schema = _State

    def __init__(
        self,
        client: Client | AsyncClient,
        tools: Iterable[str] | Mapping[str, str],
        *,
        scope: Setting = None,
        permission: Setting = None,
        requested_by: Setting = None,
        expires_in: int | None = None,
        claim_lease: int = 120,
    ) -> None:
        self._actions = dict(tools) if isinstance(tools, Mapping) else {name: name for name in tools}
        if isinstance(tools, str) or not all(isinstance(name, str) for name in self._actions):
            raise TypeError("`tools` is a list of tools' names, or a mapping from those to actions' names.")
        self._gated = {action: tool for tool, action in self._actions.items()}
        if len(self._gated) < len(self._actions):
            raise ValueError("Give each tool an action of its own, so that an approval says which tool may run.")
        self._client, self._claim_lease = client, claim_lease
        self._desk = _desk.Desk(set(self._gated), _thread, scope, permission, requested_by, expires_in)
        self.tools = [
            StructuredTool(name=name, description=description, args_schema=schema, func=_not_by_itself)
            for name, description, schema in _desk.own_tools()
        ]

    @property
    def name(self) -> str:
        return MIDDLEWARE

    @hook_config(can_jump_to=["tools"])
    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """Where a resumer enters. The model gets the outcome as the result of a call that is made on its behalf."""
        if (request := state.get("approval")) is None:
            return None
        if request.action not in self._gated:
            raise NoBranch(f"No tool of this agent has the action `{request.action}`.")
        opening = HumanMessage(notice(request), name=MIDDLEWARE)
        if is_ours_to_perform(request):
            call = ToolCall(name=self._gated[request.action], args=_desk.plain(request.content), id=_call_id(request))
            return {"messages": [opening, AIMessage("", tool_calls=[call])], "jump_to": "tools"}
        call = ToolCall(name=_desk.STATUS, args={"request_id": request.id}, id=f"visto_{uuid.uuid4().hex}")
        return {"messages": [opening, AIMessage("", tool_calls=[call]), _reply(call, _desk.view(request))]}

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]) -> Result:
        if isinstance(self._client, AsyncClient):
            raise TypeError("With an AsyncClient, run the agent with `ainvoke` or `astream`.")

        async def run(call: ToolCallRequest) -> Result:
            return handler(call)

        return finish(self._handle(self._client._gate, request, run))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        return await self._handle(self._client._gate.suspending(), request, handler)

    async def _handle(
        self, gate: Transport, request: ToolCallRequest, run: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        # A misspelt name would leave its tool ungated.
        if absent := set(self._actions) - {tool.name for tool in request.runtime.tools}:
            raise ValueError(f"The agent has no tool `{min(absent)}` to gate.")
        call, approval = request.tool_call, request.state.get("approval")
        if any(call["name"] == tool.name for tool in self.tools):
            used = self._desk.use(gate, request, call["name"], json.dumps(call["args"]))
            return _reply(call, await _desk.answer(used))
        if call["name"] not in self._actions:
            return await run(request)
        if approval is not None and (call["name"], call["id"]) == (self._gated[approval.action], _call_id(approval)):
            return await self._perform(gate, approval, request, run)
        return _reply(call, await _desk.answer(self._propose(gate, request)))

    async def _propose(self, gate: Transport, request: ToolCallRequest) -> Request:
        name, arguments = request.tool_call["name"], request.tool_call["args"]
        if flaw := _flaw(request.tool, arguments):
            raise Invalid(flaw)
        return await self._desk.propose(gate, request, self._actions[name], json.dumps(arguments), _ROUTE)

    async def _perform(
        self,
        gate: Transport,
        approval: Request,
        request: ToolCallRequest,
        run: Callable[[ToolCallRequest], Awaitable[Result]],
    ) -> Result:
        result: Result | None = None

        async def tool(claimed: Request) -> object:
            nonlocal result
            arguments = _arguments(claimed.content)
            if flaw := _flaw(request.tool, arguments):
                raise NothingDone(flaw)
            result = await run(request.override(tool_call={**request.tool_call, "args": arguments}))
            if isinstance(result, ToolMessage) and result.status == "error":
                raise RuntimeError(f"The approved tool answered with an error: {result.text}")
            return result.content if isinstance(result, ToolMessage) else None

        earlier = await perform(gate, approval, tool, self._claim_lease)
        return _reply(request.tool_call, str(earlier)) if result is None else result


def _thread(request: ToolCallRequest) -> str | None:
    thread = request.runtime.config.get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def _call_id(request: Request) -> str:
    """The same for one try at one revision, and within the 40 characters that OpenAI takes."""
    attempt = f"{request.id}/{request.revision}/{request.delivery.attempts}"
    return f"visto_{hashlib.sha256(attempt.encode()).hexdigest()[:32]}"


def _reply(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"])


def _flaw(tool: BaseTool | None, arguments: dict[str, Any]) -> str | None:
    """Why the tool would refuse these arguments. Nobody should be asked to approve a call that cannot run."""
    schema = tool.tool_call_schema if tool else None
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        try:
            schema.model_validate(arguments)
        except ValidationError as error:
            return "; ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
    return None


def _arguments(value: Any) -> Any:
    """Tools expect a model's floats. A number that no float holds stays a `Decimal`."""
    match value:
        case dict():
            return {key: _arguments(item) for key, item in value.items()}
        case list():
            return [_arguments(item) for item in value]
        case Decimal() if Decimal(repr(float(value))) == value:
            return float(value)
        case _:
            return value


def _not_by_itself(**_: Any) -> NoReturn:
    raise RuntimeError("This tool works only in an agent that has the ApprovalMiddleware.")
