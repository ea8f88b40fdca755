"""The packages, installed as their users would. `cargo xtask try-packages` runs this; the usual suite does not."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cards.relay import new_secret
from harness.gate import BINARY, environment
from harness.names import free_port, is_listening, unique
from harness.offers import by_http
from harness.receiver import Answer
from harness.waiting import eventually

pytestmark = [pytest.mark.only("sqlite"), pytest.mark.timeout(900)]
DIST, GIT, COMMIT = Path(os.environ["VISTO_DIST"]), os.environ["VISTO_GIT"], os.environ["VISTO_COMMIT"]

PYTHON = """
import os, sys
from decimal import Decimal
from importlib.resources import files
import visto

assert visto.__file__.startswith(sys.prefix) and files("visto").joinpath("py.typed").is_file()
agent, reviewer = (visto.Client(os.environ["URL"], os.environ[name]) for name in ["KEY", "TOKEN"])
content = {"recipient": "a@example.com", "text": "Hello", "price": Decimal("10.10"), "valid_until": "2030-01-08"}
request = agent.propose("send_offer", content | {"order": os.environ["ORDER"]})
reviewer.decide(request, "approve")
print(agent.wait(request, timeout=60).state)
"""
TYPESCRIPT = """
import { type ApprovalRequest, ExactNumber, Visto } from "visto";
import "visto/locks";

const { URL: url, KEY, TOKEN, ORDER: order = "" } = process.env;
const [agent, reviewer] = [new Visto({ url, token: KEY }), new Visto({ url, token: TOKEN })];
const content = { recipient: "a@example.com", text: "Hi", price: new ExactNumber("10.10"), valid_until: "2030-01-08" };
const request: ApprovalRequest = await agent.propose({ action: "send_offer", content: { ...content, order } });
await reviewer.decide(request, "approve");
console.log((await agent.wait(request.id, { timeout: 60 })).state);
"""


@pytest.fixture
def run(tmp_path):
    def run(*command, **env):
        done = subprocess.run(command, cwd=tmp_path, env=environment(env), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def sends_an_offer(run, new_gate, receiver):
    def sends_an_offer(*program):
        gate, order = new_gate(by_http(receiver.url)), unique("order-")
        assert run(*program, URL=gate.url, KEY=gate.agent.token, TOKEN=gate.reviewer.token, ORDER=order) == "sent\n"
        [entry] = receiver.received(order)
        assert b'"price":10.10' in entry.body

    return sends_an_offer


def test_the_archive_has_its_licence_and_completions_and_the_sums_hold(run):
    assert "MIT" in (BINARY.parent / "LICENSE").read_text()
    complete = 'source "$0"; COMP_WORDS=(visto rehe); COMP_CWORD=1; _visto visto rehe visto; echo "${COMPREPLY[@]}"'
    assert run("bash", "-c", complete, BINARY.parent / "completions/visto.bash") == "rehearse\n"
    for file in ["_visto", "visto.fish"]:
        assert "rehearse" in (BINARY.parent / "completions" / file).read_text()
    assert run("sh", "-c", 'cd "$0" && sha256sum --check SHA256SUMS', DIST).count(": OK") == 5


def test_the_wheel_alone_and_with_its_extras(run, sends_an_offer):
    [wheel] = DIST.glob("visto-*.whl")
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", wheel)
    sends_an_offer("venv/bin/python", "-c", PYTHON)
    run("venv/bin/pip", "install", "--no-compile", f"{wheel}[langchain,openai-agents,pydantic-ai]")
    run("venv/bin/python", "-c", "import visto.langchain, visto.langgraph, visto.openai_agents, visto.pydantic_ai")


def test_python_from_a_git_url(run, sends_an_offer):
    run(sys.executable, "-m", "venv", "venv")
    # An older pip takes a named requirement only if its URL has a host.
    url = GIT.replace("file://", "file://localhost")
    run("venv/bin/pip", "install", f"visto[postgres] @ git+{url}@{COMMIT}#subdirectory=sdk/python")
    sends_an_offer("venv/bin/python", "-c", PYTHON)


def test_typescript_from_a_git_url(run, sends_an_offer, tmp_path):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "main.ts").write_text(TYPESCRIPT)
    run("npm", "install", "--no-audit", "--no-fund", f"git+{GIT}#{COMMIT}::path:sdk/typescript")
    sends_an_offer("node", "main.ts")
    # A colleague's `npm ci` has only what the lock file kept of the URL.
    run("npm", "ci", "--no-audit", "--no-fund")
    sends_an_offer("node", "main.ts")


def test_the_npm_tarball_alone_and_with_its_peers(run, sends_an_offer, tmp_path):
    [tarball] = DIST.glob("visto-[0-9]*.tgz")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "main.ts").write_text(TYPESCRIPT)
    install = ["npm", "install", "--no-audit", "--no-fund"]
    run(*install, tarball, "typescript", "@types/node@24")
    run("node_modules/.bin/tsc", "--noEmit", "--strict", "--module", "nodenext", "--types", "node", "main.ts")
    sends_an_offer("node", "main.ts")
    run(*install, "ai", "@langchain/core", "@langchain/langgraph", "workflow", "chat")
    adapters = ["ai", "chat", "langgraph", "workflow", "workflow/route"]
    run("node", "--input-type=module", "--eval", "".join(f'import "visto/{name}";' for name in adapters))


def test_the_installed_relay_starts_and_answers_the_gate(run, new_gate, receiver, stack, tmp_path):
    [tarball] = DIST.glob("visto-[0-9]*.tgz")
    (tmp_path / "package.json").write_text("{}")
    packages = ["chat", "@chat-adapter/state-memory", "@chat-adapter/discord"]
    run("npm", "install", "--no-audit", "--no-fund", tarball, *packages)
    port, secret, discord = free_port(), new_secret(), unique("/discord-")
    receiver.script(discord, Answer(201, {}))
    gate = new_gate(f'[channels.bot]\ntype = "webhook"\nurl = "http://127.0.0.1:{port}/visto"\nsecret = "{secret}"')
    env = {"VISTO_URL": gate.url, "VISTO_CHANNEL_SECRET": secret, "HOST": "127.0.0.1", "PORT": str(port)}
    env |= {"DISCORD_BOT_TOKEN": "token", "DISCORD_PUBLIC_KEY": "0" * 64, "DISCORD_APPLICATION_ID": "1"}
    env["DISCORD_API_URL"] = receiver.url + discord
    relay = stack.enter_context(subprocess.Popen(["node_modules/.bin/visto-relay"], cwd=tmp_path, env=environment(env)))
    stack.callback(relay.kill)
    eventually(lambda: relay.poll() is not None or is_listening(port), timeout=60)
    assert "It speaks to discord." in gate.cli("check", "--channels").stdout
    assert [call.path for call in receiver.received(discord)] == [f"{discord}/applications/1/commands"]
