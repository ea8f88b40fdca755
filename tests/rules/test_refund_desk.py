"""examples/refund-desk, from its own files."""

import subprocess
import sys
from urllib.parse import parse_qsl

import pytest

from harness import digits
from harness.gate import ROOT
from harness.names import free_port, is_listening, unique
from harness.waiting import eventually
from rules.support import delivered

EXAMPLE = ROOT / "examples/refund-desk"
SAMPLE = digits.loads((EXAMPLE / "refund.json").read_bytes())
CONFIG = (EXAMPLE / "visto.toml").read_text()


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(CONFIG, env={"PAYMENTS_URL": receiver.url, "PAYMENTS_KEY": "test-key"})


def refund(gate, amount, requested_by="support@example.com"):
    return gate.agent.propose("refund", SAMPLE | {"amount": amount, "ticket": unique()}, requested_by=requested_by)


def test_the_sample_needs_the_desk_and_finance_and_goes_out_once_as_a_form(gate, receiver):
    asker = gate.add_person("refunds.approve", "finance.approve")
    desk, finance = gate.add_person("refunds.approve"), gate.add_person("finance.approve")
    told = gate.cli_json("check", "--action", "refund", "--content", EXAMPLE / "refund.json")
    request = gate.agent.propose("refund", SAMPLE, requested_by=asker.email.upper())
    assert "649.50 EUR" in gate.sign_in(desk).open(request["url"]).text

    asker.approve(request, refused="forbidden")
    assert desk.approve(request)["state"] == "pending"
    finance.approve(request)
    assert gate.agent.propose("refund", SAMPLE, requested_by=asker.email)["id"] == request["id"]
    gate.agent.propose("refund", SAMPLE | {"amount": 100}, requested_by=asker.email, refused="key_conflict")

    call = delivered(gate, receiver, request)
    assert (call.path, call.headers["Authorization"]) == ("/v1/refunds", "Bearer test-key")
    assert call.body.decode() == told["message"]["body"]
    assert dict(parse_qsl(call.body.decode())) == {
        "charge": "ch_1842",
        "amount": "64950",
        "reason": "requested_by_customer",
        "metadata[ticket]": "T-1842",
        "metadata[note]": SAMPLE["note"],
    }


def test_each_threshold_holds_to_the_cent(gate):
    for amount, needed in [(2000, 1), (50000, 1), (50001, 2), (900000, 2)]:
        request = refund(gate, amount)
        assert (request["state"], request["approvals"]["needed"]) == ("pending", needed)
    request = refund(gate, 900001)
    assert request["state"] == "rejected"
    assert "bank transfer" in request["decisions"][0]["comment"]


def test_small_refunds_go_out_by_rule_up_to_the_daily_budget(gate, receiver):
    for amount in [1999] * 10 + [10]:
        request = refund(gate, amount)
        assert request["decisions"][0]["rule"] == "small refund"
        assert f"&amount={amount}&".encode() in delivered(gate, receiver, request).body
    assert refund(gate, 1)["state"] == "pending"


def test_the_stand_in_provider_prints_what_it_is_sent(new_gate, stack):
    port = free_port()
    command = [sys.executable, EXAMPLE / "receiver.py", str(port)]
    provider = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(provider.kill)
    eventually(lambda: is_listening(port))
    gate = new_gate(CONFIG, env={"PAYMENTS_URL": f"http://127.0.0.1:{port}", "PAYMENTS_KEY": "test-key"})
    gate.agent.until(refund(gate, 1999), "sent")
    assert "'amount': '1999'" in provider.stdout.readline()
