"""Pulls continuations, holds their leases while a handler runs, and answers for each."""

import asyncio
import contextlib
import contextvars
import inspect
import logging
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

from ._blocking import resolved
from ._client import AsyncClient, Client
from ._errors import Conflict, Forbidden, LeaseLost, NoBranch, Unauthenticated, Unavailable, VistoError
from ._types import Continuation

log = logging.getLogger("visto")

Said = Sequence[str] | None

# A poll is never cut short, as that could strand a lease. So this is also how long an idle worker takes to stop.
_POLL_SECONDS = 1


class Worker:
    """Calls `handler`, plain or async, for each of the agent's continuations, up to `concurrency` at a time.

    The handler returns what the bot said, or None. It raises `NoBranch` if the flow has lost that step. After
    any other exception the gate offers the continuation again later. A worker runs once: make a new one to restart.
    """

    def __init__(
        self,
        client: Client | AsyncClient,
        handler: Callable[[Continuation], Said | Awaitable[Said]],
        *,
        concurrency: int = 8,
        lease: int = 30,
    ) -> None:
        if concurrency < 1 or lease < 1:
            raise ValueError("`concurrency` and `lease` must be at least 1.")
        self._client, self._handler, self._concurrency, self._lease = client, handler, concurrency, lease
        self._stopping = False
        self._background: Future[None] | None = None
        # A thread for each handler, one for each renewal and one to poll, so that no slow handler costs a lease.
        self._threads = ThreadPoolExecutor(2 * concurrency + 1, thread_name_prefix="visto")

    def run(self) -> None:
        """Work until `stop()`. In the main thread, SIGINT and SIGTERM stop it too."""
        with contextlib.ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    restore.callback(signal.signal, number, signal.signal(number, lambda *_: self.stop()))
            asyncio.run(self.arun())

    async def arun(self) -> None:
        """Work in the running event loop until `stop()`. Raises if the gate refuses the agent's key."""
        running: set[asyncio.Task[None]] = set()
        try:
            while not self._stopping:
                running = {task for task in running if not task.done()}
                if len(running) >= self._concurrency:
                    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                    continue
                for continuation in await self._poll(self._concurrency - len(running)):
                    running.add(asyncio.create_task(self._work(continuation)))
        finally:
            if running:
                await asyncio.wait(running)
            self._threads.shutdown(wait=False)

    def stop(self) -> None:
        """Take no more work. `run` returns once the handlers under way are answered for. Call it from any thread."""
        self._stopping = True

    def __enter__(self) -> Self:
        """Work in a background thread until the block ends."""
        if isinstance(self._client, AsyncClient):
            raise TypeError("An AsyncClient belongs to its event loop. Run `arun()` as a task there.")
        runner = ThreadPoolExecutor(1, thread_name_prefix="visto-worker")
        self._background = runner.submit(self.run)
        runner.shutdown(wait=False)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._background:
            self._background.result()

    async def _call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        context = contextvars.copy_context()

        def call() -> Any:
            try:
                return context.run(function, *args, **kwargs)
            except StopIteration as error:
                # An asyncio future cannot hold this one, and would never finish.
                raise RuntimeError("The handler raised StopIteration.") from error

        return await resolved(await asyncio.get_running_loop().run_in_executor(self._threads, call))

    async def _poll(self, room: int) -> list[Continuation]:
        try:
            poll = self._client.claim_continuations
            return list(await self._call(poll, wait=_POLL_SECONDS, max=min(room, 32), lease=self._lease))
        except VistoError as error:
            if isinstance(error, Unauthenticated | Forbidden) or error.code == "invalid":
                log.error("The worker stops: %s", error)
                raise
            log.warning("Could not ask for continuations: %s", error)
            await asyncio.sleep(1)
            return []

    async def _work(self, continuation: Continuation) -> None:
        renewing = asyncio.create_task(self._renew(continuation))
        try:
            result, messages = await self._handle(continuation)
        finally:
            renewing.cancel()
        give_up = time.monotonic() + self._lease
        while True:
            try:
                await self._call(self._client.complete, continuation, result, messages=messages)
                return
            except Exception as error:
                if not isinstance(error, Unavailable) or self._stopping or time.monotonic() >= give_up:
                    log.warning("Could not complete %s, so it may come again: %s", continuation.id, error)
                    return
                await asyncio.sleep(1)

    async def _handle(self, continuation: Continuation) -> tuple[str, list[str] | None]:
        try:
            said = await self._call(self._handler, continuation)
        except NoBranch as reason:
            log.warning("No branch for %s: %s", continuation.id, reason)
            return "no_branch", None
        except Exception as error:
            # A conflict is the gate doing its job, as when it refuses a second claim, so it needs no traceback.
            trace = not isinstance(error, Conflict)
            log.warning("Attempt %d at %s failed: %s", continuation.attempt, continuation.id, error, exc_info=trace)
            return "retry", None
        # The work is done, so an odd return value must not cause it to be done again.
        if isinstance(said, str):
            return "continued", [said]
        if isinstance(said, list | tuple) and all(isinstance(message, str) for message in said):
            return "continued", list(said)
        if said is not None:
            log.warning("The handler of %s returned no list of strings, so nothing is recorded", continuation.id)
        return "continued", None

    async def _renew(self, continuation: Continuation) -> None:
        while True:
            await asyncio.sleep(self._lease / 3)
            try:
                await self._call(self._client.extend, continuation, lease=self._lease)
            except VistoError as error:
                log.warning("Could not renew the lease of %s: %s", continuation.id, error)
                if isinstance(error, LeaseLost):
                    return
