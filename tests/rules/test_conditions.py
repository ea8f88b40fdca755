"""The language of conditions. Each is an `approve` rule, so it holds, does not hold, or fails with a note."""

from decimal import Decimal

import pytest

from rules.support import propose

FAILS = "fails"
FIELDS = {
    "n": 'type = "number"',
    "m": 'type = "number"',
    "cents": 'type = "integer", scale = 2',
    "prices": 'type = "number", list = true',
    "s": 'type = "string"',
    "to": 'type = "email"',
    "all": 'type = "email", list = true',
    "day": 'type = "date"',
    "at": 'type = "datetime"',
    "flag": 'type = "boolean"',
    "data": 'type = "json"',
}
# For each condition, contents and what it says of them.
CONDITIONS = {
    "n + m == 0.3": [({"n": Decimal("0.1"), "m": "0.2"}, True), ({"n": "0.1", "m": "0.20000000000000001"}, False)],
    "n < 20": [
        ({"n": Decimal("19.999999999999999999")}, True),
        ({"n": "20.00"}, False),
        ({"n": Decimal("2E+1")}, False),
    ],
    "n <= 500": [({"n": "500.00"}, True), ({"n": Decimal("500.00000000000000001")}, False), ({}, FAILS)],
    "n > 9007199254740992": [({"n": 9007199254740993}, True), ({"n": 9007199254740992}, False)],
    "n >= 0.100000000000000000001": [({"n": "0.100000000000000000001"}, True), ({"n": "0.1"}, False)],
    "n * 3 - 1 == 2.3": [({"n": "1.1"}, True)],
    "n / m == 0.125": [({"n": 1, "m": 8}, True), ({"n": 1, "m": 0}, FAILS)],
    "0 < cents <= 2_000": [({"cents": 2000}, True), ({"cents": 2001}, False), ({"cents": -1}, False)],
    "n | abs < 5 and n > -4.5": [({"n": -4}, True), ({"n": "-4.5"}, False), ({"n": 5}, False)],
    "prices | sum == 0.6 and prices | length == 3": [({"prices": ["0.1", Decimal("0.2"), "0.30"]}, True)],
    "n | default(0) < 5": [({}, True), ({"n": ""}, True), ({"n": 5}, False)],
    "n is defined and n < 5": [({"n": 0}, True), ({}, False)],
    "n is none or not flag": [({"flag": True}, True), ({"n": 1, "flag": False}, True), ({"n": 1, "flag": True}, False)],
    "flag == true": [({"flag": True}, True), ({"flag": False}, False)],
    "s != 'ES'": [({"s": "es"}, True), ({"s": "ES"}, False), ({}, FAILS), ({"s": None}, FAILS), ({"s": ""}, FAILS)],
    "s | upper in ['ES', 'PT']": [({"s": "pt"}, True), ({"s": "E"}, False)],
    "s not in ['ES']": [({"s": "PT"}, True), ({}, FAILS)],
    "'urgent' not in s | lower": [({"s": "Later"}, True), ({"s": "URGENT!"}, False)],
    "s is startingwith('ch_')": [({"s": "ch_1"}, True), ({"s": "xch_1"}, False)],
    "to is endingwith('@Example.com')": [({"to": "a@EXAMPLE.COM"}, True), ({"to": "a@example.com.example.org"}, False)],
    "to == 'Boss@example.com'": [({"to": "boss@Example.com"}, True)],
    "'boss@example.com' not in all": [({"all": ["a@example.com"]}, True), ({"all": ["BOSS@example.com"]}, False)],
    "all[0] != 'boss@example.com'": [({"all": ["a@example.com"]}, True), ({"all": ["BOSS@example.com"]}, False)],
    "to | default('') != 'boss@example.com'": [({}, True), ({"to": "BOSS@example.com"}, False)],
    "day < '2027-01-08'": [({"day": "2026-12-31"}, True), ({"day": "2027-01-08"}, False), ({"day": ""}, FAILS)],
    "at < '2027-01-08T12:00:00Z'": [
        ({"at": "2027-01-08T20:00:00+09:00"}, True),
        ({"at": "2027-01-08T07:00:00-06:00"}, False),
    ],
    "at != '2027-01-08T12:00:00Z'": [
        ({"at": "2027-01-08T13:00:00Z"}, True),
        ({"at": "2027-01-08T13:00:00+01:00"}, False),
    ],
    "data.items[1].price < 5": [
        ({"data": {"items": [{}, {"price": 4}]}}, True),
        ({"data": {"items": [{}, {"price": "4"}]}}, FAILS),
        ({"data": {"items": []}}, FAILS),
    ],
}


@pytest.fixture
def gate(shared_gate):
    fields = "\n".join(f"{name} = {{ {options}, optional = true }}" for name, options in FIELDS.items())
    actions = [
        f"""[actions.a{number}]
permission = "approve"
rules = [{{ when = "{condition}", then = "approve" }}]
[actions.a{number}.fields]
{fields}"""
        for number, condition in enumerate(CONDITIONS)
    ]
    return shared_gate("\n".join(actions))


@pytest.mark.parametrize(("number", "condition"), list(enumerate(CONDITIONS)), ids=list(CONDITIONS))
def test_a_condition(gate, number, condition):
    for content, expected in CONDITIONS[condition]:
        request = propose(gate.agent, f"a{number}", content)
        verdict = True if request["state"] == "approved" else FAILS if request["rules"] else False
        assert verdict == expected, (content, request["rules"])
