"""Actions with no `send`: the agent's own code acts, and only a claim lets it."""

import pytest

from harness.names import unique
from harness.offers import approved, changed, offer
from harness.waiting import at_once, sleep_past

pytestmark = pytest.mark.both_databases


@pytest.fixture
def ready(gate):
    return approved(gate, action="act_alone")


def test_an_approved_request_is_claimed_and_its_result_recorded(agent, ready):
    assert (ready["state"], ready["outcome"], ready["message"]) == ("approved", "approved", None)
    assert "claim" in agent.read(ready)["can"]
    claimed = agent.claim(ready, "mine")
    assert (claimed["state"], claimed["outcome"], claimed["can"]) == ("sending", "approved", ["result"])
    assert claimed["content"] == ready["content"]
    sent = agent.result(ready, "mine", "sent", response={"id": 7})
    assert (sent["state"], sent["outcome"], sent["delivery"]["response"]) == ("sent", "approved", '{"id":7}')
    assert agent.result(ready, "mine", "sent", response={"id": 7}) == sent


@pytest.mark.parametrize("result", ["failed", "unknown"])
def test_a_bad_result_is_a_new_outcome(agent, ready, result):
    agent.claim(ready, "mine")
    done = agent.result(ready, "mine", result, response="The bank said no")
    assert (done["state"], done["outcome"], done["delivery"]["response"]) == (result, result, "The bank said no")


def test_nothing_is_claimed_without_an_approval_of_that_revision(gate, agent, reviewer, ready):
    agent.claim(agent.propose("act_alone", offer()), "mine", refused="wrong_state")
    agent.claim(reviewer.reject(approved(gate, action="act_alone")), "mine", refused="wrong_state")
    revised = agent.revise(ready, changed(ready))
    assert revised["outcome"] is None
    agent.claim(revised, "mine", refused="wrong_state")
    reviewer.approve(revised)
    agent.claim(ready, "mine", refused="stale_digest")


def test_what_the_gate_sends_cannot_be_claimed_or_given_a_result(gate, agent):
    request = approved(gate, action="send_in_an_hour")
    agent.claim(request, "mine", refused="wrong_state")
    agent.result(request, "mine", "sent", refused="wrong_state")


def test_of_claims_that_race_one_wins(agent, ready):
    path, bodies = (
        f"/v1/requests/{ready['id']}/claim",
        [{"digest": ready["digest"], "claim_id": unique()} for _ in range(20)],
    )
    answers = at_once(*[lambda body=body: agent.call("POST", path, body) for body in bodies])
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 19


def test_a_claim_is_repeated_with_200_only_while_it_is_live(agent, ready):
    assert agent.claim(ready, "mine") == agent.claim(ready, "mine")
    agent.result(ready, "mine", "sent")
    assert agent.claim(ready, "mine", refused="wrong_state")["state"] == "sent"


def test_only_the_winner_reports_and_only_one_result(agent, ready):
    agent.result(ready, "mine", "sent", refused="wrong_state")
    agent.claim(ready, "mine")
    agent.result(ready, "another", "sent", refused="lease_lost")
    agent.result(ready, "mine", "sent")
    agent.result(ready, "mine", "failed", refused="wrong_state")


def test_a_claimed_request_cannot_be_taken_back(agent, reviewer, ready):
    agent.claim(ready, "mine")
    reviewer.reject(ready, refused="wrong_state")
    agent.withdraw(ready, refused="wrong_state")
    agent.revise(ready, changed(ready), refused="wrong_state")


def test_a_lapsed_claim_is_unknown_until_its_late_success(agent, ready):
    agent.claim(ready, "mine", lease=2)
    assert agent.until(ready, "unknown")["outcome"] == "unknown"
    for claim_id in ["mine", "another"]:
        agent.claim(ready, claim_id, refused="wrong_state")
    agent.result(ready, "mine", "failed", refused="lease_lost")
    assert agent.result(ready, "mine", "sent")["state"] == "sent"


def test_after_a_person_says_retry_only_a_new_claim_id_goes_ahead(agent, reviewer, ready):
    agent.claim(ready, "first")
    again = reviewer.resolve(agent.result(ready, "first", "unknown"), "retry")
    assert (again["state"], again["outcome"]) == ("approved", "approved")
    agent.claim(ready, "first", refused="lease_lost")
    assert agent.claim(ready, "second")["delivery"]["attempts"] == 2


def test_nothing_is_claimed_after_the_deadline_but_a_result_still_counts(gate, agent):
    claimed = agent.claim(approved(gate, action="act_alone", expires_in=4), "mine")
    unclaimed = approved(gate, action="act_alone", expires_in=4)
    sleep_past(unclaimed["expires_at"], extra=0.002)
    agent.claim(unclaimed, "mine", refused="expired")
    agent.claim(claimed, "mine", refused="expired")
    assert agent.result(claimed, "mine", "sent")["state"] == "sent"


def test_only_the_proposing_agent_claims(gate, reviewer, ready):
    gate.add_agent().claim(ready, "mine", refused="not_found")
    reviewer.claim(ready, "mine", refused="forbidden")
