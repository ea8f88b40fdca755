"""What people and agents are allowed: slips in grants, changes to an agent, and invitations that have expired."""

import os
import pty
import subprocess

import pytest
from playwright.sync_api import expect

from harness.gate import BINARY, environment
from harness.names import unique
from harness.offers import fields_of
from harness.records import change_record
from harness.waiting import eventually
from inbox.support import button, link, offer, refund


@pytest.fixture
def admin(gate):
    return gate.add_person(admin=True)


def changes(admin, name):
    entries = reversed(admin.get("/v1/journal")["items"])
    return [entry["details"] for entry in entries if (entry["type"], entry["subject"]) == ("agent_changed", name)]


def test_a_malformed_grant_or_scope_is_refused_everywhere(gate, admin):
    before, path = admin.get("/v1/journal"), f"/v1/people/{admin.email}"
    for scope in ["@sales", "sales, support", "sales@north", "clinic/ north", "sales\u200b"]:
        grant = f"offers.approve@{scope}"
        assert fields_of(admin.post(path, {"grant": ["audit", grant]}, refused="invalid")) == {"grant[1]"}
        admin.post("/v1/people", {"email": "new@example.com", "grants": [grant]}, refused="invalid")
        admin.post("/v1/agents", {"name": "new", "scopes": [scope]}, refused="invalid")
    admin.post(path, {"grant": ["audit,offers.approve"]}, refused="invalid")
    for command in [
        ["people", "grant", admin.email, "offers.approve@@sales"],
        ["people", "add", "new@example.com", "--grant", "offers.approve@sales, support"],
        ["agents", "add", "new", "--scope", "sales, support"],
    ]:
        assert command[-1] in gate.cli(*command, fails=True).stderr
    assert admin.get("/v1/journal") == before
    fine = ["audit@users/ana@example.com", "audit@Clínica del Norte/sala 2"]
    assert admin.post(path, {"grant": fine}) == {"email": admin.email, "grants": fine, "admin": True, "invited": False}


def test_a_grant_that_matches_no_action_is_given_with_a_warning(new_page, gate, admin):
    email = f"{unique()}@example.com"
    [warning] = admin.post("/v1/people", {"email": email, "grants": ["audit", "offer.aprove@sales"]})["warnings"]
    assert "`offer.aprove@sales` matches no action" in warning
    assert "does not make an administrator" in gate.cli("people", "grant", email, "admin").stderr
    assert warning in gate.cli("people", "list").stderr
    page = new_page(gate, admin)
    page.goto("/admin/people")
    expect(page.get_by_role("listitem").filter(has_text=email)).to_contain_text("Check permissions")
    link(page, email).click()
    expect(page.locator(".warning")).to_contain_text(["offer.aprove@sales matches no action.", "an administrator"])
    assert "warnings" not in admin.post(f"/v1/people/{email}", {"revoke": ["admin", "offer.aprove@sales"]})


@pytest.mark.both_databases
def test_what_an_earlier_release_stored_is_still_read_kept_and_taken_away(gate, admin):
    person, agent, scopes = gate.add_person(), gate.add_agent(), ["@sales", "sales, support", " north"]
    grants = [{"permission": "offers.approve", "scope": scope} for scope in scopes]
    change_record(gate, "people", "person", {"grants": grants}, email=person.email)
    change_record(gate, "agents", "agent", {"actions": ["refund", "gone"], "scopes": scopes}, name=agent.name)
    person.approve(agent.propose("refund", refund(), scope="sales, support"))

    path, browser = f"/v1/people/{person.email}", gate.sign_in(admin)
    assert len(admin.post(path, {"grant": ["offers.approve@@sales"]})["warnings"]) == 3
    admin.post(path, {"revoke": ["offers.approve@@sales"]})
    gate.cli("people", "revoke", person.email, "offers.approve@sales, support")
    page = browser.open(f"/admin/people/{person.email}")
    assert "looks malformed" in page.text
    assert "No permissions" in page.form("Revoke").submit().text

    form = browser.open(f"/admin/agents/{agent.name}").form("Save")
    ticked = [box["value"] for box in form.html.select("[checked]")]
    form.submit(actions=ticked, callbacks="https://bot.example.com/")
    gate.cli("agents", "change", agent.name, "--scope", "sales, support")
    assert changes(admin, agent.name) == [["+https://bot.example.com/"], ["-@@sales", "-@ north"]]


@pytest.mark.both_databases
def test_an_agents_limits_change_at_once_and_on_record(gate, admin, team, receiver):
    hook = unique("/hooks/")
    agent, url = gate.add_agent("--callback", receiver.url + hook), receiver.url + hook
    path, request = (
        f"/v1/agents/{agent.name}",
        agent.propose("refund", refund(), scope=team.scope, continuation={"url": url}),
    )
    narrowed = {"name": agent.name, "actions": ["refund"], "scopes": ["elsewhere"], "callbacks": [url]}
    for _ in range(2):
        assert admin.post(path, {"actions": ["refund"], "scopes": ["elsewhere"]}) == narrowed
    agent.propose("send_offer", offer(), scope="elsewhere", refused="forbidden")
    agent.propose("refund", refund(), scope=team.scope, refused="forbidden")
    agent.revise(request, request["content"] | {"amount": 500}, refused="forbidden")
    bad = {"actions": ["nothing"], "scopes": ["a", "b, c"], "callbacks": ["ftp://a"]}
    assert fields_of(admin.post(path, bad, refused="invalid")) == {"actions[0]", "scopes[1]", "callbacks[0]"}
    admin.post("/v1/agents/nobody", {}, refused="not_found")
    agent.post(path, {"scopes": []}, refused="forbidden")
    assert "--action `nothing`" in gate.cli("agents", "change", agent.name, "--action", "nothing", fails=True).stderr
    gate.cli("agents", "change", agent.name, fails=True)

    changed = gate.cli_json("agents", "change", agent.name, "--all-scopes", "--no-callbacks")
    assert changed == narrowed | {"scopes": [], "callbacks": []}
    team.reviewer.reject(request)
    eventually(lambda: "no longer under the agent's callbacks" in repr(agent.events(request)))
    assert receiver.received(hook) == []
    gate.cli("agents", "change", agent.name, "--callback", url)
    receiver.wait_for(hook)
    assert changes(admin, agent.name) == [
        ["+refund", "+@elsewhere", "-all actions", "-all scopes"],
        ["+all scopes", "-@elsewhere", f"-{url}"],
        [f"+{url}"],
    ]


def test_an_agent_is_changed_on_its_page_and_a_colleagues_change_is_not_undone_unseen(new_page, gate, admin):
    agent, page = gate.add_agent("--action", "refund", "--scope", "north"), new_page(gate, admin)
    page.goto("/admin/agents")
    link(page.locator("form", has_text=agent.name), "Change its limits").click()
    page.get_by_label("send_quote").check()
    admin.post(f"/v1/agents/{agent.name}", {"scopes": ["south"]})
    button(page, "Save").click()
    expect(page.locator(".problem")).to_contain_text("Someone has changed this agent")
    expect(page.locator("main .chip")).to_have_text(["south"])
    page.get_by_label("Scopes").fill("south")
    button(page, "Save").click()
    link(page, "Changes").click()
    expect(page.get_by_role("listitem").first).to_contain_text(f"Agent changed: {agent.name} +send_quote by")


def test_removing_an_agent_asks_first_on_its_page_and_in_a_terminal(new_page, gate, admin, team):
    agent, page = gate.add_agent(), new_page(gate, admin)
    request = agent.propose("refund", refund(), scope=team.scope)
    page.goto("/admin/agents")
    panel = page.locator("form", has_text=agent.name)
    expect(button(panel, "Remove")).to_be_hidden()
    panel.get_by_text("Remove this agent").click()
    expect(panel.locator(".warning")).to_contain_text("It has 1 open now.")

    for answer, state in [(b"\n", "pending"), (b"y\n", "withdrawn")]:
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        command = [BINARY, "agents", "remove", agent.name, "--config", gate.config_file]
        subprocess.run(command, stdin=theirs, stderr=theirs, env=environment(), timeout=60, check=False)
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            assert any(b"will be withdrawn: 1." in line for line in terminal)
        assert team.reviewer.state(request) == state


@pytest.mark.both_databases
def test_an_expired_invitation_looks_expired_until_it_is_replaced(gate, admin):
    email, browser = f"{unique()}@example.com", gate.sign_in(admin)

    def shown():
        [listed] = [person for person in admin.get("/v1/people")["items"] if person["email"] == email]
        [row] = [row for row in browser.open("/admin/people").html.select(".rows li") if email in row.get_text()]
        return listed.get("invitation_expired"), row.select_one(".state").get_text()

    admin.post("/v1/people", {"email": email})
    assert shown() == (None, "Invited")
    gate.database.sql("UPDATE credentials SET expires_at = expires_at - 604800000 WHERE owner = ?", email)
    assert shown() == (True, "Invitation expired")
    page = browser.open(f"/admin/people/{email}")
    assert "Their link no longer works." in page.text
    page.form("Invite again").submit()
    assert shown() == (None, "Invited")
