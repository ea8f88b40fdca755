"""Waiting for things that happen in other processes."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from threading import Barrier


def eventually(check, timeout=30):
    """Polls until `check` gives something true without failing an assertion, and returns that."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while True:
        is_last = time.monotonic() > deadline
        try:
            value = check()
            assert value, f"still {value!r} after {timeout} s"
            return value
        except AssertionError:
            if is_last:
                raise
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)


def throughout(seconds, check):
    """For what must not happen: `check` stays true for this long."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert check()
        time.sleep(0.1)
    assert check()


def seconds(moment):
    """An RFC 3339 time as seconds since the epoch."""
    return datetime.fromisoformat(moment).timestamp()


def sleep_past(moment, extra=0.05):
    time.sleep(max(0, seconds(moment) + extra - time.time()))


def at_once(*calls):
    """Starts the calls together, each on its own thread, and gives their results in order."""
    barrier = Barrier(len(calls))

    def run(call):
        barrier.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))
