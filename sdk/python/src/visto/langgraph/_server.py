"""Resumes threads that live on a LangGraph server. The server runs one run of a thread at a time, so it is the lock."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import ConflictError
from langgraph_sdk.schema import ThreadState

from .. import _operations as operations
from .._client import AsyncClient, Client
from .._errors import NoBranch
from .._resuming import BUSY_SECONDS, Say, say_all, thread_of
from .._types import Continuation
from ._branch import RECORDS_KEPT, Record, find
from ._state import RESUME

# In a thread's metadata, which can change while a turn runs: the continuations whose messages were said.
_SAID = "visto_said"


class ServerResumer:
    """A handler for `Worker` or for an async webhook route, for a graph that `resumable` has prepared.

    `server` comes from `langgraph_sdk.get_client`, and `assistant` is the graph's name or an assistant's id.
    `say` is as for `Resumer`, and `context` supplies the run's context.
    """

    def __init__(
        self,
        server: LangGraphClient,
        assistant: str,
        client: Client | AsyncClient,
        *,
        say: Say,
        context: Callable[[Continuation], Mapping[str, Any]] | None = None,
    ) -> None:
        if not isinstance(server, LangGraphClient):
            raise TypeError("ServerResumer takes the async client that `langgraph_sdk.get_client` returns.")
        self._server, self._assistant, self._gate = server, assistant, client._gate.suspending()
        self._say, self._context = say, context

    async def __call__(self, continuation: Continuation) -> list[str]:
        thread = thread_of(continuation)
        record = await self._record(thread, continuation)
        if record is None:
            return []
        if record["claim_id"]:
            await operations.report(self._gate, continuation.request, record["claim_id"], "sent")

        said = ((await self._server.threads.get(thread))["metadata"] or {}).get(_SAID, [])
        if record["messages"] and record["continuation"] not in said:
            await say_all(self._say, thread, record["continuation"], record["messages"])
            await self._server.threads.update(thread, metadata={_SAID: [*said, record["continuation"]][-RECORDS_KEPT:]})
        elif record["continuation"] != continuation.id:
            return []
        return record["messages"]

    async def _record(self, thread: str, continuation: Continuation) -> Record | None:
        """Runs the branch unless it has run. It never queues behind a turn, since that may end at an interrupt."""
        end, threads = time.monotonic() + BUSY_SECONDS, self._server.threads
        while True:
            status, state = (await threads.get(thread))["status"], await threads.get_state(thread)
            if record := _find(state, continuation):
                return record
            if not state["values"]:
                raise LookupError(f"The thread {thread!r} is empty on this server. Is it the one that the bot uses?")
            if status == "interrupted" or any(task["interrupts"] for task in state["tasks"]):
                raise RuntimeError(f"The thread {thread!r} waits at an interrupt, so the outcome comes again later.")
            # The server answers with a conflict if a turn has begun meanwhile.
            with contextlib.suppress(ConflictError):
                if status != "busy":
                    if state["tasks"]:
                        # What a failed run left queued would run beside the branch. A new message drops it too.
                        await threads.update_state(thread, None, as_node="__end__")
                    await self._run(thread, continuation)
                    return _find(await threads.get_state(thread), continuation)
            if time.monotonic() >= end:
                raise TimeoutError(f"The thread {thread!r} is still busy.")
            await asyncio.sleep(0.25)

    async def _run(self, thread: str, continuation: Continuation) -> None:
        request = continuation.request
        named = {
            "id": continuation.id,
            "request": request.id,
            "digest": request.digest,
            "outcome": continuation.outcome,
            "enter_at": continuation.enter_at,
        }
        result = await self._server.runs.wait(
            thread,
            self._assistant,
            command={"goto": RESUME},
            metadata={RESUME: named},
            context=dict(self._context(continuation)) if self._context else None,
            multitask_strategy="reject",
            on_disconnect="continue",
            raise_error=False,
        )
        if isinstance(result, dict) and (error := result.get("__error__")):
            kind = NoBranch if error.get("error") == NoBranch.__name__ else RuntimeError
            raise kind(f"The server's run failed with {error.get('error')}: {error.get('message')}")


def _find(state: ThreadState, continuation: Continuation) -> Record | None:
    return find(state["values"], continuation) if isinstance(state["values"], dict) else None
