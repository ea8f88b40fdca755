"""A management key manages tenants, people and agents, and has no way to read or decide a request."""

import pytest

from harness.api import Caller
from harness.database import everything_in
from harness.names import unique

CANCEL = '[actions.cancel]\npermission = "approve"\n'
MANAGED = ("/v1/people", "/v1/agents", "/v1/tenants")


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CANCEL)


def address():
    return f"{unique('staff-')}@example.com"


@pytest.mark.both_databases
def test_the_command_line_makes_lists_replaces_and_removes_one(gate):
    name = unique("product-")
    first = gate.add_management_key(name)
    assert "visto keys rotate" in gate.cli("keys", "add", name, fails=True).stderr
    assert first.token[-48:] not in everything_in(gate.database)
    Caller(gate.url, first.token[:-4] + "0000").get("/v1/agents", refused="unauthenticated")
    first.post("/v1/agents", {"name": (agent := unique("bot"))})

    second = Caller(gate.url, gate.cli_json("keys", "rotate", name, "--overlap", "1h")["key"])
    assert first.get("/v1/agents") == second.get("/v1/agents")
    [listed] = [key for key in gate.cli_json("keys", "list")["items"] if key["name"] == name]
    assert listed["overlap_until"] > listed["last_used_at"]
    third = Caller(gate.url, gate.cli_json("keys", "rotate", name)["key"])
    for old in (first, second):
        old.get("/v1/agents", refused="unauthenticated")
    third.get("/v1/agents")

    gate.cli("keys", "remove", name)
    third.get("/v1/agents", refused="unauthenticated")
    for command in ("remove", "rotate"):
        assert "visto keys list" in gate.cli("keys", command, name, fails=True).stderr
    entries = gate.add_person(admin=True).get("/v1/journal")["items"]
    assert [entry["type"].split("_")[-1] for entry in entries if entry["subject"] == name] == [
        "removed", "rotated", "rotated", "added",
    ]  # fmt: skip
    assert [entry["actor"] for entry in entries if entry["subject"] == agent] == [f"key:{name}"]
    gate.cli("audit", "verify")


def test_the_page_does_the_same_for_the_installation_s_administrators_alone(gate):
    browser, name = gate.sign_in(gate.add_person(admin=True)), unique("product-")

    def form(label):
        return next(one for one in browser.open("/admin/keys").forms(label) if one.action.endswith(name))

    first = Caller(gate.url, browser.open("/admin/keys").form("Add").submit(name=name).html.select_one("#key").text)
    first.get("/v1/people")
    assert "already a management key" in browser.open("/admin/keys").form("Add").submit(name=name).text
    second = Caller(gate.url, form("Replace").submit().html.select_one("#key").text)
    first.get("/v1/people", refused="unauthenticated")
    second.get("/v1/people")
    assert name not in form("Remove").submit().text
    second.get("/v1/people", refused="unauthenticated")
    assert gate.sign_in(gate.add_person(admin_of="north")).open("/admin/keys").status == 403


def test_every_other_route_refuses_it(gate):
    key, request = gate.add_management_key(), gate.agent.propose("cancel", {"appointment": unique()})
    paths = gate.stranger.call("GET", "/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path.startswith("/v1")]
    others = [route for route in routes if not route[1].startswith(MANAGED)] + [("post", "/mcp"), ("get", "/metrics")]
    assert len(others) > 25
    for method, path in others:
        # A relay signs its calls, and a key of any kind is no signature.
        refusal = 401 if path.startswith("/v1/relay/") else 403
        assert key.call(method, path.replace("{id}", request["id"])).status_code == refusal, path
    browser = gate.sign_in(gate.reviewer)
    browser.client.cookies.clear()
    browser.client.cookies.set("visto", key.token)
    assert browser.open("/admin/people").status == browser.open(f"/sign-in/{key.token}").status == 401


def test_it_is_never_handed_a_way_in_as_someone(gate):
    key, email = gate.add_management_key(), address()
    invitation = {"email": email, "url": None, "undelivered": True}
    assert key.post("/v1/people", {"email": email, "grants": ["approve"], "admin_of": ["north"]}) == invitation
    assert key.post(f"/v1/people/{email}/invitation", {}) == invitation
    assert key.post(f"/v1/people/{email}", {"revoke": ["approve"]})["admin_of"] == ["north"]

    admin = gate.add_person(admin=True)
    key.post("/v1/people", {"email": address(), "admin": True}, refused="forbidden")
    key.post(f"/v1/people/{email}", {"admin": True}, refused="forbidden")
    key.post(f"/v1/people/{admin.email}", {"admin": False}, refused="forbidden")
    key.post(f"/v1/people/{admin.email}/remove", {}, refused="forbidden")
    assert "/sign-in/" in admin.post(f"/v1/people/{email}/invitation", {})["url"]
    assert key.call("POST", f"/v1/people/{email}/remove").status_code == 204


def test_it_gets_no_key_of_an_agent_that_someone_else_added(gate):
    key, theirs = gate.add_management_key(), gate.add_agent()
    key.post(f"/v1/agents/{theirs.name}", {"scopes": ["north"]})
    key.post(f"/v1/agents/{theirs.name}/rotate", {}, refused="forbidden")
    request = theirs.propose("cancel", {}, scope="north")
    # Nor does a new agent of the same name inherit anything.
    assert key.call("POST", f"/v1/agents/{theirs.name}/remove").status_code == 204
    key.post("/v1/agents", {"name": theirs.name})
    own = Caller(gate.url, key.post(f"/v1/agents/{theirs.name}/rotate", {})["key"])
    own.read(request, refused="not_found")
    assert own.list() == []
