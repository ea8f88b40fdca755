"""A command is shown as code, and a file's edit as a difference."""

from harness.gate import visto
from hooks.support import PROJECT

EDIT = {"old_string": "a = 1\nb = 2\n", "new_string": "a = 1\nb = <3>\n"}
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n a = 1\n-b = 2\n+b = <3>\n*** End Patch\n"


def propose(agent, tool, arguments):
    return agent.propose("tool_call", {"tool": tool, "input": arguments, "cwd": PROJECT})


def test_the_inbox(gate, agent):
    browser = gate.sign_in(gate.person)

    def shown(request, selector):
        return [node.get_text() for node in browser.open(request["url"]).html.select(f".facts {selector}")]

    request = propose(agent, "Bash", {"command": 'echo "<b>"\n  rm \u202ex', "cwd": "/tmp", "timeout": 5})
    assert shown(request, "pre code") == ['echo "<b>"\n  rm ⟦U+202E⟧x']
    assert shown(request, "dt") == ["Tool", "input.command", "input.cwd", "input.timeout", "Folder"]
    assert "input.command is “echo" in browser.open(request["url"]).text

    for tool, arguments, title in [
        ("Edit", {"file_path": "a.py"} | EDIT, "Edit a.py"),
        ("replace", {"file_path": "a.py", "instruction": "Raise b"} | EDIT, "replace a.py"),
        ("MultiEdit", {"file_path": "a.py", "edits": [EDIT | {"replace_all": True}]}, "MultiEdit a.py"),
        ("apply_patch", {"command": PATCH}, "apply_patch Update File: a.py ↵ @@"),
    ]:
        request = propose(agent, tool, arguments)
        assert request["title"].startswith(title)
        assert (shown(request, "del"), shown(request, "ins")) == (["-b = 2\n"], ["+b = <3>\n"])
        assert " a = 1\n-b" in shown(request, "pre")[0]
        assert ("input.edits[0].replace_all" in shown(request, "dt")) == (tool == "MultiEdit")

    assert shown(propose(agent, "write_file", {"file_path": "a", "content": "1\n-2\n"}), "ins") == ["+1\n+-2\n"]
    assert shown(propose(agent, "Edit", {"old_string": "a\n", "new_string": "a"}), "del") == ["-\n"]
    long = propose(agent, "Edit", {"old_string": "a\n" * 9000, "new_string": "a\n" * 9000 + "last\n"})
    assert shown(long, "ins")[-1].endswith("+last\n")


def test_a_terminal(gate, agent):
    request = propose(agent, "Edit", {"file_path": "b.py"} | EDIT)
    printed = visto("requests", "show", request["id"], env={"VISTO_URL": gate.url, "VISTO_TOKEN": gate.person.token})
    assert all(line in printed.stdout for line in ["│ b.py\n", "│  a = 1\n", "│ -b = 2\n", "│ +b = <3>\n"])
