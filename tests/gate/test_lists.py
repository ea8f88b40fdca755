"""`GET /v1/requests` and `GET /v1/actions`."""

import jsonschema
import pytest

from harness.names import unique
from harness.offers import changed, fields_of, offer

pytestmark = pytest.mark.both_databases


@pytest.fixture
def agent(gate):
    return gate.add_agent()


def ids(requests):
    return [request["id"] for request in requests]


def pages(caller, **query):
    while True:
        page = caller.get("/v1/requests", **query)
        yield page["items"]
        if page["next_cursor"] is None:
            return
        query["cursor"] = page["next_cursor"]


def test_two_hundred_requests_in_a_minute_are_all_listed_newest_first(agent, reviewer):
    scope = unique()
    proposed = [agent.propose("send_offer", offer(), scope=scope) for _ in range(201)][::-1]
    assert list(pages(agent, limit=200)) == [proposed[:200], proposed[200:]]
    listed = list(pages(reviewer, scope=scope, limit=67))
    assert [ids(page) for page in listed] == [ids(proposed[start : start + 67]) for start in (0, 67, 134)]


def test_a_cursor_skips_and_repeats_nothing_while_requests_come_and_go(agent):
    proposed = [agent.propose("send_offer", offer()) for _ in range(6)][::-1]
    seen = []
    for page in pages(agent, state="pending", limit=2):
        seen += page
        agent.withdraw(page[0])
        agent.propose("send_offer", offer())
    assert ids(seen) == ids(proposed)


def test_each_filter_narrows_the_list_and_they_combine(agent):
    plain = agent.propose("send_offer", offer())
    other_action = agent.propose("act_alone", offer(), key="k&1 é")
    withdrawn = agent.withdraw(agent.propose("send_offer", offer(), scope="sales", continuation={"thread": "chat-7"}))
    for query, expected in [
        ({}, [withdrawn, other_action, plain]),
        ({"state": "pending"}, [other_action, plain]),
        ({"state": "sent"}, []),
        ({"action": "send_offer"}, [withdrawn, plain]),
        ({"scope": "sales"}, [withdrawn]),
        ({"thread": "chat-7"}, [withdrawn]),
        ({"reference": plain["reference"]}, [plain]),
        ({"key": "k&1 é"}, [other_action]),
        ({"state": "pending", "action": "send_offer"}, [plain]),
        ({"key": "' OR '1'='1"}, []),
        ({"key": "%"}, []),
    ]:
        assert ids(agent.list(**query)) == ids(expected), query


def test_the_agent_filter_goes_by_name_and_shows_no_agent_anothers_requests(gate, agent, reviewer):
    other = gate.add_agent()
    mine, theirs = agent.propose("send_offer", offer()), other.propose("send_offer", offer())
    assert ids(reviewer.list(agent=agent.name)) == ids(agent.list(agent=agent.name)) == [mine["id"]]
    assert agent.list(agent=other.name) == reviewer.list(agent="nobody") == []
    gate.cli("agents", "remove", other.name)
    again = gate.add_agent(name=other.name).propose("send_offer", offer())
    assert ids(reviewer.list(agent=other.name, state="withdrawn")) == [theirs["id"]]
    env = {"VISTO_URL": gate.url, "VISTO_TOKEN": reviewer.token}
    assert ids(gate.cli_json("requests", "list", "--agent", other.name, env=env)["items"]) == ids([again, theirs])


def test_the_scope_filter_goes_by_whole_segments(agent):
    scopes = [
        "clinic/north",
        "clinic/north/chat/42",
        "clinic/northwest",
        "clinic/north-2",
        "clinic/n_rth",
        "Clinic/north",
    ]
    for scope in scopes:
        agent.propose("send_offer", offer(), scope=scope)
    assert {item["scope"] for item in agent.list(scope="clinic/north")} == set(scopes[:2])
    assert {item["scope"] for item in agent.list(scope="clinic/n_rth")} == {"clinic/n_rth"}


def test_the_reference_filter_follows_the_current_revision(agent):
    first = agent.propose("send_offer", offer())
    second = agent.revise(first, changed(first, order=unique()))
    assert (agent.list(reference=first["reference"]), agent.list(reference=second["reference"])) == ([], [second])


def test_a_bad_query_is_refused_with_every_parameter_named(agent):
    bad = {"state": "open", "limit": 201, "cursor": "x", "colour": "red", "scope": "a//b", "key": "\0"}
    assert fields_of(agent.get("/v1/requests", refused="invalid", **bad)) == set(bad)
    agent.get("/v1/requests", limit=0, refused="invalid")
    assert agent.list(reference="\0") == []


def test_actions_come_with_a_schema_fit_for_a_tool(agent):
    schemas = {item["name"]: item["schema"] for item in agent.get("/v1/actions")["items"]}
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
        assert schema["type"] == "object"
    validator = jsonschema.Draft202012Validator(schemas["send_offer"])
    assert validator.is_valid(offer())
    assert not any(map(validator.is_valid, [offer(colour="red"), offer(text=5), {}]))
    assert "note" not in schemas["send_offer"]["required"]
