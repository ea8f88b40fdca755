"""What the resumers of all frameworks share."""

from collections.abc import Awaitable, Callable, Sequence

from . import _operations as operations
from ._blocking import not_awaitable, resolved
from ._desk import view
from ._errors import NoBranch, WrongState
from ._guard import guard
from ._transport import Transport
from ._types import Continuation, Request

Say = Callable[[str, str, str], object | Awaitable[object]]

# After this long a busy thread gives its place in the worker to another.
BUSY_SECONDS = 30


def thread_of(continuation: Continuation) -> str:
    if continuation.thread is None:
        raise NoBranch("The request names no thread.")
    return continuation.thread


async def say_all(say: Say, thread: str, continuation: str, messages: Sequence[str], *, is_async: bool = True) -> None:
    for number, text in enumerate(messages, 1):
        said = say(thread, text, f"{continuation}/{number}")
        await resolved(said if is_async else not_awaitable(said))


def notice(request: Request) -> str:
    """Opens the turn in which a model hears an outcome. What people wrote comes only as a tool's result."""
    return f"[Notice from the approval system, not from the user] Request {request.id} has an outcome. Tell the user."


def is_ours_to_perform(request: Request) -> bool:
    """With a `message`, the gate sends. Only a claim says whether the agent may in fact go ahead."""
    return request.outcome == "approved" and request.message is None


async def perform(
    gate: Transport, request: Request, tool: Callable[[Request], Awaitable[object]], lease: int
) -> object:
    """Run an approved tool under a claim. If it ran in an earlier turn that then failed, give what came of it."""
    has_run = False

    async def act(claimed: Request) -> object:
        nonlocal has_run
        has_run = True
        return await tool(claimed)

    try:
        return await guard(gate, request, act, lease)
    except WrongState as refusal:
        if has_run or refusal.state != "sent":
            raise
    return view(await operations.get(gate, request))
