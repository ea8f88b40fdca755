"""What people and rules read of a call is what the receiver gets."""

import pytest

from harness.receiver import Answer
from proxy.support import Sdk, problem_of

REFUND = "/v1/charges/{}/refund"
FORM, JSON = "application/x-www-form-urlencoded", "application/json"
PARTS = "multipart/form-data; boundary=B"


def typed(body, content_type, **headers):
    return {"content": body, "headers": {"Content-Type": content_type} | headers}


def part(name, value, more=""):
    return f'--B\r\nContent-Disposition: form-data; name="{name}"{more}\r\n\r\n{value}\r\n'


@pytest.mark.parametrize(
    ("body", "content_type", "fields"),
    [
        (b'{ "n":9007199254740993,\n"s":"\\u00e9" }', JSON, {"n": 9007199254740993, "s": "é"}),
        (b"[1, 2]", "application/vnd.api+json", {"body": [1, 2]}),
        (
            b"n=1000&zip=01234&on=true&m%5Ba%5D=x+y&i[0][n]=1&i[1][n]=2&e[]=a&e[]=b&t=1&t=2&big=1e9",
            f"{FORM}; charset=UTF-8",
            {"n": 1000, "zip": "01234", "on": True, "m": {"a": "x y"}, "i": [{"n": 1}, {"n": 2}]}
            | {"e": ["a", "b"], "t": [1, 2], "big": "1e9"},
        ),
        ((part("n", 5) + part("m[a]", "x\r\ny") + "--B--\r\n").encode(), PARTS, {"n": 5, "m": {"a": "x\r\ny"}}),
        (b"<refund/>", "text/xml", {"body": "<refund/>"}),
        (b'{"n": 1}', "text/plain", {"n": 1}),
    ],
)
def test_a_body_is_read_as_fields_and_sent_as_it_came(gate, sdk, receiver, body, content_type, fields):
    request = sdk.waiting("PATCH", **typed(body, content_type, **{"Api-Version": "7", "Other": "dropped"}))
    assert (request["content"], request["message"]["body"]) == (fields, body.decode())
    gate.reviewer.approve(request)
    [sent] = receiver.wait_for(sdk.id)
    assert (sent.method, sent.body, sent.headers["Content-Type"]) == ("PATCH", body, content_type)
    assert (sent.headers["Api-Version"], sent.headers["Other"]) == ("7", None)


def test_a_call_without_a_body_has_the_fields_of_its_query(sdk, receiver):
    path = "/v1/things/{}?prorate=false&at[day]=3"
    assert sdk.request_of(sdk.approved("DELETE", path))["content"] == {"prorate": False, "at": {"day": 3}}
    [sent] = receiver.received(sdk.id)
    assert sent.path == f"/base/v1/things/{sdk.id}?account=acct_1&prorate=false&at[day]=3"
    assert (sent.body, sent.headers["Content-Type"]) == (b"", None)


def test_an_upload_joins_under_any_boundary_and_its_reviewer_can_open_it(gate, sdk, receiver):
    content = bytes(range(256)) * 12_000
    upload = {"data": {"purpose": "evidence"}, "files": {"file": ("scan.pdf", content, "application/pdf")}}
    first = sdk(**upload)
    request = sdk.request_of(first)
    assert sdk.waiting(**upload)["id"] == request["id"]
    assert sdk.waiting(**upload | {"files": {"file": ("scan.pdf", b"other", "application/pdf")}})["id"] != request["id"]

    page = gate.sign_in(gate.reviewer).open(request["url"])
    link = page.html.find("a", string="scan.pdf")["href"]
    assert page.browser.client.get(gate.url + link).content == content
    gate.reviewer.approve(request)
    [sent] = receiver.wait_for(sdk.id)
    assert (sent.body, sent.headers["Content-Type"]) == (
        b"".join(first.request.stream),
        first.request.headers["Content-Type"],
    )


def test_the_page_shows_the_call_itself_beside_its_fields(gate, sdk):
    request = sdk.waiting(
        "POST", REFUND + "?to=a%40b.example%E2%80%AE", data={"amount": 50}, headers={"Api-Version": "7"}
    )
    assert request["title"] == f"Refund of {sdk.id}"
    page = gate.sign_in(gate.reviewer).open(request["url"])
    call, parameter, header = [line.get_text() for line in page.html.select(".call dd")]
    assert (call, header) == (f"POST /v1/charges/{sdk.id}/refund?to=a%40b.example%E2%80%AE", "Api-Version: 7")
    assert parameter.startswith("to = a@b.example")
    assert "U+202E" in parameter


def test_the_page_shows_json_a_form_and_multipart_as_fields(gate):
    browser, fields = gate.sign_in(gate.reviewer), {"amount": 50, "note": "<b>a & b</b>"}
    parts = "".join(part(name, value) for name, value in fields.items()) + "--B--"
    for call in [{"json": fields}, {"data": fields}, typed(parts, PARTS)]:
        page = browser.open(Sdk(gate).waiting(**call)["url"])
        shown = {row.dt.get_text(): row.dd.get_text().strip() for row in page.html.select(".card .facts > div")}
        assert shown == {"amount": "50", "note": "<b>a & b</b>"}, call


def test_a_call_that_lacks_a_value_for_its_title_still_reaches_a_person(sdk):
    whole, other = (sdk.waiting("POST", "/v1/transfers", data={name: sdk.id}) for name in ["account", "card"])
    assert (whole["title"], whole["reference"]) == (f"Transfer to {sdk.id}", f"account/{sdk.id}")
    assert (other["title"], other["reference"]) == ("transfer: POST /v1/transfers", None)


def test_a_rule_approves_what_is_plain_and_leaves_the_rest_to_a_person(gate, receiver):
    for plain in [{"data": {"amount": 5}}, {"json": {"amount": 5}}, typed(part("amount", 5) + "--B--", PARTS)]:
        assert Sdk(gate).answered("POST", REFUND, **plain).headers["Visto-State"] == "sent"
    assert Sdk(gate).answered("GET", "/v1/charges/{}/secret?limit=1", headers={"Api-Version": "7"}).status_code == 200

    sdk, small = Sdk(gate), {"data": {"amount": 5}}
    first = sdk.waiting("POST", REFUND, data={"amount": 50})
    gate.reviewer.approve(first, standing={"for": 3600})
    assert sdk.answered("POST", REFUND, data={"amount": 60}).status_code == 200
    # Neither the rule nor that standing approval covers these.
    doubtful = [
        (REFUND + "?amount=9999", small),
        (REFUND, {"json": {"amount": 5, "Amount": 9999}}),
        (REFUND, typed(b"amount=5&amount]=9999", FORM)),
        (REFUND, typed(b"amount=5&x=y;amount=9999", FORM)),
        (REFUND, typed(b'{"amount": 5}', "text/plain")),
        (REFUND, typed(b'{"amount": 5}', f"{JSON}; a=b, {FORM}")),
        ("/v1/charges/{}/REFUND", small),
        ("/v1/charges/{}/refund.json", small),
        ("/v1/charges/{}%2Frefund", small),
        ("/v1/charges;v=1/{}/refund", small),
    ]
    for path, call in doubtful:
        request = sdk.waiting("POST", path, **call)
        assert (request["action"], request["standing"]) == ("refund", None), path
        assert request["rules"][0]["note"].startswith("The rule did not approve"), path
    assert Sdk(gate).waiting("POST", REFUND + "?amount=5")["content"].keys() == {"charge"}
    gate.agent.until(first, "sent")
    assert len(receiver.received(sdk.id)) == 2


@pytest.mark.parametrize(
    ("call", "status"),
    [
        (typed(b'{"amount": 5, "amount": 9999}', JSON), 400),
        (typed(b'{"amount": 5} {"amount": 9999}', JSON), 400),
        (typed(b'{"amount": 5}', f"{JSON}; charset=utf-7"), 400),
        (typed(b'{"amount": 5}', JSON, **{"Content-Encoding": "gzip"}), 400),
        (typed(b'{"amount": 9999, "x": "&amount=5&"}', FORM), 400),
        (typed(b"amount=5&amount[a]=9999", FORM), 400),
        (typed(b"amount=%FF", FORM), 400),
        (typed(b"amount=5&_method=DELETE", FORM), 400),
        (typed("amount=9999\r\n" + part("amount", 5) + "--B--", PARTS), 400),
        (typed(part("amount", 5) + "--B--\r\n" + part("amount", 9999), PARTS), 400),
        (typed(part("x", 9999, '; name="amount"') + "--B--", PARTS), 400),
        (typed(part("amount", 5, "\r\nContent-Transfer-Encoding: base64") + "--B--", PARTS), 400),
        (typed(part("amount", 5) + "--B--", f"{PARTS}; boundary=C"), 400),
        ({"json": {"amount": 5, "charge": "another"}}, 422),
        (typed(b"a" + b"[a]" * 50 + b"=1", FORM), 413),
        (typed(b"a&" * 10_001, FORM), 413),
        (typed(b'"' + b"a" * (2 << 20) + b'"', JSON), 413),
        (typed(b"\0" * ((20 << 20) + 1), "application/pdf"), 413),
    ],
)
def test_a_body_that_cannot_be_shown_truly_is_refused(sdk, receiver, call, status):
    answer = sdk("POST", REFUND, **call)
    problem_of(answer, status)
    assert "Visto-Request" not in answer.headers
    assert receiver.received(sdk.id) == []


def test_declared_fields_and_facts_hold_and_a_changed_fact_keeps_the_bytes(gate, sdk, receiver):
    path, held = "/v1/charges/{}/capture", {"held": 1000}
    receiver.script(f"/facts/{sdk.id}", lambda _: Answer(200, held))
    for form, field in [({}, "amount"), ({"amount": "x"}, "amount"), ({"amount": 1, "fee": 1}, "fee")]:
        assert [flaw["field"] for flaw in problem_of(sdk("POST", path, data=form), 422)["errors"]] == [
            f"content.{field}"
        ]
    assert sdk.answered("POST", path, data={"amount": 100}).status_code == 200
    sdk.waiting("POST", path + "?fee=1", data={"amount": 100})

    form = {"amount": 900, "order": 7}
    request = sdk.waiting("POST", path, data=form)
    assert request["content"] == {"charge": sdk.id, "amount": 900, "order": "7"}
    held["held"] = 950
    gate.reviewer.approve(request)
    again = sdk.request_of(sdk.answered("POST", path, data=form))
    assert (again["id"], again["revision"], again["state"]) == (request["id"], 2, "pending")
    assert sdk.approved("POST", path, data=form).status_code == 200
    assert [sent.body for sent in receiver.received(f"{sdk.id}/capture")] == [b"amount=100", b"amount=900&order=7"]


def test_nobody_can_part_the_fields_from_the_bytes(gate, sdk):
    request, other = sdk.waiting("POST", REFUND, data={"amount": 50}), {"charge": sdk.id, "amount": 5}
    gate.agent.revise(request, other, refused="invalid")
    gate.reviewer.approve(request, content=other, refused="invalid")
    assert "/proxy/api" in gate.agent.propose("refund", other, refused="invalid")["detail"]
    assert gate.agent.get("/v1/actions")["items"] == []
