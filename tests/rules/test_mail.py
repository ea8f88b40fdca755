"""Mail from the operator's templates, through a real SMTP server."""

import pytest
from bs4 import BeautifulSoup

from rules.support import address, mailed, part, propose, refusal_of, smtp

MARKUP = """<script>alert(1)</script> & "double" 'single' {{ 7*7 }} Café"""


@pytest.fixture
def gate(shared_gate, mailpit):
    return shared_gate(
        smtp(mailpit)
        + """
[actions.html]
permission = "approve"
fields.to = { type = "email", list = true }
fields.copy = { type = "email", optional = true }
fields.subject = { type = "text" }
fields.text = { type = "text" }
fields.items = { type = "string", list = true, optional = true }

[actions.html.send]
via = "mail"
to = ["{{ to }}", "{{ copy }}", "archive@example.com"]
subject = "Offer: {{ subject }}"
html = '''<p title="{{ text }}">{{ text }}</p><ul>{% for item in items %}<li>{{ item }}</li>{% endfor %}</ul>
<div>{{ items | join(" / ") }}</div>'''

[actions.both]
permission = "approve"
send = { via = "mail", to = "{{ to }}", subject = "Hello", text = "Plain {{ text }}", html = "<p>{{ text }}</p>" }
"""
    )


def offer(**changes):
    return {"to": [address()], "subject": "Tables", "text": "Hello"} | changes


def test_an_agents_markup_stays_text_in_both_parts(gate, mailpit):
    request = propose(gate.agent, "html", offer(text=MARKUP, items=["<i>one", "two"]))
    mail = mailed(gate, mailpit, request)
    assert mail.get_content_type() == "multipart/alternative"
    assert part(mail, "html").rstrip() == request["message"]["html"]
    assert part(mail, "plain").rstrip() == request["message"]["text"].rstrip()

    page = BeautifulSoup(part(mail, "html"), "html.parser")
    assert [tag.name for tag in page.find_all()] == ["p", "ul", "li", "li", "div"]
    assert (page.p.attrs, page.p.text, page.div.text) == ({"title": MARKUP}, MARKUP, "<i>one / two")
    assert MARKUP in part(mail, "plain")
    assert "<li>" not in part(mail, "plain")


def test_the_operators_own_text_part_is_not_escaped(gate, mailpit):
    mail = mailed(gate, mailpit, propose(gate.agent, "both", {"to": address(), "text": "A & B\n.\nC"}))
    assert (part(mail, "plain").rstrip(), part(mail, "html").rstrip()) == (
        "Plain A & B\n.\nC",
        "<p>A &amp; B\n.\nC</p>",
    )


def test_one_mail_goes_to_all_recipients_once(gate, mailpit):
    first, second, copy = address(), address(), address()
    mail = mailed(gate, mailpit, propose(gate.agent, "html", offer(to=[first, second, first], copy=copy)))
    assert [to.addr_spec for to in mail["To"].addresses] == [first, second, copy, "archive@example.com"]
    assert (mail["From"], mail["Bcc"]) == ("Sales <sales@example.com>", None)


def test_a_subject_arrives_as_the_reviewer_saw_it(gate, mailpit):
    for subject in ("Café  & 😀", "=?utf-8?q?other_words?=", "long" * 400):
        assert (
            mailed(gate, mailpit, propose(gate.agent, "html", offer(subject=subject)))["Subject"] == f"Offer: {subject}"
        )


def test_a_value_adds_no_header(gate):
    for subject in ("Hi\r\nBcc: other@example.com", "Hi\nBcc: other@example.com", "x" * 4000):
        assert "one line" in refusal_of(gate.agent, "html", offer(subject=subject))["content.subject"]


def test_a_value_adds_no_recipient(gate):
    for to in ("a@example.com, b@example.com", "a@example.com\r\nBcc: b@example.com", "A <a@example.com>", "", None):
        assert list(refusal_of(gate.agent, "both", {"to": to, "text": "Hi"})) == ["content.to"], to


def test_there_are_at_most_100_recipients(gate):
    to = [address() for _ in range(100)]
    assert len(propose(gate.agent, "html", offer(to=to[1:]))["message"]["to"]) == 100
    assert "1 to 100" in refusal_of(gate.agent, "html", offer(to=to))["content.to"]
