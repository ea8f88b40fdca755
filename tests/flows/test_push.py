"""Continuations that the gate pushes as Standard Webhooks."""

import threading

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from flows.support import CANCEL, age, events, finish, propose, pull, second_node, status, until_status
from harness.gate import SHORT_LEASE
from harness.names import free_port, unique
from harness.receiver import CUT, Answer, Receiver
from harness.waiting import eventually, throughout


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CANCEL)


@pytest.fixture
def hook():
    return unique("/hooks/")


@pytest.fixture
def url(receiver, hook):
    return receiver.url + hook


@pytest.fixture
def agent(gate, url):
    return gate.add_agent("--callback", url)


@pytest.fixture
def release():
    """Lets a held-back answer go, at the latest when the test ends."""
    yield (event := threading.Event())
    event.set()


def verified(agent, push):
    return Webhook(agent.webhook_secret).verify(push.body, dict(push.headers))


def requests_of(pushes):
    return [push.json["data"]["request"]["id"] for push in pushes]


def test_a_push_is_signed_and_its_answer_recorded(gate, agent, receiver, hook, url):
    receiver.script(hook, Answer(200, {"messages": ["Está cancelada."]}))
    request = propose(agent, url=f"{url}/resume?flow=a", thread="chat", branches={"approved": "cancel"}, data="ñ")
    gate.reviewer.approve(request)
    until_status(agent, request, "continued")

    [push] = receiver.received(hook)
    assert (push.method, push.path) == ("POST", f"{hook}/resume?flow=a")
    body = verified(agent, push)
    assert (set(body), body["type"]) == ({"type", "timestamp", "data"}, "continuation")
    item = body["data"]
    assert (item["outcome"], item["enter_at"], item["thread"], item["data"]) == ("approved", "cancel", "chat", "ñ")
    assert (item["id"], item["request"]["id"]) == (push.headers["webhook-id"], request["id"])
    assert [event["messages"] for event in events(agent, request, "continued")] == [["Está cancelada."]]

    with pytest.raises(WebhookVerificationError):
        verified(gate.agent, push)
    with pytest.raises(WebhookVerificationError):
        Webhook(agent.webhook_secret).verify(push.body.replace(b"cancel", b"refund"), dict(push.headers))


@pytest.mark.parametrize(
    ("answer", "closed_as"),
    [(204, "continued"), (Answer(200, "<html>"), "continued"), (Answer(200, {"messages": 1}), "continued"),
     (410, "no_branch")],
)  # fmt: skip
def test_an_answer_closes_it(agent, receiver, hook, url, answer, closed_as):
    receiver.script(hook, answer)
    until_status(agent, finish(agent, url=url), closed_as)
    assert len(receiver.received(hook)) == 1


def test_other_answers_are_retried_under_the_same_id(agent, receiver, hook, url):
    answers = {"error": 500, "missing": 404, "denied": 401, "cut": CUT}
    for name, answer in answers.items():
        receiver.script(f"{hook}/{name}", answer, 200)
    requests = {name: finish(agent, url=f"{url}/{name}") for name in answers}
    for name, request in requests.items():
        until_status(agent, request, "continued")
        first, second = receiver.received(f"{hook}/{name}")
        assert first.headers["webhook-id"] == second.headers["webhook-id"]
        assert [verified(agent, push)["data"]["attempt"] for push in (first, second)] == [1, 2]
        assert second.at >= first.at + 0.99


def test_a_redirect_is_never_followed(agent, receiver, hook, url):
    codes, elsewhere = (301, 302, 303, 307, 308), unique("/elsewhere/")
    for code in codes:
        receiver.script(f"{hook}/{code}", Answer(code, headers={"Location": receiver.url + elsewhere}))
    requests = {code: finish(agent, url=f"{url}/{code}") for code in codes}
    for code, request in requests.items():
        receiver.wait_for(f"{hook}/{code}", 2)
        continuation = agent.read(request)["continuation"]
        assert continuation["status"] == "queued"
        assert str(code) in continuation["error"]
    assert receiver.received(elsewhere) == []


def test_retry_after_is_honoured(agent, receiver, hook, url):
    receiver.script(hook, Answer(429, headers={"Retry-After": 3}), 200)
    finish(agent, url=url)
    first, second = receiver.wait_for(hook, 2)
    assert second.at >= first.at + 2.99


@pytest.mark.both_databases
def test_a_thread_is_pushed_one_at_a_time_in_order(agent, receiver, hook, url, release):
    receiver.script(hook, Answer(500, after=release), 200)
    first, second, third = (finish(agent, url=url, thread="chat") for _ in range(3))
    receiver.wait_for(hook)
    throughout(1, lambda: len(receiver.received(hook)) == 1)
    assert pull(agent) == []
    release.set()
    until_status(agent, third, "continued")
    assert requests_of(receiver.received(hook)) == [first["id"], first["id"], second["id"], third["id"]]


def test_failing_callbacks_hold_up_no_other(gate, receiver, hook, url, release):
    down = f"http://127.0.0.1:{free_port()}"
    agent = gate.add_agent("--callback", url, "--callback", down)
    receiver.script(f"{hook}/hangs", Answer(after=release))
    receiver.script(f"{hook}/fails", 500)
    stuck = [finish(agent, url=to, thread=unique()) for to in (f"{url}/hangs", f"{url}/fails", down)]
    receiver.wait_for(f"{hook}/hangs")

    until_status(agent, finish(agent, url=f"{url}/works", thread="works"), "continued")
    assert [status(agent, request) for request in stuck] == ["queued"] * 3
    assert agent.read(stuck[0])["continuation"]["error"] is None
    assert "connect" in eventually(lambda: agent.read(stuck[2])["continuation"]["error"])


@pytest.mark.both_databases
def test_a_callback_that_hangs_for_many_threads_holds_up_no_other(gate, receiver, url, stack, release):
    hanging = stack.enter_context(Receiver())
    hanging.script("", Answer(after=release))
    agent = gate.add_agent("--callback", url, "--callback", hanging.url)
    stuck = [finish(agent, url=hanging.url) for _ in range(70)]
    hanging.wait_for()

    request = finish(agent, url=url)
    eventually(lambda: status(agent, request) == "continued", timeout=60)
    # It did not have to wait for one of those to time out.
    assert agent.read(stuck[0])["continuation"]["error"] is None


@pytest.mark.both_databases
def test_an_overtaken_push_is_not_repeated(gate, agent, receiver, hook, url, release):
    receiver.script(hook, Answer(500, after=release), 200)
    request = gate.reviewer.approve(propose(agent, url=url))
    receiver.wait_for(hook)
    gate.reviewer.reject(request)
    release.set()
    until_status(agent, request, "continued")
    assert [push.json["data"]["outcome"] for push in receiver.received(hook)] == ["approved", "rejected"]


@pytest.mark.both_databases
def test_a_push_cut_by_a_crash_is_repeated_under_the_same_id(new_gate, receiver, hook, url, release):
    gate = new_gate(CANCEL, server=SHORT_LEASE)
    agent = gate.add_agent("--callback", url)
    receiver.script(hook, Answer(after=release), 200)
    request = finish(agent, url=url)
    receiver.wait_for(hook)
    gate.kill().start()
    until_status(agent, request, "continued")
    first, second = receiver.received(hook)
    assert verified(agent, first)["data"]["id"] == verified(agent, second)["data"]["id"]


@pytest.mark.both_databases
def test_after_72_hours_it_is_abandoned_shown_in_the_inbox_and_replayed(gate, agent, receiver, hook, url):
    receiver.script(f"{hook}/broken", 503)
    request, behind = finish(agent, url=f"{url}/broken", thread="chat"), finish(agent, url=url, thread="chat")
    eventually(lambda: agent.read(request)["continuation"]["error"])
    age(gate, request, hours=72)
    until_status(agent, behind, "continued")
    continuation = agent.read(request)["continuation"]
    assert continuation["status"] == "abandoned"
    assert "503" in continuation["error"]

    receiver.script(f"{hook}/broken", 200)
    page = gate.sign_in(gate.reviewer).open(request["url"])
    [replay] = [form for form in page.forms() if form.action.endswith("/replay")]
    replay.submit()
    until_status(agent, request, "continued")
    assert len({push.headers["webhook-id"] for push in receiver.received(f"{hook}/broken")}) == 1


def test_a_callback_outside_the_agents_prefixes_is_refused(gate, agent, receiver, hook, url):
    host = f"127.0.0.1:{receiver.port}"
    outside = [
        f"{url}x",
        f"{receiver.url}/hooks",
        f"{url}/../other",
        f"{url}/%2e%2e/other",
        f"{url}/..%2fother",
        f"{url}/%2e%2E;/other",
        f"{url}\\..\\other",
        f"{receiver.url}/other?{hook}",
        f"https://{host}{hook}",
        f"http://localhost:{receiver.port}{hook}",
        f"http://127.0.0.1:{free_port()}{hook}",
        f"http://user:password@{host}{hook}",
        f"ftp://{host}{hook}",
        hook,
        "",
    ]
    for candidate in outside:
        [error] = propose(agent, url=candidate, refused="invalid")["errors"]
        assert error["field"] == "continuation.url", candidate
    assert agent.list() == []
    propose(gate.agent, url=url, refused="invalid")
    for inside in (url, f"{url}/", f"{url}/a/b?c=d"):
        assert propose(agent, url=inside)["state"] == "pending"


@pytest.mark.only("postgres")
def test_two_nodes_push_each_once_and_in_order(gate, agent, receiver, hook, url, stack, tmp_path):
    nodes = [agent, agent.at(second_node(gate, stack, tmp_path))]
    queued = {
        thread: [finish(nodes[number % 2], url=f"{url}/{thread}", thread=thread) for number in range(6)]
        for thread in "abc"
    }
    for thread, requests in queued.items():
        until_status(agent, requests[-1], "continued")
        assert requests_of(receiver.received(f"{hook}/{thread}")) == [request["id"] for request in requests]
