"""`visto hook install`"""

import json
import shutil
import subprocess

import pytest

from harness.gate import BINARY, environment, visto
from hooks.support import Conversation, read_answer

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
}
EVENTS = {"gemini": "BeforeTool", "cursor": "beforeShellExecution"}


@pytest.fixture
def home(tmp_path):
    (home := tmp_path / "Ana's home").mkdir()
    return home


def at(home):
    others = ["XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"]
    return {"HOME": str(home)} | dict.fromkeys(others, "")


def installed(home, host):
    entry = json.loads((home / FILES[host]).read_text())["hooks"][EVENTS.get(host, "PreToolUse")][-1]
    return entry if host == "cursor" else entry["hooks"][0]


def run(home, host, command, **variables):
    call = json.dumps(Conversation(host, {}).shell(command))
    shell = ["/bin/sh", "-c", installed(home, host)["command"]]
    return subprocess.run(shell, input=call, env=variables, capture_output=True, text=True)


def test_it_adds_an_agent_keeps_what_is_there_and_can_be_repeated_and_undone(gate, home, host):
    other = {"type": "command", "command": "lint", "timeout": 1.5}
    entry = other if host == "cursor" else {"matcher": "Bash", "hooks": [other]}
    before = {"version": 1, "z": "ñ", "hooks": {"Stop": [entry], EVENTS.get(host, "PreToolUse"): [entry]}, "a": None}
    file, target = home / FILES[host], home / "dotfile.json"
    target.write_text("\ufeff" + json.dumps(before, indent=4).replace("\n", "\r\n"))
    target.chmod(0o640)
    file.parent.mkdir()
    file.symlink_to(target)

    assert f"agent `{host}`" in gate.cli("hook", "install", host, "--wait", "7", env=at(home)).stdout
    assert "Added the agent" not in gate.cli("hook", "install", host, env=at(home)).stdout
    after = json.loads(file.read_text())
    assert (list(after), file.is_symlink(), target.stat().st_mode & 0o777) == (list(before), True, 0o640)
    assert after["hooks"][EVENTS.get(host, "PreToolUse")][:-1] == [entry]
    assert installed(home, host)["timeout"] == (310_000 if host == "gemini" else 310)
    assert "visto_agent_" not in file.read_text()
    assert (home / f".config/visto/{host}.key").stat().st_mode & 0o077 == 0
    # An address without a key does not draw the stored key to it.
    assert read_answer(host, run(home, host, "ls", VISTO_URL="nowhere").stdout).is_allowed

    assert f"stays in {home}/.config/visto/{host}.key" in visto("hook", "uninstall", host, env=at(home)).stdout
    assert json.loads(file.read_text()) == before
    assert "no Visto hook" in visto("hook", "uninstall", host, env=at(home), fails=True).stderr


def test_the_host_is_told_to_block_on_a_failure_at_each_event_before_a_tool(home, host):
    visto("hook", "install", host, cwd=home, env=at(home))
    settings, command = json.loads((home / FILES[host]).read_text()), installed(home, host)["command"]
    assert f" hook {host} --action tool_call --wait 300 --timeout 310 " in command
    hook = {"command": command, "timeout": 310}
    if host == "cursor":
        hook["failClosed"] = True
        files = hook | {"matcher": "^(Read|Grep|Write|Edit|StrReplace|Delete)$"}
        events = {"beforeShellExecution": [hook], "beforeMCPExecution": [hook], "preToolUse": [files]}
        assert settings == {"version": 1, "hooks": events}
    else:
        # Gemini CLI has no such setting, and relies on the command's exit code.
        hook |= {"name": "visto", "timeout": 310_000} if host == "gemini" else {"onFailure": "block"}
        entry = {"matcher": "*", "hooks": [hook | {"type": "command"}]}
        assert settings == {"hooks": {EVENTS.get(host, "PreToolUse"): [entry]}}


def test_a_killed_or_missing_program_blocks(agent, home):
    copy, variables = home / "visto", at(home) | {"VISTO_URL": agent.url, "VISTO_TOKEN": agent.token}
    shutil.copy(BINARY, copy)
    subprocess.run([copy, "hook", "install", "gemini"], cwd=home, env=environment(variables), check=True)
    assert read_answer("gemini", run(home, "gemini", "ls").stdout).is_allowed
    copy.unlink()
    missing = run(home, "gemini", "ls", PATH="/nowhere")
    copy.write_text("#!/bin/sh\nkill -KILL $$")
    copy.chmod(0o700)
    for done in [missing, run(home, "gemini", "ls")]:
        assert (done.returncode, done.stdout, "Visto hook is missing or has failed" in done.stderr) == (2, "", True)


def test_what_it_cannot_do_safely_changes_nothing(gate, home):
    file = home / "settings.json"
    install = ["hook", "install", "claude-code", "--settings", file]
    for text in ["{", "// mine\n{}", "[]", '{"hooks": {"PreToolUse": {}}}', '{"disableAllHooks": true}']:
        file.write_text(text)
        assert str(file) in gate.cli(*install, env=at(home), fails=True).stderr
        assert file.read_text() == text
    file.unlink()
    reviewers = at(home) | {"VISTO_URL": gate.url, "VISTO_TOKEN": gate.person.token}
    assert "not an agent's key" in gate.cli(*install, env=reviewers, fails=True).stderr
    assert list(home.iterdir()) == []

    assert "no key" in visto(*install, cwd=home, env=at(home)).stdout
    (home / "visto.toml").write_text("[vars]\nlimit = 1")
    assert "visto hook policy >> visto.toml" in visto(*install, cwd=home, env=at(home), fails=True).stderr
    (home / "visto.toml").write_text("[vars]\nlimit = 1" + visto("hook", "policy").stdout)
    assert "Added the agent" in visto(*install, cwd=home, env=at(home)).stdout
