"""Signed receipts, checked by Visto and by a library that knows nothing of it."""

import base64
import hashlib
import json

import jwt
import pytest

from harness.api import path_of
from harness.gate import visto
from harness.offers import answered, changed, offer
from harness.receiver import Answer


def receipt_of(caller, request):
    return caller.get(f"{path_of(request)}/receipt")["receipt"]


@pytest.mark.both_databases
def test_a_receipt_says_who_approved_which_bytes_and_what_was_answered(gate, agent, reviewer, receiver):
    request = agent.propose("send_offer", offer())
    receiver.script(request["content"]["order"], Answer(201, "Offer 7 made"))
    reviewer.approve(request, content=changed(request), comment="Longer")
    request = agent.until(request, "sent")
    receipt, key = receipt_of(agent, request), agent.get("/v1/receipt-key")["public_key"]
    assert gate.cli("audit", "receipt", request["id"]).stdout.strip() == receipt
    assert gate.cli("audit", "key").stdout == key

    said = jwt.decode(receipt, key, algorithms=["EdDSA"])
    assert (said["request"], said["state"], said["revision"]) == (request["id"], "sent", 2)
    assert said["digest"] == request["digest"] == "sha256:" + hashlib.sha256(said["sealed"].encode()).hexdigest()
    [entry] = receiver.received(request["content"]["order"])
    assert json.loads(said["sealed"])["message"]["body"].encode() == entry.body
    [decision] = said["decisions"]
    assert (decision["type"], decision["actor"], decision["via"]) == ("approved", reviewer.email, "api")
    assert (decision["digest"], decision["at"]) == (request["digest"], request["decisions"][0]["at"])
    delivery = said["delivery"]
    assert (delivery["status"], delivery["response"], delivery["idempotency_key"]) == (201, "Offer 7 made", entry.key)


@pytest.mark.both_databases
def test_only_a_closed_request_that_the_caller_may_see_has_one(gate, agent, reviewer, receiver):
    request = agent.propose("send_offer", offer())
    assert agent.get(f"{path_of(request)}/receipt", refused="wrong_state")["state"] == "pending"
    assert "pending" in gate.cli("audit", "receipt", request["id"], fails=True).stderr
    reviewer.reject(request)
    gate.add_person("other").get(f"{path_of(request)}/receipt", refused="not_found")

    doubtful = agent.until(answered(gate, receiver, 500), "unknown")
    agent.get(f"{path_of(doubtful)}/receipt", refused="wrong_state")
    reviewer.resolve(doubtful, "sent")
    said = jwt.decode(receipt_of(reviewer, doubtful), options={"verify_signature": False})
    assert [(one["type"], one.get("resolution")) for one in said["decisions"]] == [
        ("approved", None),
        ("resolved", "sent"),
    ]

    gate.database.sql("DELETE FROM events WHERE request = ? AND number = 2", request["id"])
    agent.get(f"{path_of(request)}/receipt", refused="corrupt")


@pytest.mark.only("sqlite")
def test_it_verifies_offline_with_the_public_key_alone(gate, agent, reviewer, new_gate, tmp_path):
    request = reviewer.reject(agent.propose("send_offer", offer()))
    receipt, key = receipt_of(agent, request), gate.cli("audit", "key").stdout

    def verify(receipt, key, *flags, **options):
        (tmp_path / "receipt").write_text(receipt)
        (tmp_path / "key").write_text(key)
        return visto("audit", "verify-receipt", "receipt", "--key", "key", *flags, cwd=tmp_path, **options)

    assert f"rejected, revision 1, by {reviewer.email} via api" in verify(receipt, key).stdout
    assert json.loads(verify(json.dumps({"receipt": receipt}), key, "--json").stdout)["request"] == request["id"]
    verify(f"\ufeff{receipt[:70]}\r\n{receipt[70:]}\r\n\r\n", "\ufeff" + key.replace("\n", "\r\n"))

    header, statement, signature = receipt.split(".")
    forged = base64.urlsafe_b64decode(statement + "==").replace(b"rejected", b"approved")
    forged = f"{header}.{base64.urlsafe_b64encode(forged).decode().rstrip('=')}.{signature}"
    assert "does not match" in verify(forged, key, fails=True).stderr
    other = new_gate("", start=False)
    other.add_agent()
    assert "does not match" in verify(receipt, other.cli("audit", "key").stdout, fails=True).stderr
    assert "not a receipt" in verify("Dear auditor", key, fails=True).stderr
    assert "PEM" in verify(receipt, receipt, fails=True).stderr
