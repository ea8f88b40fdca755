"""Sets up the whole clinic in a temporary folder: the gate, the bot's processes, the staff page and staff tokens."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import jwt

from visto import Client, Request

from .gate import Gate
from .records import Records

EXAMPLE = Path(__file__).parents[2]
NORTH = ["appointments.review@clinic/north", "appointments.cancel@clinic/north"]


class Bot:
    """One process of `clinic.bot`."""

    def __init__(self, folder: Path, role: str, url: str, key: str) -> None:
        self._line = [sys.executable, "-m", "clinic.bot", str(folder), role]
        self._environment = {**os.environ, "VISTO_URL": url, "VISTO_TOKEN": key, "LANGSMITH_TRACING": "false"}

    def start(self) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen(self._line, cwd=EXAMPLE / "python", env=self._environment, **pipes)
        self._read()

    def write(self, thread: str, text: str) -> str:
        """Send a patient's message, and return the reply."""
        message = {"thread": thread, "patient": f"patient-{thread}", "text": text}
        print(json.dumps(message), file=self._process.stdin, flush=True)
        return self._read()

    def kill(self) -> None:
        with self._process:
            self._process.kill()

    def _read(self) -> str:
        if not (line := self._process.stdout.readline()):
            raise RuntimeError("The bot stopped.")
        return json.loads(line)


class Clinic:
    def __init__(self, stack: ExitStack, roles: list[str], **variables: str) -> None:
        self._stack, self._secret = stack, secrets.token_hex(32)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="clinic-")))
        self.records = Records(self.folder)
        self.page_url = self._serve_page()
        variables |= {"STAFF_JWT_SECRET": self._secret, "STAFF_ORIGIN": self.page_url}
        self.gate = stack.enter_context(Gate(EXAMPLE / "visto.toml", self.folder, **variables))
        key = self.gate.add_agent("bot", "--action", "cancel_appointment", "--scope", "clinic/north")["key"]
        self.agent = stack.enter_context(Client(self.gate.url, key))
        self.bots = [Bot(self.folder, role, self.gate.url, key) for role in roles]
        for bot in self.bots:
            bot.start()
            stack.callback(bot.kill)

    def request_of(self, thread: str) -> Request:
        [request] = self.agent.list(thread=thread).items
        return request

    def token(self, email: str, grants: list[str], **claims: Any) -> str:
        """What Supabase Auth gives a signed-in member of staff."""
        usual = {
            "iss": "https://clinic.example.com/auth/v1",
            "aud": "authenticated",
            "role": "authenticated",
            "sub": str(uuid.uuid5(uuid.NAMESPACE_URL, f"mailto:{email}")),
            "email": email,
            "is_anonymous": False,
            "exp": int(time.time()) + 3600,
            "app_metadata": {"provider": "email", "grants": grants},
            "user_metadata": {},
        }
        return jwt.encode(usual | claims, self._secret, "HS256")

    def staff(self, email: str, grants: list[str], **claims: Any) -> Client:
        return self._stack.enter_context(Client(self.gate.url, self.token(email, grants, **claims)))

    def _serve_page(self) -> str:
        clinic = self

        class Page(SimpleHTTPRequestHandler):
            def __init__(self, *args: Any) -> None:
                super().__init__(*args, directory=EXAMPLE / "staff")

            def do_GET(self) -> None:
                if self.path != "/config.json":
                    return super().do_GET()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps({"gate": clinic.gate.url}).encode())
                return None

            def log_message(self, *_: Any) -> None:
                pass

        server = self._stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Page))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self._stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"


@contextmanager
def open_clinic(*roles: str, **variables: str) -> Iterator[Clinic]:
    """`roles` names a process each: `both`, or `chat` and `resumer`. Patients write to the first."""
    with ExitStack() as stack:
        yield Clinic(stack, list(roles), **variables)
