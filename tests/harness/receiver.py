"""An HTTP server that answers as scripted and keeps a ledger of all that it gets."""

import contextlib
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import digits
from harness.names import free_port
from harness.waiting import eventually


@dataclass
class Answer:
    """A `status` of None cuts the connection. `after` holds the answer back until that event is set."""

    status: int | None = 200
    body: bytes | str | dict | list = "ok"
    headers: dict = field(default_factory=dict)
    after: threading.Event | None = None


CUT = Answer(None)


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes
    at: float

    @property
    def json(self):
        return digits.loads(self.body)

    @property
    def key(self):
        return self.headers["Idempotency-Key"]


class Receiver:
    """Refuses connections until it is entered. `tls` is a server's SSLContext."""

    def __init__(self, tls=None):
        self.port, self.tls = free_port(), tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.ledger, self.scripts, self.lock = [], {}, threading.Lock()

    def __enter__(self):
        self.server = Server(("127.0.0.1", self.port), Handler)
        self.server.receiver = self
        if self.tls:
            self.server.socket = self.tls.wrap_socket(
                self.server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=self.server.serve_forever, args=[0.1], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def script(self, part, *answers):
        """Paths that contain `part` get these answers in turn, and then the last for good. Others get 200.

        Each is a status, an Answer, or a function from a Received to one of those.
        """
        with self.lock:
            self.scripts[part] = list(answers)

    def received(self, part=""):
        return [entry for entry in self.ledger if part in entry.path]

    def wait_for(self, part="", count=1, timeout=30):
        eventually(lambda: len(self.received(part)) >= count, timeout)
        return self.received(part)

    def answer(self, entry):
        with self.lock:
            script = next((script for part, script in self.scripts.items() if part in entry.path), [200])
            answer = script.pop(0) if len(script) > 1 else script[0]
            self.ledger.append(entry)
        answer = answer(entry) if callable(answer) else answer
        return Answer(answer) if isinstance(answer, int) else answer


class Server(ThreadingHTTPServer):
    request_queue_size = 256


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # A gate that was killed, timed out or distrusts the certificate hangs up.
        with contextlib.suppress(OSError):
            super().handle()

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.receiver.answer(Received(self.command, self.path, self.headers, body, time.time()))
        if answer.after:
            answer.after.wait(120)
        if answer.status is None:
            self.close_connection = True
            return
        body, headers = answer.body, answer.headers
        if isinstance(body, dict | list):
            body, headers = digits.dumps(body), {"Content-Type": "application/json"} | headers
        is_empty = answer.status in (204, 304) or self.command == "HEAD"
        body = b"" if is_empty else body.encode() if isinstance(body, str) else body
        self.send_response(answer.status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
