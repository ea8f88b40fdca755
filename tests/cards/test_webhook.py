"""The webhook channel: signed pushes to a relay, and the presses and codes that it sends back."""

import hmac
import json
import os
import re
import subprocess
import sys
from base64 import b64decode
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from cards.relay import Relay, new_secret, signed, tokens
from cards.support import DECISIONS, NOTIFY, UNLIMITED, offers, settle, upload, warnings
from harness.api import body_of, http
from harness.manual import filled, snippets
from harness.names import free_port, is_listening, unique
from harness.offers import action, changed, offer
from harness.receiver import CUT, Answer
from harness.tenants import ALLOW, HIDDEN, put
from harness.waiting import eventually

STEPS = NOTIFY + 'rules = [{ when = "true", then = "require", permission = "finance", step = 2 }]'
FACT = 'facts.order = { via = "crm", path = "/on-record", fields.total = { from = "/total", type = "number" } }'


@pytest.fixture(scope="module")
def relays(receiver):
    return Relay(receiver), Relay(receiver, "own"), Relay(receiver, "few")


@pytest.fixture
def relay(relays):
    return relays[0]


@pytest.fixture
def gate(shared_gate, relays, receiver):
    return shared_gate(
        ALLOW
        + relays[0].channel(UNLIMITED)
        + relays[1].channel(f'direct = true\nlanguage = "es"\nlabel = "Teams"\n{UNLIMITED}')
        + relays[2].channel("cards_per_minute = 1")
        + '[channels.theirs]\ntype = "webhook"\nper_tenant = true\n'
        + offers(receiver)
        + action("with_passkey", "crm", NOTIFY + "passkey = true")
        + action("send_quietly", "crm")
        + action("in_steps", "crm", STEPS)
        + action("tell_each", "crm", 'notify = ["own"]\nallow_delegation = true')
        + f'[actions.ask]\npermission = "approve"\ntitle = "{{{{ name }}}}"\n{NOTIFY}'
        + f'[actions.remind]\npermission = "approve"\nremind_after = "1s"\n{NOTIFY}'
        + '[actions.flood]\npermission = "approve"\nnotify = ["few"]\n'
        + f'[actions.send_file]\npermission = "approve"\n{NOTIFY}fields.quote.type = "file"\n'
        + action("checked", "crm", NOTIFY + FACT)
        + '[actions.of_tenant]\npermission = "approve"\nnotify = ["theirs"]\n'
    )


def ask(gate, relay, *answers, **more):
    name = unique()
    relay.answers[name] = list(answers)
    return gate.agent.propose("ask", {"name": name}, **more)


@pytest.mark.both_databases
def test_a_card_is_changed_approved_sent_once_and_closed(gate, relay, receiver):
    person, content = relay.person(gate, "approve"), offer(text="Half off\u202e")
    request = gate.agent.propose("send_offer", content, card_thread="teams:abc:def")
    card = relay.wait(request)
    assert (card["state"], card["revision"], card["thread"], card["language"]) == ("pending", 1, "teams:abc:def", "en")
    assert list(tokens(card)) == DECISIONS
    assert all(re.fullmatch(r"[a-z0-9.]{1,90}", token) for token in tokens(card).values())
    assert "U+202E" in json.dumps(card["fields"])
    assert content["order"] in json.dumps(card["message"])

    assert relay.press(gate, person, card, "request_changes") == "needs_comment: What should change?"
    assert relay.press(gate, person, card, "request_changes", comment="Less").startswith("decided")
    redrawn = relay.wait(request, "redraw", state="changes_requested")
    assert (redrawn["posted"], redrawn["buttons"]) == (f"at {card['id']}", [])
    assert "Less" in [line["quote"] for line in redrawn["status"]]
    gate.agent.revise(request, changed(request, text="A tenth off"))
    second = relay.wait(request, revision=2)
    relay.wait(request, "redraw", state="replaced")
    assert "earlier revision" in relay.press(gate, person, card, "approve")
    assert receiver.received(content["order"]) == []

    assert relay.press(gate, person, second, "approve").startswith("decided")
    assert relay.wait(request, "redraw", state="sent")["posted"] == f"at {second['id']}"
    assert "counts once" in relay.press(gate, person, second, "approve")
    decision = gate.agent.until(request, "sent")["decisions"][-1]
    assert (decision["person"], decision["via"]) == (person.email, "webhook")
    assert len(receiver.received(content["order"])) == 1


def test_only_a_signed_press_of_a_linked_person_on_that_very_button_counts(gate, relays):
    relay, other, third = relays
    person, request = relay.person(gate, "approve"), ask(gate, relay)
    card = relay.wait(request)
    fields = {"token": tokens(card)["approve"], "account": person.account}
    body, url = json.dumps(fields), f"{gate.url}/v1/relay/presses"
    for headers in [
        {},
        {"Authorization": f"Bearer {gate.agent.token}"},
        {"Authorization": f"Bearer {person.token}"},
        signed(gate.agent.webhook_secret, body),
        signed(new_secret(), body),
        signed(relay.secret, body + " "),
        signed(relay.secret, body, at=datetime.now(UTC) - timedelta(minutes=6)),
    ]:
        body_of(http.post(url, content=body, headers=headers), "unauthenticated")
    for bad in [{"account": ""}, {"account": "a\0"}, {"token": None}, {"verdict": "approve"}]:
        body_of(relay.call(gate, "presses", fields | bad), "invalid")
    body_of(relay.call(gate, "presses", fields | {"comment": "x" * 300_000}), "too_large")

    assert "not linked" in relay.press(gate, SimpleNamespace(account="stranger"), card, "approve")
    assert "not linked" in relay.press(gate, SimpleNamespace(account=person.email), card, "approve")
    assert "permission" in relay.press(gate, relay.person(gate, "other"), card, "approve")
    # A token and a linked account each count only in their own channel.
    assert "ninguna solicitud" in other.press(gate, person, card, "approve")
    assert "not linked" in relay.press(gate, third.person(gate, "approve"), card, "approve")
    mine, theirs = tokens(card)["approve"].split("."), tokens(relay.wait(ask(gate, relay)))["approve"].split(".")
    for token in ["", "x.y.z", ".".join(mine[:2] + theirs[2:]), ".".join(theirs[:1] + mine[1:])]:
        assert "no request here" in relay.tell(gate, "presses", token=token, account=person.account)
    gate.cli("people", "revoke", person.email, "approve")
    assert "permission" in relay.press(gate, person, card, "approve")
    assert gate.agent.state(request) == "pending"


def test_a_press_that_was_refused_does_not_count_when_it_is_replayed_in_its_turn(gate, relay):
    finance, request = relay.person(gate, "finance"), gate.agent.propose("in_steps", offer())
    card, name = relay.wait(request), unique()
    assert "not your turn" in relay.press(gate, finance, card, "approve", name)
    gate.reviewer.approve(request)
    assert "not your turn" in relay.press(gate, finance, card, "approve", name)
    assert gate.agent.state(request) == "pending"
    assert relay.press(gate, finance, card, "approve").startswith("decided")
    gate.agent.until(request, "sent")


def test_its_secret_does_not_let_a_relay_approve_what_needs_a_passkey_or_decide_what_it_was_not_sent(gate, relay):
    person, key = relay.person(gate, "approve"), b64decode(relay.secret.removeprefix("whsec_"))

    def press_made_up(card, ticket, button="approve"):
        seal = hmac.new(key, "\n".join(["token", relay.name, card, button, ticket]).encode(), "sha256").hexdigest()
        return relay.tell(gate, "presses", token=f"{card}.{seal[:16]}.{ticket}", account=person.account)

    signed_only, unseen = (gate.agent.propose(name, offer()) for name in ["with_passkey", "send_quietly"])
    card, _, ticket = tokens(relay.wait(signed_only))["reject"].split(".", 2)
    assert "needs your passkey" in press_made_up(card, ticket)
    assert "no request here" in press_made_up(card, unseen["id"].removeprefix("req_") + ticket[32:], "reject")
    assert [gate.agent.state(request) for request in [signed_only, unseen]] == ["pending"] * 2
    card, _, ticket = tokens(relay.wait(ask(gate, relay)))["reject"].split(".", 2)
    assert press_made_up(card, ticket).startswith("decided"), "these tokens are well formed"


def test_a_card_that_did_not_fit_cannot_approve(gate, relay):
    person, request = relay.person(gate, "approve"), ask(gate, relay, Answer(200, {"posted": "p", "whole": False}))
    card, redrawn = relay.wait(request), relay.wait(request, "redraw")
    assert (list(tokens(redrawn)), redrawn["fields"], redrawn["warnings"]) == (DECISIONS[1:], [], [card["too_long"]])
    assert "does not show the whole" in relay.press(gate, person, card, "approve")
    assert relay.press(gate, person, card, "reject").startswith("decided")
    huge = gate.agent.propose("ask", {"name": "huge", "text": "x" * 200_000})
    assert list(tokens(relay.wait(huge))) == DECISIONS[1:]


def test_a_push_keeps_its_id_until_it_is_answered_and_its_card_then_catches_up(gate, relay):
    person, browser = relay.person(gate, "approve"), gate.sign_in(gate.add_person(admin=True))
    request = ask(gate, relay, *[Answer(200, {"retry_in": 1})] * 100)
    card = eventually(lambda: relay.pushes(request, "card")[1:])[0]
    assert warnings(browser) == ""
    assert "may not have gone through" in relay.press(gate, person, card, "approve")
    gate.agent.withdraw(request)
    relay.answers[card["title"]][:] = [CUT]
    assert relay.wait(request, "redraw", state="withdrawn")["buttons"] == []
    assert {push["id"] for push in relay.pushes(request, "card")} == {card["id"]}

    for answer, said in [(Answer(200, "ok"), "must answer a card"), (Answer(500, {"detail": relay.secret}), "500")]:
        request = ask(gate, relay, *[answer] * 100)
        assert relay.secret not in eventually(lambda said=said: said in (text := warnings(browser)) and text)
        relay.answers.clear()
        settle(gate)


def test_a_thread_is_dropped_if_the_relay_cannot_use_it_and_a_reminder_follows_its_card(gate, relay):
    request = ask(gate, relay, Answer(410), card_thread="slack:C1:not a time")
    relay.wait(request, thread=None)
    assert [push["thread"] for push in relay.pushes(request, "card")] == ["slack:C1:not a time", None]
    gate.agent.propose("ask", {"name": "x"}, card_thread="x" * 2001, refused="invalid")
    request = gate.agent.propose("remind", {})
    reminder = relay.wait(request, "reminder")
    assert (reminder["posted"], reminder["buttons"]) == (f"at {relay.wait(request)['id']}", [])


@pytest.mark.both_databases
def test_linking_direct_cards_and_unlinking(gate, relays):
    relay, own, _ = relays
    person, stand_in, outsider = gate.add_person("approve@north"), gate.add_person(), gate.add_person("approve@south")

    def link(who, account, code=None, private=True):
        who.account = account
        return own.tell(gate, "links", code=code or own.code_for(gate, who, "Teams"), account=account, private=private)

    code = own.code_for(gate, person, "Teams")
    assert "has been used" in relay.tell(gate, "links", code=code, account="a", private=True)
    assert "otras personas" in link(person, "a", code, private=False)
    assert link(person, "a", code).startswith("refused")
    code = own.code_for(gate, person, "Teams")
    assert [link(person, "a", code)[:6] for _ in range(2)] == ["linked", "refuse"]
    assert "otra persona" in link(outsider, "a")
    assert [link(outsider, "b")[:6], link(stand_in, "c")[:6]] == ["linked"] * 2
    ends_at = str(datetime.now(UTC).date() + timedelta(2))
    body_of(person.call("POST", "/v1/delegations", {"stand_in": stand_in.email, "ends_at": ends_at}))

    request = gate.agent.propose("tell_each", offer(), scope="north/east", card_thread="teams:a:b")
    card = own.wait(request, account="a")
    own.wait(request, account="c")
    settle(gate)
    cards = own.pushes(request, "card")
    assert sorted((push["account"], push["thread"]) for push in cards) == [("a", None), ("c", None)]

    gate.sign_in(person).open("/account").form("Unlink Teams").submit()
    assert "no está vinculada" in own.press(gate, person, card, "approve")
    assert {item["account"] for item in gate.cli_json("channels", "accounts", "own")["items"]} == {"b", "c"}
    gate.cli("channels", "unlink", "own", person.email, fails=True)
    gate.cli("channels", "unlink", "own", outsider.email)
    assert gate.cli_json("channels", "unlink", "own", "--all") == {"unlinked": [stand_in.email]}
    assert "no está vinculada" in own.press(gate, stand_in, card, "approve")
    assert gate.agent.state(request) == "pending"


def test_a_tenants_relay_speaks_for_that_tenant_alone(gate, receiver):
    admin, north, south = gate.add_person(admin=True), Relay(receiver, "theirs"), Relay(receiver, "theirs")
    private = north.table | {"url": f"http://127.0.0.2:{receiver.port}"}
    assert "url" in put(admin, "n", {"channels": {"theirs": private}}, refused="invalid")["detail"]
    for scope, relay in [("n", north), ("s", south)]:
        assert put(admin, scope, {"channels": {"theirs": relay.table}})["channels"]["theirs"]["secret"] == HIDDEN
    member, neighbour = north.person(gate, "approve@n"), south.person(gate, "approve@s", "approve")
    request = gate.agent.propose("of_tenant", {}, scope="n")
    card = north.wait(request)
    fields = {"token": tokens(card)["approve"], "account": neighbour.account}
    body_of(south.call(gate, "presses", fields), "unauthenticated")
    assert "mistyped" in body_of(north.call(gate, "presses", fields | {"token": "x"}), "unauthenticated")["detail"]
    assert "not known here" in north.press(gate, neighbour, card, "approve")
    assert south.pushes() == []
    listed = gate.cli_json("channels", "accounts", "theirs", "--tenant", "n")["items"]
    assert listed == [{"email": member.email, "account": member.account}]
    assert "--tenant" in gate.cli("channels", "accounts", "theirs").stdout
    assert "--tenant" in gate.cli("channels", "unlink", "theirs", "--all", fails=True).stderr
    assert north.press(gate, member, card, "approve").startswith("decided")


def test_facts_files_alerts_and_bursts(gate, relays, receiver):
    (relay, _, few), content = relays, offer()
    floods = [gate.agent.propose("flood", {"number": number}) for number in range(3)]
    receiver.script("/on-record", Answer(200, {"total": 99}))
    receiver.script(content["order"], 400)
    request = gate.agent.propose("checked", content)
    card = relay.wait(request)
    assert [section["fields"][0] for section in card["facts"]] == [{"label": "Total", "text": "99"}]
    assert content["order"] in json.dumps(card["message"])
    gate.reviewer.approve(request)
    assert relay.wait(request, "alert", state="failed")["buttons"] == []
    with_file = gate.agent.propose("send_file", {"quote": upload(gate.agent, b"%PDF")})
    assert list(tokens(relay.wait(with_file))) == DECISIONS[1:]
    assert [few.wait(None, "group")[key] for key in ("request", "buttons")] == [None, []]
    for flood in floods:
        gate.agent.withdraw(flood)


def test_the_relay_in_the_manual(new_gate, receiver, tmp_path, stack):
    [code], [config] = (snippets("docs/reference/webhook-channel.md", language) for language in ("python", "toml"))
    assert len(code.splitlines()) <= 40
    port, log = free_port(), tmp_path / "relay.log"
    config = filled(config, {"https://bot.example.com/visto": f"http://127.0.0.1:{port}"})
    gate = new_gate(config, env={"VISTO_CHANNEL_SECRET": new_secret()}).stop()
    assert "visto channels secret" in gate.cli("check", env={"VISTO_CHANNEL_SECRET": "short"}, fails=True).stderr
    gate.env["VISTO_CHANNEL_SECRET"] = gate.cli("channels", "secret").stdout.strip()
    program, env = [sys.executable, "-c", filled(code, {"3000": port})], os.environ | gate.env | {"VISTO_URL": gate.url}
    output = stack.enter_context(log.open("w"))
    relay = stack.enter_context(subprocess.Popen(program, stdin=subprocess.PIPE, stdout=output, env=env, text=True))
    stack.callback(relay.kill)
    eventually(lambda: is_listening(port))
    assert "bot works" in gate.start().cli("check", "--channels").stdout
    wrong = gate.cli("check", "--channels", env={"VISTO_CHANNEL_SECRET": new_secret()}, fails=True)
    assert "same secret" in wrong.stdout

    def type_in(*lines):
        print(*lines, sep="\n", file=relay.stdin, flush=True)

    def token(label, count):
        return eventually(lambda: re.findall(rf"\[{label}\] (\S+)\n", log.read_text())[count - 1 :])[0]

    type_in("mistyped", "")
    type_in(Relay(receiver, "bot").code_for(gate, gate.add_person("offers.approve")))
    request = gate.agent.propose("send_offer", {"price": 80})
    type_in(token("Request changes", 1), "Less")
    gate.agent.revise(gate.agent.until(request, "changes_requested"), {"price": 90})
    type_in(token("Approve", 2))
    assert [one["comment"] for one in gate.agent.until(request, "approved")["decisions"]] == ["Less", None]
    assert "'price': '90'" in log.read_text()
