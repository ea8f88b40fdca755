"""Whatever goes wrong, the host gets its own form of a denial. A rule would approve each call that is used here."""

import json
import signal
import socket
import subprocess
from contextlib import suppress

from harness.gate import BINARY, environment, visto
from harness.names import free_port, unique
from harness.receiver import Answer
from harness.waiting import at_once
from hooks.support import HOSTS, Conversation, conversation, waiting


def test_bad_input_flags_and_variables(gate, agent, host, tmp_path):
    talk = conversation(host, agent)
    good = talk.shell("ls")
    assert talk.ask(good, wait=20).is_allowed

    def answer(sent=None, flags=(), **variables):
        hook = Conversation(host, {name: value for name, value in (talk.env | variables).items() if value}).start(
            *flags
        )
        with suppress(BrokenPipeError), hook.stdin:
            hook.stdin.write(json.dumps(good).encode() if sent is None else sent)
        return talk.answer_of(hook)

    wrong = [{"hook_event_name": "Stop"}, {"session_id": 1, "conversation_id": 1}, {"tool_input": [], "command": []}]
    whole = json.dumps(good).encode()
    for sent in [b"", b"[]", b"\xff", whole[:-1], whole * 2, b'{"cwd": "/", ' + whole[1:], b"[" * 9999]:
        assert answer(sent).denies("input")
    assert all(answer(json.dumps(good | change).encode()).denies("hook") for change in wrong)
    assert answer(json.dumps(good | {"more": "x" * (3 << 20)}).encode()).denies("larger than 2 MiB")
    assert answer(b"\xef\xbb\xbf" + whole + b"\r\n").is_allowed

    assert answer(flags=["--wiat", "1"]).denies("--wiat")
    assert answer(flags=["--wait", "soon"]).denies("--wait")
    assert answer(flags=["--action", "absent"]).denies("action")
    assert answer(VISTO_TOKEN=None).denies("VISTO_TOKEN")
    assert answer(VISTO_URL=None).denies("VISTO_URL")
    assert answer(VISTO_URL="gate").denies("URL")
    assert answer(VISTO_TOKEN="visto_agent_" + "0" * 64).denies("unauthenticated")
    assert answer(VISTO_TOKEN=gate.person.token).denies("not an agent's key")
    assert answer(flags=["--key-file", tmp_path / "absent"], VISTO_TOKEN=None).denies("visto hook install")
    assert [request["state"] for request in agent.list()] == ["sent", "sent"]


def test_a_gate_that_is_down_hangs_or_is_not_one_and_an_input_that_never_ends(receiver, stack):
    silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    urls = [f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{silent.getsockname()[1]}"]
    for answer in [Answer(200, {"state": "approved", "outcome": "approved"}), Answer(502, "Bad gateway")]:
        receiver.script(path := f"/{unique()}", answer)
        urls.append(receiver.url + path)
    talks = [Conversation(host, {"VISTO_URL": url, "VISTO_TOKEN": "key"}) for host in HOSTS for url in urls]
    hooks = [(talk, talk.begin(talk.shell("ls"), "--wait", "0")) for talk in talks]
    hooks += [(talk, talk.start("--wait", "0")) for talk in talks[:: len(urls)]]
    assert all(talk.answer_of(hook).denies("could not check") for talk, hook in hooks)


def test_the_wait_ends_before_the_host_s_time_out(agent):
    talk = conversation("gemini", agent)
    assert talk.ask(talk.shell("make"), "--timeout", "11", wait=86400).denies("still waiting")


def test_a_signal(gate):
    def stopped(host, number):
        talk = conversation(host, agent := gate.add_agent())
        hook = talk.begin(talk.shell("make"), "--timeout", "600")
        waiting(agent)
        hook.send_signal(number)
        return talk.answer_of(hook).denies("signal")

    numbers = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT]
    assert all(at_once(*[lambda pair=pair: stopped(*pair) for pair in zip(HOSTS, numbers, strict=True)]))


def test_where_no_answer_can_be_given_the_exit_code_blocks(agent):
    assert visto("hook", "claude", fails=True).returncode == 2
    talk = conversation("gemini", agent)
    with open("/dev/full", "w") as full:
        call, command = json.dumps(talk.shell("ls")), [BINARY, "hook", "gemini"]
        done = subprocess.run(
            command, env=environment(talk.env), input=call, stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, "was not run" in done.stderr) == (2, True)
    assert [request["state"] for request in agent.list()] == ["failed"]
