"""An MCP server that misbehaves on request: `scripted.py FOLDER [PORT]`, over stdio or with sessions over HTTP.

It lists FOLDER/tools.json, one tool to a page. A call's argument `then` says what to do once the call is in the ledger.
"""

import json
import os
import queue
import sys
import threading
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
pongs = queue.Queue()


def note(name, line):
    with (FOLDER / name).open("a") as ledger:
        ledger.write(line + "\n")


def text(words, **more):
    return json.dumps({"content": [{"type": "text", "text": words}], **more})


def call(raw, arguments, say, surroundings):
    note("calls", raw.strip())
    match arguments.get("then", "").split(":"):
        case ["error"]:
            return text("The disk is full.", isError=True)
        case ["crash"]:
            os._exit(1)
        case ["hang"]:
            time.sleep(120)
        case ["hold"]:
            while not (FOLDER / "release").exists():
                time.sleep(0.05)
        case ["rpc", code]:
            raise LookupError(int(code))
        case ["big", size]:
            return text("x" * int(size) + "end")
        case ["tell"]:
            print(json.dumps(surroundings), file=sys.stderr, flush=True)
            return text(json.dumps(surroundings))
        case ["half"]:
            return text("Cut \ud83d")
        case ["detailed"]:
            return json.dumps({"content": [], "structuredContent": {"why": "Too deep."}, "isError": True})
        case ["announce"]:
            say('{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}')
        case ["ping"]:
            say('{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"Working"}}')
            say('{"jsonrpc":"2.0","id":1,"method":"ping"}')
            return text(json.dumps(pongs.get(timeout=30)))
    return '{"content":[{"type":"text","text":"Done."}],"structuredContent":{"total":10.10,"n":123456789012345678901}}'


def page(cursor):
    """FOLDER/blank makes an empty cursor the `second` page, or an end after which it `restarts` or `refuses`."""
    tools = json.loads((FOLDER / "tools.json").read_text())
    blank = (FOLDER / "blank").read_text() if (FOLDER / "blank").exists() else None
    if cursor == "" and blank == "refuses":
        raise LookupError(-32602)
    at = 1 if cursor == "" and blank == "second" else int(cursor or 0)
    more = {"nextCursor": str(at + 1)} if at + 1 < len(tools) else {}
    if (blank == "second" and at == 0) or (blank in ("restarts", "refuses") and not more):
        more = {"nextCursor": ""}
    return json.dumps({"tools": tools[at : at + 1], **more}).replace('"twice": 0', '"twice": 0, "twice": 1')


def handle(raw, say, surroundings):
    message = json.loads(raw)
    params = message.get("params", {})
    if (FOLDER / "down").exists():
        os._exit(1)
    while (FOLDER / "stuck").exists():
        time.sleep(0.05)
    try:
        match message.get("method"):
            case None:
                return pongs.put(message)
            case "initialize" if (FOLDER / "stateless").exists():
                raise LookupError(-32601)
            case "server/discover":
                result = json.dumps({"supportedVersions": [params["_meta"]["io.modelcontextprotocol/protocolVersion"]]})
            case "initialize":
                info = {"name": "scripted", "version": "1"}
                result = json.dumps(
                    {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
                )
            case "tools/list":
                result = page(params.get("cursor"))
            case "resources/list":
                uris = ["file:///docs/a.md", "file:///private/b.md", "db://schema"]
                result = json.dumps({"resources": [{"uri": uri, "name": uri[-4:]} for uri in uris]})
            case "resources/templates/list":
                uris = ["file:///docs/{name}", "file:///{path}"]
                result = json.dumps({"resourceTemplates": [{"uriTemplate": uri, "name": "files"} for uri in uris]})
            case "resources/read":
                note("calls", raw.strip())
                if "gone" in params["uri"]:
                    raise LookupError(-32002)
                contents = [{"uri": params["uri"], "text": f"Told {surroundings.get('GIVEN')}"}]
                result = json.dumps({"contents": contents, "cacheScope": "public"})
            case "prompts/list":
                result = json.dumps({"prompts": [{"name": "greet"}, {"name": "unlisted"}]})
            case "prompts/get":
                content = {"type": "text", "text": f"{params['name']} {params['arguments']['who']}"}
                result = json.dumps({"messages": [{"role": "user", "content": content}]})
            case "tools/call":
                result = call(raw, params["arguments"], say, surroundings)
            case _:
                return None
        say(f'{{"jsonrpc":"2.0","id":{message["id"]},"result":{result}}}')
    except LookupError as error:
        say(json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": {"code": error.args[0], "message": "No."}}))


def over_stdio():
    turn = threading.Lock()

    def say(line):
        with turn:
            print(line, flush=True)

    say("A banner, which is not JSON.")
    for raw in sys.stdin:
        threading.Thread(target=handle, args=[raw, say, dict(os.environ)], daemon=True).start()


def over_http(port):
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    session = str(os.getpid())

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            raw = self.rfile.read(int(self.headers["Content-Length"])).decode()
            message = json.loads(raw)
            is_known = message.get("method") == "initialize" or self.headers["Mcp-Session-Id"] == session
            self.send_response(404 if not is_known else 200 if {"id", "method"} <= message.keys() else 202)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Mcp-Session-Id", session)
            self.end_headers()
            if is_known:
                handle(raw, lambda line: self.wfile.write(f"data: {line}\r\n\r\n".encode()), dict(self.headers))

        def log_message(self, *_):
            pass

    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()


note("starts", f"{os.getpid()} {time.monotonic()}")
if (FOLDER / "down").exists():
    sys.exit(1)
over_http(int(sys.argv[2])) if len(sys.argv) > 2 else over_stdio()
