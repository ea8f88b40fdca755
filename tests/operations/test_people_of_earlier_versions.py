"""In this database of 0.1.0, two people have `approve` from a group and `audit` by hand, and a third was removed."""

import gzip
import json
import shutil
import time
from pathlib import Path

import pytest

from harness.api import Caller

pytestmark = pytest.mark.only("sqlite")
FOLDER = Path(__file__).with_name("people_of_0.1.0")
HOUR = 3_600_000


def test_a_providers_stored_grants_hold_until_12_hours_after_the_last_sign_in(new_gate):
    gate = new_gate('[actions.act]\npermission = "approve"', start=False)
    gate.database.file.parent.mkdir()
    gate.database.file.write_bytes(gzip.decompress((FOLDER / "visto.db.gz").read_bytes()))
    shutil.copy(FOLDER / "secret.key", gate.key_file)
    for name, hours_ago in [("recent", 11), ("absent", 13)]:
        at = int(time.time() * 1000) - hours_ago * HOUR
        signed_in = "UPDATE credentials SET created_at = ?, expires_at = ? WHERE kind = 'cookie' AND owner = ?"
        gate.database.sql(signed_in, at, at + 12 * HOUR, f"{name}@example.com")
    tokens = json.loads((FOLDER / "tokens.json").read_text())
    recent, absent = Caller(gate.url, tokens["recent"]), Caller(gate.url, tokens["absent"])
    gate.start()

    request = gate.agent.propose("act", {})
    assert "Sign in" in absent.approve(request, refused="forbidden")["detail"]
    assert absent.state(request) == "pending", "a grant given by hand stays"
    assert recent.approve(request)["decisions"][0]["person"] == "recent@example.com"
    again = gate.add_person("approve", email="gone@example.com")
    assert again.reject(request)["decisions"][1]["person"] == "gone@example.com (2)"
    gate.cli("audit", "verify")
