"""Field types and options. A value has exactly the expected form, or is refused with that form."""

from decimal import Decimal

import jsonschema
import pytest

from harness import digits
from rules.support import propose, refusal_of

# A field's declaration, words of its refusal, what it takes, and what it refuses.
FIELDS = {
    "string": ('type = "string"', "one line", [" Café 😀 ", "{{ 7*7 }}"], ["a\nb", "a\rb", "a\u2028b", 1842, ["a"]]),
    "text": ('type = "text"', "string", ["a\r\n b\t", "e\u0301"], [1, True, {}]),
    "email": (
        'type = "email"',
        "name@example.com",
        ["Sales+x@Example.com"],
        ["sales", "Sales <a@example.com>", "a@example.com,b@example.com", " a@example.com", "a@example.com\n"],
    ),
    "url": (
        'type = "url"',
        "http",
        ["https://example.com/a?b=c#d"],
        ["example.com", "javascript:void(0)", "https:example.com", "https://example.com/a b", "https://"],
    ),
    "integer": (
        'type = "integer"',
        "whole number",
        [0, -3, 9007199254740993, 10**99, Decimal("12.0"), Decimal("1E+3")],
        ["12", Decimal("12.5"), Decimal("1E+100"), True, 10**100],
    ),
    "number": (
        'type = "number"',
        "89.10",
        [Decimal("10.10"), "10.10", "-0.5", 9007199254740993],
        ["89,10", "1,000.00", "89 EUR", "€89", " 89", "1e3", "+1", ".5", "NaN", "٨٩", True, Decimal("1E+999999999")],
    ),
    "boolean": ('type = "boolean"', "true or false", [True, False], ["yes", "true", 1, 0]),
    "date": (
        'type = "date"',
        "YYYY-MM-DD",
        ["2028-02-29"],
        ["08/01/2027", "2027-1-8", "2027-02-29", "20270108", "2027-01-08T00:00:00Z", "tomorrow", 20270108],
    ),
    "datetime": (
        'type = "datetime"',
        "RFC 3339",
        ["2027-01-08T17:00:00+01:00", "2027-01-08T16:00:00.250Z"],
        ["2027-01-08T17:00:00", "2027-01-08", 1799424000, "20270108T170000Z", "2027-01-08T17:00:00Z[Asia/Tokyo]"],
    ),
    "file": ('type = "file"', "/v1/files", [], ["quote.pdf", "JVBERi0=", {"name": "quote.pdf"}]),
    "choice": ('type = "string", one_of = ["EUR", "USD"]', '["EUR","USD"]', ["USD"], ["eur", "GBP"]),
    "rate": ('type = "number", one_of = [0.1, 21]', "one of", ["0.10", 21], ["0.10000000000000001"]),
    "least": ('type = "number", min = 0.01', "at least 0.01", ["0.010"], ["0.00999999999999999999", -1]),
    "most": ('type = "integer", max = 9007199254740992', "at most", [9007199254740992], [9007199254740993]),
    "short": ('type = "string", min = 2, max = 3', "characters", ["ab", "é😀ñ"], ["a", "abcd"]),
    "soon": ('type = "date", min = "2027-01-01", max = "2027-01-31"', "2027-01", ["2027-01-31"], ["2027-02-01"]),
    "until": (
        'type = "datetime", max = "2027-01-08T12:00:00Z"',
        "at most",
        ["2027-01-08T13:00:00+01:00"],
        ["2027-01-08T07:00:00-06:00"],
    ),
    "addresses": ('type = "email", list = true', "a list", [["a@example.com", "b@example.com"]], ["a@example.com"]),
}
CONFIG = "\n".join(
    [
        """
[actions.refund]
permission = "approve"
description = "Refund a charge"
fields.amount = { type = "integer", label = "Amount to refund", unit = "EUR", scale = 2, min = 1 }
fields.tags = { type = "string", list = true, one_of = ["a", "b"] }
fields.urgent = { type = "boolean" }
fields.data = { type = "json", optional = true }

[actions.typed]
permission = "approve"
""",
        *(f"fields.{name} = {{ {declared}, optional = true }}" for name, (declared, *_) in FIELDS.items()),
    ]
)
REFUND = {"amount": 1999, "tags": ["a"], "urgent": False}


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CONFIG)


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_keeps_what_it_takes_and_explains_what_it_refuses(gate, name):
    _, words, taken, refused = FIELDS[name]
    for value in taken:
        request = propose(gate.agent, "typed", {name: value})
        assert (request["state"], digits.dumps(request["content"][name])) == ("pending", digits.dumps(value))
    for value in refused:
        assert words in refusal_of(gate.agent, "typed", {name: value})[f"content.{name}"], value


def test_json_takes_anything_with_its_digits(gate):
    content = REFUND | {"data": {"a": [Decimal("10.10"), None, {"b": 9007199254740993}]}}
    assert digits.dumps(propose(gate.agent, "refund", content)["content"]) == digits.dumps(content)


def test_one_refusal_names_every_bad_field(gate):
    content = {"amount": "19,99", "tags": ["a", "c", None], "urgent": "yes", "approved": True}
    expected = {"amount", "tags[1]", "tags[2]", "urgent", "approved"}
    assert set(refusal_of(gate.agent, "refund", content)) == {f"content.{name}" for name in expected}


def test_a_required_field_that_is_absent_null_or_blank_makes_a_draft(gate):
    for content in ({}, {"amount": None, "tags": [], "urgent": ""}, {"amount": " ", "tags": None, "urgent": None}):
        draft = propose(gate.agent, "refund", content)
        assert (draft["state"], draft["missing"]) == ("draft", ["amount", "tags", "urgent"])
    gate.reviewer.approve(draft, refused="wrong_state")
    assert gate.agent.revise(draft, REFUND)["state"] == "pending"


def test_label_unit_and_scale_are_shown_on_the_card(gate):
    browser = gate.sign_in(gate.reviewer)
    for amount, shown in [(1999, "19.99 EUR"), (5, "0.05 EUR"), (9007199254740993, "90071992547409.93 EUR")]:
        card = browser.open(propose(gate.agent, "refund", REFUND | {"amount": amount})["url"]).text
        assert "Amount to refund" in card
        assert shown in card


def test_the_schema_for_a_models_tool_agrees_with_the_fields(gate):
    actions = {action["name"]: action for action in gate.agent.get("/v1/actions")["items"]}
    jsonschema.Draft202012Validator.check_schema(actions["typed"]["schema"])
    schema = actions["refund"]["schema"]
    assert schema["properties"]["amount"]["description"] == "Amount to refund. In units of 1/100 EUR"
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid(REFUND)
    for bad in ({}, REFUND | {"amount": 0}, REFUND | {"tags": ["c"]}, REFUND | {"urgent": "yes"}, REFUND | {"x": 1}):
        assert not validator.is_valid(bad), bad
