"""What content may be, and that it is sealed and sent as it was given."""

import hashlib
from decimal import Decimal

import pytest

from harness import digits
from harness.names import unique
from harness.offers import approved, changed, fields_of, offer

pytestmark = pytest.mark.both_databases

# A field's definition, values that it takes, and values that it refuses.
FIELDS = {
    "string": ('type = "string"', ["one line", " é "], ["two\nlines", "a\u2028b", 5, ["a"]]),
    "text": ('type = "text"', ["two\nlines"], [5, True, {}]),
    "email": ('type = "email"', ["a.b+c@example.com"], ["a", "a@", "a@example.com,b@example.com", " a@example.com"]),
    "url": ('type = "url"', ["https://example.com/a?b=c"], ["example.com", "javascript:alert(1)", "https://a b"]),
    "integer": ('type = "integer"', [0, -5, 9007199254740993, Decimal("5.0")], ["5", Decimal("5.5"), True]),
    "number": ('type = "number"', [Decimal("10.10"), "10.10", 0], ["10,10", "ten", "NaN", False, Decimal("1e999999")]),
    "boolean": ('type = "boolean"', [True, False], ["true", 1]),
    "date": ('type = "date"', ["2028-02-29"], ["2027-02-29", "01/08/2027", "2027-01-08T00:00:00Z", 20270108]),
    "datetime": ('type = "datetime"', ["2027-01-08T17:00:00+01:00"], ["2027-01-08T17:00:00", "2027-01-08"]),
    "json": ('type = "json"', [{"a": [1, None]}, 5, "text"], []),
    "list": ('type = "integer", list = true', [[1, 2]], [1, [1, "2"], [None]]),
    "one_of": ('type = "string", one_of = ["red", "blue"]', ["red"], ["Red", "green"]),
    "bounds": ('type = "number", min = 1, max = 100', [1, "100.00"], [Decimal("0.99"), "100.000000000000000001"]),
}


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_takes_exactly_its_type(shared_gate, name):
    config = "".join(
        f'[actions.{name}]\npermission = "approve"\nfields.value = {{ {definition} }}\n'
        for name, (definition, _, _) in FIELDS.items()
    )
    agent, (_, good, bad) = shared_gate(config).agent, FIELDS[name]
    for value in good:
        request = agent.propose(name, {"value": value})
        assert (request["state"], digits.dumps(request["content"]["value"])) == ("pending", digits.dumps(value))
    for value in bad:
        [field] = fields_of(agent.propose(name, {"value": value}, refused="invalid"))
        assert field.startswith("content.value")


def test_numbers_keep_their_digits_in_the_request_the_history_and_at_the_receiver(agent, reviewer, receiver):
    order = unique()
    content = f'{{"order":"{order}","big":9007199254740993,"price":10.10,"more":[1E+2,-0,-0.0,{"9" * 40}.10]}}'
    request = agent.post("/v1/requests", f'{{"action":"send_anything","content":{content}}}'.encode())
    reviewer.approve(request)
    for path in [f"/v1/requests/{request['id']}", f"/v1/requests/{request['id']}/revisions/1"]:
        assert f'"content":{content}' in reviewer.call("GET", path).text
    assert receiver.wait_for(order)[0].body.decode() == content


def test_strings_are_never_trimmed_normalised_or_evaluated(gate, receiver):
    text = " e\u0301 \u00e9 \u202e\u200b\U000e0041\x1b\0 <script> <!channel> `x` {{ 7*7 }} ${HOME} '; --\r\n"
    order = unique() + "{{ 7*7 }}"
    request = approved(gate, offer(text=text, order=order), summary=text)
    assert (request["content"]["text"], request["summary"]) == (text, text)
    assert request["title"] == f"Offer for order {order}"
    assert receiver.wait_for(order[:13])[0].json["text"] == text


def test_a_nul_in_a_title_or_reference_is_stored(agent):
    request = agent.propose("send_offer", offer(order=f"{unique()}\0"))
    assert agent.list(reference=request["reference"]) == [request]


def test_the_digest_is_the_hash_of_the_sealed_bytes_which_hold_the_message(agent):
    first = agent.propose("send_offer", offer(), summary="Why", scope="sales")
    second = agent.revise(first, changed(first))
    for request in [first, second]:
        sealed = agent.get(f"/v1/requests/{first['id']}/revisions/{request['revision']}")["sealed"]
        assert request["digest"] == "sha256:" + hashlib.sha256(sealed.encode()).hexdigest()
        held = digits.loads(sealed)
        for name in ["revision", "action", "title", "reference", "content", "summary", "scope"]:
            assert held[name] == request[name], name
        assert digits.dumps(request["message"]["body"]) in sealed
    for number in [0, 3, "x"]:
        agent.get(f"/v1/requests/{first['id']}/revisions/{number}", refused="not_found")
