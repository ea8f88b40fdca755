"""Every write is safe to retry, and a looping model asks nobody twice."""

from decimal import Decimal

import pytest

from harness.names import unique
from harness.offers import answered, approved, changed, offer, order_of
from harness.waiting import at_once

pytestmark = pytest.mark.both_databases


def post(agent, content, **more):
    answer = agent.call("POST", "/v1/requests", {"action": "send_offer", "content": content, **more})
    return answer.status_code, answer.json().get("id")


def test_the_same_proposal_three_times_is_one_request(agent):
    for more in [{}, {"key": unique()}]:
        content = offer()
        answers = [post(agent, content, **more) for _ in range(3)]
        assert answers == [(status, answers[0][1]) for status in (201, 200, 200)]
        assert len(agent.events({"id": answers[0][1]})) == 1


def test_the_same_proposal_many_times_at_once_is_one_request(agent):
    for more in [{}, {"key": unique()}]:
        content = offer()
        answers = at_once(*[lambda content=content, more=more: post(agent, content, **more)] * 20)
        assert sorted(answers) == [(status, answers[0][1]) for status in [200] * 19 + [201]]


def test_summary_and_deadline_make_no_new_request(agent):
    request = agent.propose("send_offer", offer(), summary="First try")
    assert agent.propose("send_offer", request["content"], summary="Second try", expires_in=60) == request


def test_key_order_spacing_and_escapes_make_no_new_request(agent):
    order = unique()
    first = f'{{"action":"send_anything","content":{{"order":"{order}","a":{{"x":"é/","y":[1,2]}}}}}}'
    second = (
        f'{{ "content": {{"a": {{"y": [1, 2], "x": "\\u00e9\\/"}},\n"order": "{order}"}}, "action": "send_anything"}}'
    )
    assert agent.post("/v1/requests", first.encode())["id"] == agent.post("/v1/requests", second.encode())["id"]


def test_any_other_difference_makes_a_new_request(gate, agent):
    content = offer(text="caf\u00e9")
    answers = [
        post(agent, content),
        post(agent, content | {"text": "cafe\u0301"}),
        post(agent, content | {"text": "caf\u00e9 "}),
        post(agent, content | {"price": Decimal("89.1")}),
        post(agent, content, scope="sales"),
        post(agent, content, requested_by="clerk@example.com"),
        post(agent, content, continuation={"thread": "chat-7"}),
        post(agent, content, key=unique()),
        post(agent, content, action="act_alone"),
        post(gate.add_agent(), content),
    ]
    assert [status for status, _ in answers] == [201] * len(answers)


def test_resubmitting_what_was_rejected_gets_the_earlier_result_and_reason(agent, reviewer):
    request = reviewer.reject(agent.propose("send_offer", offer()), comment="No discounts this month")
    again = agent.propose("send_offer", request["content"])
    assert (again["id"], again["outcome"]) == (request["id"], "rejected")
    assert again["decisions"][0]["comment"] == "No discounts this month"


def test_resubmitting_what_a_person_edited_asks_nobody_again(agent, reviewer, receiver):
    request = agent.propose("send_offer", offer())
    agent.until(reviewer.approve(request, content=changed(request)), "sent")
    again = agent.propose("send_offer", request["content"])
    assert (again["id"], again["state"], again["content"]) == (request["id"], "sent", changed(request))
    assert len(receiver.received(order_of(request))) == 1


def test_a_repeat_that_is_meant_needs_its_own_key(gate, agent, receiver):
    sent = agent.until(approved(gate), "sent")
    assert agent.propose("send_offer", sent["content"])["id"] == sent["id"]
    agent.until(approved(gate, sent["content"], key=unique()), "sent")
    assert len({entry.key for entry in receiver.received(order_of(sent))}) == 2


def test_a_key_with_the_content_of_any_revision_is_a_repeat(agent):
    first = agent.propose("send_offer", offer(), key=unique())
    second = agent.revise(first, changed(first))
    for content in [first["content"], second["content"]]:
        assert agent.propose("send_offer", content, key=first["key"]) == second


def test_a_key_with_other_content_or_another_thread_is_a_conflict(agent):
    request = agent.withdraw(agent.propose("send_offer", offer(), key=unique()))
    conflict = {"key": request["key"], "refused": "key_conflict"}
    assert request["id"] in agent.propose("send_offer", changed(request), **conflict)["detail"]
    agent.propose("send_offer", request["content"], continuation={"thread": "chat-8"}, **conflict)


def test_a_key_names_one_request_per_agent_action_and_scope(gate, agent):
    key = unique()
    answers = [
        post(agent, offer(), key=key),
        post(agent, offer(), key=key, scope="sales"),
        post(agent, offer(), key=key, action="act_alone"),
        post(gate.add_agent(), offer(), key=key),
    ]
    assert [status for status, _ in answers] == [201] * 4


def test_the_exact_repeat_of_any_write_answers_with_the_request_and_does_nothing(gate, agent, reviewer, receiver):
    first = agent.propose("send_offer", offer())
    receiver.script(order_of(first), 500)
    writes = [
        lambda: reviewer.request_changes(first, "Longer"),
        lambda: agent.revise(first, changed(first), summary="Longer now", expires_in=600),
    ]
    second = [write() for write in writes][-1]
    writes.append(lambda: reviewer.approve(second))
    unknown = agent.until(writes[-1](), "unknown")
    writes.append(lambda: reviewer.resolve(unknown, "not_sent"))
    writes[-1]()
    history = agent.events(first)

    assert [write()["state"] for write in writes] == ["failed"] * 4
    assert agent.events(first) == history
    assert len(receiver.received(order_of(first))) == 1


def test_a_repeated_withdrawal_or_rejection_does_nothing(agent, reviewer):
    for write in [agent.withdraw, reviewer.reject]:
        request = agent.propose("send_offer", offer())
        assert write(request) == write(request)
        assert len(agent.events(request)) == 2


def test_a_repeated_retry_sends_only_once_more(gate, agent, reviewer, receiver):
    unknown = agent.until(answered(gate, receiver, 500), "unknown")
    reviewer.resolve(unknown, "retry")
    receiver.wait_for(order_of(unknown), 2)
    agent.until(unknown, "unknown")
    again = reviewer.resolve(unknown, "retry")
    assert (again["state"], again["delivery"]["attempts"]) == ("unknown", 2)
