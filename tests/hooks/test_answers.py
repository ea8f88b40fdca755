"""What a hook proposes, and what it answers for each decision."""

import json

from harness.waiting import at_once
from hooks.support import POLICY, PROJECT, conversation, waiting


def test_a_repeat_joins_and_one_approval_lets_one_call_run(gate, agent, host):
    talk, other = conversation(host, agent), conversation(host, agent)
    first = talk.ask(talk.shell("make"))
    request = waiting(agent)
    assert first.denies("still waiting", request["url"])
    assert talk.ask(talk.shell("make")).denies(request["url"])
    assert (request["content"]["input"], request["content"]["cwd"]) == ({"command": "make"}, PROJECT)

    gate.person.approve(request)
    assert other.ask(other.shell("make")).denies("still waiting")
    answers = at_once(*[lambda: talk.ask(talk.shell("make"))] * 3)
    assert sorted(answer.is_allowed for answer in answers) == [False, False, True]
    assert agent.state(request) == "sent"
    assert sorted(one["state"] for one in agent.list()) == ["pending", "pending", "sent"]


def test_a_comment_and_an_edit_reach_the_model(gate, agent, host):
    talk = conversation(host, agent)
    hook = talk.begin(talk.shell("rm -r src"), "--wait", "600", "--timeout", "600")
    gate.person.reject(waiting(agent), comment='Keep "src".\nUse build.')
    assert talk.answer_of(hook).denies("rejected", 'Keep "src".\nUse build.')
    assert talk.ask(talk.shell("rm -r src")).denies("rejected")

    hook = talk.begin(talk.shell("rm -r out"), "--wait", "600", "--timeout", "600")
    request, edited = waiting(agent), {"command": "rm -r out/old"}
    gate.person.approve(request, content=request["content"] | {"input": edited})
    answer = talk.answer_of(hook)
    assert "rm -r out/old" in answer.words
    if host == "claude-code":
        assert (answer.is_allowed, answer.updated) == (True, edited)
    else:
        assert answer.denies()
        assert talk.ask(talk.shell("rm -r out")).denies("rm -r out/old")
        assert talk.ask(talk.shell("rm -r out/old")).is_allowed
    assert [one["state"] for one in agent.list()] == ["sent", "rejected"]


def test_all_that_is_not_a_go_ahead_is_explained(gate, agent):
    talk = conversation("claude-code", agent)
    talk.ask(talk.shell("a"))
    gate.person.request_changes(waiting(agent), "Add a dry run")
    assert talk.ask(talk.shell("a")).denies("changes", "Add a dry run")

    talk.ask(talk.shell("b"))
    agent.withdraw(waiting(agent))
    assert talk.ask(talk.shell("b")).denies("withdrawn")

    talk.ask(talk.shell("c d"), "--action", "slow")
    assert gate.person.approve(waiting(agent))["title"] == "Bash c d"
    assert talk.ask(talk.shell("c d"), "--action", "slow").denies("undo")
    assert talk.ask(talk.shell("e"), "--action", "wider").denies("ticket")

    gate.cli("pause", "--agent", agent.name, "--reason", "A release is under way")
    assert talk.ask(talk.shell("ls")).denies("paused", "A release is under way")


def test_a_standing_approval_covers_one_command_or_one_file_and_else_the_whole_call(gate, agent):
    talk = conversation("claude-code", agent)
    edit = {"file_path": "a.py", "old_string": "1", "new_string": "2"}
    for tool, given, covered, others in [
        (
            "Bash",
            {"command": "make"},
            {"description": "Again"},
            [{"command": "m"}, {"dangerouslyDisableSandbox": True}],
        ),
        ("Edit", edit, {"new_string": "3"}, [{"file_path": "b.py"}]),
        ("mcp__db__drop", {"table": "scratch"}, {}, [{"table": "users"}]),
    ]:
        talk.ask(talk.tool(tool, given))
        gate.person.approve(agent.list()[0], standing={"for": 3600})
        assert talk.ask(talk.tool(tool, given)).is_allowed
        assert talk.ask(talk.tool(tool, given | covered)).is_allowed
        assert agent.list()[0]["decisions"][0]["via"] == "standing"
        assert all(talk.ask(talk.tool(tool, given | other)).denies("still waiting") for other in others)
    same = [one["same"] for one in gate.person.get("/v1/standing")["items"] if one["agent"] == agent.name]
    assert {"tool": "Edit", "cwd": PROJECT, "/input/file_path": "a.py"} in same
    assert {"tool": "mcp__db__drop", "cwd": PROJECT, "input": {"table": "scratch"}} in same


def test_cursor_s_other_events(agent):
    talk = conversation("cursor", agent)
    common = {"conversation_id": talk.id, "workspace_roots": [PROJECT], "tool_name": "Read"}
    assert talk.ask(common | {"hook_event_name": "preToolUse", "tool_input": {"file_path": "a.py"}}).is_allowed
    for arguments in [{"file_path": "a.py"}, json.dumps({"file_path": "a.py"})]:
        assert talk.ask(common | {"hook_event_name": "beforeMCPExecution", "tool_input": arguments}).denies("waiting")
    [request] = agent.list(state="pending")
    assert request["content"] == {"tool": "MCP:Read", "input": {"file_path": "a.py"}, "cwd": PROJECT}


def test_the_wait_outlives_a_restart_of_the_gate(new_gate):
    gate = new_gate(POLICY)
    talk, person = conversation("codex", gate.agent), gate.add_person("tools.approve")
    hook = talk.begin(talk.shell("make"), "--wait", "120", "--scope", "team/a", "--requested-by", "dev@example.com")
    request = waiting(gate.agent)
    assert (request["scope"], request["requested_by"]) == ("team/a", "dev@example.com")
    gate.stop().start()
    person.approve(request)
    assert talk.answer_of(hook).is_allowed
