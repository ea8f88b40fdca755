"""Credentials are stored hashed, and secrets show nowhere."""

from urllib.parse import quote

import pytest

from harness.api import Caller
from harness.database import everything_in
from harness.gate import visto
from harness.names import free_port
from harness.offers import action, answered, approved, by_http, http_destination, offer, order_of
from harness.receiver import CUT, Answer
from harness.waiting import eventually

MARKER = "marker/5ecret+0f-the-destination"


def all_that_is_kept(gate):
    files = [file for file in (gate.folder / "data").iterdir() if file != gate.key_file]
    return "".join(file.read_text("latin-1") for file in files) + gate.log + everything_in(gate.database)


@pytest.mark.both_databases
def test_no_credential_is_stored_or_logged(new_gate, receiver):
    gate = new_gate(by_http(receiver.url))
    request, link = gate.agent.until(approved(gate), "sent"), gate.link(gate.reviewer)
    cookies = list(gate.sign_in(gate.reviewer).client.cookies.values())
    Caller(gate.url, gate.agent.token + "x").get("/v1/requests", refused="unauthenticated")
    gate.agent.approve(request, refused="forbidden")
    kept = all_that_is_kept(gate.stop())
    assert (request["id"] in kept, len(cookies) > 0) == (True, True)
    secrets = [gate.agent.token, gate.agent.webhook_secret, gate.reviewer.token, link, *cookies]
    for secret in [*secrets, gate.key_file.read_text().strip()]:
        assert secret[-24:] not in kept


@pytest.mark.both_databases
def test_a_destinations_credential_is_in_no_answer_page_row_or_log(new_gate, receiver):
    dead = f"http://user:${{ENCODED}}@127.0.0.1:{free_port()}/?key=${{ENCODED}}"
    gate = new_gate(
        by_http(f"{receiver.url}/?key=${{ENCODED}}", 'headers = { Authorization = "Bearer ${TOKEN}" }')
        + http_destination("dead", dead)
        + action("send_nowhere", "dead"),
        env={"TOKEN": MARKER, "ENCODED": quote(MARKER, safe="")},
    )

    def echo(status, lead=""):
        return lambda entry: Answer(status, f"{lead}{entry.headers['Authorization']} {entry.path} {entry.headers}")

    # The last echo lies across the end of what is kept.
    scripts = [[echo(200)], [echo(400)], [echo(500)], [echo(401), 200], [CUT], [echo(200, "x" * (65536 - 25))]]
    requests = [gate.agent.read(answered(gate, receiver, *script), wait=30) for script in scripts]
    requests.append(approved(gate, action="send_nowhere"))
    eventually(lambda: gate.agent.read(requests[-1])["delivery"]["error"])
    assert receiver.received(order_of(requests[0]))[0].headers["Authorization"] == f"Bearer {MARKER}"
    assert "***" in requests[0]["delivery"]["response"]

    browser, shown = gate.sign_in(gate.reviewer), [gate.agent.get("/v1/actions"), gate.cli("check")]
    for request in requests:
        shown += [gate.agent.read(request), gate.agent.events(request), browser.open(request["url"]).response.text]
        shown.append(gate.agent.get(f"/v1/requests/{request['id']}/revisions/1"))
    assert "5ecret" not in repr(shown) + all_that_is_kept(gate.stop())


@pytest.mark.parametrize(
    "line",
    [
        '[server]\ndatabase = "mysql://user:${SECRET}@127.0.0.1"',
        '[server]\ndatabase = "postgres://user:${SECRET}@127.0.0.1:{port}/visto"',
        '[server]\ndatabase = "postgres://user:${SECRET}@127.0.0.1:port/visto"',
        '[limits]\nrequests_per_minute = "${SECRET}"',
        '[destinations.a]\ntype = "${SECRET}"',
        '[destinations.a]\ntype = "http"\nurl = "htp://user:${SECRET}@127.0.0.1"',
        '[destinations.a]\ntype = "http"\nurl = "http://127.0.0.1"\nheaders = "Bearer ${SECRET}"',
        '[destinations.a]\ntype = "http"\nurl = "http://127.0.0.1"\nheaders = { A = "${SECRET}\\nB: b" }',
        '[destinations.a]\ntype = "smtp"\nurl = "smtp://user:${SECRET}@127.0.0.1?tls=yes"',
    ],
    ids=["scheme", "away", "port", "number", "type", "url", "headers", "header", "smtp"],
)
def test_a_configuration_error_shows_no_secret(tmp_path, line):
    (tmp_path / "visto.toml").write_text(line.replace("{port}", str(free_port())))
    assert "5ecret" not in visto("people", "list", cwd=tmp_path, env={"SECRET": "a-5ecret-word"}, fails=True).stderr


@pytest.mark.both_databases
def test_a_database_is_refused_with_another_secret_key_or_none(new_gate):
    gate = new_gate(action("act_alone"))
    request, key = gate.agent.propose("act_alone", offer()), gate.stop().key_file.read_text()
    for wrong in ["f" * 64, "short"]:
        gate.key_file.write_text(wrong)
        assert str(gate.key_file) in gate.cli("serve", fails=True).stderr
    gate.key_file.unlink()
    assert "is missing" in gate.cli("serve", fails=True).stderr
    assert not gate.key_file.exists()
    gate.key_file.write_text(key)
    assert gate.start().agent.read(request) == request
