"""An action is shown only to those whose scopes its requests can lie in."""

from itertools import product

from harness.mcp import OWN_TOOLS, Client

SCOPES = {
    "fixed_north": "clinic/north",
    "fixed_ward": "clinic/north/ward",
    "fixed_northwest": "clinic/northwest",
    "fixed_south": "clinic/south",
    "fixed_above": "clinic",
    "any_clinic": "clinic/{{ site }}",
    "any_shop": "shops/{{ site }}",
    "south_rooms": "clinic/south/{{ site }}",
    "any_pharmacy": "clinic/{{ site }}/pharmacy",
    "half_a_name": "clinic/s{{ site }}",
    "one_segment": "{{ site }}",
    "by_branch": "clinic/{% if site %}north{% else %}east{% endif %}",
    "by_choice": "clinic/{{ side }}",
}
CONFIG = '[actions.free]\npermission = "approve"\n' + "".join(
    f"""
[actions.{name}]
permission = "approve"
batch = true
scope = "{scope}"
fields.site = {{ type = "string" }}
fields.side = {{ type = "string", one_of = ["east", "south"], optional = true }}
fields.diagnosis = {{ type = "integer", optional = true }}
"""
    for name, scope in SCOPES.items()
)
SHOWN = {
    "clinic/north": {"free", "fixed_north", "fixed_ward", "any_clinic", "any_pharmacy", "by_branch"},
    "clinic/south/billing": {"free", "south_rooms"},
    "shops": {"free", "any_shop", "one_segment"},
}


def listed(caller):
    return {action["name"] for action in caller.get("/v1/actions")["items"]}


def test_every_list_has_only_the_actions_within_reach(shared_gate):
    gate = shared_gate(CONFIG)
    for scope, shown in SHOWN.items():
        agent, person = gate.add_agent("--scope", scope), gate.add_person(f"approve@{scope}", "other")
        assert listed(agent) == listed(person) == listed(gate.add_person(f"audit@{scope}")) == shown, scope
        assert set(Client(agent).tools()) - OWN_TOOLS == shown
        options = gate.sign_in(person).open("/").html.select("select[name=action] option")
        assert {option["value"] for option in options} - {""} == shown
    assert listed(gate.agent) == listed(gate.reviewer) == listed(gate.add_person(admin=True)) == {"free", *SCOPES}


def test_no_refusal_or_page_describes_an_action_out_of_reach(shared_gate):
    gate = shared_gate(CONFIG)
    agent = gate.add_agent("--scope", "clinic/north")
    limited = gate.add_agent("--scope", "clinic/north", "--action", "free")
    for name in ("fixed_south", "south_rooms"):
        for caller, more in product((agent, limited), ({}, {"scope": "clinic/south"}, {"unheard_of": 1})):
            refusal, of_none = (
                caller.propose(one, {"diagnosis": "x"}, refused="invalid", **more) for one in (name, "no")
            )
            assert refusal == of_none
        assert "There is no tool" in Client(agent).error("tools/call", name=name, arguments={})["message"]
    browser = gate.sign_in(gate.add_person("approve@clinic/north"))
    assert [browser.open(f"/batch/{name}").status for name in ("fixed_north", "fixed_south")] == [200, 404]
