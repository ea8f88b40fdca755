"""People, agents and tokens, through the pages and through /v1."""

import pytest
from playwright.sync_api import expect

from harness.api import Caller
from harness.browser import Browser
from harness.names import unique
from harness.offers import fields_of
from inbox.support import button, heading, link, offer

on_sqlite = pytest.mark.only("sqlite")


@pytest.fixture
def admin(gate):
    return gate.add_person(admin=True)


def deeds(admin, subject):
    entries = reversed(admin.get("/v1/journal")["items"])
    return [(entry["type"], entry["actor"], entry["details"]) for entry in entries if entry["subject"] == subject]


def done(caller, path):
    assert caller.call("POST", path).status_code == 204


@on_sqlite
def test_an_administrator_invites_changes_and_removes_a_person(new_page, gate, admin, screen):
    email, page = f"{unique()}+desk@example.com", new_page(gate, admin, **screen)
    page.goto("/")
    link(page, "Admin").click()
    page.get_by_label("Email").fill(email)
    page.get_by_label("offers.approve").check()
    page.get_by_label("Only in this scope").fill("clinic/north")
    button(page, "Invite").click()
    theirs = Browser(gate.url).open(page.locator("#link").inner_text()).form().submit().browser
    assert "offers.approve@clinic/north" in theirs.open("/account").text

    link(page, "Done").click()
    link(page, email).click()
    page.get_by_label("Permission", exact=True).fill("audit")
    button(page, "Grant").click()
    expect(button(page, "Revoke audit")).to_be_visible()
    button(page, "Revoke offers.approve@clinic/north").click()
    expect(page.locator("main .chip")).to_have_text(["audit"])
    button(page, "Make an administrator").click()
    expect(button(page, "Take the admin role away")).to_be_visible()
    assert theirs.open("/admin/people").status == 200
    page.get_by_text("Remove this person").click()
    button(page, "Remove").click()
    link(page, "Changes").click()
    expect(page.get_by_role("listitem").first).to_contain_text(f"Person removed: {email} by {admin.email}")
    assert theirs.open("/").status == 401


@on_sqlite
def test_an_administrator_adds_rotates_and_removes_an_agent(new_page, gate, admin, screen):
    name, page = unique("bot-"), new_page(gate, admin, **screen)
    page.goto("/admin/agents")
    page.get_by_label("Name").fill(name)
    page.get_by_label("refund").check()
    button(page, "Add").click()
    first = Caller(gate.url, page.locator("#key").inner_text())
    assert [action["name"] for action in first.get("/v1/actions")["items"]] == ["refund"]

    link(page, "Done").click()
    agent = page.locator("form", has_text=name)
    agent.get_by_text("Replace its key").click()
    button(agent, "Replace").click()
    second = Caller(gate.url, page.locator("#key").inner_text())
    first.get("/v1/actions", refused="unauthenticated")
    second.get("/v1/actions")
    link(page, "Done").click()
    agent.get_by_text("Remove this agent").click()
    button(agent, "Remove").click()
    expect(agent).to_have_count(0)
    second.get("/v1/actions", refused="unauthenticated")


@on_sqlite
def test_a_person_makes_and_revokes_a_token_on_their_page(page, team):
    page.goto("/account")
    page.get_by_label("What is it for?").fill("Weekly <report>")
    button(page, "Make a token").click()
    expect(heading(page)).to_have_text("Your new token")
    program = Caller(team.gate.url, page.locator("#token").inner_text())
    assert program.list() == []
    link(page, "Done").click()
    row = page.get_by_role("listitem").filter(has_text="Weekly <report>")
    expect(row).to_be_visible()
    assert program.token not in page.content()
    button(row, "Revoke").click()
    expect(row).to_have_count(0)
    program.get("/v1/tokens", refused="unauthenticated")


@pytest.mark.both_databases
def test_a_persons_life_through_the_api_is_on_record(gate, admin):
    email = f"{unique()}@example.com"
    path = f"/v1/people/{email}"
    first = admin.post("/v1/people", {"email": email.upper(), "grants": ["audit@a", "audit@a"]})
    admin.post("/v1/people", {"email": email}, refused="key_conflict")
    listed = {"email": email, "grants": ["audit@a"], "admin": False, "invited": True}
    assert listed in admin.get("/v1/people")["items"]
    second = admin.post(f"{path}/invitation", {})
    assert Browser(gate.url).open(first["url"]).status == 401
    browser = Browser(gate.url).open(second["url"]).form().submit().browser
    # A new link would now let the administrator decide in their name.
    admin.post(f"{path}/invitation", {}, refused="wrong_state")

    change = {"grant": ["offers.approve"], "revoke": ["audit@a"], "admin": True}
    changed = {"email": email, "grants": ["offers.approve"], "admin": True, "invited": False}
    assert admin.post(path, change) == admin.post(path, change) == changed
    made = browser.open("/account").form("Make a token").submit(label="Reports")
    program = Caller(gate.url, made.html.select_one("#token").get_text())
    program.get("/v1/people")
    done(admin, f"{path}/remove")
    admin.post(f"{path}/remove", {}, refused="not_found")
    assert deeds(admin, email) == [
        ("person_invited", admin.email, ["+audit@a"]),
        ("person_invited", admin.email, []),
        ("person_changed", admin.email, ["+offers.approve", "+admin", "-audit@a"]),
        ("token_added", email, ["Reports"]),
        ("person_removed", admin.email, []),
    ]

    # Nothing comes back with the address.
    admin.post("/v1/people", {"email": email})
    program.get("/v1/tokens", refused="unauthenticated")
    assert browser.open("/").status == 401


@pytest.mark.both_databases
def test_an_agents_life_through_the_api_is_on_record(gate, admin, team):
    name = unique("bot-")
    limits = {"name": name, "actions": ["send_offer"], "scopes": [team.scope], "callbacks": []}
    first = admin.post("/v1/agents", limits)
    admin.post("/v1/agents", {"name": name}, refused="key_conflict")
    assert limits in admin.get("/v1/agents")["items"]
    request = Caller(gate.url, first["key"]).propose("send_offer", offer(), scope=team.scope)
    second = admin.post(f"/v1/agents/{name}/rotate", {})
    assert second["webhook_secret"] != first["webhook_secret"]
    Caller(gate.url, first["key"]).read(request, refused="unauthenticated")
    assert Caller(gate.url, second["key"]).state(request) == "pending"
    admin.approve(request, refused="not_found")
    done(admin, f"/v1/agents/{name}/remove")
    assert team.reviewer.state(request) == "withdrawn"
    assert deeds(admin, name) == [
        ("agent_added", admin.email, ["send_offer", f"@{team.scope}"]),
        ("agent_rotated", admin.email, []),
        ("agent_removed", admin.email, []),
    ]


@pytest.mark.both_databases
def test_tokens_are_their_owners_alone_and_the_journal_is_read_page_by_page(team, admin):
    person = team.reviewer
    made = [person.post("/v1/tokens", {"label": f"number {number}"}) for number in range(49)]
    person.post("/v1/tokens", {"label": "one too many"}, refused="wrong_state")
    listed = person.get("/v1/tokens")["items"]
    assert {token["label"] for token in listed} == {None, *(f"number {number}" for number in range(49))}
    assert made[0]["token"] not in repr(listed)
    admin.post(f"/v1/tokens/{made[0]['id']}/revoke", {}, refused="not_found")
    for token in made:
        done(Caller(team.gate.url, token["token"]), f"/v1/tokens/{token['id']}/revoke")
    Caller(team.gate.url, made[0]["token"]).get("/v1/tokens", refused="unauthenticated")

    first = admin.get("/v1/journal")["items"]
    second = admin.get("/v1/journal", before=first[-1]["id"])["items"]
    theirs = [(entry["type"], entry["actor"]) for entry in first + second if entry["subject"] == person.email]
    assert len(first) == 100
    own = [("token_revoked", person.email)] * 49 + [("token_added", person.email)] * 49
    assert theirs == [*own, ("token_added", "command line"), ("person_added", "command line")]


@on_sqlite
def test_nobody_else_administers(team, admin):
    agent, person = f"/v1/agents/{team.agent.name}", f"/v1/people/{team.reviewer.email}"
    posts = ["/v1/people", person, f"{person}/invitation", f"{person}/remove"]
    posts += ["/v1/agents", agent, f"{agent}/rotate", f"{agent}/remove"]
    for caller, code in [
        (team.reviewer, "forbidden"),
        (team.agent, "forbidden"),
        (team.gate.stranger, "unauthenticated"),
    ]:
        for path in ["/v1/people", "/v1/agents", "/v1/journal"]:
            caller.get(path, refused=code)
        for path in posts:
            caller.post(path, {"admin": True}, refused=code)
    team.agent.get("/v1/tokens", refused="forbidden")
    team.agent.post("/v1/tokens", {"label": "mine"}, refused="forbidden")

    browser = team.gate.sign_in(team.reviewer)
    csrf = browser.open("/account").form("Sign out").fields
    pages = [
        "/admin/people",
        f"/admin/people/{team.reviewer.email}",
        "/admin/agents",
        f"/admin/agents/{team.agent.name}",
    ]
    assert {browser.open(path).status for path in [*pages, "/admin/journal"]} == {403}
    for path in pages:
        refused = browser.client.post(path, data=csrf | {"admin": "true"})
        assert (refused.status_code, "For administrators only" in refused.text) == (403, True)


@on_sqlite
def test_bad_input_names_its_fields_and_an_administrator_cannot_lock_themselves_out(gate, admin):
    before = admin.get("/v1/journal")
    for path, body, fields in [
        ("/v1/people", {"email": "nobody", "grants": ["audit", "a b", "a@"]}, {"email", "grants[1]", "grants[2]"}),
        ("/v1/people", {"email": "a@example.com", "admin": "yes", "role": 1}, {"admin", "role"}),
        ("/v1/people", {"email": "a@example.com", "grants": ["audit"] * 1001}, {"grants"}),
        ("/v1/agents", {"name": "a b", "actions": ["nothing"]}, {"name", "actions[0]"}),
        ("/v1/agents", {"name": "a", "scopes": ["/"], "callbacks": ["ftp://a"]}, {"scopes[0]", "callbacks[0]"}),
        ("/v1/tokens", {"label": " "}, {"label"}),
    ]:
        assert fields_of(admin.post(path, body, refused="invalid")) == fields
    admin.post(f"/v1/people/{admin.email}", {"admin": False}, refused="forbidden")
    admin.post(f"/v1/people/{admin.email}/remove", {}, refused="forbidden")
    admin.post("/v1/agents/%00/rotate", {}, refused="not_found")
    assert admin.get("/v1/journal") == before

    refused = gate.sign_in(admin).open("/admin/agents").form("Add").submit(name="bot", scopes="a//b")
    assert (refused.status, refused.form("Add").fields["scopes"]) == (422, "a//b")
