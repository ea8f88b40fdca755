"""The configuration of channels, `visto check --channels`, and the Slack manifest in the docs."""

import json
import re

import pytest

from cards.slack import error
from harness.gate import ROOT, visto
from harness.manual import snippets
from harness.names import free_port

pytestmark = pytest.mark.only("sqlite")

NOWHERE = f'api_url = "http://127.0.0.1:{free_port()}"\n'
SLACK = '[channels.team]\ntype = "slack"\nbot_token = "xoxb-1"\nsigning_secret = "s"\nchannel = "C1"\n' + NOWHERE
TELEGRAM = '[channels.team]\ntype = "telegram"\nbot_token = "1:a"\nchat = -1\n' + NOWHERE
EMAIL = '[channels.team]\ntype = "email"\nurl = "smtp://127.0.0.1:1"\nfrom = "visto@example.com"\n'
ACTION = '[actions.offer]\npermission = "approve"\n'
TOOLS = '[destinations.files]\ntype = "mcp"\nurl = "http://127.0.0.1:1"\n[destinations.files.tools]\npermission = "p"\n'
MISTAKES = [
    (TOOLS + 'notify = ["nowhere"]', "6: `destinations.files.tools.notify` names `nowhere`"),
    (ACTION + 'notify = ["nowhere"]', "3: `actions.offer.notify` names `nowhere`"),
    (ACTION + 'escalate = { after = "1h", notify = ["nowhere"] }', "escalate.notify` names `nowhere`"),
    (ACTION + 'escalate = { after = "1h", notify = [] }', "at least one channel"),
    (ACTION + 'escalate = { after = 60, notify = ["team"] }\n' + SLACK, "a length of time"),
    (ACTION + 'remind_after = "1h"', "has nobody to remind"),
    (ACTION + 'notify = ["team"]\nremind_after = "0s"\n' + SLACK, "more than zero"),
    (SLACK.replace('"C1"', '"#sales"'), "5: `channels.team.channel` must be a channel's id"),
    (SLACK.replace('channel = "C1"\n', ""), "direct = true"),
    (SLACK + "direct = true", "cannot be used together with"),
    (SLACK.replace('signing_secret = "s"\n', ""), "no click could arrive"),
    (SLACK.replace("xoxb-1", "xoxb 1"), "Copy it again"),
    (SLACK + "chat = 1", 'does not go with type = "slack"'),
    (SLACK + 'scopes = ["a//b"]', "must be a path"),
    (SLACK + 'language = "fr"', "must be one of en, es"),
    (TELEGRAM.replace("1:a", "1:a/../b"), "as BotFather gave it"),
    (TELEGRAM.replace("-1", '"@sales"'), "a chat's id"),
    (TELEGRAM + 'webhook_secret = "short"', "16 to 256"),
    (TELEGRAM + TELEGRAM.replace("team", "other") + f'webhook_secret = "{"x" * 16}"', "must match that of `team`"),
    (EMAIL + 'to = ["a@example.com, b@example.com"]', "one email address"),
]


def test_a_mistake_is_named_with_its_line(tmp_path):
    for config, expected in MISTAKES:
        (tmp_path / "visto.toml").write_text(config)
        assert expected in visto("check", cwd=tmp_path, fails=True).stderr


def test_check_calls_the_service_only_when_asked_and_posts_nothing(chat, new_gate, mailpit):
    config = chat.channel().replace(chat.token, "${TOKEN}") + EMAIL.replace("team", "mail")
    gate = new_gate(config.replace("smtp://127.0.0.1:1", mailpit.url), start=False, env={"TOKEN": f"{chat.token}\r\n"})
    gate.cli("check")
    assert chat.calls == []
    assert [channel["works"] for channel in gate.cli_json("check", "--channels")["channels"]] == [True, True]
    assert chat.called(chat.post) == []

    wrong = gate.cli("check", "--channels", env={"TOKEN": f"{chat.token}x"}, fails=True)
    assert re.search("team FAILS: .* Check the token.\nmail works", wrong.stdout)
    assert chat.token not in wrong.stdout + wrong.stderr
    gate.configure(config.replace(str(chat.place), "404"))
    wrong = gate.cli("check", "--channels", fails=True).stdout
    assert re.search("team FAILS: .*(channel_not_found|chat not found).*\nmail FAILS", wrong)


@pytest.mark.parametrize("service", ["slack"])
def test_check_tries_membership_and_the_app_token(chat, new_gate):
    gate = new_gate(chat.channel(settings='app_token = "xapp-1"'), start=False)
    chat.faults["apps.connections.open"] = error("invalid_auth")
    assert "apps.connections.open with invalid_auth" in gate.cli("check", "--channels", fails=True).stdout
    chat.faults["conversations.info"] = error("", ok=True, channel={"name": "sales", "is_member": False})
    assert "The app is not in #sales" in gate.cli("check", "--channels", fails=True).stdout


@pytest.mark.parametrize("service", ["telegram"])
def test_a_rehearsal_calls_no_channel(chat, new_gate, tmp_path):
    gate = new_gate(chat.channel() + ACTION + 'notify = ["team"]', start=False)
    (tmp_path / "offer.json").write_text('{"text": "Ten per cent off."}')
    gate.cli("rehearse", "offer", "--content", tmp_path / "offer.json")
    assert chat.calls == []


def test_the_manifest_has_the_scope_of_every_method_that_the_gate_calls():
    scopes = {
        "apps.connections.open": [],
        "auth.test": [],
        "views.open": [],
        "chat.postMessage": ["chat:write"],
        "chat.postEphemeral": ["chat:write"],
        "chat.update": ["chat:write"],
        "conversations.info": ["channels:read", "groups:read"],
        "conversations.open": ["im:write"],
        "files.getUploadURLExternal": ["files:write"],
        "files.completeUploadExternal": ["files:write"],
        "files.info": ["files:read"],
        "users.info": ["users:read", "users:read.email"],
        "users.lookupByEmail": ["users:read.email"],
    }
    source = "".join(file.read_text() for file in (ROOT / "crates/channels/src/slack").iterdir())
    methods = re.findall(r'\.(?:ask|send)\(\s*"([\w.]+)"', source)
    manifest = json.loads(snippets("docs/guides/slack.md", "json")[0])
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == {scope for method in methods for scope in scopes[method]}
    assert manifest["settings"]["interactivity"]["request_url"].endswith("/slack/interactions")
