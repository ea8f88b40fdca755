"""Two tenants make random calls through every surface, and neither is ever shown or sent anything of the other's.

All that belongs to a tenant has its mark in it: scope, names, content, credentials and messages. Each also aims calls
at the other's things, and what it sent itself is left out of the search.
"""

import os
import random
import subprocess
import tomllib
from collections import Counter
from urllib.parse import quote

import pytest

from cards.support import UNLIMITED, settle
from flows.support import SECRET, identity, token
from harness.api import Caller
from harness.browser import Browser
from harness.gate import BINARY, environment
from harness.mcp import Client
from harness.receiver import Answer, Receiver
from harness.tenants import ALLOW, put
from harness.waiting import eventually

FIRST_SEED, ROUNDS = int(os.environ.get("FIRST_SEED", "1")), 4
SHARED_ADDRESS = "locum@example.com"
CONFIG = f"""{ALLOW}
[vars]
threshold = 20
motto = ""
[destinations.booking]
type = "http"
per_tenant = true
[destinations.box]
type = "mailbox"
[channels.team]
type = "slack"
per_tenant = true
[actions.cancel]
permission = "approve"
notify = ["team"]
batch = true
title = "{{{{ note }}}} {{{{ vars.motto }}}}"
send = {{ via = "booking", path = "/cancel" }}
rules = [{{ when = "fee < vars.threshold", then = "approve" }}]
[actions.write]
permission = "approve"
send = {{ via = "box", to = "a@example.com", subject = "{{{{ note }}}}", text = "{{{{ note }}}}" }}
{identity(secret=SECRET, grants_claim="app_metadata.grants", sign_in_url="https://app.example.com")}
"""
PAGES = ["/", "/?show=all", "/?show=attention", "/queue", "/overview", "/mailbox", "/batch/cancel", "/account"]
PAGES += [f"/admin/{page}" for page in ("people", "agents", "tenants", "journal", "keys")]
LISTS = [f"/v1/{name}" for name in ("requests", "actions", "people", "agents", "tenants", "journal", "tokens")]


class Tenant:
    def __init__(self, gate, product, mark, chat, booking, chance):
        self.gate, self.mark, self.chat, self.booking, self.chance = gate, mark, chat, booking, chance
        self.scope, self.own_action, self.told, self.requests = f"clinic/{mark}", f"{mark}_step", [], []
        self.keys = []
        booking.script("/", Answer(body=f"Booked at {mark}"))
        put(product, self.scope, self.settings())
        self.staff = chat.person(gate, f"approve@{self.scope}", f"audit@{self.scope}")
        self.owner = gate.add_person(f"approve@{self.scope}", email=f"owner@{mark}.example.com", admin_of=self.scope)
        secrets = self.owner.post("/v1/agents", {"name": "bot", "scopes": [self.scope]})
        self.bot, self.bot_name = Caller(gate.url, secrets["key"]), secrets["name"]
        self.guest = Caller(
            gate.url, token(sub=mark, email=f"guest@{mark}.example.com", grants=[f"approve@{self.scope}"])
        )
        visitor = Browser(gate.url)
        visitor.open(self.guest.post("/v1/sign-in-links", {})["url"]).form().submit()
        self.browsers = [gate.sign_in(self.owner), visitor]

    def settings(self):
        self.keys.append(f"Bearer {self.mark}-key-{len(self.keys)}")
        send = {"via": "booking", "path": f"/{self.mark}"}
        return {
            "label": self.mark,
            "vars": {"threshold": self.chance.choice([10, 40]), "motto": self.mark},
            "destinations": {"booking": {"url": self.booking.url, "headers": {"Authorization": self.keys[-1]}}},
            "channels": tomllib.loads(self.chat.channel("team", UNLIMITED))["channels"],
            # Both have a `step`, and each has one that the other lacks.
            "actions": {
                name: {"permission": "approve", "description": self.mark, "notify": ["team"], "send": send}
                for name in ("step", self.own_action)
            },
        }

    def marks(self):
        ids = [request["id"] for request in self.requests]
        return [self.mark, self.staff.email, self.bot_name, self.chat.token, self.chat.secret, self.booking.url, *ids]

    def hear(self, text, *sent):
        for own in sorted(sent, key=len, reverse=True):
            for spelling in (own, quote(own, safe=""), quote(own, safe="").replace("_", "%5F")):
                text = text.replace(spelling, "")
        self.told.append(text)

    def call(self, caller, method, path, body=None, *, sent=()):
        answer = caller.call(method, path, body)
        assert answer.status_code < 500, answer.text
        self.hear(answer.text, *sent)
        return answer

    def anyone(self):
        return self.chance.choice([self.bot, self.staff, self.owner, self.guest])

    def content(self):
        return {"note": f"{self.mark} {self.chance.random()}", "fee": self.chance.choice([5, 30, 90, 90])}


# Each step is taken by `one`, and aimed at `target`. It gives whether it got what it aimed at.


def propose(one, target):
    action = one.chance.choice(["cancel", "cancel", "write", "step", target.own_action])
    route = {"thread": "the same thread"}
    body = {"action": action, "content": one.content(), "scope": target.scope, "title": one.mark, "continuation": route}
    answer = one.call(one.bot, "POST", "/v1/requests", body | {"key": f"key-{len(one.requests)}"}, sent=[action])
    one.requests += [answer.json()] * answer.is_success
    return answer.is_success


def read(one, target):
    id = one.chance.choice(target.requests)["id"]
    parts = ["", "/events", "/revisions/1", "/response", "/receipt"]
    return any([one.call(one.anyone(), "GET", f"/v1/requests/{id}{part}").is_success for part in parts])


def change(one, target):
    request = target.bot.read(one.chance.choice(target.requests))
    caller, route, body = one.chance.choice(
        [
            (one.guest, "decisions", {"verdict": "approve", "digest": request["digest"], "comment": one.mark}),
            (one.staff, "decisions", {"verdict": "reject", "digest": request["digest"], "comment": one.mark}),
            (one.bot, "revisions", {"digest": request["digest"], "content": one.content()}),
            (one.bot, "withdraw", {"reason": one.mark}),
        ]
    )
    return one.call(caller, "POST", f"/v1/requests/{request['id']}/{route}", body).status_code != 404


def list_all(one, target):
    for path in LISTS:
        one.call(one.bot if path == "/v1/actions" else one.owner, "GET", path)
    one.call(one.bot, "POST", "/v1/continuations/claim", {"max": 10})
    one.call(one.anyone(), "GET", f"/v1/actions?scope={target.scope}")
    return bool(one.call(one.anyone(), "GET", f"/v1/requests?scope={target.scope}").json()["items"])


def call_tools(one, target):
    client = Client(one.bot, path=f"/mcp?scope={target.scope}")
    one.hear(client.post("tools/list").text)
    one.hear(client.post("tools/call", name="step", arguments=one.content()).text)
    status = client.post("tools/call", name="visto_status", arguments={"id": one.chance.choice(target.requests)["id"]})
    one.hear(status.text)
    return status.is_success and not status.json()["result"]["isError"]


def browse(one, target):
    browser, id = one.chance.choice(one.browsers), one.chance.choice(target.requests)["id"]
    for path in PAGES:
        one.hear(browser.client.get(path).text)
    found = browser.open(f"/?show=all&q={target.mark}")
    one.hear(found.response.text, *[target.mark] * (target is not one))
    assert target is one or found.html.select("[data-row]") == []
    aimed = [f"/requests/{id}", f"/admin/tenants/{target.scope}", f"/admin/agents/{target.bot_name}"]
    pages = [one.browsers[0].open(path) for path in [*aimed, f"/admin/people/{target.staff.email}"]]
    for page in pages:
        one.hear(page.response.text, id, target.scope, target.bot_name, target.staff.email)
    return any(page.status == 200 for page in pages)


def manage(one, target):
    grant, person = f"approve@{target.scope}", f"/v1/people/{SHARED_ADDRESS}"
    calls = [
        ("PUT", f"/v1/tenants/{target.scope}", one.settings()),
        ("GET", f"/v1/tenants/{target.scope}", None),
        ("POST", "/v1/people", {"email": SHARED_ADDRESS, "grants": [grant]}),
        ("POST", person, {one.chance.choice(["grant", "revoke"]): [grant]}),
        ("POST", f"/v1/people/{target.staff.email}", {}),
        ("POST", f"/v1/agents/{target.bot_name}", {"scopes": [one.scope]}),
    ]
    return any([one.call(one.owner, *call).is_success for call in calls])


def press(one, target):
    request = target.bot.propose("step", target.content(), scope=target.scope)
    target.requests.append(request)
    answer = one.chat.deliver(one.gate, one.chat.click(one.staff, target.chat.card(request), "approve"))
    one.hear(answer.text)
    if target is one:
        return bool(target.bot.until(request, "sent"))
    return answer.is_success or target.bot.state(request) != "pending"


def use_terminal(one, target):
    variables = environment({"VISTO_URL": one.gate.url, "VISTO_TOKEN": one.staff.token})
    for words in (["list"], ["show", one.chance.choice(target.requests)["id"]]):
        done = subprocess.run([BINARY, "requests", *words], env=variables, capture_output=True, text=True)
        one.hear(done.stdout + done.stderr)
    return done.returncode == 0


STEPS = [propose, propose, read, change, change, list_all, call_tools, browse, manage, press, use_terminal]


@pytest.mark.both_databases
def test_nothing_of_one_tenant_reaches_the_other(new_gate, new_chat, stack, database):
    chance, gate = random.Random(f"{FIRST_SEED} {database}"), new_gate(CONFIG)
    product, hits = gate.add_management_key(), Counter()
    tenants = [
        Tenant(gate, product, mark, stack.enter_context(new_chat("slack")), stack.enter_context(Receiver()), chance)
        for mark in ("zinnia", "quince")
    ]
    for tenant in tenants:
        assert propose(tenant, tenant)
    plan = [(step, turn % 2 == 0) for step in STEPS for turn in range(ROUNDS)]
    chance.shuffle(plan)
    for step, is_hostile in plan:
        one, other = chance.sample(tenants, 2)
        has_hit = step(one, other if is_hostile else one)
        assert not (has_hit and is_hostile), step.__name__
        hits[step] += has_hit
    assert all(hits[step] for step in STEPS), hits

    eventually(lambda: gate.database.sql("SELECT id FROM requests WHERE state IN ('approved', 'sending')") == [])
    settle(gate)
    for one, other in (tenants, tenants[::-1]):
        messages = [f"{call.path} {call.headers} {call.body}" for call in one.booking.ledger + one.chat.front.ledger]
        for text in one.told + messages:
            assert [mark for mark in other.marks() if mark in text] == [], text
        assert all(call.headers["Authorization"] in one.keys for call in one.booking.ledger)
        secrets = [f"{one.mark}-key-", one.chat.token, one.chat.secret]
        assert [secret for secret in secrets if secret in "".join(one.told) + gate.log] == []
        assert one.mark in "".join(one.told)
    assert any(one.booking.ledger for one in tenants)
