"""Someone decides in a colleague's place for a time."""

from datetime import UTC, datetime, timedelta

import pytest

from cards.support import settle
from harness.names import unique
from harness.waiting import eventually
from rules.support import crm, delivered, email_channel, problems, propose, words


@pytest.fixture
def gate(shared_gate, receiver, mailpit):
    return shared_gate(f"""{crm(receiver)}{email_channel("team", mailpit)}
[actions.pay]
permission = "approve"
allow_delegation = true
notify = ["team"]
send = {{ via = "crm" }}

[actions.personal]
permission = "approve"
""")


@pytest.fixture
def scope():
    return unique("team-")


@pytest.fixture
def ana(gate, scope):
    return gate.add_person(f"approve@{scope}")


@pytest.fixture
def ben(gate, scope):
    return gate.add_person(f"other@{scope}")


def day(days):
    return str(datetime.now(UTC).date() + timedelta(days))


def name(giver, email, *, refused=None, **more):
    return giver.post("/v1/delegations", {"stand_in": email, "ends_at": day(7), **more}, refused=refused)


@pytest.mark.both_databases
def test_a_stand_in_is_told_of_what_waits_and_decides_under_both_names(gate, scope, ana, ben, mailpit, receiver):
    request, personal = (propose(gate.agent, action, {}, scope=scope) for action in ["pay", "personal"])
    mailpit.wait_for(ana.email)
    delegation = name(ana, ben.email.upper())
    assert (delegation["coverage"], delegation["ends_at"]) == ("full", f"{day(7)}T23:59:59Z")
    assert [name(ana, ben.email)] == ben.get("/v1/delegations")["items"] == [delegation]
    [mail] = mailpit.wait_for(ben.email)
    assert request["url"] in mail.get_content()
    assert [one["id"] for one in ben.list()] == [request["id"]]
    ben.approve(personal, refused="not_found")
    name(ben, ana.email, refused="forbidden")

    [decision] = ben.approve(request)["decisions"]
    assert (decision["person"], decision["on_behalf_of"]) == (ben.email, ana.email)
    delivered(gate, receiver, request)
    settle(gate)
    assert [len(mailpit.received(person.email)) for person in (ana, ben)] == [1, 1]

    assert ana.call("POST", f"/v1/delegations/{delegation['id']}/revoke").status_code == 204
    ben.read(request, refused="not_found")
    gate.cli("audit", "verify")


def test_it_begins_at_its_time(gate, scope, ana, ben, mailpit):
    request = propose(gate.agent, "pay", {}, scope=scope)
    name(ana, ben.email, starts_at=day(2))
    ben.read(request, refused="not_found")
    name(ana, ben.email, starts_at=(datetime.now(UTC) + timedelta(seconds=1)).isoformat())
    eventually(lambda: ben.list())
    assert request["url"] in mailpit.wait_for(ben.email)[0].get_content()


@pytest.mark.both_databases
def test_it_ends_for_good_with_the_giver_s_grant(gate, scope, ana, ben):
    request = propose(gate.agent, "pay", {}, scope=scope)
    name(ana, ben.email)
    for command in ["revoke", "grant"]:
        gate.cli("people", command, ana.email, f"approve@{scope}")
        ben.approve(request, refused="not_found")
    journal = gate.add_person(admin=True).get("/v1/journal")["items"]
    deeds = [entry["type"] for entry in journal if entry["subject"] == ana.email and ben.email in entry["details"]]
    assert deeds == ["delegation_ended", "delegation_added"]


def test_naming_tells_nothing_of_other_scopes_and_lends_nothing_there(gate, scope, ana):
    request, outsider = propose(gate.agent, "pay", {}, scope=scope), gate.add_person(f"approve@other-{scope}")
    answers = [name(ana, email) for email in [outsider.email, f"{unique()}@example.com"]]
    assert [answer["coverage"] for answer in answers] == ["unknown", "unknown"]
    outsider.read(request, refused="not_found")
    assert outsider.get("/v1/delegations")["items"] == []
    outsider.post(f"/v1/delegations/{answers[0]['id']}/revoke", {}, refused="not_found")
    assert list(problems(name(gate.reviewer, f"{unique()}@example.com", refused="invalid"))) == ["stand_in"]


def test_bad_input_names_its_field(gate, ana, ben):
    assert list(problems(name(ana, "ben", ends_at="soon", refused="invalid"))) == ["stand_in", "ends_at"]
    assert list(problems(name(ana, ana.email, ends_at=day(-1), refused="invalid"))) == ["stand_in", "ends_at"]
    assert list(problems(name(ana, ben.email, ends_at=day(400), refused="invalid"))) == ["ends_at"]
    name(gate.agent, ben.email, refused="forbidden")


def test_the_account_page_names_one_and_their_inbox_has_what_waits(gate, scope, ana, ben):
    request, giver, stand_in = propose(gate.agent, "pay", {}, scope=scope), gate.sign_in(ana), gate.sign_in(ben)
    refused = giver.open("/account").form("Name a stand-in").submit(stand_in=ben.email, ends_at=day(-1))
    assert (refused.status, len(refused.html.select("[role=alert]"))) == (422, 1)
    account = refused.form("Name a stand-in").submit(ends_at=day(1))
    assert f"{ben.email} stands in for {ana.email}" in words(account.html)

    inbox = stand_in.open("/")
    assert request["url"] in inbox.links()
    assert f"You stand in for {ana.email}" in inbox.text
    page = stand_in.open(request["url"])
    assert f"You are deciding in place of {ana.email}." in page.text
    page.form("Approve").submit()
    assert f"{ben.email} (for {ana.email}) approved it" in stand_in.open(request["url"]).text

    assert ben.email in gate.sign_in(gate.add_person(admin=True)).open("/admin/stand-ins").text
    assert ben.email not in account.form("End").submit().text


def test_the_command_line_names_and_ends_one(gate, ana, ben):
    env = {"VISTO_URL": gate.url, "VISTO_TOKEN": ana.token}
    added = gate.cli_json("delegations", "add", ben.email, "--until", day(1), env=env)
    assert f"{ben.email} for {ana.email}" in gate.cli("delegations", "list", env=env).stdout
    gate.cli("delegations", "revoke", added["id"], env=env)
    assert gate.cli_json("delegations", "list", env=env) == []
