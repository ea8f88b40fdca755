"""`visto rehearse`"""

import json

import pytest

from harness import digits
from harness.gate import ROOT, visto
from harness.names import unique
from harness.oauth import Provider
from harness.offers import MAIL, POST, action, answered, approved, by_http, by_mail, http_destination, offer
from harness.receiver import Answer

pytestmark = pytest.mark.only("sqlite")
TRIALS = ["approval", "rejection", "silence", "change", "strangers", "retry", "restart", "pause", "replay"]
RULES = """
[[actions.send_offer.rules]]
name = "small"
when = "price < 10"
then = "approve"
[[actions.send_offer.rules]]
when = "price > 1000"
then = "require"
permission = "finance"
approvals = 2
[[actions.send_offer.rules]]
when = "price > 9000"
then = "reject"
reason = "Far too much"
"""


@pytest.fixture
def rehearse(tmp_path):
    def rehearse(config, content, *flags, name="send_offer", **options):
        (tmp_path / "visto.toml").write_text(config)
        # As Notepad saves it.
        (tmp_path / "content.json").write_text(f"\ufeff{digits.dumps(content)}\r\n")
        done = visto("rehearse", name, "--content", "content.json", *flags, cwd=tmp_path, **options)
        assert not (tmp_path / "data").exists()
        return done

    return rehearse


def seen(done):
    report = json.loads(done.stdout)
    assert report["passed"]
    assert all(trial["passed"] for trial in report["trials"])
    return {trial["name"]: trial["seen"] for trial in report["trials"]}


def test_it_runs_beside_a_live_server_and_touches_nothing_real(new_gate, receiver, tmp_path):
    settings = 'key = "{{ order }}"\nundo_window = "1h"\nallow_self_approval = false\nretain = "0s"'
    gate = new_gate(by_http(receiver.url) + action("send_guarded", "crm", settings))
    before, content = gate.agent.until(approved(gate), "sent"), offer()
    (tmp_path / "offer.json").write_text(digits.dumps(content))
    (scratch := tmp_path / "scratch").mkdir()
    env = {"TMPDIR": str(scratch), "http_proxy": receiver.url}
    printed = gate.cli("rehearse", "send_guarded", "--content", tmp_path / "offer.json", env=env).stdout

    assert f"POST /offers/{content['order']}" in printed
    assert '"price":89.10' in printed
    assert "a person is always asked" in printed
    lines = [line for line in printed.splitlines() if line.startswith(("PASS", "FAIL"))]
    assert [line[:4] for line in lines] == ["PASS"] * len(TRIALS)
    assert "got it once, as sealed" in lines[0]
    assert "a change to its content" in lines[3]
    assert "the requester" in lines[4]
    assert all("got it once" in line and "`unknown`" in line for line in lines[5:7])
    assert "nothing during the pause" in lines[7]
    assert receiver.received(content["order"]) == receiver.received("127.0.0.1") == []
    assert gate.reviewer.list() == [gate.reviewer.read(before)]
    assert list(scratch.iterdir()) == []


def test_it_says_where_a_rule_skips_the_person(rehearse, receiver):
    config = by_http(receiver.url, 'dedupes_for = "24h"') + RULES
    printed = rehearse(config, offer(price=5)).stdout
    assert "the rule `small` approves this content, so no person would be asked" in printed
    assert printed.count("PASS") == len(TRIALS) + 1
    assert printed.count("came again under the same key") == 2


def test_as_many_people_approve_as_the_rules_call_for(rehearse, receiver):
    done = rehearse(by_http(receiver.url) + RULES, offer(price=2000), "--json")
    assert list(seen(done)) == TRIALS
    report = json.loads(done.stdout)
    assert (report["approving_rules"], report["approved_by_rule"]) == (["small"], None)


def test_mail_with_an_attachment_arrives_as_sealed(rehearse):
    example = ROOT / "examples/sales-quote"
    content = json.loads((example / "offer.json").read_text()) | {"quote": str(example / "quote.pdf")}
    content["text"] += "\n.\n.A line with a dot, and ünïcödé ✓"
    env = {"SMTP_URL": "smtp://127.0.0.1:1"}
    done = rehearse((example / "smtp.toml").read_text(), content, "--json", name="send_quote", env=env)
    assert "mail to buyer@example.com, accounts@example.com" in seen(done)["approval"]


def test_an_agent_that_acts_itself_is_held_to_its_claim(rehearse):
    assert list(seen(rehearse(action("send_offer"), offer(), "--json"))) == TRIALS


def test_a_message_that_cannot_be_sent_fails_its_trials(rehearse):
    # The address has the form of one, and its domain has no spelling in ASCII.
    done = rehearse(by_mail("smtp://127.0.0.1:1"), offer(recipient="buyer@ü.123"), fails=True)
    assert "FAIL  Approval sends the exact message once: the receiver got nothing" in done.stdout
    assert "PASS  Rejection sends nothing" in done.stdout


def test_content_that_nobody_could_approve_is_refused_with_the_cause(rehearse, receiver):
    config = by_http(receiver.url) + RULES
    for content, cause in [
        (offer(text=None), "lacks text"),
        (offer(price=9999), "Far too much"),
        (offer(colour="red"), "content.colour"),
        ([], "must be a JSON object"),
    ]:
        assert cause in rehearse(config, content, fails=True).stderr
    hurried = action("send_offer", settings='expires_in = "30m"\nundo_window = "1h"')
    assert "`undo_window` is not shorter" in rehearse(hurried, offer(), fails=True).stderr
    assert "no action `other`" in rehearse(config, offer(), name="other", fails=True).stderr
    assert "real destination" in rehearse(action("send_offer"), offer(), "--live", "--yes", fails=True).stderr


def test_live_sends_nothing_without_a_yes(rehearse, receiver):
    content = offer()
    for answer in ["", "n\n"]:
        asked = rehearse(by_http(receiver.url), content, "--live", stdin=answer, fails=True).stderr
        assert f"TWICE to {receiver.url}" in asked
    assert receiver.received(content["order"]) == []


@pytest.mark.parametrize(
    ("answers", "finding", "passes"),
    [
        ([Answer(201, {"id": 7}), Answer(200, {"id": 7})], "deduplicates", True),
        ([Answer(201, {"id": 7}), Answer(201, {"id": 8})], "does_not_deduplicate", False),
        ([Answer(200, "ok"), Answer(200, "ok")], "cannot_tell", True),
        ([Answer(200, {"ok": False, "error": "no_room_1"})], "not_accepted", False),
        ([Answer(401, "Who is sesame-1234?")], "not_accepted", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_live_sends_twice_under_one_key_and_reads_the_answers(rehearse, receiver, answers, finding, passes):
    content = offer(order=unique())
    receiver.script(content["order"], *answers)
    config = by_http(receiver.url, 'dedupes_for = "24h"\nheaders = { Authorization = "Bearer sesame-1234" }')
    done = rehearse(config, content, "--live", "--json", stdin="y\n", fails=not passes)
    live = json.loads(done.stdout)["live"]
    assert (live["finding"], live["passed"]) == (finding, passes)
    assert [answer["status"] for answer in live["answers"]] == [answer.status for answer in answers]
    assert "sesame" not in done.stdout + done.stderr
    entries = receiver.received(content["order"])
    assert len(entries) == len(answers)
    assert len({(entry.key, entry.body) for entry in entries}) == 1
    assert (entries[0].json, entries[0].headers["Authorization"]) == (content, "Bearer sesame-1234")


def test_a_mails_copies_are_compared(rehearse):
    send = f'{MAIL}\ncc = "cc@example.com"\nbcc = "blind@example.com"\nreply_to = "help@example.com"'
    trials = seen(rehearse(by_mail("smtp://127.0.0.1:1", send=send), offer(), "--json"))
    assert "cc@example.com, blind@example.com" in trials["approval"]


def test_confirm_is_rehearsed_and_a_live_trial_keeps_the_new_refresh_token(new_gate, receiver):
    provider, content = Provider(receiver), offer()
    confirm = 'confirm = { path = "/offers/{{ order }}", arrived_when = "body.id is defined" }'
    send = f'{POST}\nheaders = {{ Idempotency-Key = "{{{{ visto.key }}}}" }}\n{confirm}'
    settings = f'idempotency_header = "Request-Id"\n{provider.refreshing()}'
    gate = new_gate(http_destination("crm", receiver.url, settings) + action("send_offer", "crm", send=send))
    (gate.folder / "content.json").write_text(digits.dumps(content))
    receiver.script(content["order"], provider.guard(404), provider.guard(Answer(200, {"id": 7})))
    done = gate.cli("rehearse", "send_offer", "--content", gate.folder / "content.json", "--live", "--yes", "--json")
    for trial in ("retry", "restart"):
        assert f"`confirm` got 404 for GET /offers/{content['order']}, so it is `unknown`" in seen(done)[trial]
    assert [check["finding"] for check in json.loads(done.stdout)["live"]["checks"]] == ["absent", "arrived"]

    provider.tokens.clear()
    gate.agent.until(answered(gate, receiver, provider.guard()), "sent")
    assert (len(provider.grants), provider.is_revoked) == (2, False)


def test_facts_from_a_tenant_s_own_source_need_a_tenant_or_a_file(rehearse):
    config = """
destinations.orders = { type = "http", per_tenant = true }
[actions.send_offer]
permission = "approve"
facts.order = { via = "orders", path = "/order", fields.price = { from = "/price", type = "number" } }
"""
    assert "Give the --scope of a tenant, or the facts with --facts" in rehearse(config, {}, fails=True).stderr
