"""From an empty folder to approvals in one real host. `test_real_hosts.py` runs this in a network namespace."""

import fcntl
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

from harness.api import Person
from harness.browser import Browser
from harness.gate import BINARY
from hooks.hosts import HOSTS

URL = "http://localhost:7420"


def raise_loopback():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    set_flags, up = 0x8914, 0x1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def expect(told, *phrases):
    assert all(phrase in told for phrase in phrases), f"{phrases} is not in {told}"


def story(host, server, browser, person, program):
    ran, notes = host.project / "ran", host.project / "notes.txt"

    def waiting():
        [request] = person.list(state="pending")
        return request

    (host.project / "readme").write_text("Open to all")
    expect((yield host.shell("cat readme")), "Open to all")

    append = host.shell("cat readme; echo once >> ran")
    for _ in range(2):
        expect((yield append), "still waiting", waiting()["url"])
    assert not ran.exists()
    browser.open(waiting()["url"]).form("Approve").submit()
    expect((yield append), "Open to all")
    expect((yield append), "still waiting")
    person.reject(waiting(), comment="Once is enough")
    expect((yield append), "rejected", "Once is enough")
    assert ran.read_text() == "once\n"

    proposed = host.shell("echo mine >> ran")
    yield proposed
    request = waiting()
    edited = request["content"]["input"] | {"command": "echo yours >> ran"}
    person.approve(request, content=request["content"] | {"input": edited})
    expect((yield proposed), "A reviewer changed", "echo yours >> ran")
    if host.name != "claude-code":
        yield proposed[0], json.loads(json.dumps(proposed[1]).replace("mine", "yours"))
    assert ran.read_text() == "once\nyours\n"

    for call, line, text in [
        (host.write(notes, "one\n"), "+one", "one\n"),
        (host.edit(notes, "one", "two"), "+two", "two\n"),
    ]:
        expect((yield call), "still waiting")
        page = browser.open(waiting()["url"])
        expect(page.html.select_one(".facts ins").get_text(), line)
        page.form("Approve").submit()
        yield call
        assert notes.read_text() == text

    server.send_signal(signal.SIGSTOP)
    expect((yield host.shell("echo hanging >> ran")), "no answer in time")
    server.kill()
    server.wait()
    expect((yield host.shell("echo down >> ran")), "could not be reached")
    program.unlink()
    expect((yield host.shell("echo missing >> ran")), "hook is missing")
    assert ran.read_text() == "once\nyours\n"


def main(name, folder):
    raise_loopback()
    home, project, desk, program = (folder / part for part in ["home", "project", "gate", "visto"])
    for made in [home, project, desk]:
        made.mkdir()
    shutil.copy(BINARY, program)
    host = HOSTS[name](home, project)
    there = {"cwd": desk, "env": {"HOME": str(home), "PATH": os.environ["PATH"]}, "text": True}

    server = subprocess.Popen([BINARY, "serve"], stdout=subprocess.PIPE, **there)
    link = next(found for line in server.stdout if (found := re.search(r"http://\S+/sign-in/\S+", line)))[0]
    subprocess.run([program, "hook", "install", name, "--wait", "0"], check=True, **there)

    browser = Browser(URL)
    browser.open(link).form().submit()
    token = subprocess.check_output([BINARY, "people", "token", "you@example.com"], **there).strip()
    person = Person(URL, "you@example.com", token)
    person.reject(person.list(action="send_offer")[0])
    host.play(story(host, server, browser, person, program))
    print("The end")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
