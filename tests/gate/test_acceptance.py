"""What the body of an answer makes of a request, by default and under `accepted_when`."""

import pytest

from harness.gate import visto
from harness.mcp import Client, text_of
from harness.names import unique
from harness.offers import http_destination
from harness.receiver import Answer
from harness.waiting import eventually

SETTINGS = {
    "usual": "",
    "deduplicating": 'dedupes_for = "1h"',
    "by_body": "accepted_when = \"body.state == 'done'\"",
    "by_flag": 'accepted_when = "body.done"',
    "by_absence": 'accepted_when = "not body.problem"',
    "by_status": 'accepted_when = "status in [200, 404]"',
    "by_both": 'accepted_when = "status == 200 or body.code == 7"',
}
BROKEN = Answer(body='{"ok": tr', headers={"Content-Length": 100, "Connection": "close"})
TOO_LONG = Answer(body={"padding": "a" * (4 << 20), "ok": False})
OOPS = [{"message": "No."}]

SENT = [
    {"ok": True, "error": None},
    {"success": True, "errors": [], "data": {"status": "failed"}},
    *({"error": nothing} for nothing in [None, False, 0, "", {}, [], "none"]),
    {"ErrorCode": 0, "Message": "OK"},
    {"data": {}, "error": {"code": "ok", "log_id": "a1"}},
    {"id": 7, "status": "rejected"},
    {"id": 7, "code": 404, "accepted": False},
    Answer(201, {"id": 7, "status": "failed"}),
    {"data": {"orderCreate": {"order": {"id": "1"}, "userErrors": []}}, "errors": []},
    {"data": {"job": {"id": 1, "status": "failed"}}},
    {"jsonrpc": "2.0", "id": 1, "result": None},
    {"errors": False, "items": [{"index": {"status": 201}}]},
    Answer(207, {"results": [{"status": 200}, {"status": 201}]}),
    [],
    "",
    204,
    Answer(body="\n", headers={"Content-Type": "application/json"}),
    "[OK] queued",
    "error",
    Answer(body="a" * (5 << 20)),
]
FAILED = [
    {"ok": False, "error": "no_such_room"},
    '\ufeff {"ok":false}',
    {"Success": "false", "data": {"email": "is taken"}},
    {"status": "error", "message": "No."},
    {"code": 200, "status": "failed"},
    {"statusCode": 422, "message": "No."},
    {"error": {"code": 0, "message": "No."}},
    {"errcode": 40001, "errmsg": "No."},
    {"errors": OOPS},
    {"data": None, "errors": OOPS},
    {"data": {"orderCreate": None}, "errors": [{"message": "No.", "path": ["orderCreate"]}]},
    {"data": {"orderCreate": {"order": None, "userErrors": OOPS}}},
    {"jsonrpc": "2.0", "id": 1, "error": {"code": -32602, "message": "No."}},
    [{"success": False, "errors": OOPS}, {"success": False, "errors": OOPS}],
    {"padding": "a" * 100_000, "ok": False},
]
UNKNOWN = [
    "false",
    {"ok": True, "errors": OOPS},
    {"data": {"a": {"id": "1"}, "b": None}, "errors": OOPS},
    {"data": None, "errors": [{"message": "No.", "path": ["orderCreate", "order", "total"]}]},
    {"data": {"a": {"order": {"id": "1"}, "userErrors": []}, "b": {"order": None, "userErrors": OOPS}}},
    {"data": {"issueCreate": {"success": False}}},
    {"id": 7, "status": "failed"},
    {"id": 7, "error": "No."},
    {"ok": False, "error": "fatal_error"},
    {"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "No."}},
    [{"ok": True}, {"ok": False}],
    '{"ok": true}\n{"ok": false}\n',
    {"success": False, "created": 2},
    {"success": 2, "failure": 1},
    {"errors": True, "items": [{"index": {"status": 201}}, {"index": {"status": 400}}]},
    {"responses": [{"id": "1", "status": 200}, {"id": "2", "status": 404}]},
    Answer(201, {"ok": False}),
    Answer(207, "<multistatus/>"),
    '{"ok": false, "ok": true}',
    BROKEN,
    TOO_LONG,
]


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(
        "".join(
            http_destination(name, receiver.url, settings)
            + f'[actions.{name}]\npermission = "approve"\nsend = {{ via = "{name}", path = "/{{{{ order }}}}" }}\n'
            + 'rules = [{ when = "true", then = "approve" }]\n'
            for name, settings in SETTINGS.items()
        )
    )


@pytest.fixture
def ending(gate, receiver):
    """The state and the number of attempts that these answers lead to."""

    def ending(action, *answers, **content):
        order = unique("order-")
        receiver.script(order, *(one if isinstance(one, Answer | int) else Answer(body=one) for one in answers))
        request = gate.agent.read(gate.agent.propose(action, {"order": order, **content}), wait=30)
        request = eventually(lambda: (now := gate.agent.read(request))["state"] not in ("approved", "sending") and now)
        assert (request["delivery"]["error"] is None) == (request["state"] == "sent")
        return request["state"], len(receiver.received(order))

    return ending


@pytest.mark.parametrize(("state", "answers"), [("sent", SENT), ("failed", FAILED), ("unknown", UNKNOWN)])
def test_a_2xx_is_judged_by_its_body(ending, state, answers):
    endings = [(str(answer)[:150], ending("usual", answer)) for answer in answers]
    assert [one for one in endings if one[1] != (state, 1)] == []


def test_an_echo_of_the_message_is_never_a_refusal(ending):
    assert ending("usual", {"id": 7, "status": "failed", "error": "No."}, status="failed", error="No.") == ("sent", 1)
    assert ending("usual", {"status": "error"}, status="error") == ("unknown", 1)
    assert ending("usual", {"status": "error", "error": "No."}, status="error") == ("failed", 1)


def test_a_receiver_that_deduplicates_is_asked_again_only_for_an_answer_that_broke_off(ending):
    assert ending("deduplicating", BROKEN, {"ok": True}) == ("sent", 2)
    assert ending("deduplicating", [{"ok": True}, {"ok": False}], 200) == ("unknown", 1)
    assert ending("deduplicating", 500, {"ok": False}) == ("unknown", 2)


def test_accepted_when_replaces_the_default(ending):
    cases = [
        ("by_body", {"state": "done", "ok": False}, "sent"),
        ("by_body", {"state": "stuck", "ok": True}, "failed"),
        ("by_body", {"state": 1}, "unknown"),
        ("by_body", {}, "unknown"),
        ("by_body", BROKEN, "unknown"),
        ("by_body", Answer(400, {"state": "done"}), "failed"),
        ("by_flag", {"done": False}, "failed"),
        ("by_flag", {"done": "false"}, "unknown"),
        ("by_flag", "<html>", "unknown"),
        ("by_absence", 204, "sent"),
        ("by_absence", 502, "unknown"),
        ("by_status", BROKEN, "sent"),
        ("by_status", TOO_LONG, "sent"),
        ("by_status", 404, "sent"),
        ("by_status", 202, "failed"),
        ("by_status", 500, "unknown"),
        ("by_both", Answer(409, {"code": 7}), "sent"),
        ("by_both", Answer(409, {"code": 8}), "failed"),
        ("by_both", Answer(409, {}), "unknown"),
    ]
    assert [ending(action, answer) for action, answer, _ in cases] == [(state, 1) for *_, state in cases]
    assert ending("by_both", 429, 200) == ("sent", 2)


def test_a_model_is_told_of_the_refusal(gate, receiver):
    order, client = unique("order-"), Client(gate.agent)
    receiver.script(order, Answer(body={"ok": False, "error": "no_such_room"}))
    said = text_of(client.outcome(client.call("usual", order=order)["structuredContent"]))
    assert ("it failed" in said, "no_such_room" in said, "carried out" in said) == (True, True, False)


def test_a_mistake_in_accepted_when_stops_the_start(tmp_path):
    mistakes = [
        ("http", "body.ok ==", "does not parse"),
        ("http", "response.ok", "one of: status, body"),
        ("http", "status == '200'", "compares"),
        ("http", "true", "must read"),
        ("mcp", "body.ok", "does not go with"),
    ]
    for kind, condition, said in mistakes:
        config = f'[destinations.a]\ntype = "{kind}"\nurl = "http://127.0.0.1"\naccepted_when = "{condition}"'
        (tmp_path / "visto.toml").write_text(config)
        error = visto("check", cwd=tmp_path, fails=True).stderr
        assert ("visto.toml:4" in error, said in error) == (True, True), error
