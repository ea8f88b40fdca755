"""Who can add, confirm and remove a passkey, and who can sign in with one."""

import cbor2
import pytest

from flows import support as application
from harness.api import Caller
from harness.browser import Browser
from harness.names import free_port, unique
from harness.passkeys import ON_LOCALHOST, PRESENT, Holder, Key, answers, by_name, challenges, encode, sign_in_form
from inbox.providers import account, provider, sign_in, start_provider
from passkeys.support import assert_refused, assert_untouched, propose

UNCHANGED = "Your passkeys were not changed"


def route(email, key, verb="confirm"):
    return f"/v1/people/{email}/passkeys/{key.id}/{verb}"


def enrol(browser, key):
    form = browser.open("/account").form("Add a passkey")
    return form.submit(**answers(form, key))


@pytest.mark.both_databases
def test_the_first_counts_once_another_administrator_has_confirmed_it(gate):
    scope, admin = unique("clinic-"), gate.add_person(admin=True)
    ana = Holder(gate, gate.add_person("approve", f"approve@{scope}", admin=True), confirmed=False)
    request, of_tenant = propose(gate), gate.add_person(admin_of=scope)
    assert f"confirm-passkey {ana.email} {ana.key.id}" in ana.browser.open("/account").text
    for caller in [ana.person, gate.reviewer, of_tenant, gate.add_management_key(), gate.agent]:
        for verb in ["confirm", "remove"]:
            caller.post(route(ana.email, ana.key, verb), {}, refused="forbidden")
    assert ["passkeys" in person for person in of_tenant.get("/v1/people")["items"]] == [False, False]
    page = f"/admin/people/{ana.email}"
    assert ana.browser.open(page).forms("Confirm the passkey") == []
    for browser in [ana.browser, gate.sign_in(of_tenant)]:
        refused = browser.open(page).form("Grant").submit(do="confirm-passkey", passkey=ana.key.id)
        assert_refused(refused, "Someone else must confirm it")
    admin.post(route(ana.email, Key()), {}, refused="not_found")
    assert challenges(ana.form(request["url"], "Approve")) == []
    assert ana.passkeys() == {ana.key.id: False}

    browser = gate.sign_in(admin)
    assert "Passkey to confirm" in browser.open("/admin/people").text
    assert browser.open(page).form("Confirm the passkey").submit().status == 200
    [passkey] = admin.post(route(ana.email, ana.key), {})["passkeys"]
    assert (passkey["id"], passkey["confirmed_by"]) == (ana.key.id, admin.email)
    ana.approve(request)
    gate.agent.until(request, "sent")

    browser.open(page).form("Remove the passkey").submit()
    assert (ana.passkeys(), ana.browser.open("/account").status) == ({}, 401)
    entries = [one for one in admin.get("/v1/journal")["items"] if one["type"].startswith("passkey_")][:3]
    assert [(one["type"], one["actor"], one["details"]) for one in entries] == [
        ("passkey_removed", admin.email, [f"-confirmed passkey {ana.key.id}"]),
        ("passkey_confirmed", admin.email, [f"+confirmed passkey {ana.key.id}"]),
        ("passkey_added", ana.email, [f"+passkey {ana.key.id}"]),
    ]
    assert gate.cli_json("audit", "verify")["faults"] == []


@pytest.mark.both_databases
def test_an_administrator_who_invites_an_address_anew_cannot_confirm_its_passkey(gate, ana):
    first, second, email, key = (
        gate.add_person(admin=True),
        gate.add_person(admin=True),
        f"{unique()}@example.com",
        Key(),
    )

    def come_in(invitation, key):
        assert enrol(Browser(gate.url).open(invitation["url"]).form().submit().browser, key).status == 200

    first.post("/v1/people", {"email": email, "grants": ["approve"]})
    come_in(second.post(f"/v1/people/{email}/invitation", {}), key)
    assert "new invitation" in second.post(route(email, key), {}, refused="forbidden")["detail"]
    first.post(route(email, key), {})

    assert first.call("POST", f"/v1/people/{ana.email}/remove").status_code == 204
    form = sign_in_form(gate)
    assert form.submit(**answers(form, ana.key)).status == 401
    come_in(first.post("/v1/people", {"email": ana.email, "grants": ["approve"]}), key := Key())
    first.post(route(ana.email, key), {}, refused="forbidden")
    assert ana.passkeys() == {key.id: False}
    second.post(route(ana.email, key), {})


def test_a_stolen_sign_in_neither_adds_its_key_nor_clears_the_way_for_it(gate, ana):
    own, next_key, request = Key(), Key(), propose(gate)
    assert_refused(ana.add(own), UNCHANGED)
    assert_refused(ana.add(own, own), UNCHANGED)
    assert_refused(ana.removal(ana.key).submit(), UNCHANGED)
    assert_refused(ana.press(ana.removal(ana.key), own), UNCHANGED)

    # Touches that she gave for something else.
    form = ana.form("/account", "Add a passkey")
    [approval] = answers(ana.form(request["url"], "Approve"), ana.key).values()
    for touch in [approval, answers(form, ana.key, answers(form, next_key))["assertion"]]:
        assert_refused(form.submit(**answers(form, own), assertion=touch), UNCHANGED)
        assert_refused(ana.removal(ana.key).submit(assertion=touch), UNCHANGED)
    assert ana.passkeys() == {ana.key.id: True}
    assert_refused(ana.approve(request, key=own))
    assert_untouched(gate, request)


@pytest.mark.both_databases
def test_a_further_passkey_counts_at_once_and_a_new_first_one_does_not(gate, ana):
    second, third, elsewhere = Key("EdDSA"), Key(), gate.sign_in(ana.person)
    form = ana.form("/account", "Add a passkey")
    created = answers(form, second)
    signed = created | answers(form, ana.key, created) | {"label": "<b>Phone</b>"}
    assert [form.submit(**signed).text.count("<b>Phone</b>") for _ in range(2)] == [1, 1]
    assert ana.passkeys() == {ana.key.id: True, second.id: True}
    assert ana.add(second, ana.key).status == 409

    assert ana.press(ana.removal(second)).status == 200
    assert elsewhere.open("/account").status == 401
    assert_refused(ana.form("/account", "Add a passkey").submit(**signed), UNCHANGED)
    ana.press(ana.removal(ana.key))
    ana.add(third)
    assert ana.passkeys() == {third.id: False}


def test_what_is_no_good_passkey_is_not_added(gate, ana):
    browser = gate.sign_in(gate.add_person())
    form = browser.open("/account").form("Add a passkey")
    [step], off_curve, other_algorithm, taken = challenges(form), Key(), Key(), Key()
    off_curve.cose[-3], other_algorithm.cose[3], taken.credential = bytes(32), -35, ana.key.credential

    def made(key=None, **options):
        return (key or Key()).answer(step, gate.url, **options)

    wrong = [
        made(flags=PRESENT),
        made(party="example.com"),
        made(client={"origin": "https://example.com"}),
        made(client={"type": "webauthn.get"}),
        made(off_curve),
        made(other_algorithm),
        made(Key("RS256", bits=1024)),
        made(attestationObject=encode(b"\x81" * 5000)),
        made(attestationObject=encode(b"\xbb" + b"\xff" * 8)),
        made(attestationObject=encode(cbor2.dumps({"authData": b"short"}))),
        Key().answer(challenges(ana.form("/account", "Add a passkey"))[0], gate.url),
    ]
    assert [form.submit(credential=answer).status for answer in wrong] == [403] * len(wrong)
    assert form.submit(credential=made(), label="x" * 300).status == 422
    assert form.submit(credential=made(taken)).status == 409
    assert browser.open("/account").forms("Remove") == []

    for _ in range(9):
        assert ana.add(Key(), ana.key).status == 200
    assert "as many passkeys" in ana.form("/account", "Add a passkey").submit().text


@pytest.mark.both_databases
def test_a_passkey_signs_in_once_for_each_touch_and_a_copied_one_does_not(gate):
    ana = Holder(gate, gate.add_person("approve"), Key(counts=True))
    form = sign_in_form(gate, "?next=/account")
    [step] = challenges(form)
    assert step["options"]["allowCredentials"] == []
    [approval] = answers(ana.form(propose(gate)["url"], "Approve"), ana.key).values()
    wrong = [approval, Key().answer(step, gate.url), ana.key.answer(step, gate.url, flags=PRESENT), '{"id": "\\u0000"}']
    assert [form.submit(assertion=answer).status for answer in wrong] == [401] * 4

    signed = answers(form, ana.key)
    page = form.submit(**signed)
    assert (page.url, page.html.h1.text) == (f"{gate.url}/account", ana.email)
    again = sign_in_form(gate)
    assert again.submit(**signed).status == 401
    ana.key.counter = 0
    assert again.submit(**answers(again, ana.key)).status == 401
    assert again.page.browser.open("/account").status == 401
    assert "may have been copied" in gate.log


def test_a_guest_approves_with_a_passkey_but_comes_in_only_through_the_application(gate):
    bearer, key = Caller(gate.url, application.token()), Key()
    link, request = bearer.post("/v1/sign-in-links", {}), propose(gate)
    browser = Browser(gate.url).open(link["url"]).form().submit().browser
    enrol(browser, key)
    gate.cli("people", "confirm-passkey", link["person"], key.id)
    form = browser.open(request["url"]).form("Approve")
    form.submit(**answers(form, key))
    gate.agent.until(request, "sent")
    form = sign_in_form(gate)
    assert form.submit(**answers(form, key)).status == 401


def test_someone_of_a_provider_does_not_come_back_by_passkey(new_gate, stack):
    port, key = free_port(), Key()
    gate = by_name(new_gate(provider("work", port), server=ON_LOCALHOST))
    start_provider(stack, port, gate, "work")
    ana = Holder(gate, gate.add_person(), key)
    form = sign_in_form(gate)
    assert form.submit(**answers(form, key)).status == 200
    assert sign_in(gate, account(email=ana.email)).status == 200
    form = sign_in_form(gate)
    assert form.submit(**answers(form, key)).status == 401


def test_an_address_that_a_shell_would_read_is_put_in_no_command(gate):
    odd = Holder(gate, gate.add_person(email=f"{unique()}`id`@example.com"), confirmed=False)
    tip = odd.browser.open("/account").html.select_one("#passkeys .tip").text
    assert ("until it is confirmed" in tip, "visto people" in tip) == (True, False)


def test_a_key_that_is_written_into_the_database_is_not_believed(new_gate, gate):
    gate = by_name(new_gate(gate.config, server=ON_LOCALHOST))
    ana, ben = Holder(gate, gate.add_person("approve"), confirmed=False), gate.add_person("approve")
    gate.database.sql("UPDATE passkeys SET email = ?", ben.email)
    form = sign_in_form(gate)
    assert form.submit(**answers(form, ana.key)).status == 401

    request = propose(gate)
    form = ana.form(request["url"], "Approve")
    [[record]] = gate.database.sql("SELECT record FROM people WHERE email = ?", ana.email)
    confirmed = bytes(record).replace(b'"confirmed_by":null', b'"confirmed_by":"me"')
    assert confirmed != bytes(record)
    gate.database.sql("UPDATE people SET record = ? WHERE email = ?", confirmed, ana.email)
    assert challenges(form) == []
    assert_untouched(gate, request)
