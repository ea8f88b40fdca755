"""What a tenant's administrator can stop in their own scope, and what they are not shown."""

import json

import pytest

from harness.api import http
from harness.names import unique
from harness.tenants import ALLOW, CLINICS, HIDDEN, Clinic, cancellation, delete


@pytest.fixture
def north(new_clinic, gate):
    clinic = new_clinic(actions={"cover": {"permission": "approve", "allow_delegation": True}})
    clinic.owner = gate.add_person(admin_of=clinic.scope)
    return clinic


def test_they_pause_and_resume_their_own_scope_and_cannot_lift_the_operator_s_pause(gate, admin, north, new_clinic):
    owner, south, own = north.owner, new_clinic(), {"scope": north.scope}
    for body in ({"all": True}, {"scope": south.scope}, {"action": "cancel"}):
        owner.post("/v1/pauses", body, refused="invalid")
    of_others, of_nobody = (
        owner.post("/v1/pauses", own | {"agent": name}, refused="invalid") for name in (gate.agent.name, "no")
    )
    assert of_others == of_nobody
    gate.add_management_key().post("/v1/pauses", own, refused="forbidden")

    browser = gate.sign_in(owner)
    browser.open("/admin/pauses").form("Pause everything").submit()
    held, free = (gate.agent.propose("cancel", cancellation(1), scope=one.scope) for one in (north, south))
    gate.agent.until(free, "sent")
    [theirs] = owner.get("/v1/pauses")["items"]
    assert (theirs["scope"], held["held"]["by"]) == (north.scope, owner.email)

    operators, elsewhere = admin.post("/v1/pauses", own), admin.post("/v1/pauses", {"scope": south.scope})
    assert [pause["id"] for pause in owner.get("/v1/pauses")["items"]] == [theirs["id"], operators["id"]]
    owner.post(f"/v1/pauses/{elsewhere['id']}/resume", {}, refused="not_found")
    owner.post(f"/v1/pauses/{operators['id']}/resume", {"reject_all": True}, refused="forbidden")
    assert "only they can end it" in browser.open(f"/admin/pauses/{operators['id']}").text
    for pause in (operators, elsewhere):
        assert admin.post(f"/v1/pauses/{pause['id']}/resume", {})["released"] == 0
    assert north.keys_seen() == []
    assert owner.post(f"/v1/pauses/{theirs['id']}/resume", {})["released"] == 1
    gate.agent.until(held, "sent")
    assert [entry["type"] for entry in owner.get("/v1/journal")["items"]][:4] == ["resumed"] * 2 + ["paused"] * 2


def test_a_per_tenant_destination_is_paused_for_one_tenant_or_for_all(new_gate, receiver):
    # A gate of its own, since any name is accepted while an open request uses it.
    gate = new_gate(ALLOW + CLINICS)
    admin = gate.add_person(admin=True)
    clinic = Clinic(admin, receiver)
    owner = gate.add_person(admin_of=clinic.scope)
    for person in (admin, owner):
        page = gate.sign_in(person).open("/admin/pauses")
        assert "booking" in page.text
        page.form("Pause what is chosen").submit(destination="booking")
    pauses = admin.get("/v1/pauses")["items"]
    assert [(one["destination"], one["scope"]) for one in pauses] == [("booking", None), ("booking", clinic.scope)]
    owner.post(f"/v1/pauses/{pauses[1]['id']}/resume", {})
    assert gate.agent.propose("cancel", cancellation(1), scope=clinic.scope)["held"]["id"] == pauses[0]["id"]


def test_the_pause_form_offers_a_tenant_its_own_destinations_and_no_other_s(gate, north, new_clinic):
    def add(clinic, name):
        destinations = {"booking": clinic.booking, name: {"type": "http", **clinic.booking}}
        clinic.save(destinations=destinations, actions={"note": {"permission": "approve", "send": {"via": name}}})

    add(north, "diary")
    add(new_clinic(), "ledger")
    page = gate.sign_in(north.owner).open("/admin/pauses")
    offered = [option["value"] for option in page.html.select("[name=destination] option")]
    assert offered == ["", "booking", "diary", "mail"]
    page.form("Pause what is chosen").submit(destination="diary")
    [pause] = north.owner.get("/v1/pauses")["items"]
    assert (pause["destination"], pause["scope"]) == ("diary", north.scope)
    north.owner.post(f"/v1/pauses/{pause['id']}/resume", {})


def test_a_pause_of_a_scope_in_which_nothing_is_known_says_so(gate, admin, north):
    typo = north.scope[:-1]
    assert "Check its spelling" in gate.cli("pause", "--scope", typo).stdout
    assert (
        "Check its spelling"
        in gate.sign_in(admin).open("/admin/pauses").form("Pause what is chosen").submit(scope=typo).text
    )
    assert "warning" not in admin.post("/v1/pauses", {"scope": north.scope})
    for scope in (typo, north.scope):
        gate.cli("resume", "--scope", scope)


def test_they_see_and_end_their_part_of_a_delegation(gate, north, new_clinic):
    south = new_clinic()
    grants = [f"approve@{north.scope}", f"approve@{south.scope}"]
    giver, stand_in = gate.add_person(*grants), gate.add_person(f"other@{north.scope}", f"other@{south.scope}")
    south.save(actions={"cover": {"permission": "approve", "allow_delegation": True}})
    ends = gate.agent.propose("cover", {}, scope=north.scope, expires_in=3600)["expires_at"]
    delegation = giver.post("/v1/delegations", {"stand_in": stand_in.email, "ends_at": ends})
    here, there = (gate.agent.propose("cover", {"n": 1}, scope=one.scope) for one in (north, south))
    assert [one["id"] for one in north.owner.get("/v1/delegations")["items"]] == [delegation["id"]]
    stranger = gate.add_person(admin_of=f"clinic/{unique()}")
    assert stranger.get("/v1/delegations")["items"] == []
    stranger.post(f"/v1/delegations/{delegation['id']}/revoke", {}, refused="not_found")

    assert stand_in.state(here) == "pending"
    [end] = [form for form in gate.sign_in(north.owner).open("/admin/stand-ins").forms() if "revoke" in form.action]
    assert giver.email not in end.submit().text
    stand_in.approve(here, refused="not_found")
    assert stand_in.approve(there)["state"] == "approved"


@pytest.mark.both_databases
def test_a_new_customer_in_an_old_scope_finds_nothing_of_the_earlier_one(gate, admin, north, new_clinic):
    above = gate.add_person(admin_of="clinic")
    staff = gate.add_person(f"approve@{north.scope}")
    assert staff.email in str(north.owner.get("/v1/journal"))
    delete(admin, north.scope)
    gate.cli("people", "remove", staff.email)
    new_clinic(north.scope)
    owner = gate.add_person(admin_of=north.scope)
    entries = owner.get("/v1/journal")["items"]
    assert [(entry["type"], entry["subject"]) for entry in entries] == [
        ("person_changed", owner.email),
        ("tenant_added", north.scope),
    ]
    assert staff.email in str(above.get("/v1/journal"))


def test_a_form_that_is_refused_does_not_show_the_secret_that_was_typed(gate, north):
    page, secret = gate.sign_in(north.owner).open("/admin/tenants"), unique("s3cret-")

    def booking(page, label="Save"):
        return next(form for form in page.forms(label) if form.fields.get("name") == "booking")

    table = json.dumps({"type": "http", "url": "https://crm.example.com", "headers": {"X-Key": secret}, "tiemout": 1})
    refusals = [
        booking(page).submit(**{"key.url": f"ftp://user:{secret}@example.com", "key.headers.Authorization": secret}),
        page.form("Add").submit(group="destinations", name="crm", json=table),
        page.form("Add").submit(group="channels", name="crm", json=table[:-1]),
    ]
    assert [(refused.status, secret in refused.response.text) for refused in refusals] == [(422, False)] * 3
    assert "https://crm.example.com" in refusals[1].form("Add").fields["json"]
    # Sent again as it came back, the form does not keep the old secret as if it were the new one.
    assert booking(refusals[0]).fields["key.headers.Authorization"].startswith(HIDDEN)
    assert booking(refusals[0]).submit(**{"key.url": north.booking["url"]}).status == 422


def test_an_mcp_client_that_listens_hears_of_its_tenant_s_new_action(gate, north):
    agent = gate.add_agent("--scope", north.scope)
    headers = {"Authorization": f"Bearer {agent.token}", "Accept": "text/event-stream"}
    with http.stream("GET", f"{gate.url}/mcp", headers=headers) as stream:
        north.save(actions={"brand_new": {"permission": "approve"}})
        # A stream with no news has only its keep-alives, and a blank line after each.
        lines = zip(range(8), stream.iter_lines(), strict=False)
        assert any("tools/list_changed" in line for _, line in lines)


def test_a_replay_counts_for_each_tenant_and_says_what_standing_approvals_let_through(gate, new_clinic):
    name = unique("again_")
    action = {"permission": "approve", "fields": {"n": {"type": "integer"}}, "standing": {"same": []}}
    north, south = (new_clinic(actions={name: action}) for _ in range(2))
    gate.reviewer.approve(gate.agent.propose(name, {"n": 1}, scope=north.scope), standing={"for": 3600})
    assert gate.agent.propose(name, {"n": 2}, scope=north.scope)["state"] == "approved"
    gate.reviewer.reject(gate.agent.propose(name, {"n": 3}, scope=south.scope))
    south.save(actions={name: action | {"rules": [{"when": "n < 5", "then": "approve"}]}})

    report = gate.cli_json("check", "--replay", "1d", "--action", name)
    figures = ("requests", "approved_by_rule", "by_standing_approval")
    assert {scope: [counts[one] for one in figures] for scope, counts in report["tenants"].items()} == {
        north.scope: [2, 0, 1],
        south.scope: [1, 1, 0],
    }
    assert [one["tenant"] for one in report["disagreements"]] == [south.scope]
    printed = gate.cli("check", "--replay", "1d", "--action", name).stdout
    assert "standing approvals let through 1." in printed
    assert f"{south.scope}: requests 1, approved 1, rejected 0, reviews saved 1, against a person's word 1" in printed
