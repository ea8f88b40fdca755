"""What passes through, with whose credential, and all that must not."""

import base64

from harness.api import http
from harness.names import unique
from harness.receiver import CUT, Answer
from harness.tenants import put
from proxy.support import SECRET, Sdk, problem_of

CHARGE = "/v1/charges/{}"


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


def test_a_listed_call_is_forwarded_and_recorded_without_its_path(gate, receiver):
    sdk = Sdk(gate, gate.add_agent())
    inside = f"{receiver.url}/base/v1/charges/{sdk.id}?account=acct_1&page=2"
    links = f'<{inside}>; rel="next", <{receiver.url}/outside>; rel="up", <https://docs.example.com>; rel="help"'
    # The secret falls across the pieces in which a long answer arrives.
    body = f"Bearer {SECRET} ".encode() * 40_000
    receiver.script(sdk.id, Answer(404, body, {"Link": links, "Location": "/base/v1/moved", "Echo": SECRET}), CUT)

    answer = sdk("GET", CHARGE + "?expand[]=customer", headers={"Api-Version": "7", "Cookie": "a=b"})
    assert (answer.status_code, len(answer.content), set(answer.text)) == (404, len(body), {"*", " "})
    assert answer.headers["Link"] == (
        f'<{sdk.base}/v1/charges/{sdk.id}?page=2>; rel="next", <https://docs.example.com>; rel="help"'
    )
    assert (answer.headers["Location"], set(answer.headers["Echo"])) == (f"{sdk.base}/v1/moved", {"*"})
    assert answer.headers["Content-Security-Policy"].startswith("sandbox")
    [sent] = receiver.received(sdk.id)
    assert sent.path == f"/base/v1/charges/{sdk.id}?account=acct_1&expand[]=customer"
    assert (sent.headers["Authorization"], sent.headers["Api-Version"]) == (f"Bearer {SECRET}", "7")
    assert sent.headers["Cookie"] is None

    assert problem_of(sdk("POST", "/v1/search/{}", key="mine", json={"q": 1}), 502)["code"] == "no_answer"
    assert (receiver.received(sdk.id)[1].json, receiver.received(sdk.id)[1].key) == ({"q": 1}, "mine")
    assert sdk.agent.list() == []
    calls = gate.add_person(admin=True).get("/v1/calls")["items"]
    own = [call["tool"] for call in calls if call["agent"] == sdk.agent.name]
    assert own == ["api POST /v1/search/*", "api GET /v1/charges/*"]


def test_the_key_is_taken_in_the_usual_places_and_never_goes_on(gate, sdk, receiver):
    key, url = gate.agent.token, sdk.base + CHARGE.format(sdk.id)
    values = [f"bearer {key}", f"token {key}", f'Token token="{key}"', key, basic(f"{key}:"), basic(f"api:{key}")]
    ways = [{"headers": {"Authorization": value}} for value in values]
    ways += [{"headers": {name: key}} for name in ["X-Api-Key", "api-key", "PRIVATE-TOKEN"]]
    ways += [{"params": {"key": key, "page": 2}}]
    assert [http.get(url, **way).status_code for way in ways] == [200] * len(ways)

    for stranger in ["", "sk_test_1", key[:-1] + ("0" if key[-1] != "0" else "1"), gate.reviewer.token]:
        problem_of(http.get(url, headers={"X-Api-Key": stranger}), 401)
    problem_of(sdk("GET", CHARGE + f"/{key}"), 400)
    problem_of(sdk(data={"token": key}), 400)
    request = sdk.request_of(sdk.approved("POST", f"/v1/things/{{}}?api_key={key}", headers={"X-Api-Key": key}))
    seen = [(sent.path, sent.headers.items(), sent.body) for sent in receiver.received(sdk.id)]
    assert len(seen) == len(ways) + 1
    assert key not in f"{seen} {request} {gate.log}"


def test_no_spelling_of_a_call_gets_past_the_gate(sdk, receiver):
    for method, path, action, matched in [
        ("POST", CHARGE, "api", CHARGE),
        ("HEAD", CHARGE, "api", CHARGE),
        ("OPTIONS", CHARGE, "api", CHARGE),
        ("GET", "/v1/charges/../payouts/{}", "api", "/v1/payouts/{}"),
        ("GET", "/v1/charges/%2e%2E//balance/./{}", "api", "/v1/balance/{}"),
        ("GET", "/v1/charges/{}%2fa", "api", "/v1/charges/{}%2Fa"),
        ("GET", "/v1/charges/{}\\b", "api", "/v1/charges/{}%5Cb"),
        ("GET", "/v1/charges/{}/%73ecret/", "secrets", "/v1/charges/{}/secret/"),
        ("GET", "/v1/charges/{}/Secret", "secrets", "/v1/charges/{}/Secret"),
        ("GET", "/v1/charges/{}%252Fsecret", "secrets", "/v1/charges/{}%252Fsecret"),
    ]:
        status, headers = sdk.as_written(method, path)
        assert status == 409, path
        request = sdk.agent.get(f"/v1/requests/{headers['Visto-Request']}")
        assert (request["action"], request["message"]["path"]) == (action, matched.format(sdk.id))
    tails = ["/..%2F..%2Fpayouts", "/..%5Cx", "/..;/x", "/%252e%252e/x", "/../../../../x", "%00", "%zz"]
    for tail in [*tails, "?_method=DELETE", "?account=acct_2"]:
        assert sdk.as_written("GET", CHARGE + tail)[0] == 400, tail
    problem_of(sdk("POST", "/v1/search/{}", data={"_method": "DELETE"}), 400)
    assert receiver.received(sdk.id) == []

    tricks = {"Host": "other.example", "X-HTTP-Method-Override": "DELETE", "X-Original-URL": "/v1/payouts"}
    assert sdk.as_written("GET", "/v1/payouts/../charges/{}", tricks)[0] == 200
    [sent] = receiver.received(sdk.id)
    assert (sent.method, sent.path) == ("GET", f"/base/v1/charges/{sdk.id}?account=acct_1")
    assert [sent.headers[name] for name in tricks] == [f"127.0.0.1:{receiver.port}", None, None]


def test_a_header_that_names_an_account_or_a_condition_is_never_dropped(sdk, receiver):
    for method, header in [("GET", "Stripe-Account"), ("POST", "Stripe-Context"), ("PUT", "If-None-Match")]:
        assert header in problem_of(sdk(method, CHARGE, headers={header.lower(): "1"}), 400)["message"]
    assert receiver.received(sdk.id) == []

    assert sdk("GET", CHARGE, headers={"If-Match": "1", "If-None-Match": "2"}).status_code == 200
    [sent] = receiver.received(sdk.id)
    assert (sent.headers["If-Match"], sent.headers["If-None-Match"]) == ("1", None)


def test_an_agents_limits_and_a_pause_hold(gate, receiver):
    narrow, refund = Sdk(gate, gate.add_agent("--action=refund")), ("POST", CHARGE + "/refund")
    narrow.waiting(*refund, data={"amount": 50})
    for call in [("GET", CHARGE), ()]:
        assert problem_of(narrow(*call), 403)["code"] == "forbidden"
    problem_of(Sdk(gate, destination="refund")(), 404)

    sdk, admin = Sdk(gate, gate.add_agent()), gate.add_person("approve", admin=True)
    pause = admin.post("/v1/pauses", {"agent": sdk.agent.name, "reason": "Key leaked"})
    assert problem_of(sdk("GET", CHARGE), 409)["code"] == "paused"
    assert "Key leaked" in problem_of(sdk(*refund, data={"amount": 5}), 409)["message"]
    gate.kill().start()
    assert problem_of(sdk("GET", CHARGE), 409)["code"] == "paused"
    assert receiver.received(sdk.id) == []
    admin.post(f"/v1/pauses/{pause['id']}/resume", {})
    assert sdk.answered(*refund, data={"amount": 5}).status_code == 200


def test_each_tenants_calls_go_with_its_own_credential(gate, receiver):
    admin, scopes = gate.add_person(admin=True), [f"shop/{unique()}" for _ in range(2)]
    for scope in scopes:
        own = {"url": f"{receiver.url}/{scope}", "headers": {"Authorization": f"Bearer key-of-{scope}"}}
        put(admin, scope, {"destinations": {"own": own}})
    north, anywhere = Sdk(gate, gate.add_agent(f"--scope={scopes[0]}"), "own"), Sdk(gate, destination="own")
    south = {"headers": {"Visto-Scope": scopes[1]}}
    for sdk, scope, options in [(north, scopes[0], {}), (anywhere, scopes[1], south)]:
        assert sdk("GET", **options).status_code == 200
        assert sdk.request_of(sdk.approved(**options))["scope"] == scope
        seen = [(sent.path, sent.headers["Authorization"]) for sent in receiver.received(sdk.id)]
        assert seen == [(f"/{scope}/v1/things/{sdk.id}", f"Bearer key-of-{scope}")] * 2
    for method in ["GET", "POST"]:
        problem_of(north(method, **south), 403)
        problem_of(anywhere(method), 422)

    route = {"permission": "approve", "match": {"via": "own", "route": "POST /*"}}
    settings = {"destinations": {"own": own | {"hold": "1s"}}, "actions": {"mine": route}}
    flaws = put(admin, scopes[1], settings, refused="invalid")["errors"]
    assert {flaw["field"] for flaw in flaws} == {"destinations.own.hold", "actions.mine.match"}
