"""Runs the code in the guides as it is printed."""

import functools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import agents
import langchain_bot
import pydantic_bot
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call

from clinic.gate import until
from support import continued, recorded, snippets
from visto import Worker


def proposed(agent):
    return until(lambda: agent.list(state="pending").items, "the proposal")[0]


@pytest.fixture(autouse=True)
def environment(gate, key, monkeypatch, tmp_path):
    monkeypatch.setenv("VISTO_URL", gate.url)
    monkeypatch.setenv("VISTO_TOKEN", key)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_beside(monkeypatch):
    """Runs a snippet in a thread while `meanwhile` plays the reviewer, then stops the snippet's workers."""
    workers, run_worker = [], Worker.run
    monkeypatch.setattr(Worker, "run", lambda worker: workers.append(worker) or run_worker(worker))

    def run(code, meanwhile, **names):
        with ThreadPoolExecutor() as threads:
            running = threads.submit(exec, code, names)
            try:
                meanwhile()
            finally:
                for worker in workers:
                    worker.stop()
                running.result(60)

    return run


@pytest.mark.parametrize(
    "guide", ["guides/langgraph-python.md", "guides/openai-agents.md", "guides/langchain.md", "guides/pydantic-ai.md"]
)
def test_a_first_integration_is_under_20_lines(guide):
    [code] = snippets(guide)
    assert len(code.splitlines()) < 20


def test_the_langgraph_guide(agent, reviewer):
    line = [sys.executable, "-c", *snippets("guides/langgraph-python.md")]
    environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as bot:
        for order, verdict, said in [("1842", "approve", "Refunded 20.\n"), ("1843", "reject", "Sorry, no refund.\n")]:
            print(order, file=bot.stdin, flush=True)
            assert bot.stdout.readline() == "I have asked.\n"
            reviewer.decide(proposed(agent), verdict)
            assert bot.stdout.readline() == said
    assert bot.returncode == 0


def test_the_openai_agents_guide(agent, reviewer, shop, run_beside, monkeypatch):
    offer = function_call("send_offer", '{"recipient":"customer@example.com","price":89.10}', call_id="1")
    model = ScriptedModel(
        [[offer], [assistant_message("Asked.", item_id="a")], [assistant_message("Sent.", item_id="b")]]
    )
    monkeypatch.setattr(agents, "Agent", functools.partial(agents.Agent, model=model))
    run_beside(
        *snippets("guides/openai-agents.md"), lambda: continued(agent, reviewer.decide(proposed(agent), "approve"))
    )
    [request] = agent.list().items
    assert model.last_call.input[-1]["content"] == f"Request {request.id} is approved."
    assert recorded(agent, request) == ["Sent."]
    assert len([call for call in shop.calls if b'"price":89.10' in call.body]) == 1


@pytest.mark.parametrize(
    ("guide", "framework"), [("guides/langchain.md", langchain_bot), ("guides/pydantic-ai.md", pydantic_bot)]
)
def test_the_guides_to_gated_tools(agent, reviewer, run_beside, capsys, guide, framework):
    [code] = snippets(guide)
    asking = "Refund order 1842 in full. It was 20 euros."
    assert asking in code
    code = code.replace(asking, 'refund {\\"order\\": \\"1842\\", \\"amount\\": 20}')
    run_beside(code, lambda: continued(agent, reviewer.decide(proposed(agent), "approve")), model=framework.model())
    pending, done = capsys.readouterr().out.splitlines()
    assert (json.loads(pending)["status"], done) == ("pending", "Refunded 20.0 for order 1842.")
    assert [request.state for request in agent.list().items] == ["sent"]


def test_the_sdk_guide(agent, reviewer, run_beside, capsys):
    [acting], [editing, watching, working] = snippets("guides/sdk.md"), snippets("reference/python.md")
    run_beside(acting, lambda: reviewer.decide(proposed(agent), "approve"))
    exec(editing, {"agent": agent, "reviewer": reviewer})
    run_beside(working, lambda: continued(agent, reviewer.decide(proposed(agent), "reject")), agent=agent)
    assert capsys.readouterr().out == "Refunding 10.10\nreviewer@example.com 15.50\nchat-7 rejected\n"

    def show(requests):
        if requests:
            raise SystemExit([request.content["amount"] for request in requests])
        agent.propose("refund", {"order": "1843", "amount": 7})

    with pytest.raises(SystemExit, match=r"\[7]"):
        exec(watching, {"client": agent, "show": show})
