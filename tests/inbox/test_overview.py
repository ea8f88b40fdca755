"""The overview's figures and advice, and the choice of language and appearance."""

import pytest
from playwright.sync_api import expect

from harness.clock import wrong_clock
from inbox.support import Team, button, heading, link, offer, refund, set_up

pytestmark = pytest.mark.only("sqlite")


def test_the_overview_counts_outcomes_and_points_out_rules_and_expiry(page, team):
    agent, reviewer = team.agent, team.reviewer
    page.goto("/overview")
    expect(page.get_by_text("No requests yet")).to_be_visible()
    expiring = [team.offer(f"late-{number}", expires_in=3) for number in range(3)]
    for number in range(10):
        reviewer.approve(team.propose("refund", refund()))
        if number < 6:
            reviewer.approve(team.offer(str(number)))
    reviewer.approve(team.offer("edited"), content=offer("edited", price=5))
    reviewer.reject(team.offer("rejected"))
    agent.withdraw(team.offer("withdrawn"))
    team.offer("open")
    Team(team.gate).offer("of another team")
    for request in expiring:
        agent.until(request, "expired")

    link(page, "Overview").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(["Send offer", "Refund"])
    offers, refunds = page.locator("main section").all()
    outcomes = ["Approved unchanged 6", "Approved after changes 1", "Rejected 1", "Expired 3", "Withdrawn 1"]
    expect(offers.locator(".legend li")).to_have_text([*outcomes, "Still open 1"])
    expect(offers.locator(".figure").first).to_contain_text("13")
    expect(offers.get_by_role("img", name="<1 min: 8;")).to_be_visible()
    expect(offers.locator(".tip, .warning")).to_have_text(["27 % expired. Allow more time, or ask more people."])
    advice = "100 % were approved unchanged. A rule could approve the routine ones."
    expect(refunds.locator(".tip, .warning")).to_have_text([advice])


def test_the_volume_chart_has_a_bar_for_each_day_of_the_last_thirty(new_gate, receiver):
    team, days = Team(new_gate(set_up(receiver), start=False)), []
    for age, count in [(31, 3), (28, 2), (0, 1)]:
        team.gate.env = wrong_clock(f"-{age}d")
        team.gate.kill().start()
        made = [team.offer(f"{age}-{number}")["created_at"] for number in range(count)]
        days.append(f"{made[0][:10]}: {count}")
    chart = team.gate.sign_in(team.reviewer).open("/overview").html.select_one("svg.columns")
    assert [bar.get_text() for bar in chart.select("rect")] == days[1:]


def test_language_and_appearance_follow_the_browser_until_a_choice_is_made(new_page, team, screen):
    request = team.offer()
    page = new_page(team.gate, team.reviewer, **screen, locale="es-MX", color_scheme="dark")
    page.goto(request["url"])
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 19, 22)")
    expect(page.locator(".meta")).to_contain_text("Caduca dentro de 23 horas")
    button(page, "English").click()
    expect(button(page, "Approve")).to_be_visible()

    page.goto("/account")
    page.get_by_label("Language").select_option(label="Español")
    page.get_by_label("Appearance").select_option(label="Light")
    button(page, "Save").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(248, 249, 250)")
    page.goto(request["url"])
    button(page, "Aprobar").click()
    expect(heading(page)).to_have_text("Solicitudes")
    team.agent.until(request, "sent")
