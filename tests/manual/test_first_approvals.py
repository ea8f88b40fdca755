"""The tutorial and the guide to each way in, followed from an empty folder to the first approval."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cards.relay import Relay, tokens
from harness.api import Caller
from harness.browser import Browser
from harness.gate import BINARY, ROOT, environment
from harness.manual import filled, snippets
from harness.mcp import Client
from harness.names import free_port, is_listening
from harness.receiver import Answer, Receiver
from harness.waiting import eventually
from hooks.support import Conversation, read_answer

TUTORIAL = "docs/tutorial.md"


class Reader:
    """Someone with a terminal and a browser. Only the ports differ from the manual's."""

    def __init__(self, shell, folder):
        self.shell, self.folder, self.port, self.receiver_port = shell, folder, free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def own(self, text):
        return re.sub(
            r"\b(7420|8099)\b", lambda port: str(self.port if port[0] == "7420" else self.receiver_port), text
        )

    def save(self, name, text):
        (self.folder / name).write_text(self.own(text))

    def configure(self, config):
        self.save("visto.toml", f'server.listen = "127.0.0.1:7420"\n{config}')

    def run(self, commands, **options):
        return self.shell.run(self.own(commands), **options)

    def serve(self, commands):
        """Runs commands that end by starting the server, and waits for its greeting."""
        start = len(self.shell.log)
        self.run(re.sub(r"visto serve( &)?\n\Z", "visto serve --listen 127.0.0.1:7420 &", commands))
        eventually(lambda: "Visto is at" in self.shell.log[start:])

    def variable(self, name):
        return re.search(r"^value=(.*)", self.run(f'printf "\\nvalue=%s\\n" "${name}"'), re.MULTILINE)[1]

    def sign_in(self):
        link = eventually(lambda: re.search(r"(http://[^/\s]+)/sign-in/\S+", self.shell.log))
        self.browser = Browser(link[1])
        self.browser.open(link[0]).form().submit()

    def approve(self, *shown):
        """Approves the request in the inbox whose page shows these words."""

        def waiting():
            links = {link for link in self.browser.open("/").links() if re.search(r"/requests/req_\w+$", link)}
            return [page for page in map(self.browser.open, links) if all(words in page.text for words in shown)]

        [page] = eventually(waiting)
        page.form("Approve").submit()

    def received(self):
        """What the tutorial's receiver has printed."""
        return re.findall(r"Received /.*\n", self.shell.log)

    def mailbox(self):
        return self.browser.open("/mailbox").text


@pytest.fixture
def reader(terminal, tmp_path):
    # This Python has the SDK's dependencies.
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return Reader(terminal(tmp_path, PATH=path, no_proxy="*"), tmp_path)


@pytest.fixture
def service(stack):
    return stack.enter_context(Receiver())


def test_the_tutorial(reader):
    _install, start, listen, restart, add, propose, wait = snippets(TUTORIAL, "sh")
    reader.serve(start)
    reader.folder /= "visto-tutorial"
    reader.sign_in()
    reader.approve("Offer for order 1842")
    eventually(lambda: "discount on order 1842" in reader.mailbox())

    reader.run("kill -INT $! && wait $!")
    reader.save("receiver.py", *snippets(TUTORIAL, "python"))
    reader.run(listen)
    reader.save("visto.toml", "".join([(reader.folder / "visto.toml").read_text(), *snippets(TUTORIAL, "toml")]))
    reader.serve(restart)
    reader.run(add)
    first, again = (re.search(r'"state": "pending",\s+"url": (.*)', reader.run(propose))[1] for _ in range(2))
    assert (again, reader.received()) == (first, [])

    eventually(lambda: is_listening(reader.receiver_port))
    reader.approve("Refund for order 1842", "25.50 EUR", "/refunds")
    assert re.search(r'"state": "sent",\s+"outcome": "approved"', reader.run(wait))
    assert reader.received() == snippets(TUTORIAL, "text")


def test_the_sdk(reader):
    """The TypeScript SDK's tests run the other half, and `cargo xtask try-packages` tries the installs."""
    page = "docs/guides/sdk.md"
    start, python, _typescript = snippets(page, "sh")
    _install, script = python.splitlines()
    reader.configure(*snippets(page, "toml"))
    reader.serve(start)
    reader.sign_in()
    reader.save("first.py", *snippets(page, "python"))
    reader.run(f"export PYTHONPATH={ROOT}/sdk/python/src\n{script} &")
    reader.approve("Refund for order 1842")
    reader.run("wait $!")
    assert "WrongState" in reader.run(script, failures=1)
    assert reader.shell.log.count("Refunding 10.10\n") == 1


def test_mcp(reader):
    page = "docs/guides/mcp.md"
    reader.configure(*snippets(page, "toml"))
    reader.serve(*snippets(page, "sh"))
    reader.sign_in()
    key = re.search(r"^key: +(\S+)", reader.shell.log, re.MULTILINE)[1]
    direct, bridged = (
        json.loads(filled(reader.own(text), {"KEY": key}))["mcpServers"]["visto"] for text in snippets(page, "json")
    )

    client = Client(Caller(direct["url"], direct["headers"]["Authorization"].removeprefix("Bearer ")), path="")
    client.until_offered("write_file")
    note = reader.folder / "documents/note.txt"
    request = client.request("write_file", path=str(note), content="Hello")
    assert not note.exists()
    reader.approve("note.txt")
    client.outcome(request)
    assert note.read_text() == "Hello"

    line = [BINARY.parent / bridged["command"], *bridged["args"]]
    call = json.dumps(client.message("tools/list"))
    said = subprocess.run(line, env=environment(bridged["env"]), input=call, capture_output=True, text=True, timeout=60)
    assert "write_file" in [tool["name"] for tool in json.loads(said.stdout)["result"]["tools"]]


def test_the_proxy(reader, service):
    page = "docs/guides/proxy.md"
    start, read, create = snippets(page, "sh")
    service.script("/v1/balance", Answer(200, {"object": "balance"}))
    service.script("/v1/customers", Answer(200, {"id": "cus_1"}))
    reader.configure(filled(*snippets(page, "toml"), {"https://api.stripe.com": service.url}))
    reader.serve(filled(start, {"…": "51Hx9QwErTy7"}))
    reader.sign_in()
    assert '"balance"' in reader.run(read)

    with ThreadPoolExecutor() as threads:
        held = threads.submit(reader.run, create)
        reader.approve("/v1/customers", "Example")
    # On a slow machine the hold ends first, and the guide says to repeat the command.
    assert "cus_1" in held.result() or "cus_1" in reader.run(create)
    [call] = service.received("/v1/customers")
    assert (call.body, call.headers["Authorization"]) == (b"name=Example", "Bearer sk_test_51Hx9QwErTy7")

    # Stripe takes a payment intent in place of a charge, and refunds everything if there is no amount.
    service.script("/v1/refunds", Answer(200, {"id": "re_1"}))
    refund = create.replace("customers", "refunds").replace("name=Example", "payment_intent=pi_1").strip()
    for more, title in [(" -d amount=5000", "Refund of 5000 cents"), ("", "Full refund")]:
        with ThreadPoolExecutor() as threads:
            threads.submit(reader.run, refund + more)
            reader.approve(title, "pi_1")


def test_a_coding_agent(reader):
    """The hook is called as Claude Code calls it. The tests in hooks/ run the real program."""
    page = "docs/guides/coding-agents.md"
    start, install, add_policy = snippets(page, "sh")
    reader.run("export HOME=$PWD/home; unset XDG_CONFIG_HOME CLAUDE_CONFIG_DIR; mkdir home")
    reader.serve(start)
    reader.sign_in()
    reader.run(install)
    [entry] = json.loads((reader.folder / "home/.claude/settings.json").read_text())["hooks"]["PreToolUse"]

    def is_allowed(command):
        call, hook = json.dumps(Conversation("claude-code", {}).shell(command)), entry["hooks"][0]["command"]
        done = subprocess.run(
            hook, shell=True, input=call, env=environment(), capture_output=True, text=True, timeout=90
        )
        return read_answer("claude-code", done.stdout).is_allowed

    assert is_allowed("git status")
    with ThreadPoolExecutor() as threads:
        held = threads.submit(is_allowed, "make deploy")
        reader.approve("make deploy")
    assert held.result()

    reader.configure("")
    reader.run(f"visto people revoke you@example.com tools.approve\n{add_policy}")
    assert "tools.approve" in reader.run("visto people list")
    assert "[actions.tool_call]" in (reader.folder / "visto.toml").read_text()


def test_a_chat(reader, service):
    """With a mock for the relay. The TypeScript SDK's tests start the real one as the guide does."""
    page = "docs/guides/chat.md"
    start, _relay, check, propose = snippets(page, "sh")
    relay = Relay(service, "bot")
    reader.configure(filled(*snippets(page, "toml"), {"http://127.0.0.1:3000/visto": relay.table["url"]}))
    reader.serve(start)
    reader.sign_in()
    relay.secret = reader.variable("VISTO_CHANNEL_SECRET")
    assert "bot works" in reader.run(check)
    code = reader.browser.open("/account").form("Link Discord").submit().html.select_one("#code").text
    assert relay.tell(reader, "links", code=code, account="user:1", private=True).startswith("linked")

    assert '"pending"' in reader.run(propose)
    [card] = eventually(lambda: relay.pushes(kind="card"))
    relay.tell(reader, "presses", token=tokens(card)["approve"], account="user:1")
    eventually(lambda: "10 % off this week" in reader.mailbox())


def test_tenants(reader):
    page = "docs/guides/tenants.md"
    start, sign_up, propose = snippets(page, "sh")
    reader.configure(*snippets(page, "toml"))
    reader.save("receiver.py", *snippets(TUTORIAL, "python"))
    reader.serve(start)
    eventually(lambda: is_listening(reader.receiver_port))
    reader.run(sign_up)
    assert '"pending"' in reader.run(propose)
    reader.sign_in()
    reader.approve("A-17")
    assert eventually(reader.received) == snippets(page, "text")

    reader.run(filled(propose, {'"fee": 60': '"fee": 30'}))
    eventually(lambda: '"fee":30' in reader.received()[-1])
