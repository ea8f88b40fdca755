"""The manual's snippets, and a terminal to paste them into."""

import os
import re
import shlex
import signal
import subprocess

from harness.gate import BINARY, ROOT, environment
from harness.waiting import eventually

FENCE = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def snippets(page, language):
    return [text for kind, text in FENCE.findall((ROOT / page).read_text()) if kind == language]


def filled(snippet, values):
    """With the reader's own paths, ports and ids in place of the manual's."""
    assert all(printed in snippet for printed in values), snippet
    return re.sub("|".join(map(re.escape, values)), lambda found: str(values[found[0]]), snippet)


class Terminal:
    """One shell, so that variables and background programs last from one snippet to the next."""

    def __init__(self, folder, variables):
        self.log_file = folder / "terminal.log"
        # curl shows progress when it is not at a screen, and npx would download what `npm ci` has installed.
        (folder / ".curlrc").write_text("no-progress-meter")
        (folder / ".npmrc").write_text("offline=true")
        (folder / "node_modules").symlink_to(ROOT / "node_modules")
        env = environment({"CURL_HOME": str(folder)} | variables)
        env["PATH"] = f"{BINARY.parent}:{env['PATH']}"
        with self.log_file.open("wb") as log:
            self.shell = subprocess.Popen(
                ["bash", "-o", "pipefail"],
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        self.type("""trap 'echo "[failed: $BASH_COMMAND]"' ERR; set -E""")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self.shell.pid, signal.SIGKILL)
        self.shell.communicate()

    def type(self, line):
        print(line, file=self.shell.stdin, flush=True)

    def run(self, snippet, *, answers="", failures=0):
        """Gives what the snippet printed, and asserts how many of its commands failed."""
        start = len(self.log)
        self.type(f"{{\n{snippet}\n}} <<<{shlex.quote(answers)}; echo '[done]'")
        eventually(lambda: "[done]" in self.log[start:] or self.shell.poll() is not None, timeout=120)
        printed, done, _ = self.log[start:].partition("[done]")
        assert done, printed
        assert printed.count("[failed: ") == failures, printed
        return printed

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")
