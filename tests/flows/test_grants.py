"""What someone who is signed in to the operator's application may do."""

import threading

import pytest

from flows.support import CANCEL, SECRET, identity, propose, token
from harness.api import Caller
from harness.names import unique
from harness.receiver import CUT, Answer

LIVE = "https://live.example.com"
NAMESPACED = "https://namespaced.example.com"


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(f"""{CANCEL}
[actions.pair]
permission = "approve"
approvals = 2

[actions.not_own]
permission = "approve"
allow_self_approval = false

{identity(secret=SECRET, grants_claim="app_metadata.grants")}
{identity(issuer=NAMESPACED, secret=SECRET, grants_claim="https://example.com/grants")}
{identity(issuer=LIVE, secret=SECRET, grants_url=f"{receiver.url}/rpc/grants")}
grants_headers = {{ apikey = "public-key" }}
""")


def staff(gate, **claims):
    return Caller(gate.url, token(**claims))


def test_grants_in_a_claim_hold_on_their_scope_alone(gate):
    request = gate.agent.propose("cancel", {}, key=unique(), scope="clinic/north/chat/42", permission="cancel")
    without = [
        ["approve@clinic/south", "cancel@clinic/south"],
        ["approve@clinic/nor", "cancel@clinic/nor"],
        ["approve@clinic/north"],
        ["cancel@clinic/north"],
        "approve cancel",
        {"approve": True, "cancel": True},
        None,
    ]
    for grants in without:
        staff(gate, grants=grants).approve(request, refused="not_found")
        assert staff(gate, grants=grants).list(key=request["key"]) == []
    staff(gate, grants=[], user_metadata={"grants": ["approve", "cancel"]}).approve(request, refused="not_found")
    staff(gate, grants=["audit"]).approve(request, refused="forbidden")

    north = staff(gate, grants=[7, "not a grant", "approve@clinic/north", "cancel@clinic"])
    assert [item["id"] for item in north.list(key=request["key"])] == [request["id"]]
    assert north.approve(request)["state"] == "approved"


def test_a_claims_name_may_hold_dots(gate):
    person = staff(gate, iss=NAMESPACED, grants=[], **{"https://example.com/grants": ["approve"]})
    assert person.approve(propose(gate.agent))["state"] == "approved"


def test_a_token_does_not_borrow_the_grants_of_a_listed_person(gate):
    staff(gate, email=gate.reviewer.email, grants=[]).approve(propose(gate.agent), refused="not_found")


@pytest.mark.both_databases
def test_a_person_counts_once_however_they_sign_in(gate):
    request = gate.agent.propose("pair", {}, key=unique())
    staff(gate, sub="one", email=gate.reviewer.email).approve(request)
    staff(gate, sub="one", email="renamed@example.com").approve(request)
    assert gate.reviewer.approve(request)["approvals"] == {"needed": 2, "given": 1}
    assert staff(gate, sub="two", email=None).approve(request)["state"] == "approved"
    assert [decision["person"] for decision in gate.agent.read(request)["decisions"]] == [gate.reviewer.email, "two"]


def test_self_approval_is_refused_and_so_is_whoever_cannot_be_told_apart(gate):
    request = gate.agent.propose("not_own", {}, key=unique(), requested_by="asker@example.com")
    staff(gate, email="ASKER@example.com").approve(request, refused="forbidden")
    staff(gate, email=None).approve(request, refused="forbidden")
    for no in [False, "false", "False", "0", 0, ""]:
        staff(gate, email_verified=no).approve(request, refused="forbidden")
    assert staff(gate, email_verified="true").approve(request)["state"] == "approved"


def test_grants_url_is_asked_afresh_with_the_persons_own_token(gate, receiver):
    person, request = staff(gate, iss=LIVE), propose(gate.agent)
    receiver.script("/rpc/grants", Answer(body=["approve"]))
    assert "approve" in person.read(request)["can"]
    asked = receiver.received("/rpc/grants")[-1]
    assert (asked.method, asked.headers["apikey"]) == ("GET", "public-key")
    assert asked.headers["Authorization"] == f"Bearer {person.token}"

    receiver.script("/rpc/grants", Answer(body=[]))
    person.approve(request, refused="not_found")
    assert gate.agent.events(request)[-1]["type"] == "decision_refused"
    receiver.script("/rpc/grants", Answer(body=["approve"]))
    assert person.approve(request)["state"] == "approved"


def test_grants_url_is_not_asked_about_a_token_that_is_not_believed(gate, receiver):
    asked = len(receiver.received("/rpc/grants"))
    for change in ({"key": SECRET[::-1]}, {"role": "service_role"}):
        staff(gate, iss=LIVE, **change).get("/v1/requests", refused="unauthenticated")
    assert len(receiver.received("/rpc/grants")) == asked


def test_no_answer_from_grants_url_means_no(gate, receiver):
    person, request, silence = staff(gate, iss=LIVE), propose(gate.agent), threading.Event()
    receiver.script(elsewhere := unique("/elsewhere/"), Answer(body=["approve"]))
    answers = [
        (Answer(401, ["approve"]), "unauthenticated"),
        (Answer(403, ["approve"]), "unauthenticated"),
        (Answer(500, ["approve"]), "unavailable"),
        (Answer(302, ["approve"], {"Location": receiver.url + elsewhere}), "unavailable"),
        (Answer(body={"grants": ["approve"]}), "unavailable"),
        (Answer(body="approve"), "unavailable"),
        (Answer(204), "unavailable"),
        (CUT, "unavailable"),
        (Answer(body=["approve"], after=silence), "unavailable"),
    ]
    receiver.script("/rpc/grants", Answer(body=["approve"]))
    person.read(request)
    for answer, code in answers:
        receiver.script("/rpc/grants", answer)
        person.approve(request, refused=code)
    silence.set()
    assert gate.agent.state(request) == "pending"
    assert receiver.received(elsewhere) == []
