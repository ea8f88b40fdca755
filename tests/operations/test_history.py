"""The one history: rows that were removed or put back, and checkpoints."""

import gzip
import json
import shutil

import jwt
import pytest

from harness.api import path_of
from harness.offers import action, approved, assert_never_sent, by_http, offer, order_of
from harness.waiting import eventually
from operations.support import faults
from operations.test_formats import FORMATS

pytestmark = pytest.mark.both_databases
OWN_ROWS = {"requests": "id", "revisions": "request", "events": "request", "jobs": "request", "fingerprints": "request"}


@pytest.fixture
def gate(new_gate, receiver):
    gate = new_gate(by_http(receiver.url) + action("act_alone") + action("send_soon", "crm", 'undo_window = "1s"'))
    assert gate.agent.token != gate.reviewer.token
    return gate


def keep(gate, tables, value=None):
    """Gives a function that puts these rows back as they are now, or with `rows=False` only removes them."""
    where = {table: f"{table} WHERE {column} = ?" if column else table for table, column in tables.items()}
    values, sql = [value] if value else [], gate.database.sql
    kept = {table: sql(f"SELECT * FROM {where[table]}", *values) for table in tables}

    def put_back(rows=True):
        for table in tables:
            sql(f"DELETE FROM {where[table]}", *values)
            for row in kept[table] * rows:
                sql(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    return put_back


def forget_marks(gate):
    for mark in gate.key_file.parent.glob("*.mark-*"):
        mark.unlink()


@pytest.mark.parametrize("end", [None, "kill", "stop"])
def test_what_is_removed_or_put_back_shows_at_once_and_never_goes_out_again(gate, receiver, end):
    agent, sql = gate.agent, gate.database.sql
    gone, demoted, dismissed = (gate.add_person("approve") for _ in range(3))
    put_back = [keep(gate, {"people": "email"}, person.email) for person in [demoted, dismissed]]
    gate.cli("people", "revoke", demoted.email, "approve")
    gate.cli("people", "remove", dismissed.email)
    [(entry,)] = sql("SELECT id FROM journal ORDER BY at LIMIT 1")
    claimed, sent = approved(gate, action="act_alone"), approved(gate, action="send_soon")
    put_back += [keep(gate, OWN_ROWS, request["id"]) for request in [claimed, sent]]
    agent.until(sent, "sent")
    agent.claim(claimed, "first")
    removed = agent.propose("send_offer", offer())
    if end:
        getattr(gate, end)()
    keep(gate, OWN_ROWS, removed["id"])(rows=False)
    for rows in put_back:
        rows()
    sql("DELETE FROM people WHERE email = ?", gone.email)
    sql("DELETE FROM journal WHERE id = ?", entry)

    expected = {request["id"]: ["it was put back to an earlier state"] for request in [claimed, sent]}
    expected |= {f"person {one.email}": ["its record was put back to an earlier state"] for one in [demoted, dismissed]}
    expected |= {removed["id"]: ["it was removed"], f"journal entry {entry}": ["it was removed"]}
    expected[f"person {gone.email}"] = ["its record was removed"]
    assert faults(gate) == expected
    if end:
        gate.start()
    agent.claim(claimed, "second", refused="corrupt")
    assert_never_sent(gate, receiver)

    # The database alone knows it too.
    forget_marks(gate.stop())
    assert faults(gate) == expected
    sql("UPDATE jobs SET due_at = 0")
    gate.start().agent.claim(claimed, "second", refused="corrupt")
    assert_never_sent(gate, receiver)
    assert len(receiver.received(order_of(sent))) == 1


@pytest.mark.only("postgres")
def test_a_request_that_one_node_has_let_out_and_is_put_back_is_refused_by_another(gate, new_gate):
    other = new_gate(gate.config, database=gate.database, start=False)
    other.key_file.parent.mkdir()
    shutil.copy(gate.key_file, other.key_file)
    there, request = gate.agent.at(other.start()), approved(gate, action="act_alone")
    put_back = keep(gate, OWN_ROWS, request["id"])
    gate.agent.claim(request, "first")
    put_back()
    eventually(lambda: there.read(request, refused="corrupt"))
    there.claim(request, "second", refused="corrupt")
    eventually(lambda: faults(other) == {request["id"]: ["it was put back to an earlier state"]})


@pytest.mark.only("postgres")
def test_no_writer_waits_for_the_history_and_it_takes_them_in_afterwards(gate):
    database, admin = gate.database, gate.add_person(admin=True)
    with database.locked("history", "EXCLUSIVE") as is_awaited:
        gate.agent.propose("send_offer", offer())
        eventually(is_awaited)
        request = gate.agent.until(approved(gate), "sent")
        admin.post("/v1/people", {"email": "new@example.com"})
    gate.cli("audit", "checkpoint")
    forget_marks(gate.stop())
    keep(gate, OWN_ROWS, request["id"])(rows=False)
    database.sql("DELETE FROM people WHERE email = 'new@example.com'")
    assert faults(gate) == {request["id"]: ["it was removed"], "person new@example.com": ["its record was removed"]}


@pytest.mark.parametrize("tables", [["history_index"], ["history", "history_index"], []], ids=["index", "all", "leaf"])
def test_covering_the_tracks_puts_all_that_is_open_in_doubt(gate, tables):
    request, sql = approved(gate, action="act_alone"), gate.database.sql
    gate.cli("audit", "checkpoint")
    put_back = [keep(gate, OWN_ROWS, request["id"]), keep(gate, {"history_index": "prefix"}, request["id"][4:15])]
    gate.agent.claim(request, "first")
    forget_marks(gate.stop())
    for rows in put_back:
        rows()
    for table in tables:
        sql(f"DELETE FROM {table}")
    assert "history" in faults(gate)
    gate.start()
    body = {"digest": request["digest"], "claim_id": "second"}
    assert gate.agent.call("POST", f"{path_of(request)}/claim", body).status_code in (409, 503)
    gate.agent.until(request, "unknown")
    gate.agent.until(eventually(lambda: approved(gate)), "sent")
    assert any("was found altered" in fault for fault in faults(gate)["history"])


def test_changes_that_no_node_has_appended_are_found_by_their_time(gate):
    gate.cli("audit", "checkpoint")
    gate.stop()
    history = keep(gate, {"history": None, "history_index": None})
    request, person = approved(gate.start(), action="act_alone"), gate.add_person()
    # As if the node had died with its disk, just after those commits.
    forget_marks(gate.stop())
    history()
    gate.start().stop()
    keep(gate, OWN_ROWS, request["id"])(rows=False)
    gate.database.sql("DELETE FROM journal WHERE at = (SELECT max(at) FROM journal)")
    gate.database.sql("DELETE FROM people WHERE email = ?", person.email)
    forget_marks(gate)
    assert {subject.split("_")[0] for subject in faults(gate)} == {"req", "journal entry chg", f"person {person.email}"}


@pytest.mark.only("sqlite")
def test_the_first_releases_data_is_taken_in_and_its_file_is_noticed_when_put_back(new_gate):
    folder = FORMATS / "0.1.0"
    gate = new_gate((folder / "actions.toml").read_text(), start=False)
    gate.database.file.parent.mkdir()
    shutil.copy(folder / "secret.key", gate.key_file)
    old = gzip.decompress((folder / "visto.db.gz").read_bytes())
    gate.database.file.write_bytes(old)
    request = json.loads((folder / "expected.json").read_text())["requests"]["sent"]["request"]
    assert "restorations" not in gate.start().stop().cli_json("audit", "verify")
    keep(gate, OWN_ROWS, request["id"])(rows=False)
    assert faults(gate) == {request["id"]: ["it was removed"]}
    gate.database.file.write_bytes(old)
    assert [one["cause"] for one in gate.start().cli_json("audit", "verify")["restorations"]] == ["went_back"]


def test_a_checkpoint_shows_what_the_database_alone_cannot(gate, shared_gate, tmp_path):
    agent, auditor = gate.agent, gate.add_person("audit@sales")
    early, late, other = (tmp_path / name for name in ["early", "late", "other"])
    erased = gate.reviewer.reject(agent.propose("send_offer", offer(), key="a"))
    early.write_text(gate.cli("audit", "checkpoint").stdout)
    gate.cli("erase", "--request", erased["id"], "--yes")
    gate.stop()
    history = keep(gate, {"history": None, "history_index": None})
    request = approved(gate.start(), action="act_alone")
    late.write_text(auditor.call("GET", "/v1/checkpoint").text)
    key = auditor.get("/v1/receipt-key")["public_key"]
    said = jwt.decode(json.loads(late.read_text())["checkpoint"], key, algorithms=["EdDSA"])
    assert (said["format"], said["length"] > 1, len(said["head"])) == (1, True, 64)
    for caller in [agent, gate.reviewer]:
        caller.get("/v1/checkpoint", refused="forbidden")
    both = ["audit", "verify", "--checkpoint", early, "--checkpoint", late]
    gate.cli(*both)

    foreign = shared_gate("").cli("audit", "checkpoint").stdout
    receipt = gate.cli("audit", "receipt", erased["id"]).stdout
    for text, error in [(foreign, "another installation"), (receipt, "not a checkpoint"), ("", "not a checkpoint")]:
        other.write_text(text)
        assert error in gate.cli("audit", "verify", "--checkpoint", other, fails=True).stderr

    forget_marks(gate.stop())
    keep(gate, OWN_ROWS, request["id"])(rows=False)
    history()
    gate.cli("audit", "verify", "--checkpoint", early)
    # The history grows as long again, by another way.
    for _ in range(3):
        gate.add_agent()
    assert [fault["subject"] for fault in gate.cli_json(*both, fails=True)["faults"]] == [f"checkpoint of {said['at']}"]
    gate.database.sql("DELETE FROM history WHERE number = 2")
    assert faults(gate)["history"] == ["batch 2 was removed"]
