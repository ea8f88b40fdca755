"""`visto audit verify` and `visto audit export`."""

import csv
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest

from harness import digits
from harness.names import unique
from harness.offers import approved, changed, offer
from harness.waiting import sleep_past
from operations.support import export, faults, set_up, upload

pytestmark = pytest.mark.both_databases


def test_verify_names_each_request_that_was_tampered_with_and_no_other(new_gate, receiver):
    gate = new_gate(set_up(receiver))
    agent, reviewer, sql = gate.agent, gate.reviewer, gate.database.sql

    def closed():
        first = agent.propose("send_offer", offer())
        return reviewer.reject(agent.revise(first, changed(first)), comment="Too much")["id"]

    def replace(table, column, where, key, old, new):
        [(value,)] = sql(f"SELECT {column} FROM {table} WHERE {where}", key)
        assert old.encode() in value
        sql(f"UPDATE {table} SET {column} = ? WHERE {where}", value.replace(old.encode(), new.encode()), key)

    def swap(id):
        for old, new in [(1, 99), (2, 1), (99, 2)]:
            sql(f"UPDATE events SET number = {new} WHERE request = ? AND number = {old}", id)

    def run(statement):
        return lambda id: sql(statement, id)

    def edit(table, column, where, old, new):
        return lambda id: replace(table, column, where, id, old, new)

    last = "request = ? AND number = 3"
    deeds = [
        ("revision 1 was altered", edit("revisions", "sealed", "request = ? AND number = 1", "10 %", "90 %")),
        ("revision 2 was altered", edit("revisions", "sealed", "request = ? AND number = 2", "10 %", "90 %")),
        ("revision 1 was altered, removed", run("DELETE FROM revisions WHERE request = ? AND number = 1")),
        ("revision 1 was altered", run("UPDATE revisions SET sealed = substr(sealed, 1, 0) WHERE request = ?")),
        ("event 3 was altered", edit("events", "body", last, reviewer.email, "other@example.com")),
        ("comment or answer of event 3", edit("events", "words", last, "Too much", "Go ahead")),
        ("comment or answer of event 3", run(f"UPDATE events SET words = NULL WHERE {last}")),
        ("event 2 was removed", run("DELETE FROM events WHERE request = ? AND number = 2")),
        ("event 3 was removed", run(f"DELETE FROM events WHERE {last}")),
        ("event 1 was altered or moved", swap),
        ("event 4", run(f"INSERT INTO events SELECT request, 4, link, body, words FROM events WHERE {last}")),
        ("record was altered", edit("requests", "record", "id = ?", '"rejected"', '"approved"')),
        ("record was removed", run("DELETE FROM requests WHERE id = ?")),
        ("`state` was altered", run("UPDATE requests SET state = 'approved' WHERE id = ?")),
        ("`key` was altered", run("UPDATE requests SET key = 'other' WHERE id = ?")),
        ("`reference_hash` was altered", run("UPDATE requests SET reference_hash = NULL WHERE id = ?")),
    ]
    ids, other = [closed() for _ in deeds], gate.add_person("other")
    with_file = agent.propose("send_file", {"order": unique(), "quote": upload(agent, b"%PDF 100 EUR")})
    put_back = agent.propose("send_offer", offer())
    [earlier] = sql("SELECT record, version, state FROM requests WHERE id = ?", put_back["id"])
    reviewer.reject(put_back)
    agent.until(approved(gate), "sent")
    assert gate.cli_json("audit", "verify") == {"requests": len(deeds) + 3, "events": len(deeds) * 3 + 7, "faults": []}

    expected = {with_file["id"]: "its file", put_back["id"]: "its events lead to", f"person {other.email}": "altered"}
    for id, (fault, deed) in zip(ids, deeds, strict=True):
        deed(id)
        expected[id] = fault
    replace("files", "content", "id = ?", with_file["content"]["quote"], "100", "900")
    replace("people", "record", "email = ?", other.email, '"other"', '"approve"')
    sql("UPDATE requests SET record = ?, version = ?, state = ? WHERE id = ?", *earlier, put_back["id"])
    gate.stop()
    found = faults(gate)
    assert found.keys() == expected.keys()
    for subject, fault in expected.items():
        assert fault in found[subject][0], subject
    assert f"{ids[7]}: event 2 was removed" in gate.cli("audit", "verify", fails=True).stdout

    exported = gate.cli("audit", "export", "--content", fails=True)
    assert ids[0] in exported.stderr
    assert ids[4] in exported.stderr
    assert not any(forged in exported.stdout for forged in ["90 %", "other@example.com", "Go ahead"])
    assert '"type":"sent"' in exported.stdout


def test_verify_raises_no_alarm_beside_a_busy_server(gate, agent, reviewer):
    done = threading.Event()

    def work():
        request = agent.propose("send_offer", offer())
        for number in range(99):
            request = agent.revise(request, changed(request, text=f"Version {number}"))
            if done.is_set():
                break

    with ThreadPoolExecutor(3) as pool:
        workers = [pool.submit(work) for _ in range(3)]
        try:
            for _ in range(3):
                assert gate.cli_json("audit", "verify")["faults"] == []
        finally:
            done.set()
        assert [worker.result() for worker in workers] == [None] * 3


@pytest.mark.parametrize("command", [("audit", "verify"), ("erase", "--scope=a", "--yes"), ("mark-restored",)])
def test_a_database_that_was_never_used_is_not_taken_for_a_clean_one(new_gate, command):
    assert "Check `database`" in new_gate("", start=False).cli(*command, fails=True).stderr


def test_the_export_has_every_event_and_names_people_by_email(gate, agent, reviewer):
    scope = unique()
    request = agent.propose("send_offer", offer(price=digits.loads("10.10")), scope=f"{scope}/north", key="k-1")
    reviewer.approve(request, content=changed(request), comment="Better")
    request = agent.until(request, "sent")
    outside = agent.propose("send_offer", offer(), scope=f"{scope}x")

    lines = export(gate, "--scope", scope)
    about = {"request": request["id"], "action": "send_offer", "agent": agent.name, "key": "k-1"}
    about |= {name: request[name] for name in ["scope", "title", "reference"]}
    assert lines == [event | about | {"number": number} for number, event in enumerate(agent.events(request), 1)]
    assert [line["actor"] for line in lines if line["type"] == "approved"] == [reviewer.email]

    printed = gate.cli("audit", "export", "--scope", scope, "--content").stdout.splitlines()
    contents = [line["content"] for line in map(digits.loads, printed) if "content" in line]
    assert contents == [request["content"] | {"text": offer()["text"]}, request["content"]]
    assert '"price":10.10' in printed[0]
    assert [line["request"] for line in export(gate, "--scope", f"{scope}x")] == [outside["id"]]
    assert export(gate, "--scope", scope, "--action", "act_alone") == []


def test_the_export_selects_events_by_their_time(gate, agent, reviewer):
    scope = unique()
    request = agent.propose("send_offer", offer(), scope=scope)
    sleep_past(request["created_at"])
    reviewer.reject(request)
    proposed, rejected = (event["at"] for event in agent.events(request))
    first, last = date.fromisoformat(proposed[:10]), date.fromisoformat(rejected[:10])

    def types(*flags):
        return [line["type"] for line in export(gate, "--scope", scope, *flags)]

    assert types("--from", rejected) == ["rejected"]
    assert types("--to", proposed) == ["proposed"]
    assert types("--from", first, "--to", last) == ["proposed", "rejected"]
    assert types("--from", last + timedelta(1)) == types("--to", first - timedelta(1)) == []
    assert "2027-01-08" in gate.cli("audit", "export", "--from", "yesterday", fails=True).stderr
    assert "later than" in gate.cli("audit", "export", "--from", rejected, "--to", proposed, fails=True).stderr


@pytest.mark.only("sqlite")
def test_no_cell_of_a_csv_export_is_a_formula(gate, agent, reviewer):
    scope, plain = unique(), 'Fine, "really"\nand señal; 5 - 3 = 2'
    comments = [
        "=1+1",
        "+1",
        "-1+1",
        "@SUM(A1)",
        "\t=1+1",
        "  =1+1",
        "\uff1d1+1",
        "a;=1+1",
        "a\n=1+1",
        '";"=1+1',
        plain,
    ]
    for number, comment in enumerate([*comments, "\x1b[2J\u202e"]):
        reviewer.reject(agent.propose("send_offer", offer(), scope=scope, key=f"={number}"), comment=comment)
    text = gate.cli("audit", "export", "--scope", scope, "--format", "csv", "--content").stdout
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@\uff1d"))] == []
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["comment"] for row in rows if row["type"] == "rejected"][-2:] == [plain, "⟦U+001B⟧[2J⟦U+202E⟧"]
    assert (rows[1]["comment"], rows[1]["key"], rows[1]["actor"], rows[1]["via"]) == (
        "'=1+1",
        "'=0",
        reviewer.email,
        "api",
    )
    assert json.loads(rows[0]["content"])["text"] == offer()["text"]
    assert [line["comment"] for line in export(gate, "--scope", scope) if "comment" in line][:-1] == comments
