"""Clients that take more than their share are turned away, and the others are still served."""

import socket
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from harness.api import http, path_of
from harness.offers import by_http, offer
from harness.waiting import eventually

pytestmark = pytest.mark.only("sqlite")


def test_a_head_may_not_grow_without_end(new_gate, receiver):
    gate = new_gate(by_http(receiver.url))
    assert http.get(f"{gate.url}/healthz", headers={"Padding": "x" * 60_000}).status_code == 200
    with socket.create_connection(("127.0.0.1", gate.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nPadding: ".ljust(64 << 10, b"x"))
        assert connection.recv(100).startswith(b"HTTP/1.1 431")


def test_a_client_that_stops_reading_is_cut(new_gate, receiver):
    gate = new_gate(by_http(receiver.url))
    request = gate.agent.propose("send_offer", offer(text="word " * 300_000))
    call = f"GET {path_of(request)} HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer {gate.agent.token}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", gate.port)) as connection:
        # More than the system's buffers hold, so that the server never gets to wait for the next call.
        connection.sendall(call.encode() * 20)
        ends = f":{gate.port:04X} 0100007F:{connection.getsockname()[1]:04X} "
        assert ends in Path("/proc/net/tcp").read_text()
        eventually(lambda: ends not in Path("/proc/net/tcp").read_text(), timeout=70)


def test_a_connection_outlives_a_call_that_is_answered_before_its_body_arrives(new_gate, receiver):
    gate = new_gate(by_http(receiver.url))
    connection = HTTPConnection("127.0.0.1", gate.port, timeout=30)
    connection.connect()
    connection.auto_open = False
    calls = [("/v1/requests", 401), ("/v1/nothing", 404), ("/healthz", 405), ("/mcp", 403), ("/nothing", 404)]
    with closing(connection):
        for path, status in calls:
            connection.request("POST", path, headers={"Content-Length": "2", "Origin": "https://other.example"})
            response = connection.getresponse()
            response.read()
            assert (path, response.status, response.will_close) == (path, status, False)
            connection.send(b"{}")
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200
