"""What a reader's program makes of the gate's mail is what the reviewer saw."""

import pytest

from harness.api import http
from harness.names import unique
from harness.smtp import ScriptedSmtp

TEXTS = {
    "accents": "Grüße, ça va? ¡Señor! e\u0301 and \u00e9",
    "scripts": "Привет. Γειά. مرحبا بالعالم. שלום. नमस्ते. สวัสดี. 你好。こんにちは。안녕",
    "emoji": "👩\u200d👩\u200d👧 🇪🇸 ❤\ufe0f",
    "a long line": "word " * 4000 + "end",
    "a long word": "x" * 5000,
    "a long word beyond ASCII": "語" * 5000,
    "dots": ".\n..\n.leading\n.",
    "a dot at a fold": "\n".join("x" * length + ".tail" for length in range(70, 80)),
    "spaces": "  leading\ntrailing  \n\ttab\t\n\n\nlast ",
    "what looks like encoding": "=3D =\n=?utf-8?q?x?= From here\nFrom there",
    "what looks like SMTP": "one\r\n.\r\nMAIL FROM:<a@example.com>\n.\ntwo",
    "hidden characters": "a\u202eb\u200bc\x1b[0m\0d",
    "a megabyte": "A line of the offer.\n" * 45_000 + "The last line matters.",
}
SUBJECTS = {
    "plain": "An offer",
    "scripts": "Grüße مرحبا 你好 👩\u200d👩\u200d👧",
    "long": "A long subject, " * 100 + "done",
    "long beyond ASCII": "語" * 600,
    "a long word": "x" * 2000,
    "spaces": "two  spaces,\ta tab",
    "what looks like encoding": "=?utf-8?q?other_words?=",
}


def set_up(url):
    return f"""
[destinations.mail]
type = "smtp"
url = "{url}"
from = "Ventas Señor <sales@example.com>"

[actions.mail]
permission = "approve"
fields = {{ to = {{ type = "email" }}, subject = {{ type = "text" }}, text = {{ type = "text" }} }}
send = {{ via = "mail", to = "{{{{ to }}}}", subject = "{{{{ subject }}}}", text = "{{{{ text }}}}" }}
"""


@pytest.fixture
def gate(shared_gate, mailpit):
    return shared_gate(set_up(mailpit.url))


def send(gate, state="sent", **changes):
    content = {"to": f"{unique()}@example.com", "subject": "An offer", "text": "Hello"} | changes
    return gate.agent.until(gate.reviewer.approve(gate.agent.propose("mail", content)), state)["content"]["to"]


def assert_any_server_takes(mail):
    assert mail.raw.isascii()
    assert max(map(len, mail.raw.split(b"\r\n"))) <= 998
    assert not {b"\r", b"\n", b"\0"} & {bytes([byte]) for byte in set(mail.raw.replace(b"\r\n", b""))}
    assert mail.defects == []


@pytest.mark.parametrize("name", TEXTS)
def test_the_text_arrives_whole_in_any_script_and_line_length(gate, mailpit, name):
    [mail] = mailpit.received(send(gate, text=TEXTS[name]))
    assert_any_server_takes(mail)
    # Mail ends its lines with CRLF, the last one too.
    assert mail.get_content().replace("\r\n", "\n").removesuffix("\n") == TEXTS[name].replace("\r\n", "\n")


@pytest.mark.parametrize("name", SUBJECTS)
def test_the_subject_arrives_whole_in_any_script_and_length(gate, mailpit, name):
    [mail] = mailpit.received(send(gate, subject=SUBJECTS[name]))
    assert_any_server_takes(mail)
    assert mail["Subject"] == SUBJECTS[name]
    assert mail["From"].addresses[0].display_name == "Ventas Señor"


def test_a_second_mail_reader_agrees(gate, mailpit):
    to = send(gate, subject=SUBJECTS["scripts"], text=TEXTS["scripts"])
    [found] = http.get(f"{mailpit.api}/search", params={"query": f"to:{to}"}).json()["messages"]
    read = http.get(f"{mailpit.api}/message/{found['ID']}").json()
    assert (read["Subject"], read["Text"].rstrip()) == (SUBJECTS["scripts"], TEXTS["scripts"])


def test_a_value_adds_no_header_and_no_recipient(agent):
    content = {"to": "customer@example.com", "subject": "An offer", "text": "Hello"}
    for change in [
        {"subject": "An offer\r\nBcc: other@example.com"},
        {"subject": "An offer\nBcc: other@example.com"},
        {"to": "customer@example.com, other@example.com"},
        {"to": "customer@example.com\r\nRCPT TO:<other@example.com>"},
        {"to": "Customer <other@example.com>"},
        {"to": ["customer@example.com", "other@example.com"]},
    ]:
        agent.propose("mail", content | change, refused="invalid")


@pytest.mark.parametrize("offers_utf8", [True, False])
def test_addresses_beyond_ascii_go_out_as_the_server_allows(new_gate, stack, offers_utf8):
    server = stack.enter_context(ScriptedSmtp(enable_SMTPUTF8=offers_utf8))
    gate = new_gate(set_up(server.url))
    send(gate, to="customer@bücher.example")
    send(gate, "sent" if offers_utf8 else "failed", to="señal@example.com")
    expected = [["customer@xn--bcher-kva.example"]] + [["señal@example.com"]] * offers_utf8
    assert [mail.envelope.rcpt_tos for mail in server.ledger] == expected
