"""The lists: their order, their filters, and how they keep up."""

import pytest
from playwright.sync_api import expect

from harness.receiver import Answer
from harness.waiting import eventually
from inbox.support import button, expect_rows, heading, link, refund

on_sqlite = pytest.mark.only("sqlite")


def titles(page):
    return [row.get_text() for row in page.html.select(".rows [data-row]")]


def offers(*orders):
    return [f"Offer for order {order}" for order in orders]


@pytest.mark.both_databases
def test_each_request_is_on_its_shelf_and_the_soonest_deadline_is_on_top(team, receiver):
    agent, reviewer = team.agent, team.reviewer
    team.add("finance.approve")
    for order, hours in [("2", 2), ("3", 3), ("1", 1)]:
        team.offer(order, expires_in=hours * 3600)
    reviewer.approve(team.offer("half approved", changes={"price": 5000}))
    team.colleague.approve(team.offer("only finance is missing", changes={"price": 5000}))
    team.offer("of another team", scope="elsewhere")
    team.offer("draft", changes={"price": None})
    reviewer.request_changes(team.offer("sent back"))
    team.unknown(receiver, ticket=f"unknown-{team.scope}")
    receiver.script(f"failed-{team.scope}", Answer(402))
    agent.until(reviewer.approve(team.propose("refund", refund(ticket=f"failed-{team.scope}"))), "failed")
    team.abandoned("abandoned")

    browser = team.gate.sign_in(reviewer)
    assert titles(browser.open("/")) == offers(1, 2, 3)
    refunds = [f"Refund for ticket {state}-{team.scope}" for state in ("failed", "unknown")]
    assert titles(browser.open("/?show=attention")) == [*offers("abandoned"), *refunds]
    assert titles(browser.open("/?show=drafts")) == offers("sent back", "draft")
    assert len(titles(browser.open("/?show=all"))) == 10
    assert titles(team.gate.sign_in(team.add("audit")).open("/")) == []


@pytest.mark.both_databases
def test_two_hundred_requests_are_all_reached_page_by_page(team):
    for order in range(200):
        team.offer(str(order), expires_in=3600 + 100 * order)
    browser = team.gate.sign_in(team.reviewer)
    for url, order in [("/", range(200)), ("/?show=all", reversed(range(200)))]:
        found = []
        while url:
            page = browser.open(url)
            found += titles(page)
            url = (page.html.select_one("[rel=next]") or {}).get("href")
        assert found == offers(*order)


@on_sqlite
def test_filters_and_search(page, team):
    other = team.gate.add_agent()
    team.reviewer.reject(team.offer("Año-7"))
    team.offer("8", scope=f"{team.scope}/north")
    team.propose("refund", refund(ticket="T-9"))
    other.propose("refund", refund(ticket="T-10"), scope=team.scope)

    for label, value, found in [
        ("Action", "Send offer", offers(8)),
        ("Scope", f"{team.scope}/north", offers(8)),
        ("Agent", other.name, ["Refund for ticket T-10"]),
    ]:
        page.goto("/")
        page.get_by_text("Filters").click()
        if label == "Action":
            page.get_by_label(label).select_option(label=value)
        else:
            page.get_by_label(label).fill(value)
        button(page, "Apply").click()
        expect_rows(page, *found)

    page.goto("/")
    for text, found in [("AÑO", offers("Año-7")), ("order/8", offers(8)), ("%", [])]:
        page.get_by_role("searchbox").fill(text)
        with page.expect_navigation():
            button(page, "Search").click()
        expect_rows(page, *found)
    expect(page.get_by_role("heading", name="Nothing found")).to_be_visible()


@pytest.mark.both_databases
def test_a_search_finds_titles_and_references_and_a_bad_filter_is_explained(team):
    team.offer("Año-7")
    browser = team.gate.sign_in(team.reviewer)
    for query in ["q=AÑO", "q=order/Año-7", f"agent={team.agent.name}&action=send_offer&scope={team.scope}/"]:
        assert titles(browser.open(f"/?{query}")) == offers("Año-7")
    for query, field in [("scope=a//b", "scope"), ("q=%00", "q"), ("agent=" + "a" * 256, "agent")]:
        refused = browser.open(f"/?{query}")
        assert refused.status == 422
        assert field in refused.html.select_one(".warning").get_text()


@on_sqlite
def test_the_list_and_the_count_in_the_title_keep_up_without_a_reload(page, team):
    page.goto("/")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    page.get_by_role("searchbox").fill("half typed")
    later, sooner = team.offer("2"), team.offer("1", expires_in=3600)
    expect_rows(page, *offers(1, 2))
    expect(page).to_have_title("(2) Waiting for me · Visto")
    team.agent.withdraw(sooner)
    expect_rows(page, *offers(2))
    team.reviewer.reject(later)
    expect(page).to_have_title("Waiting for me · Visto")
    expect(page.get_by_role("searchbox")).to_have_value("half typed")


@on_sqlite
def test_a_wide_screen_shows_what_else_is_waiting_beside_the_request(desk, team):
    desk.goto(team.offer("1")["url"])
    queue = desk.get_by_role("navigation", name="Waiting for me")
    expect(queue.locator("[aria-current=page]")).to_contain_text("Offer for order 1")
    team.offer("2")
    queue.get_by_text("Offer for order 2").click()
    expect(heading(desk)).to_have_text("Offer for order 2")


@on_sqlite
def test_someone_with_no_grant_is_told_what_to_do(new_page, gate):
    page = new_page(gate, gate.add_person())
    page.goto("/")
    expect(page.get_by_text("Ask an administrator for a permission.")).to_be_visible()
    expect(link(page, "Admin")).to_have_count(0)


@on_sqlite
def test_a_full_list_and_a_request_page_each_weigh_under_150_kb_with_their_assets(new_page, team):
    requests = [team.offer(f"{order}-{'ñ' * 200}", summary="Why. " * 100) for order in range(60)]
    for url, shown in [("/", ".rows li >> nth=49"), (requests[0]["url"], "#queue li >> nth=19")]:
        page, answers = new_page(team.gate, team.reviewer), {}
        page.on("requestfinished", lambda request, answers=answers: answers.setdefault(request.url, request))
        page.goto(url)
        expect(page.locator(shown)).to_be_attached()
        eventually(lambda page=page, answers=answers: page.title() and len(answers) >= 5)
        sizes = [request.sizes() for request in list(answers.values())]
        assert 30_000 < sum(size["responseBodySize"] + size["responseHeadersSize"] for size in sizes) < 150_000
