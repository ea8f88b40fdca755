"""Graphs on a real LangGraph server: `langgraph dev`, which keeps its threads in memory and in a file."""

import asyncio
import dataclasses
import json
import os
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_client, get_sync_client

import visto
from clinic.gate import free_port, until
from support import REFUND, continued, next_continuation, recorded, snippets
from visto import Client, Worker
from visto.langgraph import ServerResumer

# One worker takes them all, so that they share a server.
pytestmark = [pytest.mark.xdist_group("server"), pytest.mark.timeout(500)]
GUIDE = "guides/langgraph-server.md"


class Server:
    def __init__(self, folder, gate, key):
        self.folder, self.port = folder, str(free_port())
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = get_sync_client(url=self.url, api_key=None)
        # With a key of LangSmith's, the server would report to it.
        own = {name: value for name, value in os.environ.items() if not name.endswith(("_API_KEY", "_LICENSE_KEY"))}
        self.environment = {**own, "VISTO_URL": gate.url, "VISTO_TOKEN": key, "PYTHONPATH": os.pathsep.join(sys.path)}
        config = json.loads(*snippets(GUIDE, "json"))
        config["graphs"] |= {name: f"served:{name}" for name in ["bot", "agent"]}
        (folder / "langgraph.json").write_text(json.dumps(config))
        (folder / "graph.py").write_text(snippets(GUIDE)[0])

    def start(self):
        line = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload", "--port", self.port]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(line, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
        until(self.is_ready, "the LangGraph server", 150)

    def is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.client.http.client.get("/ok").is_success
        except httpx.TransportError:
            return False


class Chat:
    def __init__(self, server, agent, assistant="bot"):
        self.server, self.agent, self.assistant, self.said = server, agent, assistant, []
        self.runs, self.thread = server.client.runs, server.client.threads.create()["thread_id"]

    def turn(self, text):
        return self.runs.wait(self.thread, self.assistant, input={"messages": [text]})["messages"][-1]["content"]

    def ask(self, amount=20):
        assert self.turn(f"refund {amount}") == "Asked."
        return self.agent.list(thread=self.thread).items[0]

    def resumer(self, server, client=None, **options):
        options = {"say": lambda thread, text, message_id: self.said.append(text), **options}
        return ServerResumer(server, self.assistant, client or self.agent, **options)

    def resume(self, continuation, **options):
        async def run():
            async with get_client(url=self.server.url, api_key=None) as server:
                return await self.resumer(server, **options)(continuation)

        return asyncio.run(run())

    def settle(self, request, state, **options):
        with Worker(self.agent, lambda continuation: self.resume(continuation, **options)):
            until(lambda: self.agent.get(request).state == state, state)
            continued(self.agent, request)

    def state(self):
        return self.server.client.threads.get_state(self.thread)

    def paid(self):
        file = self.server.folder / self.thread
        return list(map(int, file.read_text().split())) if file.exists() else []


@pytest.fixture(scope="module")
def key(gate):
    """The server's graphs have one key, so these tests share an agent and each completes its continuations."""
    return gate.add_agent(f"agent-{uuid.uuid4().hex[:12]}")["key"]


@pytest.fixture(scope="module")
def server(gate, key, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("langgraph"), gate, key)
    try:
        server.start()
        yield server
    finally:
        server.process.kill()
        server.process.wait()


@pytest.fixture
def chat(server, agent):
    return Chat(server, agent)


def test_ten_more_messages_three_requests_out_of_order_and_a_restart(chat, server, agent, reviewer):
    one, two, three = (chat.ask(amount) for amount in (1, 2, 3))
    for text in ["yes", *map(str, range(9))]:
        assert chat.turn(text) == "Chat, None."
    assert {agent.get(request).state for request in (one, two, three)} == {"pending"}
    server.process.terminate()
    server.process.wait(60)
    reviewer.decide(three, "approve", content={**REFUND, "amount": 30})
    reviewer.decide(one, "reject")
    reviewer.decide(two, "approve")
    server.start()

    chat.settle(two, "sent", context=lambda continuation: {"name": "Ana"})
    assert (chat.paid(), chat.said) == ([30, 2], ["Refunded.", "Declined.", "Refunded."])
    assert (agent.get(three).state, recorded(agent, one)) == ("sent", ["Declined."])
    assert chat.turn("thanks") == "Chat, None."
    paid = ["Paid by Ana.", "Refunded."]
    assert chat.state()["values"]["steps"] == [*["Chat, None."] * 10, *paid, "Declined.", *paid, "Chat, None."]


def test_a_resumer_that_dies_after_the_run_is_finished_by_the_next_and_a_repeat_adds_nothing(
    chat, gate, key, agent, reviewer
):
    def die(call):
        raise SystemExit

    request = reviewer.decide(chat.ask(), "approve")
    continuation = next_continuation(agent)
    with httpx.Client(event_hooks={"request": [die]}) as http, pytest.raises(SystemExit):
        chat.resume(continuation, client=Client(gate.url, key, http=http))
    assert (agent.get(request).state, chat.paid(), chat.said) == ("sending", [20], [])
    assert chat.resume(continuation) == chat.resume(continuation) == chat.said == ["Refunded."]
    assert (agent.complete(continuation).state, chat.paid(), len(chat.state()["values"]["messages"])) == (
        "sent",
        [20],
        3,
    )


def test_a_failed_branch_is_unknown_and_leaves_nothing_for_a_bare_run_to_repeat(chat, agent, reviewer):
    request = reviewer.decide(chat.ask(13), "approve")
    continuation = next_continuation(agent)
    with pytest.raises(RuntimeError, match="OSError"):
        chat.resume(continuation)
    agent.complete(continuation, "retry")
    chat.runs.wait(chat.thread, "bot", input=None, raise_error=False)
    chat.settle(request, "unknown")
    assert (chat.paid(), chat.said) == ([13], ["Unsure."])


def test_an_outcome_waits_for_an_interrupt_and_a_running_turn_and_passes_a_failed_one(chat, agent, reviewer):
    reviewer.decide(chat.ask(), "approve")
    continuation = next_continuation(agent, lease=170)
    chat.turn("question")
    with pytest.raises(RuntimeError, match="interrupt"):
        chat.resume(continuation)
    assert chat.runs.wait(chat.thread, "bot", command={"resume": "This."})["messages"][-1]["content"] == "This."

    chat.runs.create(chat.thread, "bot", input={"messages": ["slow"]})
    chat.runs.create(chat.thread, "bot", input={"messages": ["broken"]})
    with ThreadPoolExecutor() as threads:
        resuming = threads.submit(chat.resume, continuation)
        (chat.server.folder / f"{chat.thread}.go").touch()
        assert resuming.result() == ["Refunded."]
    assert agent.complete(continuation).state == "sent"
    assert chat.state()["values"]["steps"] == ["This.", "Slow.", "Paid by None.", "Refunded."]


def test_the_node_believes_the_gate_and_not_the_run(chat, server, agent, reviewer):
    request = reviewer.decide(chat.ask(), "request_changes", comment="Less")
    continuation = next_continuation(agent)
    with pytest.raises(visto.NoBranch):
        chat.resume(continuation)
    with pytest.raises(RuntimeError, match="StaleDigest"):
        chat.resume(dataclasses.replace(continuation, outcome="approved", enter_at="pay"))
    other = Chat(server, agent)
    misplaced = dataclasses.replace(continuation, thread=other.thread, enter_at="decline")
    with pytest.raises(LookupError, match="empty"):
        chat.resume(misplaced)
    other.turn("hello")
    with pytest.raises(RuntimeError, match="NotFound"):
        chat.resume(misplaced)
    agent.complete(continuation, "no_branch")
    assert (chat.paid(), agent.get(request).state) == ([], "changes_requested")


def test_an_agent_with_the_middleware(server, agent, reviewer):
    chat = Chat(server, agent, "agent")
    request = agent.get(json.loads(chat.turn(f"refund {json.dumps(REFUND)}"))["request_id"])
    chat.settle(reviewer.decide(request, "approve"), "sent")
    assert (chat.said, chat.turn("thanks")) == (["Refunded 20.0."], "Chat: thanks")


def test_the_guide(server, agent, reviewer, monkeypatch, capsys):
    chat, workers = Chat(server, agent, "refunds"), []
    assert chat.turn("1842") == "I have asked."
    monkeypatch.setattr(Worker, "run", lambda worker: workers.append(worker))
    monkeypatch.setattr(visto, "Client", lambda: agent)
    exec(snippets(GUIDE)[1].replace("http://127.0.0.1:2024", server.url), {})
    monkeypatch.undo()
    with workers[0]:
        request = continued(agent, reviewer.decide(agent.list(thread=chat.thread).items[0], "approve"))
    assert (request.state, capsys.readouterr().out) == ("sent", "Refunded 20.\n")
