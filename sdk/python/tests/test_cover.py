"""Stand-ins and standing approvals."""

from datetime import UTC, datetime, timedelta

import pytest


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
