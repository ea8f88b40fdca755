"""Secrets are masked. Settings, names and schemas are not."""

import json

import pytest

from harness.mcp import Client, text_of, tool

TOKEN = "tok_9f8e7d6c5b4a"
SETTINGS = {
    "command": 'env = { DATABASE_URL = "postgres://app:${PASSWORD}@db/app?sslmode=require", TOOLSETS = "${SETS}", '
    'GIT_AUTHOR_NAME = "Support", PLACE = "${PLACE}", GIVEN = "${GIVEN}" }',
    "url": 'headers = { X-MCP-Toolsets = "issues", X-Place = "${PLACE}", '
    'X-Password = "${PASSWORD}", X-Given = "${GIVEN}" }',
}
SCHEMA = {
    "type": "object",
    "properties": {"postgres": {"type": "string", "enum": ["postgres", "issues"]}, "description": {"type": "string"}},
    "required": ["postgres"],
}


@pytest.mark.parametrize("way", SETTINGS)
def test_only_secrets_are_masked_and_never_a_name_or_a_schema(new_gate, new_upstream, way):
    upstream, prose = new_upstream(way), "Issues and issues are required in eu-west-1, says Support."
    telling = {"type": "object", "properties": {"key": {"default": TOKEN, "enum": [TOKEN]}}}
    upstream.offer(
        tool("read"),
        tool("close_issues", inputSchema=SCHEMA, description=prose),
        tool("postgres_query", inputSchema=telling, description=f"As postgres, with {TOKEN}."),
    )
    variables = {"PASSWORD": "postgres", "SETS": "issues", "PLACE": "eu-west-1", "GIVEN": TOKEN}
    gate = new_gate(upstream.start().exposed(more=SETTINGS[way]), env=variables)
    client = Client(gate.agent)
    offered = client.until_offered("close_issues")
    assert prose in offered["description"]
    assert {key: offered["inputSchema"][key] for key in SCHEMA} == SCHEMA
    assert "As ********, with ***" in client.tools()["postgres_query"]["description"]
    assert TOKEN not in json.dumps(client.tools())
    assert client.request("close_issues", description="a")["state"] == "draft"

    told = text_of(client.call("read", then="tell"))
    assert (TOKEN in told, "postgres" in told, '"issues"' in told, "eu-west-1" in told) == (False, False, True, True)
    assert way == "url" or "sslmode=require" in told
