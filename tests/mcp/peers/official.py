"""A server on the official Python SDK, with the tools that the conformance suite calls: `official.py PORT`.

At /handshake/mcp it turns away revision 2026-07-28, as an older server does.
"""

import sys

import uvicorn
from mcp.server.lowlevel import Server
from starlette.responses import PlainTextResponse

from mcp import MCPError, types

TEXT = {"type": "text", "text": "Some text."}
IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
RESOURCE = {"type": "resource", "resource": {"uri": "test://a", "mimeType": "text/plain", "text": "Some text."}}
RESULTS = {
    "test_simple_text": {"content": [TEXT]},
    "test_logging_tool": {"content": [TEXT]},
    "test_streaming_elicitation": {"content": [TEXT]},
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}]},
    "test_embedded_resource": {"content": [RESOURCE]},
    "test_multiple_content_types": {"content": [TEXT, IMAGE, RESOURCE]},
    "test_error_handling": {"content": [TEXT], "isError": True},
    "failing_job": {"content": [TEXT], "isError": True},
}
STRING = {"type": "string"}
SCHEMAS = {name: {} for name in [*RESULTS, "greet", "slow_compute", "confirm_delete", "protocol_error_job"]} | {
    "deploy": {"properties": {"region": STRING | {"x-mcp-header": "Region"}}},
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": STRING, "email": STRING},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}


async def list_tools(_context, _params):
    tools = [
        types.Tool(name=name, description=name, input_schema={"type": "object"} | schema)
        for name, schema in SCHEMAS.items()
    ]
    return types.ListToolsResult(tools=tools)


async def call_tool(context, params):
    if params.name == "protocol_error_job":
        raise MCPError(types.INVALID_PARAMS, "No.")
    said = f"Hello, {params.arguments['name']}!" if params.name == "greet" else context.protocol_version
    return types.CallToolResult.model_validate(RESULTS.get(params.name, {"content": [TEXT | {"text": said}]}))


async def list_resources(_context, _params):
    resources = [{"uri": f"test://static-{kind}", "name": kind, "description": kind} for kind in ["text", "binary"]]
    return types.ListResourcesResult.model_validate({"resources": resources})


async def read_resource(_context, params):
    if "static" not in params.uri and "template" not in params.uri:
        raise MCPError(types.INVALID_PARAMS, "No such resource.")
    content = (
        {"blob": "AAAA", "mimeType": "image/png"}
        if "binary" in params.uri
        else {"text": params.uri, "mimeType": "text/plain"}
    )
    return types.ReadResourceResult.model_validate({"contents": [{"uri": params.uri} | content]})


async def list_prompts(_context, _params):
    return types.ListPromptsResult(prompts=[types.Prompt(name="test_simple_prompt", description="A prompt.")])


async def get_prompt(_context, params):
    blocks = [TEXT | {"text": f"Given {params.arguments}"}, IMAGE, RESOURCE]
    return types.GetPromptResult.model_validate({"messages": [{"role": "user", "content": block} for block in blocks]})


inner = Server(
    "official",
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_list_resources=list_resources,
    on_read_resource=read_resource,
    on_list_prompts=list_prompts,
    on_get_prompt=get_prompt,
).streamable_http_app()


async def app(scope, receive, send):
    if scope.get("path") == "/handshake/mcp":
        if b"mcp-method" in dict(scope["headers"]):
            return await PlainTextResponse("Missing session ID", 400)(scope, receive, send)
        scope["path"] = "/mcp"
    return await inner(scope, receive, send)


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
