"""The walk-throughs of the examples that need no SDK, pasted into a terminal in a copy of their folder."""

import shutil

import pytest

from harness.api import http
from harness.gate import ROOT
from harness.manual import filled, snippets
from harness.names import free_port, is_listening
from harness.waiting import eventually


@pytest.fixture
def start(terminal, tmp_path):
    """Runs a walk-through's first snippet on free ports, and gives the terminal once its programs listen."""

    def start(example, snippet, ports, **variables):
        folder, ports = shutil.copytree(ROOT / example, tmp_path / "example"), ports | {"7420": free_port()}
        for config in folder.glob("*.toml"):
            config.write_text(f'server.listen = "127.0.0.1:{ports["7420"]}"\n{config.read_text()}')
        shell = terminal(folder, **variables)
        shell.run(filled(snippet, ports))
        eventually(lambda: all(map(is_listening, ports.values())), timeout=90)
        return shell

    return start


def test_the_refund_desk(start):
    first, *steps = snippets("examples/refund-desk/README.md", "sh")
    shell = start("examples/refund-desk", first, {"7421": free_port()})
    shell.run("".join(steps))
    eventually(lambda: "'amount': '64950'" in shell.log)


def test_the_sales_quote_over_smtp(start):
    first, *steps, _ = snippets("examples/sales-quote/README.md", "sh")
    ports = {"1025": free_port(), "8025": free_port()}
    shell = start("examples/sales-quote", first, ports, MP_DISABLE_VERSION_CHECK="true", MP_SMTP_DISABLE_RDNS="true")
    assert '"edited_by": "lead@example.com"' in shell.run("".join(steps))
    [mail] = eventually(lambda: http.get(f"http://127.0.0.1:{ports['8025']}/api/v1/messages").json()["messages"])
    assert ("our best offer" in mail["Snippet"], mail["Attachments"]) == (True, 1)


def test_the_sales_quote_through_resend(start):
    _, *steps, first = snippets("examples/sales-quote/README.md", "sh")
    port = free_port()
    start("examples/sales-quote", first, {"4000": port}).run("".join(steps))
    eventually(lambda: "Quote Q-1842" in http.get(f"http://127.0.0.1:{port}/inbox").text)
