"""Trying a new binary does not upgrade the database, on which the earlier version may still be running."""

import gzip
import json
import shutil

import pytest

from harness.database import SqliteDatabase, everything_in
from harness.offers import offer
from operations.test_formats import FORMATS

EARLIER = "from an earlier version of Visto"
FOLDER = FORMATS / "0.1.0"


@pytest.fixture
def gate(new_gate):
    gate = new_gate((FOLDER / "actions.toml").read_text(), start=False)
    gate.key_file.parent.mkdir()
    shutil.copy(FOLDER / "secret.key", gate.key_file)
    if gate.database.kind == "sqlite":
        gate.database.file.write_bytes(gzip.decompress((FOLDER / "visto.db.gz").read_bytes()))
    else:
        # Only the number is read.
        gate.database.sql("CREATE SCHEMA visto; CREATE TABLE visto.schema_version AS SELECT 1::BIGINT AS version")
    return gate


@pytest.mark.both_databases
def test_check_says_what_it_skipped_and_the_other_commands_refuse(gate, tmp_path):
    before, content = everything_in(gate.database), tmp_path / "offer.json"
    content.write_text(json.dumps(offer(price=50)))
    for question in [[], ["--action", "send_offer", "--content", content]]:
        [warning] = gate.cli_json("check", *question)["warnings"]
        assert (EARLIER in warning, "not checked" in warning) == (True, True)
    assert EARLIER in gate.cli("doctor", fails=True).stdout
    for command in ["check --replay 30d", "audit verify", "people list", "agents add bot", "key rotate"]:
        assert EARLIER in gate.cli(*command.split(), fails=True).stderr, command
    assert everything_in(gate.database) == before
    gate.configure(gate.config + "[actions.wrong]\n")
    assert "permission" in gate.cli("check", fails=True).stderr


@pytest.mark.only("sqlite")
def test_a_backup_stays_of_the_earlier_version(gate, tmp_path):
    gate.cli("backup", tmp_path / "backup.db")
    for database in [gate.database, SqliteDatabase(tmp_path / "backup.db")]:
        assert database.sql("PRAGMA user_version") == [(1,)]
        assert database.sql("SELECT count(*) FROM requests") == [(9,)]
