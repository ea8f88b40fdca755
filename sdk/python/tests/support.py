"""Servers that the tests start on loopback."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import psycopg

from clinic.gate import ROOT, free_port, until

REFUND = {"order": "1842", "amount": 20}


@contextmanager
def http_server(answer):
    """`answer(call)` gives a status, a body and optionally headers, or None to cut the connection."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            call = SimpleNamespace(method=self.command, path=self.path, headers=dict(self.headers), body=body)
            calls.append(call)
            if reply := answer(call):
                status, content, *headers = reply
                self.send_response(status)
                for name, value in {
                    "Content-Type": "application/json",
                    "Content-Length": len(content),
                    **dict(*headers),
                }.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", calls=calls)
        finally:
            server.shutdown()


def snippets(guide, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / guide).read_text(), re.DOTALL)


def scripted(message, *, is_result):
    """The tests' model. "TOOL {…}" calls a tool, a tool's result is repeated, and anything else gets small talk."""
    tool, _, arguments = message.partition(" ")
    if not is_result and arguments.startswith("{"):
        return tool, arguments
    return None, message if is_result else f"Chat: {message}"


def program(name):
    path = shutil.which(name)
    assert path, f"These tests need `{name}` on PATH."
    return path


@contextmanager
def postgres_server():
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        setup = ["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([program("initdb"), *setup], check=True, **options)
        port = free_port()
        url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        line = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with subprocess.Popen(line, stderr=subprocess.DEVNULL, **options) as server:
            try:
                until(lambda: _accepts(url), "PostgreSQL")
                yield url
            finally:
                server.send_signal(signal.SIGINT)


def _accepts(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


def recorded(agent, request):
    """What the request's history says that the bot said."""
    return [text for event in agent.events(request) for text in event.get("messages", [])]


def continued(agent, request, status="continued"):
    until(lambda: agent.get(request).continuation.status == status, f"the continuation to be {status}")
    return agent.get(request)


def next_continuation(agent, lease=60):
    return until(lambda: agent.claim_continuations(wait=5, lease=lease), "a continuation")[0]
