"""`visto doctor`."""

import json

import pytest

from harness.names import free_port, unique
from harness.offers import action, answered, by_http, http_destination, offer
from harness.passkeys import ON_LOCALHOST, Holder, by_name
from harness.receiver import CUT, Answer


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
