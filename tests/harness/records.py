"""Writes records as the gate does, with its key, to set up what would take days or an earlier release."""

import json

from harness.keys import key_of, record_under


def to_record(gate, purpose, value):
    return record_under(key_of(gate), purpose, value)


def read_record(gate, table, **where):
    [(column, key)] = where.items()
    [(record,)] = gate.database.sql(f"SELECT record FROM {table} WHERE {column} = ?", key)
    return json.loads(record[32:])


def change_record(gate, table, purpose, changes, **where):
    [(column, key)] = where.items()
    record = to_record(gate, purpose, read_record(gate, table, **where) | changes)
    gate.database.sql(f"UPDATE {table} SET record = ? WHERE {column} = ?", record, key)
