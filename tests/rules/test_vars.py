"""`[vars]` and `request` reach rules and messages from the file and the caller."""

import pytest

from rules.support import crm, delivered, propose

ACTION = """
[vars]
threshold = 20.10

[actions.cancel]
permission = "approve"
rules = [{ when = "fee < vars.threshold and request.scope == 'north'", then = "approve" }]
send = { via = "crm", json = { limit = "{{ vars.threshold }}", scope = "{{ request.scope }}" } }
"""


def test_the_file_gives_the_values_and_the_content_does_not(new_gate, receiver):
    gate = new_gate(crm(receiver) + ACTION)
    raised = propose(gate.agent, "cancel", {"fee": 30, "vars": {"threshold": 99}}, scope="north")
    assert raised["state"] == "pending"
    small = propose(gate.agent, "cancel", {"fee": 20}, scope="north")
    assert delivered(gate, receiver, small).body == b'{"limit":20.10,"scope":"north"}'


@pytest.mark.parametrize(("line", "words"), [("day = 2027-01-08", "without quotes"), ("max-fee = 1", "needs a name")])
def test_a_bad_default_stops_the_start(new_gate, line, words):
    error = new_gate(f"[vars]\n{line}", start=False).cli("check", fails=True).stderr
    assert f"`vars.{line.split()[0]}`" in error
    assert words in error
