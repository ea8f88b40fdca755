"""Facts, steps, stand-ins and standing approvals."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from clinic.gate import Gate
from support import http_server
from visto import Client

DISCOUNT = """
[actions.discount]
permission = "review"
facts.order = { via = "shop", path = "/order", fields.price = { from = "/price", type = "number" } }
rules = [{ when = "facts.order.price > 100", then = "require", permission = "finance", step = 2 }]
"""


def test_a_request_has_its_facts_and_its_steps(tmp_path, http):
    config = tmp_path / "discount.toml"
    config.write_text(Path(__file__).with_name("visto.toml").read_text() + DISCOUNT)
    with (
        http_server(lambda call: (200, b'{"price":120.10}')) as shop,
        Gate(config, tmp_path, SHOP_URL=shop.url) as gate,
    ):
        gate.command("people", "add", "ana@example.com", "--grant", "review")
        token = json.loads(gate.command("people", "token", "ana@example.com", "--json"))["token"]
        agent = Client(gate.url, gate.add_agent("bot")["key"], http=http)
        first = agent.propose("discount", {})
        second = Client(gate.url, token, http=http).decide(first, "approve")
        revision = agent.revision(first.id, 1)
    assert first.facts == revision.facts == {"order": {"price": Decimal("120.10")}}
    [source] = first.fact_sources
    assert (source.name, source.destination, source.origin, source.changed) == ("order", "shop", shop.url, [])
    assert abs(source.read_at - first.created_at) < timedelta(minutes=1)
    assert revision.fact_sources == [source]
    assert (first.step, second.step) == (1, 2)
    steps = [(step.step, step.permissions, step.needed, step.given) for step in second.steps]
    assert steps == [(1, ["review"], 1, 1), (2, ["finance"], 1, 0)]


def test_a_person_names_and_ends_a_stand_in(gate, reviewer):
    gate.command("people", "add", "deputy@example.com")
    last_day = datetime.now(UTC).date() + timedelta(days=1)
    named = reviewer.add_delegation("deputy@example.com", ends_at=last_day)
    assert (reviewer.delegations(), named.ends_at.date(), named.coverage) == ([named], last_day, "full")
    reviewer.revoke_delegation(named)
    assert reviewer.delegations() == []
    with pytest.raises(ValueError, match="time zone"):
        reviewer.add_delegation("deputy@example.com", ends_at=datetime.fromisoformat("2030-01-08T10:00"))


def test_a_standing_approval_covers_a_later_request_until_it_is_revoked(agent, reviewer):
    first = agent.propose("anything", {"service": "web", "n": 1})
    assert (first.standing.same, first.steps) == (["service"], [])
    reviewer.decide(first, "approve", standing_for=600)
    second = agent.propose("anything", {"service": "web", "n": 2})
    [standing] = reviewer.standing_approvals()
    assert (standing.requests, standing.id) == ([second.id], second.decisions[0].standing)
    assert reviewer.revoke_standing_approval(standing) == reviewer.standing_approval(standing.id)
    assert agent.propose("anything", {"service": "web", "n": 3}).state == "pending"
