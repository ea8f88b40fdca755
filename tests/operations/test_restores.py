"""A database that went back in time, or is a copy, is noticed without being told. Nothing ordinary is."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness.database import PostgresDatabase
from harness.offers import action, approved, by_http, offer, order_of, types_of
from harness.postgres import Postgres
from harness.receiver import Answer
from harness.waiting import eventually

pytestmark = pytest.mark.both_databases


def set_up(receiver):
    return by_http(receiver.url) + action("act_alone")


class Scene:
    """Two approved requests, which go out only when told: one is claimed, and the gate sends the other."""

    def __init__(self, gate, receiver):
        self.gate, self.receiver, content = gate, receiver, offer()
        receiver.script(content["order"], Answer(429, headers={"Retry-After": 3600}), 200)
        self.claimed, self.sent = approved(gate, action="act_alone"), approved(gate, content)
        eventually(lambda: "attempt_failed" in types_of(gate.agent.events(self.sent)))

    def go_out(self):
        self.make_due(self.gate)
        self.gate.agent.until(self.sent, "sent")
        self.gate.agent.claim(self.claimed, "first")

    def make_due(self, gate):
        gate.database.sql("UPDATE jobs SET due_at = 0 WHERE id = ?", self.sent["id"])

    def assert_in_doubt(self, gate, arrivals=2):
        agent = self.gate.agent.at(gate)
        body = {"digest": self.claimed["digest"], "claim_id": "second"}
        assert agent.call("POST", f"/v1/requests/{self.claimed['id']}/claim", body).status_code in (409, 503)
        self.make_due(gate)
        for request in [self.claimed, self.sent]:
            assert types_of(agent.events(agent.until(request, "unknown")))[-2:] == ["restored", "unknown"]
        reviewer = self.gate.reviewer.at(gate)
        agent.until(reviewer.approve(eventually(lambda: agent.propose("send_offer", offer()))), "sent")
        assert len(self.receiver.received(order_of(self.sent))) == arrivals
        findings = gate.cli_json("audit", "verify")
        assert (findings["faults"], len(findings["restorations"])) == ([], 1)


def beside(file, suffix):
    return file.with_name(file.name + suffix)


def copy_with_log(gate, to):
    for suffix in ["", "-wal"]:
        shutil.copy(beside(gate.database.file, suffix), beside(to, suffix))


def copy_by_sqlite(source, to):
    with closing(sqlite3.connect(source, timeout=30)) as one, closing(sqlite3.connect(to, timeout=30)) as other:
        one.backup(other)


def copy_file_alone(gate, to):
    eventually(lambda: gate.database.sql("PRAGMA wal_checkpoint(FULL)")[0][0] == 0)
    shutil.copy(gate.database.file, to)


COPIES = {
    "with its log": copy_with_log,
    "alone": copy_file_alone,
    ".backup": lambda gate, to: copy_by_sqlite(gate.database.file, to),
    "VACUUM INTO": lambda gate, to: gate.database.sql("VACUUM INTO ?", str(to)),
}


@pytest.mark.only("sqlite")
@pytest.mark.parametrize(
    ("copy", "end", "put_back"),
    [
        ("with its log", "kill", shutil.copy),
        ("alone", "stop", shutil.copy),
        ("alone", "kill", shutil.copy),
        (".backup", "stop", shutil.move),
        ("VACUUM INTO", "kill", shutil.copy),
    ],
)
def test_a_file_that_is_put_back_sends_nothing_again(new_gate, receiver, tmp_path, copy, end, put_back):
    gate = new_gate(set_up(receiver))
    scene = Scene(gate, receiver)
    COPIES[copy](gate, tmp_path / "visto.db")
    # The log that a kill leaves behind then no longer fits the copy.
    gate.agent.propose("send_offer", offer())
    eventually(lambda: gate.database.sql("PRAGMA wal_checkpoint(TRUNCATE)")[0][0] == 0)
    scene.go_out()
    getattr(gate, end)()
    for file in list(tmp_path.iterdir()):
        put_back(file, gate.database.file.with_name(file.name))
    scene.assert_in_doubt(gate.start())
    assert gate.database.sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.only("sqlite")
def test_a_copy_of_the_whole_folder_is_noticed_elsewhere_and_in_its_old_place(new_gate, receiver, tmp_path):
    gate, elsewhere = new_gate(set_up(receiver)), new_gate(set_up(receiver), start=False)
    scene, folder = Scene(gate, receiver), gate.database.file.parent
    gate.stop()
    for to in [tmp_path / "copy", elsewhere.database.file.parent]:
        shutil.copytree(folder, to)
    gate.start()
    scene.go_out()
    scene.assert_in_doubt(elsewhere.start())
    gate.stop()
    shutil.copytree(tmp_path / "copy", folder, dirs_exist_ok=True)
    assert "gone back in time" in gate.cli("audit", "verify", fails=True).stdout
    scene.assert_in_doubt(gate.start())


@pytest.mark.only("sqlite")
def test_a_file_that_is_replaced_under_a_running_server_is_not_used_until_a_restart(new_gate, receiver, tmp_path):
    gate = new_gate(set_up(receiver))
    scene = Scene(gate, receiver)
    COPIES["VACUUM INTO"](gate, tmp_path / "copy")
    scene.go_out()
    shutil.move(tmp_path / "copy", gate.database.file)
    eventually(lambda: "was replaced while it was open" in gate.log)
    gate.agent.propose("send_offer", offer(), refused="unavailable")
    scene.assert_in_doubt(gate.kill().start())


def dump(gate, file):
    if gate.database.kind == "sqlite":
        copy_by_sqlite(gate.database.file, file)
    else:
        subprocess.run(["pg_dump", "--format=custom", "--schema=visto", "--file", file, gate.database.url], check=True)


def load(gate, file):
    if gate.database.kind == "sqlite":
        copy_by_sqlite(file, gate.database.file)
    else:
        subprocess.run(["pg_restore", "--clean", "--if-exists", "--dbname", gate.database.url, file], check=True)


def test_a_dump_is_noticed_in_a_new_database_and_under_a_node_that_stays_up(new_gate, receiver, tmp_path):
    gate, elsewhere = new_gate(set_up(receiver)), new_gate(set_up(receiver), start=False)
    scene = Scene(gate, receiver)
    dump(gate, tmp_path / "dump")
    scene.go_out()
    elsewhere.key_file.parent.mkdir()
    shutil.copy(gate.key_file, elsewhere.key_file)
    load(elsewhere, tmp_path / "dump")
    scene.assert_in_doubt(elsewhere.start())
    load(gate, tmp_path / "dump")
    eventually(lambda: "so its open requests are in doubt" in gate.log)
    scene.assert_in_doubt(gate)


@pytest.mark.only("postgres")
def test_restored_files_are_noticed_and_a_crash_is_no_restore(stack, new_gate, receiver, tmp_path):
    server = stack.enter_context(Postgres(fsync="off"))
    gate = new_gate(set_up(receiver), database=stack.enter_context(PostgresDatabase(server.url)))
    scene = Scene(gate, receiver)

    def copy(source, to):
        subprocess.run(["cp", "-a", source, to], check=True)

    def restore():
        server.crash()
        shutil.rmtree(server.folder / "data")
        copy(tmp_path / "data", server.folder / "data")
        server.start()

    server.crash()
    copy(server.folder / "data", tmp_path / "data")
    server.start()
    eventually(lambda: gate.agent.state(scene.claimed) == "approved")
    scene.go_out()
    restore()
    eventually(lambda: gate.is_ready and gate.agent.call("GET", "/v1/actions").is_success)
    scene.assert_in_doubt(gate)
    gate.kill()
    restore()
    scene.assert_in_doubt(gate.start())


@pytest.mark.only("postgres")
def test_a_new_timeline_is_a_restore_unless_a_node_saw_that_nothing_was_lost(stack, new_gate, receiver):
    server = stack.enter_context(Postgres(fsync="off"))
    gate = new_gate(set_up(receiver), database=stack.enter_context(PostgresDatabase(server.url)))
    scene = Scene(gate, receiver)

    def promote():
        server.crash()
        server.write("data/standby.signal", "")
        server.start()
        assert gate.database.sql("SELECT pg_promote()") == [(True,)]

    promote()
    eventually(lambda: gate.database.sql("SELECT value FROM settings WHERE name = 'place'")[0][0].endswith(" 00000002"))
    assert eventually(lambda: gate.agent.state(scene.claimed)) == "approved"
    gate.stop()
    promote()
    scene.assert_in_doubt(gate.start(), arrivals=1)


@pytest.mark.only("postgres")
def test_a_node_that_cannot_write_beside_its_key_keeps_its_mark_elsewhere(new_gate, receiver):
    gate = new_gate(set_up(receiver), start=False)
    # Not even root can make a file in this folder.
    gate.key_file = "/proc/self/fd/0"
    key = "k" * 64
    gate.configure().cli("agents", "add", "sales", stdin=key)
    assert [file.name.split(".")[1][:5] for file in (gate.folder / "data").iterdir()] == ["mark-"]
    gate.database.sql("DELETE FROM journal")
    assert "journal entry" in gate.cli("audit", "verify", stdin=key, fails=True).stdout


def test_nothing_ordinary_is_taken_for_a_restore(new_gate, receiver):
    gate = new_gate(set_up(receiver))
    waiting = approved(gate, action="act_alone")
    gate.kill().start()
    if gate.database.kind == "sqlite":
        gate.cli("compact")
    else:
        gate.database.sql("VACUUM FULL")
        new_node = new_gate(gate.config, database=gate.database, start=False)
        new_node.key_file.parent.mkdir()
        shutil.copy(gate.key_file, new_node.key_file)
        new_node.start()
    gate.agent.until(approved(gate), "sent")
    gate.stop()
    # A power loss leaves a mark that is torn, or older than the database.
    for mark in gate.key_file.parent.glob("*.mark-*"):
        whole = mark.read_bytes().rstrip()
        mark.write_bytes(whole + b"\n" + whole[:40] + bytes(4096))
    gate.start()
    assert gate.agent.claim(waiting, "mine")["state"] == "sending"
    assert gate.cli_json("audit", "verify").keys() == {"requests", "events", "faults"}


def test_the_operator_can_say_that_it_was_restored(new_gate, receiver):
    gate = new_gate(set_up(receiver))
    scene = Scene(gate, receiver)
    assert gate.stop().cli_json("mark-restored") == {"unknown": 2, "waiting": 0}
    scene.assert_in_doubt(gate.start(), arrivals=1)
