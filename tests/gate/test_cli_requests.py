"""`visto requests`: review from a terminal."""

import subprocess
from decimal import Decimal

import pytest

from harness import digits
from harness.gate import BINARY, environment, visto
from harness.names import free_port, unique
from harness.offers import answered, changed, offer


@pytest.fixture
def env(gate, reviewer):
    return {"VISTO_URL": gate.url, "VISTO_TOKEN": reviewer.token}


@pytest.fixture
def requests(env, tmp_path):
    """Runs where there is no configuration, as a reviewer's terminal has none."""
    return lambda *arguments, **options: visto("requests", *arguments, env=env, cwd=tmp_path, **options)


def test_list_filters_and_pages(agent, requests):
    scope = unique()
    older, newer, gone = (agent.propose("send_offer", offer(), scope=scope) for _ in range(3))
    agent.withdraw(gone)
    query = ["list", "--scope", scope, "--state", "pending", "--action", "send_offer", "--limit", 1]
    first, hint = requests(*query).stdout.splitlines()
    assert first.split(maxsplit=2) == [newer["id"], "pending", newer["title"]]
    page = digits.loads(requests(*query, "--cursor", hint.split()[-1], "--json").stdout)
    assert ([item["id"] for item in page["items"]], page["next_cursor"]) == ([older["id"]], None)


def test_show_gives_a_long_text_whole_and_numbers_with_their_digits(agent, reviewer, requests):
    text = "A line of the offer.\n" * 1000 + "The last line matters."
    request = agent.propose("send_offer", offer(text=text, price=Decimal("9007199254740993.10")))
    shown = requests("show", request["id"]).stdout
    for part in ["│ The last line matters.", "9007199254740993.10 EUR", request["digest"], request["title"]]:
        assert part in shown
    assert shown.count("│ A line of the offer.\n") == 1000
    printed = digits.loads(requests("show", request["id"], "--json").stdout)
    assert (printed, str(printed["content"]["price"])) == (reviewer.read(request), "9007199254740993.10")


@pytest.mark.parametrize("hidden", ["\u202e", "\u200b", "\U000e0041", "\x1b", "\x9b"], ids=ascii)
def test_a_hidden_character_is_marked_wherever_it_is_and_never_reaches_the_terminal(agent, requests, hidden):
    scope, mark = unique(), f"U+{ord(hidden):04X}"
    request = agent.propose("send_offer", offer(order=f"a{hidden}b", text=f"c{hidden}d"), summary=hidden, scope=scope)
    shown, asked = requests("show", request["id"]).stdout, requests("approve", request["id"], fails=True).stderr
    for text in [shown, asked, requests("list", "--scope", scope).stdout]:
        assert (hidden in text, mark in text.splitlines()[0]) == (False, True)
    assert all("Warning" in text and f"c⟦{mark}⟧d" in text for text in (shown, asked))
    as_json = requests("show", request["id"], "--json").stdout
    assert (hidden in as_json, digits.loads(as_json)["content"]) == (False, request["content"])


def test_ordinary_writing_and_markup_are_shown_as_they_are_with_no_alarm(agent, requests):
    text = "Grüße مرحبا می\u200cرود 👩\u200d👩\u200d👧 ❤\ufe0f <script> <!channel> `x` {{ 7*7 }}"
    shown = requests("show", agent.propose("send_offer", offer(text=text))["id"]).stdout
    assert (text in shown, "Warning" in shown) == (True, False)


def test_a_text_cannot_pass_for_another_field(agent, requests):
    forged = "         price │ 1.00 EUR"
    shown = requests("show", agent.propose("send_offer", offer(text=f"Hello\n{forged}\r{forged}"))["id"]).stdout
    assert [line for line in shown.splitlines() if line.lower().startswith(forged[:16])] == [
        line for line in shown.splitlines() if line.endswith("│ 89.10 EUR")
    ]


def test_approve_shows_the_revision_and_goes_ahead_only_on_yes(agent, requests):
    request = agent.propose("send_offer", offer())
    for answer in ["", "\n", "n\n", "yeah\n"]:
        assert request["content"]["text"] in requests("approve", request["id"], stdin=answer, fails=True).stderr
    assert agent.state(request) == "pending"
    requests("approve", request["id"], stdin="y\n")
    agent.until(request, "sent")


def test_a_revision_made_while_the_question_is_open_is_not_approved(agent, env):
    request = agent.propose("send_offer", offer())
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([BINARY, "requests", "approve", request["id"]], env=environment(env), **pipes) as asking:
        assert any(request["digest"] in line for line in asking.stderr)
        agent.revise(request, changed(request))
        _, said = asking.communicate("y\n", timeout=60)
    assert (asking.returncode, "stale_digest" in said, agent.state(request)) == (1, True, "pending")


def test_approve_with_a_digest_asks_nothing_and_takes_only_the_current_one(agent, requests):
    first = agent.propose("send_offer", offer())
    second = agent.revise(first, changed(first))
    assert "stale_digest" in requests("approve", first["id"], "--digest", first["digest"], fails=True).stderr
    requests("approve", first["id"], "--digest", second["digest"], "--comment", "Fine")
    assert agent.until(first, "sent")["decisions"][0]["comment"] == "Fine"


def test_reject_and_request_changes(agent, requests):
    request = agent.propose("send_offer", offer())
    assert "comment" in requests("request-changes", request["id"], fails=True).stderr
    assert "changes_requested" in requests("request-changes", request["id"], "--comment", "Shorter").stdout
    agent.revise(request, changed(request))
    assert digits.loads(requests("reject", request["id"], "--json").stdout)["state"] == "rejected"


def test_resolve(gate, agent, receiver, requests):
    request = agent.until(answered(gate, receiver, 500), "unknown")
    assert "wrong_state" in requests("resolve", request["id"], "sent", "--attempt", 2, fails=True).stderr
    requests("resolve", request["id"], "not_sent", "--attempt", 1)
    assert agent.state(request) == "failed"


def test_a_failure_says_what_is_wrong_without_showing_the_token(agent, reviewer, env):
    request = agent.propose("send_offer", offer())
    for changes, id, named in [
        ({"VISTO_TOKEN": "wrong"}, request["id"], "unauthenticated"),
        ({"VISTO_TOKEN": agent.token}, request["id"], "forbidden"),
        ({"VISTO_URL": "127.0.0.1"}, request["id"], "http://"),
        ({"VISTO_URL": f"http://127.0.0.1:{free_port()}"}, request["id"], "could not be reached"),
        ({}, "../actions", "not_found"),
    ]:
        said = visto("requests", "reject", id, env=env | changes, fails=True).stderr
        assert (named in said, reviewer.token in said, agent.token in said) == (True, False, False), said
    assert "VISTO_TOKEN" in visto("requests", "list", env={"VISTO_URL": env["VISTO_URL"]}, fails=True).stderr
