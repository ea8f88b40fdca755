"""The inbox's script with Chromium's own virtual authenticator. Set SCREENSHOTS to a folder to keep pictures."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from harness.gate import ROOT
from harness.names import unique
from harness.offers import order_of
from harness.passkeys import ON_LOCALHOST, by_name, verify_independently
from inbox.support import button, heading, link
from passkeys.support import assert_untouched, propose, set_up

pytestmark = pytest.mark.only("sqlite")
AUDIT = "async () => (await axe.run({ resultTypes: ['violations'] })).violations.map(({ id }) => id)"


@pytest.fixture
def gate(shared_gate, receiver):
    return by_name(shared_gate(set_up(receiver), server=ON_LOCALHOST))


class Device:
    def __init__(self, page, transport="internal"):
        self.session = page.context.new_cdp_session(page)
        self.session.send("WebAuthn.enable")
        options = {"protocol": "ctap2", "transport": transport, "hasResidentKey": True}
        options |= {"hasUserVerification": True, "isUserVerified": True}
        self.id = self.session.send("WebAuthn.addVirtualAuthenticator", {"options": options})["authenticatorId"]

    def knows_its_user(self, does):
        self.session.send("WebAuthn.setUserVerified", {"authenticatorId": self.id, "isUserVerified": does})


def look_at(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"passkey-{name}.png", full_page=True)
    page.evaluate((ROOT / "node_modules/axe-core/axe.min.js").read_text())
    assert page.evaluate(AUDIT) + re.findall(r"\[\[[\w-]+\]\]", page.content()) == []


def test_a_passkey_is_added_signs_in_and_signs_each_kind_of_decision(gate, new_page, receiver):
    scope = unique("team-")
    person = gate.add_person(f"approve@{scope}")
    page = new_page(gate, person)
    device = Device(page)
    page.goto("/account")
    page.get_by_label("Name of the passkey").fill("Laptop")
    button(page, "Add a passkey").click()
    expect(page.locator("#passkeys li")).to_contain_text("Not confirmed")
    button(page, "Add a passkey").click()
    expect(page.get_by_role("alert")).to_contain_text("has one of your passkeys already")
    look_at(page, "account")
    code = page.locator("#passkeys li code").inner_text()
    admin = new_page(gate, gate.add_person(admin=True))
    admin.goto(f"/admin/people/{person.email}")
    look_at(admin, "person")
    button(admin, "Confirm the passkey").click()
    expect(admin.get_by_text("Confirmed", exact=True)).to_be_visible()

    request, edited = propose(gate, scope=scope), propose(gate, scope=scope)
    receiver.script(order_of(request), 500, 200)
    button(page, "Sign out").click()
    expect(button(page, "Sign in with a passkey")).to_be_visible()
    page.goto(request["url"])
    look_at(page, "sign-in")
    button(page, "Sign in with a passkey").click()
    page.locator("#comment").fill("Checked by phone")
    device.knows_its_user(False)
    button(page, "Approve").click()
    expect(page.get_by_text("The passkey was not used")).to_be_visible()
    look_at(page, "request")
    assert_untouched(gate, request)
    device.knows_its_user(True)
    button(page, "Approve").click()
    page.wait_for_url(re.compile("done="))
    [decision] = gate.agent.until(request, "unknown")["decisions"]
    assert (decision["passkey"], decision["comment"]) == (code, "Checked by phone")

    page.goto(request["url"])
    with page.expect_navigation():
        page.locator("[value=retry]").click()
    page.goto(edited["url"])
    link(page, "Edit").click()
    page.get_by_label("Amount").fill("6000")
    button(page, "Preview").click()
    button(page, "Approve").click()
    page.wait_for_url(re.compile("done="))
    batch = [propose(gate, "refund", amount, scope=scope) for amount in [5000, 6000]]
    page.goto("/batch/refund")
    look_at(page, "batch")
    page.get_by_role("button", name="Approve the ticked ones").click()
    expect(heading(page)).to_have_text("What became of each")

    verdicts = []
    for one in [request, edited, *batch]:
        gate.agent.until(one, "sent")
        events = [event for event in gate.agent.events(one) if "passkey" in event and event["type"] != "edited"]
        verdicts += [verify_independently(event["passkey"], gate.url)["verdict"] for event in events]
    assert verdicts == ["approve", "retry", "approve", "approve", "approve"]


def test_a_second_device_is_added_with_the_first_and_removed(gate, new_page):
    page = new_page(gate, gate.add_person("approve"))
    device = Device(page, "usb")
    page.goto("/account")
    button(page, "Add a passkey").click()
    expect(page.locator("#passkeys li")).to_have_count(1)

    # One authenticator plays both devices, and holds the first key only when that is asked for.
    first = {"authenticatorId": device.id}
    [credential] = device.session.send("WebAuthn.getCredentials", first)["credentials"]
    device.session.send("WebAuthn.clearCredentials", first)

    def swap(route):
        if "credential=" in route.request.post_data:
            device.session.send("WebAuthn.clearCredentials", first)
            device.session.send("WebAuthn.addCredential", first | {"credential": credential})
        route.fallback()

    page.route("**/account/passkeys/challenge", swap)
    button(page, "Add a passkey").click()
    expect(page.locator("#passkeys li")).to_have_count(2)
    page.locator("#passkeys li button").last.click()
    expect(page.locator("#passkeys li")).to_have_count(1)
