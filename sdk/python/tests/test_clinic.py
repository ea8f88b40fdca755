"""The clinic example: its scenarios, its staff page and its SQL."""

import json
import os
import subprocess
import sys
import uuid

import jwt
import psycopg
import pytest
from playwright.sync_api import expect, sync_playwright

import visto
from clinic.gate import Gate, until
from clinic.scenarios import ARRANGEMENTS, SCENARIOS
from clinic.stage import EXAMPLE, NORTH, open_clinic
from support import http_server, program

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# The parts of a Supabase database that grants.sql relies on, with its generous default privileges.
SUPABASE = """
create role anon; create role authenticated; create schema auth;
create table auth.users (id uuid primary key);
create function auth.uid() returns uuid language sql stable
  as $$ select (nullif(current_setting('request.jwt.claims', true), '')::jsonb ->> 'sub')::uuid $$;
grant usage on schema auth to anon, authenticated;
alter default privileges in schema public grant all on tables to anon, authenticated;
alter default privileges in schema public grant all on functions to anon, authenticated;
"""


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_the_scenarios(arrangement, request):
    # One arrangement on each of the gate's databases.
    database = {} if arrangement == "one process" else {"VISTO_DATABASE": request.getfixturevalue("postgres")}
    with open_clinic(*ARRANGEMENTS[arrangement], **database) as clinic:
        for scenario in SCENARIOS:
            scenario(clinic)


@pytest.fixture
def page():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium-headless-shell"), args=QUIET).new_page()


def test_the_chat_command_and_the_staff_page_cancel_an_appointment(page):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "clinic", "chat"], cwd=EXAMPLE / "python", **pipes) as chat:
        page.goto(chat.stdout.readline().split()[-1])
        expect(page.locator("#notice")).to_have_text("Nothing is waiting for you.")
        print("cancel A-1 because I am away", file=chat.stdin, flush=True)
        expect(page.get_by_role("article")).to_contain_text("I am away")
        page.reload()
        page.get_by_label("Comment").fill("Safe travels.")
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_role("article")).to_contain_text("Cancelled.")
        assert "bot: Appointment A-1 is cancelled. Safe travels.\n" in chat.stdout
    assert chat.returncode == 0


def test_the_staff_page_shows_text_literally_and_decides_only_what_it_shows(page):
    with open_clinic() as clinic:
        reason = "<img src=x onerror=alert(1)> \u202e café 👩\u200d⚕\ufe0f"
        content = {"appointment": "A-1", "patient": "patient-1", "reason": reason}
        request = clinic.agent.propose("cancel_appointment", content, scope="clinic/north/chat/1")
        for token, notice in [
            (clinic.token("south@example.com", ["appointments.review@clinic/south"]), "Nothing"),
            ("wrong", "sign in"),
        ]:
            page.goto(f"{clinic.page_url}/#{token}")
            expect(page.locator("#notice")).to_contain_text(notice)
            page.goto("about:blank")

        page.goto(f"{clinic.page_url}/#{clinic.token('reception@example.com', NORTH)}")
        old, new = page.get_by_role("article").nth(0), page.get_by_role("article").nth(1)
        expect(old).to_contain_text(reason.replace("\u202e", "⟦U+202E⟧"))
        expect(old.locator(".warning")).to_be_visible()
        clinic.gate.kill()
        clinic.gate.start()
        clinic.agent.revise(request, {**content, "appointment": "A-2", "reason": "I am away that week."})
        expect(old).to_contain_text("Replaced by a newer version.")
        expect(old.get_by_role("button")).to_have_count(0)
        new.get_by_label("Comment").fill("Please call us.")
        new.get_by_role("button", name="Reject").click()
        decided = until(lambda: clinic.agent.get(request).decisions, "the decision")[0]
        assert (decided.person, decided.revision, decided.comment) == ("reception@example.com", 2, "Please call us.")


def test_the_staff_page_keeps_its_buttons_still_and_shows_an_unconfirmed_cancellation(page):
    with open_clinic() as clinic:
        first, _ = (
            clinic.agent.propose("cancel_appointment", {"appointment": name, "patient": "p"}, scope="clinic/north")
            for name in ("A-1", "A-2")
        )
        page.set_viewport_size({"width": 390, "height": 1400})
        page.goto(f"{clinic.page_url}/#{clinic.token('reception@example.com', NORTH)}")
        cards = page.get_by_role("article")
        below = cards.nth(1).get_by_role("button", name="Approve")
        place = below.bounding_box()
        cards.first.get_by_role("button", name="Approve").click()
        expect(cards.first).to_contain_text("The bot is cancelling it")
        assert below.bounding_box() == place

        as_bot = {"claim_id": "c"}
        clinic.agent.claim(clinic.agent.get(first), **as_bot)
        clinic.agent.report(first, **as_bot, result="unknown")
        expect(cards.nth(2)).to_contain_text("could not confirm")
        assert below.bounding_box() == place
        if picture := os.environ.get("STAFF_PAGE_SCREENSHOT"):
            page.screenshot(path=picture, full_page=True)
        page.reload()
        page.get_by_role("button", name="It is cancelled").click()
        expect(cards.first).to_contain_text("Cancelled.")
        assert clinic.agent.get(first).state == "sent"


def test_the_grants_function_decides_who_may_approve_at_that_moment(postgres, tmp_path, http):
    secret, member, outsider = uuid.uuid4().hex * 2, str(uuid.uuid4()), str(uuid.uuid4())

    def as_role(role, claims, sql):
        with psycopg.connect(postgres) as connection:
            connection.execute(
                "select set_config('role', %s, true), set_config('request.jwt.claims', %s, true)",
                [role, json.dumps(claims)],
            )
            return connection.execute(sql).fetchone()[0]

    def rpc(call):
        """What Supabase's REST API does with the call."""
        headers = {name.lower(): value for name, value in call.headers.items()}
        assert (call.method, call.path, headers["apikey"]) == ("GET", "/rest/v1/rpc/visto_grants", "publishable")
        claims = jwt.decode(headers["authorization"].split()[1], secret, ["HS256"], audience="authenticated")
        return 200, json.dumps(as_role(claims["role"], claims, "select public.visto_grants()")).encode()

    def staff(subject):
        claims = {"iss": "https://clinic.example.com/auth/v1", "aud": "authenticated", "role": "authenticated"}
        return visto.Client(gate.url, jwt.encode({**claims, "sub": subject, "exp": 2**32}, secret), http=http)

    with psycopg.connect(postgres, autocommit=True) as database, http_server(rpc) as rest:
        database.execute(SUPABASE + (EXAMPLE / "grants.sql").read_text())
        database.execute("insert into auth.users values (%s), (%s)", [member, outsider])
        for permission in ("appointments.review", "appointments.cancel"):
            database.execute("insert into staff_permissions values (%s, 'north', %s)", [member, permission])
        assert as_role("authenticated", {"sub": member}, "select visto_grants()") == sorted(NORTH)
        assert as_role("authenticated", {"sub": outsider}, "select count(*) from staff_permissions") == 0
        promotion = "insert into staff_permissions values (auth.uid(), 'north', 'appointments.review') returning 1"
        for role, sql in [("anon", "select visto_grants()"), ("authenticated", promotion)]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                as_role(role, {"sub": outsider}, sql)

        live = f'grants_url = "{rest.url}/rest/v1/rpc/visto_grants"\ngrants_headers = {{ apikey = "publishable" }}'
        config = tmp_path / "visto.toml"
        config.write_text((EXAMPLE / "visto.toml").read_text().replace('grants_claim = "app_metadata.grants"', live))
        with Gate(config, tmp_path, STAFF_JWT_SECRET=secret, STAFF_ORIGIN=rest.url) as gate:
            agent = visto.Client(gate.url, gate.add_agent("bot")["key"], http=http)
            narrowed = {"scope": "clinic/north/chat/1", "permission": "appointments.cancel"}
            first, second = (
                agent.propose("cancel_appointment", {"appointment": name, "patient": "p"}, **narrowed) for name in "AB"
            )
            with pytest.raises(visto.NotFound):
                staff(outsider).decide(first, "approve")
            assert staff(member).decide(first, "approve").state == "approved"
            database.execute("delete from staff_permissions where permission = 'appointments.cancel'")
            with pytest.raises(visto.NotFound):
                staff(member).decide(second, "approve")
