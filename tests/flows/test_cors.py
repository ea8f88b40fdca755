"""Which origins' pages may call the API."""

import pytest

from flows.support import CANCEL, propose

LISTED = "https://app.example.com"
ALLOW = "access-control-allow-origin"


@pytest.fixture
def gate(shared_gate):
    return shared_gate(CANCEL, server=f'cors_origins = ["{LISTED}", "https://Other.example.com:8443/"]')


def preflight(gate, origin, path="/v1/requests/req_1/decisions"):
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    return gate.stranger.call("OPTIONS", path, headers={"Origin": origin} | asks)


@pytest.mark.parametrize("origin", [LISTED, "https://other.example.com:8443"])
def test_a_listed_origin_passes_the_preflight_without_cookies(gate, origin):
    answer = preflight(gate, origin)
    assert (answer.is_success, answer.headers[ALLOW]) == (True, origin)
    assert "POST" in answer.headers["access-control-allow-methods"]
    assert set(answer.headers["access-control-allow-headers"].split(",")) == {"authorization", "content-type"}
    assert "access-control-allow-credentials" not in answer.headers


def test_a_listed_origin_can_read_answers_and_problems(gate):
    request = propose(gate.agent)
    calls = [
        (gate.reviewer, f"/v1/requests/{request['id']}", 200),
        (gate.reviewer, "/v1/requests/req_1", 404),
        (gate.stranger, "/v1/watch", 401),
    ]
    for caller, path, status in calls:
        answer = caller.call("GET", path, headers={"Origin": LISTED})
        assert (answer.status_code, answer.headers[ALLOW]) == (status, LISTED)
        assert "origin" in answer.headers["vary"].lower()


def test_no_other_origin_is_allowed(gate):
    for origin in ("http://app.example.com", f"{LISTED}:8443", f"{LISTED}.example.org", "https://example.com", "null"):
        assert ALLOW not in preflight(gate, origin).headers
        assert ALLOW not in gate.reviewer.call("GET", "/v1/requests", headers={"Origin": origin}).headers


def test_the_inbox_is_not_opened_to_listed_origins(gate):
    for path in ("/", f"/requests/{propose(gate.agent)['id']}"):
        assert ALLOW not in gate.stranger.call("GET", path, headers={"Origin": LISTED}).headers


@pytest.mark.only("sqlite")
def test_by_default_no_origin_is_allowed(new_gate):
    assert ALLOW not in preflight(new_gate(CANCEL), LISTED).headers


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("origin", ["*", "https://*.example.com", "app.example.com", f"{LISTED}/panel"])
def test_what_is_not_an_origin_is_refused(new_gate, origin):
    gate = new_gate(CANCEL, start=False, server=f'cors_origins = ["{origin}"]')
    assert "cors_origins" in gate.cli("check", fails=True).stderr
