"""`visto doctor`."""

import json

import pytest

from cards.relay import Relay
from flows.support import identity
from harness.clock import wrong_clock
from harness.mcp import STATELESS
from harness.names import free_port, unique
from harness.oauth import Provider, TokenSmtp
from harness.offers import action, answered, approved, by_http, by_mail, http_destination, offer
from harness.passkeys import ON_LOCALHOST, Holder, by_name
from harness.receiver import CUT, Answer, Receiver
from harness.smtp import ScriptedSmtp
from harness.waiting import eventually
from inbox.providers import provider


def examine(gate, *flags, fails=False):
    report = json.loads(gate.cli("doctor", "--json", *flags, fails=fails).stdout)
    assert report["healthy"] != fails
    assert all(bool(finding["advice"]) == (finding["status"] != "ok") for finding in report["findings"])
    return report["findings"]


def faults(findings):
    return {finding["check"]: finding["status"] for finding in findings if finding["status"] != "ok"}


def detail(findings, check):
    return " ".join(finding["detail"] for finding in findings if finding["check"] == check)


@pytest.mark.both_databases
def test_a_sound_installation_passes_and_nothing_is_sent(new_gate, receiver, mailpit):
    place = unique("doctor-")
    mail = f'[destinations.mail]\ntype = "smtp"\nurl = "{mailpit.url}"\nfrom = "sales@example.com"\n'
    gate = new_gate(by_http(f"{receiver.url}/{place}") + mail)
    gate.add_person("approve")
    findings = examine(gate)
    assert faults(findings) == {}
    assert [finding["check"] for finding in findings] == [
        *["database", "key", "clock", "public URL", "destination crm", "destination mail"],
        *["permissions", "queues", "requests"],
    ]
    assert [call.method for call in receiver.received(place)] == ["HEAD"]
    assert "Problems: 0. Warnings: 0." in gate.cli("doctor").stdout


def test_each_fault_is_named_and_no_secret(new_gate, receiver):
    locked, secret, closed = unique("locked-"), unique("secret-"), f"http://127.0.0.1:{free_port()}"
    receiver.script(locked, Answer(401, secret))
    gate = new_gate(
        by_http(receiver.url)
        + http_destination("locked", f"{receiver.url}/{locked}", f'headers.Authorization = "Bearer {secret}"')
        + http_destination("gone", closed)
        + action("refund").replace('"approve"', '"refunds"')
        + f'[channels.chat]\ntype = "telegram"\nbot_token = "1:{secret}"\nchat = "-1"\napi_url = "{closed}"\n'
    )
    unknown = gate.agent.until(answered(gate, receiver, CUT), "unknown")
    gate.cli("pause", "--action", "refund")
    gate.key_file.chmod(0o644)
    findings = examine(gate, fails=True)
    problems = ["destination locked", "destination gone", "channel chat", "permissions", "requests"]
    assert faults(findings) == dict.fromkeys(problems, "problem") | {"key": "warning", "pauses": "warning"}
    assert unknown["id"] in detail(findings, "requests")
    assert "`refunds`" in detail(findings, "permissions")
    assert secret not in json.dumps(findings)


def test_each_sign_in_is_tried_and_no_mail_card_or_tool_call_is_sent(new_gate, stack):
    service = stack.enter_context(Receiver())
    tokens, relay = Provider(service), Relay(service)
    smtp = stack.enter_context(TokenSmtp(tokens))
    listing = {"jsonrpc": "2.0", "result": {"supportedVersions": [STATELESS], "tools": []}}
    discovery = {name: f"{service.url}/oidc" for name in ["authorization_endpoint", "token_endpoint", "jwks_uri"]}
    service.script("/crm", tokens.guard())
    service.script("/mcp", tokens.guard(lambda call: Answer(200, listing | {"id": call.json["id"]})))
    service.script("/openid-configuration", Answer(200, discovery | {"issuer": service.url}))
    service.script("/keys", Answer(200, {"keys": [{"kty": "EC"}]}))
    mail = f'url = "{smtp.url}"\nfrom = "visto@example.com"\n{tokens.table()}\n'
    gate = new_gate(
        http_destination("crm", f"{service.url}/crm", tokens.table())
        + f'[destinations.tools]\ntype = "mcp"\nurl = "{service.url}/mcp"\n{tokens.table()}\n'
        + f'[destinations.mail]\ntype = "smtp"\n{mail}'
        + f'[channels.notices]\ntype = "email"\nto = ["team@example.com"]\n{mail}'
        + f"[identity.email]\n{mail}"
        + relay.channel()
        + provider("work", service.port)
        + identity(issuer="https://app.example.com", jwks_url=f"{service.url}/keys", grants_claim="grants")
    )
    checks = ["destination crm", "destination tools", "destination mail", "channel notices", "channel team"]
    checks += ["sign-in work", "sign-in https://app.example.com", "sign-in by mail"]
    findings = examine(gate)
    assert faults(findings) == {}
    assert [check for check in checks if not detail(findings, check)] == []
    assert smtp.users == ["visto@example.com"] * 3

    tokens.is_revoked = True
    for path in ["/openid-configuration", "/keys", relay.path]:
        service.script(path, 401)
    findings = examine(gate, fails=True)
    assert faults(findings) == dict.fromkeys(checks, "problem")
    assert [secret for secret in [*tokens.issued, relay.secret] if secret in json.dumps(findings)] == []
    assert (smtp.ledger, {push.json["type"] for push in service.received(relay.path)}) == ([], {"check"})
    assert {call.method for call in service.received("/crm")} == {"HEAD"}
    assert {call.json["method"] for call in service.received("/mcp")} <= {"server/discover", "initialize", "tools/list"}


@pytest.mark.both_databases
def test_a_late_queue_and_a_channels_failure_are_found_and_what_waits_is_left_alone(new_gate, receiver, stack):
    smtp, relay = ScriptedSmtp(), Relay(receiver)
    receiver.script(relay.path, 500)
    gate = new_gate(relay.channel() + by_mail(smtp.url) + action("ask", settings='notify = ["team"]'))
    mail, asked = approved(gate), gate.agent.propose("ask", offer())
    eventually(lambda: gate.database.sql("SELECT 1 FROM troubles WHERE error IS NOT NULL"))
    eventually(lambda: gate.agent.read(mail)["delivery"]["error"])
    gate.stop().database.sql("UPDATE jobs SET due_at = due_at - 3600000")
    # Both would now go through.
    stack.enter_context(smtp)
    receiver.script(relay.path, relay.serve)
    cards = relay.pushes(asked)

    findings = examine(gate, fails=True)
    assert (faults(findings)["queues"], faults(findings)["channel team"]) == ("problem", "problem")
    assert "has been due for" in detail(findings, "queues")
    assert all(words in detail(findings, "channel team") for words in ["takes a signed push", "failed since", "500"])
    assert (smtp.ledger, relay.pushes(asked)) == ([], cards)
    gate.start().agent.until(mail, "sent")


def test_a_missing_passkey_or_second_administrator_is_found(new_gate):
    gate = by_name(new_gate(action("act", settings="passkey = true"), server=f"{ON_LOCALHOST}\nadmin_approvals = 2"))
    Holder(gate, gate.add_person(admin=True))
    reviewer = Holder(gate, gate.add_person("approve"), confirmed=False)
    assert faults(examine(gate)) == {"passkeys": "warning", "administrators": "warning"}
    gate.cli("people", "confirm-passkey", reviewer.email, reviewer.key.id)
    gate.add_person(admin=True)
    assert faults(examine(gate)) == {}
    gate.server = ""
    assert faults(examine(gate.configure(), fails=True)) == {"passkeys": "problem"}


@pytest.mark.both_databases
def test_an_agent_that_lost_its_key_to_a_leak_is_found(new_gate):
    gate = new_gate("", start=False)
    bot = gate.add_agent()
    gate.cli("key", "rotate", "--leaked")
    assert f"1, such as {bot.name}." in detail(examine(gate, fails=True), "agents")
    gate.cli("agents", "rotate", bot.name)
    assert detail(examine(gate, fails=True), "agents") == ""


def test_the_public_url_must_lead_to_this_installation(new_gate):
    other, gate = new_gate(""), new_gate("")
    gate.stop()
    assert "does not answer" in detail(examine(gate, fails=True), "public URL")
    gate.server = f'public_url = "{other.url}"'
    assert "is not this installation" in detail(examine(gate.configure(), fails=True), "public URL")


def test_a_missing_database_or_a_wrong_key_is_a_finding_and_nothing_is_made(new_gate):
    gate = new_gate("", start=False)
    assert faults(examine(gate, fails=True)) == {"database": "problem"}
    assert not (gate.folder / "data").exists()
    gate.add_agent()
    gate.key_file.write_text("0" * 64)
    assert faults(examine(gate, fails=True)) == {"key": "problem"}


def test_a_clock_that_was_put_back_is_found(new_gate):
    gate = new_gate(action("act"))
    gate.agent.propose("act", offer())
    gate.stop().database.sql("UPDATE requests SET changed_at = changed_at + 3600000")
    assert faults(examine(gate, fails=True))["clock"] == "problem"


@pytest.mark.only("postgres")
def test_a_clock_that_differs_from_the_databases_is_found(new_gate):
    gate = new_gate("")
    for skew in ["-2m", "+2m"]:
        gate.env = wrong_clock(skew)
        findings = examine(gate, fails=True)
        assert faults(findings) == {"clock": "problem"}
        assert "clock and the database's differ" in detail(findings, "clock")


def test_a_tenants_own_destinations_are_tried_on_request(new_gate, receiver):
    place = unique("tenant-")
    own = '[destinations.crm]\ntype = "http"\nper_tenant = true\n'
    gate = new_gate(f'[tenants]\nallow_hosts = ["127.0.0.1"]\n{own}' + action("send_offer", "crm"))
    gate.add_person("approve")
    settings = {"destinations": {"crm": {"url": f"{receiver.url}/{place}"}}}
    assert gate.add_management_key().call("PUT", "/v1/tenants/acme", settings).status_code == 201
    assert detail(examine(gate), "destination crm") == ""
    assert "answers HEAD with 200" in detail(examine(gate, "--scope", "acme"), "destination crm")
    assert len(receiver.received(place)) == 1
    assert "no tenant" in gate.cli("doctor", "--scope", "acne", fails=True).stderr
