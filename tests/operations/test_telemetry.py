"""Metrics and logs."""

import json

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness.api import Caller
from harness.gate import visto
from harness.names import unique
from harness.offers import answered, approved, changed, offer
from harness.receiver import Answer
from harness.waiting import eventually
from operations.support import reload, set_up

TOKEN = "a-token-for-prometheus"


def scrape(caller):
    """Each sample by its name and the values of its labels, as Prometheus's own library reads them."""
    answer = caller.call("GET", "/metrics")
    assert answer.headers["Content-Type"].startswith("application/openmetrics-text")
    samples = [sample for family in text_string_to_metric_families(answer.text) for sample in family.samples]
    return {(sample.name.removeprefix("visto_"), *sample.labels.values()): sample.value for sample in samples}


@pytest.mark.only("sqlite")
def test_metrics_are_not_public(gate, agent, reviewer):
    for token in [None, "", TOKEN]:
        Caller(gate.url, token).get("/metrics", refused="unauthenticated")
    for caller in [agent, reviewer]:
        caller.get("/metrics", refused="forbidden")
    assert scrape(gate.add_person(admin=True))["database_up",] == 1


@pytest.mark.only("sqlite")
def test_the_version_is_in_the_metrics_and_on_the_administration_page(gate):
    version, admin = visto("--version").stdout.split()[1], gate.add_person(admin=True)
    assert scrape(admin)["build_info", version] == 1
    assert f"Visto {version}" in gate.sign_in(admin).open("/admin/people").text


@pytest.mark.only("sqlite")
def test_a_token_that_could_be_guessed_is_refused(new_gate):
    assert "metrics_token" in new_gate("", start=False, server='metrics_token = "abc"').cli("check", fails=True).stderr


@pytest.mark.both_databases
def test_metrics_count_what_happened(new_gate, receiver):
    gate = new_gate(set_up(receiver), server=f'metrics_token = "{TOKEN}"')
    agent, reviewer, prometheus = gate.agent, gate.reviewer, Caller(gate.url, TOKEN)
    prometheus.get("/v1/requests", refused="unauthenticated")
    Caller(gate.url, TOKEN + "x").get("/metrics", refused="unauthenticated")
    at_start = scrape(prometheus)
    assert at_start["outcomes_total", "send_offer", "approved"] == at_start["outbox_lag_seconds", "send:crm"] == 0

    agent.until(answered(gate, receiver, 429, 200), "sent")
    agent.until(answered(gate, receiver, 500), "unknown")
    content = offer()
    for _ in range(2):
        agent.propose("send_offer", content)
    sent_back = reviewer.request_changes(agent.propose("send_offer", offer()))
    reviewer.reject(agent.revise(sent_back, changed(sent_back)))
    approved(gate, action="send_in_an_hour")
    for _ in range(3):
        agent.withdraw(agent.propose("act_alone", offer(), continuation={}))
    for item, result in zip(
        agent.post("/v1/continuations/claim", {"max": 2})["items"], ["continued", "no_branch"], strict=True
    ):
        agent.post(f"/v1/continuations/{item['id']}/complete", {"lease_token": item["lease_token"], "result": result})
    reload(gate)
    eventually(lambda: scrape(prometheus)["outbox_lag_seconds", "pull"] > 0)

    now = {name: value for name, value in scrape(prometheus).items() if value and "_bucket" not in name[0]}
    assert 0 < now.pop(("decision_seconds_sum", "send_offer")) < 600
    del now["decision_seconds_sum", "send_in_an_hour"], now["outbox_lag_seconds", "pull"]
    assert {name: value for name, value in now.items() if name[0] != "build_info"} == {
        ("requests_total", "send_offer"): 4,
        ("requests_total", "send_in_an_hour"): 1,
        ("requests_total", "act_alone"): 3,
        ("outcomes_total", "send_offer", "approved"): 1,
        ("outcomes_total", "send_offer", "unknown"): 1,
        ("outcomes_total", "send_offer", "changes_requested"): 1,
        ("outcomes_total", "send_offer", "rejected"): 1,
        ("outcomes_total", "act_alone", "withdrawn"): 3,
        ("decision_seconds_count", "send_offer"): 3,
        ("decision_seconds_count", "send_in_an_hour"): 1,
        ("retries_total", "crm"): 1,
        ("continuations_total", "continued"): 1,
        ("continuations_total", "no_branch"): 1,
        ("reloads_total", "applied"): 1,
        ("waiting_requests", "pending"): 1,
        ("waiting_requests", "approved"): 1,
        ("waiting_requests", "unknown"): 1,
        ("database_up",): 1,
    }


@pytest.mark.both_databases
def test_the_fullest_log_names_requests_and_holds_no_content(new_gate, receiver):
    gate, word = new_gate(set_up(receiver), env={"VISTO_LOG_FORMAT": "json", "VISTO_LOG_LEVEL": "debug"}), unique("w")
    agent, reviewer = gate.agent, gate.reviewer
    receiver.script(word, Answer(400, f"No, {word}"))
    more = {"key": word, "summary": word, "scope": word, "continuation": {"thread": word, "data": word}}
    request = agent.propose("send_offer", offer(text=word, order=word), **more)
    agent.propose("send_offer", offer(price=word), refused="invalid")
    agent.approve(request, refused="forbidden")
    reviewer.approve(request, comment=word)
    agent.until(request, "failed")
    gate.stop()

    assert not any(secret in gate.log for secret in [word, agent.token, reviewer.token])
    entries = [json.loads(line) for line in gate.log.splitlines() if not line.startswith(("Visto is at", "For a new"))]
    assert all({"time", "level", "message"} <= entry.keys() for entry in entries)
    about = [entry for entry in entries if entry.get("request") == request["id"]]
    assert [entry["events"] for entry in about if entry["level"] == "debug"] == [
        "proposed",
        "decision_refused",
        "approved,attempt_started",
        "failed",
    ]
    assert [(entry["destination"], entry["status"]) for entry in about if entry["level"] == "warn"] == [("crm", 400)]


@pytest.mark.only("sqlite")
def test_by_default_each_outcome_has_one_line(gate, agent):
    request = agent.until(approved(gate), "sent")
    [line] = eventually(lambda: [line for line in gate.log.splitlines() if request["id"] in line])
    assert f'request="{request["id"]}" action="send_offer" agent="{agent.name}" state="sent"' in line
