"""Replacing the secret key with `visto key rotate`."""

import fcntl
import gzip
import json
import os
import re
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from standardwebhooks import Webhook, WebhookVerificationError

from harness.api import Agent, Caller, path_of
from harness.gate import ROOT
from harness.hosted import Hosted
from harness.keys import key_of, keyed_hash, kill_rotation_at, record_under, rotate
from harness.names import unique
from harness.oauth import Provider
from harness.offers import action, answered, approved, by_http, http_destination, offer, order_of, types_of
from harness.receiver import Answer
from harness.records import read_record
from harness.tenants import ALLOW, CLINICS, Clinic, cancellation
from harness.waiting import eventually
from operations import test_formats
from operations.support import bytes_on_disk, faults, set_up, upload

STAGES = ["Asking", "Changing", "Moving settings", "Moving requests", "Moving calls", "Retiring", "Tidying"]
RULED = """
[[actions.ruled.rules]]
when = "price < 10"
then = "approve"
budget = { sum = "price", max = 10, per = "1d" }
"""


def everything(receiver, more=""):
    return (
        ALLOW
        + CLINICS
        + set_up(receiver)
        + action("by_two", "crm", "approvals = 2")
        + action("again", "crm", 'standing = { same = ["price"] }')
        + action("ruled", "crm")
        + RULED
        + more
    )


@contextmanager
def traffic(receiver, agent, reviewer):
    """Whole cycles, one after another, each of which must be sent once."""
    over = threading.Event()

    def patiently(call):
        # A node that is late for a change of keys may ask for a call to be repeated.
        def attempt():
            response = call()
            assert response.status_code != 503
            return response

        response = eventually(attempt)
        assert response.is_success, response.text
        return response.json()

    def cycle():
        proposal = {"action": "send_offer", "content": offer()}
        request = patiently(lambda: agent.call("POST", "/v1/requests", proposal))
        decision = {"verdict": "approve", "digest": request["digest"]}
        return patiently(lambda: reviewer.call("POST", f"{path_of(request)}/decisions", decision))

    def run():
        requests = [cycle()]
        while not over.wait(0.15):
            requests.append(cycle())
        return requests

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            yield
        finally:
            over.set()
    for request in running.result():
        agent.until(request, "sent")
        assert len(receiver.received(order_of(request))) == 1


def connect_client(gate, admin, agent):
    browser, hosted = gate.sign_in(admin), Hosted(gate)
    browser.client.follow_redirects = False
    return browser, hosted, hosted.connect(browser, agent)


def pushes_verify(receiver, agent, secret):
    path = unique("/push/")
    agent.withdraw(agent.propose("send_offer", offer(), continuation={"url": receiver.url + path}))
    [push] = receiver.wait_for(path)
    try:
        return bool(Webhook(secret).verify(push.body, dict(push.headers)))
    except WebhookVerificationError:
        return False


def saved(gate, name, text):
    (gate.folder / name).write_text(text)
    return gate.folder / name


def check_receipt(gate, receipt, key, **options):
    files = [saved(gate, "receipt.jws", receipt), "--key", saved(gate, "visto.pem", key)]
    return gate.cli("audit", "verify-receipt", *files, **options).stderr


def forge(gate, key, table, purpose, changes, **where):
    [(column, value)] = where.items()
    record = record_under(key, purpose, read_record(gate, table, **where) | changes)
    gate.database.sql(f"UPDATE {table} SET record = ? WHERE {column} = ?", record, value)


def forge_token(gate, key, person, *, sealed):
    """As the gate writes one, or else as 0.1.0 did."""
    digits = os.urandom(32).hex()
    token, selector = f"visto_token_{digits}", digits[:16]
    stored, record = keyed_hash(key, "credential", token.encode(), person.email.encode()), None
    if sealed:
        stored = keyed_hash(key, "credential proof", stored.encode())
        seal = {"selector": selector, "kind": "token", "owner": person.email, "proof": stored, "expires_at": None}
        record = record_under(key, "credential", seal)
    insert = "INSERT INTO credentials (selector, kind, owner, hash, created_at, record) VALUES (?, 'token', ?, ?, 0, ?)"
    gate.database.sql(insert, selector, person.email, stored, record)
    return Caller(gate.url, token)


@pytest.mark.both_databases
def test_all_goes_on_through_a_rotation_that_is_killed_at_each_stage(new_gate, receiver):
    provider = Provider(receiver)
    guarded = http_destination("guarded", receiver.url, provider.refreshing()) + action("with_token", "guarded")
    gate = new_gate(everything(receiver, guarded))
    agent = gate.agent = gate.add_agent("--callback", receiver.url)
    reviewer, admin, manager = gate.reviewer, gate.add_person("approve", admin=True), gate.add_management_key()
    clinic, (browser, hosted, tokens) = Clinic(admin, receiver), connect_client(gate, admin, agent)
    sent = agent.until(answered(gate, receiver, provider.guard(), action="with_token", key="one"), "sent")
    waiting, half = agent.propose("send_offer", offer()), approved(gate, action="by_two")
    form = browser.open(waiting["url"]).form("Approve")
    with_file = agent.propose("send_file", {"order": unique(), "quote": upload(agent, b"%PDF a quote")})
    at_clinic = agent.propose("cancel", cancellation(), scope=clinic.scope)
    erased = reviewer.reject(agent.propose("send_offer", offer(), key="erased"))
    gate.cli("erase", "--request", erased["id"], "--yes")
    agent.withdraw(agent.propose("act_alone", offer(), continuation={"data": {"step": 4}}))
    agent.until(agent.propose("ruled", offer(price=6)), "sent")
    reviewer.approve(agent.propose("again", offer()), standing={"for": 3600})
    gate.cli("pause", "--action", "send_deduplicated")
    held = approved(gate, action="send_deduplicated")
    receipt, public_key = gate.cli("audit", "receipt", sent["id"]).stdout, gate.cli("audit", "key").stdout
    checkpoint, old_key = saved(gate, "checkpoint.jws", gate.cli("audit", "checkpoint").stdout), key_of(gate)
    # More than a page holds.
    calls = [{"id": f"call_{number:032x}", "at": number, "agent": agent.name, "tool": "read"} for number in range(1200)]
    values = [value for call in calls for value in (call["id"], record_under(old_key, "call", call))]
    gate.database.sql(f"INSERT INTO calls (id, record) VALUES {', '.join(['(?, ?)'] * len(calls))}", *values)
    [(encrypted,)] = gate.database.sql("SELECT encrypted FROM oauth_tokens")
    secrets = [encrypted, read_record(gate, "tenants", scope=clinic.scope)["settings"]]

    with traffic(receiver, agent, reviewer):
        for stage in STAGES:
            kill_rotation_at(gate, stage)
            assert agent.read(waiting)["digest"] == waiting["digest"]
            if stage == "Changing":
                gate.cli("people", "grant", reviewer.email, "audit")
                gate.cli("audit", "verify", "--checkpoint", checkpoint)
        done = rotate(gate)
    assert (done["altered"], done["leaked"]) == (0, False)
    assert re.fullmatch(rb"[0-9a-f]{64}", key_of(gate))
    assert old_key != key_of(gate)
    assert any(old_key in file.read_bytes() for file in gate.key_file.parent.glob("secret.key.retired-*"))
    if gate.database.kind == "sqlite":
        assert [secret for secret in secrets if secret.encode() in bytes_on_disk(gate)] == []

    # Nothing may depend on what the node remembers.
    gate.stop().start()
    assert form.submit().status in (200, 303)
    agent.until(waiting, "sent")
    agent.until(admin.approve(half), "sent")
    agent.until(reviewer.approve(with_file), "sent")
    agent.until(reviewer.approve(at_clinic), "sent")
    assert clinic.keys_seen() == [clinic.key]
    agent.until(answered(gate, receiver, provider.guard(), action="with_token"), "sent")
    assert len(provider.grants) == 1, "the stored token was read"
    assert agent.propose("with_token", sent["content"], key="one")["id"] == sent["id"]
    assert agent.propose("send_offer", erased["content"], key="erased")["id"] == erased["id"]
    assert agent.propose("send_deduplicated", held["content"])["id"] == held["id"]
    assert [one["id"] for one in reviewer.list(reference=sent["reference"])] == [sent["id"]]
    assert agent.propose("ruled", offer(price=6))["state"] == "pending", "the budget remembers"
    assert agent.propose("again", offer())["state"] != "pending", "the standing approval stands"
    [item] = agent.post("/v1/continuations/claim", {"wait": 30})["items"]
    assert item["data"] == {"step": 4}
    assert (agent.state(held), receiver.received(order_of(held))) == ("approved", [])
    gate.cli("resume", "--action", "send_deduplicated")
    agent.until(held, "sent")
    assert pushes_verify(receiver, agent, agent.webhook_secret)
    assert manager.get("/v1/people")["items"]
    assert hosted.works(tokens)
    assert hosted.works(hosted.refresh(tokens))
    assert not hosted.works(tokens), "the old key's tokens last only until there are new ones"
    assert "Secret key replaced" in browser.open("/admin/journal").text

    gate.cli("audit", "verify", "--checkpoint", checkpoint)
    all_keys, new_receipt = gate.cli("audit", "key").stdout, gate.cli("audit", "receipt", sent["id"]).stdout
    assert check_receipt(gate, receipt, public_key) == ""
    assert "retired" in check_receipt(gate, receipt, all_keys)
    assert jwt.decode(new_receipt.strip(), all_keys, algorithms=["EdDSA"])["digest"] == sent["digest"]
    check_receipt(gate, new_receipt, public_key, fails=True)


@pytest.mark.both_databases
def test_after_a_leak_credentials_end_and_people_decide_again(new_gate, receiver):
    gate = new_gate(everything(receiver))
    agent = gate.agent = gate.add_agent("--callback", receiver.url)
    reviewer, admin, manager = gate.reviewer, gate.add_person("approve", admin=True), gate.add_management_key()
    (browser, hosted, tokens), link = connect_client(gate, admin, agent), gate.link(reviewer)
    sent = agent.until(reviewer.approve(agent.propose("again", offer()), standing={"for": 3600}), "sent")
    claimed = agent.claim(approved(gate, action="act_alone"), "mine", lease=900)
    gate.cli("pause", "--all")
    unsent = [approved(gate), approved(gate, action="act_alone"), agent.propose("ruled", offer(price=6))]
    half, waiting = approved(gate, action="by_two"), agent.propose("send_offer", offer())
    receipt, public_key = gate.cli("audit", "receipt", sent["id"]).stdout, gate.cli("audit", "key").stdout
    checkpoint, old_key = saved(gate, "checkpoint.jws", gate.cli("audit", "checkpoint").stdout), key_of(gate)

    # A run that leaves the flag out goes on with what the first one began.
    kill_rotation_at(gate, "Asking", "--leaked")
    kill_rotation_at(gate, "Changing")
    gate.cli("resume", "--all")
    forged = [forge_token(gate, old_key, admin, sealed=sealed) for sealed in [True, False]]
    for caller in [agent, reviewer, *forged]:
        eventually(lambda caller=caller: caller.call("GET", "/v1/requests").status_code == 401)
    for stage in STAGES[2:]:
        kill_rotation_at(gate, stage)
    assert rotate(gate)["altered"] == 0

    for caller in [agent, reviewer, manager, *forged]:
        caller.get("/v1/people", refused="unauthenticated")
    assert (hosted.works(tokens), hosted.refresh(tokens)["error"]) == (False, "invalid_grant")
    assert browser.open("/account").status != 200
    assert browser.open(link).status != 200
    old_secret, secrets = agent.webhook_secret, gate.cli_json("agents", "rotate", agent.name, "--overlap", "1h")
    agent = Agent(gate.url, agent.name, secrets["key"], secrets["webhook_secret"])
    reviewer, admin = (
        Caller(gate.url, gate.cli_json("people", "token", one.email)["token"]) for one in (reviewer, admin)
    )
    assert [pushes_verify(receiver, agent, secret) for secret in [old_secret, agent.webhook_secret]] == [False, True]
    assert ["leaked"] in [one["details"] for one in admin.get("/v1/journal")["items"] if one["type"] == "key_rotated"]

    for request in [*unsent, half]:
        now = agent.read(request)
        assert (now["state"], now["digest"], now["approvals"]["given"]) == ("pending", request["digest"], 0)
        assert now["approvals"]["needed"] > 0
        assert types_of(agent.events(request)).count("key_leaked") == 1
        assert receiver.received(order_of(request)) == []
    assert "key_leaked" not in types_of(agent.events(waiting))
    assert agent.state(claimed) == "unknown"
    assert agent.result(claimed, "mine", "sent")["state"] == "sent"
    assert agent.propose("again", offer())["state"] == "pending"
    for request in [unsent[0], unsent[2], waiting]:
        agent.until(reviewer.approve(request), "sent")
        assert len(receiver.received(order_of(request))) == 1

    gate.cli("audit", "verify", "--checkpoint", checkpoint)
    check_receipt(gate, receipt, public_key)
    check_receipt(gate, receipt, gate.cli("audit", "key").stdout, fails=True)


def test_the_old_key_forges_nothing(new_gate, receiver):
    gate = new_gate(set_up(receiver))
    agent, reviewer, person, old_key = gate.agent, gate.reviewer, gate.add_person("approve"), key_of(gate)
    sent, waiting = agent.until(approved(gate), "sent"), agent.propose("send_offer", offer())
    for sealed in [True, False]:
        assert forge_token(gate, old_key, reviewer, sealed=sealed).list(), "these forgeries are good ones"
    kill_rotation_at(gate, "Changing")
    [(half_way,)] = gate.database.sql("SELECT value FROM settings WHERE name = 'key_check'")
    rotate(gate)

    forged = [forge_token(gate, old_key, reviewer, sealed=sealed) for sealed in [True, False]]
    forge(gate, old_key, "people", "person", {"admin": True}, email=person.email)
    forge(gate, old_key, "requests", "request", {"state": "approved"}, id=waiting["id"])
    [(body, before)] = gate.database.sql(
        "SELECT body, link FROM events WHERE request = ? AND number = 1 AND link <> ''", sent["id"]
    )
    body = body.replace(agent.name.encode(), b"another")
    chained = keyed_hash(old_key, "event", sent["id"].encode(), b"", body)[:32]
    gate.database.sql("UPDATE events SET body = ?, link = ? WHERE link = ?", body, chained, before)
    forge(gate, old_key, "history", "history batch", {"at": 1}, number=1)
    # Nor does the next rotation make them good.
    assert rotate(gate)["altered"] == 3
    for caller in forged:
        caller.get("/v1/requests", refused="unauthenticated")
    person.get("/v1/people", refused="corrupt")
    agent.read(waiting, refused="corrupt")
    agent.get(f"{path_of(sent)}/events", refused="corrupt")
    credentials = {f"credential {caller.token[12:28]}" for caller in forged}
    assert set(faults(gate)) == {f"person {person.email}", waiting["id"], sent["id"], "history"} | credentials

    signer = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(keyed_hash(old_key, "receipt key")))
    statement = {"format": 1, "state": "sent", "closed_at": datetime.now(UTC).isoformat()}
    receipt = jwt.encode(statement, signer, "EdDSA", {"typ": "visto-receipt+jwt"})
    assert "forged" in check_receipt(gate, receipt, gate.cli("audit", "key").stdout, fails=True)

    # Putting the database's word on its keys back does not bring the old key back.
    [(check,)] = gate.database.sql("SELECT value FROM settings WHERE name = 'key_check'")
    for earlier in [half_way, keyed_hash(old_key, "key check")]:
        gate.database.sql("UPDATE settings SET value = ? WHERE name = 'key_check'", earlier)
        assert not gate.is_ready
        assert not forged[0].call("GET", "/v1/requests").is_success
        gate.cli("people", "list", fails=True)
    gate.database.sql("UPDATE settings SET value = ? WHERE name = 'key_check'", check)
    eventually(lambda: gate.is_ready)


def test_what_was_altered_stays_so_and_stops_nothing(new_gate, receiver):
    gate = new_gate(everything(receiver))
    agent, demoted, admin = gate.agent, gate.add_person("approve", "audit"), gate.add_person(admin=True)
    clinic, sql = Clinic(admin, receiver), gate.database.sql
    flipped, closed, put_back, sound = (agent.propose("send_offer", offer()) for _ in range(4))
    rows = [("requests", "id", put_back["id"]), ("people", "email", demoted.email), ("tenants", "scope", clinic.scope)]
    gate.cli("audit", "checkpoint")
    earlier = [sql(f"SELECT record FROM {table} WHERE {column} = ?", key)[0][0] for table, column, key in rows]
    gate.cli("people", "revoke", demoted.email, "approve")
    clinic.save(vars={"threshold": 5})
    agent.withdraw(put_back)
    agent.withdraw(closed)
    gate.stop()
    for (table, column, key), record in zip(rows, earlier, strict=True):
        sql(f"UPDATE {table} SET record = ? WHERE {column} = ?", record, key)
    for request, state in [(flipped, "approved"), (closed, "sent")]:
        forge(gate, b"a guess", "requests", "request", {"state": state}, id=request["id"])
    sql("UPDATE agents SET record = 'no record' WHERE name = ?", gate.add_agent().name)
    before = set(faults(gate))
    assert {flipped["id"], closed["id"], put_back["id"], f"person {demoted.email}", f"tenant {clinic.scope}"} < before

    assert rotate(gate)["altered"] == 4
    assert set(faults(gate)) == before
    gate.start()
    for request in [flipped, closed, put_back]:
        agent.read(request, refused="corrupt")
    agent.until(gate.reviewer.approve(sound), "sent")


@pytest.mark.only("postgres")
def test_nodes_with_their_own_key_files_follow_and_one_that_misses_it_harms_nothing(new_gate, receiver, stack):
    config, release = by_http(receiver.url, 'timeout = "2m"'), threading.Event()
    stack.callback(release.set)
    first = new_gate(config)
    second = new_gate(config, database=first.database, start=False)
    second.key_file.parent.mkdir()
    shutil.copy(first.key_file, second.key_file)
    agent, reviewer = first.agent, first.reviewer.at(second.start())

    def objections():
        return first.database.sql("SELECT 1 FROM settings WHERE starts_with(name, 'lacks')")

    with traffic(receiver, agent, reviewer):
        kill_rotation_at(first, "Asking")
        eventually(objections)
        assert str(second.key_file) in first.cli("key", "rotate", fails=True).stderr
        shutil.copy(first.key_file, second.key_file)
        eventually(lambda: not objections())
        rotate(first)

    # It sleeps through a whole rotation, with a send under way.
    content = offer()
    receiver.script(content["order"], Answer(after=release))
    request = reviewer.approve(agent.propose("send_offer", content))
    receiver.wait_for(content["order"])
    second.process.send_signal(signal.SIGSTOP)
    stack.callback(second.process.send_signal, signal.SIGCONT)
    release.set()
    rotate(first)
    second.process.send_signal(signal.SIGCONT)
    eventually(lambda: "the new one is not in" in second.log)
    assert not second.is_ready
    reviewer.read(request, refused="unavailable")
    shutil.copy(first.key_file, second.key_file)
    eventually(lambda: second.is_ready)
    # It could not store the answer without the key.
    eventually(lambda: agent.state(request) in ("sent", "unknown"), timeout=60)
    assert len(receiver.received(content["order"])) == 1
    with traffic(receiver, agent.at(second), reviewer):
        pass
    assert "restorations" not in first.cli_json("audit", "verify")


@pytest.mark.only("sqlite")
def test_a_backup_from_before_is_restored_with_the_key_of_its_time(new_gate, receiver):
    gate = new_gate(set_up(receiver), start=False)
    # As an operator may make one, and as Windows saves it.
    gate.key_file.parent.mkdir()
    gate.key_file.write_bytes(b"\xef\xbb\xbf" + os.urandom(32).hex().encode() + b"\r\nand a second line\r\n")
    gate.key_file.chmod(0o640)
    gate.start()
    agent, request = gate.agent, approved(gate, action="send_in_an_hour")
    copy = gate.stop().database.file.read_bytes()

    with gate.key_file.open("ab") as file:
        file.write(b"too short\r\n")
    assert "cannot be the new key" in gate.cli("key", "rotate", fails=True).stderr
    own, lock = os.urandom(32).hex().encode(), os.open(gate.key_file.parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert "is running" in gate.cli("key", "rotate", fails=True).stderr
    os.close(lock)
    gate.key_file.write_bytes(gate.key_file.read_bytes().replace(b"too short", own))
    retired = Path(rotate(gate)["retired_key_file"])
    assert key_of(gate) == own
    assert {file.stat().st_mode & 0o777 for file in [gate.key_file, retired]} == {0o640}

    # In its old place, so that only the marks from after the rotation show the restore.
    gate.database.file.write_bytes(copy)
    advice = gate.cli("people", "list", fails=True).stderr
    assert ".retired-" in advice
    assert "with --leaked" in advice
    shutil.copy(retired, gate.key_file)
    rotate(gate)
    gate.start()
    assert agent.state(request) == "unknown"
    assert [one["cause"] for one in gate.cli_json("audit", "verify")["restorations"]] == ["went_back"]


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("version", sorted(folder.name for folder in test_formats.FORMATS.iterdir()))
def test_an_earlier_releases_work_goes_on(new_gate, version):
    test_formats.check(new_gate, test_formats.FORMATS / version, meanwhile=rotate)


@pytest.mark.only("sqlite")
def test_what_the_first_release_erased_is_still_recognised(new_gate):
    folder, gate = Path(__file__).with_name("erased_by_0.1.0"), new_gate(action("act_alone"), start=False)
    gate.database.file.parent.mkdir()
    gate.database.file.write_bytes(gzip.decompress((folder / "visto.db.gz").read_bytes()))
    shutil.copy(folder / "secret.key", gate.key_file)
    then = json.loads((folder / "proposal.json").read_text())
    # This upgrades the database, and leaves its requests as the first release wrote them.
    gate.cli("mark-restored")
    assert rotate(gate)["altered"] == 0
    assert Caller(gate.start().url, then["token"]).post("/v1/requests", then["proposal"])["id"] == then["id"]
    gate.cli("audit", "verify")


# The uses of the key that are neither among `NAMES` nor stored under a rule of `PLAN`.
HANDLED_IN_PLACE = {
    "asker": "under the first key that has not leaked",
    "challenge": "it is checked at once",
    "passkey challenge": "a touch that spans a rotation is made again",
    "encryption key": "`PLAN` says where its texts are",
    "flow": "a sign-in that spans a rotation is begun again",
    "history batch": "the newest vouches for the others",
    "key check": "it names the key",
    "next key": "it names the key",
    "mark": "always under the first key",
    "marked change": "always under the first key",
    "mcp client": "good until the connection is renewed",
    "mcp client id": "anyone can get one",
    "mcp client secret": "under the key of its id",
    "receipt key": "earlier public keys are listed",
    "ticket": "good if its card was posted",
    "webhook": "under the key of its salt",
}


def test_every_use_of_the_key_is_known_to_a_rotation():
    use = r'(?:\.hash|\.short_hash|_record(?:::<\w+>)?)\(\s*"([^"]+)"|PURPOSE: &str = "([^"]+)"'
    sources = [file.read_text() for file in ROOT.glob("crates/*/src/**/*.rs")]
    used = {one or other for source in sources for one, other in re.findall(use, source)}
    lists = "".join((ROOT / "crates" / file).read_text() for file in ["core/src/secret.rs", "store/src/keys/plan.rs"])
    assert len(used) > 40
    assert {purpose for purpose in used if f'"{purpose}"' not in lists} - set(HANDLED_IN_PLACE) == set()
