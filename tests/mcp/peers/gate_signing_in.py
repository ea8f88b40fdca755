"""The conformance suite runs this as its client for OAuth. It is an operator who signs in, and again when told to.

Dozens run at once, so it imports nothing heavy.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

VISTO, SCENARIO = os.environ["VISTO_BIN"], os.environ["MCP_CONFORMANCE_SCENARIO"]
ANSWER = '"text": "test"'
browser = build_opener(ProxyHandler({}))


def visto(*arguments, **options):
    return subprocess.Popen([VISTO, *arguments], text=True, stdin=subprocess.DEVNULL, **options)


def sign_in(*options):
    with visto("servers", "sign-in", "suite", "--port=0", *options, stderr=subprocess.PIPE) as command:
        for line in command.stderr:
            print(line, end="")
            if line.startswith("http://localhost:"):
                try:
                    browser.open(line.strip()).close()
                except ConnectionError:
                    print("The command ended before its page was read.")
    return command.returncode == 0


@contextmanager
def gate():
    """Gives a function that calls the server's tool, and gives all that came of it."""
    key = json.loads(visto("agents", "add", "bot", "--json", stdout=subprocess.PIPE).communicate()[0])["key"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    headers |= {"Accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "test-tool"}}

    def call(sign):
        """While the tools are not known, only `sign` in the log ends the wait."""
        while server.poll() is None:
            try:
                answer = browser.open(Request(f"http://{address}/mcp", json.dumps(message).encode(), headers)).read()
                said = json.dumps(json.loads(answer)) + Path("log").read_text()
                if "has not listed" not in said or sign in said:
                    return said
            except OSError:
                pass
            time.sleep(0.3)
        return Path("log").read_text()

    with open("log", "w") as log, visto("serve", "--listen", address, stderr=log, stdout=log) as server:
        try:
            yield call
        finally:
            server.kill()


def main():
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    if SCENARIO == "auth/basic-cimd":
        # The suite compares this with the id that it is given, and nobody fetches it.
        given["client_id"] = "https://conformance-test.local/client-metadata.json"
    oauth = ", ".join(f'{key} = "{given[key]}"' for key in ["client_id", "client_secret"] if key in given)
    with open("visto.toml", "w") as config:
        config.write(f'[destinations.suite]\ntype = "mcp"\nurl = "{sys.argv[1]}"\noauth = {{ {oauth} }}\n')
        config.write('tools.permission = "approve"\npass_through = ["test-tool"]\n')
    if not sign_in():
        return "The sign-in was refused."
    with gate() as call:
        said = call("servers sign-in")
        if ANSWER not in said:
            sign_in(*re.search(r"visto servers sign-in suite([^`]*)`", said)[1].split())
            said = call("410 Gone")
    return "The tool answered." if ANSWER in said else f"The operator gave up. {said}"


if SCENARIO.startswith("auth/"):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(main())
