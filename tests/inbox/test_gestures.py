"""No slip of the hand decides."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from inbox.support import PHONE, button, heading, link

pytestmark = pytest.mark.only("sqlite")


@contextmanager
def first_moment(page):
    """Time stands still for the guard, however slow this machine is."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Animation.enable")
    devtools.send("Animation.setPlaybackRate", {"playbackRate": 0})
    yield
    devtools.send("Animation.setPlaybackRate", {"playbackRate": 1})


def let_pass(page, milliseconds):
    """Moves the time that stands still."""
    page.evaluate("time => document.getAnimations().forEach((one) => (one.currentTime += time))", milliseconds)


def middle_of(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def posts_of(page):
    posts = []
    page.on("request", lambda call: call.method == "POST" and "/seen" not in call.url and posts.append(call.url))
    return posts


def test_a_second_tap_reaches_neither_the_request_that_opens_nor_the_next(new_page, team, scripts):
    first, second = team.offer("1", expires_in=3600), team.offer("2")
    page = new_page(team.gate, team.reviewer, guard=True, java_script_enabled=scripts, **PHONE)
    posts = posts_of(page)
    page.goto("/")
    for control, opened in [(link(page, first["title"]), first), (button(page, "Approve"), second)]:
        control.click(trial=True)
        with first_moment(page):
            with page.expect_navigation():
                page.touchscreen.tap(*middle_of(control))
            let_pass(page, 300)
            page.touchscreen.tap(*middle_of(button(page, "Approve")))
            expect(button(page, "Approve")).to_have_css("pointer-events", "none")
            expect(heading(page)).to_have_text(opened["title"])
    button(page, "Reject").click()
    expect(heading(page)).to_have_text("Requests")
    assert (len(posts), team.agent.state(second)) == (2, "rejected")
    team.agent.until(first, "sent")


def test_the_guard_holds_on_a_batch_a_preview_an_undo_and_in_administration(new_page, team):
    edited, admin = team.credit(), team.add("offers.approve", admin=True)
    page = new_page(team.gate, admin, guard=True)
    posts = posts_of(page)

    def too_soon(arrive, name):
        with first_moment(page):
            with page.expect_navigation():
                arrive()
            control, before = button(page, name), len(posts)
            control.evaluate("(control) => control.scrollIntoView({ block: 'center', behavior: 'instant' })")
            let_pass(page, 300)
            page.mouse.click(*middle_of(control))
            control.press("Enter")
            expect(control).to_have_css("pointer-events", "none")
        control.click(trial=True)
        assert len(posts) == before, name
        return control.click

    page.goto(f"{edited['url']}/edit?digest={edited['digest']}")
    page.get_by_label("Amount").fill("60")
    approve = too_soon(button(page, "Preview").click, "Approve")
    too_soon(approve, "Undo")
    batched = team.credit()
    approve = too_soon(lambda: page.goto("/batch/credit"), "Approve the ticked ones (1)")
    too_soon(approve, "Undo")
    too_soon(lambda: page.goto(f"/admin/people/{team.reviewer.email}"), f"Revoke offers.approve@{team.scope}")
    assert [team.reviewer.state(request) for request in (edited, batched)] == ["approved"] * 2


def test_a_button_that_moves_is_out_of_reach_again_but_scrolling_is_no_move(new_page, team):
    request = team.offer(changes={"price": 5000, "text": "A line.\n" * 80})
    page = new_page(team.gate, team.reviewer, guard=True, viewport={"width": 920, "height": 720})
    posts, approve = posts_of(page), button(page, "Approve")
    page.goto(request["url"])
    approve.click(trial=True)
    with first_moment(page):
        for top in (900, 0):
            page.evaluate("top => new Promise((done) => { onscrollend = done; scrollTo(0, top); })", top)
        expect(approve).to_have_css("pointer-events", "auto")
        team.agent.withdraw(team.offer())
        team.add("finance.approve").approve(request)
        expect(page.locator(".related")).to_be_visible()
        let_pass(page, 300)
        page.mouse.click(*middle_of(approve))
        approve.press("Enter")
        expect(approve).to_have_css("pointer-events", "none")
    button(page, "Reject").click()
    team.agent.until(request, "rejected")
    assert len(posts) == 1


def test_a_double_click_sends_it_again_once(new_page, team, receiver, scripts):
    request = team.unknown(receiver)
    ticket = request["content"]["ticket"]
    receiver.script(ticket, 503)
    page = new_page(team.gate, team.reviewer, guard=True, java_script_enabled=scripts)
    posts, again = posts_of(page), button(page, "It did not; send it again")
    page.goto(request["url"])
    again.click(trial=True)
    with first_moment(page):
        with page.expect_navigation():
            page.mouse.click(*middle_of(again))
        receiver.wait_for(ticket, 2)
        team.agent.until(request, "unknown")
        if not scripts:
            page.reload()
        page.mouse.click(*middle_of(again))
        expect(again).to_have_css("pointer-events", "none")
    again.click(trial=True)
    assert (len(posts), len(receiver.received(ticket))) == (1, 2)


def test_a_second_press_on_a_slow_line_sends_no_second_form(desk, team):
    desk.goto(team.offer()["url"])
    posts = posts_of(desk)
    with desk.expect_navigation():
        was_stopped = button(desk, "Approve").evaluate("""(button) => {
            const stopped = [];
            addEventListener("submit", (event) => stopped.push(event.defaultPrevented));
            button.click();
            button.click();
            return stopped;
        }""")
    assert (was_stopped, len(posts)) == ([False, True], 1)


def test_a_colleagues_resend_is_announced_and_my_press_sends_no_other_copy(new_page, team, receiver, scripts):
    request = team.unknown(receiver)
    ticket = request["content"]["ticket"]
    receiver.script(ticket, 503)
    page = new_page(team.gate, team.reviewer, java_script_enabled=scripts)
    page.goto(request["url"])
    team.colleague.resolve(request, "retry")
    receiver.wait_for(ticket, 2)
    team.agent.until(request, "unknown")
    if scripts:
        expect(page.get_by_role("alert")).to_contain_text("Someone has had it sent again.")
        expect(page.locator("main button:enabled")).to_have_count(0)
    else:
        button(page, "It did not; send it again").click()
        expect(heading(page)).to_have_text("This request has been tried again")
    link(page, "Open the request as it is now").click()
    expect(page.locator(".timeline")).to_contain_text(f"{team.colleague.email} had it sent again")
    expect(button(page, "It arrived")).to_be_enabled()
    expect(page.get_by_text("Sends that may have arrived: 2.")).to_be_visible()
    assert len(receiver.received(ticket)) == 2


def test_next_and_the_queue_stay_within_the_lists_filter(desk, team):
    north = f"{team.scope}/north"
    first, outside, second, third = (
        team.offer(str(order), scope=scope, expires_in=3600 * order)
        for order, scope in enumerate([north, team.scope, north, north], 1)
    )
    desk.goto(f"/?scope={north}")
    link(desk, first["title"]).click()
    expect(desk.locator("#queue li strong")).to_have_text([one["title"] for one in (first, second, third)])
    link(desk, "Skip to the next request").click()
    expect(heading(desk)).to_have_text(second["title"])
    link(desk, "Edit").click()
    button(desk, "Preview").click()
    button(desk, "Approve").click()
    expect(heading(desk)).to_have_text(third["title"])
    desk.locator("#queue").get_by_text(first["title"]).click()
    for shown in (first, third):
        expect(heading(desk)).to_have_text(shown["title"])
        button(desk, "Reject").click()
    expect(desk.get_by_text("Only matching requests are shown.")).to_be_visible()
    assert team.agent.state(outside) == "pending"
