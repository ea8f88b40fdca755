"""Whatever is stuck shows under "Needs attention", with its cause."""

import pytest
from playwright.sync_api import expect

from harness.offers import http_destination
from harness.receiver import Answer, Receiver
from harness.records import change_record, read_record
from harness.waiting import eventually, throughout
from inbox.support import Team, button, expect_rows, refund, set_up

ATTENTION = "/?show=attention"


def causes(browser):
    rows = browser.open(ATTENTION).html.select(".rows li")
    return {row.a["id"].removeprefix("row-"): row.select_one(".cause p").get_text() for row in rows}


def expect_causes(browser, *expected):
    """Each is a request, and a part of what its entry says."""

    def check():
        shown = causes(browser)
        assert set(shown) == {request["id"] for request, _ in expected}
        return all(words in shown[request["id"]] for request, words in expected)

    eventually(check)


def meeting(team, receiver, *answers, **more):
    content = refund()
    receiver.script(content["ticket"], *answers)
    return team.reviewer.approve(team.propose("refund", content, **more))


@pytest.mark.both_databases
def test_what_is_approved_and_does_not_go_out_is_listed_until_it_does(new_gate, receiver, stack):
    closed = Receiver()
    away = '[actions.away]\npermission = "offers.approve"\nsend = { via = "away", path = "/" }\n'
    team = Team(new_gate(set_up(receiver) + http_destination("away", closed.url) + away))
    browser = team.gate.sign_in(team.reviewer)
    refused = team.reviewer.approve(team.propose("away", {}))
    unauthorized, throttled = meeting(team, receiver, 401), meeting(team, receiver, 429)
    expired = meeting(team, receiver, 429, expires_in=4)
    unclaimed = team.reviewer.approve(team.propose("anything", {"n": 1}, expires_in=4))
    unanswered = team.offer("nobody answered", expires_in=2)
    team.reviewer.approve(team.offer("in its undo window", action="send_offer_later"))
    team.agent.until(unanswered, "expired")
    lapsed = [(request, "It was approved, but expired") for request in (expired, unclaimed)]
    stuck = [(unauthorized, "credentials. Visto keeps trying. The destination answered 401"), (throttled, "slow down")]
    expect_causes(browser, (refused, "cannot be reached"), *stuck, *lapsed)
    assert browser.open("/").html.select_one(".count.attention").text == "5"
    assert causes(team.gate.sign_in(Team(team.gate).reviewer)) == {}

    browser.client.headers["Accept-Language"] = "es"
    assert "el destino rechaza las credenciales" in causes(browser)[unauthorized["id"]]
    assert "caducó antes de salir" in causes(browser)[expired["id"]]
    stack.enter_context(closed)
    team.reviewer.reject(unauthorized), team.agent.withdraw(throttled)
    team.agent.revise(expired, expired["content"], expires_in=3600)
    expect_causes(browser, (unclaimed, "caducó"))


@pytest.mark.both_databases
def test_what_is_approved_and_not_claimed_in_half_a_minute_is_listed_until_it_is(team):
    gate, browser = team.gate, team.gate.sign_in(team.reviewer)
    request = team.reviewer.approve(team.propose("anything", {"n": 1}))
    ready = read_record(gate, "requests", id=request["id"])["ready_at"]
    change_record(gate, "requests", "request", {"ready_at": ready - 30_000}, id=request["id"])
    expect_causes(browser, (request, "Approved, but the agent has not claimed it."))
    team.agent.claim(request, "at last")
    expect_causes(browser)


@pytest.mark.both_databases
def test_a_dismissal_is_on_record_holds_for_everyone_and_ends_with_a_new_cause(team, receiver):
    gate, request = team.gate, meeting(team, receiver, Answer(429, headers={"Retry-After": 1}))
    mine, colleagues, auditors = map(gate.sign_in, [team.reviewer, team.colleague, team.add("audit")])
    expect_causes(auditors, (request, "slow down"))
    assert auditors.open(ATTENTION).forms("Dismiss") == []
    form = mine.open(ATTENTION).form("Dismiss")
    for browser, status in [(auditors, 403), (gate.sign_in(Team(gate).reviewer), 404)]:
        fields = form.fields | {"csrf": browser.open("/").form("Sign out").fields["csrf"]}
        assert browser.client.post("/", data=fields).status_code == status
    assert form.submit(entries="nonsense").status == 400

    assert "Nothing needs attention" in form.submit().text
    attempts = len(receiver.received(request["content"]["ticket"]))
    receiver.wait_for(request["content"]["ticket"], attempts + 1)
    assert causes(colleagues) == {}
    receiver.script(request["content"]["ticket"], 402)
    expect_causes(colleagues, (request, "the delivery failed"))
    assert "the delivery failed" in form.submit().text, "the old page did not show this cause"
    dismissals = [event for event in team.agent.events(request) if event["type"] == "dismissed"]
    assert [(event["actor"], event["cause"]) for event in dismissals] == [(team.reviewer.email, "throttled")]


def test_entries_come_without_a_reload_and_are_dismissed_singly_or_together(page, team, receiver):
    page.goto(ATTENTION)
    expect(page.get_by_text("Nothing needs attention")).to_be_visible()
    oldest, second, newest = (team.unknown(receiver) for _ in range(3))
    expect_rows(page, newest["title"], second["title"], oldest["title"])
    button(page, "Dismiss").nth(1).click()
    expect_rows(page, newest["title"], oldest["title"])
    button(page, "Dismiss all on this page").click()
    expect(page.get_by_text("Nothing needs attention")).to_be_visible()
    page.goto(second["url"])
    expect(page.locator(".timeline")).to_contain_text(f"{team.reviewer.email} dismissed it")
    expect(button(page, "It arrived")).to_be_visible()


@pytest.mark.both_databases
def test_a_permission_that_nobody_holds_is_shown_to_administrators_without_the_content(new_gate, receiver):
    team = Team(new_gate(set_up(receiver)), scope="sales")
    gate, admin = team.gate, team.gate.add_person(admin=True)
    admins, reviewers = gate.sign_in(admin), gate.sign_in(team.reviewer)
    usual, large = team.offer("usual"), team.offer("secret", changes={"price": 5000})
    for browser in (admins, reviewers):
        expect_causes(browser, (large, "holds the permission finance.approve@sales."))
    text = admins.open(ATTENTION).text
    assert ("secret" in text, "customer@" in text, "5000" in text) == (False, False, False)
    assert admins.open(f"{ATTENTION}&q=secret").html.select(".rows li") == []
    assert [event["type"] for event in team.agent.events(large)] == ["proposed"]

    finance = team.add("finance.approve")
    expect_causes(admins)
    gate.cli("people", "remove", finance.email)
    expect_causes(admins, (large, "finance.approve@sales"))
    admins.open(ATTENTION).form("Dismiss").submit()
    assert causes(admins) == causes(reviewers) == {}

    gate.stop().cli("people", "revoke", team.reviewer.email, "offers.approve@sales")
    gate.start()
    expect_causes(admins, (usual, "offers.approve@sales"))
    jwt = f'[[identity.jwt]]\nissuer = "app"\naudience = "visto"\nsecret = "{"s" * 32}"\ngrants_claim = "grants"\n'
    gate.stop().configure(gate.config + jwt).start()
    expect_causes(admins)
    team.offer("for somebody with a JWT")
    throughout(3.5, lambda: causes(admins) == {})


def test_an_approval_whose_giver_lost_the_grant_puts_the_request_back_on_the_list(desk, team):
    team.add("finance.approve")
    request = team.colleague.approve(team.offer("1", changes={"price": 5000}))
    desk.goto("/")
    expect(desk.get_by_text("Nothing is waiting for you")).to_be_visible()
    team.gate.cli("people", "remove", team.colleague.email)
    expect_rows(desk, request["title"])
    expect(desk.locator(".rows li")).to_contain_text("Needs approving again")
