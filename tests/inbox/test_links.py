"""Signing in by an emailed link, and signing out."""

import re

import pytest
from playwright.sync_api import expect

from harness.browser import Browser
from harness.names import unique
from harness.waiting import eventually
from inbox.support import button, heading, link, press_twice, set_up

pytestmark = pytest.mark.only("sqlite")


@pytest.fixture
def gate(shared_gate, receiver, mailpit):
    return shared_gate(f'{set_up(receiver)}\n[identity.email]\nurl = "{mailpit.url}"\nfrom = "visto@example.com"')


def link_in(mail):
    [url] = re.findall(r"http://\S+", mail.get_content())
    return url


def ask(gate, email, **more):
    return Browser(gate.url).open("/").form("Email me a link").submit(email=email, **more)


def test_a_deep_link_survives_sign_in_by_mail_and_signing_out_ends_it(new_page, team, mailpit, screen):
    request, page = team.offer(), new_page(team.gate, **screen)
    page.goto(request["url"])
    page.get_by_label("Email").fill(team.reviewer.email.upper())
    button(page, "Email me a link").click()
    expect(heading(page)).to_have_text("Check your email")
    [mail] = mailpit.wait_for(team.reviewer.email)
    page.goto(link_in(mail))
    button(page, "Sign in").click()
    expect(heading(page)).to_have_text(request["title"])

    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    button(page, "Sign out").click()
    expect(heading(page)).to_have_text("Sign in")
    page.context.add_cookies([cookie])
    assert page.goto(request["url"]).status == 401


def test_the_side_paths_of_signing_in_keep_the_requests_address(new_page, team, mailpit):
    request, page = team.offer(), new_page(team.gate)
    page.goto(request["url"])
    page.get_by_label("Email").fill("two..dots@example.com")
    button(page, "Email me a link").click()
    expect(page.locator(".problem")).to_contain_text("Type one email address")
    expect(page.get_by_label("Email")).to_have_value("two..dots@example.com")
    button(page, "Español").click()
    page.get_by_label("Correo electrónico").fill(f"x{team.reviewer.email}")
    button(page, "Enviarme un enlace").click()
    expect(heading(page)).to_have_text("Revisa tu correo")
    button(page, "English").click()
    link(page, "Use another address, or ask again").click()
    page.get_by_label("Email").fill(team.reviewer.email)
    press_twice(page, button(page, "Email me a link"))
    page.reload()
    expect(heading(page)).to_have_text("Check your email")

    url, tab = link_in(*mailpit.wait_for(team.reviewer.email)), page.context.new_page()
    elsewhere = Browser(team.gate.url).open(url).form()
    tab.goto(url)
    press_twice(tab, button(tab, "Sign in"))
    expect(heading(tab)).to_have_text(request["title"])
    assert elsewhere.submit().status == 401
    page.reload()
    expect(heading(page)).to_have_text(request["title"])
    page.goto(url)
    expect(heading(page)).to_have_text(request["title"])
    page.goto(url.split("?")[0])
    expect(heading(page)).to_have_text("You are already signed in")
    assert len(mailpit.received(team.reviewer.email)) == 1


def test_a_link_outlasts_scanners_works_once_and_still_remembers_where_to_go(team, mailpit):
    ask(team.gate, team.reviewer.email, next="/overview")
    url, browser = link_in(*mailpit.wait_for(team.reviewer.email)), Browser(team.gate.url)
    for method in ["GET", "HEAD"] * 50:
        assert browser.client.request(method, url).status_code == 200
    assert not browser.client.cookies
    assert browser.open(url).form().submit().url.endswith("/overview")
    used = Browser(team.gate.url).open(url)
    assert "This link has been used, or has expired." in used.text
    assert used.form("Email me a link").fields["next"] == "/overview"


def test_a_mailed_link_lapses_after_15_minutes(team, mailpit):
    ask(team.gate, team.reviewer.email)
    form = Browser(team.gate.url).open(link_in(*mailpit.wait_for(team.reviewer.email))).form()
    age = "UPDATE credentials SET expires_at = expires_at - 900000 WHERE owner = ? AND kind = 'link'"
    team.gate.database.sql(age, team.reviewer.email)
    assert form.submit().status == 401


def test_the_answers_and_the_limit_are_the_same_for_an_address_that_is_nobodys(team, mailpit):
    known, unknown = team.reviewer.email, f"{unique()}@example.com"

    def answers(email):
        pages = [ask(team.gate, email) for _ in range(6)]
        assert int(pages[-1].response.headers["Retry-After"]) > 0
        return [(page.status, page.text.replace(email, "")) for page in pages]

    for_nobody = answers(unknown)
    assert answers(known) == for_nobody
    assert [status for status, _ in for_nobody] == [200] * 5 + [429]
    eventually(lambda: len(mailpit.received(known)) == 5)
    assert mailpit.received(unknown) == []


def test_strangers_cannot_use_up_other_peoples_links(team, mailpit):
    form = Browser(team.gate.url).open("/").form("Email me a link")
    for number in range(320):
        form.submit(email="nobody@example.com")
        assert form.submit(email=f"nobody-{number}@example.com").status == 200
    assert ask(team.gate, team.reviewer.email).status == 200
    mailpit.wait_for(team.reviewer.email)


def test_a_link_is_not_prolonged_by_dropping_its_record(team):
    link = team.gate.link(team.reviewer)
    team.gate.database.sql("UPDATE credentials SET record = NULL, expires_at = NULL WHERE kind = 'link'")
    assert Browser(team.gate.url).open(link).status == 401


@pytest.mark.parametrize("elsewhere", ["https://other.example.com/", "//other.example.com", "/\\other.example.com"])
def test_signing_in_leads_only_to_our_own_pages(team, elsewhere):
    browser = Browser(team.gate.url)
    form = browser.open(team.gate.link(team.reviewer)).form()
    browser.client.follow_redirects = False
    assert form.submit(next=elsewhere).response.headers["Location"] == "/"


def test_an_invitation_is_mailed_in_the_inviters_language_and_not_shown_to_them(gate, mailpit):
    email, admin = f"{unique()}@example.com", gate.add_person(admin=True)
    answer = admin.call("POST", "/v1/people", {"email": email}, headers={"Accept-Language": "es"})
    assert (answer.status_code, answer.json()) == (201, {"email": email, "url": None})
    [mail] = mailpit.wait_for(email)
    assert mail["Subject"] == "Te han invitado a Visto"
    assert email in Browser(gate.url).open(link_in(mail)).form().submit().text
