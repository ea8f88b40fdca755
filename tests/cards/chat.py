"""What Slack and Telegram have in common, so that one test drives either.

The gate calls a receiver of ours, which keeps a ledger, checks what the emulator does not, plays faults, and passes
the rest on. Messages are read back from the emulator.
"""

import re
from dataclasses import dataclass

from harness.receiver import Answer, Receiver
from harness.waiting import eventually


@dataclass
class Message:
    id: str
    place: str
    thread: str | None
    # As a reader sees it.
    text: str
    # The parts of it in which the service looks for no markup, link or mention, and the parts in which it does.
    literal: list[str]
    live: str
    buttons: dict[str, str]
    raw: dict


class Chat:
    def __init__(self):
        self.front, self.calls, self.faults, self.violations = Receiver(), [], {}, []
        self.front.script("/", self.serve)

    def __enter__(self):
        self.front.__enter__()
        return self

    def __exit__(self, *_):
        self.front.__exit__()
        assert self.violations == []

    def serve(self, entry):
        method, arguments = self.parse(entry)
        self.calls.append((method, arguments, entry.at))
        fault = self.faults.get(method, self.faults.get("*"))
        answer = fault(arguments) if callable(fault) else fault
        try:
            assert not re.search(r"\[\[[a-z]", str(arguments)), "a message has no translation"
            return answer or self.pass_on(method, arguments, entry)
        except AssertionError as violation:
            self.violations.append(f"{method}: {violation}")
            return Answer(400, {"ok": False})

    def fail(self, method, *answers):
        """The next calls of `method` get these answers."""
        left = list(answers)
        self.faults[method] = lambda _: left.pop(0) if left else None

    def called(self, method):
        return [arguments for name, arguments, _ in self.calls if name == method]

    def about(self, request, place=None):
        return [message for message in self.messages(place) if request["id"] in message.live]

    def card(self, request, saying="", *, index=-1, place=None):
        """Waits until the request's last message, or the one at `index`, says this."""

        def check():
            messages = self.about(request, place)
            assert messages[index:], f"{len(messages)} messages"
            assert saying in messages[index].text, messages[index].text
            return messages[index]

        return eventually(check)
