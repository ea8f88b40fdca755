"""Numbers keep their digits from the configuration and the content to the receiver."""

from decimal import Decimal

from rules.support import crm, propose, refusal_of, sent

ACTION = """
[actions.order]
permission = "approve"
fields.price = { type = "number", max = 2.50 }
fields.count = { type = "integer" }
fields.rate = { type = "number", optional = true, one_of = [0.10000000000000000001] }
rules = [{ when = "count == 1", then = "approve", budget = { sum = "price", max = 0.29999999999999999, per = "1h" } }]

[actions.order.send]
via = "crm"
json = { total = "EUR {{ price * count }}", fee = 2.50, more = [+1_000.10, { id = 123456789012345678901234567890 }] }
"""


def test_numbers_are_exact_from_end_to_end(new_gate, receiver):
    gate = new_gate(crm(receiver) + ACTION)
    request = propose(gate.agent, "order", {"price": Decimal("1.10"), "count": 3, "rate": "0.10000000000000000001"})
    expected = b'{"total":"EUR 3.30","fee":2.50,"more":[1000.10,{"id":123456789012345678901234567890}]}'
    assert sent(gate, receiver, request).body == expected
    problems = refusal_of(gate.agent, "order", {"price": "2.51", "count": 1, "rate": "0.1"})
    assert (problems["content.price"], "content.rate" in problems) == ("must be at most 2.50", True)
    assert propose(gate.agent, "order", {"price": "0.3", "count": 1})["state"] == "pending"
    assert '"maximum":2.50' in gate.agent.call("GET", "/v1/actions").text

    gate.configure(crm(receiver) + ACTION.replace("fee = 2.50", "fee = nan"))
    assert "not a finite number" in gate.cli("check", fails=True).stderr
