"""Calls a hook as each host would, and reads its answer as strictly as that host does."""

import json
import subprocess
from dataclasses import dataclass, field

from harness.gate import BINARY, ROOT, environment
from harness.names import unique
from harness.waiting import eventually

POLICY = (ROOT / "crates/visto/assets/tool_call.toml").read_text()
HOSTS = ["claude-code", "codex", "gemini", "cursor"]
PROJECT = "/home/dev/app"


@dataclass
class Answer:
    is_allowed: bool
    # What the model is told.
    words: str = ""
    updated: dict | None = None

    def denies(self, *phrases):
        assert not self.is_allowed
        assert all(phrase in self.words for phrase in phrases), self.words
        return True


def read_answer(host, printed):
    if host == "codex" and not printed:
        return Answer(True)
    answer = json.loads(printed)
    if host == "gemini":
        decision, words = answer["decision"], answer.get("reason", "")
    elif host == "cursor":
        decision, words = answer["permission"], answer.get("agent_message", "")
    else:
        answer = answer["hookSpecificOutput"]
        assert answer["hookEventName"] == "PreToolUse"
        decision = answer["permissionDecision"]
        words = answer.get("permissionDecisionReason", answer.get("additionalContext", ""))
    assert (decision == "deny" and words) or (decision == "allow" and host != "codex"), printed
    return Answer(decision == "allow", words, answer.get("updatedInput"))


@dataclass
class Conversation:
    host: str
    env: dict
    id: str = field(default_factory=unique)

    def shell(self, command):
        if self.host == "cursor":
            call = {"conversation_id": self.id, "hook_event_name": "beforeShellExecution"}
            return call | {"command": command, "cwd": PROJECT}
        return self.tool("run_shell_command" if self.host == "gemini" else "Bash", {"command": command})

    def tool(self, name, arguments):
        event = "BeforeTool" if self.host == "gemini" else "PreToolUse"
        call = {"session_id": self.id, "hook_event_name": event, "cwd": PROJECT, "tool_use_id": unique()}
        return call | {"tool_name": name, "tool_input": arguments}

    def start(self, *flags):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([BINARY, "hook", self.host, *flags], env=environment(self.env), **pipes)

    def begin(self, call, *flags):
        """Hands over the call, and gives the process."""
        process = self.start(*flags)
        process.stdin.write(json.dumps(call).encode())
        process.stdin.close()
        return process

    def answer_of(self, process):
        with process:
            printed = process.stdout.read()
            assert process.wait() == 0, process.stderr.read()
        return read_answer(self.host, printed)

    def ask(self, call, *flags, wait=0):
        return self.answer_of(self.begin(call, "--wait", str(wait), *flags))


def conversation(host, agent):
    return Conversation(host, {"VISTO_URL": agent.url, "VISTO_TOKEN": agent.token})


def waiting(caller):
    """The one request that is pending."""
    [request] = eventually(lambda: caller.list(state="pending"))
    return request
