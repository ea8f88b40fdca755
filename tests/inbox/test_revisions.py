"""New revisions, their differences, and a reviewer's own edits."""

import pytest
from playwright.sync_api import expect

from inbox.support import PHONE, Team, button, heading, link, offer, refund, set_up

on_sqlite = pytest.mark.only("sqlite")


def changes(page):
    return [[part.get_text() for part in page.html.select(f".diff {tag}")] for tag in ("del", "ins")]


@on_sqlite
def test_a_new_revision_never_replaces_what_is_on_screen(page, team):
    request = team.offer(changes={"text": "For one week, 10 % off."})
    page.goto(request["url"])
    page.get_by_label("Not right?").fill("Half typed")
    team.colleague.request_changes(request, "Make it two weeks.")
    revised = team.agent.revise(request, offer(text="For two weeks, 10 % off."))
    expect(page.get_by_role("alert")).to_contain_text("This request has changed.")
    expect(page.locator(".letter .body")).to_have_text("For one week, 10 % off.")
    # If the page showed the request as sent back meanwhile, the typed text is above it, with a button to discard it.
    expect(page.locator("main button:enabled:not(#kept *), main a[href*='/edit']")).to_have_count(0)
    assert revised["digest"] not in page.content()

    link(page, "See the new revision").click()
    changed = page.locator(".changes")
    expect(changed).to_contain_text("What changed since you saw revision 1")
    expect(changed.get_by_role("figure")).to_contain_text("Make it two weeks.")
    expect(changed.locator("del, ins")).to_have_text(["one week", "two weeks"])
    button(page, "Approve").click()
    assert team.agent.until(request, "sent")["revision"] == 2


@on_sqlite
def test_the_page_of_an_earlier_revision_says_that_a_later_one_went_out(page, team):
    request = team.offer()
    page.goto(request["url"])
    team.colleague.approve(team.agent.revise(request, offer(text="For two weeks, 10 % off.")))
    expect(page.get_by_role("alert")).to_contain_text("its buttons are off. It is now: Sent. It went out.")


@on_sqlite
@pytest.mark.parametrize("where", ["request", "edit", "batch"])
def test_each_page_with_buttons_turns_them_off_for_a_new_revision(desk, team, where):
    request = team.propose("refund", refund())
    edit = f"{request['url']}/edit?digest={request['digest']}"
    desk.goto({"request": request["url"], "edit": edit, "batch": "/batch/refund"}[where])
    controls = desk.locator("[data-request] :is(button, [type=checkbox])")
    expect(controls.first).to_be_enabled()
    team.agent.revise(request, request["content"] | {"amount": 90000})
    expect(desk.get_by_role("alert")).to_contain_text("This request has changed.")
    assert {control.is_disabled() for control in controls.all()} == {True}
    expect(desk.locator("main")).not_to_contain_text("900.00")


@pytest.mark.both_databases
def test_the_difference_is_against_what_this_person_last_saw(new_page, team):
    request, page = team.offer(changes={"text": "one"}), new_page(team.gate, team.reviewer)
    with page.expect_response("**/seen"):
        page.goto(request["url"])
    page.close()
    for text in ("two", "three"):
        request = team.agent.revise(request, offer(text=text))
    assert changes(team.gate.sign_in(team.reviewer).open(request["url"])) == [["one"], ["three"]]
    assert changes(team.gate.sign_in(team.colleague).open(request["url"])) == [["two"], ["three"]]


@on_sqlite
def test_a_change_deep_in_a_long_text_stands_out(team):
    filler = "All is well. " * 800
    request = team.offer(changes={"text": f"{filler}We pay. {filler}"})
    team.agent.revise(request, offer(text=f"{filler}You pay. {filler}"))
    page = team.gate.sign_in(team.reviewer).open(request["url"])
    assert changes(page) == [["We"], ["You"]]
    assert len(page.html.select_one(".diff").get_text()) < 700
    assert page.html.select_one(".letter .body").get_text() == f"{filler}You pay. {filler}"


@on_sqlite
@pytest.mark.parametrize("options", [{}, PHONE, {"java_script_enabled": False}], ids=["desktop", "phone", "no scripts"])
def test_edit_preview_approve(new_page, team, options):
    request, page = team.offer(action="send_quote"), new_page(team.gate, team.reviewer, **options)
    page.goto(request["url"])
    link(page, "Edit").click()
    page.get_by_label("Text").fill("Hello,\n\nA <better> offer.")
    page.get_by_label("Price (EUR)").fill("79,00")
    button(page, "Preview").click()
    expect(page.get_by_role("alert")).to_contain_text("Type a number with a decimal point")
    expect(page.get_by_label("Text")).to_have_value("Hello,\n\nA <better> offer.")
    page.get_by_label("Price (EUR)").fill("70")
    button(page, "Preview").click()
    button(page, "Keep editing").click()
    expect(page.get_by_label("Price (EUR)")).to_have_value("70")
    page.get_by_label("Price (EUR)").fill("79.00")
    button(page, "Preview").click()

    expect(page.locator(".diff ins").last).to_have_text("79.00")
    if options.get("java_script_enabled") is False:
        button(page, "Show the formatted email").click()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("A <better> offer.")
    assert team.agent.read(request)["revision"] == 1
    button(page, "Approve").click()
    expect(heading(page)).to_have_text("Requests")
    sent = team.agent.until(request, "sent")
    assert (sent["message"]["text"], str(sent["content"]["price"])) == ("Hello,\n\nA <better> offer.", "79.00")


def edit(team, request, language="en", **typed):
    browser = team.gate.sign_in(team.reviewer)
    browser.client.headers["Accept-Language"] = language
    page = browser.open(f"{request['url']}/edit?digest={request['digest']}")
    [form] = [form for form in page.forms() if form.action.endswith("/preview")]
    return form.submit(**{f"field.{name}": text for name, text in typed.items()})


@on_sqlite
def test_amounts_are_typed_as_shown_and_untouched_fields_keep_their_bytes(team):
    request = team.propose("refund", refund())
    edit(team, request, amount="25", reason="late", urgent="true").form("Approve").submit()
    edited = request["content"] | {"amount": 2500, "reason": "late", "urgent": True}
    assert team.agent.until(request, "sent")["content"] == edited

    request = team.offer(changes={"text": "\nOne\r\ntwo\u200b\n"})
    edit(team, request, price="5").form("Approve").submit()
    assert team.agent.until(request, "sent")["content"] == request["content"] | {"price": 5}


@on_sqlite
def test_a_bad_edit_is_explained_in_the_readers_language_and_units(team):
    request = team.propose("refund", refund())
    for language, amount, problem in [
        ("en", "0.50", "This must be at least 1.00 EUR."),
        ("en", "1.999", "Type a number with a decimal point and at most 2 decimals."),
        ("es", "0.50", "Debe ser como mínimo 1.00 EUR."),
        ("es", " ", "No puede quedar vacío."),
    ]:
        page = edit(team, request, language, amount=amount)
        assert (page.status, page.html.select_one(".problem").get_text()) == (422, problem)


@on_sqlite
def test_the_preview_says_what_rules_make_of_the_edit(team):
    request = team.offer()
    rejected = edit(team, request, price="0")
    assert "A rule would reject this version." in rejected.text
    assert rejected.forms("Approve") == []
    raised = edit(team, request, price="5000")
    assert "Someone else must approve this version too" in raised.text
    assert "Your approval is in" in raised.form("Approve").submit().text
    assert team.agent.read(request)["approvals"] == {"needed": 2, "given": 1}


@on_sqlite
def test_a_preview_from_before_a_change_of_set_up_approves_nothing(new_gate, receiver):
    team = Team(new_gate(set_up(receiver)))
    request = team.offer()
    approve = edit(team, request, price="5").form("Approve")
    team.gate.stop().configure(set_up(receiver).replace("An offer on", "A bill for")).start()
    assert "The preview is out of date" in approve.submit().text
    assert team.agent.read(request)["revision"] == 1

    approve = edit(team, request, price="5").form("Approve")
    assert [approve.submit().status, approve.submit().status] == [200, 200]
    assert team.agent.until(request, "sent")["message"]["subject"] == "A bill for your order 1842"
