"""Logic is written once, as coroutines. The blocking API runs them over I/O that blocks and so never suspends."""

import inspect
from collections.abc import Awaitable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        value: T = end.value
        return value
    coroutine.close()
    raise RuntimeError("A blocking call tried to suspend. Use the async API.")


async def resolved(value: T | Awaitable[T]) -> T:
    """The result of a function that may be async."""
    return await value if inspect.isawaitable(value) else value


def not_awaitable(value: T) -> T:
    """Refuse an async function's result where nothing would await it, lest unstarted work pass for done."""
    if inspect.iscoroutine(value):
        value.close()
    if inspect.isawaitable(value):
        raise TypeError("An async function was given to the blocking API. Use the async API.")
    return value
