"""A plain MCP client that keeps digits, and the scripted server that stands behind the gate."""

import json
import subprocess
import sys
from functools import cached_property

from harness import digits
from harness.gate import ROOT
from harness.names import free_port, is_listening
from harness.waiting import eventually

PEERS = ROOT / "tests/mcp/peers"
HANDSHAKE, STATELESS = "2025-11-25", "2026-07-28"
OWN_TOOLS = {"visto_status", "visto_revise", "visto_withdraw", "visto_repeat"}


class Client:
    def __init__(self, agent, version=STATELESS, *, tasks=False, path="/mcp"):
        self.agent, self.version, self.tasks, self.path = agent, version, tasks, path

    def message(self, method, **params):
        if self.version == STATELESS:
            declared = {"extensions": {"io.modelcontextprotocol/tasks": {}}} if self.tasks else {}
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": self.version,
                "io.modelcontextprotocol/clientCapabilities": declared,
            }
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    def post(self, method, *, headers=None, body=None, **params):
        sent = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": self.version}
        if self.version == STATELESS:
            name = params.get("name") or params.get("taskId") or params.get("uri")
            sent |= {"Mcp-Method": method} | ({"Mcp-Name": name} if name else {})
        body = body or self.message(method, **params)
        return self.agent.call("POST", self.path, body, headers=sent | (headers or {}))

    def ask(self, method, **params):
        answer = self.post(method, **params)
        assert "result" in answer.json(), answer.text
        return digits.loads(answer.text)["result"]

    def error(self, method, **params):
        return self.post(method, **params).json()["error"]

    def tools(self):
        return {tool["name"]: tool for tool in self.ask("tools/list")["tools"]}

    def call(self, tool, /, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)

    def request(self, tool, /, **arguments):
        """What a call that must not be a tool error says of its request."""
        result = self.call(tool, **arguments)
        assert not result["isError"], result
        return result["structuredContent"]

    def refusal(self, tool, /, **arguments):
        """The text of a call that must be a tool error."""
        result = self.call(tool, **arguments)
        assert result["isError"], result
        return text_of(result)

    def outcome(self, request):
        return self.call("visto_status", id=request["id"], wait=30)

    def task(self, task):
        return self.ask("tasks/get", taskId=task["taskId"])

    def ended(self, task):
        return eventually(lambda: (now := self.task(task))["status"] != "working" and now)

    def until_offered(self, tool):
        return eventually(lambda: self.tools().get(tool))


def text_of(result):
    return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")


def tool(name, required=(), **more):
    properties = {
        "path": {"type": "string"},
        "text": {"type": "string"},
        "amount": {"type": "number"},
        "then": {"type": "string"},
    }
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": f"The tool {name}.", "inputSchema": schema} | more


class Upstream:
    """peers/scripted.py, as a `command` of the gate's or at a `url`. Its folder holds its script and its ledger."""

    def __init__(self, folder, way):
        self.folder, self.way, self.process = folder, way, None
        self.arguments = ["-S", str(PEERS / "scripted.py"), str(folder)]
        self.offer(tool("read"), tool("write", ["path"], annotations={"readOnlyHint": True}))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    @cached_property
    def port(self):
        return free_port()

    def destination(self, name="files", more=""):
        reach = f"command = {json.dumps(sys.executable)}\nargs = {json.dumps(self.arguments)}"
        reach = f'url = "http://127.0.0.1:{self.port}/mcp"' if self.way == "url" else reach
        return f'[destinations.{name}]\ntype = "mcp"\n{reach}\n{more}\n'

    def exposed(self, name="files", more="", settings=""):
        tools = f'pass_through = ["read"]\ntools = {{ permission = "approve"{settings} }}'
        return self.destination(name, f"{tools}\n{more}")

    def offer(self, *tools):
        (self.folder / "next.json").write_text(json.dumps(tools))
        (self.folder / "next.json").replace(self.folder / "tools.json")

    def start(self):
        (self.folder / "down").unlink(missing_ok=True)
        if self.way == "url":
            self.process = subprocess.Popen([sys.executable, *self.arguments, str(self.port)])
            eventually(lambda: is_listening(self.port))
        return self

    def stop(self):
        """A child of the gate's exits at its next message, and at once whenever it is started."""
        (self.folder / "down").touch()
        if self.process:
            self.process.kill()
            self.process.wait()

    def lines(self, name):
        file = self.folder / name
        return file.read_text().split("\n")[:-1] if file.exists() else []

    def calls(self, path):
        """Each call for `path` that arrived, as it was written."""
        return [line for line in self.lines("calls") if f'"{path}"' in line]
