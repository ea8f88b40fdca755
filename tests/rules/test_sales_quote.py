"""examples/sales-quote, from its own files: over SMTP to Mailpit, and over HTTP to Resend's emulator."""

import base64
import subprocess

import pytest
from bs4 import BeautifulSoup

from harness import digits
from harness.api import http
from harness.gate import ROOT
from harness.mailpit import Mailpit
from harness.names import free_port, is_listening
from harness.receiver import CUT, Answer, Receiver
from harness.waiting import eventually
from rules.support import part, upload

EXAMPLE = ROOT / "examples/sales-quote"
OFFER = digits.loads((EXAMPLE / "offer.json").read_bytes())
PDF = (EXAMPLE / "quote.pdf").read_bytes()
SUBJECT = "Quote Q-1842 for Example Café & Bakery"
FIXED = "Thank you for your visit.\nHere is our best offer for twelve oak tables."


@pytest.fixture
def resend(stack, tmp_path):
    port, emulate = free_port(), ROOT / "node_modules/.bin/emulate"
    assert emulate.exists(), "run `npm ci` first"
    command = [emulate, "start", "--service", "resend", "--port", str(port)]
    process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL))
    stack.callback(process.kill)
    eventually(lambda: is_listening(port) and http.get(f"http://127.0.0.1:{port}/inbox").is_success, timeout=60)
    return f"http://127.0.0.1:{port}"


def propose_fix_and_approve(gate):
    content = OFFER | {"quote": upload(gate.agent, PDF)["id"]}
    request, lead = gate.agent.propose("send_quote", content), gate.add_person("quotes.approve")
    lead.approve(request, content=content | {"text": content["text"].replace("cheap", "best")})
    done = gate.agent.until(request, "sent")
    assert (done["edited_by"], done["content"]["text"]) == (lead.email, FIXED)
    assert gate.agent.propose("send_quote", content)["id"] == request["id"]
    return done


def assert_is_the_fixed_offer(html, text):
    assert "Café &amp; Bakery" in html
    page = BeautifulSoup(html, "html.parser")
    assert (page.p.get_text("\n"), page.strong.text) == (FIXED, "4890.10 EUR")
    assert FIXED in text
    assert "4890.10 EUR" in text


def test_over_smtp(new_gate, stack, tmp_path):
    mailpit = stack.enter_context(Mailpit(tmp_path))
    propose_fix_and_approve(new_gate((EXAMPLE / "smtp.toml").read_text(), env={"SMTP_URL": mailpit.url}))

    [mail] = mailpit.received()
    assert ([to.addr_spec for to in mail["To"].addresses], mail["Subject"]) == (OFFER["recipients"], SUBJECT)
    assert_is_the_fixed_offer(part(mail, "html"), part(mail, "plain"))
    [quote] = mail.iter_attachments()
    assert (quote.get_filename(), quote.get_content_type(), quote.get_content()) == (
        "quote.pdf",
        "application/pdf",
        PDF,
    )


def test_through_resend_once_even_if_its_first_answer_is_lost(new_gate, stack, resend):
    def forward(call):
        headers = {name: call.headers[name] for name in ("Authorization", "Content-Type", "Idempotency-Key")}
        answer = http.post(resend + call.path, content=call.body, headers=headers)
        return Answer(answer.status_code, answer.content)

    # The emulator keeps no attachments, so they are read on the way to it.
    relay = stack.enter_context(Receiver())
    relay.script("", lambda call: forward(call) and CUT, forward)
    env = {"RESEND_URL": relay.url, "RESEND_API_KEY": "re_test"}
    done = propose_fix_and_approve(new_gate((EXAMPLE / "resend.toml").read_text(), env=env))

    [mail] = http.get(f"{resend}/emails", headers={"Authorization": "Bearer re_test"}).json()["data"]
    assert (mail["to"], mail["subject"]) == (OFFER["recipients"], SUBJECT)
    assert_is_the_fixed_offer(mail["html"], mail["text"])
    assert mail["id"] in done["delivery"]["response"]
    attachment = {"filename": "quote.pdf", "content": base64.b64encode(PDF).decode()}
    assert [call.json["attachments"] for call in relay.received()] == [[attachment]] * 2
