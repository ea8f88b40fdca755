"""A relay for a webhook channel. It checks each push with the standard's library, and against the OpenAPI file."""

import json
from base64 import b64encode
from dataclasses import dataclass
from datetime import UTC, datetime
from os import urandom

from jsonschema import Draft202012Validator
from standardwebhooks import Webhook

from harness.api import body_of, http
from harness.gate import ROOT
from harness.names import unique
from harness.receiver import Answer
from harness.waiting import eventually

COMPONENTS = json.loads((ROOT / "docs/openapi.json").read_text())["components"]


def check(value, name):
    Draft202012Validator({"$ref": f"#/components/schemas/{name}", "components": COMPONENTS}).validate(value)


def new_secret():
    return f"whsec_{b64encode(urandom(24)).decode()}"


def signed(secret, body, name=None, at=None):
    name, at = name or unique("msg_"), at or datetime.now(UTC)
    signature = Webhook(secret).sign(name, at, body)
    return {"webhook-id": name, "webhook-timestamp": str(int(at.timestamp())), "webhook-signature": signature}


def tokens(push):
    return {button["kind"]: button["token"] for button in push["buttons"]}


@dataclass
class Relay:
    receiver: object
    name: str = "team"

    def __post_init__(self):
        self.secret, self.path, self.answers = new_secret(), f"/{unique('relay')}/", {}
        self.receiver.script(self.path, self.serve)

    @property
    def table(self):
        return {"type": "webhook", "url": self.receiver.url + self.path, "secret": self.secret}

    def channel(self, settings=""):
        lines = "".join(f'{key} = "{value}"\n' for key, value in self.table.items())
        return f"[channels.{self.name}]\n{lines}{settings}\n"

    def serve(self, entry):
        """`answers` has, by a card's title, the answers that come before the usual one."""
        data = json.loads(entry.body)["data"] or {}
        scripted = self.answers.get(data.get("title"))
        return scripted.pop(0) if scripted else Answer(200, {"posted": f"at {data.get('id')}", "whole": True})

    def pushes(self, request=None, kind=None):
        found = []
        for entry in self.receiver.received(self.path):
            push = Webhook(self.secret).verify(entry.body, dict(entry.headers))
            data = push["data"] or {}
            if kind in (None, push["type"]) and (request is None or data.get("request") == request["id"]):
                check(push, "RelayPush")
                assert data.get("id", entry.headers["webhook-id"]) == entry.headers["webhook-id"]
                assert b"[[" not in entry.body, "a message has no translation"
                found.append(data)
        return found

    def wait(self, request, kind="card", **fields):
        return eventually(lambda: [push for push in self.pushes(request, kind) if fields.items() <= push.items()])[-1]

    def call(self, gate, route, fields, name=None):
        body = json.dumps(fields)
        return http.post(f"{gate.url}/v1/relay/{route}", content=body, headers=signed(self.secret, body, name))

    def tell(self, gate, route, name=None, **fields):
        reply = body_of(self.call(gate, route, fields, name))
        check(reply, "RelayReply")
        assert "[[" not in reply["text"]
        return f"{reply['result']}: {reply['text']}"

    def press(self, gate, person, push, kind, name=None, **more):
        return self.tell(gate, "presses", name, token=tokens(push)[kind], account=person.account, **more)

    def code_for(self, gate, person, label=None):
        form = gate.sign_in(person).open("/account").form(f"Link {label or self.name}")
        return form.submit().html.select_one("#code").text

    def person(self, gate, *grants):
        person = gate.add_person(*grants)
        person.account = unique("user:")
        reply = self.tell(gate, "links", code=self.code_for(gate, person), account=person.account, private=True)
        assert reply == f"linked: Linked. You now decide here as {person.email}."
        return person
