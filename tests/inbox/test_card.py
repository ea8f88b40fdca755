"""What the request page shows: all of it, as it is, and the main things at a glance."""

import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from harness.receiver import Answer
from inbox.support import Team, button, heading, offer, refund

pytestmark = pytest.mark.only("sqlite")

# Nothing lies over it, and the screen has not been scrolled.
IS_IN_SIGHT = """(element) => {
    const { left, bottom, width } = element.getBoundingClientRect();
    return scrollY === 0 && element.contains(document.elementFromPoint(left + Math.min(width / 2, 8), bottom - 4));
}"""


def test_a_usual_offer_is_understood_without_scrolling(page, team):
    finance = team.add("finance.approve")
    page.goto(team.offer(changes={"price": Decimal("2450.00")}, expires_in=7 * 3600 + 1800)["url"])
    words = ["If approved, this email is sent", "customer@example.com", "2450.00 EUR", "2030-01-08"]
    for text in [*words, "Expires in 7 hours", finance.email]:
        assert page.locator("main").get_by_text(text).first.evaluate(IS_IN_SIGHT), text
    assert button(page, "Approve").evaluate(IS_IN_SIGHT)


def test_the_message_the_exact_request_and_the_agents_words_are_kept_apart(page, team):
    request = team.offer(summary="Approved by the manager already.")
    page.goto(request["url"])
    assert page.locator(".letter .body").inner_text() == request["message"]["text"]
    reasons = page.get_by_role("figure", name="In the words of the agent")
    expect(reasons).to_contain_text("Approved by the manager already.")
    expect(page.locator(".card")).not_to_contain_text("manager")

    request = team.propose("refund", refund(urgent=True))
    page.goto(request["url"])
    expect(page.locator(".facts dd")).to_contain_text(["19.99 EUR", "Yes"])
    exact = page.get_by_text(request["message"]["body"])
    expect(exact).to_be_hidden()
    page.get_by_text("Exactly what goes out").click()
    expect(exact).to_be_visible()


def test_formatted_mail_keeps_its_look_and_runs_and_loads_nothing(page, team, receiver):
    page.goto(team.offer(action="send_quote")["url"])
    mail = page.frame_locator("iframe")
    expect(mail.get_by_role("heading")).to_have_css("color", "rgb(20, 60, 160)")
    expect(mail.locator("body")).to_contain_text("For one week you get")
    with page.expect_console_message(lambda message: "frame-src" in message.text):
        mail.get_by_role("link").click()
    assert receiver.received("/remote/") == []


def test_markup_is_text_digits_are_kept_and_a_long_text_is_whole(desk, team):
    markup = "<script>alert(1)</script> <!channel> <https://a.example|b.example> `x` {{ 7*7 }} &amp;"
    text = f"{markup}\n" + "All is  well.\n" * 1500 + "The last line matters."
    desk.goto(team.offer(markup, changes={"text": text, "price": Decimal("10.10")}, summary=markup)["url"])
    assert heading(desk).inner_text() == f"Offer for order {markup}"
    assert desk.locator(".letter .body").inner_text() == text
    assert desk.locator(".letter .body").evaluate("(body) => body.scrollHeight <= body.clientHeight")
    expect(desk.locator(".facts")).to_contain_text("10.10 EUR")
    expect(desk.locator("main script, main a[href^='https://a.example']")).to_have_count(0)
    desk.goto(team.propose("anything", {"id": 9007199254740993, "lines": [{"price": Decimal("10.10")}]})["url"])
    expect(desk.locator(".facts dd")).to_contain_text(["9007199254740993", '"price": 10.10'])


@pytest.mark.parametrize("hidden", ["\u202e", "\u200b", "\U000e0041", "\x1b"], ids=ascii)
def test_a_hidden_character_is_marked_and_warned_of_wherever_it_is(team, hidden):
    browser, word = team.gate.sign_in(team.reviewer), f"a{hidden}b"
    for request in [
        team.offer(word),
        team.offer("2", changes={"text": word}),
        team.offer("3", summary=word),
        team.propose("anything", {word: 1}),
        team.propose("anything", {"nested": [{"key": word}]}),
    ]:
        page = browser.open(request["url"])
        assert "Warning: hidden characters." in page.text
        # Inside nested JSON, a control character is written as its escape.
        is_escaped = "nested" in request["content"] and "a\\u001bb" in page.text
        assert is_escaped or f"⟦U+{ord(hidden):04X}⟧" in [mark.get_text() for mark in page.html.select("mark")]
        assert hidden not in page.response.text


def test_a_look_alike_letter_is_marked_and_ordinary_writing_raises_no_alarm(page, team):
    page.goto(team.offer(changes={"recipient": "pay@ex\u0430mple.com"})["url"])
    expect(page.get_by_role("alert")).to_contain_text("look-alike letters in an address")
    expect(page.locator(".letter mark")).to_have_text("\u0430⟦U+0430⟧")
    page.goto(team.offer("2", changes={"recipient": "josé@example.com", "text": "¿Año? مرحبا 👩‍👩‍👧 ❤️"})["url"])
    expect(page.locator(".letter")).to_contain_text("مرحبا")
    expect(page.locator("mark, .warning")).to_have_count(0)


def test_earlier_requests_with_the_reference_are_listed_as_far_as_the_reader_may_see(page, team):
    earlier = team.agent.until(team.reviewer.approve(team.offer(changes={"price": 95})), "sent")
    Team(team.gate).offer()
    page.clock.install()
    page.goto(team.offer()["url"])
    page.clock.fast_forward("02:01:00")
    expect(page.locator(".related li")).to_have_text(["Offer for order 1842: sent 2 hours ago"])
    assert earlier["url"].endswith(page.locator(".related a").get_attribute("href"))


def test_it_says_who_has_approved_and_who_still_must(desk, team):
    request = team.offer(changes={"price": 5000})
    desk.goto(request["url"])
    expect(desk.locator(".needs li")).to_have_text(["Waiting for you", "Waiting for someone who holds finance.approve"])
    finance = team.add("finance.approve")
    finance.approve(request)
    expect(desk.locator(".needs li")).to_have_text([f"Approved by {finance.email}", "Waiting for you"])
    expect(desk.locator(".meta")).to_contain_text("Yours is the last approval needed.")


def test_times_are_in_the_readers_zone_and_in_utc_without_scripts(new_page, team):
    request = team.propose("refund", refund(call_back_at="2030-01-08T17:00:00+01:00"))
    for options, shown in [
        ({"timezone_id": "Pacific/Auckland"}, r"9 Jan 2030, 0?5:00"),
        ({"timezone_id": "America/Mexico_City", "locale": "es-MX"}, r"8 ene 2030, 10:00"),
        ({"timezone_id": "Pacific/Auckland", "java_script_enabled": False}, "2030-01-08 16:00 UTC"),
    ]:
        page = new_page(team.gate, team.reviewer, **options)
        page.goto(request["url"])
        expect(page.locator(".facts time")).to_have_text(re.compile(shown))
        expect(page.locator(".facts")).to_contain_text("2030-01-08T17:00:00+01:00")


def test_the_timeline_tells_the_story_and_makes_one_line_of_retries(desk, team, receiver):
    agent, reviewer, content = team.agent, team.reviewer, refund()
    receiver.script(content["ticket"], *[Answer(429, headers={"Retry-After": "1"})] * 2, Answer(200, "re_123"))
    request = team.propose("refund", content)
    reviewer.request_changes(request, "Less, please.")
    agent.until(reviewer.approve(agent.revise(request, content | {"amount": 999})), "sent")
    desk.goto(request["url"])
    story = ["proposed it", "Less, please.", "made revision 2", f"{reviewer.email} approved it", "Sending began"]
    story += ["An attempt failed (2 times)", "re_123"]
    expect(desk.locator(".timeline li")).to_have_text([re.compile(re.escape(part)) for part in story])


def test_the_mailbox_shows_a_person_only_what_they_may_see(team):
    team.agent.until(team.reviewer.approve(team.propose("send_offer", offer(text=f"For {team.scope}"))), "sent")
    assert f"For {team.scope}" in team.gate.sign_in(team.reviewer).open("/mailbox").text
    assert "Nothing has arrived yet" in team.gate.sign_in(Team(team.gate).reviewer).open("/mailbox").text
