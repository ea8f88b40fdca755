"""Who may manage a tenant's settings, and the page on which its administrator does."""

import pytest

from harness.api import Caller
from harness.names import free_port, unique
from harness.tenants import HIDDEN, Clinic, cancellation, delete, put


@pytest.fixture
def north(new_clinic, gate):
    clinic = new_clinic(actions={"own_step": {"permission": "steps.review"}})
    clinic.owner = gate.add_person(admin_of=clinic.scope)
    return clinic


@pytest.mark.both_databases
def test_a_tenant_s_administrator_changes_its_settings_and_finds_no_other(gate, north, receiver):
    key, owner = gate.add_management_key(), north.owner
    # These sort on either side of the tenants below it.
    others = [Clinic(key, receiver, north.scope + end).scope for end in ("-annex", "x")]
    below = Clinic(key, receiver, f"{north.scope}/desk").scope
    first = owner.get("/v1/tenants", limit=1)
    rest = owner.get("/v1/tenants", cursor=first["next_cursor"])
    assert ([one["scope"] for one in first["items"] + rest["items"]], rest["next_cursor"]) == (
        [north.scope, below],
        None,
    )
    for method in ("GET", "PUT", "DELETE"):
        answers = {owner.call(method, f"/v1/tenants/{scope}", {}).text for scope in [*others, "nowhere", "clinic"]}
        assert ["not_found" in answer for answer in answers] == [True]
    put(owner, f"{north.scope}/new", {}, refused="forbidden")
    assert owner.call("DELETE", f"/v1/tenants/{north.scope}").status_code == 403
    assert put(owner, north.scope, north.read() | {"vars": {"threshold": 40}})["vars"] == {"threshold": 40}
    assert {entry["subject"] for entry in owner.get("/v1/journal")["items"]} == {north.scope, below, owner.email}

    deputy = gate.add_person(admin_of=below)
    delete(key, north.scope)
    owner.get("/v1/tenants", refused="forbidden")
    deputy.get(f"/v1/tenants/{below}")


def test_its_own_actions_and_permissions_are_known_within_it_alone(gate, admin, north, new_clinic):
    south = gate.add_person(admin_of=(other := new_clinic().scope))
    invite = {"email": f"{unique()}@example.com"}
    assert "warnings" not in north.owner.post("/v1/people", invite | {"grants": [f"steps.review@{north.scope}"]})
    assert "warnings" not in admin.post(f"/v1/people/{invite['email']}", {})
    assert "warnings" in south.post("/v1/people", invite | {"grants": [f"steps.review@{other}"]})
    agent = {"name": "bot", "actions": ["own_step"]}
    bot = Caller(gate.url, north.owner.post("/v1/agents", agent | {"scopes": [north.scope]})["key"])
    assert bot.propose("own_step", {}, scope=north.scope)["state"] == "pending"
    refused = south.post("/v1/agents", agent | {"scopes": [north.scope]}, refused="invalid")
    assert [flaw["field"] for flaw in refused["errors"]] == ["actions[0]", "scopes[0]"]
    gate.add_agent("--scope", north.scope, "--action", "own_step")


def form_of(page, name, label):
    [form] = [form for form in page.forms(label) if form.fields.get("name") == name]
    return form


def test_the_page_changes_one_part_and_keeps_the_rest_with_its_secrets(gate, north):
    page = gate.sign_in(north.owner).open("/admin/tenants")
    assert north.key not in page.response.text
    assert page.forms("Delete") == []
    refused = form_of(page, "", "Save").submit(**{"key.threshold": "many", "label": "North"})
    assert (refused.status, form_of(refused, "", "Save").fields["label"]) == (422, "North")
    assert "vars.threshold must be" in refused.text
    assert "in force now" in form_of(refused, "", "Save").submit(**{"key.threshold": "60.50"}).text
    assert "Someone has changed this" in form_of(page, "", "Save").submit(label="Stale").text

    booking = form_of(page, "booking", "Save")
    assert booking.fields["key.headers.Authorization"] == HIDDEN
    assert "must be given again" in booking.submit(**{"key.url": "https://elsewhere.example.com"}).text
    booking.submit()
    gate.agent.until(gate.agent.propose("cancel", cancellation(60), scope=north.scope), "sent")
    assert north.keys_seen() == [north.key]

    add = {"group": "actions", "name": "second", "json": '{"permission": "approve"}'}
    assert page.form("Add").submit(**add | {"json": "{"}).status == 422
    assert page.form("Add").submit(**add | {"name": "own_step"}).status == 409
    form_of(page.form("Add").submit(**add), "own_step", "Remove").submit()
    saved = north.read()
    assert (saved["label"], str(saved["vars"]["threshold"]), list(saved["actions"])) == ("North", "60.50", ["second"])


def test_try_it_reaches_each_destination_and_channel_and_sends_nothing(gate, north, receiver, mailpit):
    address, nobody = f"{unique()}@example.com", f"http://127.0.0.1:{free_port()}"
    destinations = {
        "booking": north.booking,
        "gone": {"type": "http", "url": nobody},
        "tools": {"type": "mcp", "url": nobody},
    }
    north.save(destinations=destinations, channels={"desk": {"type": "email", "url": mailpit.url, "from": address}})
    browser = gate.sign_in(north.owner)
    mail = form_of(browser.open("/admin/tenants"), "mail", "Save")
    page = mail.submit(**{"key.url": mailpit.url, "key.from": address})

    def tried(name):
        return form_of(page, name, "Try it").submit().html.select_one("[role=status]:has(strong)").text

    receiver.script(north.path, 200, 401)
    assert "answered with status 200" in tried("booking")
    assert "refused the credential" in tried("booking")
    assert {(call.method, call.headers["Authorization"]) for call in receiver.received(north.path)} == {
        ("HEAD", north.key)
    }
    assert ["does not work" in tried(name) for name in ("gone", "tools")] == [True] * 2
    assert ["It works" in tried(name) for name in ("mail", "desk")] == [True] * 2
    assert form_of(page, "booking", "Try it").submit(name="payments").status == 404
    assert [call for call in receiver.received("/payments") if call.method == "HEAD"] == []


def test_an_administrator_adds_opens_and_deletes_a_tenant_on_the_page(gate, admin):
    browser, scope = gate.sign_in(admin), unique("clinic/é #")
    assert "no tenant with this scope" in browser.open("/admin/tenants").form("Open").submit(scope=scope).text
    assert browser.open("/admin/tenants").form("Add").submit(scope="a//b").status == 422
    page = browser.open("/admin/tenants").form("Add").submit(scope=scope)
    assert "Not filled in" in page.text
    assert gate.sign_in(gate.reviewer).open(page.url).status == 403
    assert scope not in page.form("Delete").submit().text
