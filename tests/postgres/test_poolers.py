"""What hosted poolers demand: nothing pipelined, and few connections."""

import contextlib
import socket
import struct
import threading
import time

import httpx
import pytest

from harness.offers import approved, offer
from harness.postgres import through
from harness.proxy import Proxy, close
from harness.waiting import at_once, eventually

pytestmark = pytest.mark.only("postgres")


def messages(source, *, starts_up=False):
    with source.makefile("rb") as stream:
        while len(head := stream.read(4 if starts_up else 5)) >= 4:
            yield head + stream.read(struct.unpack(">I", head[-4:])[0] - 4)
            starts_up = False


class Watch(Proxy):
    """Notes what a client sends before the server is ready for it, and how many were connected at once."""

    def __init__(self, target_port):
        super().__init__(target_port)
        self.pipelined, self.refusals, self.open, self.most = [], 0, 0, 0

    def join(self, client):
        with client, socket.create_connection(("127.0.0.1", self.target_port)) as server:
            with self.lock:
                self.sockets += [client, server]
                self.open += 1
                self.most = max(self.most, self.open)
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            unanswered = []
            threading.Thread(target=self.pass_calls, args=[client, server, unanswered], daemon=True).start()
            with contextlib.suppress(OSError):
                for message in messages(server):
                    if message[:1] == b"Z" and unanswered:
                        unanswered.pop()
                    client.sendall(message)
                    if message[:1] == b"E":
                        # A client that does not wait for the server's "ready" gets time to show it.
                        self.refusals += 1
                        time.sleep(0.05)
            close(client)

    def pass_calls(self, client, server, unanswered):
        with contextlib.suppress(OSError):
            for message in messages(client, starts_up=True):
                if unanswered and message[:1] in b"PQ":
                    self.pipelined.append(message[5:80])
                if message[:1] in b"SQ":
                    unanswered.append(True)
                server.sendall(message)
        with self.lock:
            self.open -= 1
        close(server)


@pytest.fixture
def watch(cluster_database, stack):
    return stack.enter_context(Watch(httpx.URL(cluster_database.url).port or 5432))


def race(nodes):
    content, agents = offer(), [nodes[0].agent.at(node) for node in nodes] * (20 // len(nodes))
    [request, *_] = at_once(*[lambda agent=agent: agent.propose("send_offer", content) for agent in agents])
    reviewers = [nodes[0].reviewer.at(node) for node in nodes] * (20 // len(nodes))
    at_once(*[lambda person=person: (person.approve(request), person.list(state="sent")) for person in reviewers])
    nodes[0].agent.until(request, "sent")


def test_nothing_is_pipelined_through_a_transaction_pooler(new_node, cluster_database, watch):
    node = new_node(through(cluster_database.url, watch.port, "sslmode=disable&supa=base-pooler.x"))
    # On a busy machine the callers may come one by one, and then no guard refuses any.
    eventually(lambda: race([node]) or watch.refusals, timeout=60)
    headers = {"Authorization": f"Bearer {node.reviewer.token}"}
    for patience in range(1, 20):
        # A caller who leaves in mid-query.
        with contextlib.suppress(httpx.TimeoutException):
            httpx.get(
                f"{node.url}/v1/requests", headers=headers, timeout=patience / 2000, trust_env=False, verify=False
            )
    node.agent.until(approved(node), "sent")
    assert (watch.pipelined, watch.refusals > 0) == ([], True)


def test_two_nodes_and_a_command_fit_fifteen_connections(new_node, cluster_database, watch):
    nodes = [new_node(through(cluster_database.url, watch.port, "sslmode=disable"), start=False) for _ in range(2)]
    for node in nodes:
        node.config_file.write_text(node.config_file.read_text().replace("database_connections = 4", ""))
        node.start()
    race(nodes)
    nodes[0].cli("people", "list")
    assert 8 < watch.most <= 15
