"""`visto check` and `visto rehearse` for a destination that takes calls."""

import json

import pytest

from harness.gate import visto

API = '[destinations.api]\ntype = "http"\nurl = "http://127.0.0.1:1"\nheaders = { Api-Key = "a-secret" }\n'
CALLS = API + 'calls = { permission = "approve" }\n'
ACTION = '[actions.refund]\npermission = "approve"\n'
MATCH = ACTION + 'match = { via = "api", route = "POST /charges/{charge}/refund" }\n'
RULE = 'rules = [{ when = "amount < 20", then = "approve" }]\n'


@pytest.mark.parametrize(
    ("config", "key"),
    [
        (API + 'pass_through = ["GET /a"]', "destinations.api.calls"),
        (CALLS + 'pass_through = ["/a"]', "destinations.api.pass_through"),
        (CALLS + 'pass_through = ["GET /a*"]', "destinations.api.pass_through"),
        (CALLS + 'forward_headers = ["X-HTTP-Method-Override"]', "destinations.api.forward_headers"),
        (CALLS + 'forward_headers = ["api-key"]', "destinations.api.forward_headers"),
        (CALLS + 'hold = "1h"', "destinations.api.hold"),
        (API + 'calls = { permission = "approve", standing = {} }', "destinations.api.calls.standing"),
        (API + 'calls = { permission = "approve", notify = ["x"] }', "destinations.api.calls.notify"),
        ('[destinations.api]\ntype = "mailbox"\ncalls = { permission = "approve" }', "destinations.api.calls"),
        (CALLS + '[actions.api]\npermission = "approve"', "actions.api"),
        (API + MATCH, "actions.refund.match.via"),
        (CALLS + MATCH + 'send = { via = "api" }', "actions.refund.send"),
        (CALLS + MATCH + 'fields.charge = { type = "string", editable = true }', "actions.refund.fields"),
        (CALLS + MATCH + 'fields.amount = { type = "integer" }', "actions.refund.match.route"),
        (CALLS + MATCH + MATCH.replace("actions.refund", "actions.twin"), "actions.twin.match.route"),
        (CALLS + 'pass_through = ["POST /charges/*/refund"]\n' + MATCH, "actions.refund.match.route"),
    ],
)
def test_a_mistake_is_named(tmp_path, config, key):
    (tmp_path / "visto.toml").write_text(config)
    assert f"`{key}`" in visto("check", cwd=tmp_path, fails=True).stderr


def test_a_call_is_explained_and_rehearsed(tmp_path):
    (tmp_path / "visto.toml").write_text(CALLS + 'pass_through = ["GET /charges/*"]\n' + MATCH + RULE)
    (tmp_path / "refund.json").write_text('{"amount": 5}')
    [proxy] = json.loads(visto("check", "--json", cwd=tmp_path).stdout)["proxies"]
    assert (proxy["routes"], proxy["pass_through"]) == ({"POST /charges/{charge}/refund": "refund"}, ["GET /charges/*"])

    content, call = ["--content", "refund.json"], ["--call", "POST /charges/ch_1/refund", "--json"]
    assert "--call" in visto("check", "--action", "refund", *content, cwd=tmp_path, fails=True).stderr
    explained = json.loads(visto("check", "--action", "refund", *content, *call, cwd=tmp_path).stdout)
    assert (explained["state"], explained["message"]["path"]) == ("approved", "/charges/ch_1/refund")
    rehearsed = json.loads(visto("rehearse", "refund", *content, *call, cwd=tmp_path).stdout)
    assert {"proxy", "approval", "rule"} <= {trial["name"] for trial in rehearsed["trials"] if trial["passed"]}
