"""Someone who administers one tenant manages its people and agents, and learns nothing of any other."""

import re
from types import SimpleNamespace

import pytest

from harness.api import Caller
from harness.browser import Browser
from harness.names import unique

ACTIONS = """
[actions.cancel]
permission = "approve"
[actions.payroll]
permission = "payroll.approve"
scope = "head-office"
"""


@pytest.fixture
def gate(shared_gate):
    return shared_gate(ACTIONS)


def clinic(gate):
    scope = unique("clinic/ñ_%-")
    return SimpleNamespace(scope=scope, grant=f"approve@{scope}", admin=gate.add_person(admin_of=scope))


@pytest.fixture
def north(gate):
    return clinic(gate)


@pytest.fixture
def south(gate):
    return clinic(gate)


def address():
    return f"{unique('staff-')}@example.com"


def all_that_is_told(clinic, browser, email):
    """About one address, from its invitation to its removal, without what differs by chance."""
    path, call = f"/v1/people/{email}", clinic.admin.call
    answers = [call("POST", f"{path}{verb}", {}) for verb in ("", "/invitation", "/remove")]
    answers.append(call("POST", f"{path}/disconnect", {"provider": "work"}))
    answers += [call("POST", "/v1/people", {"email": email, "grants": [clinic.grant]}) for _ in range(2)]
    answers += [call("GET", "/v1/people"), call("POST", f"{path}/invitation"), call("POST", path, {})]
    pages = [browser.open(page).text for page in ("/admin/people", f"/admin/people/{email}")]
    answers += [call("POST", f"{path}/remove"), call("POST", f"{path}/remove")]
    journal = [entry for entry in clinic.admin.get("/v1/journal")["items"] if email in entry["subject"]]
    told = [f"{answer.status_code} {answer.text}" for answer in answers]
    told += pages + [str(entry | {"id": None, "at": None}) for entry in journal]
    return [text.replace(email, "EMAIL") for text in told]


@pytest.mark.both_databases
def test_a_known_address_and_a_new_one_get_the_same_answers(gate, north, south):
    known = gate.add_person(south.grant, "audit", email=address(), admin=True, admin_of=south.scope)
    returned = gate.add_person(email=address())
    gate.cli("people", "remove", returned.email)
    browser = gate.sign_in(north.admin)
    new = all_that_is_told(north, browser, address())
    assert [int(text[:3]) for text in new[:11]] == [404, 404, 404, 403, 201, 409, 200, 200, 200, 204, 404]
    assert len(new) == 15
    assert all_that_is_told(north, browser, known.email) == all_that_is_told(north, browser, returned.email) == new

    [after] = [person for person in known.get("/v1/people")["items"] if person["email"] == known.email]
    assert (after["grants"], after["admin"], after["admin_of"]) == ([south.grant, "audit"], True, [south.scope])
    gate.cli("audit", "verify")


def test_an_invitation_s_link_goes_to_its_address_alone(new_gate, mailpit):
    gate = new_gate(ACTIONS + f'[identity.email]\nurl = "{mailpit.url}"\nfrom = "visto@example.com"\n')
    north, new, known = clinic(gate), address(), gate.add_person("audit").email
    for email in (new, known):
        assert north.admin.post("/v1/people", {"email": email, "grants": [north.grant]}) == {
            "email": email,
            "url": None,
        }
    [link], [inbox] = (re.findall(r"http\S+", mailpit.wait_for(email)[0].get_content()) for email in (new, known))
    assert inbox == f"{gate.url}/"
    assert new in Browser(gate.url).open(link).form().submit().text


def test_they_give_and_take_only_within_their_tenant(gate, north, south):
    both, admin = gate.add_person(north.grant, south.grant, admin_of=south.scope), north.admin
    path = f"/v1/people/{both.email}"
    for outside in ("approve", south.grant, f"{north.grant}x", "audit@clinic"):
        for body in ({"grant": [outside]}, {"revoke": [outside]}):
            assert north.scope in admin.post(path, body, refused="invalid")["detail"]
        admin.post("/v1/people", {"email": address(), "grants": [outside]}, refused="invalid")
    admin.post(path, {"admin_of": [south.scope]}, refused="invalid")
    admin.post(path, {"admin": True}, refused="forbidden")
    admin.post("/v1/people", {"email": address(), "grants": [north.grant], "admin": True}, refused="forbidden")
    admin.post("/v1/people", {"email": address()}, refused="invalid")
    admin.post(f"/v1/people/{admin.email}", {"admin_of": []}, refused="forbidden")

    changed = admin.post(path, {"grant": [f"{north.grant}/desk"], "admin_of": [north.scope]})
    assert (changed["grants"], changed["admin_of"]) == ([north.grant, f"{north.grant}/desk"], [north.scope])
    assert south.admin.post(path, {"admin_of": []})["grants"] == [south.grant]
    assert {person["email"] for person in both.get("/v1/people")["items"]} == {admin.email, both.email}
    gate.cli("people", "admin-of", both.email)
    both.get("/v1/people", refused="forbidden")
    assert south.scope not in str(admin.get("/v1/journal"))


def test_the_role_gives_nothing_else(gate, north):
    request = gate.agent.propose("cancel", {"appointment": unique()}, scope=north.scope)
    north.admin.read(request, refused="not_found")
    north.admin.approve(request, refused="not_found")
    north.admin.post("/v1/erasures", {"scope": north.scope}, refused="forbidden")
    for path in ("/metrics", "/v1/checkpoint"):
        north.admin.get(path, refused="forbidden")


@pytest.mark.both_databases
def test_their_agents_are_those_that_have_never_reached_outside(gate, north, south):
    own = gate.add_agent("--scope", f"{north.scope}/chat")
    hidden = [gate.add_agent(*flags) for flags in ([], ["--scope", south.scope])]
    for agent in hidden:
        gate.cli("agents", "change", agent.name, "--scope", north.scope)
    hidden.append(gate.add_agent("--scope", north.scope, "--scope", south.scope))
    for name in [agent.name for agent in hidden] + ["nobody"]:
        for verb in ("", "/rotate", "/remove"):
            north.admin.post(f"/v1/agents/{name}{verb}", {}, refused="not_found")
    assert [agent["name"] for agent in north.admin.get("/v1/agents")["items"]] == [own.name]

    # A name is free in each tenant, whoever else has it.
    added = [one.admin.post("/v1/agents", {"name": hidden[0].name, "scopes": [one.scope]}) for one in (north, south)]
    north.admin.post("/v1/agents", {"name": hidden[0].name, "scopes": [north.scope]}, refused="key_conflict")
    Caller(gate.url, added[0]["key"]).propose("cancel", {}, scope=south.scope, refused="forbidden")
    for field, value in [
        ("scopes", []),
        ("scopes", [south.scope]),
        ("actions", ["payroll"]),
        ("callbacks", [gate.url]),
    ]:
        for path, more in [("/v1/agents", {"name": "bot", "scopes": [north.scope]}), (f"/v1/agents/{own.name}", {})]:
            [flaw] = north.admin.post(path, more | {field: value}, refused="invalid")["errors"]
            assert flaw["field"].startswith(field)
    north.admin.post(f"/v1/agents/{own.name}/rotate", {})
    assert north.admin.call("POST", f"/v1/agents/{own.name}/remove").status_code == 204
    entries = [(entry["type"], entry["subject"]) for entry in north.admin.get("/v1/journal")["items"]]
    assert entries == [
        ("agent_removed", own.name),
        ("agent_rotated", own.name),
        ("agent_added", added[0]["name"]),
        ("agent_added", own.name),
        ("person_changed", north.admin.email),
    ]


def test_the_pages_keep_to_the_tenant(gate, north, south):
    browser, email = gate.sign_in(north.admin), address()
    people = browser.open(next(link for link in browser.open("/").links() if "/admin/" in link))
    assert "payroll" not in people.text + browser.open("/admin/agents").text
    assert "at least one permission" in people.form("Invite").submit(email=email).text
    refused = people.form("Invite").submit(email=email, permission="approve", scope=south.scope)
    assert (refused.status, refused.form("Invite").fields["email"]) == (422, email)
    assert "scope of your tenant" in refused.text
    invited = people.form("Invite").submit(email=email, permission="approve")
    assert "no email was sent" in invited.text
    assert "/sign-in/" not in invited.response.text

    page = browser.open(f"/admin/people/{email}").form("Give the role").submit(admin_of=north.scope)
    assert north.grant in page.text
    gone = page.form("Take away").submit().form("Revoke").submit()
    assert (gone.status, email in gone.text) == (200, False)
    assert browser.open("/admin/agents").form("Add").submit(name="bot").html.select_one("#key")
    assert f"+admin of {north.scope}" in browser.open("/admin/journal").text
