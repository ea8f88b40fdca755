"""`visto people` and `visto agents`, which work on the database with the server up or down."""

import re

import pytest

from harness.api import Caller
from harness.browser import Browser
from harness.gate import visto
from harness.names import unique
from harness.offers import action, offer
from harness.waiting import at_once


def listed(gate, kind, name):
    return [item for item in gate.cli_json(kind, "list")["items"] if name in (item.get("name"), item.get("email"))]


@pytest.mark.both_databases
def test_the_first_commands_create_the_database_even_when_they_start_together(new_gate):
    gate = new_gate(action("act_alone"), start=False)
    agent, other, person = at_once(gate.add_agent, gate.add_agent, lambda: gate.add_person("approve"))
    gate.start()
    for proposer in [agent, other]:
        assert person.approve(proposer.propose("act_alone", offer()))["state"] == "approved"


@pytest.mark.both_databases
def test_an_agent_is_listed_with_its_limits_and_without_its_secrets(gate):
    agent = gate.add_agent("--action", "send_offer", "--scope", "sales", "--callback", "https://bot.example.com/hooks")
    assert agent.webhook_secret.startswith("whsec_")
    assert listed(gate, "agents", agent.name) == [
        {
            "name": agent.name,
            "actions": ["send_offer"],
            "scopes": ["sales"],
            "callbacks": ["https://bot.example.com/hooks"],
        }
    ]
    text = gate.cli("agents", "list").stdout
    assert agent.name in text
    assert agent.token not in text


def test_without_json_the_key_and_the_secret_are_printed_too(gate):
    printed = gate.cli("agents", "add", unique()).stdout
    assert "whsec_" in printed
    assert Caller(gate.url, re.search(r"key:\s+(\S+)", printed)[1]).list() == []


@pytest.mark.both_databases
def test_rotating_ends_the_old_key_at_once_and_keeps_the_requests(gate):
    agent = gate.add_agent()
    request = agent.propose("send_offer", offer())
    rotated = gate.cli_json("agents", "rotate", agent.name)
    agent.read(request, refused="unauthenticated")
    assert rotated["webhook_secret"] != agent.webhook_secret
    assert Caller(gate.url, rotated["key"]).read(request) == request


@pytest.mark.both_databases
def test_a_person_is_added_granted_and_revoked(gate):
    email = f"{unique()}@example.com"
    gate.cli("people", "add", email.upper(), "--grant", "a", "--grant", "b@x/y", "--admin", "--slack", "T01:U02")
    for _ in range(2):
        gate.cli("people", "grant", email, "c")
    gate.cli("people", "revoke", email.title(), "a")
    assert listed(gate, "people", email) == [
        {"email": email, "grants": ["b@x/y", "c"], "admin": True, "slack": "T01:U02"}
    ]
    assert f"{email} (admin)" in gate.cli("people", "list").stdout


@pytest.mark.both_databases
def test_grants_given_at_the_same_time_are_all_kept(gate):
    person = gate.add_person()
    at_once(*[lambda name=name: gate.cli("people", "grant", person.email, name) for name in "abcd"])
    assert sorted(listed(gate, "people", person.email)[0]["grants"]) == list("abcd")


@pytest.mark.both_databases
def test_removing_a_person_ends_their_tokens_links_and_sign_ins_for_good(gate, agent):
    person, request = gate.add_person("approve"), agent.propose("send_offer", offer())
    approve, unused = gate.sign_in(person).open(request["url"]).form("Approve"), gate.link(person)
    gate.cli("people", "remove", person.email)
    assert listed(gate, "people", person.email) == []
    gate.add_person("approve", email=person.email)

    person.approve(request, refused="unauthenticated")
    assert Browser(gate.url).open(unused).status >= 400
    approve.submit()
    assert agent.state(request) == "pending"


def test_a_mistake_fails_names_its_cause_and_changes_nothing(gate, agent, reviewer):
    before = [gate.cli_json(kind, "list") for kind in ("agents", "people")]
    for arguments, named in [
        (["agents", "add", agent.name], "rotate"),
        (["agents", "add", "two words"], "two words"),
        (["agents", "add", "new", "--action", "no_such_action"], "no_such_action"),
        (["agents", "add", "new", "--scope", "a/../b"], "--scope"),
        (["agents", "add", "new", "--callback", "ftp://example.com"], "--callback"),
        (["agents", "rotate", "nobody"], "nobody"),
        (["agents", "remove", "nobody"], "nobody"),
        (["people", "add", reviewer.email], "already"),
        (["people", "add", "nobody"], "email address"),
        (["people", "add", "new@example.com", "--grant", "approve@"], "scope"),
        (["people", "add", "new@example.com", "--slack", "U02"], "--slack"),
        (["people", "revoke", reviewer.email, "approve@sales"], "approve@sales"),
        (["people", "grant", "nobody@example.com", "approve"], "not listed"),
        *[(["people", verb, "nobody@example.com"], "not listed") for verb in ("remove", "token", "link")],
    ]:
        failed = gate.cli(*arguments, fails=True)
        assert (failed.stdout, named in failed.stderr) == ("", True), failed.stderr
    assert [gate.cli_json(kind, "list") for kind in ("agents", "people")] == before


@pytest.mark.parametrize("command", ["serve", "agents", "people", "requests", "check", "migrate"])
def test_each_command_has_help(command):
    assert command in visto("--help").stdout
    assert f"Usage: visto {command}" in visto(command, "--help").stdout
