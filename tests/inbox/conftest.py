import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from inbox.support import DESKTOP, SCREENS, Team, set_up

expect.set_options(timeout=30_000)

NO_FIRST_MOMENT = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(":root { --first-moment: 0s }");
    document.adoptedStyleSheets = [sheet];
}"""


# Not for the session: Playwright keeps an event loop running, which other tests must not meet.
@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium-headless-shell")
    assert program, "there is no chromium-headless-shell on PATH"
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        yield playwright.chromium.launch(executable_path=program, args=[offline, "--no-proxy-server"])


@pytest.fixture
def new_page(chromium, stack):
    """`new_page(gate, person=None, **options)`: a browser of its own. A script that throws fails the test.

    Buttons ignore a press in their first moment. A test presses sooner than a person, so that moment has no length
    unless it asks for `guard=True`. Without scripts it always has, and `click` waits for its end.
    """
    errors = []

    def new_page(gate, person=None, *, guard=False, **options):
        context = chromium.new_context(base_url=gate.url, **DESKTOP | {"locale": "en-GB"} | options)
        stack.callback(context.close)
        if not guard:
            context.add_init_script(NO_FIRST_MOMENT)
        if person:
            cookies = gate.sign_in(person).client.cookies.items()
            context.add_cookies([{"name": name, "value": value, "url": gate.url} for name, value in cookies])
        context.on("weberror", lambda error: errors.append(error.error))
        return context.new_page()

    yield new_page
    assert errors == []


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(set_up(receiver))


@pytest.fixture
def team(gate):
    return Team(gate)


@pytest.fixture(params=SCREENS)
def screen(request):
    return SCREENS[request.param]


@pytest.fixture
def page(new_page, team, screen):
    """The team's reviewer, once at a desk and once on a phone."""
    return new_page(team.gate, team.reviewer, **screen)


@pytest.fixture(params=[True, False], ids=["scripts", "no scripts"])
def scripts(request):
    return request.param


@pytest.fixture
def desk(new_page, team):
    """The team's reviewer, where the size of the screen makes no difference."""
    return new_page(team.gate, team.reviewer)
