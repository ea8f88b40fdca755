"""The official Python client: `client.py KIND`. It lists the tools, then calls one for each line of input."""

import asyncio
import json
import os
import sys

import httpx2
from mcp.client.streamable_http import streamable_http_client

from mcp import Client, StdioServerParameters


async def main(kind):
    if kind == "bridged":
        env = {name: os.environ[name] for name in ["VISTO_URL", "VISTO_TOKEN"]}
        server = StdioServerParameters(command=os.environ["VISTO_BIN"], args=["mcp"], env=env)
    else:
        headers = {"Authorization": f"Bearer {os.environ['VISTO_TOKEN']}"}
        http = httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False)
        server = streamable_http_client(f"{os.environ['VISTO_URL']}/mcp", http_client=http)
    async with Client(server, mode="legacy" if kind == "handshake" else "auto") as client:
        assert client.protocol_version == ("2025-11-25" if kind == "handshake" else "2026-07-28")
        print(json.dumps([tool.name for tool in (await client.list_tools()).tools]), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            call = json.loads(line)
            result = await client.call_tool(call["name"], call["arguments"])
            print(result.model_dump_json(by_alias=True), flush=True)


asyncio.run(main(sys.argv[1]))
