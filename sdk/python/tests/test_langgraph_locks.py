import asyncio
import subprocess
import sys

import pytest

from visto.locks import FileLocks, PostgresLocks

HOLDER = """
import sys, visto.locks
with getattr(visto.locks, sys.argv[1])(sys.argv[2]).hold("../chat/7"):
    print("held", flush=True)
    input()
"""


@pytest.fixture(params=[FileLocks, PostgresLocks])
def setting(request, tmp_path):
    return request.param, str(tmp_path) if request.param is FileLocks else request.getfixturevalue("postgres")


def test_a_lock_excludes_another_process_until_that_is_killed(setting):
    kind, place = setting
    line = [sys.executable, "-c", HOLDER, kind.__name__, place]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "held\n"
        with pytest.raises(TimeoutError), kind(place).hold("../chat/7", 0.2):
            pass
        with kind(place).hold("../chat/8", 60):
            holder.kill()
    with kind(place).hold("../chat/7", 60):
        pass


@pytest.mark.anyio
async def test_tasks_of_one_loop_take_turns(setting):
    kind, place = setting
    locks, steps = kind(place), []

    async def turn():
        async with locks.ahold("7"):
            steps.append("in")
            with pytest.raises(TimeoutError):
                async with locks.ahold("7", 0.1):
                    pass
            steps.append("out")

    await asyncio.gather(turn(), turn(), turn())
    assert steps == ["in", "out"] * 3
