"""Nothing that a reviewer types is lost or dropped."""

import pytest
from playwright.sync_api import Error, expect

from harness.clock import wrong_clock
from inbox.support import Team, button, heading, link, offer, refund, set_up

pytestmark = pytest.mark.only("sqlite")


def unsaved(page):
    return page.locator(".unsaved blockquote")


def comments(team, request):
    return [decision["comment"] for decision in team.agent.read(request)["decisions"]]


def edit(page, request, text):
    page.goto(request["url"])
    link(page, "Edit").click()
    page.get_by_label("Text").fill(text)


def test_a_comment_goes_with_approve_and_is_then_forgotten(new_page, team, scripts):
    request, page = team.offer(), new_page(team.gate, team.reviewer, java_script_enabled=scripts)
    page.goto(request["url"])
    page.get_by_label("Not right?").fill("Fine, this once.")
    button(page, "Approve").click()
    page.get_by_role("status").get_by_role("link").click()
    expect(page.locator(".timeline")).to_contain_text("Fine, this once.")
    page.wait_for_load_state()
    expect(unsaved(page)).to_have_count(0)
    assert comments(team, request) == ["Fine, this once."]


def test_a_comment_outlasts_a_revision_an_edit_and_a_colleagues_decision(desk, team):
    request = team.offer()
    desk.goto(request["url"])
    desk.get_by_label("Not right?").fill("Half a thought")
    revised = team.agent.revise(request, offer(price=5))
    link(desk, "See the new revision").click()
    expect(desk.locator(".changes")).to_be_visible()
    expect(desk.get_by_label("Not right?")).to_have_value("Half a thought")
    link(desk, "Edit").click()
    button(desk, "Preview").click()
    expect(desk.get_by_label("Comment")).to_have_value("Half a thought")
    link(desk, "Cancel").click()
    expect(desk.get_by_label("Not right?")).to_be_visible()
    team.colleague.reject(revised)
    expect(unsaved(desk)).to_have_text(["Half a thought"])
    button(desk, "Discard").click()
    desk.reload()
    expect(unsaved(desk)).to_have_count(0)


def test_an_edit_is_offered_for_a_new_revision_and_never_laid_over_it(desk, team):
    request = team.offer()
    edit(desk, request, "My <b>words</b>.")
    team.agent.revise(request, offer(text="The agent's words."))
    link(desk, "See the new revision").click()
    expect(unsaved(desk)).to_have_text(["My <b>words</b>."])
    link(desk, "Edit").click()
    expect(button(desk, "Use this")).to_be_visible()
    expect(desk.get_by_label("Text")).to_have_value("The agent's words.")
    button(desk, "Use this").click()
    button(desk, "Preview").click()
    desk.get_by_label("Comment").fill("Reworded.")
    button(desk, "Approve").click()
    assert team.agent.until(request, "sent")["message"]["text"] == "My <b>words</b>."
    assert comments(team, request) == ["Reworded."]


def test_an_edit_of_a_request_that_closes_is_told_so_and_kept_unless_cancelled(desk, team):
    request = team.offer()
    edit(desk, request, "Thrown away.")
    link(desk, "Cancel").click()
    link(desk, "Edit").click()
    desk.get_by_label("Price").fill("12")
    team.colleague.reject(request)
    expect(desk.get_by_role("alert")).to_contain_text("It is now: Rejected.")
    expect(button(desk, "Preview")).to_be_disabled()
    link(desk, "Open the request as it is now").click()
    expect(unsaved(desk)).to_have_text(["12"])


def test_an_edit_and_a_comment_are_offered_back_when_the_request_expires(new_gate, new_page, receiver):
    team = Team(new_gate(set_up(receiver)))
    gate, request = team.gate, team.offer(expires_in=3600)
    page, browser = new_page(gate, team.reviewer), gate.sign_in(team.reviewer)
    page.goto(request["url"])
    page.get_by_label("Not right?").fill("Half a thought")
    link(page, "Edit").click()
    page.get_by_label("Text").fill("My words.")
    ask, typed = browser.open(request["url"]).form("Request changes"), {"field.text": "My edit."}
    preview = browser.open(f"{request['url']}/edit?digest={request['digest']}").form("Preview")
    approve = preview.submit(**typed).form("Approve")
    gate.env = wrong_clock("+2h")
    gate.stop().start()

    expect(page.get_by_role("alert").first).to_contain_text("It is now: Expired.")
    link(page, "Open the request as it is now").click()
    expect(unsaved(page)).to_have_text(["Half a thought", "My words."])
    for refused, text in [
        (ask.submit(comment="My comment."), "My comment."),
        (preview.submit(**typed), "My edit."),
        (approve.submit(), "My edit."),
    ]:
        assert refused.status == 409
        assert text in [quote.get_text() for quote in refused.html.select(".unsaved blockquote")]


def test_after_a_sign_in_has_ended_the_text_is_shown_and_then_put_back(desk, team):
    request = team.offer()
    edit(desk, request, "An hour's work.")
    desk.context.clear_cookies()
    button(desk, "Preview").click()
    expect(heading(desk)).to_have_text("Sign in")
    expect(unsaved(desk)).to_contain_text(["An hour's work."])
    for person, text in [(team.reviewer, "An hour's work."), (team.colleague, request["content"]["text"])]:
        desk.context.clear_cookies()
        desk.goto(team.gate.link(person))
        with desk.expect_navigation():
            button(desk, "Sign in").click()
        desk.goto(f"{request['url']}/edit?digest={request['digest']}")
        expect(desk.get_by_label("Text")).to_have_value(text)
    assert "work" not in desk.evaluate("JSON.stringify(sessionStorage)")


@pytest.mark.parametrize("meanwhile", ["revised", "decided", "signed out"])
def test_without_scripts_each_refusal_gives_the_text_back(team, meanwhile):
    request, browser = team.offer(), team.gate.sign_in(team.reviewer)
    page, typed = browser.open(request["url"]), {"field.text": "My <b>edit</b>."}
    preview = browser.open(f"{request['url']}/edit?digest={request['digest']}").form("Preview")
    approve = preview.submit(**typed).form("Approve")
    {
        "revised": lambda: team.agent.revise(request, offer(price=5)),
        "decided": lambda: team.colleague.reject(request),
        "signed out": lambda: page.form("Sign out").submit(),
    }[meanwhile]()
    for refused, text in [
        (page.form("Request changes").submit(comment="My comment."), "My comment."),
        (preview.submit(**typed), "My <b>edit</b>."),
        (approve.submit(), "My <b>edit</b>."),
    ]:
        assert refused.status == (401 if meanwhile == "signed out" else 409)
        assert text in [quote.get_text() for quote in refused.html.select(".unsaved blockquote")]


def test_a_second_decision_with_another_comment_does_not_pass_for_saved(team, receiver):
    browser, request, large = team.gate.sign_in(team.reviewer), team.offer(), team.offer(changes={"price": 5000})
    for about, label in [(request, "Request changes"), (large, "Approve"), (team.unknown(receiver), "It arrived")]:
        form = browser.open(about["url"]).form(label)
        assert [form.submit(comment=comment).status for comment in ("First.", "First.")] == [200, 200]
        second = form.submit(comment="Second.")
        assert (second.status, second.html.select_one(".unsaved blockquote").get_text()) == (409, "Second.")
    assert "comment was not saved" in team.reviewer.request_changes(request, "Third.", refused="wrong_state")["detail"]
    assert team.reviewer.approve(large)["approvals"] == {"needed": 2, "given": 1}
    assert [comments(team, one) for one in (request, large)] == [["First."]] * 2


def test_back_and_forward_go_through_every_step_of_an_edit(new_page, team, scripts):
    request, page = team.offer(action="send_quote"), new_page(team.gate, team.reviewer, java_script_enabled=scripts)
    edit(page, request, "My words.")
    price = page.get_by_label("Price")
    for typed in ("7,00", "7.00"):
        price.fill(typed)
        with page.expect_navigation():
            button(page, "Preview").click()
    button(page, "Keep editing").click()
    expect(price).to_have_value("7.00")
    page.go_back()
    expect(page.locator(".diff ins").last).to_have_text("7.00")
    page.go_back()
    expect(page.get_by_label("Text")).to_have_value("My words.")
    page.go_forward()
    button(page, "Approve").click()
    expect(heading(page)).to_have_text("Requests")
    page.go_back()
    expect(page.get_by_text("Your changes")).to_be_visible()
    if scripts:
        expect(button(page, "Approve")).to_be_disabled()
    assert team.agent.until(request, "sent")["revision"] == 2


def test_back_shows_no_preview_after_signing_out(desk, team):
    edit(desk, team.offer(), "For my eyes.")
    button(desk, "Preview").click()
    expect(desk.get_by_text("Your changes")).to_be_visible()
    button(desk, "Sign out").click()
    expect(heading(desk)).to_have_text("Sign in")
    assert "eyes" not in desk.evaluate("JSON.stringify(sessionStorage)")
    with pytest.raises(Error, match="ERR_CACHE_MISS"):
        desk.go_back()


def test_an_optional_choice_can_be_cleared_and_a_required_one_cannot(desk, team):
    request = team.propose("refund", refund(urgent=True))
    desk.goto(f"{request['url']}/edit?digest={request['digest']}")
    expect(desk.get_by_label("Reason").get_by_role("option")).to_have_text(["damaged", "late", "duplicate"])
    desk.get_by_label("Urgent").select_option(label="(none)")
    button(desk, "Preview").click()
    button(desk, "Approve").click()
    assert set(request["content"]) - set(team.agent.until(request, "sent")["content"]) == {"urgent"}


def test_approving_past_an_unfinished_edit_is_warned_of_and_keeps_the_edit(desk, team):
    request = team.offer()
    edit(desk, request, "Never previewed.")
    desk.goto(request["url"])
    expect(desk.locator("#kept")).to_contain_text("leaves these changes out")
    button(desk, "Approve").click()
    expect(heading(desk)).to_have_text("Requests")
    desk.goto(request["url"])
    expect(unsaved(desk)).to_have_text(["Never previewed."])
