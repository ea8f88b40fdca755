"""A proposal's own title is sealed, and is shown everywhere as the agent's words."""

import json

import pytest

from cards.support import NOTIFY, UNLIMITED
from harness.gate import visto
from harness.names import unique

TITLE = "Cancel <b>Ana's</b> visit"
ACTIONS = """
[actions.step]
permission = "approve"
description = "A step of a flow"
fields.note = { type = "string", editable = true }
[actions.named]
permission = "approve"
title = "The operator's title"
"""


@pytest.fixture
def gate(shared_gate):
    return shared_gate(ACTIONS)


def test_it_is_sealed_and_lasts_until_the_agent_changes_it(gate):
    agent, content = gate.agent, {"note": unique()}
    first = agent.propose("step", content, title=TITLE)
    assert (first["title"], first["title_by_agent"]) == (TITLE, True)
    assert json.loads(agent.get(f"/v1/requests/{first['id']}/revisions/1")["sealed"])["title"] == TITLE
    assert agent.propose("step", content, title="In other words")["digest"] == first["digest"]
    second = agent.revise(first, content, title="Another")
    gate.reviewer.approve(first, refused="stale_digest")
    assert agent.revise(first, content, title="Another")["revision"] == 2
    third = agent.revise(second, {"note": "More"})
    edited = gate.reviewer.approve(third, content={"note": "Edited"})
    assert (edited["revision"], edited["title"], edited["title_by_agent"]) == (4, "Another", True)


def test_erasure_takes_it(gate):
    request = gate.agent.withdraw(gate.agent.propose("step", {"note": unique()}, title=TITLE))
    gate.add_person(admin=True).post("/v1/erasures", {"request": request["id"]})
    erased = gate.agent.read(request)
    assert (erased["title"], erased.get("title_by_agent")) == ("step", None)


def test_the_action_s_own_title_comes_first(gate):
    request = gate.agent.propose("named", {"note": unique()}, title=TITLE)
    assert (request["title"], request.get("title_by_agent")) == ("The operator's title", None)
    assert gate.agent.revise(request, request["content"], title="Another")["digest"] == request["digest"]
    plain = gate.agent.propose("step", {"note": unique()})
    assert plain["title"] == "A step of a flow"
    assert "title_by_agent" not in gate.agent.get(f"/v1/requests/{plain['id']}/revisions/1")["sealed"]


def test_it_is_one_short_line(gate):
    request = gate.agent.propose("step", {"note": unique()})
    for title in (" ", "Two\nlines", "x" * 256):
        for call, what in [(gate.agent.propose, "step"), (gate.agent.revise, request)]:
            assert call(what, {"note": "a"}, title=title, refused="invalid")["errors"][0]["field"] == "title"


def test_the_inbox_and_the_terminal_quote_it(gate):
    request, quoted = gate.agent.propose("step", {"note": unique()}, title=TITLE), f"step: “{TITLE}”"
    browser = gate.sign_in(gate.reviewer)
    page = browser.open(request["url"])
    assert page.html.h1.text == quoted
    assert f"title in quotes is in the words of the agent ({gate.agent.name})" in page.text
    assert quoted in browser.open("/").text
    for command in (["list"], ["show", request["id"]]):
        assert (
            quoted
            in visto("requests", *command, env={"VISTO_URL": gate.url, "VISTO_TOKEN": gate.reviewer.token}).stdout
        )


def test_a_card_quotes_it(new_gate, chat):
    gate = new_gate(chat.channel("team", UNLIMITED) + f'[actions.step]\npermission = "approve"\n{NOTIFY}')
    card = chat.card(gate.agent.propose("step", {}, title=TITLE))
    assert f"step: “{TITLE}”" in card.text
    assert "in the words of the agent" in card.text
