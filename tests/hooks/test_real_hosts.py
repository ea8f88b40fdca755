"""Claude Code, Codex and Gemini CLI themselves, in a network namespace that has only a loopback."""

import subprocess
import sys

import pytest

from harness.gate import BINARY, ROOT, environment
from hooks.hosts import HOSTS, MODULES


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", HOSTS)
def test_with_the_gate_up_hanging_and_down(name, tmp_path):
    assert MODULES.exists(), f"run `npm ci` in {MODULES.parent}"
    # Its own process ids too, so that nothing outlives the story.
    apart = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    done = subprocess.run(
        [*apart, sys.executable, "-m", "hooks.story", name, tmp_path],
        cwd=ROOT / "tests",
        env=environment({"VISTO_BIN": str(BINARY)}),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["The end"]), done.stdout + done.stderr
