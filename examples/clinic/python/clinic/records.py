"""The clinic's own systems: its calendar, and the line on which it writes to patients."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any


class Records:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "clinic.db"
        self._run("pragma journal_mode = wal")
        self._run("create table if not exists cancellations (appointment text, idempotency_key text)")
        self._run("create table if not exists outbox (thread text, text text, message_id text unique)")

    def cancel(self, appointment: str, idempotency_key: str) -> None:
        """Does nothing if another request has cancelled it. A second run of the same request would show."""
        by_another = "select 1 from cancellations where appointment = ? and idempotency_key != ?"
        values = (appointment, idempotency_key)
        self._run(f"insert into cancellations select ?, ? where not exists ({by_another})", *values, *values)

    def is_cancelled(self, appointment: str) -> bool:
        return bool(self._run("select 1 from cancellations where appointment = ?", appointment))

    def write_to_patient(self, thread: str, text: str, message_id: str) -> None:
        self._run("insert or ignore into outbox values (?, ?, ?)", thread, text, message_id)

    def cancelled(self) -> list[str]:
        return self._run("select appointment from cancellations order by rowid")

    def written(self, thread: str) -> list[str]:
        return self._run("select text from outbox where thread = ? order by rowid", thread)

    def _run(self, sql: str, *values: str) -> list[Any]:
        with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as database:
            return [row[0] for row in database.execute(sql, values)]
