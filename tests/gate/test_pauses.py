"""Pauses, through the API and the command line. Each test pauses an agent or a scope of its own."""

import threading

import pytest

from harness.names import unique
from harness.offers import approved, assert_never_sent, fields_of, offer, order_of, types_of, usual_set_up
from harness.receiver import Answer
from harness.waiting import eventually


@pytest.fixture
def admin(gate):
    if not hasattr(gate, "admin"):
        gate.admin = gate.add_person(admin=True)
    return gate.admin


@pytest.fixture
def bot(gate):
    return gate.add_agent()


def resume(admin, pause, **body):
    refused = body.pop("refused", None)
    return admin.post(f"/v1/pauses/{pause['id']}/resume", body, refused=refused)


@pytest.mark.both_databases
def test_what_is_approved_is_held_then_shown_and_then_rejected_or_sent(gate, admin, bot, reviewer, receiver):
    asked = {"agent": bot.name, "reason": "Its key is in a public repository."}
    pause = admin.post("/v1/pauses", asked)
    assert admin.post("/v1/pauses", asked)["id"] == pause["id"]
    good, bad = (reviewer.approve(bot.propose("send_offer", offer())) for _ in range(2))
    assert (good["state"], good["held"]["by"], good["held"]["reason"]) == ("approved", admin.email, asked["reason"])
    assert_never_sent(gate, receiver, good, bad)
    metrics = admin.call("GET", "/metrics").text.splitlines()
    assert {"visto_pauses 1", "visto_held_requests 2"} <= set(metrics)

    preview = admin.get(f"/v1/pauses/{pause['id']}")
    assert [(held["id"], held["title"]) for held in preview["requests"]] == [(good["id"], None), (bad["id"], None)]
    late = reviewer.approve(bot.propose("send_offer", offer()))
    resume(admin, pause, seen=preview["seen"], refused="stale_digest")
    assert fields_of(resume(admin, pause, reject=[approved(gate)["id"]], refused="invalid")) == {"reject"}
    resumed = resume(admin, pause, reject=[bad["id"], late["id"]], comment="Not ours.")
    assert (resumed["released"], resumed["rejected"]) == (1, 2)

    receiver.wait_for(order_of(good))
    assert bot.until(good, "sent")["held"] is None
    assert types_of(bot.events(good)) == ["proposed", "held", "approved", "released", "attempt_started", "sent"]
    decision = bot.read(bad)["decisions"][-1]
    assert (decision["person"], decision["verdict"], decision["comment"]) == (admin.email, "reject", "Not ours.")
    assert_never_sent(gate, receiver, bad, late)
    resume(admin, pause, refused="not_found")
    entries = admin.get("/v1/journal")["items"][:2]
    assert [(entry["type"], entry["subject"]) for entry in entries] == [
        ("resumed", f"agent:{bot.name}"),
        ("paused", f"agent:{bot.name}"),
    ]
    gate.cli("audit", "verify")


def test_a_pause_outlasts_a_crash_and_only_its_own_options_end_it(new_gate, receiver):
    gate = new_gate(usual_set_up(receiver))
    gate.cli("pause", "--all", "--reason", "A leak.")
    request, expiring = approved(gate), approved(gate, expires_in=3)
    gate.kill().cli("pause", "--destination", "crm")
    assert gate.start().agent.read(request)["held"]["by"] == "command line"
    gate.agent.until(expiring, "expired")
    assert "--destination crm" in gate.cli("resume", "--action", "send_offer", fails=True).stderr
    assert gate.cli_json("resume", "--all")["still_held"] == 1
    assert request["title"] in gate.cli("resume", "--destination", "crm", "--dry-run").stdout
    assert (gate.agent.read(request)["delivery"]["attempts"], receiver.received(order_of(request))) == (0, [])

    gate.kill().cli("resume", "--destination", "crm")
    gate.start()
    assert len(receiver.wait_for(order_of(request))) == 1
    assert gate.cli_json("pauses") == {"items": []}
    assert receiver.received(order_of(expiring)) == []


def test_a_claim_is_refused_and_the_flow_is_told_again_afterwards(gate, bot, reviewer):
    scope = unique("clinic")
    request = reviewer.approve(bot.propose("act_alone", offer(), scope=f"{scope}/north", continuation={"thread": "1"}))
    gate.cli("pause", "--scope", scope, "--reason", "An audit.")
    assert "An audit." in bot.claim(request, "one", refused="paused")["detail"]
    assert (bot.read(request)["outcome"], bot.read(request)["can"]) == (None, ["revise", "withdraw"])
    assert bot.post("/v1/continuations/claim", {})["items"] == []
    gate.cli("resume", "--scope", scope)
    [continuation] = bot.post("/v1/continuations/claim", {"wait": 30})["items"]
    assert (continuation["outcome"], bot.claim(request, "one")["state"]) == ("approved", "sending")


def test_the_answer_tells_of_an_attempt_that_had_begun_and_its_repeat_is_held(gate, admin, bot, reviewer, receiver):
    content, release = offer(), threading.Event()
    receiver.script(content["order"], Answer(500, after=release), 200)
    request = reviewer.approve(bot.propose("send_deduplicated", content))
    receiver.wait_for(content["order"])
    pause = admin.post("/v1/pauses", {"agent": bot.name})
    release.set()
    assert pause["under_way"] == 1
    eventually(lambda: bot.read(request)["held"])
    assert resume(admin, pause, reject_all=True)["rejected"] == 1
    assert (bot.state(request), len(receiver.received(content["order"]))) == ("unknown", 1)


def test_replacing_a_key_offers_the_pause(gate, admin, bot, reviewer):
    request = reviewer.approve(bot.propose("act_alone", offer()))
    assert f"visto pause --agent {bot.name}" in gate.cli("agents", "rotate", bot.name).stderr
    assert reviewer.read(request)["held"] is None
    admin.post(f"/v1/agents/{bot.name}/rotate", {"pause": True})
    assert reviewer.read(request)["held"]["agent"] == bot.name
    assert gate.cli_json("resume", "--agent", bot.name, "--reject-all")["rejected"] == 1
    assert reviewer.read(request)["decisions"][-1]["via"] == "command_line"


def test_only_an_administrator_pauses_and_a_slip_pauses_nothing(gate, admin, agent, reviewer):
    for caller in (agent, reviewer):
        caller.post("/v1/pauses", {"all": True}, refused="forbidden")
        caller.get("/v1/pauses", refused="forbidden")
    slips = [
        ({}, "all"),
        ({"all": True, "agent": agent.name}, "all"),
        ({"agent": "nobody"}, "agent"),
        ({"action": "send_ofer"}, "action"),
        ({"destination": "cmr"}, "destination"),
        ({"scope": "a//b"}, "scope"),
        ({"all": True, "reason": "x" * 501}, "reason"),
    ]
    for body, field in slips:
        assert fields_of(admin.post("/v1/pauses", body, refused="invalid")) == {field}
    assert "--agent names no agent" in gate.cli("pause", "--agent", "nobody", fails=True).stderr
    assert admin.get("/v1/pauses")["items"] == []


def test_a_list_of_pauses_that_was_altered_holds_everything_and_one_that_was_deleted_shows(new_gate, receiver):
    gate = new_gate(usual_set_up(receiver), start=False)
    gate.add_agent(name="other")
    gate.cli("pause", "--agent", "other")
    gate.database.sql("UPDATE settings SET value = replace(value, 'other', 'OTHER') WHERE name = 'pauses'")
    assert approved(gate.start())["held"]["all"]
    gate.kill().database.sql("DELETE FROM settings WHERE name LIKE 'pause%'")
    failed = gate.cli("audit", "verify", fails=True)
    assert "list of pauses" in failed.stdout + failed.stderr
