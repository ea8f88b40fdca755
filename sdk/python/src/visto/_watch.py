"""The gate's stream of hints, reconnected for as long as it is read."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from . import _json
from ._errors import RateLimited, Unavailable
from ._transport import Transport, back_off
from ._types import Hint

# The gate writes a line at least this often, so a longer silence shows that it has gone.
_SILENCE_SECONDS = 15


async def watch(gate: Transport) -> AsyncGenerator[Hint, None]:
    failures = 0
    while True:
        is_new, asked_pause, data = True, 0.0, ""
        try:
            async with aclosing(gate.lines("/v1/watch", silence=_SILENCE_SECONDS)) as lines:
                async for line in lines:
                    if is_new:
                        is_new, failures = False, 0
                        yield Hint("connected")
                    if line.startswith("data:"):
                        data = line.removeprefix("data:")
                    elif data and not line:  # Only the empty line shows that an event was not cut short.
                        change, data = _json.loads(data), ""
                        yield Hint("changed", change["id"], change["state"])
        except (Unavailable, RateLimited) as error:
            asked_pause = error.retry_after or 0
        await gate.sleep(max(asked_pause, back_off(failures)))
        failures += 1
