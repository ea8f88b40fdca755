"""HTTP messages: typed `json` and `form` bodies, in which a value stays one value."""

from decimal import Decimal
from urllib.parse import parse_qsl

import pytest

from rules.support import crm, propose, refusal_of, sent

FIELDS = """
fields.id = { type = "string" }
fields.price = { type = "number" }
fields.count = { type = "integer" }
fields.gift = { type = "boolean" }
fields.tags = { type = "string", list = true, optional = true }
fields.data = { type = "json", optional = true }
fields.note = { type = "text", optional = true }
"""
TABLE = """
price = "{{ price }}"
count = "{{ count }}"
gift = "{{ gift }}"
tags = "{{ tags }}"
words = "{{ count }} at {{ price }}"
fixed = [1, 2.5, true]
metadata = { note = "{{ note }}", inner = { data = "{{ data }}", id = "{{ id }}" } }
"""
CONTENT = {"id": "a", "price": Decimal("10.10"), "count": 9007199254740993, "gift": False}
BREAKOUT = '","count":1,"x":"\\&count=1&metadata[id]=b+%26 \r\nX-Extra: 1 {{ id }} ñ'


@pytest.fixture
def gate(shared_gate, receiver):
    actions = [
        f'[actions.{kind}]\npermission = "approve"{FIELDS}[actions.{kind}.send]\nvia = "crm"\n'
        f"[actions.{kind}.send.{kind}]{TABLE}"
        for kind in ("json", "form")
    ]
    others = """
[actions.path]
permission = "approve"
send = { via = "crm", method = "PUT", path = "/orders/{{ id }}/note?by={{ by }}" }

[actions.html]
permission = "approve"
send = { via = "crm", json = { html = "<p>{{ text }}</p>", text = "<{{ text }}>", page = { html = "{{ text }}" } } }
"""
    return shared_gate(crm(receiver) + "".join(actions) + others)


def test_json_keeps_types_and_digits_and_is_sent_as_shown(gate, receiver):
    request = propose(
        gate.agent, "json", CONTENT | {"tags": ["x"], "data": {"n": [Decimal("1.0"), None]}, "note": "Hi"}
    )
    call = sent(gate, receiver, request)
    assert call.headers["Content-Type"] == "application/json"
    assert call.body.decode() == request["message"]["body"]
    assert call.body.decode() == (
        '{"price":10.10,"count":9007199254740993,"gift":false,"tags":["x"],"words":"9007199254740993 at 10.10",'
        '"fixed":[1,2.5,true],"metadata":{"note":"Hi","inner":{"data":{"n":[1.0,null]},"id":"a"}}}'
    )


@pytest.mark.parametrize("absent", [{}, {"note": None, "tags": None, "data": None}, {"note": "", "tags": ""}])
def test_an_absent_optional_field_drops_its_key(gate, receiver, absent):
    body = sent(gate, receiver, propose(gate.agent, "json", CONTENT | absent | {"price": "10.10"})).json
    assert (body["price"], body["metadata"]) == ("10.10", {"inner": {"id": "a"}})
    assert "tags" not in body


def test_a_form_nests_with_brackets_and_is_sent_as_shown(gate, receiver):
    request = propose(gate.agent, "form", CONTENT | {"tags": ["x", "y"], "data": {"k": [{"v": 1}], "none": None}})
    call = sent(gate, receiver, request)
    assert call.headers["Content-Type"] == "application/x-www-form-urlencoded"
    assert call.body.decode() == request["message"]["body"]
    assert parse_qsl(call.body.decode(), keep_blank_values=True) == [
        ("price", "10.10"),
        ("count", "9007199254740993"),
        ("gift", "false"),
        ("tags[0]", "x"),
        ("tags[1]", "y"),
        ("words", "9007199254740993 at 10.10"),
        ("fixed[0]", "1"),
        ("fixed[1]", "2.5"),
        ("fixed[2]", "true"),
        ("metadata[inner][data][k][0][v]", "1"),
        ("metadata[inner][id]", "a"),
    ]


def test_a_value_adds_no_key(gate, receiver):
    def bodies(action, parse):
        return [parse(sent(gate, receiver, propose(gate.agent, action, CONTENT | {"note": note}))) for note in notes]

    notes = ["Hi", BREAKOUT]
    plain, odd = bodies("json", lambda call: call.json)
    assert odd == plain | {"metadata": plain["metadata"] | {"note": BREAKOUT}}
    plain, odd = bodies("form", lambda call: parse_qsl(call.body.decode()))
    assert odd == [(key, BREAKOUT if key == "metadata[note]" else value) for key, value in plain]


def test_a_key_that_a_form_cannot_carry_is_refused(gate):
    for key in ("a][id", ""):
        [problem] = refusal_of(gate.agent, "form", CONTENT | {"data": {key: 1}}).values()
        assert "form cannot carry" in problem


def test_a_form_is_bounded(gate):
    [problem] = refusal_of(gate.agent, "form", CONTENT | {"data": {"k" * 100_000: [0] * 1000}}).values()
    assert "8 MiB" in problem


def test_a_value_adds_no_path_segment_parameter_or_header(gate, receiver):
    request = propose(gate.agent, "path", {"id": "../a/%2e?b#c\\ ñ", "by": "x&admin=1\r\nX-Extra: 1"})
    call = sent(gate, receiver, request)
    assert call.method == "PUT"
    assert call.path == request["message"]["path"]
    assert call.path == "/orders/..%2Fa%2F%252e%3Fb%23c%5C%20%C3%B1/note?by=x%26admin%3D1%0D%0AX-Extra%3A%201"
    assert "X-Extra" not in call.headers


def test_a_value_that_cannot_be_a_path_segment_is_refused(gate):
    for content in ({"id": ""}, {"id": "."}, {"id": ".."}, {"id": None}, {"id": []}, {}, {"id": "x" * 8000}):
        [(fields, problem)] = refusal_of(gate.agent, "path", content | {"by": "x"}).items()
        assert "content.id" in fields
        assert "path" in problem


def test_values_under_the_key_html_are_escaped(gate, receiver):
    body = sent(gate, receiver, propose(gate.agent, "html", {"text": "<b>&"})).json
    assert body == {"html": "<p>&lt;b&gt;&amp;</p>", "text": "<<b>&>", "page": {"html": "&lt;b&gt;&amp;"}}
