"""With `admin_approvals = 2`, what widens access is a request that another administrator decides."""

import re
from functools import cache
from types import SimpleNamespace

import pytest

from harness.api import Caller, body_of
from harness.browser import Browser
from harness.database import everything_in
from harness.hosted import Hosted
from harness.names import unique
from harness.tenants import ALLOW, CLINICS, HIDDEN, cancellation, delete, put
from harness.waiting import at_once, eventually

TWO = "admin_approvals = 2"
ACTIONS = """
[actions.note]
permission = "approve"
[actions.gift]
permission = "approve"
scope = "shop/{{ shop }}"
rules = [{ when = "amount < vars.threshold", then = "approve" }]
"""


@pytest.fixture
def gate(shared_gate, mailpit):
    mail = f'[identity.email]\nurl = "{mailpit.url}"\nfrom = "visto@example.com"\n'
    return shared_gate(ALLOW + CLINICS + ACTIONS + mail, server=TWO)


@cache
def team_of(gate):
    return SimpleNamespace(ana=gate.add_person(admin=True), ben=gate.add_person(admin=True))


@pytest.fixture
def ana(gate):
    return team_of(gate).ana


@pytest.fixture
def ben(gate):
    return team_of(gate).ben


@pytest.fixture
def ask(ben):
    """Makes a call that must wait, and gives its request as Ben sees it."""

    def ask(caller, path, body=None, method="POST"):
        problem = body_of(caller.call(method, path, body), "awaiting_approval")
        assert problem["request"] in problem["detail"]
        return ben.read({"id": problem["request"]})

    return ask


def decided(admin, request, state="sent"):
    admin.approve(request)
    return admin.until(request, state)


def address():
    return f"{unique()}@example.com"


def listed(admin, kind, name):
    items = admin.get(f"/v1/{kind}")["items"]
    return next((one for one in items if one.get("email", one.get("name")) == name), None)


def journal(admin, subject):
    return [entry for entry in admin.get("/v1/journal")["items"] if entry["subject"] == subject]


def works(gate, key, path="/v1/actions"):
    return Caller(gate.url, key).call("GET", path).status_code == 200


@pytest.mark.both_databases
def test_a_mixed_change_takes_at_once_and_gives_once_another_administrator_approves(gate, ana, ben, ask):
    person = gate.add_person("approve", "finance")
    path, body = (
        f"/v1/people/{person.email}",
        {"grant": ["audit", "approve@north"], "revoke": ["approve"], "admin": True},
    )
    request = ask(ana, path, body)
    assert listed(ana, "people", person.email)["grants"] == ["finance", "approve@north"]
    assert request["title"] == f"Make {person.email} an administrator"
    assert request["content"] == {"change": "grant", "person": person.email, "admin": True, "grants": ["audit"]}
    assert {one["id"] for one in at_once(*[lambda: ask(ana, path, body)] * 4)} == {request["id"]}
    assert request["id"] in [one["id"] for one in ben.list(state="pending")]

    ana.approve(request, refused="forbidden")
    person.approve(request, refused="not_found")
    gate.agent.approve(request, refused="forbidden")
    ben.approve(request, content=request["content"] | {"grants": ["approve"]}, refused="invalid")
    gate.agent.propose(request["action"], request["content"], refused="invalid")
    ana.post(path, {"grant": ["@admin"]}, refused="invalid")
    assert not listed(ana, "people", person.email)["admin"]

    at_once(*[lambda: ben.approve(request)] * 4)
    assert ben.until(request, "sent")["delivery"]["attempts"] == 1
    assert ana.post(path, body)["grants"] == ["finance", "approve@north", "audit"]
    given = journal(ana, person.email)[0]
    assert given["actor"] == ana.email
    assert given["details"] == ["+audit", "+admin", f"approved by {ben.email}", request["id"]]

    # Taking away never waits, and the old approval gives nothing back.
    assert not ana.post(path, {"admin": False, "revoke": ["audit"]})["admin"]
    again = ask(ana, path, body)
    ben.reject(again, comment="Not yet")
    assert "Not yet" in ana.post(path, body, refused="forbidden")["detail"]
    assert ana.call("POST", f"{path}/remove").status_code == 204
    assert ana.post("/v1/erasures", {"reference": person.email})["erased"] == 2
    assert ben.read(request)["content"] == {}
    assert ben.get(f"/v1/requests/{request['id']}/receipt")
    gate.cli("audit", "verify")


def test_nothing_is_done_if_the_asker_the_approver_or_the_person_is_no_longer_the_same(gate, ana, ben, ask):
    person, third = gate.add_person(), gate.add_person(admin=True)
    path = f"/v1/people/{person.email}"
    of_third, by_third = ask(third, path, {"grant": ["one"]}), ask(ana, path, {"grant": ["two"]})
    pause = ana.post("/v1/pauses", {"all": True})
    assert third.approve(by_third)["held"]
    ana.post(f"/v1/people/{third.email}", {"admin": False})
    ana.post(f"/v1/pauses/{pause['id']}/resume", {})
    assert "no longer an administrator" in ben.until(by_third, "failed")["delivery"]["error"]
    assert "lost their role" in decided(ben, of_third, "failed")["delivery"]["error"]
    assert listed(ana, "people", person.email)["grants"] == []

    request = ask(ana, path, {"grant": ["three"]})
    gate.cli("people", "remove", person.email)
    gate.cli("people", "add", person.email)
    assert "has changed since" in decided(ben, request, "failed")["delivery"]["error"]
    assert listed(ana, "people", person.email)["grants"] == []


def test_an_invitation_reaches_only_the_invited(gate, ana, ben, ask, mailpit):
    email = address()
    ana.post("/v1/people", {"email": ana.email.replace("@", "+2@"), "admin": True}, refused="forbidden")
    ana.post("/v1/people", {"email": ben.email}, refused="key_conflict")
    request = ask(ana, "/v1/people", {"email": email, "grants": ["approve"]})
    assert (listed(ana, "people", email), mailpit.received(email)) == (None, [])
    done = decided(ben, request)
    [mail] = mailpit.wait_for(email)
    [link] = re.findall(r"http\S+/sign-in/\S+", mail.get_body().get_content())
    assert link.rsplit("_", 1)[1] not in str([done, ben.events(done), everything_in(gate.database)])
    assert email in Browser(gate.url).open(link).form().submit().text


@pytest.mark.both_databases
def test_a_new_key_goes_once_to_whoever_asked(gate, ana, ben, ask):
    name = unique("bot-")
    body, rotate = {"name": name, "actions": ["note"]}, f"/v1/agents/{name}/rotate"
    request = ask(ana, "/v1/agents", body)
    assert (request["content"]["all_scopes"], listed(ana, "agents", name)) == (True, None)
    decided(ben, request)
    ben.post("/v1/agents", body, refused="key_conflict")
    answers = at_once(*[lambda: ana.call("POST", "/v1/agents", body)] * 4)
    [key] = [answer.json()["key"] for answer in answers if answer.status_code == 201]
    assert works(gate, key)
    assert key.rsplit("_", 1)[1] not in everything_in(gate.database)

    # With an overlap the old key goes on. Without one it ends at once, though the new one waits.
    gentle = ask(ana, rotate, {"overlap": 3600})
    decided(ben, gentle)
    second = ana.post(rotate, {"overlap": 3600})["key"]
    assert [works(gate, key), works(gate, second)] == [True, True]
    after_a_leak = ask(ben, rotate, {})
    assert [works(gate, key), works(gate, second)] == [False, False]
    decided(ana, after_a_leak)
    assert works(gate, ben.post(rotate, {})["key"])


def test_an_agent_loses_at_once_what_its_new_limits_leave_out(gate, ana, ben, ask):
    agent = gate.add_agent("--scope", "north", "--scope", "south")
    path = f"/v1/agents/{agent.name}"
    assert ana.post(path, {"actions": ["note"], "scopes": ["north/lab", "south"]})["actions"] == ["note"]
    wider = ask(ana, path, {"scopes": ["north"], "callbacks": ["https://bot.example.com/"]})
    assert listed(ana, "agents", agent.name) == {
        "name": agent.name,
        "actions": ["note"],
        "scopes": ["north/lab"],
        "callbacks": [],
    }

    # Nothing is left of its scopes, which must not come to mean all of them.
    moved = ask(ana, path, {"scopes": ["east"]})
    assert ask(ana, path, {"scopes": ["east"]})["id"] == moved["id"]
    for scope in ("north/lab", "east"):
        agent.propose("note", {}, scope=scope, refused="forbidden")
    decided(ben, wider, "failed")
    decided(ben, moved)
    agent.propose("note", {}, scope="east")
    assert ask(ana, path, {"actions": []})["content"]["all_actions"]


@pytest.mark.both_databases
def test_a_tenant_s_settings_wait_with_their_secrets_hidden(gate, ana, ben, ask, receiver):
    scope, product, place = f"clinic/{unique()}", gate.add_management_key(), f"/{unique()}/"
    path, keys = f"/v1/tenants/{scope}", [unique("first-"), unique("second-"), unique("third-")]
    first, second, third = ({"booking": {"url": receiver.url + place, "headers": {"X-Key": key}}} for key in keys)
    settings = {"label": "North", "destinations": first, "actions": {"step": {"permission": "approve"}}}
    request = ask(product, path, settings, "PUT")
    assert request["content"]["new_secrets"] == ["destinations.booking.headers.X-Key"]
    assert HIDDEN in request["content"]["after"]
    product.get(path, refused="not_found")
    decided(ben, request)
    assert put(product, scope, settings)["label"] == "North"

    owner = gate.add_person(admin_of=scope)
    replaced = ask(owner, path, {"label": "Renamed", "destinations": second}, "PUT")
    rival = ask(owner, path, {"label": "Renamed", "destinations": third}, "PUT")
    higher = ask(owner, path, {"label": "Renamed", "destinations": first, "vars": {"threshold": 90}}, "PUT")
    assert [owner.get(path)[part] for part in ("label", "actions", "vars")] == ["Renamed", {}, {}]
    assert [key for key in keys if key in everything_in(gate.database)] == []
    owner.approve(replaced, refused="not_found")
    assert gate.agent.propose("cancel", cancellation(50), scope=scope)["state"] == "pending"

    decided(ben, replaced)
    decided(ben, rival, "failed")
    decided(ana, higher)
    gate.agent.until(gate.agent.propose("cancel", cancellation(50), scope=scope), "sent")
    assert [call.headers["X-Key"] for call in receiver.received(place)] == [keys[1]]
    back = ask(owner, path, {"label": "Renamed", "destinations": second}, "PUT")
    assert "90" in back["content"]["before"]
    delete(product, scope)
    assert gate.database.sql("SELECT request FROM held_settings WHERE scope = ?", scope) == []
    decided(ben, back, "failed")


def test_a_change_to_a_tenant_s_action_or_its_rules_waits(gate, ana, ben, ask):
    scope, step = f"clinic/{unique()}", {"permission": "approve"}
    path, lenient = f"/v1/tenants/{scope}", step | {"rules": [{"when": "true", "then": "approve"}]}

    def state():
        return gate.agent.propose("step", {"n": unique()}, scope=scope)["state"]

    decided(ben, ask(ana, path, {"actions": {"step": step}}, "PUT"))
    ben.reject(ask(ana, path, {"actions": {"step": {"permission": "other"}}}, "PUT"))
    ben.reject(ask(ana, path, {"actions": {"step": step, "second": step}}, "PUT"))
    request = ask(ana, path, {"actions": {"step": lenient}}, "PUT")
    ana.approve(request, refused="forbidden")
    assert (ana.get(path)["actions"], state()) == ({"step": step}, "pending")
    decided(ben, request)
    assert (ana.get(path)["actions"], state()) == ({"step": lenient}, "approved")


def test_making_someone_a_tenant_s_administrator_waits_and_taking_it_away_does_not(gate, ana, ben, ask):
    scope, person, invited = f"clinic/{unique()}", gate.add_person(), address()
    path, tenant = f"/v1/people/{person.email}", f"/v1/tenants/{scope}"
    decided(ben, ask(ana, tenant, {}, "PUT"))
    ask(ana, "/v1/people", {"email": invited, "admin_of": [scope]})
    assert listed(ana, "people", invited) is None
    request = ask(ana, path, {"admin_of": [scope]})
    ana.approve(request, refused="forbidden")
    person.get(tenant, refused="forbidden")
    decided(ben, request)
    assert person.get(tenant)["scope"] == scope
    ana.post(path, {"admin_of": []})
    person.get(tenant, refused="forbidden")


def test_deleting_a_tenant_waits_only_where_rules_would_then_approve_more(gate, ana, ben, ask):
    shop = unique()
    path, strict = (
        f"/v1/tenants/shop/{shop}",
        {"vars": {"threshold": 0}, "actions": {"step": {"permission": "approve"}}},
    )
    decided(ben, ask(ana, path, strict, "PUT"))
    waiting = gate.agent.propose("gift", {"shop": shop, "amount": 5})
    request = ask(ana, path, None, "DELETE")
    assert (gate.agent.state(waiting), ana.get(path)["actions"]) == ("withdrawn", {})
    assert gate.agent.propose("gift", {"shop": shop, "amount": 6})["state"] == "pending"
    decided(ben, request)
    assert gate.agent.propose("gift", {"shop": shop, "amount": 7})["state"] == "approved"


def test_a_tenant_s_administrator_asks_alike_for_anyone_and_collects_their_own_key(gate, ana, ben, ask):
    scope = f"clinic/{unique()}"
    owner, grant = gate.add_person(admin_of=scope), f"approve@{scope}"
    for email in (gate.reviewer.email, address()):
        decided(ben, ask(owner, "/v1/people", {"email": email, "grants": [grant]}))
        assert listed(owner, "people", email)["grants"] == [grant]
    body = {"name": "bot", "scopes": [scope]}
    request = ask(owner, "/v1/agents", body)
    decided(ana, request)
    assert owner.post("/v1/agents", body)["name"] == request["content"]["agent"]
    assert "Add the agent bot." in gate.sign_in(owner).open("/admin/approvals").text


def test_the_pages_ask_decide_and_hand_over_a_management_key_whose_holder_cannot_approve(gate, ana, ben, ask):
    anas, bens, name = gate.sign_in(ana), gate.sign_in(ben), unique("key-")
    anas.client.headers["Accept-Language"] = "es"
    [add] = [form for form in anas.open("/admin/keys").forms() if form.action.endswith("/admin/keys")]
    page = add.submit(name=name)
    assert "aún no está en vigor" in page.text
    link = page.html.find("a", string=f"Añadir la clave de gestión {name}")["href"]
    assert anas.open(link).forms("Aprobar") == []
    assert link in bens.open("/").response.text
    card = bens.open(link)
    assert "Visto makes this change" in card.text
    assert (card.html.select(".warning"), "[[" in card.text + page.text) == ([], False)
    card.form("Approve").submit()
    ben.until({"id": link.split("/")[-1]}, "sent")
    for browser, words in [(bens, ["Done", "Change of access"]), (anas, ["Hecha", "Cambio de acceso"])]:
        made = browser.open(link).html
        assert (made.select_one(".request .state").text, words[1] in made.select_one(".about").text) == (words[0], True)

    collect = anas.open("/admin/approvals").form("Obtener la clave")
    theirs = {"csrf": card.form("Approve").fields["csrf"], "do": "collect"}
    assert bens.client.post(collect.action, data=theirs).status_code == 404
    key = collect.submit().html.select_one("#key").text
    assert collect.submit(once=None).status == 404

    request = ask(Caller(gate.url, key), f"/v1/people/{ana.email}", {"grant": ["approve"]})
    ana.approve(request, refused="forbidden")
    [rotate] = [
        form for form in bens.open("/admin/keys").forms() if name in form.action and form.fields["do"] == "rotate"
    ]
    page = rotate.submit()
    assert not works(gate, key, "/v1/people")
    assert "lost their role or their key" in decided(ben, request, "failed")["delivery"]["error"]
    assert page.form("Withdraw").submit().forms("Withdraw") == []


def test_an_mcp_client_is_allowed_once_for_each_approval(gate, ana, ben):
    browser, client = gate.sign_in(ana), Hosted(gate)
    browser.client.follow_redirects = False

    def asked():
        page = browser.open(client.address()).form("Allow").submit(agent=gate.agent.name)
        return ben.read({"id": page.response.headers["location"].removeprefix("/admin/approvals?asked=")})

    request = asked()
    assert (request["content"]["origin"], ana.get("/v1/clients")["items"]) == ("https://client.example", [])
    decided(ben, request)
    assert client.works(client.connect(browser, gate.agent))
    assert asked()["state"] == "pending"


@pytest.mark.only("sqlite")
def test_a_lone_administrator_is_led_to_the_command_line_and_a_crash_repeats_no_change(new_gate):
    gate = new_gate("", server=TWO)
    ana = gate.add_person(admin=True)
    problem = ana.post("/v1/people", {"email": (email := address()), "grants": ["one"]}, refused="awaiting_approval")
    assert "visto people add EMAIL --admin" in problem["detail"]
    assert "no other administrator" in gate.sign_in(ana).open("/admin/approvals").text
    ben = gate.add_person(admin=True)
    assert "no mail went out" in decided(ben, ben.read({"id": problem["request"]}))["delivery"]["response"]
    assert ana.post(f"/v1/people/{email}/invitation", {}) == {"email": email, "url": None, "undelivered": True}

    # The server dies between the change and the record of its result.
    problem = ana.post(f"/v1/people/{email}", {"grant": ["two"]}, refused="awaiting_approval")
    request = ben.read({"id": problem["request"]})
    gate.database.sql(
        "CREATE TRIGGER stuck BEFORE UPDATE ON requests WHEN new.state = 'sent' AND old.state = 'sending' "
        "BEGIN SELECT RAISE(ABORT, 'stuck'); END"
    )
    ben.approve(request)
    eventually(lambda: "two" in listed(ana, "people", email)["grants"])
    gate.kill().database.sql("DROP TRIGGER stuck")
    gate.cli("people", "revoke", email, "two")
    gate.start()
    assert ben.until(request, "sent")["delivery"]["attempts"] > 1
    assert listed(ana, "people", email)["grants"] == ["one"]

    for line, words in [("admin_approvals = 3", "must be 1 or 2"), ('admin_notify = ["ops"]', "not a channel")]:
        gate.server = line
        assert words in gate.configure().cli("check", fails=True).stderr
