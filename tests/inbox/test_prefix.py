"""A `public_url` with a path."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from cards.relay import Relay
from harness.api import Caller
from harness.browser import Browser
from harness.names import free_port
from harness.offers import action, offer
from harness.passkeys import verify_independently
from hooks.support import POLICY, Conversation
from inbox.providers import account, provider, start_provider
from inbox.support import Team, button, heading, link, set_up
from inbox.test_links import link_in
from inbox.test_passkeys import Device

PREFIX = "/tools/visto"


@pytest.fixture
def gate(new_gate, receiver):
    gate = new_gate(set_up(receiver), start=False)
    gate.url += PREFIX
    gate.server = f'public_url = "{gate.url}/"'
    return gate.configure().start()


@pytest.fixture(scope="module")
def relay(receiver):
    return Relay(receiver)


@pytest.fixture(scope="module")
def provider_port():
    return free_port()


@pytest.fixture
def connected(shared_gate, module_gates, mailpit, relay, provider_port):
    """A gate with an OpenID provider, sign-in by mail and a relay. Passkeys need it to have a name."""
    gate = shared_gate(
        provider("work", provider_port, 'scopes = ["groups"]\ngroups.staff = ["approve"]')
        + f'[identity.email]\nurl = "{mailpit.url}"\nfrom = "visto@example.com"\n'
        + relay.channel()
        + action("signed", settings="passkey = true")
        + action("on_a_card", settings='notify = ["team"]')
        + POLICY,
        start=False,
    )
    if not gate.is_running:
        gate.url = f"http://localhost:{gate.port}{PREFIX}"
        gate.server = f'public_url = "{gate.url}"'
        gate.configure().start()
        start_provider(module_gates[0], provider_port, gate, "work")
    return gate


def watched(page, gate):
    """The page, and a function that lists its calls to the gate outside the path, which a proxy would not pass on."""
    asked, origin = [], gate.url.removesuffix(PREFIX)
    page.on("request", lambda request: asked.append(request.url))
    return page, lambda: [url for url in asked if url.startswith(f"{origin}/") and not url.startswith(f"{gate.url}/")]


def test_a_reviewer_and_their_scripts_never_leave_the_path(gate, new_page):
    team, page, asked = Team(gate), new_page(gate), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(gate.link(team.reviewer))
    button(page, "Sign in").click()
    request = team.offer()
    assert request["url"].startswith(f"{gate.url}/requests/")
    # It appears with no reload.
    page.get_by_role("link", name="1842").click()
    button(page, "Approve").click()
    team.agent.until(request, "sent")
    link(page, "Overview").click()
    expect(page).to_have_url(f"{gate.url}/overview")
    assert [url for url in asked if not url.startswith(f"{gate.url}/")] == []
    assert {cookie["path"] for cookie in page.context.cookies()} == {PREFIX}


def test_every_link_and_form_lies_under_it_and_peoples_text_is_left_alone(gate):
    team, text = Team(gate), 'See <a href="/offers">this</a>'
    request = team.offer(changes={"text": text})
    browser = gate.sign_in(team.add("offers.approve", admin=True))
    assert text in browser.open(request["url"]).text
    seen, waiting = set(), [gate.url, f"{gate.url}/admin", f"{gate.url}/nowhere"]
    while waiting:
        page = browser.open(waiting.pop())
        assert page.url.startswith(gate.url)
        assert page.status == (404 if "nowhere" in page.url else 200), page.url
        for element in page.html.select("*"):
            for name, value in element.attrs.items():
                is_path = isinstance(value, str) and value.startswith("/") and name not in ("value", "data-key")
                assert not is_path or value.startswith(f"{PREFIX}/"), element
        found = {urlsplit(url).path: url for url in page.links() if url.startswith(gate.url)}
        waiting += [url for path, url in found.items() if path not in seen]
        seen |= found.keys()
    assert len(seen) > 10

    # As behind a proxy that strips it.
    origin = gate.url.removesuffix(PREFIX)
    assert Caller(origin, team.agent.token).read(request)["url"] == request["url"]
    assert Browser(origin).open(f"{PREFIX}x/readyz").status == 404
    assert gate.stranger.get("/openapi.json")["servers"] == [{"url": PREFIX}]
    listed = gate.cli("requests", "list", env={"VISTO_URL": gate.url, "VISTO_TOKEN": team.reviewer.token})
    assert request["id"] in listed.stdout


@pytest.mark.only("sqlite")
def test_a_deep_link_survives_sign_in_through_a_provider(connected, new_page):
    gate, claims = connected, account(groups=["staff"])
    request, (page, strayed) = gate.agent.propose("on_a_card", offer()), watched(new_page(gate), gate)
    page.goto(request["url"])
    link(page, "Continue with Work").click()
    page.get_by_role("textbox").fill(json.dumps(claims))
    button(page, "Continue").click()
    expect(heading(page)).to_have_text(request["title"])
    button(page, "Approve").click()
    assert gate.agent.until(request, "approved")["decisions"][0]["person"] == claims["email"]
    assert strayed() == []


@pytest.mark.only("sqlite")
def test_a_passkey_is_added_signs_in_and_approves(connected, new_page):
    gate, person = connected, connected.add_person("approve")
    request, (page, strayed) = gate.agent.propose("signed", offer()), watched(new_page(gate), gate)
    Device(page)
    page.goto(gate.link(person))
    button(page, "Sign in").click()
    button(page, "Sign out").wait_for()
    page.goto(f"{gate.url}/account")
    button(page, "Add a passkey").click()
    gate.cli("people", "confirm-passkey", person.email, page.locator("#passkeys li code").first.inner_text())
    button(page, "Sign out").click()
    expect(heading(page)).to_have_text("Sign in")
    page.goto(request["url"])
    button(page, "Sign in with a passkey").click()
    button(page, "Approve").click()
    gate.agent.until(request, "approved")
    [signed] = [event["passkey"] for event in gate.agent.events(request) if "passkey" in event]
    assert verify_independently(signed, gate.url.removesuffix(PREFIX))["verdict"] == "approve"
    assert strayed() == []


@pytest.mark.only("sqlite")
def test_a_cards_link_leads_by_a_mailed_link_to_its_request_and_a_relays_press_counts(connected, relay, mailpit):
    gate = connected
    person, request = relay.person(gate, "approve"), gate.agent.propose("on_a_card", offer())
    card = relay.wait(request)
    assert card["link"]["url"] == f"{gate.url}/requests/{request['id']}"
    browser = Browser(gate.url)
    browser.open(card["link"]["url"]).form("Email me a link").submit(email=person.email)
    url = link_in(*mailpit.wait_for(person.email))
    assert url.startswith(f"{gate.url}/sign-in/")
    page = browser.open(url).form().submit()
    assert (page.status, page.url) == (200, card["link"]["url"])
    assert relay.press(gate, person, card, "approve").startswith("decided")
    assert gate.agent.state(request) == "approved"


@pytest.mark.only("sqlite")
def test_the_hook_and_the_doctor_use_the_path(connected, tmp_path):
    gate, talk = connected, Conversation("claude-code", {})
    home = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": "", "CLAUDE_CONFIG_DIR": ""}
    key_file = Path(gate.cli_json("hook", "install", "claude-code", env=home)["key_file"])
    assert json.loads(key_file.read_text())["url"] == gate.url
    browser, call = gate.sign_in(gate.add_person("tools.approve", "approve")), talk.shell("make deploy")
    [url] = re.findall(r"http://\S+", talk.ask(call, "--key-file", key_file).words)
    assert url.startswith(f"{gate.url}/requests/")
    browser.open(url).form("Approve").submit()
    assert talk.ask(call, "--key-file", key_file, wait=20).is_allowed

    found = {finding["check"]: finding for finding in gate.cli_json("doctor")["findings"]}
    assert f"{gate.url} leads to this installation" in found["public URL"]["detail"]
    assert [found[check]["status"] for check in ["public URL", "sign-in work"]] == ["ok", "ok"]


def test_a_path_that_would_need_escaping_is_refused(new_gate):
    gate = new_gate("", start=False)
    for rest in ["/a b", "/a?b", "/a#b", "/a;b", "//a", "/a'"]:
        gate.server = f'public_url = "https://example.com{rest}"'
        assert "`server.public_url` must be" in gate.configure().cli("check", fails=True).stderr
