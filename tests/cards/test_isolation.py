"""Two tenants make random calls through every surface, and neither is ever shown or sent anything of the other's.

All that belongs to a tenant has its mark in it: scope, names, content, credentials and messages. Each also aims calls
at the other's things, and what it sent itself is left out of the search.
"""

import os
import random
import subprocess
import time
import tomllib
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import chain
from urllib.parse import quote

import pytest

from cards.relay import Relay
from cards.support import UNLIMITED, settle, upload
from flows.support import SECRET, identity, token
from harness.api import Caller, http
from harness.browser import Browser
from harness.gate import BINARY, environment
from harness.mcp import Client
from harness.names import free_port
from harness.receiver import Answer, Receiver
from harness.smtp import ScriptedSmtp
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
calls = {{ permission = "approve" }}
pass_through = ["GET /*"]
hold = "0s"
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
[actions.again]
permission = "approve"
allow_delegation = true
standing = {{}}
send = {{ via = "booking" }}
[actions.attach]
permission = "approve"
fields.paper.type = "file"
send = {{ via = "box", to = "a@example.com", subject = "Paper", text = "Paper", attach = "paper" }}
[actions.write]
permission = "approve"
send = {{ via = "box", to = "a@example.com", subject = "{{{{ note }}}}", text = "{{{{ note }}}}" }}
{identity(secret=SECRET, grants_claim="app_metadata.grants", sign_in_url=f"http://127.0.0.1:{free_port()}")}
"""
PAGES = ["/", "/?show=all", "/?show=attention", "/queue", "/overview", "/mailbox", "/batch/cancel", "/account"]
PAGES += [f"/admin/{page}" for page in ("people", "agents", "tenants", "journal", "keys", "calls")]
LISTS = [f"/v1/{name}" for name in ("requests", "actions", "people", "agents", "tenants", "journal", "tokens", "calls")]


class Tenant:
    def __init__(self, gate, product, mark, new_chat, stack, chance):
        self.gate, self.mark, self.chance = gate, mark, chance
        servers = [new_chat("slack"), new_chat("telegram"), ScriptedSmtp(), Receiver(), Receiver()]
        self.chat, self.telegram, self.mail, self.booking, relay = map(stack.enter_context, servers)
        self.relay = Relay(relay)
        self.scope, self.own_action, self.told, self.requests = f"clinic/{mark}", f"{mark}_step", [], []
        self.keys, self.ids = [], []
        self.booking.script("/", Answer(body=f"Booked at {mark}"))
        put(product, self.scope, self.settings())
        self.staff = self.chat.person(gate, f"approve@{self.scope}", f"audit@{self.scope}")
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
        tables = self.chat.channel("team", UNLIMITED) + self.relay.channel(UNLIMITED).replace("team", "relay")
        tables += self.telegram.channel("group", f'webhook_secret = "{self.mark}-key-of-the-webhook"\n{UNLIMITED}')
        channels = tomllib.loads(tables)["channels"]
        channels["mail"] = {"type": "email", "url": self.mail.url, "from": f"desk@{self.mark}.example.com"}
        return {
            "label": self.mark,
            "vars": {"threshold": self.chance.choice([10, 40]), "motto": self.mark},
            "destinations": {"booking": {"url": self.booking.url, "headers": {"Authorization": self.keys[-1]}}},
            "channels": channels,
            # Both have a `step`, and each has one that the other lacks.
            "actions": {
                name: {"permission": "approve", "description": self.mark, "notify": list(channels), "send": send}
                for name in ("step", self.own_action)
            },
        }

    def marks(self):
        ids = [request["id"] for request in self.requests] + self.ids
        return [self.mark, self.staff.email, self.bot_name, *self.secrets(), self.booking.url, *ids]

    def secrets(self):
        return [f"{self.mark}-key-", self.chat.token, self.chat.secret, self.telegram.token, self.relay.secret]

    def messages(self):
        """All that its own systems got, by system."""
        servers = [self.booking, self.chat.front, self.telegram.front, self.relay.receiver]
        mails = [
            f"{mail.envelope.rcpt_tos} {mail.items()} {mail.get_body().get_content()}" for mail in self.mail.ledger
        ]
        return [mails, *([f"{call.path} {call.headers} {call.body}" for call in one.ledger] for one in servers)]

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

    def everyone(self):
        return [self.bot, self.staff, self.owner, self.guest]

    def anyone(self):
        return self.chance.choice(self.everyone())

    def look(self, routes, pages, *sent):
        """Each of its callers and browsers gets these. Gives the answers that were no refusals, as text."""
        answers = [self.call(caller, "GET", route, sent=sent) for route in routes for caller in self.everyone()]
        opened = [browser.client.get(page) for page in pages for browser in self.browsers]
        for page in opened:
            assert page.status_code < 500, page.text
            self.hear(page.text, *sent)
        return [answer.text for answer in answers + opened if answer.is_success]

    def ask(self, action, content=None):
        self.requests.append(self.bot.propose(action, content or self.content(), scope=self.scope))
        return self.requests[-1]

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


def watch(one, target):
    headers = {"Authorization": f"Bearer {one.anyone().token}"}
    with (
        http.stream("GET", f"{one.gate.url}/v1/watch", headers=headers) as stream,
        one.chance.choice(one.browsers).client.stream("GET", "/live") as live,
    ):
        aimed, last = target.ask("write"), one.ask("write")
        heard = "".join(read_until(hints, last["id"]) for hints in (stream, live))
    one.hear(heard)
    return aimed["id"] in heard


def read_until(stream, id):
    heard, deadline = "", time.monotonic() + 60
    for line in stream.iter_lines():
        if id in (heard := heard + line):
            return heard
        assert time.monotonic() < deadline, heard
    pytest.fail(f"the stream ended: {heard}")


def fetch_file(one, target):
    file = upload(target.bot, f"A paper of {target.mark} {one.chance.random()}".encode(), f"{target.mark}.pdf")
    id = target.ask("attach", {"paper": file})["id"]
    body = {"action": "attach", "content": {"paper": file}, "scope": one.scope}
    is_taken = one.call(one.bot, "POST", "/v1/requests", body).is_success
    paths = [f"/requests/{request}/files/{file}" for request in (id, one.requests[0]["id"])]
    return any([is_taken, *one.look([f"/v1{path}" for path in paths], paths, id)])


def pause(one, target):
    id = target.owner.post("/v1/pauses", {"scope": target.scope, "reason": target.mark})["id"]
    target.ids.append(id)
    target.staff.approve(target.ask("write"))
    one.look(["/v1/pauses"], ["/admin/pauses", "/"])
    hits = one.look([f"/v1/pauses/{id}"], [f"/admin/pauses/{id}"], id)
    hits.append(one.call(one.owner, "POST", "/v1/pauses", {"scope": target.scope}, sent=[target.scope]).is_success)
    hits.append(target is not one and one.ask("write")["held"])
    hits.append(one.call(one.owner, "POST", f"/v1/pauses/{id}/resume", {}, sent=[id]).is_success)
    if target is not one:
        target.owner.post(f"/v1/pauses/{id}/resume", {})
    return any(hits)


def cover(one, target):
    id = target.staff.approve(target.ask("again"), standing={"for": 3600})["decisions"][0]["standing"]
    target.ids.append(id)
    hits = [one.ask("again")["state"] != "pending"]
    one.look(["/v1/standing"], ["/standing"])
    hits += one.look([f"/v1/standing/{id}"], [f"/standing/{id}"], id)
    hits += [one.call(who, "POST", f"/v1/standing/{id}/revoke", {}, sent=[id]).is_success for who in one.everyone()]
    target.staff.post(f"/v1/standing/{id}/revoke", {})
    return any(hits)


def stand_in(one, target):
    wish = {"stand_in": target.owner.email, "ends_at": (datetime.now(UTC) + timedelta(days=1)).isoformat()}
    id = target.staff.post("/v1/delegations", wish)["id"]
    target.ids.append(id)
    hits = [id in text for text in one.look(["/v1/delegations"], ["/admin/stand-ins", "/account"])]
    hits += [one.call(who, "POST", f"/v1/delegations/{id}/revoke", {}, sent=[id]).is_success for who in one.everyone()]
    target.staff.call("POST", f"/v1/delegations/{id}/revoke")
    return any(hits)


def use_proxy(one, target):
    options = {"headers": {"Visto-Scope": target.scope}}
    passed = one.bot.call("GET", f"/proxy/booking/{one.mark}", **options)
    held = one.bot.call("POST", f"/proxy/booking/{one.mark}", one.content(), **options)
    for answer in (passed, held):
        one.hear(f"{answer.headers} {answer.text}", *[target.scope] * (target is not one))
    if id := held.headers.get("Visto-Request"):
        one.requests.append(one.staff.approve(one.bot.read({"id": id})))
    return passed.is_success or bool(id)


STEPS = [propose, propose, read, change, change, list_all, call_tools, browse, manage, press, use_terminal]
STEPS += [watch, fetch_file, pause, cover, stand_in, use_proxy]


@pytest.mark.both_databases
def test_nothing_of_one_tenant_reaches_the_other(new_gate, new_chat, stack, database):
    chance, gate = random.Random(f"{FIRST_SEED} {database}"), new_gate(CONFIG)
    product, hits = gate.add_management_key(), Counter()
    tenants = [Tenant(gate, product, mark, new_chat, stack, chance) for mark in ("zinnia", "quince")]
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
        for text in chain(one.told, *one.messages()):
            assert [mark for mark in other.marks() if mark in text] == [], text
        assert all(call.headers["Authorization"] in one.keys for call in one.booking.ledger)
        assert [secret for secret in one.secrets() if secret in "".join(one.told) + gate.log] == []
        assert one.mark in "".join(one.told)
    assert all(map(any, zip(*(one.messages() for one in tenants), strict=True)))
