"""`[[identity.jwt]]`: which tokens of the operator's application are believed."""

import base64
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from flows.support import CANCEL, ISSUER, SECRET, identity, propose, token
from harness.api import Caller
from harness.names import unique
from harness.receiver import Answer

CLAIM = {"grants_claim": "app_metadata.grants"}
PUBLISHER = "https://published.example.com"
ROTATING = "https://rotating.example.com"


def new_key(algorithm):
    return ec.generate_private_key(ec.SECP256R1()) if algorithm == "ES256" else rsa.generate_private_key(65537, 2048)


def jwk(key, algorithm, kid):
    public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
    return public | {"kid": kid, "alg": algorithm, "use": "sig"}


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


@pytest.fixture(scope="module")
def keys():
    return {"HS256": SECRET, "ES256": new_key("ES256"), "RS256": new_key("RS256")}


@pytest.fixture
def gate(shared_gate, receiver, keys):
    published = [
        {"kty": "future", "kid": "unsupported"},
        {"kty": "oct", "kid": "shared", "alg": "HS256", "k": encoded(SECRET.encode())},
        *(jwk(keys[algorithm], algorithm, algorithm) for algorithm in ("ES256", "RS256")),
    ]
    receiver.script("/published/jwks.json", Answer(body={"keys": published}))
    return shared_gate(
        CANCEL
        + identity(secret=SECRET, **CLAIM)
        + identity(issuer=PUBLISHER, jwks_url=f"{receiver.url}/published/jwks.json", **CLAIM)
    )


@pytest.fixture(params=["HS256", "ES256", "RS256"])
def algorithm(request):
    return request.param


@pytest.fixture
def sign(keys, algorithm):
    def sign(key=keys[algorithm], **changes):
        issuer = ISSUER if algorithm == "HS256" else PUBLISHER
        return token(key, algorithm, **{"kid": algorithm, "iss": issuer} | changes)

    return sign


def assert_all_refused(gate, tokens):
    request = propose(gate.agent)
    answers = {
        name: Caller(gate.url, bearer)
        .call("POST", f"/v1/requests/{request['id']}/decisions", {"verdict": "approve", "digest": request["digest"]})
        .status_code
        for name, bearer in tokens.items()
    }
    assert answers == dict.fromkeys(tokens, 401)
    assert gate.agent.state(request) == "pending"


def test_staff_decide_with_their_own_token(gate, sign):
    staff = Caller(gate.url, sign(email="Staff@Example.com", aud=["other", "authenticated"], nbf=int(time.time()) + 30))
    request = staff.approve(propose(gate.agent))
    assert (request["state"], request["decisions"][0]["person"]) == ("approved", "staff@example.com")
    [event] = [event for event in staff.events(request) if event["type"] == "approved"]
    assert event["subject"] == "user-1"
    staff.propose("cancel", {}, refused="forbidden")


def test_a_token_with_a_wrong_claim_is_refused(gate, sign):
    now = int(time.time())
    changes = {
        "another issuer": {"iss": "https://other.example.com"},
        "an issuer with a slash more": {"iss": f"{ISSUER}/"},
        "no issuer": {"iss": None},
        "another audience": {"aud": "other"},
        "other audiences": {"aud": ["other"]},
        "no audience": {"aud": None},
        "expired": {"exp": now - 2},
        "no expiry": {"exp": None},
        "an expiry in words": {"exp": "never"},
        "not valid yet": {"nbf": now + 600},
        "no subject": {"sub": None},
        "an empty subject": {"sub": ""},
        "a list of subjects": {"sub": ["user-1"]},
        "the service role": {"role": "service_role"},
        "the anonymous role": {"role": "anon"},
        "an anonymous sign-in": {"is_anonymous": True},
    }
    assert_all_refused(gate, {name: sign(**change) for name, change in changes.items()})


def test_a_token_with_a_wrong_signature_is_refused(gate, sign, algorithm):
    header, claims, _ = sign().split(".")
    other_key = SECRET[::-1] if algorithm == "HS256" else new_key(algorithm)
    unsigned = encoded(json.dumps({"alg": "none", "kid": algorithm}).encode())
    tokens = {
        "another key": sign(other_key),
        "altered claims": f"{header}.{claims}.{sign(grants=[]).split('.')[2]}",
        "no signature": f"{header}.{claims}.",
        "the algorithm none": f"{unsigned}.{claims}.",
        "two parts": f"{header}.{claims}",
        "not a token": "a.b.c",
    }
    assert_all_refused(gate, tokens)


def test_a_token_with_a_wrong_algorithm_is_refused(gate, keys):
    tokens = {
        "HS512 with the secret": token(SECRET, "HS512"),
        "a published key for the issuer with a secret": token(keys["ES256"], "ES256", kid="ES256"),
        "the secret for the issuer with keys": token(SECRET, kid="RS256", iss=PUBLISHER),
        "a shared key that was published": token(SECRET, kid="shared", iss=PUBLISHER),
        "another algorithm than the key names": token(keys["RS256"], "RS512", kid="RS256", iss=PUBLISHER),
        "the id of another key": token(keys["ES256"], "ES256", kid="RS256", iss=PUBLISHER),
    }
    assert_all_refused(gate, tokens)


def test_key_rotation_is_followed(new_gate, receiver):
    path, old, new = unique("/jwks/"), new_key("ES256"), new_key("RS256")
    gate = new_gate(CANCEL + identity(issuer=ROTATING, jwks_url=receiver.url + path, **CLAIM))
    before = Caller(gate.url, token(old, "ES256", kid="old", iss=ROTATING))
    after = Caller(gate.url, token(new, "RS256", kid="new", iss=ROTATING))
    first, second = propose(gate.agent), propose(gate.agent)

    receiver.script(path, 500)
    before.approve(first, refused="unavailable")
    receiver.script(path, Answer(body={"keys": [jwk(old, "ES256", "old")]}))
    assert before.approve(first)["state"] == "approved"
    fetches = len(receiver.received(path))
    before.read(first)
    assert len(receiver.received(path)) == fetches

    after.approve(second, refused="unauthenticated")
    receiver.script(path, Answer(body={"keys": [jwk(new, "RS256", "new")]}))
    assert after.approve(second)["state"] == "approved"
    before.reject(second, refused="unauthenticated")


@pytest.mark.only("sqlite")
@pytest.mark.parametrize(
    ("section", "words"),
    [
        (identity(secret="short", **CLAIM), "32 bytes"),
        (identity(**CLAIM), "jwks_url"),
        (identity(secret=SECRET, jwks_url="http://127.0.0.1/keys", **CLAIM), "exactly one"),
        (identity(secret=SECRET), "grants_claim"),
        (identity(secret=SECRET, grants_url="http://127.0.0.1/grants", **CLAIM), "exactly one"),
        (identity(secret=SECRET, grants_claim="user_metadata.grants"), "app_metadata"),
        (identity(secret=SECRET, **CLAIM) * 2, "twice"),
    ],
    ids=["short secret", "no key", "two keys", "no grants", "two sources", "user metadata", "one issuer twice"],
)
def test_an_unsafe_or_unclear_issuer_stops_the_start(new_gate, section, words):
    error = new_gate(section, start=False).cli("serve", fails=True).stderr
    assert words in error
    assert SECRET not in error
