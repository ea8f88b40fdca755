"""`visto.toml`, and `visto check`."""

import re
from decimal import Decimal

import pytest

from harness import digits
from harness.gate import visto
from harness.offers import MAIL, action, approved, by_http, offer, order_of

SERVER = '# A comment\n[server]\nlisten = "127.0.0.1:0"\n'
HTTP = SERVER + '[destinations.crm]\ntype = "http"\nurl = "http://127.0.0.1:1"\n'
SMTP = SERVER + '[destinations.mail]\ntype = "smtp"\n'
ACTION = HTTP + '[actions.a]\npermission = "approve"\nfields.order = { type = "string" }\n'

# Each mistake is on the last line, and its error must hold these words of cause and remedy.
MISTAKES = {
    "not TOML": (SERVER + "database = sqlite", ["TOML", "Correct"]),
    "a key twice": (SERVER + 'listen = "127.0.0.1:0"', ["duplicate", "Correct"]),
    "an unknown table": (SERVER + "[severs]", ["severs", "`server`"]),
    "an unknown key": (SERVER + 'databse = "sqlite:a.db"', ["databse", "`database`"]),
    "a wrong type": (SERVER + '[limits]\nrequests_per_minute = "many"', ["many", "Correct"]),
    "an address": ("[server]\nlisten = '7420'", ["listen", "127.0.0.1:7420"]),
    "a database": (SERVER + 'database = "mysql://localhost"', ["database", "sqlite:"]),
    "a database in memory": (SERVER + 'database = "sqlite::memory:"', ["database", "sqlite:FILE"]),
    "an origin": (SERVER + 'cors_origins = ["*"]', ["cors_origins", "https://"]),
    "a missing variable": (HTTP + 'headers = { A = "${NOT_SET}" }', ["NOT_SET", "Set it"]),
    "an open variable": (HTTP + 'headers = { A = "${NOT_SET" }', ["${NAME}"]),
    "a reserved header": (HTTP + 'headers = { Idempotency-Key = "a" }', ["Idempotency-Key", "Remove"]),
    "a period": (HTTP + 'timeout = "soon"', ["30s"]),
    "a period without a unit": (HTTP + "dedupes_for = 24", ["24h"]),
    "a missing ca_file": (HTTP + 'ca_file = "absent.pem"', ["ca_file", "PEM"]),
    "a misplaced key": (HTTP + 'from = "a@example.com"', ["from", "Remove"]),
    "a destination's type": (SERVER + '[destinations.a]\ntype = "ftp"', ["ftp", "smtp"]),
    "a mail server's URL": (SMTP + 'from = "a@example.com"\nurl = "smtp://127.0.0.1:1?tsl=required"', ["tls=required"]),
    "a sender": (SMTP + 'url = "smtp://127.0.0.1:1"\nfrom = "Sales"', ["from", "sales@example.com"]),
    "no permission": (SERVER + "[actions.a]", ["permission", "Add"]),
    "an unknown key of an action": (ACTION + 'expires = "1h"', ["expires", "expires_in"]),
    "a field's type": (ACTION + 'fields.price = { type = "money" }', ["money", "number"]),
    "an undeclared field": (ACTION + 'title = "Order {{ odrer }}"', ["odrer", "order"]),
    "an undeclared field in a path": (ACTION + '[actions.a.send]\nvia = "crm"\npath = "/{{ id }}"', ["`id`", "order"]),
    "a broken template": (ACTION + 'title = "Order {{ order"', ["title"]),
    "an unknown destination": (ACTION + '[actions.a.send]\nvia = "erp"', ["erp", "destinations"]),
    "a path that could name a host": (ACTION + '[actions.a.send]\nvia = "crm"\npath = "{{ order }}"', ["start with /"]),
    "no approvals": (ACTION + "approvals = 0", ["approvals", "1"]),
    "an undo window past any deadline": (ACTION + 'undo_window = "31d"', ["undo_window", "max_expires_in"]),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_names_the_file_the_line_and_the_remedy_and_changes_nothing(tmp_path, name):
    (text, words), file = MISTAKES[name], tmp_path / "gate.toml"
    file.write_text(text)
    for command in [["check"], ["serve"], ["agents", "add", "bot"]]:
        said = visto(*command, "--config", file, cwd=tmp_path, fails=True).stderr
        assert f"{file}:{len(text.splitlines())}: " in said
        assert [word for word in words if word not in said] == [], said
    assert list(tmp_path.iterdir()) == [file]


def test_line_numbers_hold_with_a_byte_order_mark_and_crlf(tmp_path):
    (tmp_path / "visto.toml").write_bytes(("\ufeff# Grüße\n" + SERVER + "colour = 1\n").replace("\n", "\r\n").encode())
    assert "visto.toml:5: " in visto("check", cwd=tmp_path, fails=True).stderr


def test_a_file_that_is_not_utf_8_is_refused(tmp_path):
    (tmp_path / "visto.toml").write_text(SERVER, encoding="utf-16")
    assert "Save it as UTF-8" in visto("check", cwd=tmp_path, fails=True).stderr


def test_a_file_with_a_byte_order_mark_and_crlf_seals_the_same_message(new_gate):
    send = MAIL.replace('"{{ text }}"', '"""Hello,\n{{ text }}"""')
    gate = new_gate('[destinations.mail]\ntype = "mailbox"\n' + action("send_offer", "mail", send=send), start=False)
    gate.config_file.write_bytes(b"\xef\xbb\xbf" + gate.config_file.read_bytes().replace(b"\n", b"\r\n"))
    assert gate.start().agent.propose("send_offer", offer(text="you"))["message"]["text"] == "Hello,\nyou"


def test_variables_are_read_anywhere_but_in_actions(new_gate, receiver):
    config = by_http("${CRM_URL}/api", 'headers = { X-Token = "a ${TOKEN} b" }').replace("Offer for", "${TOKEN}")
    gate = new_gate(config, env={"CRM_URL": receiver.url, "TOKEN": 'it"s ${CRM_URL}'})
    request = approved(gate)
    assert request["title"].startswith("${TOKEN} order")
    assert receiver.wait_for(order_of(request))[0].headers["X-Token"] == 'a it"s ${CRM_URL} b'


def test_relative_paths_start_at_the_file(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/gate.toml").write_text('[server]\ndatabase = "sqlite:a b/ü.db"\nsecret_key_file = "keys/gate.key"')
    visto("agents", "add", "bot", "--config", "etc/gate.toml", cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["etc"]
    assert all((tmp_path / "etc" / name).is_file() for name in ("a b/ü.db", "keys/gate.key"))


def test_links_follow_the_public_url(new_gate):
    gate = new_gate(action("act_alone"), server='public_url = "https://visto.example.com"')
    request = gate.agent.propose("act_alone", offer())
    assert request["url"] == f"https://visto.example.com/requests/{request['id']}"
    assert gate.link(gate.reviewer).startswith("https://visto.example.com/")


def test_check_warns_of_a_permission_that_nobody_holds_and_creates_nothing(new_gate):
    gate = new_gate(action("act_alone"), start=False)
    checked = gate.cli_json("check")
    assert (checked["valid"], checked["actions"]) == (True, ["act_alone"])
    assert re.search("Nobody holds `approve`.*people add", checked["warnings"][0])
    assert not (gate.folder / "data").exists()
    gate.add_person("approve")
    assert gate.cli_json("check")["warnings"] == []


def test_check_explains_what_a_proposal_would_lead_to_and_proposes_nothing(gate, reviewer, tmp_path):
    content, file = offer(price=Decimal("10.10")), tmp_path / "content.json"
    file.write_text(digits.dumps(content), encoding="utf-8-sig")
    explain = ["check", "--action", "send_offer", "--content", file]
    explained = gate.cli_json(*explain)
    assert (explained["state"], explained["message"]["body"]) == ("pending", digits.dumps(content))
    assert reviewer.email in explained["needs"][0]["people"]
    assert "10.10 EUR" in gate.cli(*explain).stdout
    assert reviewer.list(reference=f"order/{content['order']}") == []
    file.write_text(digits.dumps(offer(price="cheap")))
    assert "content.price" in gate.cli(*explain, fails=True).stderr
