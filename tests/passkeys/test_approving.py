"""What needs a passkey is approved by a fresh touch for exactly that, and in no other way."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from flows import support as application
from harness.api import Caller
from harness.clock import wrong_clock
from harness.gate import visto
from harness.names import unique
from harness.offers import order_of, types_of
from harness.passkeys import (
    ON_LOCALHOST,
    PRESENT,
    VERIFIED,
    Holder,
    Key,
    answers,
    by_name,
    challenges,
    decode,
    encode,
    sha256,
    verify_independently,
)
from harness.tenants import put
from passkeys.support import NEEDED, assert_refused, assert_untouched, payment, propose, set_up


@pytest.mark.parametrize("algorithm", ["ES256", "EdDSA", "RS256"])
def test_a_touch_approves_and_another_library_accepts_it(gate, receiver, algorithm):
    ana, request = Holder(gate, gate.add_person("approve"), Key(algorithm)), propose(gate)
    assert request["passkey"] is True
    form = ana.form(request["url"], "Approve")
    [step] = challenges(form)
    assert step["options"]["userVerification"] == "required"
    signed = answers(form, ana.key)
    # The second is a double click.
    assert [form.submit(**signed).status for _ in range(2)] == [200, 200]

    [decision] = gate.agent.until(request, "sent")["decisions"]
    assert (decision["via"], decision["passkey"]) == ("inbox", ana.key.id)
    assert len(receiver.received(order_of(request))) == 1
    [event] = [event for event in gate.agent.events(request) if "passkey" in event]
    said = verify_independently(event["passkey"], gate.url)
    bound = {"request": request["id"], "digest": request["digest"], "verdict": "approve", "person": ana.email}
    assert said.items() >= bound.items()
    assert len(said["installation"]) == len(said["nonce"]) == 32
    assert "approved it, with a passkey" in ana.browser.open(request["url"]).text


def test_no_token_form_command_or_rule_approves_it_and_rejecting_needs_none(gate, ana):
    request, bearer = propose(gate, amount=5), Caller(gate.url, application.token())
    assert "the action needs a passkey" in request["rules"][0]["note"]
    assert request["standing"] is None
    for caller in [ana.person, bearer]:
        assert caller.read(request)["can"] == ["reject", "request_changes"]
        assert "passkey" in caller.approve(request, refused="forbidden")["detail"]
        caller.approve(request, content=request["content"] | {"amount": 6}, refused="forbidden")
    ana.person.approve(request, standing={"for": 60}, refused="invalid")
    assert_refused(ana.form(request["url"], "Approve").submit())
    env = {"VISTO_URL": gate.url, "VISTO_TOKEN": ana.person.token}
    assert request["url"] in visto("requests", "approve", request["id"], env=env, stdin="y\n", fails=True).stderr
    given = ["requests", "approve", request["id"], "--digest", request["digest"]]
    assert "passkey" in visto(*given, env=env, fails=True).stderr
    assert_untouched(gate, request)
    assert types_of(gate.agent.events(request)).count("decision_refused") == 7

    own = propose(gate, permission="approve")
    ana.person.approve(own, refused="forbidden")
    assert ana.person.request_changes(own)["state"] == "changes_requested"
    assert bearer.reject(request)["state"] == "rejected"


def test_a_rule_asks_for_it_above_its_threshold_where_no_standing_approval_reaches(gate, ana):
    scope = unique("team-")
    first = propose(gate, "refund", 50, scope=scope)
    assert "passkey" not in first
    ana.person.approve(first, standing={"for": 600})
    assert propose(gate, "refund", 60, scope=scope)["decisions"][0]["via"] == "standing"
    large = propose(gate, "refund", scope=scope)
    assert (large["passkey"], large["approvals"]["needed"]) == (True, 1)
    assert "A rule asks for a passkey" in ana.browser.open(large["url"]).text
    ana.person.approve(large, refused="forbidden")
    assert_untouched(gate, large)
    ana.approve(large)
    gate.agent.until(large, "sent")


def test_an_answer_that_is_wrong_in_any_part_approves_nothing(gate, ana):
    request, other, ben = propose(gate), propose(gate), Holder(gate, gate.add_person("approve"))
    form = ana.form(request["url"], "Approve")
    [step], [of_other] = challenges(form), challenges(ana.form(other["url"], "Approve"))
    [of_ben] = challenges(ben.form(request["url"], "Approve"))
    [of_other_sign_in] = challenges(gate.sign_in(ana.person).open(request["url"]).form("Approve"))
    [of_removal] = challenges(ana.removal(ana.key))
    text, stamp = of_other["ticket"].split(".")
    text = decode(text).decode().replace(other["id"], request["id"]).replace(other["digest"], request["digest"])
    challenge = encode(sha256(text.encode()))
    rewritten = {"call": "get", "ticket": f"{encode(text.encode())}.{stamp}", "options": {"challenge": challenge}}

    def by_ana(step=step, **options):
        return ana.key.answer(step, gate.url, **options)

    wrong = {
        "no verification": by_ana(flags=PRESENT),
        "no presence": by_ana(flags=VERIFIED),
        "another origin": by_ana(client={"origin": "http://localhost:1"}),
        "a frame": by_ana(client={"crossOrigin": True}),
        "another relying party": by_ana(party="example.com"),
        "another type": by_ana(client={"type": "webauthn.create"}),
        "another challenge": by_ana(client={"challenge": of_other["options"]["challenge"]}),
        "another request": by_ana(of_other),
        "another person's challenge": by_ana(of_ben),
        "another sign-in's challenge": by_ana(of_other_sign_in),
        "another purpose": by_ana(of_removal),
        "a rewritten ticket": by_ana(rewritten),
        "another person's key": ben.key.answer(step, gate.url),
        "another key under her id": Key().answer(step, gate.url, id=encode(ana.key.credential)),
        "no signature": by_ana(signature=""),
        "short data": by_ana(authenticatorData="AAAA"),
        "no base64": by_ana(clientDataJSON="?"),
        "too long": by_ana(client={"more": "x" * 20_000}),
        "no JSON": "[" * 5000,
    }
    statuses = {name: form.submit(**{step["field"]: answer}).status for name, answer in wrong.items()}
    assert statuses == dict.fromkeys(wrong, 403)
    assert_untouched(gate, request)

    revised = gate.agent.revise(request, request["content"] | {"amount": 9000})
    assert challenges(form) == []
    assert form.submit(**{step["field"]: by_ana()}).status == 409
    assert_refused(form.submit(**{step["field"]: by_ana()}, digest=revised["digest"]))
    assert ana.approve(revised).status == 200


def test_an_edit_takes_a_touch_for_its_content_whichever_way_it_crosses_the_threshold(gate, ana, receiver):
    for amount, edited in [(5000, 6000), (50, 5000), (5000, 5)]:
        request = propose(gate, "refund", amount)
        ana.person.approve(request, content=request["content"] | {"amount": edited}, refused="forbidden")
        form = ana.preview(request, amount=edited)
        assert_refused(form.submit())
        assert_refused(form.submit(**answers(ana.preview(request, amount=7777), ana.key)))
        if request.get("passkey"):
            assert_refused(form.submit(**answers(ana.form(request["url"], "Approve"), ana.key)))
            assert_refused(ana.form(request["url"], "Approve").submit(**answers(form, ana.key)))
        assert_untouched(gate, request)
        assert ana.press(form).status == 200
        gate.agent.until(request, "sent")
        assert [entry.json["amount"] for entry in receiver.received(order_of(request))] == [edited]


def test_each_request_of_a_batch_takes_its_own(gate):
    scope = unique("team-")
    ana = Holder(gate, gate.add_person(f"approve@{scope}"))
    one, two, small = (propose(gate, "refund", amount, scope=scope) for amount in [5000, 6000, 50])
    [form] = ana.browser.open("/batch/refund").forms("Approve the ticked ones")
    items = {"item": [f"{request['id']} {request['digest']}" for request in [one, two, small]]}
    signed = answers(form, ana.key, items)
    assert list(signed) == [f"assertion-{one['id']}", f"assertion-{two['id']}"]

    result = form.submit(**items, **dict.fromkeys(signed, signed[f"assertion-{one['id']}"]))
    assert result.text.count(NEEDED) == 1
    assert_untouched(gate, two)
    form.submit(**items, **signed)
    for request in [one, two, small]:
        gate.agent.until(request, "sent")


def test_a_resend_takes_a_touch_for_its_attempt_and_settling_takes_none(gate, ana, receiver):
    request = propose(gate)
    receiver.script(order_of(request), 500, 500)
    form = ana.form(request["url"], "Approve")
    approval = answers(form, ana.key)
    form.submit(**approval)
    request = gate.agent.until(request, "unknown")
    assert "retry" not in ana.person.read(request)["can"]
    ana.person.resolve(request, "retry", refused="forbidden")
    [form] = [one for one in ana.browser.open(request["url"]).forms() if one.fields.get("resolution") == "retry"]
    assert_refused(form.submit())
    assert_refused(form.submit(**approval))
    first, spare = answers(form, ana.key), answers(form, ana.key)
    assert form.submit(**first).status == 200
    receiver.wait_for(order_of(request), 2)
    request = gate.agent.until(request, "unknown")
    assert_refused(form.submit(**spare, attempt=2))

    ana.person.resolve(request, "not_sent")
    again = gate.agent.revise(request, request["content"], expires_in=600)
    ana.person.approve(again, refused="forbidden")
    assert len(receiver.received(order_of(request))) == 2


def test_every_seat_of_a_quorum_takes_one_and_a_removed_key_takes_its_approval_along(gate, ana):
    both, request = Holder(gate, gate.add_person("approve", "finance")), propose(gate, "invest")
    for holder in [ana, both]:
        holder.person.approve(request, refused="forbidden")
    ana.approve(request)
    gate.cli("people", "remove-passkey", ana.email, ana.key.id)
    both.approve(request)
    now = gate.agent.read(request)
    assert (now["state"], now["approvals"]) == ("pending", {"needed": 2, "given": 1})
    Holder(gate, ana.person).approve(request)
    gate.agent.until(request, "sent")


def test_a_stand_in_needs_a_confirmed_passkey_of_their_own(gate, ana):
    ben, request = Holder(gate, gate.add_person(), confirmed=False), propose(gate)
    ends_at = (datetime.now(UTC) + timedelta(1)).isoformat()
    ana.person.post("/v1/delegations", {"stand_in": ben.email, "ends_at": ends_at})
    form = ben.form(request["url"], "Approve")
    assert "you have none" in form.page.text
    assert challenges(form) == []
    ben.person.approve(request, refused="forbidden")

    # With a second key that is confirmed, he gets a challenge, which the first still cannot answer.
    second = Key()
    ben.add(second, ben.key)
    gate.cli("people", "confirm-passkey", ben.email, second.id)
    assert_refused(ben.press(form))
    assert_refused(ben.press(form, ana.key))
    ben.press(form, second)
    [decision] = gate.agent.until(request, "sent")["decisions"]
    assert (decision["on_behalf_of"], decision["passkey"]) == (ana.email, second.id)


def test_a_tenant_cannot_take_the_need_away_and_can_add_its_own(gate, ana):
    admin, scope = gate.add_person(admin=True), unique("clinic-")
    put(admin, scope, {"actions": {"wire": {"permission": "approve", "passkey": False}}}, refused="invalid")
    put(admin, scope, {"vars": {"large": 10**9}, "actions": {"own": {"permission": "approve", "passkey": True}}})
    for action in ["wire", "own"]:
        request = propose(gate, action, scope=scope)
        ana.person.approve(request, refused="forbidden")
        assert ana.approve(request).status == 200


@pytest.mark.both_databases
def test_a_nonce_is_spent_once_whichever_node_is_asked(gate, ana, new_gate):
    node = gate
    if gate.database.kind == "postgres":
        node = new_gate(gate.config, database=gate.database, start=False, server=f'public_url = "{gate.url}"')
        node.key_file = gate.key_file
        by_name(node.configure().start())
    request, ben = propose(gate, "wire_by_two"), Holder(gate, gate.add_person("approve"))
    form = ana.form(request["url"], "Approve")
    signed, form.action = answers(form, ana.key), form.action.replace(gate.url, node.url)
    assert form.submit(**signed).status == 200
    # Her approval is voided, so the same answer is no harmless repeat.
    gate.cli("people", "revoke", ana.email, "approve")
    ben.approve(request)
    gate.cli("people", "grant", ana.email, "approve")
    for url in [node.url, gate.url]:
        form.action = f"{url}/requests/{request['id']}/decisions"
        assert_refused(form.submit(**signed))
    assert gate.agent.read(request)["approvals"]["given"] == 1
    ana.approve(request)
    gate.agent.until(request, "sent")


@pytest.mark.only("sqlite")
def test_an_answer_outlives_a_restart_but_not_a_restore_or_its_five_minutes(new_gate, receiver):
    gate = by_name(new_gate(set_up(receiver), server=ON_LOCALHOST))
    ana, requests = Holder(gate, gate.add_person("approve")), [propose(gate) for _ in range(3)]
    kept, late, restored = (ana.form(request["url"], "Approve") for request in requests)
    signed = {form: answers(form, ana.key) for form in [kept, late, restored]}
    gate.stop().start()
    assert kept.submit(**signed[kept]).status == 200
    gate.agent.until(requests[0], "sent")

    gate.stop().cli("mark-restored")
    gate.start()
    assert_refused(restored.submit(**signed[restored]))
    assert ana.press(restored).status == 200
    signed[late] = answers(late, ana.key)

    gate.env = wrong_clock("+6m")
    gate.stop().start()
    assert_refused(late.submit(**signed[late]))
    assert "its challenge has run out" in gate.log
    assert ana.press(late).status == 200


def test_check_and_rehearse_know_of_it(tmp_path):
    def check(server, settings, *flags, **options):
        bank = '[destinations.bank]\ntype = "http"\nurl = "http://127.0.0.1:1"\n'
        (tmp_path / "visto.toml").write_text(f"[server]\n{server}\n{bank}{payment('wire', settings)}")
        return visto(*flags or ["check"], cwd=tmp_path, **options)

    for server in ["", 'public_url = "http://visto.example.com"', 'public_url = "https://192.0.2.1"']:
        assert "requires passkeys" in check(server, "passkey = true").stdout
    for server in [ON_LOCALHOST, 'public_url = "https://visto.example.com"']:
        assert "requires passkeys" not in check(server, "passkey = true").stdout
    for rule, words in [('"approve"', "can be used only with"), ('"require", approvals = 2', "needs a `permission`")]:
        assert words in check("", f'rules = [{{ when = "true", then = {rule}, passkey = true }}]', fails=True).stderr

    (tmp_path / "wire.json").write_text('{"amount": 5, "order": "7"}')
    explained = check("", "passkey = true", "check", "--action", "wire", "--content", "wire.json").stdout
    assert "has a confirmed passkey" in explained
    rehearsed = check("", "passkey = true", "rehearse", "wire", "--content", "wire.json", "--json")
    assert {trial["name"]: trial["passed"] for trial in json.loads(rehearsed.stdout)["trials"]}["passkey"]
