"""Erasure by command, by the admin route and by `retain`."""

import gzip
import json
import random
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jwt
import pytest

from harness.api import Caller, path_of
from harness.database import everything_in
from harness.gate import BINARY
from harness.names import unique
from harness.offers import action, approved, by_http, by_mail, changed, offer, order_of, types_of
from harness.receiver import Answer
from harness.smtp import ScriptedSmtp
from harness.waiting import eventually
from operations.support import bytes_on_disk, export, set_up, upload

pytestmark = pytest.mark.both_databases


def erase(gate, request):
    return gate.cli_json("erase", "--request", request["id"], "--yes")


def is_stored(gate, word):
    return word in everything_in(gate.database) or (
        gate.database.kind == "sqlite" and word.encode() in bytes_on_disk(gate)
    )


def test_every_word_goes_and_who_decided_what_remains(gate, receiver, reviewer):
    agent, word, key = gate.add_agent(), unique("private"), unique()
    content = offer(text=f"First {word}", order=f"order-{word}")
    receiver.script(word, Answer(429, f"Later, {word}"), Answer(201, f"Made for {word}"))
    route = {"thread": "chat-7", "data": {"name": word}}
    request = agent.propose("send_offer", content, key=key, summary=f"Why {word}", continuation=route)
    reviewer.request_changes(request, f"Not so, {word}")
    request = agent.revise(request, changed(request, text=f"Second {word}"))
    reviewer.approve(request, content=changed(request, text=f"Third {word}"), comment=f"Fine, {word}")
    agent.until(request, "sent")
    [item] = agent.post("/v1/continuations/claim", {"wait": 30})["items"]
    done = {"lease_token": item["lease_token"], "result": "continued", "messages": [f"Done, {word}"]}
    whole, events = agent.post(f"/v1/continuations/{item['id']}/complete", done), agent.events(request)
    assert is_stored(gate, word)

    compacted = gate.database.kind == "sqlite"
    assert erase(gate, request) == {"erased": 1, "already_erased": 0, "open": 0, "altered": 0, "compacted": compacted}
    assert not is_stored(gate, word)
    assert gate.cli_json("audit", "verify")["faults"] == []

    now = agent.read(request)
    gone = {"title": "send_offer", "content": {}, "summary": None, "reference": None, "message": None}
    gone |= {"key": None, "continuation": whole["continuation"] | {"thread": None}}
    gone["decisions"] = [decision | {"comment": None} for decision in whole["decisions"]]
    assert now == whole | gone | {"delivery": whole["delivery"] | {"response": None}, "erased_at": now["erased_at"]}
    assert agent.list(key=key) == [now]
    *kept, erased = agent.events(request)
    words = {"comment", "response", "error", "messages"}
    assert kept == [{name: value for name, value in event.items() if name not in words} for event in events]
    assert (erased["type"], erased["actor"], erased["at"]) == ("erased", "command line", now["erased_at"])
    assert "erased" in agent.get(f"{path_of(request)}/revisions/1", refused="not_found")["detail"]
    assert sum(line["request"] == request["id"] for line in export(gate, "--content")) == len(events) + 1
    said = jwt.decode(agent.get(f"{path_of(request)}/receipt")["receipt"], options={"verify_signature": False})
    assert (said["digest"], said["sealed"], said["decisions"][-1]["actor"]) == (whole["digest"], None, reviewer.email)

    sends = len(receiver.received(word))
    assert agent.propose("send_offer", content, key=key, continuation=route) == now
    agent.propose("send_offer", offer(), key=key, continuation=route, refused="key_conflict")
    assert reviewer.approve(now)["state"] == "sent"
    agent.until(reviewer.approve(agent.propose("send_offer", offer())), "sent")
    assert len(receiver.received(word)) == sends
    assert erase(gate, request)["already_erased"] == 1
    assert not is_stored(gate, word)


@pytest.mark.only("sqlite")
def test_an_erased_request_reads_well_in_the_inbox_and_the_terminal(gate, agent, reviewer):
    request = agent.propose("send_offer", offer())
    reviewer.reject(agent.revise(request, changed(request)), comment="Too much")
    erase(gate, request)
    browser = gate.sign_in(reviewer)
    page = browser.open(request["url"])
    for words in ["The content was erased", f"{reviewer.email} rejected it", "erased (command line)"]:
        assert words in page.text.replace("\u2068", "").replace("\u2069", "")
    assert page.forms("Approve") == []
    assert "Erased" in browser.open("/?show=all").html.select_one(f'a[href$="{request["id"]}"]').parent.text
    for path in ["/overview", "/mailbox", "/?show=all&q=send", f"/requests/{request['id']}?since=1"]:
        assert browser.open(path).status == 200
    shown = gate.cli("requests", "show", request["id"], env={"VISTO_URL": gate.url, "VISTO_TOKEN": reviewer.token})
    assert "was erased at" in shown.stdout
    assert reviewer.email in shown.stdout
    gate.add_person("other").read(request, refused="not_found")


def test_a_scope_or_a_reference_takes_closed_requests_and_leaves_the_others(gate, agent, reviewer):
    scope = unique()
    inside, below, beside = (
        reviewer.reject(agent.propose("send_offer", offer(), scope=name)) for name in [scope, f"{scope}/a", f"{scope}x"]
    )
    waiting = agent.propose("send_offer", offer(), scope=scope)
    assert "match: 2; open ones, which would stay: 1" in gate.cli("erase", "--scope", scope, fails=True).stderr
    assert "pending" in gate.cli("erase", "--request", waiting["id"], "--yes", fails=True).stderr
    gate.cli("erase", "--yes", fails=True)
    gate.cli("erase", "--scope", scope, "--reference", "a", "--yes", fails=True)
    assert "no such request" in gate.cli("erase", "--request", "req_" + "0" * 32, "--yes", fails=True).stderr
    assert agent.read(inside)["erased_at"] is None

    assert (
        "erased: 2.\nNot erased, because they are still open: 1." in gate.cli("erase", "--scope", scope, "--yes").stdout
    )
    assert [agent.read(one)["content"] == {} for one in [inside, below, beside, waiting]] == [True, True, False, False]
    assert gate.cli_json("erase", "--reference", beside["reference"], "--yes")["erased"] == 1
    assert agent.read(beside)["content"] == {}
    agent.until(reviewer.approve(waiting), "sent")


def test_only_an_administrator_erases_over_the_api(gate, agent, reviewer):
    admin, request = gate.add_person(admin=True), reviewer.reject(agent.propose("send_offer", offer()))
    for caller in [agent, reviewer, gate.add_person("audit")]:
        caller.post("/v1/erasures", {"request": request["id"]}, refused="forbidden")
    for body in [{}, {"request": "7"}, {"scope": ""}, {"request": request["id"], "scope": "a"}]:
        admin.post("/v1/erasures", body, refused="invalid")
    admin.post("/v1/erasures", {"request": agent.propose("send_offer", offer())["id"]}, refused="wrong_state")
    assert admin.post("/v1/erasures", {"reference": request["reference"]})["erased"] == 1
    assert not is_stored(gate, order_of(request))
    last = agent.events(request)[-1]
    assert (last["type"], last["actor"], last["actor_type"]) == ("erased", admin.email, "person")


def test_a_file_goes_with_the_last_request_that_names_it(gate, agent, reviewer, receiver):
    word = unique("private")
    file = upload(agent, f"%PDF {word}".encode() * 2000, f"{word}.pdf")
    first, second = (agent.propose("send_file", {"order": unique(), "quote": file}) for _ in range(2))
    reviewer.reject(agent.revise(first, changed(first, order=unique())))
    erase(gate, first)
    assert agent.read(first)["files"] == []
    agent.get(f"{path_of(first)}/files/{file}", refused="not_found")
    agent.until(reviewer.approve(second), "sent")
    assert is_stored(gate, word)
    erase(gate, second)
    assert not is_stored(gate, word)
    assert gate.cli_json("audit", "verify")["faults"] == []


def test_an_erased_request_stays_closed_and_takes_no_new_words(gate, reviewer):
    agent, word = gate.add_agent(), unique("private")
    request = reviewer.approve(agent.propose("act_alone", offer(text=word), continuation={"data": word}))
    agent.claim(request, "mine")
    reviewer.resolve(agent.result(request, "mine", "unknown"), "not_sent", comment=word)
    erase(gate, request)
    assert not is_stored(gate, word)
    assert agent.read(request)["can"] == []
    assert "erased" in agent.revise(request, offer(), expires_in=60, refused="wrong_state")["detail"]

    [item] = agent.post("/v1/continuations/claim", {"wait": 30})["items"]
    assert (item["outcome"], item["data"], item["request"]["content"]) == ("failed", None, {})
    done = {"lease_token": item["lease_token"], "result": "continued", "messages": [word]}
    agent.post(f"/v1/continuations/{item['id']}/complete", done)
    assert agent.result(request, "mine", "sent", response=word)["state"] == "sent"
    assert not is_stored(gate, word)
    assert gate.cli_json("audit", "verify")["faults"] == []


def test_retain_erases_closed_requests_once_their_flow_has_heard(gate, reviewer):
    agent = gate.add_agent()
    waiting = agent.propose("send_briefly", offer())
    kept = reviewer.reject(agent.propose("send_offer", offer()))
    untold = reviewer.reject(agent.propose("send_briefly", offer(), continuation={"data": "Step 4"}))
    sent = reviewer.approve(agent.propose("send_briefly", offer()))
    eventually(lambda: agent.read(sent)["erased_at"])
    assert types_of(agent.events(sent))[-2:] == ["sent", "erased"]
    assert [agent.read(one)["erased_at"] for one in [waiting, kept, untold]] == [None] * 3

    [item] = agent.post("/v1/continuations/claim", {"wait": 30})["items"]
    assert (item["data"], item["request"]["content"]) == ("Step 4", untold["content"])
    agent.post(f"/v1/continuations/{item['id']}/complete", {"lease_token": item["lease_token"], "result": "continued"})
    eventually(lambda: agent.read(untold)["erased_at"])


def test_retain_reaches_requests_from_before_it_was_set(new_gate, receiver):
    gate = new_gate(by_http(receiver.url) + action("send_briefly", "crm"))
    old, young = (gate.reviewer.reject(gate.agent.propose("send_briefly", offer())) for _ in range(2))
    untold = gate.reviewer.reject(gate.agent.propose("send_briefly", offer(), continuation={"data": "Step 4"}))
    gate.stop()
    for request, days in [(old, 31), (young, 29), (untold, 34)]:
        gate.database.sql(
            f"UPDATE requests SET changed_at = changed_at - {days * 86_400_000} WHERE id = ?", request["id"]
        )
    gate.configure(by_http(receiver.url) + action("send_briefly", "crm", 'retain = "30d"')).start()
    eventually(lambda: not is_stored(gate, order_of(old)) and not is_stored(gate, order_of(untold)))
    assert gate.agent.read(young)["erased_at"] is None


@pytest.mark.only("sqlite")
def test_a_mail_servers_refusal_goes_too_since_it_quotes_the_recipient(new_gate, stack):
    server, content = stack.enter_context(ScriptedSmtp()), offer()
    server.script(content["recipient"], rcpt=[f"550 5.1.1 <{content['recipient']}> is not known here"])
    gate = new_gate(by_mail(server.url))
    request = gate.agent.until(approved(gate, content), "failed")
    assert content["recipient"] in request["delivery"]["error"]
    erase(gate, request)
    assert not is_stored(gate, content["recipient"])
    assert gate.agent.read(request)["delivery"]["status"] == 550


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("ballast", [0, 40_000_000], ids=["small", "large"])
def test_no_stray_copy_stays_in_a_file_that_is_being_written_to(new_gate, receiver, ballast):
    gate, chance, done = new_gate(set_up(receiver)), random.Random(7), threading.Event()
    agent, reviewer = gate.agent, gate.reviewer
    gate.database.sql(f"CREATE TABLE ballast AS SELECT zeroblob({ballast})")

    def words(number):
        return ("private " if number % 3 else "public ") * chance.randrange(1, 150)

    def busy():
        while not done.is_set():
            agent.until(approved(gate), "sent")

    requests = [
        agent.propose("send_offer", offer(text=words(n)), key=f"{words(n)[:99]}{n}", scope="gone" if n % 3 else "kept")
        for n in range(300)
    ]
    for number in chance.sample(range(300), 300):
        reviewer.reject(requests[number], comment=words(number))
    with ThreadPoolExecutor() as pool:
        traffic = pool.submit(busy)
        try:
            erasure = gate.cli_json("erase", "--scope", "gone", "--yes")
        finally:
            done.set()
        traffic.result()
    assert (erasure["erased"], erasure["compacted"]) == (200, True)
    assert b"private" not in bytes_on_disk(gate)
    assert b"public public" in bytes_on_disk(gate)
    assert gate.stop().database.sql("PRAGMA integrity_check") == [("ok",)]
    assert gate.cli_json("audit", "verify")["faults"] == []
    gate.database.sql("DROP TABLE ballast")
    assert gate.cli_json("compact")["bytes"] == gate.database.file.stat().st_size < 20_000_000


def test_the_names_go_too_and_still_recognise_a_repeat(gate, receiver, reviewer):
    agent, word = gate.add_agent(f"--callback={receiver.url}/"), unique("private")
    receiver.script(f"hook/{word}", 503)
    names = {"key": f"key-{word}", "requested_by": f"{word}@example.com"}
    route, content = {"thread": f"+34-{word}", "url": f"{receiver.url}/hook/{word}"}, offer()
    request = agent.until(reviewer.approve(agent.propose("send_offer", content, **names, continuation=route)), "sent")
    eventually(lambda: agent.read(request)["continuation"]["error"])
    claimed = reviewer.approve(agent.propose("act_alone", offer(), continuation={"thread": route["thread"]}))
    agent.claim(claimed, word)
    agent.result(claimed, word, "sent")
    for one in [request, claimed]:
        erase(gate, one)

    now = agent.read(request)
    assert (now["key"], now["requested_by"]) == (None, None)
    assert now["continuation"] == {"thread": None, "status": "no_branch", "continued_at": None, "error": None}
    receipt = jwt.decode(agent.get(f"{path_of(request)}/receipt")["receipt"], options={"verify_signature": False})
    [item] = agent.post("/v1/continuations/claim", {"wait": 30})["items"]
    assert item["request"]["id"] == claimed["id"]
    assert word not in repr([now, agent.events(request), receipt, item, export(gate, "--content")])
    assert not is_stored(gate, word)
    assert gate.database.sql("SELECT id FROM jobs WHERE request = ?", request["id"]) == []
    assert gate.database.sql("SELECT queue FROM jobs WHERE request = ?", claimed["id"]) == [(claimed["id"],)]

    assert agent.propose("send_offer", content, **names, continuation=route) == now
    for other in [route | {"thread": "other"}, route | {"url": f"{receiver.url}/other"}, None]:
        agent.propose("send_offer", content, **names, continuation=other, refused="key_conflict")
    assert agent.list(key=names["key"]) == [now]
    assert [one["id"] for one in agent.list(thread=route["thread"])] == [claimed["id"], request["id"]]
    assert agent.result(claimed, word, "sent")["state"] == "sent"
    assert len(receiver.received(order_of(request))) == 1
    assert gate.cli_json("audit", "verify")["faults"] == []


@pytest.mark.only("sqlite")
def test_what_the_first_release_left_in_an_erased_request_goes_on_upgrading(new_gate):
    folder = Path(__file__).with_name("erased_by_0.1.0")
    gate = new_gate(action("act_alone"), start=False)
    gate.database.file.parent.mkdir()
    gate.database.file.write_bytes(gzip.decompress((folder / "visto.db.gz").read_bytes()))
    shutil.copy(folder / "secret.key", gate.key_file)
    then = json.loads((folder / "proposal.json").read_text())
    agent = Caller(gate.url, then["token"])
    assert is_stored(gate, "private")
    gate.start()
    eventually(lambda: not is_stored(gate, "private"))
    repeat = agent.post("/v1/requests", then["proposal"])
    assert (repeat["id"], repeat["state"], repeat["key"]) == (then["id"], "rejected", None)
    assert types_of(agent.events(repeat)) == ["proposed", "rejected", "erased"]
    assert gate.cli_json("audit", "verify")["faults"] == []


@pytest.mark.only("sqlite")
def test_a_scrub_that_was_cut_short_is_finished_by_the_server(new_gate, receiver):
    gate = new_gate(set_up(receiver))
    request = gate.reviewer.reject(gate.agent.propose("send_offer", offer()))
    command = [BINARY, "erase", "--request", request["id"], "--yes", "--config", gate.kill().config_file]
    with gate.database.connect() as reader:
        reader.execute("BEGIN").execute("SELECT 1 FROM requests").fetchall()
        with subprocess.Popen(command) as erasing:
            eventually(lambda: order_of(request) not in everything_in(gate.database))
            erasing.kill()
        assert is_stored(gate, order_of(request))
        gate.start()
    eventually(lambda: not is_stored(gate, order_of(request)))
