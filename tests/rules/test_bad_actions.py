"""A mistake in an action stops the start, with the file, the line and what is wrong."""

import pytest

BASE = """
[destinations.crm]
type = "http"
url = "http://127.0.0.1"

[destinations.mail]
type = "mailbox"

[actions.refund]
permission = "approve"
fields.amount = { type = "number" }
fields.note = { type = "text" }
"""


def rule(when="amount < 5", then="approve", more=""):
    return f'rules = [{{ when = "{when}", then = "{then}", {more} }}]'.replace(",  }", " }")


MISTAKES = [
    ('send = { via = "crm", json.key = "${API_KEY}" }', "cannot use `${…}`"),
    ('send = { via = "crm", form.key = "${file:key.txt}" }', "cannot use `${…}`"),
    ('send = { via = "crm", confirm = { path = "/", arrived_when = "body.sum == content.amuont" } }', "content.amuont"),
    (rule("amount >"), "does not parse"),
    (rule("amount = 5"), "does not parse"),
    (rule("note == 'x' && amount < 5"), "does not parse"),
    (rule(""), "does not parse"),
    (rule("{{ amount > 5 }}"), "does not parse"),
    (rule("amount > 1,000"), "does not parse"),
    (rule("amuont > 5"), "`amuont`, which is not a declared field"),
    (rule("false and amuont"), "`amuont`, which is not a declared field"),
    (rule("amount ** 99999 > 5"), "rules do not have"),
    (rule("range(99999) | length > 5"), "rules do not have"),
    (rule("amount | round > 5"), "rules do not have"),
    (rule(" or ".join(["amount > 5"] * 200)), "2000 bytes"),
    (rule("(" * 900 + "amount" + ")" * 900), "does not parse"),
    (rule("amount > '500'", "reject"), "number"),
    (rule("note", "aprove"), "approve"),
    (rule(then="require"), "needs a `permission`"),
    (rule(then="require", more='permission = "audit"'), "audit"),
    (rule(more='permission = "finance"'), "can be used only with"),
    (rule(then="reject", more='budget = { max = 1, per = "1h" }'), "can be used only with"),
    (rule(more='budget = { sum = "total", max = 1, per = "1h" }'), "not a declared field"),
    (rule(more='budget = { by = "customer", max = 1, per = "1h" }'), "not a declared field"),
    (rule(more='budget = { sum = "note", max = 1, per = "1h" }'), "integer or number"),
    (rule(more='budget = { max = "1,000", per = "1h" }'), "number above zero"),
    (rule(more="budget = { max = 1, per = 24 }"), '"24h"'),
    (rule(more="budget = { max = 1 }"), "per"),
    ("approvals = 0", "1 to 20"),
    ('title = "{{ amuont }}"', "not a declared field"),
    ('title = "{{ amount"', "not a usable template"),
    ('title = "{% if false %}{{ note | shout }}{% endif %}"', "`shout`"),
    ("title = \"{% include 'visto.toml' %}\"", "include"),
    ('key = "{{ ticket }}"', "not a declared field"),
    ('scope = "a//b"', "segment"),
    ('link = "javascript:{{ note }}"', "https://"),
    ('fields.a = { type = "money" }', "integer"),
    ('fields.a = "string"', 'type = "string"'),
    ('fields.a = { type = "string", required = true }', "unknown key"),
    ('fields.a = { type = "integer", one_of = ["1"] }', "one_of"),
    ('fields.a = { type = "integer", min = 2, max = 1 }', "above its `max`"),
    ('fields.a = { type = "date", min = 2027 }', "does not fit its type"),
    ('fields.a = { type = "string", scale = 2 }', "scale"),
    ('fields.a = { type = "file", editable = true }', "cannot be `editable`"),
    ('send = { via = "crm", json = { a = { b = ["{{ amuont }}"] } } }', "send.json.a.b.0"),
    ('send = { via = "crm", json = {}, form = {} }', "Keep one"),
    ('send = { via = "crm", path = "{{ note }}" }', "must start with /"),
    ('send = { via = "crm", path = "/my refunds" }', "percent-encoded"),
    ('send = { via = "crm", path = "/orders/note }}/refund" }', "percent-encoded"),
    ('send = { via = "crm", path = "/drafts/../payouts?x=}}" }', ". or .. segment"),
    ('send = { via = "crm", subject = "Hi" }', "is for mail"),
    ('send = { via = "mail", to = "a@example.com", subject = "Hi" }', "`text` or `html`"),
    ('send = { via = "mail", to = "a@example.com, b@example.com", subject = "Hi", text = "Hi" }', "one address"),
    ('send = { via = "mail", to = "a@example.com", subject = "Hi", text = "Hi", attach = "note" }', '"file"'),
]


@pytest.mark.only("sqlite")
@pytest.mark.parametrize(("line", "words"), MISTAKES, ids=[line[:90] for line, _ in MISTAKES])
def test_a_mistake_stops_the_start(new_gate, line, words):
    gate = new_gate(BASE + line, start=False)
    error = gate.cli("check", fails=True).stderr
    assert f"visto.toml:{len(gate.config_file.read_text().splitlines())}" in error
    assert words in error
    assert gate.cli("serve", fails=True).stderr == error
