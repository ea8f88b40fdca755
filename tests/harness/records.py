"""Writes records as the gate does, with its key, to set up what would take days or an earlier release."""

import hmac
import json


def to_record(gate, purpose, value):
    body = json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()
    parts = b"".join(len(part).to_bytes(8) + part for part in (purpose.encode(), body))
    return hmac.new(gate.key_file.read_bytes().strip(), parts, "sha256").hexdigest()[:32].encode() + body


def read_record(gate, table, **where):
    [(column, key)] = where.items()
    [(record,)] = gate.database.sql(f"SELECT record FROM {table} WHERE {column} = ?", key)
    return json.loads(record[32:])


def change_record(gate, table, purpose, changes, **where):
    [(column, key)] = where.items()
    record = to_record(gate, purpose, read_record(gate, table, **where) | changes)
    gate.database.sql(f"UPDATE {table} SET record = ? WHERE {column} = ?", record, key)
