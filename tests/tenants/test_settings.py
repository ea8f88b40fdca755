"""The routes that manage tenants: their checks, their secrets, and their record."""

import json

import pytest

from harness.database import everything_in
from harness.names import unique
from harness.oauth import CLIENT_ID, SECRET, Provider
from harness.receiver import Answer
from harness.tenants import ALLOW, CLINICS, HIDDEN, Clinic, cancellation, delete, put
from harness.waiting import eventually
from operations.support import bytes_on_disk, reload


def fields(problem):
    return sorted(error["field"] for error in problem["errors"])


@pytest.mark.both_databases
def test_a_tenant_is_added_read_listed_and_deleted(gate, admin):
    group, path = unique(), "/v1/tenants"
    north, south = f"{group}/a b", f"{group}/b"
    settings = {"label": "North", "vars": {"threshold": 40}}
    assert [admin.call("PUT", f"{path}/{north}", settings).status_code for _ in "12"] == [201, 200]
    assert admin.get(f"{path}/{north}") == settings | {
        "scope": north,
        "destinations": {},
        "channels": {},
        "actions": {},
    }
    put(admin, south, {})
    first = admin.get(path, cursor=group, limit=1)
    assert first == {"items": [{"scope": north, "label": "North"}], "next_cursor": north}
    assert admin.get(path, cursor=north)["items"][0]["scope"] == south

    put(admin, north, {"label": "Up north", "actions": {"ask": {"permission": "approve"}}})
    delete(admin, north)
    admin.get(f"{path}/{north}", refused="not_found")
    assert admin.call("DELETE", f"{path}/{north}").status_code == 404
    entries = [entry for entry in admin.get("/v1/journal")["items"] if entry["subject"] == north]
    assert [(entry["type"], entry["actor"], entry["details"]) for entry in entries] == [
        ("tenant_removed", admin.email, []),
        ("tenant_changed", admin.email, ["-vars.threshold", "+actions.ask", "~label"]),
        ("tenant_added", admin.email, ["+vars.threshold"]),
    ]
    gate.cli("audit", "verify")
    for caller in (gate.agent, gate.reviewer):
        calls = [("GET", path), ("GET", f"{path}/{south}"), ("PUT", f"{path}/{south}"), ("DELETE", f"{path}/{south}")]
        assert {caller.call(*call).status_code for call in calls} == {403}


@pytest.mark.both_databases
def test_secrets_are_never_shown_and_stay_with_their_address(gate, admin, new_clinic, receiver):
    clinic, password = new_clinic(), unique("pw")
    mail = {"url": f"smtp://desk:{password}@127.0.0.1:2525", "from": "desk@example.com"}
    shown = clinic.save(destinations={"booking": clinic.booking, "mail": mail})
    assert shown == clinic.read()
    assert shown["destinations"] == {
        "booking": clinic.booking | {"headers": {"Authorization": HIDDEN}},
        "mail": mail | {"url": f"smtp://127.0.0.1:2525/{HIDDEN}"},
    }
    put(admin, clinic.scope, shown | {"vars": {"threshold": 90}})
    gate.agent.until(gate.agent.propose("cancel", cancellation(), scope=clinic.scope), "sent")
    assert clinic.keys_seen() == [clinic.key]

    del shown["scope"]
    hidden = ["destinations.booking.headers.Authorization", "destinations.mail.url"]
    assert fields(put(admin, f"clinic/{unique()}", shown, refused="invalid")) == hidden
    shown["destinations"]["booking"]["url"] = receiver.url.replace("127.0.0.1", "localhost")
    assert fields(put(admin, clinic.scope, shown, refused="invalid")) == hidden[:1]
    everything = str([everything_in(gate.database), gate.log, admin.get("/v1/journal")])
    assert [secret for secret in (clinic.key.split()[1], password) if secret in everything] == []


@pytest.mark.both_databases
def test_no_export_shows_a_secret_and_deleting_destroys_them_with_the_tokens(gate, admin, new_clinic, receiver):
    def stored(clinic):
        [(tenant, record)] = gate.database.sql("SELECT id, record FROM tenants WHERE scope = ?", clinic.scope)
        [(tokens,)] = gate.database.sql("SELECT encrypted FROM oauth_tokens WHERE id LIKE ?", f"%@{tenant}")
        # Pieces, since a row may be split between pages.
        return [whole[len(whole) // 2 :][:40] for whole in (bytes(record), tokens.encode())]

    def count_tokens():
        return gate.database.sql("SELECT count(*) FROM oauth_tokens")[0][0]

    north, south, secrets = new_clinic(), new_clinic(), [SECRET]
    for clinic in (north, south):
        provider, key = Provider(receiver), unique("key-")
        oauth = {"token_url": provider.url, "client_id": CLIENT_ID, "client_secret": SECRET}
        oauth["refresh_token"] = provider.first_refresh_token
        clinic.save(destinations={"booking": clinic.booking | {"headers": {"X-Key": key}, "oauth": oauth}})
        # The answer is stored, and it echoes the credentials.
        receiver.script(clinic.path, lambda call: Answer(400, f"Not with {call.headers}"))
        failed = gate.agent.until(gate.agent.propose("cancel", cancellation(1), scope=clinic.scope), "failed")
        assert clinic.keys_seen() == [f"Bearer {provider.tokens[0]}"]
        secrets += [key, *provider.issued]
    exported = gate.cli("audit", "export", "--content").stdout
    assert failed["id"] in exported
    assert [secret for secret in secrets if secret in exported + everything_in(gate.database)] == []

    def on_disk(pieces):
        return [piece in bytes_on_disk(gate) for piece in pieces]

    destroyed, kept, count = stored(north), stored(south), count_tokens()
    assert gate.database.kind != "sqlite" or on_disk(destroyed) == [True, True]
    delete(admin, north.scope)
    assert (count_tokens(), stored(south)) == (count - 1, kept)
    if gate.database.kind == "sqlite":
        # The clean-up of the files comes within a minute, or at the next start.
        gate.kill().start()
        eventually(lambda: on_disk(destroyed + kept) == [False, False, True, True])


def test_one_refusal_names_each_bad_field(admin, receiver):
    http = {"type": "http", "url": receiver.url}
    settings = {
        "label": "two\nlines",
        "vars": {"threshold": "high", "undeclared": 1},
        "destinations": {
            "booking": {"url": "ftp://x", "timeout": 5, "colour": 1, "headers": {"api-version": "3"}},
            "mail": {"type": "http"},
            "payments": http,
            "program": {"type": "mcp", "url": receiver.url, "command": "sh", "tools": {"permission": "approve"}},
            "own": http | {"ca_file": "ca.pem", "headers": {"X-Key": "${HOME}"}, "timeout": "1h", "concurrency": 65},
            "untyped": {"url": receiver.url},
            "odd": 1,
        },
        "channels": {"team": {"type": "email", "url": "smtp://127.0.0.1", "from": "a@example.com", "scopes": ["x"]}},
        "actions": {
            "cancel": {"permission": "approve"},
            "pay": {"permission": "approve", "send": {"via": "payments"}},
            "loop": {"permission": "approve", "title": "{% for a in b %}{% endfor %}", "key": "{{ range(9) }}"},
            "wide": {"permission": "approve", "title": "{{ (a + 1) * 2 }}", "key": "{{ ('a') * 2 }}"},
            "long": {"permission": "approve", "title": "{{ a }}" * 101},
            "file": {"permission": "approve", "schema": "schema.json"},
            "ask": {
                "title": "{{",
                "notify": ["nowhere"],
                "rules": [{"when": "1 <", "then": "approve"}, {"when": "true"}],
            },
        },
    }
    scope = f"clinic/{unique()}"
    assert fields(put(admin, scope, settings, refused="invalid")) == sorted(
        ["label", "vars.threshold", "vars.undeclared", "channels.team.scopes"]
        + [f"destinations.booking.{key}" for key in ("url", "timeout", "colour", "headers.api-version")]
        + [f"destinations.mail.{key}" for key in ("type", "url", "from")]
        + [f"destinations.own.{key}" for key in ("ca_file", "headers.X-Key", "timeout", "concurrency")]
        + [f"destinations.{key}" for key in ("payments", "program.command", "program.tools", "untyped.type", "odd")]
        + [
            f"actions.{key}"
            for key in ("cancel", "pay.send.via", "file.schema", "loop.title", "loop.key", "long", "wide.key")
        ]
        + [f"actions.ask.{key}" for key in ("permission", "title", "notify", "rules[0].when", "rules[1].then")]
    )
    admin.get(f"/v1/tenants/{scope}", refused="not_found")
    put(admin, "a,b", {}, refused="invalid")
    put(admin, scope, {"scope": "another"}, refused="invalid")
    put(admin, scope, {"actions": {"a": {"description": "x" * 300_000}}}, refused="too_large")


def test_a_changed_file_puts_out_of_force_only_what_no_longer_fits(new_gate, receiver):
    gate = new_gate(ALLOW + CLINICS)
    admin, ask = gate.add_person(admin=True), {"ask": {"permission": "approve"}}
    clinic = Clinic(admin, receiver, actions=ask, vars={"threshold": 10})
    waiting = gate.agent.propose("cancel", cancellation(), scope=clinic.scope)
    healthy = Clinic(admin, receiver)

    # The receiver's address is no longer allowed.
    assert "warnings" not in clinic.read()
    assert clinic.scope in gate.configure(CLINICS).cli("check").stdout
    reload(gate)
    [warning] = clinic.read()["warnings"]
    assert "destinations.booking.url" in warning
    gate.agent.until(gate.reviewer.approve(waiting), "failed")
    gate.agent.propose("cancel", cancellation(), scope=clinic.scope, refused="invalid")
    gate.agent.propose("ask", {}, scope=clinic.scope)
    problem = put(admin, "other", {"destinations": {"booking": clinic.booking}}, refused="invalid")
    assert fields(problem) == ["destinations.booking.url"]
    assert clinic.keys_seen() == []

    # The default would approve what the clinic's own value did not.
    reload(gate, ALLOW + CLINICS.replace("threshold = 20", 'threshold = "all"').replace("fee <", "note !="))
    gate.agent.propose("cancel", cancellation(), scope=clinic.scope, refused="invalid")
    gate.agent.until(gate.agent.propose("cancel", cancellation(), scope=healthy.scope), "sent")
    assert (healthy.keys_seen(), "warnings" in healthy.read(), "warnings" in clinic.read()) == (
        [healthy.key],
        False,
        True,
    )
    reload(gate, ALLOW + CLINICS + '[actions.ask]\npermission = "operators"\ntitle = "The operator\'s"\n')
    assert gate.agent.propose("ask", {"again": 1}, scope=clinic.scope)["title"] == "The operator's"


@pytest.mark.parametrize(
    ("lines", "key"),
    [
        ('type = "http"\nheaders = { Authorization = "Bearer 123456" }', "headers.Authorization"),
        ('type = "mcp"\ncommand = "server"', "command"),
        ('type = "http"\ntimeout = "0s"', "timeout"),
    ],
)
def test_a_per_tenant_table_is_checked_and_holds_no_credential(new_gate, lines, key):
    gate = new_gate(f"[destinations.booking]\nper_tenant = true\n{lines}\n", start=False)
    assert f"`destinations.booking.{key}`" in gate.cli("check", fails=True).stderr


@pytest.mark.both_databases
def test_an_altered_tenant_sends_nothing_and_the_history_shows_one_put_back(new_gate, receiver):
    gate = new_gate(ALLOW + CLINICS)
    admin = gate.add_person(admin=True)
    above, clinic = Clinic(admin, receiver, "clinic"), Clinic(admin, receiver, "clinic/north")
    records = dict(gate.database.sql("SELECT scope, record FROM tenants"))
    gate.stop().start()
    clinic.save(label="North")
    gate.stop().cli("audit", "verify")
    gate.database.sql("UPDATE tenants SET record = ? WHERE scope = 'clinic/north'", records["clinic/north"])
    assert "tenant clinic/north" in gate.cli("audit", "verify", fails=True).stdout
    gate.database.sql("UPDATE tenants SET record = ? WHERE scope = 'clinic/north'", records["clinic"])
    gate.start().agent.propose("cancel", cancellation(1), scope=clinic.scope, refused="invalid")
    clinic.save()
    gate.agent.until(gate.agent.propose("cancel", cancellation(1), scope=clinic.scope), "sent")
    assert (clinic.keys_seen(), above.keys_seen()) == ([clinic.key], [])


def test_the_commands_manage_check_and_rehearse_a_tenant(new_gate, receiver, tmp_path):
    gate, content, path = new_gate(ALLOW + CLINICS), tmp_path / "content.json", f"/{unique()}"
    content.write_text(json.dumps(cancellation(30)))
    check = ("check", "--action", "cancel", "--content", content)
    explained = gate.cli_json(*check)
    assert (explained["state"], "would refuse" in explained["warnings"][-1]) == ("pending", True)
    assert "--scope" in gate.cli("rehearse", "cancel", "--content", content, "--live", "--yes", fails=True).stderr
    gate.agent.propose("cancel", cancellation(), scope="north", refused="invalid")

    booking = {"url": receiver.url + path, "headers": {"X-Key": "a-secret-key"}}
    settings = {"label": "North", "vars": {"threshold": 40}, "destinations": {"booking": booking}}
    assert "Added" in gate.cli("tenants", "put", "north", "-", stdin="\ufeff" + json.dumps(settings)).stdout
    shown = gate.cli("tenants", "get", "north").stdout
    assert "a-secret-key" not in shown
    assert "Saved" in gate.cli("tenants", "put", "north", "-", stdin=shown).stdout
    assert gate.cli_json("tenants", "list")["items"] == [{"scope": "north", "label": "North"}]
    assert gate.cli_json(*check, "--scope", "north/desk")["state"] == "approved"
    rehearsed = gate.cli_json("rehearse", "cancel", "--content", content, "--scope", "north")
    assert (rehearsed["passed"], rehearsed["approved_by_rule"]) == (True, "small fee")
    assert receiver.received(path) == []

    # The server, which is another process, goes by it at once.
    gate.agent.propose("cancel", cancellation(), scope="north")
    assert gate.cli_json("tenants", "delete", "north") == {"scope": "north", "withdrawn": 1}
    gate.agent.propose("cancel", cancellation(), scope="north", refused="invalid")
    assert "no tenant" in gate.cli("tenants", "get", "north", fails=True).stderr
