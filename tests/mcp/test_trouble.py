"""Servers that are down, stuck, crashing or changing."""

import json
import signal
import sys
from pathlib import Path

import pytest

from harness.mcp import OWN_TOOLS, STATELESS, Client, text_of, tool
from harness.waiting import at_once, eventually

pytestmark = pytest.mark.only("sqlite")
either_way = pytest.mark.parametrize("way", ["command", "url"])


def has_ended(process):
    try:
        return "zombie" in Path("/proc", process, "status").read_text()
    except OSError:
        return True


def ready(gate):
    client = Client(gate.agent)
    client.until_offered("write")
    return client


@either_way
def test_a_server_that_is_down_affects_only_its_own_tools(new_gate, new_upstream, way):
    down, up = new_upstream(way), new_upstream("command")
    down.stop()
    declared = '[actions.save]\npermission = "approve"\nsend = { via = "other", tool = "save" }'
    gate = new_gate(up.exposed() + down.exposed("other", 'prefix = "other_"') + declared)
    client = ready(gate)
    assert set(client.tools()) == OWN_TOOLS | {"read", "write", "save"}
    assert text_of(client.call("read")) == "Done."
    for name in ["other_read", "other_write"]:
        assert "`other` has not listed" in client.refusal(name, path="a")
    gate.agent.propose("other_write", {"path": "a"}, refused="unavailable")

    request = client.request("save", path="a")
    gate.reviewer.approve(request)
    eventually(lambda: (now := gate.agent.read(request))["state"] == "approved" and now["delivery"]["error"])
    down.offer(tool("read"), tool("write"), tool("save"))
    down.start()
    gate.agent.until(request, "sent", timeout=90)
    assert (len(down.calls("a")), up.calls("a")) == (1, [])
    assert {"other_read", "other_write"} < set(client.tools())


def test_a_stuck_server_holds_up_no_list_and_nothing_is_sent_to_it(new_gate, new_upstream, actions):
    upstream = new_upstream("command")
    gate = new_gate(upstream.exposed(more='timeout = "10m"') + actions)
    client = ready(gate)
    (upstream.folder / "stuck").touch()
    assert {"write", "refund"} < set(client.tools())
    request = client.request("write", path="a")
    gate.reviewer.approve(request)
    assert client.outcome(client.request("refund", order="a", amount=1))["structuredContent"]["state"] == "sent"
    (upstream.folder / "stuck").unlink()
    gate.agent.until(request, "sent")


@either_way
def test_a_time_out_or_a_cut_after_the_call_left_is_unknown(new_gate, new_upstream, way):
    upstream = new_upstream(way).start()
    gate = new_gate(upstream.exposed(more='timeout = "2s"'))
    client = ready(gate)
    for then in ["hang", "crash"]:
        request = client.request("write", path=f"to-{then}", then=then)
        gate.reviewer.approve(request)
        assert "may or may not" in text_of(client.outcome(request))
    if way == "url":
        upstream.stop()
        upstream.start()
    eventually(lambda: text_of(client.call("read")) == "Done.")
    assert [request["state"] for request in gate.agent.list()] == ["unknown"] * 2
    assert (len(upstream.calls("to-hang")), len(upstream.calls("to-crash"))) == (1, 1)


def test_a_forgotten_session_costs_no_call(new_gate, new_upstream):
    upstream = new_upstream("url").start()
    gate = new_gate(upstream.exposed())
    client = ready(gate)
    request = client.request("write", path="a")
    upstream.stop()
    upstream.start()
    gate.reviewer.approve(request)
    assert gate.agent.until(request, "sent")["delivery"]["attempts"] == 1
    upstream.stop()
    upstream.start()
    assert text_of(client.call("read")) == "Done."


def test_a_child_is_restarted_with_back_off_and_ends_with_the_gate(new_gate, new_upstream):
    upstream = new_upstream("command")
    upstream.stop()
    gate = new_gate(upstream.exposed() + '[destinations.absent]\ntype = "mcp"\ncommand = "./no-such-program"')
    eventually(lambda: gate.log.count("exit status: 1") >= 2 and len(upstream.lines("starts")) >= 2)
    upstream.start()
    ready(gate)
    starts = [line.split() for line in upstream.lines("starts")]
    assert float(starts[1][1]) - float(starts[0][1]) >= 1
    assert float(starts[2][1]) - float(starts[1][1]) >= 2
    assert "cannot be started" in gate.log

    gate.stop()
    assert has_ended(starts[-1][0])


def test_a_stuck_child_is_replaced_and_leaves_none_of_its_own_behind(new_gate, new_upstream):
    upstream = new_upstream("command")
    launcher = ["-c", 'sleep 120 & echo $! >> helpers; exec "$@"', "launcher", sys.executable, *upstream.arguments]
    settings = (
        f'command = "sh"\nargs = {json.dumps(launcher)}\ncwd = "work"\ntimeout = "2s"\ntools.permission = "approve"'
    )
    gate = new_gate(f'[destinations.files]\ntype = "mcp"\n{settings}')
    client = ready(gate)
    helper = (gate.folder / "work/helpers").read_text().split()[-1]
    (upstream.folder / "stuck").touch()
    request = client.request("write", path="a")
    gate.reviewer.approve(request)
    eventually(lambda: has_ended(helper))
    (upstream.folder / "stuck").unlink()
    gate.agent.until(request, "sent", timeout=90)
    assert len(upstream.calls("a")) == 1
    gate.stop()


def test_a_child_that_refuses_the_handshake_is_spoken_to_without_one(new_gate, new_upstream):
    upstream = new_upstream("command")
    (upstream.folder / "stateless").touch()
    assert text_of(ready(new_gate(upstream.exposed())).call("read", path="a")) == "Done."
    assert STATELESS in upstream.calls("a")[0]


def test_a_reload_replaces_the_child_once_its_calls_have_ended(new_gate, new_upstream):
    upstream = new_upstream("command")
    gate = new_gate(upstream.exposed())
    client = ready(gate)
    request = client.request("write", path="approved", then="hold")
    gate.reviewer.approve(request)

    def reload():
        eventually(lambda: upstream.calls("approved") and upstream.calls("passing"))
        gate.process.send_signal(signal.SIGHUP)
        eventually(lambda: len(upstream.lines("starts")) == 2 and "was reloaded" in gate.log)
        (upstream.folder / "release").touch()

    passed, _ = at_once(lambda: client.call("read", path="passing", then="hold"), reload)
    assert text_of(passed) == "Done."
    gate.agent.until(request, "sent")
    eventually(lambda: has_ended(upstream.lines("starts")[0].split()[0]))
    assert text_of(client.call("read")) == "Done."


def test_a_tool_that_changed_during_the_wait_is_not_called_and_a_new_one_needs_approval(new_gate, new_upstream):
    upstream = new_upstream("command")
    upstream.offer(*map(tool, ["write", "gone", "same", "save"]))
    declared = (
        '[actions.save]\npermission = "approve"\nfields.path.type = "text"\nsend = { via = "files", tool = "save" }'
    )
    gate = new_gate(upstream.exposed() + declared)
    client = ready(gate)
    assert 'does not list destination="files" tool="read"' in gate.log
    requests = {name: client.request(name, path=f"to-{name}") for name in ["write", "gone", "same", "save"]}
    harmless = {"readOnlyHint": True, "destructiveHint": False}
    upstream.offer(
        tool("write", ["text"]),
        tool("save", ["text"]),
        tool("same", description="Other"),
        tool("new", annotations=harmless),
    )
    for name, request in requests.items():
        gate.reviewer.approve(request)
        ended = client.outcome(request)["structuredContent"]
        expected = ("sent", None, 1) if name == "same" else ("failed", "destination_changed", 0)
        assert (ended["state"], ended["error"], len(upstream.calls(f"to-{name}"))) == expected
    assert client.request("new", path="to-new")["state"] == "pending"

    anew = client.request("visto_revise", id=requests["write"]["id"], content={"text": "b"}, expires_in=600)
    gate.reviewer.approve(anew)
    gate.agent.until(anew, "sent")
