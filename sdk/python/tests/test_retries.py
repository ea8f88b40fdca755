import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import visto
from support import REFUND, http_server


@pytest.fixture
def lossy(gate, key, http):
    """A client whose every call reaches the gate, but loses its first answer."""
    seen = set()

    def forward(call):
        headers = {name: value for name, value in call.headers.items() if name in ("Authorization", "Content-Type")}
        answer = http.request(call.method, gate.url + call.path, content=call.body, headers=headers)
        if (call.path, call.body) in seen:
            return answer.status_code, answer.content
        seen.add((call.path, call.body))
        return None

    with http_server(forward) as proxy:
        yield visto.Client(proxy.url, key, http=http)


def test_lost_answers_cause_one_request_one_revision_and_one_act(lossy, agent, reviewer):
    request = lossy.revise(lossy.propose("refund", REFUND), {**REFUND, "amount": 5})
    reviewer.decide(request, "approve")
    acts = []
    lossy.guard(request, lambda content, key: acts.append(content))
    [only] = agent.list().items
    assert (only.revision, only.state, only.delivery.attempts, len(acts)) == (2, "sent", 1, 1)


def test_retry_after_is_honoured(http):
    answers = [(200, b'{"items":[]}'), (429, b'{"code":"rate_limited","detail":"Slow down"}', {"Retry-After": "1"})]
    with http_server(lambda call: answers.pop()) as server:
        start = time.monotonic()
        assert visto.Client(server.url, "key", http=http).actions() == []
        assert time.monotonic() - start >= 1


@pytest.mark.parametrize(
    ("answer", "kind", "code", "calls"),
    [
        (None, visto.Unavailable, "unavailable", 2),
        ((502, b"<html>"), visto.Unavailable, "unavailable", 2),
        ((429, b"", {"Retry-After": "3600"}), visto.RateLimited, "rate_limited", 1),
        ((500, b'{"code":"corrupt","detail":"Damaged"}'), visto.VistoError, "corrupt", 1),
        ((307, b"", {"Location": "/elsewhere"}), visto.VistoError, "unexpected", 1),
        ((200, b"<html>"), visto.VistoError, "unexpected", 1),
    ],
)
def test_only_passing_trouble_is_retried_and_redirects_are_not_followed(http, answer, kind, code, calls):
    with http_server(lambda call: answer) as server, pytest.raises(kind) as caught:
        visto.Client(server.url, "marker-secret", retries=1, http=http).actions()
    assert (caught.value.code, len(server.calls)) == (code, calls)
    assert "marker-secret" not in str(caught.value)


def test_a_wait_outlasts_a_restart_of_the_gate(gate, key, reviewer, http):
    agent = visto.Client(gate.url, key, retries=0, http=http)
    request = agent.propose("refund", REFUND)
    with ThreadPoolExecutor() as threads:
        gate.kill()
        waiting = threads.submit(agent.wait, request, timeout=60)
        gate.start()
        reviewer.decide(request, "approve")
        assert waiting.result().outcome == "approved"
