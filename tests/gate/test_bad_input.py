"""Bad calls get a problem with a stable code, and nothing is stored."""

import socket

import pytest

from harness import digits
from harness.api import body_of, http
from harness.names import unique
from harness.offers import by_http, changed, fields_of, offer

MIB = 1 << 20


@pytest.fixture
def refuses(gate):
    """Checks that a proposal is refused and leaves no request behind."""

    def refuses(body, code):
        before = gate.agent.list(limit=1)
        problem = gate.agent.post("/v1/requests", body, refused=code)
        assert [item["id"] for item in gate.agent.list(limit=1)] == [item["id"] for item in before]
        return problem

    return refuses


def with_content(content):
    return b'{"action":"send_anything","content":{"order":"%s","a":%s}}' % (unique().encode(), content)


def test_what_is_not_json_is_malformed(refuses):
    for body in [b"{", b"action=send_offer", b"{} {}", b"\xff\xfe{\0}\0", b" ", b'{"action":"a","action":"b"}']:
        refuses(body, "malformed")
    for content in [b"NaN", b"01", b"1.", b"[1,]", b"'a'", b'"\xff"', b'"\\ud800"', b'"a\nb"', b'{"b":1,"\\u0062":2}']:
        refuses(with_content(content), "malformed")


def test_a_body_may_be_64_levels_deep(agent, refuses):
    # The body and its content are the first two.
    request = agent.post("/v1/requests", with_content(b"[" * 62 + b"]" * 62))
    assert agent.read(request) == request
    for depth in [63, 500_000]:
        refuses(with_content(b"[" * depth + b"]" * depth), "malformed")


@pytest.mark.both_databases
def test_a_body_may_be_2_mib(agent, reviewer, receiver, refuses):
    def of_size(size):
        return with_content(b'"%s"' % (b"x" * (size - len(with_content(b'""')))))

    request = reviewer.approve(agent.post("/v1/requests", of_size(2 * MIB)))
    assert receiver.wait_for(request["content"]["order"])[0].json == request["content"]
    refuses(of_size(2 * MIB + 1), "too_large")
    refuses(of_size(8 * MIB), "too_large")


def test_a_body_of_unannounced_length_has_the_same_limit(gate, agent):
    chunks = iter([b" " * MIB] * 3)
    answer = http.post(f"{gate.url}/v1/requests", content=chunks, headers={"Authorization": f"Bearer {agent.token}"})
    body_of(answer, "too_large")


def test_a_body_that_breaks_off_proposes_nothing(gate):
    agent, body = gate.add_agent(), digits.dumps({"action": "send_offer", "content": offer()})
    head = f"POST /v1/requests HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {agent.token}\r\n"
    with socket.create_connection(("127.0.0.1", gate.port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Length: {len(body) + 1}\r\n\r\n{body}".encode())
        connection.shutdown(socket.SHUT_WR)
        assert not connection.recv(4096).startswith(b"HTTP/1.1 2")
    assert agent.list() == []


def test_a_body_of_the_wrong_shape_is_invalid(refuses):
    for body in [b"[]", b"null", b'"text"']:
        refuses(body, "invalid")
    assert fields_of(refuses({}, "invalid")) == {"action", "content"}
    assert fields_of(refuses({"action": "send_offer", "content": [1]}, "invalid")) == {"content"}
    assert fields_of(refuses({"action": "no_such_action", "content": {}}, "invalid")) == {"action"}


def test_every_bad_field_is_named_at_once(refuses):
    content = offer(recipient="nobody", price="cheap", colour="red")
    in_content = {"content.recipient", "content.price", "content.colour"}
    assert fields_of(refuses({"action": "send_offer", "content": content}, "invalid")) == in_content
    bad = {"key": 5, "summary": [], "scope": "/a", "expires_in": "soon", "requested_by": "nobody", "extra": 1}
    assert fields_of(refuses({"action": "send_offer", "content": content, **bad}, "invalid")) == in_content | set(bad)


def test_a_null_in_an_optional_field_means_absent(agent):
    names = ["key", "summary", "scope", "permission", "requested_by", "expires_in", "expires_at", "continuation"]
    assert agent.propose("send_offer", offer(), **dict.fromkeys(names))["state"] == "pending"


@pytest.mark.both_databases
def test_a_key_scope_or_thread_may_be_255_characters(agent):
    for more in [
        lambda name: {"key": name},
        lambda name: {"scope": name},
        lambda name: {"continuation": {"thread": name}},
    ]:
        agent.propose("send_offer", offer(), **more("😀" * 255))
        for name in ["a" * 256, "", "a\0b"]:
            agent.propose("send_offer", offer(), refused="invalid", **more(name))


def test_a_request_may_have_100_revisions(agent, reviewer):
    request = agent.propose("send_offer", offer())
    for number in range(2, 101):
        request = agent.revise(request, changed(request, text=f"Text {number}"))
    assert (request["revision"], request["can"]) == (100, ["withdraw"])
    agent.revise(request, changed(request), refused="invalid")
    agent.until(reviewer.approve(request), "sent")


def test_every_route_refuses_unknown_and_missing_fields(agent, reviewer):
    request = agent.propose("act_alone", offer())
    for caller, route, required in [
        (agent, "revisions", {"digest", "content"}),
        (agent, "withdraw", set()),
        (agent, "claim", {"digest", "claim_id"}),
        (agent, "result", {"claim_id", "result"}),
        (reviewer, "decisions", {"verdict", "digest"}),
        (reviewer, "resolve", {"resolution", "attempt"}),
    ]:
        assert fields_of(caller.act(request, route, extra=1, refused="invalid")) == required | {"extra"}, route
    reviewer.decide(request, "yes", refused="invalid")
    agent.revise(request, changed(request, price="cheap"), refused="invalid")
    assert agent.read(request) == request


@pytest.mark.both_databases
def test_what_does_not_exist_is_a_problem_too(agent):
    for path in ["req_" + "0" * 32, "nonsense", "%00", "%ff", "req_" + "0" * 32 + "/events"]:
        agent.get(f"/v1/requests/{path}", refused="not_found")
    agent.get("/v1/nothing", refused="not_found")
    wrong_method = agent.call("DELETE", "/v1/requests")
    assert (wrong_method.status_code, wrong_method.json()["code"]) == (405, "method_not_allowed")


def test_an_agent_over_its_rate_gets_429_and_holds_nobody_else_up(new_gate, receiver):
    gate = new_gate("[limits]\nrequests_per_minute = 2\n" + by_http(receiver.url))
    accepted = [gate.agent.propose("send_offer", offer()) for _ in range(2)]
    answer = gate.agent.call("POST", "/v1/requests", {"action": "send_offer", "content": offer()})
    body_of(answer, "rate_limited")
    assert 1 <= int(answer.headers["Retry-After"]) <= 31
    assert gate.agent.list() == accepted[::-1]
    gate.agent.withdraw(accepted[0])
    gate.add_agent().propose("send_offer", offer())


def test_only_listed_origins_may_call_from_a_browser(gate, new_gate):
    def allowed(gate, origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        answer = gate.stranger.call("OPTIONS", "/v1/requests", headers=headers)
        assert "access-control-allow-credentials" not in answer.headers
        return answer.headers.get("access-control-allow-origin")

    listing = new_gate("", server='cors_origins = ["https://app.example.com"]')
    assert allowed(listing, "https://app.example.com") == "https://app.example.com"
    assert allowed(listing, "https://other.example.com") is None
    assert allowed(gate, "https://app.example.com") is None
