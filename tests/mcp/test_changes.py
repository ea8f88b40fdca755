"""A client that listens hears when its tools change."""

import json
import queue
import signal
import subprocess
import threading

import pytest

from harness.gate import BINARY, environment
from harness.mcp import PEERS, Client, tool

pytestmark = pytest.mark.only("sqlite")
KINDS = ["handshake", "stateless", "bridged", "bridged stateless"]


def test_the_official_clients_hear_of_a_servers_new_tool_a_reload_and_new_limits(new_gate, new_upstream, stack):
    upstream = new_upstream("command")
    gate = new_gate(upstream.exposed())
    client = Client(gate.agent)
    client.until_offered("write")
    env = environment({"VISTO_BIN": str(BINARY), "VISTO_URL": gate.url, "VISTO_TOKEN": gate.agent.token})
    listener = subprocess.Popen(
        ["node", PEERS / "listener.mjs", *KINDS], env=env, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    stack.enter_context(listener)
    lines = queue.Queue()
    threading.Thread(target=lambda: [lines.put(json.loads(line)) for line in listener.stdout], daemon=True).start()
    stack.callback(listener.kill)

    def until_all_have(is_there, nudge=lambda: None):
        waiting = set(KINDS)
        for _ in range(60):
            nudge()
            try:
                while waiting:
                    kind, tools = lines.get(timeout=1)
                    waiting -= {kind} if is_there(tools) else set()
                return
            except queue.Empty:
                continue
        pytest.fail(f"{waiting} heard nothing")

    # A client's stream opens some time after its start, so the server goes on changing until each has heard.
    numbers = iter(range(100))

    def change():
        upstream.offer(tool("read"), tool("write"), tool("new", description=str(next(numbers))))
        client.call("read", then="announce")

    until_all_have(lambda tools: "new" in tools, change)
    gate.configure(gate.config + '[actions.added]\npermission = "approve"').process.send_signal(signal.SIGHUP)
    until_all_have(lambda tools: "added" in tools)
    gate.cli("agents", "change", gate.agent.name, "--action", "added")
    until_all_have(lambda tools: "write" not in tools)
    gate.stop()
