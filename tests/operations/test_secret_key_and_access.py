"""What replacing the secret key does to people's ways in, and to changes that wait for a second administrator."""

from datetime import UTC, datetime, timedelta

import pytest

from cards.relay import Relay
from cards.support import NOTIFY, UNLIMITED
from harness.api import Person
from harness.keys import key_of, kill_rotation_at, record_under, rotate
from harness.names import unique
from harness.passkeys import ON_LOCALHOST, Holder, answers, by_name, sign_in_form
from harness.tenants import ALLOW, CLINICS, cancellation
from harness.waiting import eventually

pytestmark = pytest.mark.both_databases
NOTE = f'[actions.note]\npermission = "approve"\nallow_delegation = true\n{NOTIFY}'


@pytest.fixture
def relay(receiver):
    return Relay(receiver)


@pytest.fixture
def gate(new_gate, relay):
    config = ALLOW + CLINICS + NOTE + relay.channel(UNLIMITED)
    return by_name(new_gate(config, server=f"{ON_LOCALHOST}\nadmin_approvals = 2"))


def asked(admin, method, path, body):
    answer = admin.call(method, path, body)
    assert answer.status_code == 202, answer.text
    return {"id": answer.json()["request"]}


def decided(admin, request):
    return admin.until(admin.approve(admin.read(request)), "sent")


def signs_in(gate, key):
    form = sign_in_form(gate)
    return form.submit(**answers(form, key)).status == 200


def stand_in_for(gate, giver):
    stand_in, ends_at = gate.add_person(), (datetime.now(UTC) + timedelta(1)).isoformat()
    giver.post("/v1/delegations", {"stand_in": stand_in.email, "ends_at": ends_at})
    return stand_in


def with_new_token(gate, person):
    return Person(gate.url, person.email, gate.cli_json("people", "token", person.email)["token"])


def test_a_waiting_change_outlasts_a_rotation_and_an_erasure_and_people_keep_their_ways_in(gate, relay, receiver):
    ana, ben, scope, secret = gate.add_person(admin=True), gate.add_person(admin=True), unique("clinic-"), unique()
    carl = Holder(gate, relay.person(gate, "approve"), confirmed=False)
    stand_in, note = stand_in_for(gate, carl.person), gate.agent.propose("note", {})
    booking = {"url": f"{receiver.url}/{scope}", "headers": {"X-Key": secret}}
    tenant = asked(ana, "PUT", f"/v1/tenants/{scope}", {"destinations": {"booking": booking}})
    passkey = asked(ana, "POST", f"/v1/people/{carl.email}/passkeys/{carl.key.id}/confirm", {})
    decided(ben, asked(ana, "POST", "/v1/agents", {"name": "bot"}))

    assert rotate(gate)["altered"] == 0
    for reference in [scope, carl.email]:
        erasure = ana.post("/v1/erasures", {"reference": reference})
        assert (erasure["erased"], erasure["open"]) == (0, 1)
    gate.stop().start()

    assert asked(ana, "PUT", f"/v1/tenants/{scope}", {"destinations": {"booking": booking}}) == tenant
    decided(ben, tenant)
    gate.agent.until(gate.agent.propose("cancel", cancellation(1), scope=scope), "sent")
    assert [call.headers["X-Key"] for call in receiver.received(scope)] == [secret]
    decided(ben, passkey)
    assert carl.passkeys() == {carl.key.id: True}
    assert ana.post("/v1/agents", {"name": "bot"})["key"]
    assert signs_in(gate, carl.key)
    assert "approve" in stand_in.read(note)["can"]
    assert relay.press(gate, carl.person, relay.wait(note), "approve").startswith("decided")


def test_a_leak_ends_passkeys_accounts_stand_ins_and_administrators_changes(gate, relay):
    ana, ben, old_key, sql = gate.add_person(admin=True), gate.add_person(admin=True), key_of(gate), gate.database.sql
    carl, note = Holder(gate, relay.person(gate, "approve")), gate.agent.propose("note", {})
    stand_in, card, renewal = stand_in_for(gate, carl.person), relay.wait(note), f"/v1/agents/{gate.agent.name}/rotate"
    waiting = asked(ana, "PUT", "/v1/tenants/north", {"vars": {"threshold": 90}})
    uncollected = decided(ben, asked(ana, "POST", renewal, {"overlap": 60}))
    indexes = {table: sql(f"SELECT * FROM {table}") for table in ["passkeys", "delegations"]}

    def plant_account(issuer):
        columns = {"issuer": issuer, "subject": "intruder", "email": ben.email}
        account = columns | {"grants": [{"permission": "approve", "scope": None}], "confirmed_until": 1 << 42}
        insert = "INSERT INTO accounts (issuer, subject, email, record) VALUES (?, ?, ?, ?)"
        sql(insert, *columns.values(), record_under(old_key, "account", account))

    def assert_all_have_ended():
        assert not signs_in(gate, carl.key)
        assert "not linked" in relay.press(gate, carl.person, card, "approve")
        for person in [stand_in, ben]:
            person.read(note, refused="not_found")

    plant_account("https://one.example.com")
    assert ["approve" in person.read(note)["can"] for person in [stand_in, ben]] == [True, True]
    assert signs_in(gate, carl.key)

    # They end with the change of keys, and not only once the data has been moved.
    kill_rotation_at(gate, "Changing", "--leaked")
    ana, ben, stand_in = (with_new_token(gate, person) for person in [ana, ben, stand_in])
    eventually(lambda: ben.call("GET", "/v1/people").is_success)
    plant_account("https://two.example.com")
    assert_all_have_ended()
    assert rotate(gate, "--leaked")["altered"] == 0
    for table, [row] in indexes.items():
        sql(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)
    assert_all_have_ended()
    assert (carl.passkeys(), ana.get("/v1/delegations")["items"], sql("SELECT 1 FROM accounts")) == ({}, [], [])
    deeds = {(one["type"], one["actor"]) for one in ana.get("/v1/journal")["items"] if one["subject"] == carl.email}
    assert {("passkey_removed", "command line"), ("delegation_ended", "command line")} <= deeds

    assert ben.state(waiting) == "withdrawn"
    assert "because the secret key leaked" in gate.sign_in(ben).open(ben.read(waiting)["url"]).text
    again = asked(ana, "POST", renewal, {"overlap": 60})
    assert again["id"] != uncollected["id"]
    decided(ben, again)
    assert ana.post(renewal, {"overlap": 60})["key"]
    assert signs_in(gate, Holder(gate, carl.person).key)
    gate.cli("audit", "verify")
