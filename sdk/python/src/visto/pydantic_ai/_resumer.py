"""Gives an agent an outcome as a turn of its own.

The call that proposed has long been answered, so the resumer adds a new deferred call to the end of the history and
supplies its result. The order is lock, load, run, save, say. The gate's claim keeps an approved tool from running
twice, and a record in the saved history keeps the turn from being taken twice.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NoReturn

from pydantic_ai import DeferredToolResults, RunContext
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolCallPart, UserPromptPart
from pydantic_ai.tools import ToolDefinition

from .. import _desk, _json
from .._blocking import resolved
from .._client import AsyncClient, Client
from .._errors import NoBranch, NothingDone
from .._resuming import BUSY_SECONDS, Say, is_ours_to_perform, notice, perform, say_all, thread_of
from .._transport import Transport
from .._types import Continuation, Request
from ..locks import ThreadLocks
from ._approvals import approval_of

History = Sequence[ModelMessage]
# The key of the record, in the metadata of the last message of an outcome's turn.
_RECORD = "visto_resumed"


class Resumer:
    """A handler for `Worker` or for an async webhook route. It returns what the agent said.

    `load(thread)` and `save(thread, messages)` read and replace a conversation's history, and `locks` must be the ones
    that every ordinary turn holds. `say(thread, text, message_id)` sends one message to the person. The three may be
    async. `deps` supplies the run's dependencies, and `claim_lease` is how many seconds an approved tool may take.
    """

    def __init__(
        self,
        agent: AbstractAgent[Any, Any],
        client: Client | AsyncClient,
        locks: ThreadLocks,
        *,
        load: Callable[[str], History | Awaitable[History | None] | None],
        save: Callable[[str, list[ModelMessage]], object | Awaitable[object]],
        say: Say,
        deps: Callable[[Continuation], Any] | None = None,
        claim_lease: int = 120,
    ) -> None:
        self._agent, self._gate, self._locks = agent, client._gate.suspending(), locks
        self._load, self._save, self._say, self._deps, self._claim_lease = load, save, say, deps, claim_lease

    async def __call__(self, continuation: Continuation) -> list[str]:
        thread = thread_of(continuation)
        async with self._locks.ahold(thread, BUSY_SECONDS):
            loaded: History | None = await resolved(self._load(thread))
            history = list(loaded or ())
            if not history:
                raise LookupError(f"`load` has no history for the thread {thread!r}. Does every turn save it?")
            record = _find(history, continuation)
            if record is None:
                history, record = await self._take_turn(thread, history, continuation)
                await resolved(self._save(thread, history))
            if record["messages"] and not record["said"]:
                await say_all(self._say, thread, continuation.id, record["messages"])
                record["said"] = True
                await resolved(self._save(thread, history))
            return list(record["messages"])

    async def _take_turn(
        self, thread: str, history: list[ModelMessage], continuation: Continuation
    ) -> tuple[list[ModelMessage], dict[str, Any]]:
        request, call_id = continuation.request, continuation.id
        if not isinstance(continuation.data, dict) or "tool" not in continuation.data:
            raise NoBranch("This request was not proposed through `Approvals`.")
        if _has_open_call(history):
            raise RuntimeError(f"The thread {thread!r} waits for another deferred call, so the outcome comes later.")
        if (tool := continuation.data["tool"]) and is_ours_to_perform(request):
            call = ToolCallPart(tool, _json.dumps(request.content), call_id)
            results = DeferredToolResults(approvals={call_id: True}, metadata={call_id: {"approval": request}})
        else:
            call = ToolCallPart(_desk.STATUS, {"request_id": request.id}, call_id)
            results = DeferredToolResults(calls={call_id: _desk.view(request)})

        run = await self._agent.run(
            message_history=[*history, ModelRequest([UserPromptPart(notice(request))]), ModelResponse([call])],
            deferred_tool_results=results,
            conversation_id=thread,
            deps=self._deps(continuation) if self._deps else None,
            # Added here, so that no tool runs unclaimed even in an agent that has lost its `Approvals`.
            capabilities=[_Claiming(self._gate, self._claim_lease)],
        )
        said = [one.text for one in run.new_messages() if isinstance(one, ModelResponse) and one.text]
        history, record = run.all_messages(), {"continuation": continuation.id, "messages": said, "said": False}
        history[-1].metadata = {**(history[-1].metadata or {}), _RECORD: record}
        return history, record


class _Claiming(AbstractCapability[Any]):
    """Runs the approved call under a claim. If that fails so does the turn, and the model hears the next outcome."""

    def __init__(self, gate: Transport, lease: int) -> None:
        self._gate, self._lease = gate, lease

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        if (request := approval_of(ctx)) is None:
            return await handler(args)
        return await self._perform(request, lambda _: handler(args))

    async def on_tool_validate_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, error: Exception
    ) -> NoReturn:
        async def refuse(_: Request) -> NoReturn:
            raise NothingDone(f"The tool `{call.tool_name}` does not take the approved content: {error}")

        if request := approval_of(ctx):
            await self._perform(request, refuse)
        raise error

    async def _perform(self, request: Request, tool: Callable[[Request], Awaitable[Any]]) -> Any:
        try:
            return await perform(self._gate, request, tool, self._lease)
        except Exception as error:
            # The framework would pass some errors on to the model, and invite it to try again.
            raise RuntimeError(f"The approved tool of {request.id} did not finish: {error!r}") from error


def _find(history: History, continuation: Continuation) -> dict[str, Any] | None:
    records = ((message.metadata or {}).get(_RECORD) for message in reversed(history))
    return next((record for record in records if record and record["continuation"] == continuation.id), None)


def _has_open_call(history: History) -> bool:
    answered: set[str | None] = set()
    for message in reversed(history):
        if isinstance(message, ModelResponse):
            return any(call.tool_call_id not in answered for call in message.tool_calls)
        answered.update(getattr(part, "tool_call_id", None) for part in message.parts)
    return False
