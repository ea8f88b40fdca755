"""The snippets of the other pages, run as they are printed. Those that use an SDK are run by its tests."""

import csv
import json
import os
import re
import subprocess
from datetime import date, timedelta

import jwt
import pytest

from harness import digits
from harness.api import Caller
from harness.browser import Browser
from harness.database import PostgresDatabase
from harness.gate import ROOT
from harness.manual import filled, snippets
from harness.offers import approved, by_http, offer, usual_set_up
from harness.receiver import Answer
from harness.waiting import eventually

on_sqlite = pytest.mark.only("sqlite")


@pytest.fixture
def gate(new_gate, receiver):
    return new_gate(usual_set_up(receiver))


def printed_key(printed):
    return re.search(r"^key\W+(\S+)", printed, re.MULTILINE | re.IGNORECASE)[1]


def signed_in(gate, printed):
    browser = Browser(gate.url)
    browser.open(re.search(rf"{gate.url}/\S+", printed)[0]).form().submit()
    return browser


@on_sqlite
@pytest.mark.parametrize("source", ["starter", "manual"])
def test_the_api_s_first_calls_send_an_offer(new_gate, receiver, terminal, source):
    manual = snippets("docs/reference/configuration.md", "toml")[0]
    starter = (ROOT / "crates/visto/assets/starter.toml").read_text()
    config = manual if source == "manual" else starter[starter.index("[destinations.") :]
    gate = new_gate(config.replace("https://crm.example.com/api", receiver.url), env={"CRM_TOKEN": "a-secret"})
    [calls] = snippets("docs/reference/api.md", "sh")
    propose, approve, wait = calls.split("\n\n")
    token = gate.add_person("offers.approve").token
    shell = terminal(gate.folder, VISTO_URL=gate.url, AGENT_KEY=gate.agent.token, VISTO_TOKEN=token)

    request = digits.loads(shell.run(propose))
    shell.run(f"ID={request['id']} DIGEST={request['digest']}\n{approve}")
    assert digits.loads(shell.run(wait))["state"] == "sent"


@on_sqlite
def test_audit(gate, terminal):
    commands, checkpoint, verify = snippets("docs/operation/audit.md", "sh")
    request = gate.agent.until(gate.reviewer.approve(gate.agent.propose("send_offer", offer(), scope="sales")), "sent")
    around = {"2027-01-01": date.today() - timedelta(2), "2027-03-31": date.today() + timedelta(2)}
    shell = terminal(gate.folder)
    shell.run(filled(commands, around | {"req_…": request["id"]}))
    with (gate.folder / "first-quarter.csv").open() as export:
        assert len(list(csv.DictReader(export))) == len(gate.agent.events(request))
    assert "All match" in shell.run(checkpoint)

    (gate.folder / "visto.pem").write_text(key := gate.cli("audit", "key").stdout)
    assert request["id"] in shell.run(verify)
    [code] = snippets("docs/operation/audit.md", "python")
    exec(code, names := {"jwt": jwt, "receipt": (gate.folder / "offer.jws").read_text().strip(), "public_key": key})
    assert names["statement"]["digest"] == request["digest"]


@pytest.mark.both_databases
def test_backup_and_restore(gate, terminal):
    copy, put_back, dump, load = snippets("docs/operation/backup.md", "sh")
    if gate.database.kind == "sqlite":
        back_up = filled(copy, {"/backups": gate.folder})
        restore = filled(put_back, {"/backups": gate.folder, "visto serve": "visto serve &"})
    else:
        back_up, restore = dump, f"{load}visto serve &"
    shell, request = terminal(gate.folder, DATABASE_URL=gate.database.url), approved(gate, action="act_alone")
    shell.run(back_up)
    later = gate.agent.propose("send_offer", offer())
    gate.stop()

    shell.run(restore)
    eventually(lambda: gate.is_ready)
    assert gate.agent.state(request) == "unknown"
    gate.agent.read(later, refused="not_found")


@on_sqlite
def test_reviewing_from_a_terminal(gate, receiver, terminal):
    [commands] = snippets("docs/reference/command-line.md", "sh")
    token, listing, show, *decisions, resolve = commands.splitlines()
    gate.add_person("approve", email="you@example.com")
    gate.agent = gate.add_agent(name="sales")
    shell = terminal(gate.folder, VISTO_URL=gate.url)
    shell.run(token)
    for decide, state in zip(decisions, ["sent", "rejected", "changes_requested"], strict=True):
        request = gate.agent.propose("send_offer", offer())
        assert request["id"] in shell.run(listing)
        assert request["content"]["text"] in shell.run(filled(show, {"ID": request["id"]}))
        shell.run(filled(decide, {"ID": request["id"]}), answers="yes")
        gate.agent.until(request, state)

    receiver.script((content := offer())["order"], Answer(500))
    request = gate.agent.until(approved(gate, content), "unknown")
    shell.run(filled(resolve, {"ID": request["id"]}))
    assert gate.agent.state(request) == "sent"


@on_sqlite
def test_a_pushed_continuation(gate, receiver, terminal):
    [add], [code] = (
        snippets("docs/reference/continuations.md", "sh"),
        snippets("docs/reference/continuations.md", "python"),
    )
    printed = terminal(gate.folder).run(filled(add, {"https://bot.example.com": receiver.url}))
    continuation = {"thread": "chat-7", "url": f"{receiver.url}/hooks/{gate.port}"}
    request = Caller(gate.url, printed_key(printed)).propose("send_offer", offer(), continuation=continuation)
    gate.reviewer.reject(request)

    [push] = receiver.wait_for(f"/hooks/{gate.port}")
    secret = re.search(r"whsec_\S+", printed)[0]
    exec(code, names := {"webhook_secret": secret, "body": push.body, "headers": dict(push.headers)})
    assert (names["continuation"]["thread"], names["continuation"]["outcome"]) == ("chat-7", "rejected")


@on_sqlite
def test_moving_to_postgresql(stack, new_gate, terminal):
    migrate, _ = snippets("docs/operation/deployment.md", "sh")
    target = stack.enter_context(PostgresDatabase(os.environ["VISTO_TEST_POSTGRES"]))
    gate = new_gate('[actions.anything]\npermission = "approve"')
    request = gate.agent.propose("anything", {"text": "Hello"})
    terminal(gate.stop().folder).run(filled(migrate, {"postgres://visto@db.example.com/app": target.url}))
    gate.database_url = target.url
    assert gate.configure().start().agent.read(request) == request


@on_sqlite
def test_erasure(gate, terminal):
    [commands] = snippets("docs/operation/erasure.md", "sh")
    count, erase = commands.splitlines()
    request = gate.reviewer.reject(gate.agent.propose("send_offer", offer(order="1842")))
    shell = terminal(gate.folder)
    shell.run(count, failures=1)
    assert gate.agent.read(request)["erased_at"] is None
    shell.run(erase)
    assert gate.agent.read(request)["erased_at"]


@on_sqlite
def test_an_upload(gate, terminal):
    [upload] = snippets("docs/reference/messages.md", "sh")
    (gate.folder / "quote.pdf").write_bytes(b"%PDF-1.7")
    printed = terminal(gate.folder, VISTO_URL=gate.url, AGENT_KEY=gate.agent.token).run(upload)
    file = json.loads(printed)
    assert (file["name"], file["media_type"], file["size"]) == ("quote.pdf", "application/pdf", 8)


@on_sqlite
def test_reloading_and_rotating(gate, terminal):
    _, reload, rotate = snippets("docs/operation/operations.md", "sh")
    agent, shell = gate.add_agent(name="sales"), terminal(gate.folder, PID=str(gate.process.pid))
    gate.configure(f'{gate.config}[actions.added]\npermission = "approve"')
    shell.run(reload)
    request = eventually(lambda: agent.propose("added", {"text": "Hello"}))
    renewed = Caller(gate.url, printed_key(shell.run(rotate)))
    assert renewed.token != agent.token
    assert renewed.read(request) == agent.read(request)


@on_sqlite
def test_rehearsal(new_gate, receiver, terminal):
    rehearse, live = snippets("docs/reference/rehearsal.md", "sh")
    gate = new_gate(by_http(receiver.url), start=False)
    (gate.folder / "offer.json").write_text(digits.dumps(content := offer()))
    shell = terminal(gate.folder)
    assert content["text"] in shell.run(rehearse)
    assert receiver.received(content["order"]) == []
    shell.run(live, answers="yes")
    first, second = receiver.received(content["order"])
    assert (first.key, first.body) == (second.key, second.body)


@on_sqlite
def test_trying_a_configuration(new_gate, receiver, terminal):
    [commands], example = snippets("docs/reference/rules.md", "sh"), ROOT / "examples/refund-desk"
    gate = new_gate((example / "visto.toml").read_text(), start=False)
    (gate.folder / "refund.json").symlink_to(example / "refund.json")
    printed = terminal(gate.folder, PAYMENTS_URL=receiver.url, PAYMENTS_KEY="test-key").run(commands)
    assert "finance.approve" in printed
    assert "amount=64950" in printed


@on_sqlite
def test_the_first_administrator(gate, terminal):
    [commands] = snippets("docs/reference/sign-in.md", "sh")
    browser = signed_in(gate, terminal(gate.folder).run(commands))
    assert gate.reviewer.email in browser.open("/admin/people").text


@on_sqlite
def test_your_own_panel(gate):
    code, _ = snippets("docs/guides/your-own-panel.md", "js")
    request = gate.agent.propose("send_offer", offer())
    given = json.dumps([gate.url, gate.reviewer.token, {"id": request["id"], "digest": request["digest"]}])
    script = f"const [gate, accessToken, shown] = {given};\n{code}console.log(items[0].id);"
    assert subprocess.check_output(["node", "--input-type=module"], input=script, text=True) == f"{request['id']}\n"
    gate.agent.until(request, "sent")
