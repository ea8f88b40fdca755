"""Every command in every state, held to the table of states."""

import threading

import pytest

from harness.offers import answered, approved, assert_never_sent, changed, offer, order_of
from harness.receiver import Answer
from harness.waiting import at_once

pytestmark = pytest.mark.both_databases

OPEN = {"revise": "pending", "renew": "pending", "withdraw": "withdrawn"}
UNDO = {"reject": "rejected", "request_changes": "changes_requested"}
# The state: its outcome, and where each command that it allows leads. `renew` is a revision with a new deadline.
TABLE = {
    "draft": (None, OPEN),
    "pending": (None, OPEN | UNDO | {"approve": "approved"}),
    "changes_requested": ("changes_requested", OPEN),
    "approved": (None, OPEN | UNDO),
    "sending": (None, {}),
    "sent": ("approved", {}),
    "failed": ("failed", {"renew": "pending"}),
    "unknown": ("unknown", {"resolve": "sent"}),
    "rejected": ("rejected", {}),
    "expired": ("expired", {"renew": "pending"}),
    "withdrawn": ("withdrawn", {"withdraw": "withdrawn"}),
}


def commands(agent, person):
    return {
        "revise": lambda request, **more: agent.revise(request, changed(request), **more),
        "renew": lambda request, **more: agent.revise(request, changed(request), expires_in=7200, **more),
        "withdraw": agent.withdraw,
        "approve": person.approve,
        "reject": person.reject,
        "request_changes": person.request_changes,
        "resolve": lambda request, **more: person.resolve(request, "sent", **more),
    }


@pytest.fixture
def request_in(gate, agent, reviewer, receiver, stack):
    release = threading.Event()
    stack.callback(release.set)

    def pending(**more):
        return agent.propose("send_in_an_hour", offer(), **more)

    makers = {
        "draft": lambda: agent.propose("send_in_an_hour", offer(text=None)),
        "pending": pending,
        "changes_requested": lambda: reviewer.request_changes(pending()),
        "approved": lambda: reviewer.approve(pending()),
        "sending": lambda: answered(gate, receiver, Answer(after=release)),
        "sent": lambda: approved(gate),
        "failed": lambda: answered(gate, receiver, 400),
        "unknown": lambda: answered(gate, receiver, 500),
        "rejected": lambda: reviewer.reject(pending()),
        "expired": lambda: pending(expires_in=1),
        "withdrawn": lambda: agent.withdraw(pending()),
    }
    return lambda state: agent.until(makers[state](), state)


@pytest.mark.parametrize("state", TABLE)
def test_each_state_allows_exactly_the_commands_of_the_table(gate, agent, request_in, state):
    # A second person, whose decisions are never repeats.
    colleague = gate.add_person("approve")
    outcome, allowed = TABLE[state]
    request = request_in(state)
    assert request["outcome"] == outcome
    can = set(request["can"] + colleague.read(request)["can"]) - {"edit", "retry"}
    assert can == {name.replace("renew", "revise") for name in allowed if state != "withdrawn"}

    for name, command in commands(agent, colleague).items():
        if name in allowed:
            assert command(request_in(state))["state"] == allowed[name], name
        else:
            assert command(request, refused="expired" if state == "expired" else "wrong_state")["state"] == state, name
    assert agent.read(request) == request


@pytest.mark.parametrize("blank", [None, "", " \n"])
def test_a_request_that_lacks_a_field_is_a_draft_until_it_is_filled(agent, blank):
    content = offer(text=blank)
    del content["price"]
    draft = agent.propose("send_offer", content)
    assert (draft["state"], draft["missing"], draft["message"]) == ("draft", ["text", "price"], None)
    draft = agent.revise(draft, changed(draft, price=5))
    assert (draft["state"], draft["missing"]) == ("draft", ["text"])
    whole = agent.revise(draft, changed(draft))
    assert (whole["state"], whole["missing"], whole["revision"]) == ("pending", [], 3)
    assert agent.revise(whole, changed(whole, text=blank))["state"] == "draft"


def test_asking_for_changes_needs_a_comment_which_reaches_the_agent(agent, reviewer, receiver):
    request = agent.propose("send_offer", offer())
    for comment in [None, "", "  "]:
        reviewer.request_changes(request, comment, refused="invalid")
    reviewer.request_changes(request, "Make it a month")
    assert agent.read(request, wait=30)["decisions"][-1]["comment"] == "Make it a month"

    revised = agent.revise(request, changed(request))
    assert revised["outcome"] is None
    reviewer.approve(revised)
    assert [entry.json for entry in receiver.wait_for(order_of(request))] == [revised["content"]]


def test_a_revision_that_changes_nothing_is_none(agent):
    request = agent.propose("send_offer", offer(), summary="Asked twice")
    assert agent.revise(request, dict(reversed(request["content"].items()))) == request
    assert agent.revise(request, request["content"], summary="Asked three times")["revision"] == 2


def test_going_back_to_an_earlier_text_does_not_bring_its_approval_back(gate, agent):
    first = approved(gate, action="send_in_an_hour")
    third = agent.revise(agent.revise(first, changed(first)), first["content"])
    assert (third["state"], third["revision"], third["approvals"]["given"]) == ("pending", 3, 0)
    assert third["digest"] != first["digest"]


def test_a_failed_request_that_is_revised_goes_out_under_a_new_key(gate, agent, reviewer, receiver):
    failed = agent.until(answered(gate, receiver, 422, 200), "failed")
    reviewer.approve(agent.revise(failed, changed(failed), expires_in=60))
    agent.until(failed, "sent")
    first, second = receiver.received(order_of(failed))
    assert first.key != second.key


def test_conflicts_are_tested_in_the_order_expired_stale_digest_wrong_state(reviewer, request_in):
    for state, code in [("expired", "expired"), ("withdrawn", "stale_digest")]:
        reviewer.approve(request_in(state) | {"digest": "sha256:" + "0" * 64}, refused=code)


def test_a_digest_of_one_request_approves_no_other(agent, reviewer):
    content = offer()
    one, other = (agent.propose("send_offer", content, key=f"{content['order']}-{n}") for n in (1, 2))
    reviewer.approve(one | {"digest": other["digest"]}, refused="stale_digest")


def test_when_withdrawal_races_approval_one_wins_and_both_are_told(gate, agent, reviewer, receiver):
    withdrawn = []
    for _ in range(15):
        request = agent.propose("send_offer", offer())
        path, decision = f"/v1/requests/{request['id']}", {"verdict": "approve", "digest": request["digest"]}
        withdrawal, approval = at_once(
            lambda path=path: agent.call("POST", f"{path}/withdraw", {}),
            lambda path=path, decision=decision: reviewer.call("POST", f"{path}/decisions", decision),
        )
        if withdrawal.status_code == 200:
            assert (approval.status_code, approval.json()["state"]) == (409, "withdrawn")
            withdrawn.append(request)
        else:
            assert (withdrawal.status_code, approval.status_code) == (409, 200)
            assert withdrawal.json()["state"] in ("sending", "sent")
            agent.until(request, "sent")
    assert_never_sent(gate, receiver, *withdrawn)


def test_of_revisions_that_race_one_wins(agent):
    request = agent.propose("send_offer", offer())
    path = f"/v1/requests/{request['id']}/revisions"
    bodies = [{"digest": request["digest"], "content": changed(request, text=f"Text {n}")} for n in range(10)]
    answers = at_once(*[lambda body=body: agent.call("POST", path, body) for body in bodies])
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 9
    assert agent.read(request)["revision"] == 2


def test_the_history_says_who_did_what_oldest_first(agent, reviewer):
    request = agent.propose("send_offer", offer())
    reviewer.request_changes(request, "Shorter")
    agent.withdraw(agent.revise(request, changed(request)), reason="The customer paid")
    events = reviewer.events(request)
    assert [(event["type"], event["actor"], event["revision"]) for event in events] == [
        ("proposed", agent.name, 1),
        ("changes_requested", reviewer.email, 1),
        ("revised", agent.name, 2),
        ("withdrawn", agent.name, 2),
    ]
    assert (events[1]["comment"], events[3]["reason"]) == ("Shorter", "The customer paid")
