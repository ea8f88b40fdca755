"""What a page says is true, and stays true."""

import re

import pytest
from playwright.sync_api import expect

from harness.receiver import Answer
from harness.waiting import seconds
from inbox.support import Team, button, heading, link, offer, refund, set_up
from operations.support import reload

pytestmark = pytest.mark.only("sqlite")


def test_an_approval_that_a_revision_voided_is_no_longer_in(desk, team):
    request, other = team.offer("1", changes={"price": 5000}), team.offer("2")
    desk.goto(request["url"])
    button(desk, "Approve").click()
    done = desk.get_by_role("status")
    expect(done).to_contain_text("Your approval is in")
    team.agent.revise(other, offer("2", price=5))
    expect(desk.get_by_role("alert")).to_be_visible()
    team.agent.revise(request, offer("1", price=6000))
    expect(done).to_contain_text("your approval no longer counts")
    expect(done.locator(".state")).to_have_text("Waiting")


def test_a_request_that_is_sent_meanwhile_no_longer_says_if_approved(desk, team):
    request = team.offer()
    desk.goto(request["url"])
    expect(desk.locator(".effect")).to_have_text("If approved, this email is sent")
    team.colleague.approve(request)
    expect(desk.locator(".effect")).to_have_text("What was approved")


def test_an_edit_that_a_rule_approves_is_confirmed_and_can_be_undone(desk, team):
    request = team.credit()
    desk.goto(f"{request['url']}/edit?digest={request['digest']}")
    desk.get_by_label("Amount").fill("5")
    button(desk, "Preview").click()
    button(desk, "Approve").click()
    expect(desk.get_by_role("status")).to_contain_text("The rule “small credit” approved it.")
    button(desk, "Undo").click()
    assert team.agent.until(request, "rejected")["revision"] == 2


def test_retries_a_changed_destination_and_an_outage_are_told(new_gate, new_page, receiver):
    config = set_up(receiver).replace('type = "http"', 'type = "http"\ndedupes_for = "24h"')
    team = Team(new_gate(config))
    page, content = new_page(team.gate, team.reviewer), refund()
    receiver.script(content["ticket"], Answer(503, headers={"Retry-After": "200"}))
    page.goto(team.reviewer.approve(team.propose("refund", content))["url"])
    expect(page.locator(".meta")).to_contain_text(re.compile(r"Visto is trying again.\s+Next try: in \d minutes"))
    expect(page.locator(".urgent")).to_contain_text("The receiver recognises a repeat")
    expect(page.locator("main")).not_to_contain_text("will not risk")

    request = team.propose("refund", refund())
    page.goto(request["url"])
    reload(team.gate, config.replace(f'url = "{receiver.url}"', f'url = "{receiver.url}/elsewhere"'))
    expect(page.get_by_role("alert")).to_contain_text("Warning: its destination has changed.")
    page.goto("/batch/refund")
    expect(page.get_by_role("alert")).to_contain_text("Warning: its destination has changed.")
    expect(page.get_by_label(request["title"])).not_to_be_checked()

    page.goto("/")
    team.gate.stop()
    expect(page.get_by_role("alert")).to_contain_text("Visto cannot be reached")
    team.gate.start()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_list_says_when_the_sign_in_has_ended(desk, team):
    team.offer()
    with desk.expect_response("**/live"):
        desk.goto("/")
    other_tab = desk.context.new_page()
    other_tab.goto("/account")
    button(other_tab, "Sign out").click()
    expect(heading(other_tab)).to_have_text("Sign in")
    other_tab.close()
    # As when the reader comes back to this tab, which a browser without a screen does not report.
    desk.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(desk.get_by_role("alert")).to_contain_text("Your sign-in has ended")
    expect(desk).to_have_title("Waiting for me · Visto")
    link(desk, "Sign in again").click()
    expect(heading(desk)).to_have_text("Sign in")


def test_an_end_is_told_by_its_cause(desk, team, receiver):
    agent, reviewer, content = team.agent, team.reviewer, refund()
    receiver.script(content["ticket"], 422)
    refused = agent.until(reviewer.approve(team.propose("refund", content)), "failed")
    own = reviewer.approve(team.propose("anything", {"note": "For the agent to do."}))
    agent.claim(own, "one")
    leaving = team.gate.add_agent()
    orphan = leaving.propose("send_offer", offer(), scope=team.scope)
    team.gate.cli("agents", "remove", leaving.name)
    for request, saying in [
        (refused, "The receiver refused it."),
        (reviewer.resolve(team.unknown(receiver), "not_sent"), "It did not arrive."),
        (agent.result(own, "one", "failed"), "The agent could not carry it out."),
        (agent.withdraw(team.offer()), "The agent took it back."),
        (orphan, "Its agent has been removed."),
    ]:
        desk.goto(request["url"])
        expect(desk.locator(".meta")).to_contain_text(saying)
    expect(desk.locator(".timeline li").last).to_contain_text("It was withdrawn, because its agent was removed")


def test_a_new_summary_deadline_or_file_shows_as_a_difference(desk, team):
    def upload(content):
        headers = {"Content-Type": "text/plain"}
        return team.agent.call("POST", "/v1/files?name=proof.txt", content, headers=headers).json()["id"]

    request = team.credit(proof=upload(b"old"))
    content = request["content"] | {"proof": upload(b"new")}
    team.agent.revise(request, content, summary="A better scan.", expires_in=7200)
    desk.goto(request["url"])
    expect(desk.locator(".diff dt")).to_have_text(["Proof", "The agent's summary", "Deadline"])
    expect(desk.locator(".diff ins").nth(1)).to_have_text("A better scan.")
    expect(desk.locator(".diff time")).to_have_count(2)
    links = [desk.locator(f".diff {tag} a").get_attribute("href") for tag in ("del", "ins")]
    assert [desk.request.get(href).text() for href in links] == ["old", "new"]


def test_a_revision_of_only_the_summary_or_only_the_deadline_shows_its_difference(desk, team):
    reworded, extended = team.credit(), team.credit()
    team.agent.revise(reworded, reworded["content"], summary="They asked twice.")
    desk.goto(reworded["url"])
    expect(desk.locator(".diff dt")).to_have_text(["The agent's summary"])
    expect(desk.locator(".diff ins")).to_have_text("They asked twice.")

    revised = team.agent.revise(extended, extended["content"], expires_in=7200)
    desk.goto(extended["url"])
    expect(desk.locator(".diff dt")).to_have_text(["Deadline"])
    shown = [desk.locator(f".diff {tag} time").get_attribute("datetime") for tag in ("del", "ins")]
    assert [seconds(moment) for moment in shown] == [seconds(one["expires_at"]) for one in (extended, revised)]
