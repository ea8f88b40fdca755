"""Mailpit, a real SMTP server with an API for reading what it got."""

import email
import email.policy
import subprocess

from harness.api import http
from harness.names import free_port, is_listening
from harness.waiting import eventually


def parse_mail(raw):
    """An EmailMessage, with its bytes in `raw`."""
    message = email.message_from_bytes(raw, policy=email.policy.SMTP)
    message.raw = raw
    return message


class Mailpit:
    def __init__(self, folder, *flags):
        self.folder, self.flags = folder, flags
        self.port, self.api_port = free_port(), free_port()
        self.url, self.api = f"smtp://127.0.0.1:{self.port}", f"http://127.0.0.1:{self.api_port}/api/v1"

    def __enter__(self):
        addresses = ["--listen", f"127.0.0.1:{self.api_port}", "--smtp", f"127.0.0.1:{self.port}"]
        quiet = ["--disable-version-check", "--smtp-disable-rdns", "--quiet"]
        store = ["--database", self.folder / f"mailpit-{self.port}.db", "--max", "0"]
        self.process = subprocess.Popen(["mailpit", *addresses, *quiet, *store, *self.flags])
        try:
            eventually(lambda: is_listening(self.port) and is_listening(self.api_port))
        except AssertionError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def received(self, recipient=None):
        """The messages whose envelope or headers name `recipient`, oldest first."""
        listed = http.get(f"{self.api}/messages", params={"limit": 10000}).raise_for_status().json()["messages"]
        return [
            parse_mail(http.get(f"{self.api}/message/{item['ID']}/raw").content)
            for item in reversed(listed)
            if recipient in [None, *(to["Address"] for kind in ("To", "Cc", "Bcc") for to in item[kind] or [])]
        ]

    def wait_for(self, recipient=None):
        return eventually(lambda: self.received(recipient))
