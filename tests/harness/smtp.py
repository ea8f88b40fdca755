"""An SMTP server that answers as scripted, for the failures that Mailpit cannot play."""

import asyncio
import threading

from aiosmtpd.controller import Controller

from harness.mailpit import parse_mail
from harness.names import free_port

CUT = "cut"
SILENCE = "silence"


class ScriptedSmtp:
    """Refuses connections until it is entered. `options` go to aiosmtpd."""

    def __init__(self, **options):
        self.port, self.options = free_port(), options
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.ledger, self.scripts, self.lock = [], {}, threading.Lock()

    def __enter__(self):
        self.controller = Controller(
            self, hostname="127.0.0.1", port=self.port, server_hostname="localhost", ready_timeout=30, **self.options
        )
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    def script(self, recipient, *, rcpt=(), data=()):
        """The answers to RCPT and to the final dot, in turn, and then 250. Each is a reply line, CUT or SILENCE."""
        with self.lock:
            self.scripts[recipient] = {"rcpt": list(rcpt), "data": list(data)}

    def received(self, recipient=None):
        """Every message that came up to its final dot, whatever the answer was. Each has its `envelope`."""
        return [message for message in self.ledger if recipient in [None, *message.envelope.rcpt_tos]]

    async def handle_RCPT(self, server, session, envelope, address, options):
        reply = await self.reply(server, address, "rcpt")
        if reply.startswith("250"):
            envelope.rcpt_tos.append(address)
        return reply

    async def handle_DATA(self, server, session, envelope):
        message = parse_mail(envelope.original_content)
        message.envelope = envelope
        self.ledger.append(message)
        return await self.reply(server, envelope.rcpt_tos[0], "data")

    async def reply(self, server, recipient, step):
        with self.lock:
            script = self.scripts.get(recipient, {}).get(step)
            reply = script.pop(0) if script else "250 OK"
        if reply == SILENCE:
            await asyncio.sleep(120)
        if reply in (CUT, SILENCE):
            server.transport.abort()
        return reply
