"""The overview's figures, against sets whose answers are worked out here."""

import itertools
import random
import statistics
import time

import pytest

from harness.names import unique
from harness.offers import http_destination
from harness.receiver import Answer, Receiver
from harness.records import change_record, read_record, to_record
from harness.waiting import eventually
from inbox.support import Team, offer, refund, set_up

pytestmark = pytest.mark.both_databases
MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000


@pytest.fixture(scope="module")
def closed():
    return Receiver()


@pytest.fixture
def gate(shared_gate, receiver, closed):
    brief = 'permission = "offers.approve"\ngrace = "1s"\nfields.text = { type = "text" }'
    away = '[actions.away]\npermission = "offers.approve"\nsend = { via = "away", path = "/" }\n'
    return shared_gate(f"{set_up(receiver)}{http_destination('away', closed.url)}{away}[actions.brief]\n{brief}")


def figures(browser):
    """By the action's label."""

    def read(section):
        legend = (entry.get_text().rsplit(" ", 1) for entry in section.select(".legend li"))
        return {
            "outcomes": {label: int(count) for label, count in legend},
            "median": [figure.get_text().removesuffix(" median") for figure in section.select(".figure")][1:],
            "bars": [int(bar.get_text()) for chart in section.select(".columns")[1:] for bar in chart.select("rect")],
            "advice": [tip.get_text() for tip in section.select(".tip, .warning")],
        }

    return {section.h2.get_text(): read(section) for section in browser.open("/overview").html.select("section.action")}


def proposed_ago(team, request, age):
    created = read_record(team.gate, "requests", id=request["id"])["created_at"]
    change_record(team.gate, "requests", "request", {"created_at": created - age}, id=request["id"])
    return request


def test_the_median_lies_between_the_middle_two_and_a_draft_is_not_the_reviewers_time(team):
    for age in [2 * MINUTE, 6 * HOUR]:
        team.reviewer.reject(proposed_ago(team, team.propose("refund", refund()), age))
    draft = proposed_ago(team, team.offer(changes={"price": None}), 6 * HOUR)
    team.reviewer.approve(team.agent.revise(draft, offer()))
    # The reviewer's own edit makes a revision too, and starts no new wait.
    edited = team.offer("2", action="send_quote")
    time.sleep(1)
    team.reviewer.approve(edited, content=offer("2", price=5))
    shown = figures(team.gate.sign_in(team.reviewer))
    assert (shown["Refund"]["median"], shown["Refund"]["bars"]) == (["3 hours"], [0, 1, 0, 1, 0, 0])
    assert shown["Send offer"]["bars"] == [1, 0, 0, 0, 0, 0]
    assert shown["Send quote"]["median"] not in ([], ["0 seconds"])


def test_what_was_approved_and_did_not_go_out_is_counted_apart_and_leads_to_no_advice(team, receiver):
    agent, reviewer = team.agent, team.reviewer

    def brief(text):
        return team.propose("brief", {"text": text}, key=unique(), expires_in=5)

    expiring = [reviewer.approve(brief("Never claimed")), reviewer.request_changes(brief("Sent back"))]
    expiring += [brief(None), brief("Nobody answers"), reviewer.approve(team.propose("away", {}, expires_in=5))]
    outage = refund()
    receiver.script(outage["ticket"], Answer(429, headers={"Retry-After": 3600}))
    retrying = reviewer.approve(team.propose("refund", outage))
    for status in [422] * 9 + [200]:
        content = refund()
        receiver.script(content["ticket"], status)
        agent.until(reviewer.approve(team.propose("refund", content)), "sent" if status == 200 else "failed")
    team.unknown(receiver)
    eventually(lambda: agent.read(retrying)["delivery"]["status"] == 429)
    browser = team.gate.sign_in(reviewer)
    stored = "SELECT count(*) FROM requests WHERE scope = ? AND state = 'expired'"
    eventually(lambda: team.gate.database.sql(stored, team.scope) == [(len(expiring),)])

    shown = figures(browser)
    late = {"Approved, but not sent in time": 1, "Expired": 1, "Left unfinished by the agent": 2}
    assert shown["Brief"]["outcomes"] == late
    assert shown["Away"]["outcomes"] == {"Approved, but not sent in time": 1}
    sent = {"Approved unchanged": 1, "Approved, but sending failed": 10, "Approved, but unconfirmed": 1}
    assert (shown["Refund"]["outcomes"], shown["Refund"]["advice"]) == (sent, [])


def test_each_person_is_counted_only_what_concerns_them(team):
    team.offer("small")
    team.offer("large", changes={"price": 2000})
    team.offer("narrowed", permission="legal")
    Team(team.gate).offer("elsewhere", changes={"price": 2000})
    crowded = team.gate.add_person(*(f"offers.approve@other-{n}" for n in range(200)), f"offers.approve@{team.scope}")
    for person, count in [
        (team.reviewer, 2),
        (crowded, 2),
        (team.add("finance.approve"), 1),
        (team.add("offers.approve", "legal"), 3),
        (team.add("audit"), 3),
        (team.add("legal"), 0),
    ]:
        shown = figures(team.gate.sign_in(person))
        assert [action["outcomes"] for action in shown.values()] == [{"Still open": count}] * bool(count)


def test_the_whole_period_counts_however_many_there_are_and_no_content_is_read(new_gate, receiver):
    team, chance = Team(new_gate(set_up(receiver))), random.Random(6)
    gate, model = team.gate, team.reviewer.reject(team.propose("refund", refund()))
    record, now = read_record(gate, "requests", id=model["id"]), int(time.time() * 1000)
    gate.database.sql("UPDATE requests SET scope = 'elsewhere'")
    inside = [(now - chance.randrange(28 * DAY), int(chance.lognormvariate(14, 2))) for _ in range(5200)]
    outside = [(now - 31 * DAY - number, DAY) for number in range(100)]
    rows = []
    for number, (created, wait) in enumerate(inside + outside):
        request = f"req_{created << 80 | number:032x}"
        # A few long comments fill a step of the walk before its count of rows does.
        decision = record["decisions"][0] | {
            "at": created + wait,
            "comment": "x" * 500_000 * (abs(now - created - DAY) < 2 * HOUR),
        }
        copy = record | {"id": request, "created_at": created, "decisions": [decision]}
        rows.append((request, team.scope, to_record(gate, "request", copy)))
    # None of them has a revision, so there is no content to read.
    columns = "id, scope, record, version, revision, agent, action, permission, state, size, changed_at"
    for start in range(0, len(rows), 1000):
        some = rows[start : start + 1000]
        values = ", ".join(["(?, ?, ?, 2, 1, '', 'refund', 'offers.approve', 'rejected', 0, 0)"] * len(some))
        gate.database.sql(f"INSERT INTO requests ({columns}) VALUES {values}", *(part for row in some for part in row))

    waits, ends = [wait for _, wait in inside], [0, MINUTE, 10 * MINUTE, HOUR, 8 * HOUR, DAY, float("inf")]
    assert figures(gate.sign_in(team.reviewer))["Refund"] == {
        "outcomes": {"Rejected": 5200},
        "median": [f"{int(statistics.median(waits) // MINUTE)} minutes"],
        "bars": [sum(start <= wait < end for wait in waits) for start, end in itertools.pairwise(ends)],
        "advice": [],
    }
