"""A deadline that passes while the connection is being made, or while the message is on its way."""

import contextlib
import socket
import threading

from harness.certificates import Authority
from harness.mcp import Client, Upstream
from harness.offers import http_destination
from harness.waiting import eventually, sleep_past
from rules.support import upload

AT_ONCE = 'permission = "approve"\nexpires_in = "4s"\nrules = [{ when = "true", then = "approve" }]\n'


class Tap:
    """Takes one connection, does nothing with it until it is released, and then keeps every byte."""

    def __init__(self, tls=None):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.listener.getsockname()[1]}"
        self.connected, self.released, self.ended = threading.Event(), threading.Event(), threading.Event()
        self.tls, self.bytes = tls, bytearray()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        with self.listener, contextlib.suppress(OSError):
            connection, _ = self.listener.accept()
            self.connected.set()
            self.released.wait(60)
            connection.settimeout(10)
            with self.tls.wrap_socket(connection, server_side=True) if self.tls else connection as stream:
                while data := stream.recv(1 << 20):
                    self.bytes += data
        self.ended.set()


def test_nothing_leaves_after_the_deadline_with_or_without_a_body(new_gate, tmp_path):
    authority = Authority(tmp_path)
    sends = {"empty": 'method = "DELETE", form = {}', "full": 'method = "POST"', "stalled": "form = {}"}
    taps = {name: Tap(authority.server_context()) for name in sends} | {"long": Tap()}
    config = "".join(
        http_destination(
            name, taps[name].url, f'ca_file = "{authority.file}"\n' + 'timeout = "1s"' * (name == "stalled")
        )
        + f'[actions.{name}]\n{AT_ONCE}send = {{ via = "{name}", {send} }}\n'
        for name, send in sends.items()
    )
    config += http_destination("long", taps["long"].url) + f'[actions.long]\n{AT_ONCE}fields.file.type = "file"\n'
    gate = new_gate(config + 'send = { via = "long", json = { file = "{{ file }}" } }')
    file = upload(gate.agent, b"a" * (6 << 20))
    requests = {name: gate.agent.propose(name, {"file": file["id"]}) for name in taps}
    assert all(tap.connected.wait(30) for tap in taps.values())

    sleep_past(max(request["expires_at"] for request in requests.values()), extra=0.5)
    for tap in taps.values():
        tap.released.set()
    assert all(tap.ended.wait(30) for tap in taps.values())
    for name in sends:
        assert (name, taps[name].bytes) == (name, b"")
        gate.agent.until(requests[name], "expired")
    assert 0 < len(taps["long"].bytes) < 8 << 20
    assert "Cut off" in gate.agent.until(requests["long"], "unknown")["delivery"]["error"]


def test_an_empty_body_goes_out_with_its_length(new_gate, receiver):
    send = 'send = { via = "crm", path = "/empty/{{ n }}", form = {} }'
    gate = new_gate(http_destination("crm", receiver.url) + f"[actions.empty]\n{AT_ONCE.replace('4s', '1h')}{send}")
    for number in range(2):
        gate.agent.until(gate.agent.propose("empty", {"n": f"{gate.port}-{number}"}), "sent")
    assert [entry.headers["Content-Length"] for entry in receiver.received(f"/empty/{gate.port}")] == ["0", "0"]


def test_no_tool_is_called_after_the_deadline(new_gate, stack, tmp_path_factory):
    servers = {
        way: stack.enter_context(Upstream(tmp_path_factory.mktemp(way), way)).start() for way in ["command", "url"]
    }
    gate = new_gate("".join(server.exposed(way, f'prefix = "{way}_"') for way, server in servers.items()))
    reviewer = gate.reviewer
    for way in servers:
        Client(gate.agent).until_offered(f"{way}_write")
    requests = [gate.agent.propose(f"{way}_write", {"path": "late"}, expires_in=4) for way in servers]
    for server, request in zip(servers.values(), requests, strict=True):
        (server.folder / "stuck").touch()
        reviewer.approve(request)
    sleep_past(requests[-1]["expires_at"], extra=0.5)
    for server, request in zip(servers.values(), requests, strict=True):
        (server.folder / "stuck").unlink()
        eventually(lambda request=request: gate.agent.read(request)["state"] == "expired")
        assert server.calls("late") == []
