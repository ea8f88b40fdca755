"""An HTTP proxy that asks for a password, and passes calls and tunnels on to loopback ports."""

import contextlib
import socket
import socketserver
import threading
from base64 import b64encode
from urllib.parse import urlsplit

from harness.names import free_port
from harness.proxy import close


class ForwardProxy(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, password):
        super().__init__(("127.0.0.1", free_port()), Handler)
        self.address, self.password, self.targets = f"127.0.0.1:{self.server_address[1]}", password, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError, ValueError):
            method, target, _ = self.rfile.readline().decode().split()
            headers = dict(line.decode().strip().split(": ", 1) for line in iter(self.rfile.readline, b"\r\n"))
            headers = {name.lower(): value for name, value in headers.items()}
            given = headers.pop("proxy-authorization", "")
            if given != "Basic " + b64encode(f"visto:{self.server.password}".encode()).decode():
                self.rfile.read(int(headers.get("content-length", 0)))
                self.wfile.write(f"HTTP/1.1 407 Who\r\nConnection: close\r\n\r\nYou sent {given}".encode())
                return
            self.server.targets.append(target)
            self.relay(method, urlsplit(f"//{target}" if method == "CONNECT" else target), headers)

    def relay(self, method, url, headers):
        assert url.hostname == "127.0.0.1"
        with socket.create_connection((url.hostname, url.port)) as server:
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                headers = {"connection": "close"} | headers | {"via": "1.1 proxy"}
                lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
                server.sendall(f"{method} {url.path} HTTP/1.1\r\n{lines}\r\n".encode())
            threading.Thread(target=self.pass_calls, args=[server], daemon=True).start()
            try:
                answer = server.makefile("rb")
                # The connection ends with the answer, and a client that is not told so would use it again.
                if headers.get("connection") == "close" and method != "CONNECT":
                    self.wfile.write(answer.readline() + b"Connection: close\r\n")
                with answer:
                    while data := answer.read1():
                        self.wfile.write(data)
            finally:
                close(self.connection)

    def pass_calls(self, server):
        with contextlib.suppress(OSError, ValueError):
            while data := self.rfile.read1():
                server.sendall(data)
        close(server)
