"""The proxy under a `public_url` with a path."""

from harness.api import http
from harness.receiver import Answer
from proxy.support import Sdk, problem_of, set_up

PREFIX = "/tools/visto"


def test_its_links_and_its_errors_are_the_same_there(new_gate, receiver):
    gate = new_gate(set_up(receiver), start=False)
    gate.url += PREFIX
    gate.server = f'public_url = "{gate.url}"'
    sdk, stripped = Sdk(gate.configure().start()), Sdk(gate)
    # As behind a load balancer that strips the path.
    stripped.base = sdk.base.replace(PREFIX, "")
    moved = {"Location": "/base/v1/moved", "Link": f'<{receiver.url}/base/v1/next>; rel="next"'}
    links = (f"{sdk.base}/v1/moved", f'<{sdk.base}/v1/next>; rel="next"')

    for caller in [sdk, stripped]:
        receiver.script(caller.id, Answer(201, headers=moved))
        waiting = problem_of(caller(), 409)
        assert waiting["url"] == f"{gate.url}/requests/{waiting['request']}"
        for answer in [caller("GET", "/v1/charges/{}"), caller.approved()]:
            assert (answer.status_code, (answer.headers["Location"], answer.headers["Link"])) == (201, links)
        assert [sent.path.split("?")[0] for sent in receiver.received(caller.id)] == [
            f"/base/v1/{kind}/{caller.id}" for kind in ["charges", "things"]
        ]
        problem_of(http.get(f"{caller.base}/v1/charges/1"), 401)
        problem_of(caller(path="/v1/things/{}?_method=DELETE"), 400)
    problem_of(Sdk(gate, destination="nowhere")(), 404)

    receiver.script(sdk.id, Answer(302, headers={"Location": "//files.example.com/a"}))
    assert sdk("GET", "/v1/charges/{}").headers["Location"] == "http://files.example.com/a"
