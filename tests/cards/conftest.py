import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("cards.chat", "cards.slack", "cards.telegram")

from cards.slack import Slack, Workspace  # noqa: E402
from cards.support import Office, usual_set_up  # noqa: E402
from cards.telegram import Telegram  # noqa: E402
from harness.names import free_port, is_listening  # noqa: E402
from harness.waiting import eventually  # noqa: E402


@pytest.fixture(scope="session")
def new_chat():
    """`new_chat("slack")` or `new_chat("telegram")`: an app or a bot of its own, with a place to post to."""
    slack, telegram = free_port(), free_port()
    with subprocess.Popen(["node", Path(__file__).with_name("peers.mjs"), str(slack), str(telegram)]) as peers:
        try:
            eventually(lambda: peers.poll() is not None or is_listening(slack), timeout=90)
            assert peers.poll() is None, "the emulators did not start: run `npm ci`"
            workspace = Workspace(f"http://127.0.0.1:{slack}")
            yield lambda name: Slack(workspace) if name == "slack" else Telegram(f"http://127.0.0.1:{telegram}")
        finally:
            peers.kill()


@pytest.fixture(params=["slack", "telegram"])
def service(request):
    """A module about one service overrides this."""
    return request.param


@pytest.fixture
def chat(new_chat, service, stack):
    return stack.enter_context(new_chat(service))


@pytest.fixture(scope="module")
def offices():
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def office(offices, new_chat, service, database, shared_gate, receiver):
    """The usual set-up, which a module's tests share."""
    stack, opened = offices
    if (service, database) not in opened:
        chat = stack.enter_context(new_chat(service))
        opened[service, database] = Office(shared_gate(usual_set_up(chat, receiver)), chat)
    office = opened[service, database]
    yield office
    office.chat.faults.clear()
    assert office.chat.violations == []
