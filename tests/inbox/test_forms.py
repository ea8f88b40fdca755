"""The forms of administration and of a person's own page: submitted twice, reloaded, gone back to, and refused."""

import re

import pytest
from playwright.sync_api import expect

from harness.api import Caller
from harness.browser import Browser
from harness.database import everything_in
from harness.names import unique
from harness.waiting import at_once, eventually
from inbox.support import button, heading, link, press_twice, set_up


@pytest.fixture
def admin(gate):
    return gate.add_person(admin=True)


def deeds(admin, subject):
    return [entry["type"] for entry in reversed(admin.get("/v1/journal")["items"]) if entry["subject"] == subject]


def test_a_double_click_does_it_once_and_shows_what_came_of_it(new_page, gate, admin):
    email, name, page = f"{unique()}@example.com", unique("bot-"), new_page(gate, admin)
    page.goto("/admin/people")
    page.get_by_label("Email").fill(email)
    page.get_by_label("audit").check()
    press_twice(page, button(page, "Invite"))
    assert email in Browser(gate.url).open(page.locator("#link").inner_text()).text
    page.goto(f"/admin/people/{email}")
    press_twice(page, button(page, "Invite again"))
    assert email in Browser(gate.url).open(page.locator("#link").inner_text()).text
    page.goto(f"/admin/people/{email}")
    press_twice(page, button(page, "Revoke audit"))
    page.get_by_text("Remove this person").click()
    press_twice(page, button(page, "Remove"))
    expect(heading(page)).to_have_text("Administration")
    assert deeds(admin, email) == ["person_invited", "person_invited", "person_changed", "person_removed"]

    page.goto("/admin/agents")
    page.get_by_label("Name").fill(name)
    press_twice(page, button(page, "Add"))
    Caller(gate.url, page.locator("#key").inner_text()).get("/v1/actions")
    link(page, "Done").click()
    agent = page.locator("form", has_text=name)
    agent.get_by_text("Replace its key").click()
    press_twice(page, button(agent, "Replace"))
    key = page.locator("#key").inner_text()
    page.reload()
    expect(page.locator("#key")).to_have_text(key)
    link(page, "Done").click()
    page.go_back()
    expect(page.locator("#key")).to_have_text(key)
    Caller(gate.url, key).get("/v1/actions")
    other_tab = gate.sign_in(admin).open("/admin/agents").forms("Remove")
    page.goto("/admin/agents")
    agent.get_by_text("Remove this agent").click()
    press_twice(page, button(agent, "Remove"))
    expect(heading(page)).to_have_text("Administration")
    assert [form.submit().status for form in other_tab if form.action.endswith(name)] == [200]
    assert deeds(admin, name) == ["agent_added", "agent_rotated", "agent_removed"]

    page.goto("/account")
    page.get_by_label("What is it for?").fill("Reports")
    press_twice(page, button(page, "Make a token"))
    program = Caller(gate.url, page.locator("#token").inner_text())
    assert [token["label"] for token in program.get("/v1/tokens")["items"]] == [None, "Reports"]
    link(page, "Done").click()
    press_twice(page, button(page.get_by_role("listitem").filter(has_text="Reports"), "Revoke"))
    expect(heading(page)).to_have_text(admin.email)
    program.get("/v1/tokens", refused="unauthenticated")


@pytest.mark.both_databases
def test_a_secret_is_shown_again_briefly_on_any_node_and_only_to_its_sign_in(new_gate, receiver):
    gate = new_gate(set_up(receiver))
    person, other = gate.add_person(), gate
    if gate.database.kind == "postgres":
        other = new_gate("", database=gate.database, start=False)
        other.key_file = gate.key_file
        other.configure(gate.config).start()
    browser = gate.sign_in(person)
    form = browser.open("/account").form("Make a token")

    def submit(node):
        return browser.client.post(f"{node.url}/account/tokens", data=form.fields | {"label": "Reports"})

    copies = at_once(*[lambda node=node: submit(node) for node in [gate, other] * 3])
    [path] = {copy.url.path for copy in copies}
    token = browser.open(other.url + path).html.select_one("#token").get_text()
    assert all(token in copy.text for copy in copies)
    assert len(person.get("/v1/tokens")["items"]) == 2
    assert token[-48:] not in everything_in(gate.database) + gate.log + other.log
    assert token not in form.submit(label="Something else").text
    assert [gate.sign_in(person).open(path).status, Browser(gate.url).open(path).status] == [404, 401]

    gate.database.sql("UPDATE submissions SET at = at - 600000")
    assert "This is no longer shown" in browser.open(path).text
    assert "This was already done" in submit(gate).text
    gate.kill().start()
    eventually(lambda: gate.database.sql("SELECT max(length(answer)) FROM submissions") == [(0,)])
    # As if the node had died in the middle of it.
    gate.database.sql("UPDATE submissions SET answer = NULL")
    assert "This may have been done" in submit(gate).text
    assert len(person.get("/v1/tokens")["items"]) == 3


def test_a_program_that_sends_no_nonce_is_answered_directly_each_time(gate, admin):
    browser, name = gate.sign_in(admin), unique("bot-")
    csrf = browser.open("/account").form("Sign out").fields["csrf"]

    def post(path, **fields):
        return browser.client.post(path, data={"csrf": csrf} | fields, follow_redirects=False)

    assert "visto_agent_" in post("/admin/agents", name=name).text
    assert "/sign-in/visto_link_" in post("/admin/people", email=f"{name}@example.com", scope="unused").text
    assert len({post(f"/admin/agents/{name}", do="rotate").text for _ in range(2)}) == 2
    assert [post(f"/admin/agents/{name}", do="remove").status_code for _ in range(2)] == [303, 404]
    assert "visto_token_" in post("/account/tokens", label="Reports").text
    link = gate.link(admin)
    assert [Browser(gate.url).client.post(link).status_code for _ in range(2)] == [200, 401]


@pytest.mark.parametrize("has_scripts", [True, False])
def test_a_refused_form_keeps_what_was_typed_and_says_what_is_wrong(new_page, gate, admin, has_scripts):
    page, name = new_page(gate, admin, java_script_enabled=has_scripts), unique("bot-")
    problems = page.locator(".problem p")
    page.goto("/admin/agents")
    typed = {"Name": name, "Scopes": "north\n\nsales, <b>support</b>", "Callback URLs": "ftp://a.example"}
    for label, text in typed.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("refund").check()
    button(page, "Add").click()
    expect(problems).to_contain_text(["Line 3, “sales, <b>support</b>”: Type one scope", "“ftp://a.example”: Type a"])
    for label, text in typed.items():
        expect(page.get_by_label(label)).to_have_value(text)
    expect(page.get_by_label("refund")).to_be_checked()
    expect(page.get_by_label("Scopes")).to_be_focused()
    page.get_by_label("Scopes").fill("north")
    page.get_by_label("Callback URLs").fill("")
    button(page, "Add").click()
    expect(heading(page)).to_have_text(f"Keys for {name}")
    expect(button(page, "Copy")).to_have_count(2 if has_scripts else 0)
    if has_scripts:
        page.go_back()
        expect(heading(page)).to_have_text("Administration")
    page.goto("/admin/agents")
    agent = page.locator("form", has_text=name)
    agent.get_by_text("Replace its key").click()
    for box in agent.get_by_role("checkbox").all():
        box.press("Enter")
    link(agent, "Change its limits").click()
    assert deeds(admin, name) == ["agent_added"]

    page.goto("/admin/people")
    page.get_by_label("Email").fill(admin.email)
    page.get_by_label("Only in this scope").fill("sales, support")
    page.get_by_role("checkbox", name="Administrator").check()
    button(page, "Invite").click()
    expect(problems).to_contain_text(["Tick the permissions"])
    for permission in ["audit", "offers.approve"]:
        page.get_by_label(permission).check()
    button(page, "Invite").click()
    expect(problems).to_have_text([re.compile("^Type one scope")])
    page.get_by_label("Only in this scope").fill("sales")
    button(page, "Invite").click()
    expect(problems).to_contain_text(["This person is already listed."])
    expect(page.locator("main :checked")).to_have_count(3)

    page.goto(f"/admin/people/{admin.email}")
    page.get_by_label("Permission", exact=True).fill("offers.approve@@sales")
    button(page, "Grant").click()
    expect(problems).to_contain_text(["“offers.approve@@sales”: Type one permission"])
    button(page, "Español").click()
    expect(heading(page)).to_have_text(admin.email)
    page.goto("/account")
    page.locator("[name=label]").fill(" ")
    button(page, "Crear un token").click()
    expect(problems).to_contain_text(["Indica para qué es el token"])


def test_the_keyboard_reaches_a_copy_button_for_each_secret(new_page, gate, admin):
    page = new_page(gate, admin, permissions=["clipboard-read", "clipboard-write"])
    page.goto("/admin/agents")
    page.get_by_label("Name").fill(unique("bot-"))
    button(page, "Add").click()
    expect(button(page, "Copy")).to_have_count(2)
    page.locator(".me").focus()
    for place, secret in enumerate(["#key", "#webhook"]):
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator(".copy [role=status]").nth(place)).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == page.locator(secret).inner_text()
        # As on plain HTTP.
        page.evaluate("navigator.clipboard.writeText = undefined")


def test_every_tab_is_in_view_at_320_px_in_spanish(new_page, gate, admin):
    page = new_page(gate, admin, viewport={"width": 320, "height": 568}, locale="es-MX", is_mobile=True)
    page.goto("/admin/people")
    expect(page.locator(".top nav a")).to_have_count(4)
    for tab in page.locator(".top nav a, .top .me, .tabs a").all():
        expect(tab).to_be_in_viewport(ratio=0.99)
