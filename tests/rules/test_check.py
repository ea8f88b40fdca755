"""`visto check`: what some content would lead to, without proposing it."""

import pytest

from harness import digits
from rules.support import crm, propose, upload

ACTIONS = """
[actions.refund]
permission = "approve"
allow_self_approval = false
fields = { amount = { type = "number" }, receipt = { type = "file", optional = true } }
send = { via = "crm", path = "/refunds", form = { amount = "{{ amount }}", metadata = { by = "agent" } } }
rules = [
  { name = "small", when = "amount < 20", then = "approve", budget = { sum = "amount", max = 20, per = "24h" } },
  { name = "large", when = "amount > 500", then = "require", permission = "finance" },
  { name = "huge", when = "amount > 9000", then = "reject", reason = "Use a bank transfer." },
]
"""


@pytest.fixture
def gate(new_gate, receiver):
    return new_gate(crm(receiver) + 'headers = { Authorization = "Bearer marker-secret" }' + ACTIONS, start=False)


def arguments(gate, content):
    file = gate.folder / "content.json"
    file.write_text(content if isinstance(content, str) else digits.dumps(content))
    return ["check", "--action", "refund", "--content", file]


def check(gate, content, *flags):
    return gate.cli_json(*arguments(gate, content), *flags)


def test_it_tells_the_rules_the_people_and_the_message_that_a_proposal_gets(gate):
    desk, finance = gate.reviewer, gate.add_person("finance")
    told = check(gate, {"amount": "500.10"})
    assert [(need["permissions"], need["people"]) for need in told["needs"]] == [
        (["approve"], [desk.email]),
        (["finance"], [finance.email]),
    ]
    assert told["warnings"] == []
    text = gate.cli(*arguments(gate, {"amount": "500.10"})).stdout
    for words in ("large", desk.email, finance.email, "POST /refunds", "amount=500.10&metadata%5Bby%5D=agent"):
        assert words in text
    assert "marker-secret" not in text + repr(told)

    for amount in ("500.10", 5, 9001, None):
        told = check(gate, {"amount": amount})
        agent = gate.agent if gate.is_running else gate.start().agent
        request = propose(agent, "refund", {"amount": amount}, requested_by="support@example.com")
        for key in ("state", "rules", "message", "missing"):
            assert told[key] == request[key]


@pytest.mark.both_databases
def test_it_reads_todays_budget_and_spends_none(gate):
    gate.start()
    assert [check(gate, {"amount": 19})["state"] for _ in range(2)] == ["approved", "approved"]
    assert gate.agent.list() == gate.reviewer.list() == []
    assert propose(gate.agent, "refund", {"amount": 19}, requested_by="support@example.com")["state"] == "approved"
    told = check(gate, {"amount": 19})
    assert told["state"] == "pending"
    assert "budget" in told["rules"][0]["note"]


def test_it_takes_an_uploaded_file(gate):
    receipt = upload(gate.start().agent, b"%PDF", "receipt.pdf")
    assert "receipt.pdf" in gate.cli(*arguments(gate, {"amount": 30, "receipt": receipt["id"]})).stdout


def test_it_warns_when_nobody_could_approve(gate):
    def warnings(*flags):
        return " ".join(check(gate, {"amount": 501}, *flags)["warnings"])

    assert len(gate.cli_json("check")["warnings"]) == 2
    assert not gate.key_file.exists()
    both = gate.add_person("approve", "finance@north")
    assert gate.cli_json("check")["warnings"] == []
    assert "`finance`" in warnings()
    assert "different people" in warnings("--scope", "north")
    gate.add_person("finance")
    assert warnings("--scope", "north") == ""
    assert "`approve`" in warnings("--requested-by", both.email.upper())


def test_it_fails_on_what_would_be_refused_and_says_why(gate):
    for content, words in [({"amount": "89,10"}, "content.amount"), ('{"amount": 1,}', "line 1"), ("[]", "object")]:
        error = gate.cli(*arguments(gate, content), fails=True).stderr
        assert words in error
        assert "content.json" in error
    assert "`refnud`" in gate.cli("check", "--action", "refnud", "--content", "content.json", fails=True).stderr
