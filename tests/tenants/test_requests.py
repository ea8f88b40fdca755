"""A request goes by its own tenant's settings, and by no other's."""

import threading

import pytest

from harness.names import unique
from harness.receiver import Answer
from harness.tenants import ALLOW, CLINICS, Clinic, cancellation, delete, put
from harness.waiting import eventually


@pytest.mark.both_databases
def test_the_nearest_tenant_gives_the_credential_and_the_values(gate, admin, new_clinic):
    north, south = new_clinic(vars={"threshold": 60}), new_clinic()
    lab = new_clinic(f"{north.scope}/lab")
    gate.agent.until(gate.agent.propose("cancel", cancellation(), scope=f"{north.scope}/a/b/c/d/e"), "sent")
    for clinic in (south, lab):
        request = gate.agent.propose("cancel", cancellation(), scope=clinic.scope)
        assert request["state"] == "pending"
        gate.agent.until(gate.reviewer.approve(request), "sent")
    for clinic in (north, south, lab):
        assert clinic.keys_seen() == [clinic.key]
    assert lab.receiver.received(lab.path)[0].headers["Api-Version"] == "2"

    put(admin, lab.scope, {})
    for scope in (None, "nobody", north.scope + "x", lab.scope):
        problem = gate.agent.propose("cancel", cancellation(1), scope=scope, refused="invalid")
        assert problem["errors"][0]["field"] == "scope"

    # Where the action sets the scope, what the agent says picks nothing.
    request = gate.agent.propose("by_content", {"clinic": south.scope.split("/")[1]}, scope=north.scope)
    gate.agent.until(gate.reviewer.approve(request), "sent")
    assert (len(north.keys_seen()), south.keys_seen()) == (1, [south.key] * 2)


def test_what_waits_takes_a_new_key_but_no_new_address_or_tenant(gate, new_clinic):
    clinic = new_clinic()
    kept, moved = (gate.agent.propose("cancel", cancellation(), scope=clinic.scope) for _ in "12")
    below = gate.agent.propose("cancel", cancellation(), scope=f"{clinic.scope}/lab")
    clinic.key = "Bearer a-new-key"
    clinic.save()
    gate.agent.until(gate.reviewer.approve(kept), "sent")
    put(clinic.admin, f"{clinic.scope}/lab", {"destinations": {"booking": clinic.booking}})
    gate.agent.until(gate.reviewer.approve(below), "failed")
    clinic.save(destinations={"booking": clinic.booking | {"url": clinic.booking["url"] + "v2"}})
    gate.agent.until(gate.reviewer.approve(moved), "failed")
    assert clinic.keys_seen() == ["Bearer a-new-key"]


def test_a_key_that_is_replaced_during_the_recheck_of_facts_is_not_sent_with(gate, new_clinic, receiver):
    facts = {"visit": {"via": "booking", "path": "/visit", "fields": {"fee": {"from": "/fee", "type": "number"}}}}
    actions = {"own": {"permission": "approve", "facts": facts, "send": {"via": "booking", "path": "/cancel"}}}
    clinic, release = new_clinic(actions=actions), threading.Event()
    receiver.script(f"{clinic.path}visit", Answer(200, {"fee": 30}), Answer(200, {"fee": 30}, after=release))
    request = gate.reviewer.approve(gate.agent.propose("own", {}, scope=clinic.scope))
    eventually(lambda: len(receiver.received(f"{clinic.path}visit")) == 2)
    clinic.key = "Bearer a-new-key"
    clinic.save(actions=actions)
    release.set()
    gate.agent.until(request, "sent")
    assert [call.headers["Authorization"] for call in receiver.received(f"{clinic.path}cancel")] == [clinic.key]


def test_each_tenant_has_its_own_sender(gate, new_clinic, mailpit):
    to = f"{unique()}@example.com"
    clinic = new_clinic(destinations={"mail": {"url": mailpit.url, "from": "north@example.com"}})
    request = gate.agent.propose("write", {"to": to}, scope=clinic.scope)
    assert request["message"]["from"] == "north@example.com"
    gate.agent.until(gate.reviewer.approve(request), "sent")
    assert len(mailpit.received(to)) == 1


def test_a_tenants_own_action_exists_for_that_tenant_alone(gate, new_clinic):
    schema = {"type": "object", "properties": {"to": {"type": "string"}}, "additionalProperties": False}
    node = {"permission": "approve", "schema": schema, "send": {"via": "booking", "json": {"price": 2.5}}}
    roaming = {"permission": "approve", "scope": "clinic/{{ clinic }}"}
    north, south = new_clinic(actions={"node": node, "roaming": roaming}), new_clinic()
    request = gate.agent.propose("node", {}, scope=north.scope)
    gate.agent.until(gate.reviewer.approve(request), "sent")
    assert north.receiver.received(north.path)[0].body == b'{"price":2.5}'
    gate.agent.propose("node", {"other": 1}, scope=north.scope, refused="invalid")
    gate.agent.propose("roaming", {"clinic": south.scope.split("/")[1]}, scope=north.scope, refused="invalid")

    wide = new_clinic(actions={"wide": {"permission": "approve", "title": "{{ (text * 5000000) | length }}"}})
    assert "too often" in gate.agent.propose("wide", {"text": "a"}, scope=wide.scope, refused="invalid")["detail"]

    def names(caller, **query):
        return {action["name"] for action in caller.get("/v1/actions", **query)["items"]}

    own, other = (gate.add_agent("--scope", clinic.scope) for clinic in (north, south))
    assert names(own) - names(other) == names(gate.agent, scope=north.scope) - names(gate.agent) == {"node", "roaming"}
    assert names(other, scope=north.scope) == names(other)
    unknown = other.propose("nothing", {}, scope=south.scope, refused="invalid")
    assert [other.propose("node", {}, scope=one.scope, refused="invalid") for one in (north, south)] == [unknown] * 2
    other.propose("cancel", cancellation(), scope=north.scope, refused="forbidden")


@pytest.mark.both_databases
def test_budgets_are_each_tenants_own_unless_they_say_otherwise(gate, new_clinic):
    def own(when):
        rule = {"when": when, "then": "approve", "budget": {"sum": "amount", "max": 15, "per": "1h"}}
        return {"actions": {"own": {"permission": "approve", "rules": [rule]}}}

    def is_approved(action, clinic):
        request = gate.agent.propose(action, {"amount": 10, "n": unique()}, scope=f"{clinic.scope}/{unique()}")
        return request["state"] != "pending"

    north, south = new_clinic(**own("amount < 20")), new_clinic(**own("amount < 20"))
    for action in ("refund", "own"):
        assert [is_approved(action, clinic) for clinic in (north, north, south, south)] == [True, False, True, False]
    assert [is_approved("gift", clinic) for clinic in (north, south)] == [True, False]
    # An edit forgets nothing, and passes nothing on to another tenant.
    north.save(**own("amount < 30"))
    assert [is_approved("own", clinic) for clinic in (north, new_clinic(**own("amount < 30")))] == [False, True]


def test_one_tenants_flood_and_hanging_receiver_delay_no_other(new_gate, receiver):
    gate = new_gate(
        "[limits]\nrequests_per_minute = 4\n" + ALLOW + CLINICS.replace("per_tenant", "concurrency = 1\nper_tenant")
    )
    admin, release = gate.add_person(admin=True), threading.Event()
    north, south = Clinic(admin, receiver), Clinic(admin, receiver)
    receiver.script(north.path, Answer(after=release))
    hanging = [gate.agent.propose("cancel", cancellation(1), scope=f"{north.scope}/{n}") for n in range(4)]
    gate.agent.propose("cancel", cancellation(1), scope=north.scope, refused="rate_limited")
    receiver.wait_for(north.path)
    gate.agent.until(gate.agent.propose("cancel", cancellation(1), scope=south.scope), "sent")
    assert len(north.keys_seen()) == 1
    release.set()
    for request in hanging:
        gate.agent.until(request, "sent")


@pytest.mark.both_databases
def test_deleting_withdraws_what_is_open_and_nothing_passes_to_another(gate, admin, new_clinic):
    above = new_clinic()
    older = gate.agent.propose("refund", {"amount": 50}, scope=f"{above.scope}/north")
    north = new_clinic(f"{above.scope}/north")
    lab = new_clinic(f"{north.scope}/lab")
    north.receiver.script(north.path, Answer(429, headers={"Retry-After": "600"}), 400)
    retrying = gate.agent.propose("cancel", cancellation(1), scope=north.scope)
    eventually(lambda: "attempt_failed" in str(gate.agent.events(retrying)))
    failed = gate.agent.until(gate.agent.propose("cancel", cancellation(1), scope=north.scope), "failed")
    own, *others = (gate.agent.propose("cancel", cancellation(), scope=one.scope) for one in (north, above, lab))
    draft = gate.agent.propose("cancel", {"fee": 1}, scope=north.scope)

    delete(admin, north.scope)
    assert {request["state"] for request in gate.agent.list(scope=north.scope) if request["scope"] == north.scope} == {
        "withdrawn",
        "failed",
    }
    assert [gate.agent.state(request) for request in (older, retrying, own, draft)] == ["withdrawn"] * 4
    assert [gate.agent.state(request) for request in others] == ["pending"] * 2
    gate.agent.revise(failed, cancellation(1), expires_in=60, refused="wrong_state")
    assert gate.database.sql("SELECT 1 FROM tenants WHERE scope = ?", north.scope) == []
    assert "its tenant was deleted" in gate.sign_in(gate.reviewer).open(f"/requests/{own['id']}").html.text
    assert above.keys_seen() == []


@pytest.mark.both_databases
def test_a_tenants_own_action_keeps_its_requests_for_as_long_as_it_says(gate, new_clinic):
    north, south = (new_clinic(actions={"node": {"permission": "approve"} | more}) for more in ({"retain": "0s"}, {}))
    kept, erased = (gate.agent.withdraw(gate.agent.propose("node", {"a": 1}, scope=c.scope)) for c in (south, north))
    eventually(lambda: gate.agent.read(erased)["erased_at"])
    assert gate.agent.read(kept)["content"] == {"a": 1}


@pytest.mark.only("postgres")
def test_a_change_is_in_force_on_every_node_when_the_call_returns(gate, new_gate, new_clinic):
    other = new_gate(gate.config, database=gate.database, start=False)
    other.key_file = gate.key_file
    other.configure().start()
    agent, reviewer, clinic, keys = gate.agent.at(other), gate.reviewer.at(other), new_clinic(), []
    for number in range(5):
        clinic.save(vars={"threshold": 10})
        request = agent.propose("cancel", cancellation(15), scope=clinic.scope)
        assert request["state"] == "pending"
        clinic.key = f"Bearer key-{number}"
        clinic.save(actions={f"node{number}": {"permission": "approve"}})
        agent.until(reviewer.approve(request), "sent")
        agent.propose(f"node{number}", {}, scope=clinic.scope)
        keys.append(clinic.key)
    assert clinic.keys_seen() == keys
    delete(clinic.admin, clinic.scope)
    agent.propose("cancel", cancellation(15), scope=clinic.scope, refused="invalid")


def test_facts_come_from_the_tenant_and_never_from_one_that_takes_over_the_scope(gate, new_clinic, receiver, tmp_path):
    facts = {"visit": {"via": "booking", "path": "/visit", "fields": {"fee": {"from": "/fee", "type": "number"}}}}
    own = {"permission": "approve", "facts": facts}
    south = new_clinic(actions={"own": own})
    receiver.script(south.path, Answer(200, {"fee": 30}))
    (content := tmp_path / "content.json").write_text("{}")
    assert "30" in gate.cli("check", "--action", "own", "--content", content, "--scope", south.scope).stdout

    request = gate.agent.propose("own", {}, scope=f"{south.scope}/lab")
    lab = new_clinic(f"{south.scope}/lab", actions={"own": own})
    gate.reviewer.approve(request)
    gate.agent.call("POST", f"/v1/requests/{request['id']}/claim", {"digest": request["digest"], "claim_id": "one"})
    assert "another tenant" in gate.agent.until(request, "failed")["delivery"]["error"]
    assert lab.keys_seen() == []
