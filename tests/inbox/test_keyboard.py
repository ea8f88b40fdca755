"""Everything by keyboard, and nothing by accident."""

import pytest
from playwright.sync_api import expect

from inbox.support import button, heading, link, refund

pytestmark = pytest.mark.only("sqlite")


def tab_to(page, control):
    element = control.element_handle()
    for _ in range(40):
        if element.evaluate("(control) => control === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {control}")


def follow(page, *keys):
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


def use(page, control):
    tab_to(page, control)
    follow(page, "Enter")


def test_shortcuts_go_through_the_requests(desk, team):
    first, second, third = team.offer("1"), team.offer("2", action="send_offer_later"), team.offer("3")
    desk.goto("/")
    follow(desk, "j", "j", "j", "j", "k", "Enter")
    expect(heading(desk)).to_have_text(second["title"])
    expect(desk.locator("#queue [aria-current]")).to_be_visible()
    follow(desk, "k")
    expect(heading(desk)).to_have_text(first["title"])
    follow(desk, "j")
    follow(desk, "a", "Enter")
    expect(heading(desk)).to_have_text(third["title"])
    assert team.agent.state(second) == "approved"
    follow(desk, "u", "Enter")
    assert team.agent.state(second) == "rejected"

    follow(desk, "j")
    desk.keyboard.press("c")
    desk.keyboard.type("a better price")
    follow(desk, "Tab", "Enter")
    assert team.agent.until(third, "changes_requested")["decisions"][0]["comment"] == "a better price"
    follow(desk, "e")
    expect(desk.get_by_label("Price (EUR)")).to_be_visible()
    follow(desk, "i")
    desk.keyboard.press("/")
    expect(desk.get_by_role("searchbox")).to_be_focused()


def test_no_single_key_and_no_stray_typing_approves(desk, team):
    request = team.propose("anything", {"note": "There is nothing here to edit."})
    posts = []
    desk.on("request", lambda call: call.url.endswith("/decisions") and posts.append(call))
    for keys in [["Enter"], [" "], ["a"], ["a", " "], ["a", "a", "Enter"], [*"hola", "Enter"], [*"a la", "Enter"]]:
        desk.goto(request["url"])
        for key in keys:
            desk.keyboard.press(key)
    desk.goto(request["url"])
    desk.keyboard.down("Enter")
    desk.keyboard.press("a")
    desk.keyboard.down("Enter")
    desk.keyboard.up("Enter")
    expect(button(desk, "Approve")).to_be_focused()
    assert (posts, team.agent.state(request)) == ([], "pending")
    follow(desk, "Enter")
    assert (len(posts), team.agent.state(request)) == (1, "approved")


def test_the_shortcuts_are_listed_and_can_be_turned_off(desk, team):
    desk.goto(team.offer()["url"])
    desk.keyboard.press("?")
    expect(desk.get_by_role("dialog")).to_contain_text("Go to Approve, then press it")
    tab_to(desk, desk.get_by_label("Use these shortcuts"))
    desk.keyboard.press("Space")
    desk.keyboard.press("Escape")
    desk.reload()
    desk.keyboard.press("a")
    expect(button(desk, "Approve")).not_to_be_focused()


def test_tab_and_enter_alone_reach_every_step(new_page, team, receiver):
    admin, page = team.add("offers.approve", admin=True), new_page(team.gate)
    edited, unknown = team.offer(), team.unknown(receiver)
    batch = [team.propose("refund", refund()) for _ in range(2)]
    page.goto(team.gate.link(admin))
    use(page, button(page, "Sign in"))
    use(page, link(page, edited["title"]))
    use(page, link(page, "Edit"))
    tab_to(page, page.get_by_label("Price (EUR)"))
    page.keyboard.type("75")
    follow(page, "Enter")
    use(page, button(page, "Approve"))
    assert team.agent.until(edited, "sent")["content"]["price"] == 75

    use(page, link(page, "Requests"))
    use(page, link(page, "Decide several at once: Refund"))
    tab_to(page, page.get_by_label(batch[0]["title"]))
    page.keyboard.press("Space")
    use(page, button(page, "Reject the ticked ones (1)"))
    assert [team.agent.state(request) for request in batch] == ["pending", "rejected"]

    use(page, link(page, "Back to the list"))
    use(page, page.get_by_role("link", name="Needs attention"))
    use(page, link(page, unknown["title"]))
    use(page, button(page, "It arrived"))
    assert team.agent.state(unknown) == "sent"

    use(page, link(page, admin.email))
    tab_to(page, page.get_by_label("What is it for?"))
    page.keyboard.type("Reports")
    follow(page, "Enter")
    expect(heading(page)).to_have_text("Your new token")
    use(page, button(page, "Sign out"))
    expect(heading(page)).to_have_text("Sign in")
