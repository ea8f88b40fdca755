"""Pausing and resuming in the inbox, with scripts off."""

import pytest

from harness.offers import offer, order_of, usual_set_up

pytestmark = pytest.mark.only("sqlite")


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(usual_set_up(receiver))


def test_an_administrator_pauses_sees_what_is_held_and_resumes_in_one_step(gate, receiver):
    admin, bot = gate.add_person("audit", admin=True), gate.add_agent()
    browser, reviewing = gate.sign_in(admin), gate.sign_in(gate.reviewer)
    assert reviewing.open("/admin/pauses").status == 403
    assert f"{gate.url}/admin/pauses" in browser.open("/").links()
    refused = browser.open("/admin/pauses").form("Pause what is chosen").submit(reason="<b>A leak</b>")
    assert refused.status == 422
    assert "Choose an agent" in refused.text
    preview = refused.form("Pause what is chosen").submit(agent=bot.name)

    good, bad = (gate.reviewer.approve(bot.propose("send_offer", offer())) for _ in range(2))
    for page in (reviewing.open(good["url"]), reviewing.open("/?show=attention"), browser.open("/")):
        assert f"by {admin.email}" in page.text
        assert "<b>A leak</b>" in page.text
    changed = preview.form("Resume").submit()
    assert changed.status == 409
    assert good["title"] in changed.text

    form = changed.form("Resume, and reject only the ticked ones")
    for _ in range(2):
        assert "Requests let go: 1. Rejected: 1." in form.submit(reject=bad["id"]).text
    receiver.wait_for(order_of(good))
    assert (bot.state(bad), receiver.received(order_of(bad))) == ("rejected", [])
    assert f"A pause by {admin.email} holds it" in reviewing.open(good["url"]).text


def test_replacing_a_key_can_pause_its_agent(gate):
    browser, bot = gate.sign_in(gate.add_person(admin=True)), gate.add_agent()
    request = gate.reviewer.approve(bot.propose("act_alone", offer()))
    [form] = [form for form in browser.open("/admin/agents").forms("Replace") if form.action.endswith(bot.name)]
    preview = browser.open(form.submit(pause="on").html.find("a", string="Done")["href"])
    assert "One approved request would go out" in preview.text
    assert request["title"] not in preview.text
    preview.form("Reject all, then resume").submit()
    assert gate.reviewer.state(request) == "rejected"
