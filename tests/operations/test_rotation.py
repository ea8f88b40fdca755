"""Replacing an agent's key and webhook secret without a gap."""

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness.api import Caller
from harness.names import unique
from harness.offers import offer
from harness.waiting import eventually


class Rotating:
    """An agent, and every pair of secrets that it has had."""

    def __init__(self, gate, receiver):
        self.gate, self.receiver, agent = gate, receiver, gate.add_agent("--callback", receiver.url)
        self.name, self.secrets = agent.name, [{"key": agent.token, "webhook_secret": agent.webhook_secret}]

    def rotate(self, *flags):
        self.secrets.append(self.gate.cli_json("agents", "rotate", self.name, *flags))

    def keys_that_work(self):
        return [Caller(self.gate.url, one["key"]).call("GET", "/v1/actions").is_success for one in self.secrets]

    def secrets_that_verify(self):
        agent, path = Caller(self.gate.url, self.secrets[-1]["key"]), unique("/push/")
        agent.withdraw(agent.propose("send_offer", offer(), continuation={"url": self.receiver.url + path}))
        [push] = self.receiver.wait_for(path)

        def verifies(secret):
            try:
                return bool(Webhook(secret).verify(push.body, dict(push.headers)))
            except WebhookVerificationError:
                return False

        return [verifies(one["webhook_secret"]) for one in self.secrets]


@pytest.fixture
def rotating(gate, receiver):
    return Rotating(gate, receiver)


@pytest.mark.both_databases
def test_old_and_new_both_work_during_the_overlap_and_a_plain_rotation_ends_it(rotating):
    rotating.rotate("--overlap", "1h")
    rotating.rotate("--overlap", "1d")
    assert rotating.keys_that_work() == rotating.secrets_that_verify() == [True, True, True]
    rotating.rotate()
    assert rotating.keys_that_work() == rotating.secrets_that_verify() == [False, False, False, True]


@pytest.mark.both_databases
def test_an_overlap_ends_by_itself_and_no_later_one_extends_it(rotating):
    rotating.rotate("--overlap", "2s")
    rotating.rotate("--overlap", "1h")
    eventually(lambda: rotating.keys_that_work() == [False, True, True])
    assert rotating.secrets_that_verify() == [False, True, True]


@pytest.mark.only("sqlite")
def test_an_administrator_asks_for_one_in_the_api_or_the_inbox(gate, rotating):
    admin, path = gate.add_person(admin=True), f"/v1/agents/{rotating.name}/rotate"
    admin.post(path, {"overlap": 31 * 86400}, refused="invalid")
    assert "30 days" in gate.cli("agents", "rotate", rotating.name, "--overlap", "31d", fails=True).stderr
    rotating.secrets.append(admin.post(path, {"overlap": 3600}))
    assert admin.get("/v1/journal")["items"][0]["details"] == ["overlap 1h"]
    page = gate.sign_in(admin).open("/admin/agents")
    [form] = [form for form in page.forms("Replace") if form.action.endswith(rotating.name)]
    form.submit(overlap="on")
    assert rotating.keys_that_work() == [True, True]
    form.submit()
    assert rotating.keys_that_work() == [False, False]
