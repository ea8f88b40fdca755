"""Continuations that the agent pulls: what they hold, and which branch they name."""

from decimal import Decimal

import pytest

from flows.support import CANCEL, complete, events, finish, next_one, propose, pull, status
from harness.names import unique
from harness.waiting import at_once

pytestmark = pytest.mark.both_databases

BRANCHES = {"approved": "cancel", "rejected": "tell_declined", "changes_requested": "redraft"}


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(f"""{CANCEL}
[destinations.crm]
type = "http"
url = "{receiver.url}"

[actions.notify]
permission = "approve"
send = {{ via = "crm", path = "/{{{{ path }}}}" }}

[actions.undoable]
permission = "approve"
undo_window = "1h"
""")


@pytest.fixture
def agent(gate):
    return gate.add_agent()


def test_an_outcome_is_handed_over_with_the_request_and_the_agents_data(gate, agent):
    data = {"id": 9007199254740993, "price": Decimal("10.10")}
    request = propose(agent, thread="chat-7", branches=BRANCHES, data=data)
    assert request["continuation"]["status"] == "waiting"
    assert pull(agent) == []

    assert gate.reviewer.approve(request)["continuation"]["status"] == "queued"
    [item] = pull(agent)
    expected = {"entry": "approval", "outcome": "approved", "enter_at": "cancel", "thread": "chat-7", "attempt": 1}
    assert {key: item[key] for key in expected} == expected
    assert repr(item["data"]) == repr(data)
    assert (item["request"]["id"], item["request"]["digest"]) == (request["id"], request["digest"])

    done = complete(agent, item, messages=["It is cancelled.", "Anything else?"])["continuation"]
    assert done["status"] == "continued"
    assert done["continued_at"]
    [event] = events(agent, request, "continued")
    assert event["messages"] == ["It is cancelled.", "Anything else?"]
    assert pull(agent) == []


def test_a_request_without_a_continuation_queues_none(agent):
    assert agent.withdraw(agent.propose("cancel", {}))["continuation"] is None
    assert pull(agent) == []


def test_each_outcome_reaches_its_own_request_in_the_order_decided(gate, agent):
    first, second, third, fourth = (propose(agent, thread="chat", branches=BRANCHES) for _ in range(4))
    gate.reviewer.request_changes(third, "Which day?")
    gate.reviewer.reject(first)
    agent.withdraw(fourth)
    gate.reviewer.approve(second)

    seen = []
    for _ in range(4):
        [item] = pull(agent, max=10)
        seen.append((item["request"]["id"], item["outcome"], item["enter_at"]))
        complete(agent, item)
    assert seen == [
        (third["id"], "changes_requested", "redraft"),
        (first["id"], "rejected", "tell_declined"),
        (fourth["id"], "withdrawn", "tell_declined"),
        (second["id"], "approved", "cancel"),
    ]


@pytest.mark.parametrize(
    ("branches", "enter_at"),
    [(BRANCHES, "tell_declined"), (BRANCHES | {"expired": "tell_late"}, "tell_late"), (None, None)],
)
def test_an_expiry_wakes_a_waiting_worker(agent, branches, enter_at):
    propose(agent, branches=branches, expires_in=1)
    [item] = pull(agent, wait=60)
    assert (item["outcome"], item["enter_at"]) == ("expired", enter_at)


@pytest.mark.parametrize(
    ("answer", "outcome", "enter_at"),
    [(201, "approved", "cancel"), (400, "failed", "tell_declined"), (500, "unknown", "look_into_it")],
)
def test_where_the_gate_sends_the_outcome_is_that_of_the_delivery(gate, agent, receiver, answer, outcome, enter_at):
    receiver.script(path := unique(), answer)
    branches = BRANCHES | {"unknown": "look_into_it"}
    gate.reviewer.approve(agent.propose("notify", {"path": path}, continuation={"branches": branches}))
    item = next_one(agent)
    assert (item["outcome"], item["enter_at"]) == (outcome, enter_at)
    assert item["request"]["delivery"]["status"] == answer


def test_nothing_is_handed_over_during_the_undo_window(gate, agent):
    request = gate.reviewer.approve(agent.propose("undoable", {}, continuation={}))
    assert (request["state"], status(agent, request), pull(agent)) == ("approved", "waiting", [])
    gate.reviewer.reject(request)
    assert next_one(agent)["outcome"] == "rejected"


def test_the_request_is_handed_over_as_it_stood_at_the_outcome(gate, agent):
    request = gate.reviewer.approve(propose(agent))
    agent.claim(request, "once")
    assert agent.result(request, "once", "sent")["state"] == "sent"
    [item] = pull(agent, max=10)
    assert (item["outcome"], item["request"]["state"]) == ("approved", "approved")
    complete(agent, item)
    assert pull(agent) == []


def test_a_failed_act_is_a_new_outcome(gate, agent):
    request = gate.reviewer.approve(propose(agent, branches=BRANCHES))
    approved = next_one(agent)
    agent.claim(request, "once")
    agent.result(request, "once", "failed")
    complete(agent, approved)
    failed = next_one(agent)
    assert (failed["outcome"], failed["enter_at"]) == ("failed", "tell_declined")
    assert failed["id"] != approved["id"]


def test_an_outcome_that_no_branch_fits_closes_at_once(gate, agent):
    request = gate.reviewer.request_changes(propose(agent, branches={"approved": "cancel", "rejected": "tell"}))
    assert request["continuation"]["status"] == "no_branch"
    assert len(events(agent, request, "no_branch")) == 1
    assert pull(agent) == []


def test_a_flow_that_lost_the_step_closes_it_and_the_thread_moves_on(agent):
    first, second = finish(agent, thread="chat"), finish(agent, thread="chat")
    closed = complete(agent, next_one(agent), "no_branch")["continuation"]
    assert (closed["status"], closed["continued_at"]) == ("no_branch", None)
    assert len(events(agent, first, "no_branch")) == 1
    assert next_one(agent)["request"]["id"] == second["id"]


def test_a_revision_overtakes_what_was_queued(gate, agent):
    request = gate.reviewer.approve(propose(agent))
    request = agent.revise(request, {"appointment": "another"})
    assert (status(agent, request), pull(agent)) == ("waiting", [])
    gate.reviewer.approve(request)
    [item] = pull(agent, max=10)
    assert item["request"]["revision"] == 2


def test_a_newer_outcome_overtakes_what_was_queued(gate, agent):
    gate.reviewer.reject(gate.reviewer.approve(propose(agent)))
    [item] = pull(agent, max=10)
    assert item["outcome"] == "rejected"
    complete(agent, item)
    assert pull(agent) == []


@pytest.mark.parametrize("result", ["continued", "retry"])
def test_an_overtaken_continuation_holds_its_thread_until_its_worker_answers(gate, agent, result):
    request = gate.reviewer.approve(propose(agent, thread="chat"))
    held = next_one(agent)
    gate.reviewer.reject(request)
    assert pull(agent) == []
    assert complete(agent, held, result)["continuation"]["status"] == "queued"
    assert [item["outcome"] for item in pull(agent, max=10)] == ["rejected"]


def test_an_overtaken_continuation_is_not_offered_again_when_its_lease_ends(gate, agent):
    request = gate.reviewer.approve(propose(agent, thread="chat"))
    next_one(agent, lease=1)
    gate.reviewer.reject(request)
    assert next_one(agent, max=10)["outcome"] == "rejected"


def test_repeated_calls_queue_and_record_once(gate, agent):
    proposal = {"key": "k", "continuation": {"thread": "chat"}}
    request = agent.propose("cancel", {}, **proposal)
    at_once(*[lambda: gate.reviewer.reject(request)] * 5)
    assert agent.propose("cancel", {}, **proposal)["id"] == request["id"]
    agent.propose("cancel", {}, key="k", continuation={"thread": "another"}, refused="key_conflict")

    item = next_one(agent)
    at_once(*[lambda: complete(agent, item, messages=["Sorry."])] * 5)
    assert len(events(agent, request, "continued")) == 1
    complete(agent, item, "retry", refused="lease_lost")
    assert pull(agent) == []


def test_continuations_belong_to_their_agent(gate, agent):
    other = gate.add_agent()
    finish(agent, thread="chat")
    assert pull(other) == []
    item = next_one(agent)
    complete(other, item, refused="not_found")
    complete(gate.reviewer, item, refused="forbidden")
    gate.reviewer.post("/v1/continuations/claim", {}, refused="forbidden")

    theirs = finish(other, thread="chat")
    assert [item["request"]["id"] for item in pull(other)] == [theirs["id"]]


@pytest.mark.parametrize(
    ("continuation", "field"),
    [
        ({"thread": "x" * 256}, "continuation.thread"),
        ({"thread": 7}, "continuation.thread"),
        ({"branches": {"aproved": "cancel"}}, "continuation.branches"),
        ({"branches": {"approved": 1}}, "continuation.branches"),
        ({"branches": ["cancel"]}, "continuation.branches"),
        ({"callback": "x"}, "continuation.callback"),
    ],
)
def test_a_bad_continuation_is_refused_when_proposed(gate, continuation, field):
    [error] = propose(gate.agent, refused="invalid", **continuation)["errors"]
    assert error["field"].startswith(field)


def test_bad_calls_name_every_bad_field(gate):
    def fields(path, body):
        return {error["field"] for error in gate.agent.post(path, body, refused="invalid")["errors"]}

    assert fields("/v1/continuations/claim", {"wait": 61, "max": 101, "lease": 0}) == {"wait", "max", "lease"}
    finish(gate.agent)
    path = f"/v1/continuations/{next_one(gate.agent)['id']}/complete"
    assert fields(path, {"result": "done", "messages": "Hello"}) == {"lease_token", "result", "messages"}
    complete(gate.agent, {"id": "con_0", "lease_token": "x"}, refused="not_found")
