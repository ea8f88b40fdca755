"""Names and ports that no other test has."""

import secrets
import socket

_reserved = []


def unique(prefix="x"):
    return f"{prefix}{secrets.token_hex(6)}"


def free_port():
    """A loopback port that refuses connections until a server listens on it, and is never given to anyone else.

    On Linux a socket that is bound and does not listen holds its port, yet lets in a server that sets SO_REUSEADDR.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _reserved.append(holder)
    return holder.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
