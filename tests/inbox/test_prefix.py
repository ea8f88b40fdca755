"""A `public_url` with a path."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from harness.api import Caller
from harness.browser import Browser
from inbox.support import Team, button, link, set_up

PREFIX = "/tools/visto"


@pytest.fixture
def gate(new_gate, receiver):
    gate = new_gate(set_up(receiver), start=False)
    gate.url += PREFIX
    gate.server = f'public_url = "{gate.url}/"'
    return gate.configure().start()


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


def test_a_path_that_would_need_escaping_is_refused(new_gate):
    gate = new_gate("", start=False)
    for rest in ["/a b", "/a?b", "/a#b", "/a;b", "//a", "/a'"]:
        gate.server = f'public_url = "https://example.com{rest}"'
        assert "`server.public_url` must be" in gate.configure().cli("check", fails=True).stderr
