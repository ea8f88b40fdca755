"""`visto migrate --to`: a stopped SQLite installation moves to PostgreSQL."""

import os
import subprocess

import pytest

from harness.database import PostgresDatabase
from harness.gate import BINARY
from harness.names import free_port
from harness.offers import MAIL, action, answered, approved, by_http, changed, offer, order_of
from harness.postgres import through
from harness.receiver import Answer
from harness.waiting import eventually

pytestmark = pytest.mark.only("sqlite")


@pytest.fixture
def target(cluster_database):
    return cluster_database


@pytest.fixture
def gate(target, new_gate, receiver):
    return new_gate(
        by_http(receiver.url)
        + action("act_alone")
        + '[destinations.mail]\ntype = "mailbox"\n'
        + action("send_mail", "mail", send=MAIL)
        + '[actions.file]\npermission = "approve"\nfields.quote = { type = "file" }\n'
        + '[actions.budgeted]\npermission = "approve"\nfields.price = { type = "number" }\n'
        + '[[actions.budgeted.rules]]\nwhen = "price < 100"\nthen = "approve"\n'
        + 'budget = { sum = "price", max = 100, per = "24h" }\n'
        + '[[actions.budgeted.rules]]\nwhen = "price > 1000"\nthen = "require"\npermission = "finance"\n'
    )


def migrate(gate, target, **options):
    return gate.cli("migrate", "--to", target.url, **options)


def switch(gate, target):
    gate.database_url = target.url
    return gate.configure()


def rows_of(database, tables):
    """But for `settings`, where the old file is marked as moved, and the full-text index, which each builds."""
    tables = [table for table in tables if not table.startswith("search_index")]
    return {table: sorted(database.sql(f"SELECT * FROM {table}"), key=repr) for table in tables if table != "settings"}


def fill_empty_tables(database):
    """Gives a row to each table that only another feature fills, so that a table or column left behind shows."""
    samples = {"TEXT": "'text'", "BLOB": "x'00ff'", "BIGINT": "7", "INTEGER": "7"}
    for table in [table for table, rows in rows_of(database, database.tables()).items() if not rows]:
        values = [samples[kind] for (kind,) in database.sql("SELECT type FROM pragma_table_info(?)", table)]
        database.sql(f"INSERT INTO {table} VALUES ({', '.join(values)})")


def interrupt(gate, target):
    """Kills a migration that has copied the requests and is held up before their events."""
    make_tables(gate, target)
    target.sql("""
        CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE TRIGGER hold BEFORE INSERT ON events EXECUTE FUNCTION hold()""")
    with target.connect() as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        command = [BINARY, "migrate", "--to", target.url, "--config", gate.config_file]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as running:
            try:
                eventually(lambda: target.sql("SELECT 1 FROM revisions"))
            finally:
                running.kill()
    target.sql("DROP TRIGGER hold ON events")


def make_tables(gate, target):
    """Gives the target its tables, empty, for a trigger to stand on."""
    url = gate.database_url
    switch(gate, target).cli("people", "list")
    target.sql("DELETE FROM settings")
    gate.database_url = url
    gate.configure()


def test_an_installation_moves_whole_and_goes_on_where_it_stopped(gate, target, receiver):
    agent, reviewer = gate.agent, gate.reviewer
    browser, sent = gate.sign_in(reviewer), agent.until(approved(gate), "sent")
    agent.until(approved(gate, offer(text="Grüße \0 👋"), "send_mail"), "sent")
    pending = agent.propose("send_offer", offer(), key="kept", continuation={"thread": "chat-7"})
    pending = agent.revise(pending, changed(pending))
    claimed = agent.claim(approved(gate, action="act_alone", continuation={"thread": "chat-8"}), "mine", lease=600)
    file = agent.call("POST", "/v1/files?name=quote.bin", bytes(range(256))).json()
    with_file = agent.propose("file", {"quote": file["id"]})
    assert [agent.propose("budgeted", {"price": price})["state"] for price in (60, 2000)] == ["approved", "pending"]
    # More events than are copied at once.
    for _ in range(3):
        request = agent.propose("act_alone", offer())
        for _ in range(90):
            agent.approve(request, refused="forbidden")
            reviewer.approve(request | {"digest": "stale"}, refused="stale_digest")
    retrying = answered(gate, receiver, Answer(429, headers={"Retry-After": 3}), 200)
    receiver.wait_for(order_of(retrying))
    assert len(browser.open("/?q=grusse").html.select("[data-row]")) == 1
    fill_empty_tables(gate.stop().database)
    before = rows_of(gate.database, gate.database.tables())
    assert [table for table, rows in before.items() if not rows] == []

    moved = migrate(gate, target)

    assert all(step in moved.stderr for step in ("Copying requests", "Checking events", "%"))
    assert "Now set `database`" in moved.stdout
    assert rows_of(target, before) == before
    switch(gate, target).start()
    assert (agent.read(sent), agent.propose("send_offer", sent["content"])) == (sent, sent)
    assert agent.propose("send_offer", offer(), key="kept", refused="key_conflict")
    fresh = agent.propose("send_offer", offer(text="Grüße again"))
    found = browser.open("/?q=grusse").html.select("[data-row]")
    assert (len(found), found[0].text) == (2, fresh["title"])
    browser.open(pending["url"]).form("Approve").submit()
    assert agent.result(claimed, "mine", "sent")["state"] == "sent"
    assert agent.call("GET", f"/v1/requests/{with_file['id']}/files/{file['id']}").content == bytes(range(256))
    assert agent.propose("budgeted", {"price": 61})["state"] == "pending"
    for request, attempts in [(sent, 1), (pending, 1), (retrying, 2)]:
        assert agent.events(agent.until(request, "sent"))[-1]["type"] == "sent"
        assert len(receiver.received(order_of(request))) == attempts
    offered = agent.post("/v1/continuations/claim", {"max": 10})["items"]
    assert sorted(item["thread"] for item in offered) == ["chat-7", "chat-8"]


def test_the_old_file_refuses_to_serve_or_to_move_again(gate, target, stack):
    gate.agent.propose("send_offer", offer())
    assert gate.stop().cli_json("migrate", "--to", target.url)["rows"] > 0
    other = stack.enter_context(PostgresDatabase(os.environ["VISTO_TEST_POSTGRES"]))
    for command in [["serve"], ["people", "list"], ["migrate", "--to", other.url]]:
        assert "has moved to PostgreSQL" in gate.cli(*command, fails=True).stderr


def test_a_refused_migration_says_why_and_leaves_both_sides_working(gate, target, new_gate):
    request, occupant = gate.agent.propose("send_offer", offer()), new_gate(action("act_alone"), database=target)
    theirs = occupant.agent.propose("act_alone", offer())
    assert "Stop it first" in migrate(gate, target, fails=True).stderr
    gate.stop()
    for url, cause in [
        (target.url, "already holds"),
        ("sqlite:other.db", "postgres://"),
        (through(target.url, free_port()), "cannot open"),
    ]:
        assert cause in gate.cli("migrate", "--to", url, fails=True).stderr
    assert "SQLite" in migrate(occupant, target, fails=True).stderr
    assert "nothing to move" in migrate(new_gate("", start=False), target, fails=True).stderr
    assert (gate.start().agent.list(), occupant.agent.list()) == ([request], [theirs])


def test_an_interrupted_migration_serves_nothing_and_is_finished_by_running_it_again(gate, target, new_gate):
    first = gate.agent.propose("send_offer", offer())
    interrupt(gate.stop(), target)
    early = new_gate("", database=target, start=False)
    early.key_file = gate.key_file
    assert "has not finished" in early.configure().cli("serve", fails=True).stderr
    # The old file still serves, and what changes there meanwhile must move too.
    requests = [gate.start().agent.propose("send_offer", offer()), gate.agent.withdraw(first)]

    migrate(gate.stop(), target)

    assert switch(gate, target).start().agent.list() == requests


def test_an_interrupted_migration_cannot_be_finished_once_the_installation_has_moved_elsewhere(gate, target, stack):
    gate.agent.propose("send_offer", offer())
    interrupt(gate.stop(), target)
    migrate(gate, stack.enter_context(PostgresDatabase(os.environ["VISTO_TEST_POSTGRES"])))
    # Two live copies would each send what was approved.
    assert "has moved" in migrate(gate, target, fails=True).stderr


def test_a_migration_cut_off_after_closing_the_old_file_is_finished_by_running_it_again(gate, target):
    request = gate.agent.propose("send_offer", offer())
    make_tables(gate.stop(), target)
    target.sql("""
        CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE EXCEPTION ''cut off''; END';
        CREATE TRIGGER stop BEFORE DELETE ON settings
            FOR EACH ROW WHEN (OLD.name = 'closed') EXECUTE FUNCTION stop()""")
    assert "cut off" in migrate(gate, target, fails=True).stderr
    assert "has moved" in gate.cli("serve", fails=True).stderr
    target.sql("DROP TRIGGER stop ON settings")
    migrate(gate, target)
    assert switch(gate, target).start().agent.list() == [request]


def test_a_copy_that_differs_is_caught_and_the_old_file_stays_in_use(gate, target):
    request = gate.agent.propose("send_offer", offer())
    make_tables(gate.stop(), target)
    target.sql("""
        CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.size = 0; RETURN NEW; END';
        CREATE TRIGGER spoil BEFORE INSERT ON requests FOR EACH ROW EXECUTE FUNCTION spoil()""")
    assert "`requests` differs" in migrate(gate, target, fails=True).stderr
    assert gate.start().agent.list() == [request]
