"""An action's own headers and key, and its `confirm`."""

import re
import threading

import pytest

from harness.gate import SHORT_LEASE
from harness.oauth import Provider
from harness.offers import POST, action, answered, approved, http_destination, offer, order_of, types_of
from harness.receiver import CUT, Answer
from harness.smtp import ScriptedSmtp
from harness.waiting import eventually

KEY = "a-very-secret-key"
SEND = f"""{POST}
headers = {{ Shop-Account = "{{{{ order }}}}", X-Key = "{{{{ visto.key }}}}", If-Match = "7" }}
content_type = "application/merge-patch+json"
json = {{ key = "{{{{ visto.key }}}}", price = "{{{{ price }}}}" }}
confirm = {{ path = "/offers/{{{{ order }}}}?key={{{{ visto.key }}}}", arrived_when = "body.data | length > 0" }}
"""
THERE, NOT_THERE = Answer(200, {"data": [{"id": 7}]}), Answer(200, {"data": [], "echo": f"<b>{KEY}</b>"})


def set_up(receiver, settings=f'headers = {{ X-Api-Key = "{KEY}" }}', send=SEND):
    destination = http_destination("crm", receiver.url, f'idempotency_header = "Request-Id"\n{settings}')
    return destination + action("send_offer", "crm", send=send)


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(set_up(receiver))


def methods(receiver, request):
    return [entry.method for entry in receiver.received(order_of(request))]


def test_headers_and_the_key_are_sealed_shown_and_the_same_on_each_attempt(gate, receiver):
    sent = gate.agent.until(answered(gate, receiver, 429, 200), "sent")
    key, message = sent["delivery"]["idempotency_key"], sent["message"]
    assert message["headers"] == {"Shop-Account": order_of(sent), "X-Key": key, "If-Match": "7"}
    assert (methods(receiver, sent), "confirmation" in sent["delivery"]) == (["POST", "POST"], False)
    for entry in receiver.received(order_of(sent)):
        assert (entry.json["key"], entry.headers["Request-Id"], entry.key) == (key, key, None)
        assert (entry.headers["Content-Type"], entry.body.decode()) == ("application/merge-patch+json", message["body"])
        assert {name: entry.headers[name] for name in message["headers"]} == message["headers"]
    env = {"VISTO_URL": gate.url, "VISTO_TOKEN": gate.reviewer.token}
    page = gate.sign_in(gate.reviewer).open(f"/requests/{sent['id']}")
    for shown in [page.text, gate.cli("requests", "show", sent["id"], env=env).stdout]:
        assert f"Shop-Account: {order_of(sent)}" in shown
        assert "Content-Type: application/merge-patch+json" in shown


def test_what_the_receiver_has_is_sent(gate, receiver):
    sent = gate.agent.until(answered(gate, receiver, CUT, 503, THERE), "sent")
    assert methods(receiver, sent) == ["POST", "GET", "GET"]
    asked, delivery = receiver.received(order_of(sent))[-1], sent["delivery"]
    assert asked.path == f"/offers/{order_of(sent)}?key={delivery['idempotency_key']}"
    assert [asked.headers[name] for name in ("X-Api-Key", "Shop-Account", "If-Match")] == [KEY, order_of(sent), None]
    found = {"finding": "arrived", "checks": 2, "status": 200, "response": '{"data":[{"id":7}]}', "error": None}
    assert (delivery["confirmation"], delivery["error"], delivery["in_doubt"]) == (found, None, False)
    assert types_of(gate.agent.events(sent))[-4:] == ["attempt_started", "confirming", "confirmed", "sent"]


def test_what_it_lacks_is_unknown_and_the_person_sees_what_was_found(new_gate, stack, receiver):
    server = stack.enter_context(ScriptedSmtp())
    channel = f'[channels.team]\ntype = "email"\nurl = "{server.url}"\nfrom = "a@example.com"\nto = ["b@example.com"]'
    gate = new_gate(channel + set_up(receiver).replace("permission =", 'notify = ["team"]\npermission ='))
    absent, unanswered = answered(gate, receiver, 500, NOT_THERE), answered(gate, receiver, CUT)
    absent, unanswered = gate.agent.until(absent, "unknown"), gate.agent.until(unanswered, "unknown")
    assert methods(receiver, absent) == methods(receiver, unanswered) == ["POST"] + ["GET"] * 4
    assert [it["delivery"]["confirmation"]["finding"] for it in (absent, unanswered)] == ["absent", "unanswered"]
    page = gate.sign_in(gate.reviewer).open(f"/requests/{absent['id']}").text
    assert "did not find it there" in page
    assert f'200: {{"data":[],"echo":"<b>{"*" * len(KEY)}</b>"}}' in page
    eventually(
        lambda: any(re.search(r"did not find it there.*\s+\| \{\"data", it.get_content()) for it in server.ledger)
    )
    env = {"VISTO_URL": gate.url, "VISTO_TOKEN": gate.reviewer.token}
    assert "absent, at check 4: 200" in gate.cli("requests", "show", absent["id"], env=env).stdout

    gate.reviewer.resolve(absent, "not_sent")
    gate.cli("erase", "--request", absent["id"], "--yes")
    assert "echo" not in repr([gate.agent.read(absent), gate.agent.events(absent)])
    gate.cli("audit", "verify")


@pytest.mark.both_databases
def test_the_asking_survives_crashes_and_carries_a_token(new_gate, receiver):
    provider, never = Provider(receiver), threading.Event()
    gate = new_gate(set_up(receiver, provider.table()), server=SHORT_LEASE)
    request = answered(gate, receiver, Answer(after=never), Answer(after=never), provider.guard(THERE))
    for count in (1, 2):
        receiver.wait_for(order_of(request), count)
        gate.kill().start()
    gate.agent.until(request, "sent")
    never.set()
    assert methods(receiver, request) == ["POST", "GET", "GET"]


def test_a_sealed_header_never_replaces_one_that_the_destination_has_gained(new_gate, receiver):
    gate = new_gate(set_up(receiver))
    request = gate.agent.propose("send_offer", offer())
    gate.stop().configure(set_up(receiver, 'headers = { shop-account = "own" }', POST)).start()
    failed = gate.agent.until(gate.reviewer.approve(request), "failed")
    assert ("would replace" in failed["delivery"]["error"], methods(receiver, request)) == (True, [])
    gate.agent.until(approved(gate), "sent")


def test_mistakes_are_named(new_gate, receiver):
    taken = ["Authorization", "HOST", "x-api-key", "Request-Id", "Content-Length", "X-Forwarded-Host", "Cookie"]
    mistakes = {f'headers = {{ {name} = "a" }}': f"headers.{name}` is set by Visto" for name in taken} | {
        'headers = { Content-Type = "a/b" }': "is set with `content_type`",
        'headers = { "A B" = "a" }': "is not a header's name",
        'headers = { A = "a", a = "b" }': "is given twice",
        'headers = { A = "a\\nb" }': "must be one line",
        'headers = { A = "{{ visto.id }}" }': "names `visto.id`",
        'content_type = "{{ order }}"': "content_type` must be a media type",
        'content_type = "application/x-www-form-urlencoded"': "give a `form` table",
        'confirm = { path = "/a" }': "missing key `arrived_when`",
        'confirm = { path = "a", arrived_when = "body.ok" }': "confirm.path` must start with /",
        'confirm = { path = "/a", arrived_when = "order" }': "confirm.arrived_when` names `order`",
        'cc = "a@example.com"': "cc` is for mail",
    }
    gate = new_gate("", start=False)
    for send, complaint in mistakes.items():
        assert complaint in gate.configure(set_up(receiver, send=send)).cli("check", fails=True).stderr
    titled = '[actions.a]\npermission = "a"\ntitle = "{{ visto.key }}"'
    assert "only under `send`" in gate.configure(titled).cli("check", fails=True).stderr


def test_an_edit_goes_out_under_the_key_that_its_preview_showed(gate, receiver):
    request = gate.agent.propose("send_offer", offer())
    editing = gate.sign_in(gate.reviewer).open(f"/requests/{request['id']}/edit?digest={request['digest']}")
    form = editing.form("Preview")
    [name] = [name for name in form.fields if name.endswith("text")]
    preview = form.submit(**{name: "Other words."})
    preview.form("Approve").submit()
    key = gate.agent.until(request, "sent")["delivery"]["idempotency_key"]
    assert key != request["delivery"]["idempotency_key"]
    assert f"X-Key: {key}" in preview.text
