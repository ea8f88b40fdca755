"""Backups, and what a restored one may believe."""

import os
import resource
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness.database import SqliteDatabase
from harness.gate import BINARY
from harness.offers import action, approved, assert_never_sent, changed, offer, order_of, types_of
from harness.receiver import Answer
from harness.waiting import sleep_past
from operations.support import set_up

pytestmark = pytest.mark.both_databases

RULED = action("send_small", "crm") + '[[actions.send_small.rules]]\nwhen = "price < 10"\nthen = "approve"\n'


def back_up(gate, file):
    if gate.database.kind == "sqlite":
        gate.cli("backup", file)
    else:
        subprocess.run(["pg_dump", "--format=custom", "--schema=visto", "--file", file, gate.database.url], check=True)


def restore(gate, file):
    """As docs/operation/backup.md has it. After a kill, the SQLite file's log is still there."""
    gate.kill()
    if gate.database.kind == "sqlite":
        shutil.copy(file, gate.database.file)
    else:
        subprocess.run(["pg_restore", "--clean", "--if-exists", "--dbname", gate.database.url, file], check=True)
    gate.start()


def test_a_restored_backup_sends_nothing_on_its_own_word(new_gate, receiver, tmp_path):
    gate, release = new_gate(set_up(receiver) + RULED), threading.Event()
    agent, reviewer = gate.agent, gate.reviewer
    done = agent.until(approved(gate), "sent")
    waiting, draft = agent.propose("send_offer", offer()), agent.propose("send_small", offer(text=None, price=5))
    undoable, claimable = approved(gate, action="send_in_an_hour"), approved(gate, action="act_alone")
    receiver.script(order := (content := offer())["order"], Answer(after=release))
    sending = approved(gate, content, "send_deduplicated", continuation={"thread": "chat-7"})
    receiver.wait_for(order)
    back_up(gate, tmp_path / "backup")

    release.set()
    agent.until(sending, "sent")
    agent.until(reviewer.approve(waiting), "sent")
    agent.claim(claimable, "mine")
    later = agent.propose("send_offer", offer())
    restore(gate, tmp_path / "backup")

    assert agent.read(done) == done
    agent.read(later, refused="not_found")
    for request in [undoable, claimable, sending]:
        now = agent.read(request)
        assert (now["state"], now["outcome"], now["delivery"]["in_doubt"]) == ("unknown", "unknown", True)
        assert "restored" in now["delivery"]["error"]
        assert types_of(agent.events(request))[-2:] == ["restored", "unknown"]
    assert "It may have been sent" in gate.sign_in(reviewer).open(undoable["url"]).text
    agent.claim(claimable, "again", refused="wrong_state")
    assert [item["outcome"] for item in agent.post("/v1/continuations/claim", {"wait": 30})["items"]] == ["unknown"]

    assert agent.state(waiting) == "pending"
    assert "restored from a backup" in agent.read(waiting)["warning"]
    assert "may already have been sent" in gate.sign_in(reviewer).open(waiting["url"]).text
    terminal = {"VISTO_URL": gate.url, "VISTO_TOKEN": reviewer.token}
    assert "restored from a backup" in gate.cli("requests", "show", waiting["id"], env=terminal).stdout
    assert agent.revise(draft, changed(draft))["state"] == "pending", "no rule may approve it"
    assert agent.propose("send_small", offer(price=5))["warning"] is None
    assert_never_sent(gate, receiver, undoable, draft)
    assert [len(receiver.received(order_of(request))) for request in [waiting, sending]] == [1, 1]

    # What people decide from here on stands, also over a restart.
    reviewer.resolve(agent.read(claimable), "retry")
    assert reviewer.resolve(agent.read(sending), "sent")["warning"] is None
    gate.stop().start()
    assert agent.claim(claimable, "again")["state"] == "sending"
    assert gate.cli_json("audit", "verify")["faults"] == []


@pytest.mark.only("sqlite")
def test_an_approval_that_has_run_out_since_the_backup_is_unknown_and_not_expired(new_gate, receiver, tmp_path):
    gate = new_gate(set_up(receiver))
    assert gate.agent.token != gate.reviewer.token
    request = approved(gate, action="act_alone", expires_in=3)
    gate.stop()
    gate.cli("backup", tmp_path / "backup")
    sleep_past(request["expires_at"])
    shutil.copy(tmp_path / "backup", gate.database.file)
    # Nor does a command that comes before the server take it for expired.
    assert gate.cli_json("agents", "remove", gate.agent.name)["withdrawn"] == 0
    gate.start()
    assert gate.reviewer.state(request) == "unknown"


@pytest.mark.only("sqlite")
def test_a_backup_of_a_busy_server_is_whole(new_gate, receiver, tmp_path):
    gate, done, acknowledged = new_gate(set_up(receiver)), threading.Event(), []
    acknowledged.append(approved(gate))

    def work():
        while not done.is_set():
            acknowledged.append(approved(gate))

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(work) for _ in range(3)]
        try:
            receiver.wait_for(order_of(acknowledged[0]))
            before = list(acknowledged)
            printed = gate.cli("backup", tmp_path / "backup")
        finally:
            done.set()
        assert [worker.result() for worker in workers] == [None] * 3
    assert str(gate.key_file) in printed.stdout
    assert [file.name for file in tmp_path.iterdir()] == ["backup"]
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    assert gate.agent.list(state="unknown") == [], "the original is not marked"

    restore(gate, tmp_path / "backup")
    assert {gate.agent.state(request) for request in before} <= {"sent", "unknown"}
    assert gate.database.sql("PRAGMA integrity_check") == [("ok",)]
    assert gate.cli_json("audit", "verify")["faults"] == []
    assert_never_sent(gate, receiver)
    assert {len(receiver.received(order_of(request))) for request in acknowledged} <= {0, 1}


@pytest.mark.only("sqlite")
def test_a_backup_replaces_nothing_and_needs_its_key(gate, agent, new_gate, tmp_path):
    assert "never overwrites" in gate.cli("backup", gate.database.file, fails=True).stderr
    assert "cannot write" in gate.cli("backup", tmp_path / "no/folder", fails=True).stderr
    assert "another `visto serve`" in gate.cli("mark-restored", fails=True).stderr
    elsewhere = new_gate(gate.config, start=False)
    elsewhere.database.file.parent.mkdir()
    gate.cli("backup", elsewhere.database.file)
    assert "secret key" in elsewhere.cli("serve", fails=True).stderr
    shutil.copy(gate.key_file, elsewhere.key_file)
    assert agent.at(elsewhere.start()).get("/v1/actions")["items"]


def is_writing_into(process, folder):
    with suppress(OSError):
        files = Path(f"/proc/{process.pid}/fd").iterdir()
        return any(os.readlink(file).startswith(f"{folder}/") and file.stat().st_size for file in files)


@pytest.mark.only("sqlite")
def test_an_interrupted_backup_leaves_nothing(new_gate, tmp_path):
    gate = new_gate("", start=False)
    gate.add_agent()
    gate.database.sql("CREATE TABLE ballast AS SELECT zeroblob(40000000)")
    command = [BINARY, "backup", tmp_path / "backup", "--config", gate.config_file]

    def is_killed_while_writing():
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as running:
            while running.poll() is None and not is_writing_into(running, tmp_path):
                pass
            running.kill()
        if (tmp_path / "backup").exists():
            return (tmp_path / "backup").unlink()
        return running.returncode == -9

    assert any(is_killed_while_writing() for _ in range(10))
    assert list(tmp_path.iterdir()) == []

    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000,) * 2)  # noqa: E731
    full = subprocess.run(command, preexec_fn=limit, restore_signals=False, capture_output=True, text=True)
    assert (full.returncode, "cannot write" in full.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []

    # This is what a kill leaves on a file system that has no files without a name.
    (tmp_path / "visto-backup-a1B2c3.partial").write_bytes(b"SQLite format 3")
    assert gate.cli_json("backup", tmp_path / "backup")["bytes"] > 40_000_000
    assert [file.name for file in tmp_path.iterdir()] == ["backup"]
    assert SqliteDatabase(tmp_path / "backup").sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.only("postgres")
def test_on_postgresql_the_commands_for_files_say_what_to_do(gate, tmp_path):
    assert "pg_dump" in gate.cli("backup", tmp_path / "backup", fails=True).stderr
    assert "VACUUM FULL" in gate.cli("compact", fails=True).stderr
