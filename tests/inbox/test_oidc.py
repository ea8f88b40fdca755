"""Signing in through a real OpenID provider."""

import json
import time

import pytest
from playwright.sync_api import expect

from harness.browser import Browser
from harness.names import free_port, unique
from harness.records import read_record
from inbox.providers import account, provider, sign_in, start_provider
from inbox.support import Team, button, heading, link, set_up

on_sqlite = pytest.mark.only("sqlite")


@pytest.fixture(scope="module")
def ports():
    return {"down": free_port()}


@pytest.fixture
def gate(shared_gate, module_gates, ports, receiver, mailpit, database):
    """`work` keeps its claims for userinfo. `entra` has them in the ID token, under Entra's names."""
    work, entra = (ports.setdefault((name, database), free_port()) for name in ("work", "entra"))
    groups = 'scopes = ["groups"]\ngroups = { "/sales" = ["offers.approve@sales"], "/audit" = ["audit"] }'
    roles = 'scopes = ["roles"]\ngroups_claim = "roles"\nemail_verified_claim = "xms_edov"\ngroups.Auditor = ["audit"]'
    mail = f'[identity.email]\nurl = "{mailpit.url}"\nfrom = "visto@example.com"\n'
    providers = provider("work", work, groups) + provider("entra", entra, roles) + provider("down", ports["down"])
    gate = shared_gate(set_up(receiver) + mail + providers)
    start_provider(module_gates[0], work, gate, "work")
    start_provider(module_gates[0], entra, gate, "entra", CLAIMS_IN_ID_TOKEN="1")
    return gate


def grants(page):
    assert page.url.endswith("/account"), page.text
    return [chip.get_text() for chip in page.html.select("main .chip")]


def assert_denied(page, why):
    assert page.status == 401
    assert why in page.html.select_one("[role=alert]").get_text()
    assert page.browser.open("/").status == 401


@on_sqlite
def test_a_deep_link_survives_sign_in_and_a_group_lets_its_member_decide(new_page, gate, screen):
    request, claims = Team(gate, "sales").offer(unique()), account(groups=["/sales", "/other"])
    page = new_page(gate, **screen)
    page.goto(request["url"])
    link(page, "Continue with Work").click()
    button(page, "Continue").click()
    expect(page.get_by_role("alert")).to_contain_text("The sign-in was not completed.")
    link(page, "Continue with Work").click()
    page.get_by_role("textbox").fill(json.dumps(claims))
    button(page, "Continue").click()
    expect(heading(page)).to_have_text(request["title"])
    button(page, "Approve").click()
    assert gate.agent.until(request, "sent")["decisions"][0]["person"] == claims["email"]


@pytest.mark.both_databases
def test_grants_follow_the_groups_at_each_sign_in_and_those_given_by_hand_stay(gate):
    claims = account(groups=["/sales"])
    first = sign_in(gate, claims)
    assert grants(first) == ["offers.approve@sales"]
    gate.cli("people", "grant", claims["email"], "finance.approve")
    renamed = claims | {"groups": ["/audit"], "email": f"new-{claims['email']}"}
    assert grants(sign_in(gate, renamed)) == ["finance.approve", "audit"]
    assert grants(first.browser.open("/account")) == ["finance.approve", "audit"]

    entries = gate.add_person(admin=True).get("/v1/journal")["items"]
    [last, *_] = [entry for entry in entries if entry["subject"] == claims["email"]]
    assert (last["actor"], last["details"]) == ("oidc:work", ["+audit", "-offers.approve@sales"])


@pytest.mark.both_databases
def test_only_a_verified_address_meets_an_invitation_and_only_once(gate):
    claims = account()
    assert_denied(sign_in(gate, claims), "That account has no access here.")
    gate.add_person("audit", email=claims["email"])
    assert_denied(sign_in(gate, claims | {"email_verified": False}), "no verified email address")
    assert grants(sign_in(gate, claims | {"email": claims["email"].upper()})) == ["audit"]
    assert_denied(sign_in(gate, claims | {"sub": unique()}), "already connected to another")


@on_sqlite
def test_entras_claims_are_read_from_the_id_token(gate):
    claims = account(roles=["Auditor"], email_verified=None)
    assert_denied(sign_in(gate, claims, "entra"), "no verified email address")
    assert_denied(sign_in(gate, claims | {"xms_edov": "0"}, "entra"), "no verified email address")
    for yes in [True, "1"]:
        assert grants(sign_in(gate, account(roles=["Auditor"], xms_edov=yes), "entra")) == ["audit"]


@on_sqlite
def test_cognitos_verdicts_are_read_though_they_are_text(gate):
    assert_denied(sign_in(gate, account(groups=["/audit"], email_verified="false")), "no verified email address")
    assert grants(sign_in(gate, account(groups=["/audit"], email_verified="true"))) == ["audit"]


@on_sqlite
def test_a_providers_clock_may_be_a_little_ahead(gate):
    assert grants(sign_in(gate, account(groups=["/audit"], nbf=int(time.time()) + 50))) == ["audit"]
    assert_denied(sign_in(gate, account(groups=["/audit"], nbf=int(time.time()) + 600)), "was not completed")


@on_sqlite
def test_by_default_a_sign_in_confirms_the_grants_for_twelve_hours(gate):
    claims, before = account(groups=["/audit"]), int(time.time())
    assert grants(sign_in(gate, claims)) == ["audit"]
    until = read_record(gate, "accounts", email=claims["email"])["confirmed_until"] / 1000
    assert before <= until - 12 * 3600 <= time.time()


@on_sqlite
def test_someone_signed_in_connects_an_account_and_is_then_mailed_no_link(new_page, gate, mailpit):
    person, other = gate.add_person("audit"), gate.add_person()
    claims, page = account(email_verified=None), new_page(gate, person)
    page.goto("/account")
    button(page, "Connect your Entra account").click()
    page.locator("[name=claims]").fill(json.dumps(claims))
    button(page, "Continue").click()
    expect(page.get_by_text("You sign in with Entra.")).to_be_visible()
    assert person.email in sign_in(gate, claims, "entra").text

    for asker in (person, other):
        Browser(gate.url).open("/").form("Email me a link").submit(email=asker.email)
    mailpit.wait_for(other.email)
    assert mailpit.received(person.email) == []


@on_sqlite
def test_the_providers_answer_works_once_and_only_in_the_browser_that_asked(gate):
    browser = Browser(gate.url)
    form = browser.open("/oidc/work").form()
    browser.client.follow_redirects = False
    resume = form.submit(claims=json.dumps(account(groups=["/audit"]))).response.headers["Location"]
    callback = browser.open(resume).response.headers["Location"]
    browser.client.follow_redirects = True

    assert_denied(Browser(gate.url).open(callback), "began in another browser")
    assert_denied(browser.open(callback.replace("state=", "state=x")), "began in another browser")
    twin = Browser(gate.url)
    twin.client.cookies.update(browser.client.cookies)
    assert browser.open(callback).status == 200
    assert_denied(twin.open(callback), "was not completed")


@on_sqlite
def test_two_tabs_sign_in_side_by_side_and_each_comes_to_its_own_request(new_page, gate):
    team, first, claims = Team(gate, "sales"), new_page(gate), account(groups=["/sales"])
    tabs = [(first, team.offer(unique())), (first.context.new_page(), team.offer(unique()))]
    for tab, request in tabs:
        tab.goto(request["url"])
        link(tab, "Continue with Work").click()
        tab.get_by_role("textbox").fill(json.dumps(claims))
    for tab, request in tabs:
        button(tab, "Continue").click()
        expect(heading(tab)).to_have_text(request["title"])


@on_sqlite
def test_a_provider_that_is_down_is_named_as_the_cause(gate):
    assert_denied(Browser(gate.url).open("/oidc/down"), "The sign-in service cannot be reached.")
    assert "discovery document cannot be fetched" in gate.log
    assert "s3cret" not in gate.log


@on_sqlite
@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ('[identity.oidc.work]\nissuer = "http://id.example.com"\nclient_id = "a"', "must start with https://"),
        ('[identity.oidc.work]\nissuer = "https://id.example.com"\nclient_id = "a"\ngroups.a = ["b c"]', "bad grant"),
        ('[identity.oidc.a]\nissuer = "https://id.example.com"\nclient_id = "a"\ngrants_last = "13h"', "1s to 12h"),
        ('[identity.email]\nurl = "smtp://mail.example.com"\nfrom = "nobody"', "must be a sender"),
    ],
)
def test_a_mistake_in_the_settings_is_named_with_its_line(new_gate, settings, problem):
    printed = new_gate(settings, start=False).cli("check", fails=True).stderr
    assert problem in printed
    assert "visto.toml:" in printed


def lines(page):
    return [" ".join(line.get_text().split()) for line in page.html.select(".lines li > span:has(.chip)")]


@pytest.mark.both_databases
def test_each_grant_shows_its_source_and_an_account_can_be_disconnected(gate):
    claims, admin = account(groups=["/sales", "/audit"]), gate.add_person(admin=True)
    email, elsewhere, own = claims["email"], sign_in(gate, claims).browser, sign_in(gate, claims).browser
    gate.cli("people", "grant", email, "audit")
    about = gate.sign_in(admin).open(f"/admin/people/{email}")
    for page in [own.open("/account"), about]:
        assert lines(page) == [
            "audit Given by an administrator · From a group at Work",
            "offers.approve@sales From a group at Work",
        ]
    assert [form.fields["revoke"] for form in about.forms("Revoke")] == ["audit"]
    for people in [admin.get("/v1/people"), gate.cli_json("people", "list")]:
        [listed] = [person for person in people["items"] if person["email"] == email]
        [connected] = listed["accounts"]
        assert (connected["provider"], connected["subject"], connected["email"]) == ("work", claims["sub"], email)
        assert (listed["given_by_hand"], connected["grants"]) == (["audit"], ["offers.approve@sales", "audit"])

    assert grants(own.open("/account").form("Disconnect").submit()) == ["audit"]
    assert elsewhere.open("/account").status == 401
    path = f"/v1/people/{email}/disconnect"
    admin.post(path, {"provider": "work"}, refused="not_found")
    for disconnect in [
        lambda: admin.post(path, {"provider": "work"}),
        lambda: gate.cli("people", "disconnect", email, "work"),
        lambda: about.form("Disconnect").submit(),
    ]:
        browser = sign_in(gate, claims | {"sub": unique()}).browser
        assert browser.open("/account").status == 200
        disconnect()
        assert browser.open("/account").status == 401
    assert admin.get("/v1/journal")["items"][0]["details"] == ["oidc:work", "-offers.approve@sales", "-audit"]


@on_sqlite
def test_someone_who_is_refused_chooses_another_account(new_page, gate, screen):
    page = new_page(gate, **screen)
    page.goto("/account")
    for way, claims in [("Continue with Work", account()), ("Use another account", account(groups=["/audit"]))]:
        link(page, way).click()
        page.locator("[name=claims]").fill(json.dumps(claims))
        button(page, "Continue").click()
    expect(heading(page)).to_have_text(claims["email"])


@on_sqlite
def test_a_failed_connect_leaves_the_same_person_signed_in(new_page, gate):
    person, colleague = gate.add_person("audit"), account(groups=["/audit"])
    sign_in(gate, colleague)
    page = new_page(gate, person)
    page.goto("/account")
    button(page, "Connect your Down account").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    link(page, "Go back").click()
    button(page, "Connect your Work account").click()
    page.locator("[name=claims]").fill(json.dumps(colleague))
    button(page, "Continue").click()
    expect(page.get_by_text(f"You are still signed in as {person.email}.")).to_be_visible()
    expect(link(page, "Continue with Work")).to_have_count(0)

    button(page, "Use another account").click()
    page.locator("[name=claims]").fill(json.dumps(own := account()))
    button(page, "Continue").click()
    expect(heading(page)).to_have_text(person.email)
    expect(page.get_by_text(own["email"])).to_be_visible()
