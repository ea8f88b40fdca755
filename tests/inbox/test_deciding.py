"""Approving, declining, undoing and resolving, with scripts and without."""

import re

import pytest
from playwright.sync_api import expect

from harness.waiting import sleep_past
from inbox.support import DESKTOP, PHONE, button, expect_rows, heading, link, refund

pytestmark = pytest.mark.only("sqlite")

WAYS = {"desktop": DESKTOP, "phone": PHONE, "no scripts": PHONE | {"java_script_enabled": False}}


@pytest.fixture(params=WAYS)
def screen(request):
    return WAYS[request.param]


@pytest.fixture
def still(new_page, team):
    """A page without scripts, which learns of nothing that happens meanwhile."""
    return new_page(team.gate, team.reviewer, java_script_enabled=False)


def test_one_press_decides_and_the_next_request_opens(page, team, receiver):
    first = team.propose("refund", refund(), expires_in=3600)
    skipped, third, fourth = (team.offer(order) for order in "234")
    page.goto("/")
    link(page, first["title"]).click()
    button(page, "Approve").click()
    expect(heading(page)).to_have_text(skipped["title"])
    expect(page.get_by_role("status")).to_contain_text(first["title"])
    link(page, "Skip to the next request").click()
    expect(heading(page)).to_have_text(third["title"])
    page.get_by_label("Not right?").fill("Two weeks,\nplease.")
    button(page, "Request changes").click()
    expect(heading(page)).to_have_text(fourth["title"])
    button(page, "Reject").click()
    expect(heading(page)).to_have_text(skipped["title"])
    button(page, "Approve").click()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()

    [decision] = team.agent.until(first, "sent")["decisions"]
    assert (decision["person"], decision["via"]) == (team.reviewer.email, "inbox")
    assert [sent.json for sent in receiver.received(first["content"]["ticket"])] == [first["content"]]
    assert team.agent.until(third, "changes_requested")["decisions"][0]["comment"] == "Two weeks,\nplease."
    assert team.agent.state(fourth) == "rejected"


def test_undo_stops_an_approved_request(page, team):
    request = team.offer(action="send_offer_later")
    page.goto(request["url"])
    button(page, "Approve").click()
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"Goes out in (10|\d)(:\d\d| minutes)"))
    assert team.agent.state(request) == "approved"
    button(page, "Undo").click()
    expect(page.locator(".meta")).to_contain_text("Nothing was sent.")
    assert team.agent.state(request) == "rejected"


def test_the_countdown_runs_and_undo_goes_when_it_ends(desk, team):
    request = team.reviewer.approve(team.offer(action="send_offer_later"))
    desk.clock.install()
    desk.goto(request["url"])
    desk.clock.fast_forward("08:00")
    expect(desk.locator(".undo time")).to_have_text(re.compile(r"^1:\d\d$"))
    desk.clock.fast_forward("02:01")
    expect(button(desk, "Undo")).to_be_hidden()


def test_the_page_follows_the_request_until_it_is_sent(desk, team):
    desk.goto(team.offer(action="send_offer_soon")["url"])
    button(desk, "Approve").click()
    expect(desk.get_by_role("status").locator(".state")).to_have_text("Sent")
    expect(button(desk, "Undo")).to_have_count(0)


def test_an_unknown_outcome_is_explained_and_resolved(page, team, receiver):
    answers = {"It arrived": "sent", "It did not; leave it": "failed", "It did not; send it again": "sent"}
    for answer, state in answers.items():
        request = team.unknown(receiver)
        page.goto("/?show=attention")
        expect_rows(page, request["title"])
        link(page, request["title"]).click()
        expect(page.get_by_text("Visto will not risk sending it twice.")).to_be_visible()
        page.get_by_label("How do you know?").fill("I asked them.")
        button(page, answer).click()
        expect(page.locator(".timeline")).to_contain_text("I asked them.")
        team.agent.until(request, state)
        assert len(receiver.received(request["content"]["ticket"])) == (2 if "again" in answer else 1)


def test_an_abandoned_continuation_is_tried_again(page, team):
    request = team.abandoned("1650")
    page.goto("/?show=attention")
    link(page, request["title"]).click()
    button(page, "Try again").click()
    expect(page.locator(".timeline")).to_contain_text("had the agent told again")
    assert team.reviewer.read(request)["continuation"]["status"] == "queued"


def test_a_stale_button_says_why_nothing_was_done_and_gives_the_comment_back(still, team):
    agent = team.agent
    request = team.offer("1")
    still.goto(request["url"])
    agent.revise(request, request["content"] | {"price": 5})
    button(still, "Approve").click()
    expect(heading(still)).to_have_text("This request has changed")
    expect(still.get_by_role("button")).to_have_count(0)
    assert agent.state(request) == "pending"

    link(still, "Open the request as it is now").click()
    still.get_by_label("Not right?").fill("A long thought.")
    agent.withdraw(agent.read(request))
    button(still, "Request changes").click()
    expect(still.locator("main")).to_contain_text("It is now: Withdrawn")
    expect(still.get_by_role("figure")).to_contain_text("A long thought.")


def test_a_press_after_the_deadline_says_that_it_has_expired(team):
    browser, request = team.gate.sign_in(team.reviewer), team.offer(expires_in=4)
    approve = browser.open(request["url"]).form("Approve")
    sleep_past(request["expires_at"])
    refused = approve.submit()
    assert refused.status == 409
    assert "this request has expired" in refused.text
    assert team.agent.state(request) == "expired"


def test_a_grant_that_was_revoked_meanwhile_decides_nothing(team):
    request = team.offer()
    approve = team.gate.sign_in(team.reviewer).open(request["url"]).form("Approve")
    team.gate.cli("people", "grant", team.reviewer.email, "audit")
    team.gate.cli("people", "revoke", team.reviewer.email, f"offers.approve@{team.scope}")
    assert approve.submit().status == 403
    assert team.agent.state(request) == "pending"
    assert team.agent.events(request)[-1]["type"] == "decision_refused"
    page = approve.page.browser.open(request["url"])
    assert "You can read this, but not decide it." in page.text
    assert page.forms("Approve") == []


def test_a_form_counts_only_from_our_own_page_and_no_link_changes_anything(team):
    request, browser = team.offer(), team.gate.sign_in(team.reviewer)
    page = browser.open(request["url"])
    approve, policy = page.form("Approve"), page.response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    others = team.gate.sign_in(team.colleague).open(request["url"]).form("Approve").fields["csrf"]
    for refused in [
        approve.submit(csrf=None),
        approve.submit(csrf=others),
        approve.submit(headers={"Origin": "https://other.example.com"}),
        approve.submit(headers={"Sec-Fetch-Site": "same-site"}),
    ]:
        assert refused.status == 403
        assert "did not come from your inbox" in refused.text

    ours = [url for url in page.links() if url.startswith(team.gate.url)]
    for url in [*ours, *(form.action for form in page.forms())]:
        for method in ("GET", "HEAD"):
            assert browser.client.request(method, url, params=approve.fields).status_code in (200, 405)
    assert "It belongs to a form" in browser.open(approve.action).text
    assert [event["type"] for event in team.agent.events(request)] == ["proposed"]
    assert approve.submit().status == 200
    team.agent.until(request, "sent")
