"""A clinic's booking system, which takes calls only with its own key."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Booking:
    url: str = ""
    key: str = field(default_factory=secrets.token_hex)
    paths: list[str] = field(default_factory=list)


@contextmanager
def open_booking() -> Iterator[Booking]:
    booking = Booking()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            is_known = self.headers["Authorization"] == f"Bearer {booking.key}"
            booking.paths.extend([self.path] * is_known)
            self.send_response(204 if is_known else 401)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        booking.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield booking
        finally:
            server.shutdown()
