"""An approval that covers later requests like it."""

import pytest

from harness.names import unique
from harness.waiting import at_once
from rules.support import crm, delivered, problems, propose, words

ACTIONS = """
[actions.restart]
permission = "approve"
allow_delegation = true
fields = { service = { type = "string" }, n = { type = "integer" } }
standing = { max_for = "8h", same = ["service"], max = 3 }
send = { via = "crm" }
rules = [{ when = "n > 100", then = "require", permission = "finance", step = 2 }]

[actions.stop]
permission = "approve"
fields = { service = { type = "string" }, n = { type = "integer" } }
standing = { max_for = "8h", same = ["service"], max = 3 }
send = { via = "crm" }

[actions.plain]
permission = "approve"
"""


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(crm(receiver) + ACTIONS)


@pytest.fixture
def restart(gate):
    service = unique("service-")
    return lambda **more: propose(gate.agent, "restart", {"service": service, "n": 1} | more)


def give(person, request):
    return f"/v1/standing/{person.approve(request, standing={'for': 3600})['decisions'][0]['standing']}"


@pytest.mark.both_databases
def test_racing_proposals_do_not_pass_its_count(gate, restart, receiver):
    earlier, first = restart(), restart()
    path = give(gate.reviewer, first)
    assert [restart(service="other")["state"], restart(n=101)["state"], gate.agent.state(earlier)] == ["pending"] * 3
    assert propose(gate.agent, "stop", first["content"])["state"] == "pending"
    covered = [request for request in at_once(*[restart] * 10) if request["state"] != "pending"]
    standing = gate.reviewer.get(path)
    assert (len(covered), standing["in_force"], standing["same"]) == (
        3,
        False,
        {"service": first["content"]["service"]},
    )
    assert sorted(standing["requests"]) == sorted(request["id"] for request in covered)
    [decision] = covered[0]["decisions"]
    assert (decision["via"], decision["person"], decision["standing"]) == (
        "standing",
        gate.reviewer.email,
        standing["id"],
    )
    delivered(gate, receiver, covered[0])


@pytest.mark.both_databases
def test_an_administrator_revokes_it_without_reading_it(gate, restart):
    first, admin = restart(), gate.add_person(admin=True)
    path = give(gate.reviewer, first)
    [listed] = [one for one in admin.get("/v1/standing")["items"] if one["request"] == first["id"]]
    assert (listed["same"], listed["in_force"]) == (None, True)
    gate.add_person("approve@elsewhere").get(path, refused="not_found")
    gate.agent.get("/v1/standing", refused="forbidden")
    assert admin.post(f"{path}/revoke", {})["in_force"] is False
    assert restart()["state"] == "pending"
    ended = [(event["actor"], event["end"]) for event in gate.agent.events(first) if event["type"] == "standing_ended"]
    assert ended == [(admin.email, "revoked")]


def test_it_ends_for_good_with_the_grant(gate, restart):
    person = gate.add_person("approve")
    give(person, restart())
    for command in ["revoke", "grant"]:
        gate.cli("people", command, person.email, "approve")
        assert restart()["state"] == "pending"


def test_erasure_ends_it_and_takes_its_values(gate, restart):
    first = restart()
    path = give(gate.reviewer, first)
    gate.agent.until(first, "sent")
    gate.add_person(admin=True).post("/v1/erasures", {"request": first["id"]})
    standing = gate.reviewer.get(path)
    assert (standing["same"], standing["in_force"], restart()["state"]) == (None, False, "pending")


def test_a_restored_database_lets_nothing_through_on_its_word(new_gate, receiver):
    gate, content = new_gate(crm(receiver) + ACTIONS), {"service": "web", "n": 1}
    first = propose(gate.agent, "restart", content)
    give(gate.reviewer, first)
    gate.agent.until(first, "sent")
    gate.stop().start()
    assert propose(gate.agent, "restart", content)["state"] != "pending"
    gate.stop().cli("mark-restored")
    assert propose(gate.start().agent, "restart", content)["state"] == "pending"


def test_one_that_cannot_be_given_names_the_field(gate, restart):
    def refusal(request, standing):
        return list(problems(gate.reviewer.approve(request, standing=standing, refused="invalid")))

    assert refusal(propose(gate.agent, "plain", {}), {"for": 60}) == ["standing"]
    assert refusal(restart(n=101), {"for": 60}) == ["standing"]
    assert refusal(restart(), {"for": 8 * 3600 + 1, "max": 4}) == ["standing.for", "standing.max"]
    assert refusal(restart(), {"for": "1h"}) == refusal(restart(), {}) == ["standing.for"]


def test_the_button_says_what_it_covers_and_a_page_lists_it(gate, restart):
    person, first = gate.add_person("approve"), restart()
    browser = gate.sign_in(person)
    covers = (
        f"up to 3 later “Restart” requests from {gate.agent.name}, where Service is “{first['content']['service']}”. "
        "The other fields may say anything."
    )
    page = browser.open(first["url"])
    assert page.form(f"Approve these for 8 hours This one, and: {covers}").fields["standing"] == "28800"
    page.form(f"Approve these for the next hour This one, and: {covers}").submit()
    second = restart()
    assert f"The standing approval of {person.email} let it through" in browser.open(second["url"]).text

    assert f"{gate.url}/standing" in browser.open("/").links()
    listed = browser.open("/standing")
    assert covers in words(listed.html)
    assert second["url"] in listed.links()
    assert "No longer in force" in listed.form("Revoke").submit().text
    assert restart()["state"] == "pending"


def test_the_command_line_gives_and_revokes_one(gate, restart):
    first, env = restart(), {"VISTO_URL": gate.url, "VISTO_TOKEN": gate.reviewer.token}
    given = gate.cli_json("requests", "approve", first["id"], "--digest", first["digest"], "--standing", "1h", env=env)
    assert restart()["id"] in gate.cli("standing", "list", env=env).stdout
    assert "not in force" in gate.cli("standing", "revoke", given["decisions"][0]["standing"], env=env).stdout


@pytest.mark.parametrize(("n", "trials"), [(1, {"stand_in", "standing"}), (101, {"stand_in", "steps"})])
def test_a_rehearsal_tries_what_the_action_allows(gate, tmp_path, n, trials):
    (content := tmp_path / "content.json").write_text(f'{{"service": "web", "n": {n}}}')
    rehearsal = gate.cli_json("rehearse", "restart", "--content", content)
    assert {trial["name"] for trial in rehearsal["trials"]} & {"steps", "stand_in", "standing"} == trials


@pytest.mark.parametrize("terms", ['same = ["nothing"]', 'max_for = "31d"', "max = 0"])
def test_bad_terms_stop_the_start(new_gate, terms):
    config = f'[actions.a]\npermission = "approve"\nfields = {{ n = {{ type = "integer" }} }}\nstanding = {{ {terms} }}'
    assert f"standing.{terms.split()[0]}" in new_gate(config, start=False).cli("check", fails=True).stderr
