"""No list is empty, or ends, because of what lies before its rows."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from inbox.support import listed

pytestmark = pytest.mark.both_databases


def many(count, make):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(make, range(count)))


def test_what_waits_for_me_is_found_behind_six_hundred_that_do_not(team):
    gate, reviewer = team.gate, team.reviewer
    team.add("finance.approve")
    mine = [team.offer(f"mine {n}", expires_in=7200 + n)["id"] for n in range(3)]
    many(600, lambda n: reviewer.approve(team.offer(str(n), changes={"price": 5000}, expires_in=3600)))
    browser = gate.sign_in(reviewer)
    page = browser.open("/")
    assert (listed(page), page.html.select_one(".count.waiting").text, page.html.select("[rel=next]")) == (
        mine,
        "3",
        [],
    )
    assert len(browser.open("/queue").html.select("li")) == 3
    assert browser.open(f"/requests/{mine[2]}").html.select_one(".next a")["href"] == f"/requests/{mine[0]}"


@pytest.mark.parametrize(("count", "audit"), [(200, False), (201, False), (450, True)])
def test_any_number_of_grants_finds_its_requests_behind_other_peoples(team, count, audit):
    gate, scope = team.gate, f"{team.scope}-own"
    others = [f"permission-{n}@{scope}/{n}" for n in range(count - 1 - audit)] + [f"audit@{scope}"] * audit
    person = gate.add_person(*others, f"offers.approve@{scope}")
    sent = team.agent.until(person.approve(team.offer("sent", scope=scope)), "sent")["id"]
    mine = [team.offer(f"mine {n}", scope=scope, expires_in=7200 + n)["id"] for n in range(3)]
    many(60, lambda n: team.offer(str(n), expires_in=3600))

    browser = gate.sign_in(person)
    assert listed(browser.open("/")) == mine
    assert listed(browser.open("/?show=all")) == listed(browser.open("/?q=offer")) == [*mine[::-1], sent]
    first = person.get("/v1/requests", limit=2, state="pending")
    second = person.get("/v1/requests", limit=2, state="pending", cursor=first["next_cursor"])
    assert [[item["id"] for item in page["items"]] for page in (first, second)] == [mine[:0:-1], mine[:1]]
    assert second["next_cursor"] is None


def test_the_mailbox_shows_my_mail_behind_fifty_that_are_not(team):
    gate, scope = team.gate, f"{team.scope}-own"
    few = gate.add_person(f"offers.approve@{scope}")
    plenty = gate.add_person(f"offers.approve@{scope}", *(f"other@{n}" for n in range(200)))
    team.agent.until(few.approve(team.offer("mine", scope=scope)), "sent")
    many(55, lambda n: team.agent.until(team.reviewer.approve(team.offer(str(n))), "sent"))
    for person, count in [(few, 1), (plenty, 1), (team.reviewer, 50), (gate.add_person(), 0)]:
        mails = gate.sign_in(person).open("/mailbox").html.select("article")
        assert (len(mails), any("order mine" in mail.text for mail in mails)) == (count, count == 1)


def test_a_page_past_the_end_does_not_say_that_nothing_waits(team):
    requests = many(51, lambda n: team.offer(str(n), expires_in=3600 + 100 * n))
    browser = team.gate.sign_in(team.reviewer)
    more = browser.open("/").html.select_one("[rel=next]")["href"]
    team.agent.withdraw(requests[-1])
    assert browser.open(more).html.select_one(".empty h2").text == "There are no more"
