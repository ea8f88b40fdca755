"""Re-enters a thread at the branch that an outcome names.

The order is lock, claim, run, save, report, say. The gate's claim keeps an approved branch from running twice. The
record saved with a branch lets a later attempt finish reporting and saying without running it again.
"""

from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig

from .. import _operations as operations
from .._blocking import finish
from .._client import AsyncClient, Client
from .._resuming import BUSY_SECONDS, Say, say_all, thread_of
from .._types import Continuation
from ..locks import ThreadLocks
from ._branch import Branches, find, recorded
from ._thread import Graph, Thread


class _Resumer:
    _is_async: bool

    def __init__(
        self,
        graph: Graph,
        client: Client | AsyncClient,
        locks: ThreadLocks,
        *,
        say: Say,
        claim_lease: int = 120,
        config: Callable[[Continuation], RunnableConfig] | None = None,
        context: Callable[[Continuation], Any] | None = None,
        messages_key: str = "messages",
    ) -> None:
        if isinstance(client, AsyncClient) != self._is_async:
            raise TypeError("Resumer takes a Client, and AsyncResumer an AsyncClient.")
        self._branches = Branches(graph, client._gate, claim_lease, messages_key)
        Thread(graph, "", is_async=self._is_async)  # Refuses a graph with no checkpointer now, not hours later.
        self._graph, self._gate, self._locks, self._say = graph, client._gate, locks, say
        self._config, self._context = config, context

    async def _resume(self, continuation: Continuation, name: str) -> list[str]:
        thread = Thread(self._graph, name, is_async=self._is_async)
        await thread.load()
        record = find(thread.values, continuation)
        if record is None:
            config: RunnableConfig = self._config(continuation) if self._config else {}
            context = self._context(continuation) if self._context else None
            record, claim = await self._branches.enter(thread, continuation, config, context)
            if record is None:
                return []
            if claim:
                await claim.report("sent")
        elif record["claim_id"]:
            await operations.report(self._gate, continuation.request, record["claim_id"], "sent")

        if record["messages"] and not record["said"]:
            await say_all(self._say, name, record["continuation"], record["messages"], is_async=self._is_async)
            await thread.amend(recorded(thread.values, {**record, "said": True}))
        elif record["continuation"] != continuation.id:
            return []
        return record["messages"]


class Resumer(_Resumer):
    """A handler for `Worker` or for a webhook route: runs a continuation's branch, and returns what the bot said.

    `locks` must be the ones that every ordinary turn holds. `say(thread, text, message_id)` sends one message to
    the person; after a crash it may be called again with the same `message_id`. `claim_lease` is how many seconds
    the approved branch may take. `config` and `context` supply those of the run, as you would for a turn.
    """

    _is_async = False

    def __call__(self, continuation: Continuation) -> list[str]:
        thread = thread_of(continuation)
        with self._locks.hold(thread, BUSY_SECONDS):
            return finish(self._resume(continuation, thread))


class AsyncResumer(_Resumer):
    """`Resumer` for a graph that you run with `ainvoke`. It takes an `AsyncClient`, and `say` may be async."""

    _is_async = True

    async def __call__(self, continuation: Continuation) -> list[str]:
        thread = thread_of(continuation)
        async with self._locks.ahold(thread, BUSY_SECONDS):
            return await self._resume(continuation, thread)
