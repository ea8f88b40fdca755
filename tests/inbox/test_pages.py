"""What must hold on every page. Set SCREENSHOTS to a folder to keep a picture of each."""

import os
import re
from pathlib import Path

import pytest

from harness.gate import ROOT
from inbox.support import DESKTOP, PHONE, Team, set_up
from inbox.tours import TOURS

pytestmark = pytest.mark.only("sqlite")

LOOKS = {
    "desktop-light-en": DESKTOP | {"color_scheme": "light", "locale": "en-GB", "timezone_id": "Europe/London"},
    "phone-dark-es": PHONE | {"color_scheme": "dark", "locale": "es-MX", "timezone_id": "America/Mexico_City"},
}
# The one frame holds the operator's mail, and runs no script.
AUDIT = """async () => (await axe.run({ iframes: false, resultTypes: ["violations"] })).violations
    .map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(" ")}`)"""


def ways_in(mailpit):
    return f"""
[identity.email]
url = "{mailpit.url}"
from = "visto@example.com"
[identity.oidc.work]
label = "Example ID"
issuer = "{mailpit.api}"
client_id = "visto"
"""


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("tour", TOURS)
def test_each_page_is_accessible_translated_and_fits_the_screen(new_gate, new_page, receiver, mailpit, tour, look):
    gate = new_gate(set_up(receiver) + ways_in(mailpit))
    gate.agent = gate.add_agent(name="sales-assistant")
    team = Team(gate, "sales", "reviewer@example.com")
    page, faults, axe = new_page(gate, team.reviewer, **LOOKS[look]), {}, ROOT / "node_modules/axe-core/axe.min.js"
    loaded = []
    page.on("request", lambda request: request.frame == page.main_frame and loaded.append(request.url))

    for stop in tour(page, team, receiver):
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder) / look / f"{stop}.png", full_page=True)
        page.evaluate(axe.read_text())
        found = page.evaluate(AUDIT) + re.findall(r"\[\[[\w-]+\]\]", page.content())
        if page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]:
            found.append("it scrolls sideways")
        if page.locator("html").get_attribute("lang") != look[-2:]:
            found.append("it is in the wrong language")
        faults[stop] = found

    assert len(faults) > 10
    assert {stop: found for stop, found in faults.items() if found} == {}
    assert [url for url in loaded if not url.startswith(gate.url)] == []
