"""The API's description agrees with its real answers and with the copy in the docs."""

import json
import os
import re
from datetime import UTC, datetime, timedelta

import pytest
from jsonschema import Draft202012Validator

from flows import support as application
from flows.support import SECRET, identity
from harness import digits
from harness.api import Caller
from harness.gate import ROOT
from harness.hosted import Hosted
from harness.names import unique
from harness.offers import MAIL, action, by_http, changed, offer
from harness.passkeys import ON_LOCALHOST, Holder, by_name

COPY = ROOT / "docs/openapi.json"
ONE = "/v1/requests/{id}"


@pytest.fixture
def gate(shared_gate, receiver):
    config = (
        by_http(receiver.url)
        + '[destinations.mail]\ntype = "mailbox"\n'
        + action("send_mail", "mail", send=MAIL)
        + action("act_alone")
        + '[[actions.act_alone.rules]]\nwhen = "price > 1000"\nthen = "reject"\nreason = "Too much"\n'
        + action("restart", None, "allow_delegation = true\nstanding = { max = 1 }")
        + action("sign", None, "passkey = true")
        + '[actions.file]\npermission = "approve"\nfields.quote = { type = "file" }\n'
        + identity(secret=SECRET, grants_claim="app_metadata.grants", sign_in_url="https://app.example.com/visto")
    )
    return by_name(shared_gate(config, server=ON_LOCALHOST))


@pytest.fixture
def document(gate):
    return gate.stranger.call("GET", "/openapi.json").json()


def walk(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from walk(inner)


@pytest.mark.only("sqlite")
def test_the_copy_in_the_docs_is_current(document):
    if os.environ.get("UPDATE_OPENAPI") == "1":
        COPY.write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n")
    assert json.loads(COPY.read_text()) == document, "to write the copy again, run this test with UPDATE_OPENAPI=1"


def test_the_description_is_whole(document):
    assert document["openapi"].startswith("3.1")
    schemas = document["components"]["schemas"]
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    assert {part["$ref"].removeprefix("#/components/schemas/") for part in walk(document) if "$ref" in part} <= set(
        schemas
    )
    names = [operation["operationId"] for path in document["paths"].values() for operation in path.values()]
    assert sorted(names) == sorted(set(names))


def test_only_the_health_checks_need_no_credential(gate, document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            is_open = operation.get("security", document["security"]) in ([], [{}])
            assert is_open == (path in ("/healthz", "/readyz"))
            assert gate.stranger.call(method, path).status_code == (200 if is_open else 401), path


class Checker:
    """Makes calls, and holds each body and each answer to the description."""

    def __init__(self, document):
        self.document, self.succeeded = document, set()
        # An answer may hold nothing that is not described.
        for schema in document["components"]["schemas"].values():
            if "properties" in schema and schema is not document["components"]["schemas"].get("Event"):
                schema.setdefault("additionalProperties", False)

    def validate(self, value, described):
        Draft202012Validator(described["schema"] | {"components": self.document["components"]}).validate(value)

    def __call__(self, caller, method, path, of=None, body=None, status=200, **query):
        operation = self.document["paths"][path][method]
        answer = caller.call(method, path.format(**of or {}), body, params=query)
        assert answer.status_code == status, answer.text
        assert set(query) <= {parameter["name"] for parameter in operation.get("parameters", [])}
        if answer.is_success:
            self.succeeded.add((method, path))
            if isinstance(body, dict):
                self.validate(body, operation["requestBody"]["content"]["application/json"])
        described = operation["responses"][str(status) if answer.is_success else "default"]
        media_type = answer.headers.get("Content-Type", "").split(";")[0]
        if not media_type.endswith("json"):
            return answer.content
        self.validate(answer.json(), described["content"][media_type])
        return digits.loads(answer.text)


def test_real_calls_and_answers_of_every_route_fit_the_description(gate, agent, reviewer, document):
    check = Checker(document)

    def propose(action, content, **more):
        return check(agent, "post", "/v1/requests", None, {"action": action, "content": content, **more}, 201)

    def post(caller, request, route, status=200, **body):
        return check(caller, "post", f"{ONE}/{route}", request, body, status)

    for name in ["send_offer", "send_mail"]:
        draft = propose(name, offer(text=None), key=unique(), summary="Why", scope="sales", expires_in=600)
        request = post(agent, draft, "revisions", digest=draft["digest"], content=changed(draft), summary="Whole")
        post(reviewer, request, "decisions", 409, verdict="approve", digest=draft["digest"])
        edit = {"content": changed(request, text="Edited"), "comment": "Better"}
        post(reviewer, request, "decisions", verdict="approve", digest=request["digest"], **edit)
        check(agent, "get", ONE, request, wait=30)
        check(agent, "get", f"{ONE}/events", request)
        check(agent, "get", f"{ONE}/response", request)
        check(agent, "get", f"{ONE}/revisions/{{number}}", request | {"number": 3})

    assert propose("act_alone", offer(price=2000))["state"] == "rejected"
    request = propose(
        "act_alone", offer(), continuation={"thread": "chat-7", "branches": {"approved": "go"}, "data": [1]}
    )
    post(reviewer, request, "decisions", verdict="approve", digest=request["digest"])
    [item] = check(agent, "post", "/v1/continuations/claim", None, {"wait": 30, "max": 1, "lease": 60})["items"]
    lease = {"lease_token": item["lease_token"]}
    check(agent, "post", "/v1/continuations/{id}/extend", item, lease | {"lease": 60})
    check(agent, "post", "/v1/continuations/{id}/complete", item, lease | {"result": "continued", "messages": ["Hi"]})
    post(agent, request, "claim", digest=request["digest"], claim_id="mine", lease=60)
    post(agent, request, "result", claim_id="mine", result="unknown", response={"id": 7})
    post(reviewer, request, "resolve", resolution="sent", attempt=1, comment="It came")
    check(agent, "get", f"{ONE}/events", request)

    file = check(agent, "post", "/v1/files", None, b"{}", 201, name="quote.json")
    request = propose("file", {"quote": file["id"]})
    [download] = [path for path in document["paths"] if "/files/" in path]
    assert agent.call("GET", f"/v1/requests/{request['id']}/files/{file['id']}").content == b"{}"
    post(agent, request, "withdraw", reason="Not needed")
    post(agent, request, "withdraw", 422, colour="red")

    check(agent, "get", f"{ONE}/receipt", request)
    check(agent, "get", "/v1/receipt-key")
    check(gate.add_person("audit"), "get", "/v1/checkpoint")
    check(gate.add_person(admin=True), "post", "/v1/erasures", None, {"request": request["id"]})
    check(agent, "get", ONE, request)
    check(reviewer, "get", "/v1/requests", limit=3)
    check(reviewer, "get", "/v1/requests", state="sent", action="a", scope="a", thread="a", reference="a", key="a")
    check(gate.stranger, "get", "/v1/actions", status=401)
    for path in ["/v1/actions", "/healthz", "/readyz"]:
        check(agent, "get", path)

    naming = {"stand_in": gate.add_person().email, "ends_at": str(datetime.now(UTC).date() + timedelta(1))}
    delegation = check(reviewer, "post", "/v1/delegations", None, naming, 201)
    check(reviewer, "get", "/v1/delegations")
    check(reviewer, "post", "/v1/delegations/{id}/revoke", delegation, status=204)
    request = propose("restart", offer())
    post(reviewer, request, "decisions", verdict="approve", digest=request["digest"], standing={"for": 600, "max": 1})
    [standing] = check(reviewer, "get", "/v1/standing")["items"]
    check(reviewer, "get", "/v1/standing/{id}", standing)
    check(reviewer, "post", "/v1/standing/{id}/revoke", standing)

    admin, person, bot = gate.add_person(admin=True), {"email": f"{unique()}@example.com"}, {"name": unique("bot_")}
    check(admin, "post", "/v1/people", None, person | {"grants": ["approve"], "admin": False}, 201)
    check(admin, "post", "/v1/people/{email}", person, {"grant": ["audit"], "revoke": ["approve"], "admin_of": ["a"]})
    check(admin, "post", "/v1/agents", None, bot | {"actions": ["file"], "scopes": ["a"], "callbacks": []}, 201)
    check(admin, "post", "/v1/agents/{name}", bot, {"actions": [], "scopes": ["b"], "callbacks": []})
    token = check(admin, "post", "/v1/tokens", None, {"label": "Terminal", "expires_in": 60}, 201)
    tenant, settings = {"scope": "clinic/north"}, {"label": "North", "actions": {"ask": {"permission": "approve"}}}
    check(admin, "put", "/v1/tenants/{scope}", tenant, settings, 201)
    check(admin, "put", "/v1/tenants/{scope}", tenant, check(admin, "get", "/v1/tenants/{scope}", tenant))
    check(admin, "get", "/v1/tenants", limit=1)
    check(admin, "delete", "/v1/tenants/{scope}", tenant, None, 204)
    pause = check(admin, "post", "/v1/pauses", None, {"agent": bot["name"], "reason": "A leak."}, 201)
    check(admin, "get", "/v1/pauses")
    seen = check(admin, "get", "/v1/pauses/{id}", pause)["seen"]
    check(admin, "post", "/v1/pauses/{id}/resume", pause, {"reject_all": True, "seen": seen})
    holder, request = Holder(gate, gate.add_person("approve"), confirmed=False), propose("sign", offer())
    passkey = {"email": holder.email, "id": holder.key.id}
    check(admin, "post", "/v1/people/{email}/passkeys/{id}/confirm", passkey)
    holder.approve(request)
    check(agent, "get", ONE, request)
    check(admin, "post", "/v1/people/{email}/passkeys/{id}/remove", passkey)
    for path in ["/v1/people", "/v1/agents", "/v1/tokens", "/v1/journal"]:
        check(admin, "get", path)
    browser = gate.sign_in(admin)
    browser.client.follow_redirects = False
    Hosted(gate).connect(browser, agent)
    [client] = check(admin, "get", "/v1/clients")["items"]
    check(admin, "post", "/v1/clients/{id}/disconnect", client, status=204)
    check(admin, "get", "/v1/calls")
    for path in ["/v1/people/{email}/invitation", "/v1/agents/{name}/rotate"]:
        check(admin, "post", path, person | bot)
    for path in ["/v1/people/{email}/remove", "/v1/agents/{name}/remove", "/v1/tokens/{id}/revoke"]:
        check(admin, "post", path, person | bot | token, status=204)
    check(Caller(gate.url, application.token()), "post", "/v1/sign-in-links", None, {"next": "/"}, 201)

    every = {(method, path) for path, operations in document["paths"].items() for method in operations}
    # Two give no JSON, a replay needs 72 hours of failures first, and disconnecting needs a provider.
    # The proxy answers as its receiver does, and has tests of its own.
    untried = {
        ("post", "/proxy/{destination}/{path}"),
        ("post", f"{ONE}/replay"),
        ("post", "/v1/people/{email}/disconnect"),
    }
    # The tests of the webhook channel hold a relay's calls to the description.
    untried |= {("post", "/v1/relay/presses"), ("post", "/v1/relay/links")}
    assert every - check.succeeded == {("get", download), ("get", "/v1/watch"), *untried}


def test_no_route_takes_a_missing_body_that_the_description_requires(gate, document):
    admin, agent = gate.add_person("approve", admin=True), gate.add_agent()
    names = {"email": admin.email, "name": agent.name, "scope": "acme", "id": agent.propose("act_alone", offer())["id"]}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if "application/json" in operation.get("requestBody", {}).get("content", {}):
                for caller in (admin, agent) if operation["requestBody"].get("required") else ():
                    url = re.sub(r"{(\w+)}", lambda part: names.get(part[1], "none"), path)
                    assert caller.call(method, url).is_client_error, path
