"""What is read for a proposal, what is kept of it, and what a source's trouble leads to."""

import json
import threading
import time
from decimal import Decimal

import jwt
import pytest

from facts.support import KEY
from harness.api import path_of
from harness.mcp import Upstream, tool
from harness.receiver import CUT, Answer
from harness.waiting import eventually


@pytest.mark.both_databases
def test_facts_are_sealed_used_found_and_erased(gate, order, receiver):
    order.set(Decimal("120.10"))
    request = gate.agent.propose("offer", order.content)
    facts = {"order": {"price": Decimal("120.10"), "email": order.email, "stock": None}}
    assert request["facts"] == gate.reviewer.read(request)["facts"] == facts
    [source] = request["fact_sources"]
    assert (source["name"], source["destination"], source["origin"]) == ("order", "orders", receiver.url)
    [reading] = order.readings
    assert (reading.method, reading.headers["Authorization"]) == ("GET", f"Bearer {KEY}")
    browser = gate.sign_in(gate.reviewer)
    eventually(lambda: request["id"] in browser.open(f"/?q={order.email}").response.text)

    gate.reviewer.approve(request)
    assert gate.agent.until(request, "sent")["delivery"]["rechecked_at"] >= source["read_at"]
    assert [offer.json for offer in order.offers] == [{"to": order.email}]
    receipt = gate.agent.get(f"{path_of(request)}/receipt")["receipt"]
    said = jwt.decode(receipt, gate.agent.get("/v1/receipt-key")["public_key"], algorithms=["EdDSA"])
    assert json.loads(said["sealed"])["facts"][0]["fields"][1]["value"] == order.email
    assert said["delivery"]["rechecked_at"]
    assert "unnamed-4242" not in gate.cli("audit", "export").stdout + said["sealed"] + gate.log

    gate.cli("erase", "--request", request["id"], "--yes")
    erased = gate.agent.read(request)
    assert (erased["facts"], erased["fact_sources"]) == ({}, [])
    assert order.email not in json.dumps(gate.agent.events(request)) + browser.open(request["url"]).text
    gate.cli("audit", "verify")


@pytest.mark.parametrize(
    ("answer", "code", "words"),
    [
        (Answer(404, "No such order, says a private note"), "invalid", "`facts.order` was not found"),
        (Answer(200, {"total": {"amount": "private"}}), "invalid", "`/customer/email` is missing"),
        (Answer(500, "private"), "unavailable", "answered 500"),
        (Answer(302, headers={"Location": "/elsewhere"}), "unavailable", "answered 302"),
        (Answer(200, "<html>private</html>"), "unavailable", "not with JSON"),
        (Answer(200, {"private": "x" * (2 << 20)}), "unavailable", "`orders`"),
        (CUT, "unavailable", "`orders`"),
    ],
    ids=["absent", "incomplete", "broken", "moved", "html", "huge", "cut"],
)
def test_without_its_facts_nothing_is_stored(gate, order, answer, code, words):
    order.answer(answer)
    detail = gate.agent.propose("offer", order.content, key=order.id, refused=code)["detail"]
    assert words in detail
    assert "private" not in detail
    assert gate.agent.list(key=order.id) == []


def test_a_source_that_hangs_is_given_up_on(gate, order, stack):
    stack.callback((released := threading.Event()).set)

    def answer_late(_):
        # A gate that waited much longer than five seconds would get its facts.
        released.wait(9)
        return Answer(200, order.record())

    order.answer(answer_late)
    agent, began = gate.agent, time.monotonic()
    assert "in time" in agent.propose("offer", order.content, refused="unavailable")["detail"]
    assert time.monotonic() - began >= 5


def test_a_repeat_and_a_draft_read_nothing_and_a_value_stays_in_its_segment(gate, order):
    request = gate.agent.propose("offer", order.content)
    order.answer(500)
    assert gate.agent.propose("offer", order.content)["id"] == request["id"]
    assert gate.agent.propose("offer", {"order": order.id})["facts"] == {}
    assert len(order.readings) == 1
    gate.agent.propose("offer", {"order": f"{order.id}/../x?y", "price": 1}, refused="unavailable")
    assert order.readings[-1].path == f"/orders/{order.id}%2F..%2Fx%3Fy"


def test_a_tool_is_a_source_for_the_gate_and_for_check(new_gate, stack, tmp_path):
    upstream = stack.enter_context(Upstream(tmp_path, "command"))
    upstream.offer(tool("read"))
    gate = new_gate(
        upstream.exposed()
        + """
[actions.pay]
permission = "approve"
[actions.pay.facts.invoice]
via = "files"
tool = "read"
json = { then = "{{ then }}" }
fields.total = { from = "/total", type = "number" }
"""
    )
    facts = {"invoice": {"total": Decimal("10.10")}}
    request = gate.agent.propose("pay", {"then": "answer"})
    assert request["facts"] == facts
    assert gate.agent.claim(gate.reviewer.approve(request), "one")["delivery"]["rechecked_at"]
    assert "reported an error" in gate.agent.propose("pay", {"then": "error"}, refused="invalid")["detail"]
    (tmp_path / "content.json").write_text('{"then": "answer"}')
    assert gate.cli_json("check", "--action", "pay", "--content", tmp_path / "content.json")["facts"] == facts
