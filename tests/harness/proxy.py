"""A TCP proxy to a loopback port, which a test can cut."""

import contextlib
import socket
import threading

from harness.names import free_port


class Proxy:
    def __init__(self, target_port):
        self.port, self.target_port = free_port(), target_port
        self.sockets, self.lock = [], threading.Lock()
        self.flowing, self.has_struck = threading.Event(), threading.Event()
        self.flowing.set()
        self.is_refusing, self.trap = False, None

    def __enter__(self):
        self.listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.refuse()
        self.flowing.set()
        close(self.listener)

    def refuse(self):
        """Cuts every connection, and each new one."""
        with self.lock:
            self.is_refusing = True
            while self.sockets:
                close(self.sockets.pop())

    def hang(self):
        """Keeps connections open and passes nothing on."""
        self.flowing.clear()

    def restore(self):
        self.is_refusing = False
        self.flowing.set()

    def lose_answer(self, to, until):
        """Once: passes on a message that holds `to`, drops the answer up to its end `until`, and then cuts."""
        self.has_struck.clear()
        self.trap = (to, until)

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.join, args=[client], daemon=True).start()

    def join(self, client):
        with client, socket.socket() as server, contextlib.suppress(OSError):
            with self.lock:
                if self.is_refusing:
                    return
                server.connect(("127.0.0.1", self.target_port))
                self.sockets += [client, server]
            doomed = []
            threading.Thread(target=self.pass_calls, args=[client, server, doomed], daemon=True).start()
            dropped = b""
            for data in self.read(server):
                if not doomed:
                    client.sendall(data)
                elif (dropped := dropped + data).endswith(doomed[0]):
                    self.has_struck.set()
                    break
            close(client)

    def pass_calls(self, client, server, doomed):
        with contextlib.suppress(OSError):
            for data in self.read(client):
                with self.lock:
                    if self.trap and self.trap[0] in data:
                        doomed.append(self.trap[1])
                        self.trap = None
                server.sendall(data)
        close(server)

    def read(self, source):
        source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            self.flowing.wait()
            yield data


def close(connection):
    # Closing alone would not wake a thread that is reading.
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
