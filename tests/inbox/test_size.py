"""Content of the greatest size costs no more to draw than its size calls for."""

import json
import random
import re
from pathlib import Path

import pytest

from inbox.support import Team, refund, set_up

pytestmark = pytest.mark.only("sqlite")

NEARLY_2_MIB = 2_090_000


def peak_memory(gate):
    return 1024 * int(re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{gate.process.pid}/status").read_text())[1])


def test_two_mib_of_deeply_nested_json_is_shown_whole_and_does_not_swell(new_gate, receiver):
    team = Team(new_gate(set_up(receiver)))
    deep = "[" * 60 + "1234," * (NEARLY_2_MIB // 5) + "5678" + "]" * 60
    body = f'{{"action": "anything", "scope": "{team.scope}", "content": {{"deep": {deep}}}}}'
    request = team.agent.call("POST", "/v1/requests", body.encode()).raise_for_status().json()
    browser, before = team.gate.sign_in(team.reviewer), peak_memory(team.gate)
    page = browser.client.get(request["url"]).text
    is_whole = deep in page
    assert is_whole
    assert len(page) < len(deep) + 20_000
    # Indented, the text alone would take 52 MB, and the page as much again.
    assert peak_memory(team.gate) - before < 80_000_000


def test_shallow_json_is_indented(team):
    content = {"lines": [{"sku": "A-1", "sizes": [1, 2]}]}
    page = team.gate.sign_in(team.reviewer).open(team.propose("anything", content)["url"])
    assert page.html.select_one(".facts dd").get_text() == json.dumps(content["lines"], indent=2)


def test_the_difference_of_many_hard_fields_shares_one_limit(team):
    def scrambled(seed):
        words = random.Random(seed).choices("abcdefgh", k=250_000)
        return {f"field{number}": " ".join(words[number::1000]) for number in range(1000)}

    request = team.agent.revise(team.propose("anything", scrambled(1)), scrambled(2))
    page = team.gate.sign_in(team.reviewer).open(request["url"])
    differences = page.html.select(".diff dd")
    assert len(differences) == 1000
    # Each alone is quick, but the last comes after the limit, so it is replaced whole.
    assert len(differences[-1].select("ins")) == 1
    assert len(differences[-1].select_one("ins").get_text()) > 450


def test_a_batch_of_large_requests_ends_early_and_says_so(team):
    for _ in range(3):
        team.propose("refund", refund(), summary="Why. " * 130_000)
    page = team.gate.sign_in(team.reviewer).open("/batch/refund")
    assert len(page.html.select("article")) == 2
    assert "More are waiting after these." in page.text
