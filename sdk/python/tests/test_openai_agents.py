import dataclasses
import json
import uuid

import pytest
from agents import Agent, Runner, UserError
from agents.testing import ScriptedModel, assistant_message, function_call

from support import next_continuation
from visto import Client
from visto.openai_agents import approval_tools

pytestmark = pytest.mark.anyio


async def call(tools, name, arguments, chat="7"):
    """Has a model call one tool in the real runner, and returns what the model is then shown."""
    model = ScriptedModel([[function_call(name, arguments, call_id=uuid.uuid4().hex)], [assistant_message("Done.")]])
    result = await Runner.run(Agent(name="Sales", model=model, tools=tools), "Hello", context=chat)
    assert (result.final_output, result.interruptions) == ("Done.", [])
    return json.loads(model.last_call.input[-1]["output"])


@pytest.fixture(params=["agent", "async_agent"])
def tools(request, agent, async_agent):
    client = request.getfixturevalue(request.param)
    return approval_tools(client, agent.actions(), thread=lambda run: run.context, scope="sales")


async def test_draft_changes_revision_edit_and_one_send(tools, agent, reviewer, shop):
    recipient = f"{uuid.uuid4().hex}@example.com"
    draft = await call(tools, "send_offer", {"recipient": recipient})
    assert (draft["status"], draft["missing"]) == ("draft", ["price"])
    named = {"request_id": draft["request_id"]}

    async def revise(revision, price):
        content = f'{{"recipient":"{recipient}","price":{price}}}'
        arguments = f'{{"request_id":"{draft["request_id"]}","revision":{revision},"content":{content}}}'
        return await call(tools, "revise_request", arguments)

    assert (await revise(1, "12.00"))["status"] == "pending"
    reviewer.decide(agent.get(draft["request_id"]), "request_changes", comment="Cheaper")
    status = await call(tools, "request_status", named)
    assert (status["status"], status["comment"]) == ("changes_requested", "Cheaper")
    assert (await revise(1, "11"))["error"] == "stale_digest"
    assert (await revise(2, "10.10"))["status"] == "pending"

    request = agent.get(draft["request_id"])
    assert (str(request.content["price"]), request.scope) == ("10.10", "sales")
    assert not [sent for sent in shop.calls if recipient.encode() in sent.body]
    reviewer.decide(request, "approve", content={**request.content, "price": 9})
    continuation = next_continuation(agent)
    assert (continuation.thread, continuation.outcome) == ("7", "approved")
    status = await call(tools, "request_status", named)
    assert (status["status"], status["edited_by_reviewer"], status["content"]["price"]) == ("sent", True, 9)
    assert len([sent for sent in shop.calls if recipient.encode() in sent.body]) == 1


async def test_a_looping_model_asks_nobody_twice_and_hears_the_earlier_reason(tools, agent, reviewer):
    offer = {"recipient": "customer@example.com", "price": 5}
    assert await call(tools, "send_offer", offer) == await call(tools, "send_offer", offer)
    [request] = agent.list().items
    reviewer.decide(request, "reject", comment="Too low")
    again = await call(tools, "send_offer", offer)
    assert (again["request_id"], again["status"], again["comment"]) == (request.id, "rejected", "Too low")


async def test_one_conversation_cannot_reach_anothers_request(agent):
    tools = approval_tools(agent, agent.actions(), thread=lambda run: run.context)
    named = {"request_id": (await call(tools, "anything", {"secret": 1}))["request_id"]}
    assert (await call(tools, "request_status", named, chat="8"))["error"] == "not_found"
    assert (await call(tools, "revise_request", {**named, "revision": 1, "content": {}}, chat="8"))[
        "error"
    ] == "not_found"
    for narrower in (
        approval_tools(agent, [], thread="7"),
        approval_tools(agent, agent.actions(), thread="7", scope="b"),
    ):
        assert (await call(narrower, "request_status", named))["error"] == "not_found"
    assert agent.get(named["request_id"]).revision == 1


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("send_offer", '{"recipient":"a@example.com","price":"89,10"}', "content.price"),
        ("send_offer", '{"recipient":"a@example.com","price":1,"approved":true}', "content.approved"),
        ("send_offer", '{"price":1,"price":2}', "twice"),
        ("anything", '{"a":NaN}', "NaN"),
        ("anything", "[]", "object"),
        ("request_status", "{}", "request_id"),
        ("revise_request", '{"request_id":"a","revision":"1","content":{}}', "revision"),
    ],
)
async def test_a_models_mistake_comes_back_with_its_cause(agent, name, arguments, cause):
    answer = await call(approval_tools(agent, agent.actions()), name, arguments)
    assert answer["error"] == "invalid"
    assert cause in answer["detail"]
    assert agent.list().items == []


async def test_there_is_no_tool_that_sends_or_decides_and_every_schema_is_plain_json(agent):
    schemas = {tool.name: tool.params_json_schema for tool in approval_tools(agent, agent.actions())}
    assert set(schemas) == {"refund", "anything", "send_offer", "request_status", "revise_request"}
    assert json.loads(json.dumps(schemas))["refund"]["properties"]["amount"]["minimum"] == 0.01


async def test_a_refused_key_fails_the_run(gate, agent, http):
    with pytest.raises(UserError):
        await call(approval_tools(Client(gate.url, "wrong", http=http), agent.actions()), "anything", {})


async def test_a_model_is_told_that_a_request_was_erased(tools, gate, agent, reviewer):
    proposed = await call(tools, "send_offer", {"recipient": "erased@example.com", "price": 5})
    reviewer.decide(agent.get(proposed["request_id"]), "reject", comment="Private")
    gate.command("erase", "--request", proposed["request_id"], "--yes")
    status = await call(tools, "request_status", {"request_id": proposed["request_id"]})
    assert (status["status"], status["erased"], "comment" in status) == ("rejected", True, False)


async def test_an_action_with_a_dot_gets_a_name_that_models_take(agent):
    [offer] = [action for action in agent.actions() if action.name == "send_offer"]
    actions = [dataclasses.replace(offer, name=name) for name in ["orders.refund", "send.offer", "send_offer"]]
    tools = approval_tools(agent, actions)
    assert [tool.name for tool in tools[:3]] == ["orders_refund", "send_offer_2", "send_offer"]
    # The gate has only the last of them, so each tool proposes under its action's own name.
    assert (await call(tools, "send_offer_2", {}))["error"] == "invalid"
    assert (await call(tools, "send_offer", {}))["status"] == "draft"
