"""Search and filters."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from harness.waiting import eventually
from inbox.support import Team, button, expect_rows, link, listed, refund, set_up
from operations.support import bytes_on_disk

pytestmark = pytest.mark.both_databases
TITLED = '[actions.titled]\npermission = "offers.approve"\ntitle = "{{ title }}"\n'
PRICED = '[actions.priced]\npermission = "offers.approve"\nfields.price.type = "number"\n'


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(set_up(receiver) + TITLED + PRICED)


def finder(team, person=None):
    browser = team.gate.sign_in(person or team.reviewer)
    return lambda text="", **filters: listed(browser.open(f"/?{urlencode({'q': text, 'show': 'all'} | filters)}"))


def ids(*requests):
    return [request["id"] for request in requests]


def test_a_search_finds_all_that_is_shown_whatever_the_accents_case_and_order(team):
    find = finder(team)
    lines = [{"sku": "INV77041", "note": "filler " * 30_000 + "Zanzíbar"}]
    content = {"title": "Refund to Panadería del Río for order 1036", "lines": lines, "gift": None, "paid": True}
    bakery = team.propose("titled", content, summary="Große Straße, Łódź: 東京都の店 ΟΔΟΣ co\u00adoperative")
    assert find("panaderia") == ids(bakery), "straight after the proposal"
    mail = team.offer("10365", changes={"recipient": "ana@tienda.example"})
    other = team.offer("7", changes={"recipient": "anabel@tienda.example"})
    money = team.propose("refund", refund(amount=431_299))

    typed = ["refund Río", "RIO panadería", "Ri\u0301o", "#1036", "panad", "1036 order", "zanzibar", "77041"]
    typed += ["GROSSE strasse", "lodz", "東京", "οδος", "cooperative", '"refund" (río)', "\uff50anaderia"]
    typed += [bakery["id"], bakery["id"].upper(), bakery["id"][:24], bakery["url"]]
    for text in typed:
        assert find(text) == ids(bakery), text
    for text, found in [
        ("ana@tienda.example", [mail]),
        ("tienda", [other, mail]),
        ("order/10365", [mail]),
        ("4312.99 EUR", [money]),
        (team.agent.name, [money, other, mail, bakery]),
    ]:
        assert find(text) == ids(*found), text
    for text in ["null", "true", "sku", "reference", "panaderia tienda", "103", "{", '":"']:
        assert find(text) == [], text

    team.agent.revise(bakery, {"title": "Refund to Molino Azul"}, summary="")
    assert (find("panaderia"), find("molino")) == ([], ids(bakery))


def test_an_amount_is_found_with_or_without_its_final_zeros(team):
    find = finder(team)
    short, long, whole = (team.propose("priced", {"price": Decimal(text)}) for text in ("1238.5", "1238.70", "1238"))
    cents = team.propose("refund", refund(amount=431_290))
    for text, found in [("1238.50", short), ("1238.7", long), ("1238.00", whole), ("4312.9", cents)]:
        assert find(text) == ids(found), text
    assert find("1238.05") == []


def test_what_is_typed_is_never_query_syntax(team):
    find, request = finder(team), team.propose("titled", {"title": "Cats or dogs, near and not far"})
    for text in [
        "cats OR dogs",
        "NOT far",
        "NEAR(cats dogs)",
        "cats AND",
        "-cats",
        "!cats & dogs:*",
        "^cats'",
        '"cats',
    ]:
        assert find(text) == ids(request), text
    for text in ["cats OR birds", "cats | birds", "words:cats", "*", "%", "_", "\\", "'", '"', "c%s", "ñ" * 255]:
        assert find(text) == [], text
    assert find(" ".join(chr(0x4E00 + n) for n in range(128))) == []


def test_a_reader_finds_and_is_offered_only_what_they_may_see(team):
    gate, strangers = team.gate, Team(team.gate)
    bots = [gate.add_agent() for _ in range(3)]
    mine = bots[0].propose("titled", {"title": "Walrus"}, scope=f"{team.scope}/north")
    theirs = bots[1].propose("titled", {"title": "Walrus"}, scope=strangers.scope)
    narrowed = bots[2].propose("titled", {"title": "Walrus"}, scope=f"{team.scope}/board", permission="board")
    team.colleague.reject(mine), strangers.reviewer.reject(theirs)
    find = finder(team)
    assert (find("walrus"), find(theirs["id"]), find(narrowed["id"])) == (ids(mine), [], [])
    assert finder(team, team.add("audit"))("walrus") == ids(narrowed, mine)
    assert find(decider=strangers.reviewer.email) == []

    page = gate.sign_in(team.reviewer).open("/")
    offered = {options["id"]: [one["value"] for one in options("option")] for options in page.html("datalist")}
    assert offered == {
        "known-agent": [bots[0].name],
        "known-scope": [team.scope, f"{team.scope}/north"],
        "known-decider": [team.colleague.email],
    }


def test_state_decider_and_dates_narrow_a_list_and_combine(team):
    waiting, rejected, sent = (team.offer(order) for order in "123")
    team.colleague.reject(rejected)
    team.agent.until(team.reviewer.approve(sent), "sent")
    find, day = finder(team), timedelta(days=1)
    first, last = (datetime.fromisoformat(request["created_at"]).date() for request in (waiting, sent))
    for filters, found in [
        ({"state": "rejected", "show": "waiting"}, [rejected]),
        ({"state": "pending"}, [waiting]),
        ({"decider": team.colleague.email.upper(), "show": "waiting"}, [rejected]),
        ({"decider": team.reviewer.email, "state": "sent", "text": "offer", "agent": team.agent.name}, [sent]),
        ({"decider": team.reviewer.email, "state": "rejected"}, []),
        ({"agent": "nobody"}, []),
        ({"from": first, "to": last}, [sent, rejected, waiting]),
        ({"from": first, "show": "waiting"}, [waiting]),
        ({"from": last + day}, []),
        ({"to": first - day}, []),
        ({"to": first - day, "show": "waiting"}, []),
        ({"from": last + day, "from_offset": 1440, "state": "sent"}, [sent]),
        ({"from": "0001-01-01", "to": "9999-12-30"}, [sent, rejected, waiting]),
    ]:
        assert find(**filters) == ids(*found), filters
    browser = team.gate.sign_in(team.reviewer)
    for query, field in [("state=open", "state"), ("to=2030-02-30", "to"), ("to=2030-01-01&to_offset=x", "to_offset")]:
        refused = browser.open(f"/?{query}")
        assert (refused.status, field in refused.html.select_one(".warning").get_text()) == (422, True)


@pytest.mark.only("sqlite")
def test_the_filters_go_by_the_readers_own_day(new_page, team):
    request = team.reviewer.reject(team.offer("1"))
    proposed = datetime.fromisoformat(request["created_at"]).astimezone(UTC)
    zone = "Pacific/Kiritimati" if proposed.hour >= 10 else "Pacific/Pago_Pago"
    day = proposed.astimezone(ZoneInfo(zone)).date()
    assert day != proposed.date()
    page = new_page(team.gate, team.reviewer, timezone_id=zone)
    page.goto("/")
    page.get_by_text("Filters").click()
    for label in ["Proposed from", "Proposed until"]:
        page.get_by_label(label).fill(str(day))
    button(page, "Apply").click()
    link(page, "Look in the history").click()
    expect_rows(page, request["title"])
    page.get_by_label("State").select_option(label="Sent")
    page.get_by_label("Decided by").fill(team.reviewer.email)
    button(page, "Apply").click()
    expect(page.get_by_role("heading", name="Nothing found")).to_be_visible()


def test_erasure_takes_the_words_of_every_revision_out_of_the_index(new_gate, receiver):
    team = Team(new_gate(set_up(receiver) + TITLED))
    gate, find = team.gate, finder(team)
    # Enough words for many pages of the index, each with a word as its key.
    secrets = " ".join(f"quokka{n:x}z" for n in range(5000))
    kept, request = team.offer("7"), team.offer("8", changes={"text": secrets})
    assert find("quokka") == ids(request)
    request = team.reviewer.reject(team.agent.revise(request, request["content"] | {"text": "Wombat"}))
    assert find("wombat") == ids(request)
    gate.cli("erase", "--request", request["id"], "--yes")

    assert (find("wombat"), find("quokka"), find("discount")) == ([], [], ids(kept))
    assert find(request["id"]) == find("order/8") == ids(request)
    assert gate.database.sql("SELECT words FROM search_words WHERE request = ?", request["id"]) == [("",), ("",)]
    if gate.database.kind == "sqlite":
        assert [word in bytes_on_disk(gate) for word in (b"discount", b"quokka", b"wombat")] == [True, False, False]
        # A large file is not written anew, and neither is its index.
        gate.database.sql("CREATE TABLE ballast AS SELECT zeroblob(34000000)")
        neighbour = team.offer("9", changes={"text": " ".join(f"{n:x}x" for n in range(5000))})
        request = team.offer("10", changes={"text": secrets + " ".join(f" {n:x}numbat" for n in range(5000))})
        assert find("quokka") == ids(team.reviewer.reject(request))
        gate.cli("erase", "--request", request["id"], "--yes")
        assert [word in bytes_on_disk(gate) for word in (b"quokka", b"umbat")] == [False, False]
        assert (find("quokka"), find("abcx")) == ([], ids(neighbour))


def test_the_index_fills_with_no_search_and_a_word_may_be_in_any_number_of_requests(new_gate, receiver):
    team = Team(new_gate(set_up(receiver)))
    sql, request = team.gate.database.sql, team.offer("7")
    eventually(lambda: sql("SELECT request FROM search_words") == [(request["id"],)])
    sql("""INSERT INTO search_words (request, revision, words)
        WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 10000)
        SELECT 'other', n, ' discount ' FROM up""")
    later, _ = team.offer("8"), team.offer("9", changes={"text": "No."})
    assert finder(team)("discount") == ids(later, request)


@pytest.mark.only("postgres")
def test_the_approval_cycle_does_not_wait_for_the_index(team):
    with team.gate.database.locked("search_words", "ACCESS EXCLUSIVE") as is_awaited:
        first = team.offer("7")
        eventually(is_awaited)
        request = team.offer("8")
        request = team.agent.revise(request, request["content"] | {"text": "Wombat"})
        team.agent.until(team.reviewer.approve(request), "sent")
    find = finder(team)
    eventually(lambda: (find("discount"), find("wombat")) == (ids(first), ids(request)))
