"""Callers of the HTTP API.

The named methods assert success and give the parsed body. For a refusal, pass what it must be, as in
`person.approve(request, refused="expired")`, and get the problem. `call` asserts nothing and gives the response.
"""

import copy

import httpx

from harness import digits
from harness.waiting import eventually

STATUS = {
    "awaiting_approval": 202,
    "malformed": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "expired": 409,
    "stale_digest": 409,
    "wrong_state": 409,
    "key_conflict": 409,
    "lease_lost": 409,
    "paused": 409,
    "too_large": 413,
    "invalid": 422,
    "rate_limited": 429,
    "corrupt": 500,
    "unavailable": 503,
}

# The gate speaks plain HTTP, and loading the system's certificates is slow.
http = httpx.Client(timeout=90, trust_env=False, verify=False, limits=httpx.Limits(max_connections=None))


def body_of(response, refused=None):
    """The body of a success, or of the problem with the code `refused`."""
    seen = f"{response.status_code} {response.text[:2000]}"
    if refused is None:
        assert response.is_success, seen
        return digits.loads(response.text)
    assert response.status_code == STATUS[refused], seen
    assert response.headers["content-type"] == "application/problem+json", seen
    problem = digits.loads(response.text)
    assert (problem["code"], problem["status"]) == (refused, STATUS[refused]), seen
    assert problem["detail"], seen
    return problem


def path_of(request):
    return f"/v1/requests/{request['id']}"


class Caller:
    """Whoever holds `token`."""

    def __init__(self, url, token):
        self.url, self.token = url, token

    def at(self, gate):
        """The same caller, talking to another node."""
        caller = copy.copy(self)
        caller.url = gate.url
        return caller

    def call(self, method, path, body=None, *, headers=None, **options):
        """`body` is sent as JSON, or as it is if it is bytes."""
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if body is not None:
            sent["Content-Type"] = "application/json"
            body = body if isinstance(body, bytes) else digits.dumps(body).encode()
        return http.request(method, self.url + path, content=body, headers=sent | (headers or {}), **options)

    def get(self, path, *, refused=None, **query):
        return body_of(self.call("GET", path, params=query or None), refused)

    def post(self, path, body, *, refused=None):
        return body_of(self.call("POST", path, body), refused)

    def read(self, request, **query):
        return self.get(path_of(request), **query)

    def state(self, request):
        return self.read(request)["state"]

    def until(self, request, state, timeout=30):
        """Polls until the request is in `state`, and gives it."""

        def check():
            now = self.read(request)
            assert now["state"] == state, now["delivery"]
            return now

        return eventually(check, timeout)

    def list(self, **query):
        return self.get("/v1/requests", **query)["items"]

    def events(self, request):
        return self.get(f"{path_of(request)}/events")["items"]

    def act(self, request, route, *, refused=None, **body):
        return self.post(f"{path_of(request)}/{route}", body, refused=refused)

    def propose(self, action, content, *, refused=None, **more):
        return self.post("/v1/requests", {"action": action, "content": content, **more}, refused=refused)

    def revise(self, request, content, **more):
        return self.act(request, "revisions", digest=request["digest"], content=content, **more)

    def withdraw(self, request, **more):
        return self.act(request, "withdraw", **more)

    def claim(self, request, claim_id, **more):
        return self.act(request, "claim", digest=request["digest"], claim_id=claim_id, **more)

    def result(self, request, claim_id, result, **more):
        return self.act(request, "result", claim_id=claim_id, result=result, **more)

    def decide(self, request, verdict, **more):
        return self.act(request, "decisions", verdict=verdict, digest=request["digest"], **more)

    def approve(self, request, **more):
        return self.decide(request, "approve", **more)

    def reject(self, request, **more):
        return self.decide(request, "reject", **more)

    def request_changes(self, request, comment="Please change it", **more):
        return self.decide(request, "request_changes", comment=comment, **more)

    def resolve(self, request, resolution, **more):
        return self.act(request, "resolve", resolution=resolution, attempt=request["delivery"]["attempts"], **more)


class Agent(Caller):
    def __init__(self, url, name, key, webhook_secret):
        super().__init__(url, key)
        self.name, self.webhook_secret = name, webhook_secret


class Person(Caller):
    def __init__(self, url, email, token):
        super().__init__(url, token)
        self.email = email
