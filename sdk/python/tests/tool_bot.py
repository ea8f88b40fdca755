"""What the bots of both frameworks with gated tools share. Their histories are in `folder`, and outlast them."""

import asyncio
import inspect
import json
import uuid


class ToolBot:
    def __init__(self, client, locks, folder, thread=None, **settings):
        self.client, self.locks, self.folder, self.settings = client, locks, folder, settings
        self.thread, self.paid, self.keys, self.said = thread or uuid.uuid4().hex, [], [], []
        # Called at each payment, and each time that the model is.
        self.on_pay = self.on_model = lambda: None
        self.build()

    def pay(self, order, amount, approval):
        self.paid.append(amount)
        self.keys.append(approval.delivery.idempotency_key)
        self.on_pay()
        return f"Refunded {amount} for order {order}."

    def say(self, thread, text, message_id):
        assert thread == self.thread
        self.said.append(text)

    def restarted(self):
        return type(self)(self.client, self.locks, self.folder, self.thread, **self.settings)

    def call(self, tool, **arguments):
        """Has the model call a tool, and returns what it was shown."""
        return json.loads(self.turn(f"{tool} {json.dumps(arguments)}"))

    def ask(self, amount=20):
        answer = self.call("refund", order="1842", amount=amount)
        assert answer["status"] == "pending"
        return self.client.get(answer["request_id"])

    def resume(self, continuation, **options):
        said = self.resumer(**options)(continuation)
        return asyncio.run(said) if inspect.iscoroutine(said) else said
