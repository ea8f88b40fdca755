import asyncio
import os
import subprocess
import sys
import threading
import time

import pytest

import visto
from clinic.gate import until
from support import continued, recorded
from visto import Worker


def withdrawn(agent, thread, **route):
    return agent.withdraw(agent.propose("anything", {}, continuation={"thread": thread, **route}))


def test_a_handler_gets_the_continuation_and_its_words_are_recorded(agent):
    request = withdrawn(agent, "a", branches={"rejected": "decline"}, data={"n": 2**70})
    seen = []
    with Worker(agent, lambda continuation: seen.append(continuation) or ["Sorry."]):
        continued(agent, request)
    [one] = seen
    assert (one.entry, one.outcome, one.enter_at, one.thread) == ("approval", "withdrawn", "decline", "a")
    assert (one.data, one.request.id) == ({"n": 2**70}, request.id)
    assert recorded(agent, request) == ["Sorry."]


def test_a_failing_or_stuck_thread_holds_up_no_other(agent):
    requests = {thread: withdrawn(agent, thread) for thread in ("stuck", "failing", "gone", "fine")}
    release, failures = threading.Event(), []

    def handle(continuation):
        if continuation.thread == "stuck":
            release.wait(60)
        if continuation.thread == "failing" and not release.is_set():
            failures.append(continuation.id)
            raise StopIteration if len(failures) == 1 else OSError
        if continuation.thread == "gone":
            raise visto.NoBranch

    with Worker(agent, handle, concurrency=2):
        continued(agent, requests["fine"])
        continued(agent, requests["gone"], "no_branch")
        until(lambda: len(failures) > 1, "a retry")
        assert len(set(failures)) == 1
        assert agent.get(requests["stuck"]).continuation.status == "queued"
        release.set()
        continued(agent, requests["failing"])


def test_a_slow_handler_keeps_its_lease_and_stopping_waits_for_it(agent):
    request, attempts = withdrawn(agent, "slow"), []

    def handle(continuation):
        attempts.append(continuation.attempt)
        time.sleep(6)

    with Worker(agent, handle, lease=4):
        until(lambda: attempts, "the handler")
        with Worker(agent, handle, lease=4):
            time.sleep(4.5)
    assert attempts == [1]
    assert agent.get(request).continuation.status == "continued"


def test_a_refused_key_ends_the_worker(gate, http):
    with pytest.raises(visto.Unauthenticated):
        Worker(visto.Client(gate.url, "wrong", http=http), print).run()


def test_sigterm_lets_the_handler_finish(gate, key, agent):
    request = withdrawn(agent, "a")
    program = """
import os, signal, visto
visto.Worker(visto.Client(), lambda _: os.kill(os.getpid(), signal.SIGTERM) or ["Finished."]).run()
"""
    environment = {**os.environ, "VISTO_URL": gate.url, "VISTO_TOKEN": key}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=60)
    assert recorded(agent, request) == ["Finished."]


@pytest.mark.anyio
async def test_an_async_handler_runs_in_the_callers_loop(agent, async_agent):
    request, loop = withdrawn(agent, "a"), asyncio.get_running_loop()

    async def handle(continuation):
        worker.stop()
        return [f"Same loop: {asyncio.get_running_loop() is loop}"]

    worker = Worker(async_agent, handle)
    await worker.arun()
    assert recorded(agent, request) == ["Same loop: True"]
