"""SIGHUP."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import Caller
from harness.offers import action, approved, by_http, offer, order_of
from harness.receiver import Answer
from harness.waiting import eventually, throughout
from operations.support import reload

pytestmark = pytest.mark.only("sqlite")


def test_new_settings_take_effect_and_sealed_messages_stay(new_gate, receiver):
    gate = new_gate(by_http(receiver.url, 'headers = { X-Token = "old-token" }') + action("dropped"))
    agent, reviewer = gate.agent, gate.reviewer
    earlier, browser = agent.propose("send_offer", offer()), gate.sign_in(reviewer)
    gate.server = 'cors_origins = ["https://app.example.com"]\nmetrics_token = "a-token-for-prometheus"'
    config = by_http(receiver.url, 'headers = { X-Token = "new-token" }').replace("/offers/", "/deals/")
    assert "was reloaded" in reload(gate, config + action("added"))

    assert [one["name"] for one in agent.get("/v1/actions")["items"]] == ["send_offer", "added"]
    agent.propose("dropped", offer(), refused="invalid")
    browser.open(earlier["url"]).form("Approve").submit()
    later = approved(gate)
    for request, start in [(earlier, "/offers/"), (later, "/deals/")]:
        [entry] = receiver.wait_for(order_of(request))
        assert (entry.path.startswith(start), entry.headers["X-Token"]) == (True, "new-token")
    answer = agent.call("GET", "/v1/actions", headers={"Origin": "https://app.example.com"})
    assert answer.headers["Access-Control-Allow-Origin"] == "https://app.example.com"
    assert Caller(gate.url, "a-token-for-prometheus").call("GET", "/metrics").is_success
    gate.stop()


def test_a_wrong_file_leaves_the_old_settings_in_place(new_gate, receiver):
    good = by_http(receiver.url)
    gate = new_gate(good)
    for config, cause in [
        (good + "[actions.broken", "not valid TOML"),
        (action("added") + good.replace("{{ order }}", "{{ colour }}"), "`colour`"),
        (by_http("${NOT_SET}"), "NOT_SET"),
    ]:
        line = reload(gate, config)
        assert "not reloaded" in line
        assert "visto.toml:" in line
        assert cause in line
    gate.database_url += "-other"
    assert "`server.database` changes only with a restart" in reload(gate, good + action("added"))
    gate.database_url = gate.database.url
    gate.configure(good)
    assert [one["name"] for one in gate.agent.get("/v1/actions")["items"]] == ["send_offer"]
    gate.agent.until(approved(gate), "sent")
    assert "was reloaded" in reload(gate, good + action("added"))


@pytest.mark.both_databases
def test_no_call_wait_or_attempt_notices(new_gate, receiver):
    gate, release, done = new_gate(by_http(receiver.url)), threading.Event(), threading.Event()
    agent, reviewer = gate.agent, gate.reviewer
    receiver.script((content := offer())["order"], Answer(after=release))
    in_flight, waiting = approved(gate, content), agent.propose("send_offer", offer(), continuation={})
    receiver.wait_for(content["order"])

    def work():
        requests = []
        while not done.is_set():
            requests.append(approved(gate))
            assert gate.is_ready
        return requests

    with ThreadPoolExecutor() as pool:
        poll = pool.submit(agent.read, waiting, wait=60)
        pull = pool.submit(agent.post, "/v1/continuations/claim", {"wait": 60})
        traffic = pool.submit(work)
        try:
            for _ in range(10):
                assert "was reloaded" in reload(gate)
        finally:
            done.set()
        # Its lease is still renewed.
        [(due,)] = gate.database.sql("SELECT due_at FROM jobs WHERE id = ?", in_flight["id"])
        eventually(lambda: gate.database.sql("SELECT 1 FROM jobs WHERE id = ? AND due_at > ?", in_flight["id"], due))
        throughout(0.2, lambda: not poll.done() and not pull.done())
        reviewer.reject(waiting)
        assert poll.result()["outcome"] == pull.result()["items"][0]["outcome"] == "rejected"
    release.set()
    for request in [in_flight, *traffic.result()]:
        assert agent.until(request, "sent")["delivery"]["attempts"] == len(receiver.received(order_of(request))) == 1
    if gate.database.kind == "postgres":
        count = (
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'visto'"
        )
        eventually(lambda: gate.database.sql(count) <= [(5,)])
    gate.stop()


def test_a_stop_waits_for_an_attempt_from_before_a_reload(new_gate, receiver):
    gate, release = new_gate(by_http(receiver.url)), threading.Event()
    receiver.script((content := offer())["order"], Answer(after=release))
    request = approved(gate, content)
    receiver.wait_for(content["order"])
    reload(gate)
    gate.process.terminate()
    eventually(lambda: "stopping" in gate.log)
    throughout(0.5, lambda: gate.is_running)
    release.set()
    assert gate.process.wait(60) == 0
    assert gate.database.sql("SELECT state FROM requests WHERE id = ?", request["id"]) == [("sent",)]
