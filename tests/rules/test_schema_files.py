"""Content that a JSON Schema file describes."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from harness.names import unique
from rules.support import crm, problems, propose, refusal_of, sent

SCHEMA = Path(__file__).with_name("order.schema.json")
ORDER = {"customer": "buyer@example.com", "lines": [{"article": "OAK-1", "price": Decimal("10.10")}]}


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(f"""{crm(receiver)}
[actions.order]
permission = "approve"
schema = "{SCHEMA}"
title = "Order of {{{{ lines[0].article }}}} at {{{{ lines[0].price }}}}"
send = {{ via = "crm" }}
rules = [{{ when = "lines[0].price > 500", then = "reject" }}]
""")


def priced(price):
    return ORDER | {"lines": [{"article": "OAK-1", "price": price}]}


def test_fitting_content_reaches_templates_rules_and_the_receiver(gate, receiver):
    request = propose(gate.agent, "order", ORDER)
    assert request["title"] == "Order of OAK-1 at 10.10"
    assert "Customer's address" in gate.sign_in(gate.reviewer).open(request["url"]).text
    assert b'"price":10.10' in sent(gate, receiver, request).body
    assert propose(gate.agent, "order", priced(Decimal("500.01")))["state"] == "rejected"


def test_agents_are_given_the_schema(gate):
    [action] = gate.agent.call("GET", "/v1/actions").json()["items"]
    assert action["schema"] == json.loads(SCHEMA.read_text())


def test_every_misfit_is_named(gate):
    content = {"customer": "the buyer", "lines": [{"article": "oak", "price": "89,10"}, {"article": "A-1"}], "x": 1}
    expected = {"customer", "lines.0.article", "lines.0.price", "lines.1", "x"}
    assert set(refusal_of(gate.agent, "order", content)) == {f"content.{name}" for name in expected}


def test_whole_cents_are_told_from_fractions_of_one(gate):
    for price in ("0.07", "19.99", "1.10", "499.95"):
        assert propose(gate.agent, "order", priced(Decimal(price)))["state"] == "pending"
    assert "content.lines.0.price" in refusal_of(gate.agent, "order", priced(Decimal("19.995")))


def test_a_missing_required_property_makes_a_draft(gate):
    draft = propose(gate.agent, "order", {"customer": ""})
    assert (draft["state"], draft["missing"]) == ("draft", ["customer", "lines"])


def test_only_properties_marked_editable_can_be_edited(gate):
    request = propose(gate.agent, "order", ORDER)
    for change in ({"customer": "other@example.com"}, {"note": "x" * 21}):
        refusal = gate.reviewer.approve(request, content=ORDER | change, refused="invalid")
        assert list(problems(refusal)) == [f"content.{name}" for name in change]
    assert gate.reviewer.approve(request, content=ORDER | {"note": "Gift"})["edited_by"] == gate.reviewer.email


@pytest.mark.only("sqlite")
def test_an_unusable_schema_stops_the_start_and_nothing_is_fetched(new_gate, receiver):
    gate = new_gate('[actions.a]\npermission = "p"\nschema = "a.json"\ntitle = "{{ n }}"', start=False)
    assert "a.json" in gate.cli("serve", fails=True).stderr
    path = unique("/schemas/")
    (gate.folder / "other.json").write_text("{}")
    schemas = [
        ("{", "not valid JSON"),
        ('{"type": "array"}', "object"),
        ('{"properties": {"n": {"type": "money"}}}', "/properties/n/type"),
        ('{"properties": {"n": {"pattern": "(?=a)"}}}', "look-around"),
        ('{"properties": {"n": {"$ref": "other.json"}}}', "self-contained"),
        (json.dumps({"properties": {"n": {"$ref": receiver.url + path}}}), "self-contained"),
        ('{"properties": {"m": {}}}', "not a declared field"),
    ]
    for schema, words in schemas:
        (gate.folder / "a.json").write_text(schema)
        assert words in gate.cli("serve", fails=True).stderr
    assert receiver.received(path) == []
