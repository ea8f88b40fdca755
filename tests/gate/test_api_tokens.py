"""A token's end date and last use."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from harness.api import Caller
from harness.waiting import eventually, seconds

pytestmark = pytest.mark.both_databases


def test_a_token_ends_and_makes_none_that_outlasts_it(gate):
    person = gate.add_person()
    for bad in [{"expires_in": 0}, {"expires_at": "2020-01-01T00:00:00Z"}, {"expires_at": "9000-01-01T00:00:00Z"}]:
        person.post("/v1/tokens", {"label": "Bad"} | bad, refused="invalid")
    made = person.post("/v1/tokens", {"label": "A day", "expires_in": 86400})
    holder = Caller(gate.url, made["token"])
    holder.post("/v1/tokens", {"label": "Longer", "expires_in": 90000}, refused="invalid")
    assert holder.post("/v1/tokens", {"label": "As long"})["expires_at"] == made["expires_at"]

    brief = gate.cli_json("people", "token", person.email, "--label", "Brief", "--expires-in", "1s")
    eventually(lambda: Caller(gate.url, brief["token"]).call("GET", "/v1/tokens").status_code == 401)
    gate.database.sql("UPDATE credentials SET expires_at = NULL WHERE selector = ?", brief["id"])
    Caller(gate.url, brief["token"]).get("/v1/tokens", refused="unauthenticated")
    gate.cli("people", "revoke-token", person.email, made["id"])
    holder.get("/v1/tokens", refused="unauthenticated")


def test_a_use_is_stored_once_a_minute_and_shown_everywhere(gate):
    person, before = gate.add_person(), time.time()

    def stored():
        return gate.cli_json("people", "tokens", person.email)["items"][0]["last_used_at"]

    assert stored() is None
    [token] = person.get("/v1/tokens")["items"]
    assert before - 1 < seconds(token["last_used_at"]) < time.time() + 1
    assert eventually(stored) == token["last_used_at"]
    for _ in range(5):
        assert person.get("/v1/tokens")["items"] == [token]
    assert token["id"] in gate.cli("people", "tokens", person.email).stdout

    page, day = gate.sign_in(person).open("/account"), (datetime.now(UTC) + timedelta(days=30)).date()
    assert "Last used:" in page.text
    assert "Choose a day from today" in page.form("Make a token").submit(label="Old", expires_at="2020-01-01").text
    page.form("Make a token").submit(label="A month", expires_at=str(day))
    assert person.get("/v1/tokens")["items"][1]["expires_at"] == f"{day}T23:59:59Z"
    assert f"Ends: {day} 23:59 UTC" in page.browser.open("/account").text
