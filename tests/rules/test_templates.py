"""An action's title, reference, link, key and scope, and the bounds of all templates."""

import re
from decimal import Decimal
from pathlib import Path

import pytest

from harness.names import unique
from rules.support import problems, propose, refusal_of

# Each is something an operator might write, with content that makes it come to more than 100 MB or steps.
GREEDY = {
    "output": ("{% for i in items %}{{ text }}{% endfor %}", {"items": [0] * 2000, "text": "x" * 100_000}),
    "steps": ("{% for a in items %}{% for b in items %}{% endfor %}{% endfor %}", {"items": [0] * 20_000}),
    "range": ("{% for i in range(n) %}{% endfor %}", {"n": 10**12}),
    "repeat": ("{{ '-' * n }}", {"n": 10**12}),
}
CONFIG = """
[actions.offer]
permission = "approve"
title = "{{ order }}: {{ price }} for {{ tags }}{% if note %} ({{ note }}){% endif %}"
reference = "order/{{ order }}"
link = "https://crm.example.com/orders/{{ order }}?tab=offer"
fields.order = { type = "string" }
fields.price = { type = "number" }
fields.tags = { type = "string", list = true }
fields.note = { type = "text", optional = true }

[actions.keyed]
permission = "approve"
key = "order-{{ order }}"
scope = "shops/{{ shop }}"
fields = { order = { type = "string" }, shop = { type = "string" }, text = { type = "text" } }
""" + "".join(f'[actions.{name}]\npermission = "approve"\ntitle = "{title}"\n' for name, (title, _) in GREEDY.items())


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CONFIG)


@pytest.fixture
def keyed():
    return {"order": unique(), "shop": "north", "text": "Hello"}


def test_values_are_printed_with_their_digits_and_never_evaluated(gate):
    content = {"order": "../{{ 7*7 }}#", "price": Decimal("10.10"), "tags": ["<b>", "{% raw %}"]}
    request = propose(gate.agent, "offer", content)
    assert request["title"] == "../{{ 7*7 }}#: 10.10 for <b>, {% raw %}"
    assert request["reference"] == "order/../{{ 7*7 }}#"
    assert request["link"] == "https://crm.example.com/orders/..%2F%7B%7B%207%2A7%20%7D%7D%23?tab=offer"
    for price in (9007199254740993, "0.10", Decimal("12345678901234567890.120"), 10**60):
        request = gate.agent.revise(request, {"order": "1", "price": price, "tags": ["a"], "note": "Soon"})
        assert request["title"] == f"1: {price} for a (Soon)"


def test_the_actions_key_and_scope_override_the_agents(gate, keyed):
    request = gate.agent.propose("keyed", keyed, key="mine", scope="elsewhere")
    assert (request["key"], request["scope"]) == (f"order-{keyed['order']}", "shops/north")
    assert gate.agent.propose("keyed", keyed, key="another")["id"] == request["id"]
    gate.agent.propose("keyed", keyed | {"text": "Other"}, key="a third", refused="key_conflict")
    gate.add_person("approve@elsewhere").approve(request, refused="not_found")
    assert gate.add_person("approve@shops/north").approve(request)["state"] == "approved"


def test_an_agents_scopes_bind_the_rendered_scope(gate, keyed):
    agent = gate.add_agent("--scope", "shops/south")
    agent.propose("keyed", keyed, scope="shops/south", refused="forbidden")
    assert agent.propose("keyed", keyed | {"shop": "south"})["scope"] == "shops/south"


def test_key_and_scope_are_fixed_across_revisions(gate, keyed):
    draft = gate.agent.propose("keyed", keyed | {"text": None})
    for change in ({"order": "other"}, {"shop": "south"}):
        assert "fixed" in problems(gate.agent.revise(draft, keyed | change, refused="invalid"))["content"]
    assert gate.agent.revise(draft, keyed)["state"] == "pending"


def test_a_value_that_cannot_make_the_key_or_scope_is_refused(gate, keyed):
    values = [
        ("shop", "south/north"),
        ("shop", ".."),
        ("shop", "."),
        ("shop", ""),
        ("order", None),
        ("order", "x" * 255),
    ]
    for field, value in values:
        assert list(refusal_of(gate.agent, "keyed", keyed | {field: value})) == [f"content.{field}"], value


@pytest.mark.parametrize("action", GREEDY)
def test_content_cannot_take_a_template_past_its_bounds(gate, action):
    [problem] = refusal_of(gate.agent, action, GREEDY[action][1]).values()
    assert "cannot be used for the title" in problem


@pytest.mark.only("sqlite")
def test_a_join_is_refused_before_it_fills_the_memory(new_gate):
    gate = new_gate('[actions.join]\npermission = "approve"\ntitle = "{{ items | join(text) }}"')
    assert refusal_of(gate.agent, "join", {"items": [0] * 3000, "text": "x" * 100_000})
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{gate.process.pid}/status").read_text())[1]
    assert int(peak_kb) < 200_000
