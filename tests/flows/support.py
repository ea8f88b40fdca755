"""What the tests of continuations and of the operator's own panel share."""

import time

import jwt

from harness.gate import Gate
from harness.waiting import eventually

# With no `send`, a decision is the outcome at once.
CANCEL = """
[actions.cancel]
permission = "approve"
"""
ISSUER = "https://app.example.com/auth/v1"
SECRET = "a-secret-of-the-application-that-is-long-enough-for-hs512-as-well"


def propose(agent, *, expires_in=None, refused=None, **continuation):
    return agent.propose(
        "cancel", {"appointment": time.time_ns()}, expires_in=expires_in, refused=refused, continuation=continuation
    )


def finish(agent, **continuation):
    """A request whose outcome, `withdrawn`, is already queued."""
    return agent.withdraw(propose(agent, **continuation))


def pull(agent, **options):
    return agent.post("/v1/continuations/claim", options)["items"]


def next_one(agent, **options):
    [item] = eventually(lambda: pull(agent, wait=5, **options))
    return item


def complete(agent, item, result="continued", *, refused=None, **more):
    body = {"lease_token": item["lease_token"], "result": result, **more}
    return agent.post(f"/v1/continuations/{item['id']}/complete", body, refused=refused)


def extend(agent, item, lease, *, refused=None):
    body = {"lease_token": item["lease_token"], "lease": lease}
    return agent.post(f"/v1/continuations/{item['id']}/extend", body, refused=refused)


def status(agent, request):
    return agent.read(request)["continuation"]["status"]


def until_status(agent, request, wanted):
    eventually(lambda: status(agent, request) == wanted)


def events(agent, request, kind):
    return [event for event in agent.events(request) if event["type"] == kind]


def age(gate, request, hours):
    """Moves the first attempt at the request's continuation into the past."""
    moved = gate.database.sql(
        "UPDATE jobs SET first_started_at = first_started_at - ? WHERE request = ? RETURNING first_started_at",
        hours * 3_600_000,
        request["id"],
    )
    assert [at is not None for (at,) in moved] == [True]


def identity(**keys):
    lines = [f'{key} = "{value}"' for key, value in ({"issuer": ISSUER, "audience": "authenticated"} | keys).items()]
    return "\n".join(["[[identity.jwt]]", *lines, ""])


def token(key=SECRET, algorithm="HS256", *, kid=None, grants=("approve",), **changes):
    """Shaped like Supabase's. A change to None leaves that claim out."""
    claims = {
        "iss": ISSUER,
        "aud": "authenticated",
        "sub": "user-1",
        "exp": int(time.time()) + 3600,
        "role": "authenticated",
        "email": "staff@example.com",
        "is_anonymous": False,
        "app_metadata": {"grants": grants},
    } | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(claims, key, algorithm, headers={"kid": kid} if kid else None)


def second_node(gate, stack, folder):
    node = Gate(folder, gate.database, gate.config, server=gate.server, env=gate.env)
    node.key_file = gate.key_file
    return stack.enter_context(node.configure()).start()
