"""Re-enters a thread at the branch that an outcome names.

The order is lock, claim, run, save, report, say. The gate's claim keeps an approved branch from running twice. The
record saved with a branch lets a later attempt finish reporting and saying without running it again.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig

from .. import _operations as operations
from .._blocking import finish, not_awaitable, resolved
from .._client import AsyncClient, Client
from .._errors import NoBranch, WrongState
from .._guard import Claim
from .._types import Continuation
from ._locks import ThreadLocks
from ._state import RECORDS, ApprovalState
from ._thread import Graph, Thread

# The gate offers a thread's continuations one at a time, so only the latest few can come again.
_RECORDS_KEPT = 20
# After this long a busy thread gives its place in the worker to another.
_LOCK_SECONDS = 30


class _Record(TypedDict):
    """A branch that has run. `claim_id` is set if it performed the revision with that `digest`."""

    continuation: str
    digest: str
    claim_id: str | None
    messages: list[str]
    said: bool


class _Resumer:
    _is_async: bool

    def __init__(
        self,
        graph: Graph,
        client: Client | AsyncClient,
        locks: ThreadLocks,
        *,
        say: Callable[[str, str, str], object | Awaitable[object]],
        claim_lease: int = 120,
        config: Callable[[Continuation], RunnableConfig] | None = None,
        context: Callable[[Continuation], Any] | None = None,
        messages_key: str = "messages",
    ) -> None:
        if isinstance(client, AsyncClient) != self._is_async:
            raise TypeError("Resumer takes a Client, and AsyncResumer an AsyncClient.")
        if not all(key in graph.channels for key in ApprovalState.__annotations__):
            raise ValueError("Add visto.langgraph.ApprovalState to the bases of the graph's state.")
        Thread(graph, "", is_async=self._is_async)  # Refuses a graph with no checkpointer now, not hours later.
        self._graph, self._gate, self._locks, self._say = graph, client._gate, locks, say
        self._claim_lease, self._config, self._context, self._messages_key = claim_lease, config, context, messages_key

    async def _resume(self, continuation: Continuation, name: str) -> list[str]:
        thread = Thread(self._graph, name, is_async=self._is_async)
        await thread.load()
        record = _find(thread, continuation)
        if record is None:
            record = await self._enter(thread, continuation)
            if record is None:
                return []
        elif record["claim_id"]:
            await operations.report(self._gate, continuation.request, record["claim_id"], "sent")

        if record["messages"] and not record["said"]:
            for number, text in enumerate(record["messages"], 1):
                said = self._say(name, text, f"{record['continuation']}/{number}")
                await resolved(said if self._is_async else not_awaitable(said))
            await thread.amend(_with(thread, {**record, "said": True}))
        elif record["continuation"] != continuation.id:
            return []
        return record["messages"]

    async def _enter(self, thread: Thread, continuation: Continuation) -> _Record | None:
        request, node = continuation.request, continuation.enter_at
        if node is None or node.startswith("__") or node not in self._graph.nodes:
            raise NoBranch(f"The graph has no node {node!r} for the outcome `{continuation.outcome}`.")
        config: RunnableConfig = self._config(continuation) if self._config else {}
        config = {**config, "metadata": {**config.get("metadata", {}), "entry": "approval", "enter_at": node}}
        context = self._context(continuation) if self._context else None

        claim = None
        # With a `message` the gate has sent it already, and the branch only tells the news.
        if continuation.outcome == "approved" and request.message is None:
            claim = Claim(self._gate, request, self._claim_lease)
            try:
                request = await claim.take()
            except WrongState as refusal:
                if refusal.state == "sent":
                    return None  # Done by other code, or settled by a person after a crash.
                raise
        try:
            update = {"entry": "approval", "enter_at": node, "approval": request}
            branch = await thread.run(node, update, config, context)
            record: _Record = {
                "continuation": continuation.id,
                "digest": request.digest,
                "claim_id": claim.id if claim and not branch.paused else None,
                "messages": _said(thread.values.get(self._messages_key, ()), branch.values.get(self._messages_key, ())),
                "said": False,
            }
            await thread.save(branch, _with(thread, record))
        except Exception as error:
            if claim:
                await claim.report_failure(error)
            raise
        if claim and branch.paused:
            await claim.report("unknown", "The approved branch stopped at an interrupt.")
        elif claim:
            await claim.report("sent")
        return record


class Resumer(_Resumer):
    """A handler for `Worker` or for a webhook route: runs a continuation's branch, and returns what the bot said.

    `locks` must be the ones that every ordinary turn holds. `say(thread, text, message_id)` sends one message to
    the person; after a crash it may be called again with the same `message_id`. `claim_lease` is how many seconds
    the approved branch may take. `config` and `context` supply those of the run, as you would for a turn.
    """

    _is_async = False

    def __call__(self, continuation: Continuation) -> list[str]:
        thread = _thread_of(continuation)
        with self._locks.hold(thread, _LOCK_SECONDS):
            return finish(self._resume(continuation, thread))


class AsyncResumer(_Resumer):
    """`Resumer` for a graph that you run with `ainvoke`. It takes an `AsyncClient`, and `say` may be async."""

    _is_async = True

    async def __call__(self, continuation: Continuation) -> list[str]:
        thread = _thread_of(continuation)
        async with self._locks.ahold(thread, _LOCK_SECONDS):
            return await self._resume(continuation, thread)


def _thread_of(continuation: Continuation) -> str:
    if continuation.thread is None:
        raise NoBranch("The request names no thread.")
    return continuation.thread


def _find(thread: Thread, continuation: Continuation) -> _Record | None:
    """This continuation's record, or one that shows its revision was performed, whatever the gate has heard."""
    records: list[_Record] = thread.values.get(RECORDS, [])
    for record in records:
        performed = record["claim_id"] is not None and record["digest"] == continuation.request.digest
        if performed or record["continuation"] == continuation.id:
            return record
    return None


def _with(thread: Thread, record: _Record) -> dict[str, Any]:
    others = [other for other in thread.values.get(RECORDS, []) if other["continuation"] != record["continuation"]]
    return {RECORDS: [*others, record][-_RECORDS_KEPT:]}


def _said(before: Sequence[Any], after: Sequence[Any]) -> list[str]:
    """The text of the AI messages that a branch added. A reducer that gives no ids can only have appended."""
    known = {message.id for message in convert_to_messages(before)}
    numbered = enumerate(convert_to_messages(after))
    added = [
        message for index, message in numbered if (message.id not in known if message.id else index >= len(before))
    ]
    return [str(message.text) for message in added if isinstance(message, AIMessage) and message.text]
