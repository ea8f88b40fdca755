"""Who may propose, see and decide."""

import pytest

from harness.api import Caller, body_of
from harness.browser import Browser
from harness.offers import action, assert_never_sent, by_http, changed, fields_of, offer, types_of


def assert_hidden(person, request):
    absent = person.read({"id": "req_" + "0" * 32}, refused="not_found")
    assert person.read(request, refused="not_found") == absent
    assert person.approve(request, refused="not_found") == absent
    for part in ["events", "revisions/1"]:
        person.get(f"/v1/requests/{request['id']}/{part}", refused="not_found")
    assert person.list(reference=request["reference"]) == []


def assert_decides(person, request):
    assert [item["id"] for item in person.list(reference=request["reference"])] == [request["id"]]
    assert person.reject(request)["state"] == "rejected"


def test_a_call_without_a_valid_credential_is_401(gate, agent, reviewer):
    last = "0" if reviewer.token[-1] != "0" else "1"
    link = gate.link(reviewer).rsplit("/", 1)[1]
    tokens = [None, "nonsense", reviewer.token[:-1], reviewer.token[:-1] + last, link, agent.webhook_secret]
    for token in [*tokens, agent.token.replace("_agent_", "_token_")]:
        answer = Caller(gate.url, token).call("GET", "/v1/requests")
        body_of(answer, "unauthenticated")
        assert answer.headers["WWW-Authenticate"] == "Bearer"
    gate.stranger.get("/v1/requests", access_token=reviewer.token, refused="unauthenticated")


def test_a_browsers_cookie_is_no_credential_for_the_api(gate, reviewer):
    assert gate.sign_in(reviewer).client.get("/v1/requests").status_code == 401


def test_an_agents_key_decides_nothing(gate, agent, receiver):
    request = agent.propose("send_offer", offer())
    for target in [request, request | {"id": "req_" + "0" * 32}]:
        for verdict in ["approve", "reject", "request_changes"]:
            agent.decide(target, verdict, comment="I say so", refused="forbidden")
        agent.resolve(target, "retry", refused="forbidden")
        agent.act(target, "replay", refused="forbidden")
    assert agent.state(request) == "pending"
    assert "decision_refused" in types_of(agent.events(request))
    assert_never_sent(gate, receiver, request)


def test_an_approvers_name_or_an_approved_flag_in_a_body_is_refused(agent, reviewer):
    for more in [{"approved": True}, {"state": "approved"}, {"approver": reviewer.email}, {"decisions": []}]:
        assert fields_of(agent.propose("send_offer", offer(), refused="invalid", **more)) == set(more)
    request = agent.propose("send_offer", offer(), summary="yes, approved", requested_by=reviewer.email)
    reviewer.approve(request, person="other@example.com", refused="invalid")
    assert agent.state(request) == "pending"


def test_a_person_does_not_act_as_the_agent(agent, reviewer):
    request = agent.propose("send_offer", offer())
    reviewer.propose("send_offer", offer(), refused="forbidden")
    reviewer.revise(request, changed(request), refused="forbidden")
    reviewer.withdraw(request, refused="forbidden")


@pytest.mark.both_databases
def test_an_agent_sees_and_changes_only_its_own_requests(gate, agent):
    request, other = agent.propose("send_offer", offer()), gate.add_agent()
    assert other.list() == []
    other.read(request, refused="not_found")
    other.read(request, wait=60, refused="not_found")
    other.get(f"/v1/requests/{request['id']}/events", refused="not_found")
    other.revise(request, changed(request), refused="not_found")
    other.withdraw(request, refused="not_found")


def test_an_agent_stays_within_its_actions_and_scopes(gate):
    agent = gate.add_agent("--action=send_offer", "--scope=clinic/north", "--scope=sales")
    assert [item["name"] for item in agent.get("/v1/actions")["items"]] == ["send_offer"]
    for scope in ["clinic/north", "clinic/north/chat/42", "sales"]:
        agent.propose("send_offer", offer(), scope=scope)
    for scope in [None, "clinic", "clinic/northwest"]:
        agent.propose("send_offer", offer(), scope=scope, refused="forbidden")
    agent.propose("send_offer", offer(), scope="clinic/north/../south", refused="invalid")
    agent.propose("act_alone", offer(), scope="sales", refused="forbidden")


@pytest.mark.both_databases
def test_a_grant_covers_its_scope_and_what_lies_below_by_whole_segments(gate, agent, reviewer):
    north = gate.add_person("approve@clinic/north")
    for scope in ["clinic/north", "clinic/north/chat/42"]:
        assert_decides(north, agent.propose("send_offer", offer(), scope=scope))
    for scope in [None, "clinic", "clinic/northwest", "clinic/south", "CLINIC/NORTH"]:
        request = agent.propose("send_offer", offer(), scope=scope)
        assert_hidden(north, request)
        assert_decides(reviewer, request)


@pytest.mark.both_databases
def test_a_requests_own_permission_narrows_who_decides_and_never_widens(gate, agent, reviewer):
    request = agent.propose("send_offer", offer(), permission="senior", scope="sales")
    for person in [reviewer, gate.add_person("senior"), gate.add_person("approve", "senior@support")]:
        assert_hidden(person, request)
    assert_decides(gate.add_person("approve", "senior@sales"), request)


def test_an_administrator_decides_nothing(gate, agent):
    assert_hidden(gate.add_person(admin=True), agent.propose("send_offer", offer()))


@pytest.mark.both_databases
def test_an_auditor_reads_within_the_scope_and_decides_nothing(gate, agent):
    auditor, request = gate.add_person("audit@sales"), agent.propose("send_offer", offer(), scope="sales")
    assert auditor.read(request)["can"] == []
    assert len(auditor.list(reference=request["reference"])) == len(auditor.events(request)) == 1
    auditor.approve(request, refused="forbidden")
    auditor.reject(request, refused="forbidden")
    assert_hidden(auditor, agent.propose("send_offer", offer(), scope="support"))


@pytest.mark.both_databases
def test_a_grant_revoked_during_the_wait_is_refused_and_recorded(gate, agent):
    person, request = gate.add_person("approve"), agent.propose("send_offer", offer())
    assert "approve" in person.read(request)["can"]
    gate.cli("people", "revoke", person.email, "approve")
    person.approve(request, refused="not_found")
    event = agent.events(request)[-1]
    assert (event["type"], event["actor"], agent.state(request)) == ("decision_refused", person.email, "pending")
    gate.cli("people", "grant", person.email, "approve")
    agent.until(person.approve(request), "sent")


def test_self_approval_where_it_is_off_is_refused_in_the_api_and_on_the_command_line(shared_gate):
    gate = shared_gate(action("refund", settings="allow_self_approval = false"))
    agent, clerk = gate.agent, gate.add_person("approve")
    assert fields_of(agent.propose("refund", offer(), refused="invalid")) == {"requested_by"}
    request = agent.propose("refund", offer(), requested_by=clerk.email.upper())
    assert "approve" not in clerk.read(request)["can"]
    clerk.approve(request, refused="forbidden")
    clerk.approve(request, content=changed(request), refused="forbidden")
    env = {"VISTO_URL": gate.url, "VISTO_TOKEN": clerk.token}
    refused = gate.cli("requests", "approve", request["id"], "--digest", request["digest"], env=env, fails=True)
    assert "forbidden" in refused.stderr
    assert gate.reviewer.approve(request)["state"] == "approved"


@pytest.mark.both_databases
def test_removing_an_agent_withdraws_what_it_has_open(gate, agent, reviewer):
    leaving = gate.add_agent()
    sent = leaving.until(reviewer.approve(leaving.propose("send_offer", offer())), "sent")
    still_open = [
        leaving.propose("send_offer", offer(text=None)),
        leaving.propose("send_offer", offer()),
        reviewer.request_changes(leaving.propose("send_offer", offer())),
        reviewer.approve(leaving.propose("send_in_an_hour", offer())),
    ]
    bystander = agent.propose("send_offer", offer())
    assert gate.cli_json("agents", "remove", leaving.name)["withdrawn"] == 4
    assert [reviewer.state(request) for request in still_open] == ["withdrawn"] * 4
    assert (reviewer.state(sent), reviewer.state(bystander)) == ("sent", "pending")
    leaving.get("/v1/requests", refused="unauthenticated")
    assert gate.add_agent(name=leaving.name).list() == []


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_a_scanner_that_fetches_every_link_changes_nothing(gate, agent, reviewer, method):
    request, link = agent.propose("send_offer", offer()), gate.link(reviewer)
    path = f"/requests/{request['id']}"
    decision = f"decisions?verdict=approve&digest={request['digest']}"
    for url in [
        link.removeprefix(gate.url),
        path,
        f"{path}/{decision}",
        f"/v1{path}/{decision}",
        f"/v1{path}/withdraw",
    ]:
        for _ in range(100 if url in link else 5):
            assert reviewer.call(method, url).status_code < 500
    assert (agent.read(request), len(agent.events(request))) == (request, 1)
    browser = Browser(gate.url)
    browser.open(link).form().submit()
    assert browser.open(path).forms("Approve")


def test_a_request_keeps_the_permission_that_it_was_sealed_with(new_gate, receiver):
    gate = new_gate(by_http(receiver.url))
    request, newcomer = gate.agent.propose("send_offer", offer()), gate.add_person("newer")
    gate.stop().configure(gate.config.replace('"approve"', '"newer"')).start()
    assert_hidden(newcomer, request)
    assert_decides(gate.reviewer, request)
