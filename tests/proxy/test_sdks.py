"""Official SDKs, given only another base URL and another key, against mocks of Stripe and GitHub."""

import io
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from harness.gate import environment
from harness.names import unique
from harness.receiver import Answer, Receiver
from harness.waiting import eventually

STRIPE_KEY, GITHUB_TOKEN = "sk_test_51Hx9QwErTy7", "ghp_16C7e42F292c6912E7710c8"


def as_stripe(call):
    if call.headers["Authorization"] != f"Bearer {STRIPE_KEY}":
        return Answer(401, {"error": {"type": "invalid_request_error", "message": "Invalid API Key provided"}})
    if call.method == "GET":
        return Answer(200, {"id": call.path.rsplit("/")[-1], "object": "charge", "amount": 9000})
    if call.path == "/v1/files":
        return Answer(200, {"id": "file_1", "object": "file"})
    form = dict(parse_qsl(call.body.decode()))
    if form["charge"] == "ch_refunded":
        error = {"type": "invalid_request_error", "code": "charge_already_refunded", "message": "Already refunded."}
        return Answer(400, {"error": error}, {"Stripe-Should-Retry": "false"})
    refund = {"id": unique("re_"), "object": "refund", "amount": int(form["amount"]), "status": "succeeded"}
    return Answer(200, refund, {"Request-Id": "req_stripe"})


def as_github(call):
    if call.headers["Authorization"] != f"Bearer {GITHUB_TOKEN}":
        return Answer(401, {"message": "Bad credentials"})
    if call.method == "POST":
        return Answer(201, {"number": 3, "title": call.json["title"], "state": "open"})
    if "page=2" in call.path:
        return Answer(200, [{"number": 2}])
    later = f"http://{call.headers['Host']}/repositories/42/issues?page=2"
    return Answer(200, [{"number": 1}], {"Link": f'<{later}>; rel="next", <{later}>; rel="last"'})


@pytest.fixture(scope="module")
def apis():
    with Receiver() as apis:
        apis.script("/v1/", as_stripe)
        apis.script("/repos", as_github)
        yield apis


@pytest.fixture
def gate(shared_gate, apis):
    return shared_gate(f"""
[destinations.stripe]
type = "http"
url = "{apis.url}"
headers = {{ Authorization = "Bearer {STRIPE_KEY}" }}
calls = {{ permission = "approve" }}
pass_through = ["GET /v1/charges/*"]
forward_headers = ["Stripe-Version"]
hold = "300ms"

[actions.refund]
permission = "approve"
match = {{ via = "stripe", route = "POST /v1/refunds" }}
rules = [{{ when = "amount < 2000", then = "approve" }}]

[destinations.github]
type = "http"
url = "{apis.url}"
headers = {{ Authorization = "Bearer {GITHUB_TOKEN}" }}
calls = {{ permission = "approve" }}
pass_through = ["GET /repos/acme/*", "GET /repositories/42/*"]
forward_headers = ["Accept"]
hold = "0s"
""")


def refunds_of(apis, charge):
    return [call for call in apis.received("/v1/refunds") if charge.encode() in call.body]


def send(gate, agent):
    """Approves the agent's one waiting request, and gives it once it has gone out."""
    [request] = eventually(lambda: agent.list(state="pending"))
    gate.reviewer.approve(request)
    return agent.until(request, "sent")


def test_stripe_for_python(gate, apis):
    # Imported here, since it is slow to load and every worker collects this module.
    import stripe

    agent, base = gate.add_agent(), f"{gate.url}/proxy/stripe"
    client = stripe.StripeClient(agent.token, base_addresses={"api": base, "files": base}, max_network_retries=0).v1
    assert client.charges.retrieve("ch_1").amount == 9000

    charge = unique("ch_")
    refund = {"charge": charge, "amount": 5000, "metadata": {"order": "A-7"}, "reverse_transfer": False}
    for _ in range(2):
        with pytest.raises(stripe.StripeError, match="Nothing has happened yet") as waiting:
            client.refunds.create(refund)
    request = send(gate, agent)
    assert (request["id"], request["content"]) == (waiting.value.headers["Visto-Request"], refund)
    made = client.refunds.create(refund)
    assert (made.amount, made.last_response.request_id) == (5000, "req_stripe")
    [sent] = refunds_of(apis, charge)
    assert sent.headers["Stripe-Version"] == stripe.api_version

    # The library's own retries wait for a person, and ask only once.
    patient = {"max_network_retries": 20}
    with ThreadPoolExecutor() as pool:
        second = pool.submit(client.refunds.create, refund, patient)
        send(gate, agent)
        assert second.result().id != made.id
    assert len(refunds_of(apis, charge)) == 2

    with pytest.raises(stripe.InvalidRequestError, match="Already refunded"):
        client.refunds.create({"charge": "ch_refunded", "amount": 100}, patient)

    def upload():
        return client.files.create({"purpose": "dispute_evidence", "file": io.BytesIO(b"%PDF\xff\x00")})

    with pytest.raises(stripe.StripeError, match="Nothing has happened yet"):
        upload()
    send(gate, agent)
    assert upload().id == "file_1"

    with pytest.raises(stripe.StripeError):
        client.customers.delete("cus_1")
    gate.reviewer.reject(agent.list(state="pending")[0], comment="Keep the customer")
    with pytest.raises(stripe.PermissionError, match="Keep the customer"):
        client.customers.delete("cus_1")


def test_stripe_and_octokit_for_node(gate, apis, stack):
    agent, script = gate.add_agent(), Path(__file__).parent / "peers/sdks.mjs"
    env, pipe = environment({"VISTO_URL": gate.url, "VISTO_TOKEN": agent.token}), subprocess.PIPE
    node = stack.enter_context(subprocess.Popen(["node", script], env=env, stdin=pipe, stdout=pipe, text=True))
    stack.callback(node.kill)

    def call(*line):
        print(json.dumps(line), file=node.stdin, flush=True)
        return json.loads(node.stdout.readline())

    assert call("charge", "ch_1")["value"]["amount"] == 9000
    assert call("misdirected")["status"] == 400
    assert call("issues")["value"] == [{"number": 1}, {"number": 2}]
    name = unique("ch_")
    for action, fields, made in [
        ("refund", {"charge": name, "amount": 5000, "metadata": {"order": "A-7"}}, {"amount": 5000}),
        ("open", {"title": name, "labels": ["bug"]}, {"title": name}),
    ]:
        for waiting in [call(action, name), call(action, name)]:
            assert waiting["status"] == 409
            assert waiting["message"].startswith("Nothing has happened yet")
        assert send(gate, agent)["content"] == fields
        assert made.items() <= call(action, name)["value"].items()
    assert len([sent for sent in apis.ledger if name.encode() in sent.body]) == 2
    assert agent.token not in str([sent.headers.items() for sent in apis.ledger])
