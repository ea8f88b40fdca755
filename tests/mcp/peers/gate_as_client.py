"""The conformance suite runs this as its client, with a URL. A gate lists the tools there and calls each."""

import json
import os
import sys
import tempfile
from pathlib import Path

from harness.database import SqliteDatabase
from harness.gate import Gate
from harness.mcp import OWN_TOOLS, Client
from harness.waiting import eventually

scripted = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")).get("toolCalls", [])
config = f"""
[destinations.suite]
type = "mcp"
url = "{sys.argv[1]}"
tools = {{ permission = "approve", rules = [{{ when = "true", then = "approve" }}] }}
pass_through = {json.dumps([call["name"] for call in scripted])}
"""

with tempfile.TemporaryDirectory() as folder, Gate(Path(folder), SqliteDatabase(f"{folder}/visto.db"), config) as gate:
    client = Client(gate.start().agent)
    eventually(lambda: "tools are known" in gate.log or "did not list" in gate.log)
    for call in scripted:
        assert not client.call(call["name"], **call["arguments"])["isError"]
    for name, tool in client.tools().items():
        if name not in OWN_TOOLS and not scripted:
            schema = tool["inputSchema"]
            arguments = {
                key: 1 if schema["properties"][key]["type"] == "number" else "a" for key in schema.get("required", [])
            }
            assert client.outcome(client.request(name, **arguments))["structuredContent"]["state"] == "sent"
print("The gate is done.")
