"""No caller takes a node past its memory budget, or keeps others from being served.

The trials run against the smallest budget. `VISTO_FULL_SIZE=1` adds all at once, at full size and with the default.
"""

import base64
import hashlib
import json
import os
import random
import re
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from cards.relay import Relay
from harness.api import body_of, http, path_of
from harness.mcp import Client
from harness.names import unique
from harness.offers import fields_of, http_destination
from harness.receiver import Answer
from harness.waiting import at_once, eventually
from proxy.support import Sdk, problem_of
from rules.support import propose, upload

MIB = 1 << 20
METRICS = "a-token-for-the-metrics"
SCHEMA = Path(__file__).with_name("costly.schema.json")


def set_up(receiver):
    return f"""{http_destination("crm", receiver.url, 'timeout = "60s"')}
[actions.post]
permission = "approve"
fields = {{ file = {{ type = "file" }}, path = {{ type = "string" }} }}
send = {{ via = "crm", path = "/{{{{ path }}}}", json = {{ file = "{{{{ file }}}}" }} }}

[actions.letter]
permission = "approve"
title = "Letter {{{{ number }}}}"
batch = true
send = {{ via = "crm" }}
[actions.letter.fields]
number = {{ type = "string" }}
to = {{ type = "email" }}
price = {{ type = "number", unit = "EUR" }}
text = {{ type = "text" }}

[actions.filter]
permission = "approve"
schema = "{SCHEMA}"

[actions.anything]
permission = "approve"

[destinations.api]
type = "http"
url = "{receiver.url}"
calls = {{ permission = "approve", rules = [{{ when = "at_once is defined", then = "approve" }}] }}
pass_through = ["GET /*"]
hold = "5m"

[actions.looked_up]
permission = "approve"
fields.order.type = "string"
facts.order = {{ via = "crm", path = "/{{{{ order }}}}", fields.total = {{ from = "/total", type = "integer" }} }}
"""


@pytest.fixture(scope="module")
def relay(receiver):
    return Relay(receiver)


@pytest.fixture
def gate(shared_gate, receiver, relay):
    return shared_gate(set_up(receiver) + relay.channel(), server=f'memory = "128MiB"\nmetrics_token = "{METRICS}"')


def memory(gate, name):
    return int(re.search(rf"{name}:\s+(\d+) kB", Path(f"/proc/{gate.process.pid}/status").read_text())[1]) * 1024


def counted(gate):
    metrics = http.get(f"{gate.url}/metrics", headers={"Authorization": f"Bearer {METRICS}"}).text
    return int(re.search(r"^visto_memory_counted_bytes (\d+)", metrics, re.M)[1])


@contextmanager
def growing_less_than(gate, mebibytes):
    """And all the room that was taken is given back."""
    Path(f"/proc/{gate.process.pid}/clear_refs").write_text("5")
    before = memory(gate, "VmRSS")
    yield
    assert (memory(gate, "VmHWM") - before) // MIB < mebibytes
    eventually(lambda: counted(gate) == 0)


def letter(size):
    return {"number": unique(), "to": f"{unique()}@example.com", "price": 12, "text": "x" * size + " The end."}


def with_file(agent, content):
    file = upload(agent, content)["id"]
    return lambda path="kept": propose(agent, "post", {"file": file, "path": path})


def begin_call(stack, gate, caller, line, rest="\r\n"):
    connection = stack.enter_context(socket.socket())
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(120)
    connection.connect(("127.0.0.1", gate.port))
    connection.sendall(f"{line} HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer {caller.token}\r\n{rest}".encode())
    return connection


def statuses(connections):
    return Counter(connection.recv(12, socket.MSG_WAITALL)[-3:].decode() for connection in connections)


def fetch_and_never_read(stack, gate, caller, path, count):
    return statuses([begin_call(stack, gate, caller, f"GET {path}") for _ in range(count)])


def stall_bodies(stack, gate, agent, size, count):
    head = f"Content-Length: {size}\r\nExpect: 100-continue\r\n\r\n"
    return statuses([begin_call(stack, gate, agent, "POST /v1/files?name=a.pdf", head) for _ in range(count)])


def send_files(gate, receiver, agent, size, count, meanwhile=lambda: None):
    content, path, release, hashes = os.urandom(size), unique(), threading.Event(), []

    def take(call):
        hashes.append(hashlib.sha256(call.body).digest())
        call.body = b""
        return Answer(after=release)

    receiver.script(path, take)
    new_request = with_file(agent, content)
    requests = [gate.reviewer.approve(new_request(path)) for _ in range(count)]
    receiver.wait_for(path, timeout=120)
    meanwhile()
    release.set()
    for request in requests:
        assert agent.until(request, "sent", timeout=600)["delivery"]["attempts"] == 1
    assert hashes == [hashlib.sha256(b'{"file":"%s"}' % base64.b64encode(content)).digest()] * count


def large_answers(receiver, size):
    """The path of a call to the proxy, whose answer has this size."""
    path = unique()
    receiver.script(path, Answer(body=b"x" * size))
    return f"/proxy/api/{path}"


def look_up_records(receiver, agent, count):
    """Each record is just within the limit, and takes twenty times its size once it is parsed."""
    order = unique()
    receiver.script(order, Answer(body=b'{"total": 7, "lines": [%s0]}' % (b'{"a":"%s"},' % (b"x" * 16) * 40_000)))

    def total():
        return propose(agent, "looked_up", {"order": f"{order}-{unique()}"})["facts"]["order"]["total"]

    assert at_once(*[lambda: eventually(total, timeout=300)] * count) == [7] * count


def hold_calls(stack, gate, agent, size, count):
    """Leaves large calls held, in turn by the proxy and by `join`. Gives each connection with its request."""
    held = []
    for number in range(count):
        content = letter(size)
        joining = {"action": "anything", "content": content, "join": {"wait": 60}}
        line, body = ("POST /v1/requests", joining) if number % 2 else ("POST /proxy/api/letters", content)
        body = json.dumps(body)
        head = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        connection = begin_call(stack, gate, agent, line, head + body)

        def stored(content=content):
            return [one for one in agent.list(limit=1) if one["content"]["number"] == content["number"]]

        held.append((connection, eventually(stored, timeout=60)[0]))
    return held


def nested(levels, leaf):
    for level in range(levels):
        leaf = [{"and": [leaf]}, {"or": [leaf]}, {"not": leaf}][level % 3]
    return {"where": leaf}


def scrambled(size):
    return "".join(random.choices("ab", k=size))


@pytest.mark.both_databases
def test_sends_queue_by_their_bytes(gate, receiver):
    def meanwhile():
        assert len(gate.agent.list(state="approved")) >= 20
        other = gate.add_agent()
        other.until(gate.reviewer.approve(propose(other, "letter", letter(300_000))), "sent")

    # All at once, they would hold 168 MiB.
    with growing_less_than(gate, 100):
        send_files(gate, receiver, gate.agent, 3 * MIB, 24, meanwhile)


def test_receivers_answers_wait_their_turn(gate, receiver):
    path, release = unique(), threading.Event()
    receiver.script(path, Answer(body=b'{"text": "%s"}' % (b"x" * 4_000_000), after=release))
    new_request = with_file(gate.agent, b"small")
    requests = [gate.reviewer.approve(new_request(path)) for _ in range(32)]
    eventually(lambda: len(receiver.received(path)) == 32)
    # All at once, their bytes alone would take 128 MiB.
    with growing_less_than(gate, 100):
        release.set()
        for request in requests:
            assert gate.agent.until(request, "sent", timeout=120)["delivery"]["attempts"] == 1


def test_answers_that_are_not_read_take_one_callers_share(gate):
    agent, content = gate.add_agent(), os.urandom(8 * MIB)
    request = with_file(agent, content)()
    path = f"{path_of(request)}/files/{request['content']['file']}"
    with growing_less_than(gate, 100), ExitStack() as stack:
        assert set(fetch_and_never_read(stack, gate, agent, path, 40)) == {"200", "503"}
        is_whole = gate.reviewer.call("GET", path).content == content
        assert is_whole
        assert propose(agent, "letter", letter(100))["state"] == "pending"
    assert agent.call("GET", path).status_code == 200


def test_lists_that_are_not_read_take_one_callers_share(gate):
    agent = gate.add_agent()
    requests = [propose(agent, "letter", letter(1_500_000)) for _ in range(2)]
    with growing_less_than(gate, 128), ExitStack() as stack:
        assert set(fetch_and_never_read(stack, gate, agent, "/v1/requests", 40)) == {"200", "503"}
        assert gate.reviewer.read(requests[0])["content"]["text"].endswith("The end.")
    for request in requests:
        agent.withdraw(request)


def test_stalled_bodies_take_one_callers_share(gate):
    with growing_less_than(gate, 100), ExitStack() as stack:
        assert set(stall_bodies(stack, gate, gate.add_agent(), 12 * MIB, 11)) == {"100", "503"}
        assert propose(gate.agent, "letter", letter(20_000))["state"] == "pending"
        assert upload(gate.agent, os.urandom(12 * MIB))["size"] == 12 * MIB


def test_a_burst_of_large_calls_waits_its_turn_on_each_surface(gate):
    def in_chunks():
        body = json.dumps({"action": "letter", "content": letter(500_000)}).encode()
        headers = {"Authorization": f"Bearer {gate.agent.token}"}
        return body_of(http.post(f"{gate.url}/v1/requests", content=iter([body[:9], body[9:]]), headers=headers))

    def again_if_refused(call):
        return lambda: eventually(call, timeout=120)["state"]

    calls = [
        in_chunks,
        lambda: propose(gate.agent, "letter", letter(500_000)),
        lambda: Client(gate.agent).request("letter", **letter(500_000)),
    ]
    with growing_less_than(gate, 128):
        assert at_once(*map(again_if_refused, calls * 3)) == ["pending"] * 9


def test_a_held_call_holds_no_room_while_it_waits(gate):
    agent = gate.add_agent()
    with ExitStack() as stack:
        held = hold_calls(stack, gate, agent, 300_000, 2)
        eventually(lambda: counted(gate) == 0)
        for _, request in held:
            agent.withdraw(request)
        assert statuses(connection for connection, _ in held) == {"403": 1, "201": 1}


def test_the_proxys_bodies_take_one_callers_share(gate):
    sdk, head = Sdk(gate), f"Content-Length: {12 * MIB}\r\nExpect: 100-continue\r\n\r\n"
    with growing_less_than(gate, 100), ExitStack() as stack:
        staller = gate.add_agent()
        stalled = [begin_call(stack, gate, staller, "POST /proxy/api/files", head) for _ in range(4)]
        assert set(statuses(stalled)) == {"100", "503"}
        # It has no length, and is larger than what the stalled ones have left of their share.
        assert sdk("GET", content=iter([os.urandom(3 * MIB)] * 2), headers={"Content-Type": "a/b"}).status_code == 200


def test_a_proxied_form_and_a_relays_call_wait_for_room_for_their_parts(gate, relay):
    sdk, form = Sdk(gate), "&".join(f"n{number}" + "%5Ba%5D" * 15 + "=1" for number in range(1500))
    calls = [
        lambda: sdk(content=form, headers={"Content-Type": "application/x-www-form-urlencoded"}).status_code,
        lambda: relay.call(gate, "presses", {"token": [{}] * 20_000}).status_code,
    ]
    with ExitStack() as stack:
        for agent in [gate.add_agent() for _ in range(3)]:
            assert stall_bodies(stack, gate, agent, 12 * MIB, 1) == {"100": 1}
        # Their bytes would fit beside those. Their 20,000 objects do not.
        assert at_once(*calls) == [503, 503]
    assert calls[1]() == 422


def test_answers_that_pass_through_unread_take_one_callers_share(gate, receiver):
    path, other = large_answers(receiver, 8 * MIB), gate.add_agent()
    with growing_less_than(gate, 100), ExitStack() as stack:
        assert set(fetch_and_never_read(stack, gate, gate.add_agent(), path, 36)) == {"200", "503"}
        assert len(other.call("GET", path).content) == 8 * MIB


def test_a_kept_answer_counts_until_it_is_read(gate, receiver):
    agent, path = gate.add_agent(), large_answers(receiver, 4 * MIB)
    rest = 'Idempotency-Key: one\r\nContent-Type: application/json\r\nContent-Length: 14\r\n\r\n{"at_once": 1}'
    with growing_less_than(gate, 100), ExitStack() as stack:
        repeats = (statuses([begin_call(stack, gate, agent, f"POST {path}", rest)]) for _ in range(20))
        assert next(repeats) == {"200": 1}
        [request] = agent.list()
        assert {"503": 1} in repeats
        assert len(gate.reviewer.call("GET", f"{path_of(request)}/response").content) == 4 * MIB


def test_large_facts_wait_their_turn(gate, receiver):
    with growing_less_than(gate, 128):
        look_up_records(receiver, gate.add_agent(), 8)


def test_json_of_too_many_parts_is_refused_before_it_is_parsed(gate):
    body = b'{"action": "anything", "content": {"a": [%s0]}}' % (b'{"":0},' * 290_000)
    with growing_less_than(gate, 32):
        assert "too many parts" in gate.agent.post("/v1/requests", body, refused="too_large")["detail"]
        body_of(gate.agent.call("POST", "/mcp", body), "too_large")
        for method in ("POST", "GET"):
            problem_of(Sdk(gate)(method, content=body, headers={"Content-Type": "application/json"}), 413)


@pytest.mark.both_databases
def test_the_inbox_lists_large_requests_without_reading_them(gate):
    scope, agent = unique(), gate.agent
    contents = [letter(100_000) for _ in range(3)]
    requests = [propose(agent, "letter", content, scope=scope) for content in contents]
    requests[0] = agent.revise(requests[0], contents[0] | {"number": "revised"})
    browser = gate.sign_in(gate.add_person(f"approve@{scope}"))
    assert browser.open("/batch/letter").text.count("The end.") >= 3

    for request in requests:
        gate.database.sql("UPDATE revisions SET sealed = ? WHERE request = ?", b"unreadable", request["id"])
    for page in ("/", "/?show=all", "/queue"):
        text = browser.open(page).text
        assert text.count("12 EUR") == 3
        for request in requests:
            assert request["title"] in text
            assert request["content"]["to"] in text
    assert browser.open(requests[0]["url"]).status == 500
    assert not browser.open("/batch/letter").html.select("article")


def test_erasure_takes_the_outline_too(gate):
    request = gate.agent.withdraw(propose(gate.agent, "letter", letter(100_000)))

    def record():
        return gate.database.sql("SELECT record FROM requests WHERE id = ?", request["id"])[0][0]

    assert request["content"]["to"].encode() in record()
    gate.add_person(admin=True).post("/v1/erasures", {"request": request["id"]})
    assert request["content"]["to"].encode() not in record()
    assert request["content"]["number"].encode() not in record()


def test_a_wrong_leaf_deep_in_a_recursive_schema_is_refused(gate):
    with growing_less_than(gate, 32):
        for levels in (11, 30):
            assert propose(gate.agent, "filter", nested(levels, {"is": "a"}))["state"] == "pending"
            refusal = propose(gate.agent, "filter", nested(levels, {"is": 1}), refused="invalid")
            assert "content.where" in fields_of(refusal)
        refusal = propose(gate.agent, "filter", {"numbers": ["a"] * 20_000}, refused="invalid")
        assert {"content.numbers.0", "content.numbers.50"} <= fields_of(refusal)
        assert propose(gate.agent, "filter", {"numbers": [1] * 20_000})["state"] == "pending"


def test_a_long_text_is_not_held_against_a_costly_pattern(gate):
    refusal = propose(gate.agent, "filter", {"code": scrambled(400_000)}, refused="invalid")
    assert "too much text" in refusal["detail"]
    assert propose(gate.agent, "filter", {"code": "ba" + "b" * 600 + "c", "note": "x" * 400_000})["state"] == "pending"
    assert propose(gate.agent, "filter", {"name": "x" * 4000})["state"] == "pending"
    assert "does not match" in propose(gate.agent, "filter", {"code": "abc"}, refused="invalid")["detail"]

    refusal = propose(gate.agent, "filter", {"labels": {scrambled(400_000): 1}}, refused="invalid")
    assert "too much text" in refusal["detail"]
    name = "a" + "b" * 600 + "c"
    assert propose(gate.agent, "filter", {"labels": {name: 1}})["state"] == "pending"
    propose(gate.agent, "filter", {"labels": {name: "one"}}, refused="invalid")


def test_heavy_work_leaves_the_serving_threads_free(new_gate, receiver):
    gate = new_gate(set_up(receiver), env={"TOKIO_WORKER_THREADS": "1"})
    agent, other = gate.agent, gate.add_agent()

    def processor_ticks():
        return sum(map(int, Path(f"/proc/{gate.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))

    with ExitStack() as stack:
        # Just within the limit, so that it takes many seconds. It is cut short when the gate is.
        body = json.dumps({"action": "filter", "content": {"code": scrambled(320_000)}})
        idle, head = processor_ticks(), f"Content-Length: {len(body)}\r\n\r\n"
        heavy = begin_call(stack, gate, agent, "POST /v1/requests", head + body)
        eventually(lambda: processor_ticks() > idle + 20)
        assert http.get(f"{gate.url}/healthz").status_code == 200
        assert propose(other, "letter", letter(200_000))["state"] == "pending"
        heavy.setblocking(False)
        with pytest.raises(BlockingIOError):
            heavy.recv(1)


def test_a_budget_must_be_a_size_that_can_be_kept(new_gate, receiver):
    gate = new_gate(set_up(receiver), start=False)
    for size in ("64MiB", "512", "many GiB"):
        gate.server = f'memory = "{size}"'
        assert "at least 128MiB" in gate.configure().cli("check", fails=True).stderr


@pytest.mark.skipif(not os.environ.get("VISTO_FULL_SIZE"), reason="it takes minutes; set VISTO_FULL_SIZE=1")
@pytest.mark.timeout(1200)
@pytest.mark.both_databases
def test_all_at_once_at_full_size(new_gate, receiver):
    gate = new_gate(set_up(receiver))
    sender, fetcher, lister, staller, checker, quiet = (gate.add_agent() for _ in range(6))
    holder, streamer, inquirer = (gate.add_agent() for _ in range(3))
    browser, request = gate.sign_in(gate.reviewer), with_file(fetcher, os.urandom(20 * MIB))()
    titles = [propose(lister, "letter", letter(2_000_000))["title"] for _ in range(10)]

    def others():
        with ExitStack() as stack, ThreadPoolExecutor() as pool:
            file = f"{path_of(request)}/files/{request['content']['file']}"
            hold_calls(stack, gate, holder, 2_000_000, 10)
            crowds = [
                pool.submit(fetch_and_never_read, stack, gate, streamer, large_answers(receiver, 20 * MIB), 100),
                pool.submit(fetch_and_never_read, stack, gate, fetcher, file, 100),
                pool.submit(fetch_and_never_read, stack, gate, lister, "/v1/requests", 100),
                pool.submit(stall_bodies, stack, gate, staller, 20 * MIB, 11),
            ]
            for content in (nested(11, {"is": 1}), {"code": scrambled(400_000)}, {"code": scrambled(400_000)}):
                eventually(lambda content=content: propose(checker, "filter", content, refused="invalid"))
            look_up_records(receiver, inquirer, 20)
            print("proxied answers, files, lists and bodies:", [dict(crowd.result()) for crowd in crowds])
            inbox = browser.open("/").text
            assert all(title in inbox for title in titles)
            assert propose(quiet, "letter", letter(20_000))["state"] == "pending"

    send_files(gate, receiver, sender, 20 * MIB, 64, others)
    print(f"peak memory on {gate.database.kind}: {memory(gate, 'VmHWM') // MIB} MiB")
    assert memory(gate, "VmHWM") < 512 * MIB
