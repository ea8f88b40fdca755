"""A Slack workspace: the emulator, with `slack_sdk` to validate each block and to sign each click."""

import json
import re
import time
from urllib.parse import parse_qsl, urlencode

from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View
from slack_sdk.signature import SignatureVerifier

from cards.chat import Chat, Message
from harness.api import Person, http
from harness.names import unique
from harness.receiver import Answer
from harness.waiting import eventually

TEAM = "T000000001"


def error(name, **more):
    return Answer(200, {"ok": False, "error": name, **more})


def nodes(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from nodes(inner)


def unescape(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def validate(blocks):
    assert 0 < len(blocks) <= 50
    texts = [node for node in nodes(blocks) if node.get("type") in ("plain_text", "mrkdwn")]
    assert sum(len(node["text"]) for node in texts) < 13_200
    assert all(node["text"].strip() for node in texts)
    assert all(node["emoji"] is False for node in texts if node["type"] == "plain_text")
    assert all(node["verbatim"] is True for node in texts if node["type"] == "mrkdwn")
    for block in blocks:
        parsed = Block.parse(dict(block))
        assert parsed, f"unknown block {block}"
        try:
            parsed.to_dict()
        except SlackObjectFormationError as flaw:
            raise AssertionError(flaw) from flaw


class Workspace:
    """The emulator. It hands each of its members and channels out once."""

    def __init__(self, url):
        self.url = url
        self.members = [user for user in self.call("users.list", limit=1000)["members"] if "member-" in user["name"]]
        self.channels = [c["id"] for c in self.call("conversations.list", limit=1000)["channels"] if "-" in c["name"]]

    def call(self, method, **arguments):
        # It takes any token, and counts the calls of each.
        headers = {"Authorization": f"Bearer {unique()}"}
        return http.post(f"{self.url}/api/{method}", json=arguments, headers=headers).json()


class Slack(Chat):
    name, post, redraw = "slack", "chat.postMessage", "chat.update"

    def __init__(self, workspace):
        super().__init__()
        self.workspace, self.place = workspace, workspace.channels.pop()
        self.token, self.secret, self.flags = unique("xoxb-"), unique("signing-"), {}

    def channel(self, name="team", settings="", *, place=None, signed=True):
        place = "direct = true" if place == "direct" else f'channel = "{place or self.place}"'
        return (
            f'\n[channels.{name}]\ntype = "slack"\nbot_token = "{self.token}"\napi_url = "{self.front.url}/api"\n'
            + f'signing_secret = "{self.secret}"\n' * signed
            + f"{place}\n{settings}\n"
        )

    def new_place(self):
        return self.workspace.channels.pop()

    def slow_down(self, seconds):
        return Answer(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": seconds})

    no_such_place, too_long = error("channel_not_found"), error("msg_blocks_too_long")
    deleted = error("message_not_found")

    def parse(self, entry):
        is_json = entry.headers.get("Content-Type", "").startswith("application/json")
        return entry.path.split("/")[-1], json.loads(entry.body) if is_json else dict(parse_qsl(entry.body.decode()))

    def pass_on(self, method, arguments, entry):
        if entry.headers["Authorization"] != f"Bearer {self.token}":
            return error("invalid_auth")
        if method in (self.post, self.redraw):
            validate(arguments["blocks"])
            assert len(arguments["text"]) <= 4000
        if method == self.post:
            assert (arguments["unfurl_links"], arguments["unfurl_media"]) == (False, False)
        if method == "views.open":
            validate(arguments["view"]["blocks"])
            View(**arguments["view"]).validate_json()
        answer = self.workspace.call(method, **arguments)
        # The emulator has no guests, and confirms no address.
        if method.startswith("users.") and answer["ok"]:
            user = answer["user"] | {"is_email_confirmed": True} | self.flags.get(answer["user"]["id"], {})
            answer["user"] = {key: value for key, value in user.items() if value is not None}
        return Answer(200, answer)

    def messages(self, place=None):
        place, found = place or self.place, []
        for top in self.workspace.call("conversations.history", channel=place, limit=1000)["messages"][::-1]:
            replies = top.get("reply_count") and self.workspace.call(
                "conversations.replies", channel=place, ts=top["ts"]
            )
            found += replies["messages"] if replies else [top]
        return [self.read(place, raw) for raw in sorted(found, key=lambda raw: raw["ts"]) if raw.get("blocks")]

    def read(self, place, raw):
        shown = [block for block in raw["blocks"] if block["type"] != "actions"]
        texts = [node for node in nodes(shown) if node.get("type") in ("plain_text", "mrkdwn")]
        code = [node["text"] for node in nodes(shown) if node.get("type") == "text"]
        return Message(
            id=raw["ts"],
            place=place,
            thread=raw.get("thread_ts") if raw.get("thread_ts") != raw["ts"] else None,
            text="\n".join(unescape(node["text"]) for node in texts),
            literal=[unescape(node["text"]) for node in texts if node["type"] == "plain_text"] + code,
            live="\n".join([node["text"] for node in texts if node["type"] == "mrkdwn"]),
            buttons={node["action_id"]: node["value"] for node in nodes(raw["blocks"]) if node.get("type") == "button"},
            raw=raw,
        )

    def stranger(self):
        """A member of the workspace whom the gate does not know."""
        member = self.workspace.members.pop()
        person = Person(None, member["profile"]["email"], None)
        person.user = member["id"]
        return person

    def person(self, gate, *grants):
        user, email = self.stranger().user, f"{unique('reviewer-')}@example.com"
        gate.cli("people", "add", email, f"--slack={TEAM}:{user}", *(f"--grant={grant}" for grant in grants))
        person = Person(gate.url, email, gate.cli_json("people", "token", email)["token"])
        person.user = user
        return person

    def private_place(self, person):
        return self.workspace.call("conversations.open", users=person.user)["channel"]["id"]

    def click(self, person, card, button, team=TEAM):
        return {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": person.user, "team_id": team, "username": "ignored"},
            "channel": {"id": card.place},
            "message": {"ts": card.id} | ({"thread_ts": card.thread} if card.thread else {}),
            "trigger_id": self.workspace.call("views.generateTriggerId", user_id=person.user).get("trigger_id"),
            "actions": [{"type": "button", "action_id": button, "value": next(iter(card.buttons.values()))}],
        }

    def submission(self, person, view, comment):
        [block] = view["blocks"]
        values = {block["block_id"]: {block["element"]["action_id"]: {"type": "plain_text_input", "value": comment}}}
        user = {"id": person.user, "team_id": TEAM}
        return {"type": "view_submission", "team": None, "user": user, "view": view | {"state": {"values": values}}}

    def deliver(self, gate, payload, *, secret=None, age=0):
        body, timestamp = urlencode({"payload": json.dumps(payload)}), str(int(time.time()) - age)
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": SignatureVerifier(secret or self.secret).generate_signature(
                timestamp=timestamp, body=body
            ),
        }
        return http.post(f"{gate.url}/slack/interactions", content=body, headers=headers)

    def press(self, gate, person, card, button, **options):
        assert self.deliver(gate, self.click(person, card, button, **options)).status_code == 200

    def told(self, person):
        return [unescape(call["text"]) for call in self.called("chat.postEphemeral") if call["user"] == person.user]

    def refusal(self, gate, person, card, button, **options):
        """Presses, and gives what the person alone is told."""
        before = len(self.told(person))
        self.press(gate, person, card, button, **options)
        return eventually(lambda: self.told(person)[before:])[0]

    def start_comment(self, gate, person, card):
        before = len(self.called("views.open"))
        self.press(gate, person, card, "request_changes")
        return eventually(lambda: self.called("views.open")[before:])[0]["view"]

    def finish_comment(self, gate, person, view, comment):
        answer = self.deliver(gate, self.submission(person, view, comment))
        assert answer.status_code == 200
        return answer

    def refused_comment(self, gate, person, view, comment):
        before = len(self.told(person))
        answer = self.finish_comment(gate, person, view, comment)
        if not answer.content:
            # The gate was too slow for the modal, so it says why in the channel.
            return eventually(lambda: self.told(person)[before:])[0]
        assert answer.json()["response_action"] == "errors"
        return answer.json()["errors"][view["blocks"][0]["block_id"]]

    def deadline_on(self, card):
        return int(re.search(r"<!date\^(\d+)\^", card.live)[1]) // 60
