"""Pages, cards and commands show facts apart from the agent's words."""

import json

import pytest

from facts.support import FACT, set_up, where_and_when
from harness.gate import visto
from harness.waiting import eventually


def words(element):
    return " ".join(element.get_text(" ").split())


def test_the_page_compares_says_where_and_when_and_shows_a_change(gate, order, receiver):
    request = gate.agent.propose("offer", order.content)
    browser = gate.sign_in(gate.reviewer)
    page = browser.open(request["url"])
    assert "Price 80 EUR On record: 120 EUR -40 EUR, -33.3 %" in words(page.html.select_one(".card"))
    record = page.html.select_one(".on-record")
    for shown in ["List price 120 EUR", order.email, "Stock (for information) none", f"orders ({receiver.url})"]:
        assert shown in words(record)
    assert record.time["datetime"] == request["fact_sources"][0]["read_at"]

    order.set(130)
    page.form("Approve").submit()
    gate.agent.until(request, "pending")
    page = browser.open(request["url"])
    assert "List price 130 EUR was 120 EUR" in words(page.html.select_one(".on-record"))
    assert "List price, on record 120 130 EUR" in words(page.html.select_one(".changes"))
    assert "The record had changed, so nothing went out" in page.text
    browser.client.headers["Accept-Language"] = "es"
    assert "El registro ha cambiado." in browser.open(request["url"]).text


def test_the_batch_page_and_the_terminal_say_where_and_when(gate, order, receiver):
    request = gate.agent.propose("claimed", order.content)
    source, read_at = f"orders ({receiver.url})", request["fact_sources"][0]["read_at"]
    page = gate.sign_in(gate.reviewer).open("/batch/claimed")
    [record] = [record for record in page.html.select(".on-record") if order.email in record.text]
    assert ("List price 120 EUR" in words(record), source in words(record)) == (True, True)
    assert record.time["datetime"] == read_at

    shown = visto("requests", "show", request["id"], env={"VISTO_URL": gate.url, "VISTO_TOKEN": gate.reviewer.token})
    agents, _, on_record = shown.stdout.partition("On record: Order")
    assert order.email not in agents
    for part in ["120 EUR", order.email, f"{source}, {read_at}"]:
        assert part in on_record


def test_a_preview_does_not_approve_facts_that_have_changed_since(gate, order):
    request = gate.agent.propose("offer", order.content)
    browser = gate.sign_in(gate.reviewer)
    form = browser.open(f"{request['url']}/edit?digest={request['digest']}").form("Preview")
    [name] = [name for name, value in form.fields.items() if value == "80"]
    preview = form.submit(**{name: "90"})
    assert "-30 EUR, -25 %" in preview.text
    order.set(130)
    assert "The preview is out of date" in preview.form("Approve").submit().text
    assert gate.agent.read(request)["revision"] == 1


def test_a_card_shows_them_and_a_change_brings_a_new_one(new_gate, receiver, mailpit, order):
    channel = f'[channels.team]\ntype = "email"\nurl = "{mailpit.url}"\nfrom = "visto@example.com"\n'
    gate = new_gate(channel + set_up(receiver, 'notify = ["team"]'))
    reviewer = gate.reviewer
    request = gate.agent.propose("offer", order.content)
    [mail] = mailpit.wait_for(reviewer.email)
    for shown in ["Price, on record: 120 EUR (-40 EUR, -33.3 %)", "On record: Order", f"orders ({receiver.url})"]:
        assert shown in mail.get_content()
    assert where_and_when(request) in mail.get_content()
    order.set(130)
    reviewer.approve(request)
    [again] = eventually(lambda: mailpit.received(reviewer.email)[1:])
    assert "The record has changed." in again.get_content()
    assert "List price, before: 120 EUR" in again.get_content()


@pytest.fixture
def command(tmp_path, receiver, order):
    (tmp_path / "visto.toml").write_text(set_up(receiver))
    (tmp_path / "content.json").write_text(json.dumps(order.content))
    (tmp_path / "facts.json").write_text('\ufeff{"order": {"price": 200, "email": "given@example.com"}}\r\n')
    return lambda *arguments, **options: visto(*arguments, "--content", "content.json", cwd=tmp_path, **options)


def test_check_reads_the_source_or_takes_the_facts_from_a_file(command, order, tmp_path):
    assert "on record │ 120 EUR (-40 EUR, -33.3 %)" in command("check", "--action", "offer").stdout
    order.answer(404)
    assert "was not found in `orders`" in command("check", "--action", "offer", fails=True).stderr
    given = json.loads(command("check", "--action", "offer", "--facts", "facts.json", "--json").stdout)
    assert (given["facts"]["order"]["price"], given["rules"][0]["then"]) == (200, "require")
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(("action", "flags"), [("offer", []), ("claimed", ["--facts", "facts.json"])])
def test_a_rehearsal_reads_at_most_once_and_tries_a_change_and_an_outage(command, order, action, flags):
    report = json.loads(command("rehearse", action, *flags, "--json").stdout)
    seen = {trial["name"]: trial["seen"] for trial in report["trials"]}
    assert "nothing after a change to `facts.order.price`" in seen["fact"]
    assert "nothing while it was down" in seen["source"]
    assert (len(order.readings), order.offers) == (0 if flags else 1, [])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("facts.order.price * 0.5", "facts.order.prise", "`facts.order` has: price, email, stock"),
        ("facts.order.email }}", "facts.order.mail }}", "`facts.order.mail`, which is not declared"),
        ('"/stock"', '"stock"', "must be a JSON pointer"),
        ('"facts.order.price" }', '"facts.order.email" }', "names a fact of type email"),
        ('unit = "EUR", label', 'unit = "USD", label', "names a fact in USD"),
        ("/orders/{{ order }}", "/orders/{{ facts.order.email }}", "One fact cannot read another"),
        ("fields.order =", 'fields.facts = { type = "json" }\nfields.order =', "Rename the field"),
    ],
)
def test_a_mistake_stops_the_start(tmp_path, receiver, old, new, problem):
    (tmp_path / "visto.toml").write_text(set_up(receiver).replace(old, new))
    assert problem in visto("check", cwd=tmp_path, fails=True).stderr


def test_a_schema_file_names_the_fact_to_compare_with(new_gate, order, receiver):
    gate = new_gate(set_up(receiver), start=False)
    filed = f'[actions.filed]\npermission = "approve"\nschema = "offer.json"\n[actions.filed.facts.order]{FACT}'
    gate.configure(gate.config + filed)

    def compare_with(fact):
        properties = {"order": {"type": "string"}, "price": {"type": "number", "x-compare-with": fact}}
        (gate.folder / "offer.json").write_text(json.dumps({"type": "object", "properties": properties}))

    for fact, problem in [("facts.order.prize", "must name one of"), ("facts.order.email", "names a fact of type")]:
        compare_with(fact)
        assert f"`x-compare-with` on `price` that {problem}" in gate.cli("check", fails=True).stderr
    compare_with("facts.order.price")
    request = gate.start().agent.propose("filed", order.content)
    card = gate.sign_in(gate.reviewer).open(request["url"]).html.select_one(".card")
    assert "On record: 120 EUR -40" in words(card)
