"""What the starting policy lets through."""

from hooks.support import PROJECT

READING = """
git status --short && git diff --stat HEAD~1
git log --oneline -20 | head -n 5
cd src && ls -la
sed -n '1,200p' src/main.rs
rg -n "fn main" -g '*.rs' src
grep -rn "a\\|b" --include='*.py' .
find . -type f -name '*.md' | sort | wc -l
cat /home/dev/app/README.md
git branch --show-current
"""
NOT_READING = """
git status; rm -rf ~
make
git -c core.pager=sh log
git diff --output=x
git diff --out=x
git diff --ext-diff
git branch new
git branch --list -D main
find . -exec rm '{}' ';'
find . -delete
find . -fprint x
rg --pre sh x
rg -z x
sort -o x y
sort -ro x y
sed -n '1e id' x
sed -i s/a/b/ x
tail -f x
env
echo $VISTO_TOKEN
cat /proc/self/environ
cat ~/.config/visto/claude-code.key
cat /home/dev/.config/visto/claude-code.key
cat ../other/a.py
cat .env
cat .e''nv
cat .e*
cat data/secret.key
git show HEAD:.env
grep -r visto_agent /home/dev
cd && grep -r visto_agent .
cd .. && ls
"""


def state(agent, tool, arguments, cwd=PROJECT):
    request = agent.propose("tool_call", {"tool": tool, "input": arguments, "cwd": cwd})
    assert [rule["note"] for rule in request["rules"] if rule["note"]] == []
    return request["state"]


def test_commands(agent):
    for commands, expected in [(READING, "approved"), (NOT_READING, "pending")]:
        for command in commands.strip().splitlines():
            assert state(agent, "Bash", {"command": command}) == expected, command
    search = {"command": "grep -r visto_agent ."}
    assert state(agent, "run_shell_command", search | {"dir_path": "src"}) == "approved"
    for more in [{"dir_path": "/home/dev"}, {"dir_path": ".aws"}, {"dangerouslyDisableSandbox": True}]:
        assert state(agent, "Bash", search | more) == "pending", more
    # Codex lets the model choose the folder.
    for cwd in ["/", "/home/dev", "/home/dev/.config/visto", "/home/dev/.codex", "/proc/1", f"{PROJECT}/..", "."]:
        assert state(agent, "Bash", search, cwd) == "pending", cwd
    assert state(agent, "mcp__server__run", {"command": "ls"}) == "pending"


def test_other_tools(agent):
    for tool, arguments, expected in [
        ("Read", {"file_path": f"{PROJECT}/a.py"}, "approved"),
        ("read_file", {"file_path": "a.py"}, "approved"),
        ("Grep", {"pattern": "process.env"}, "approved"),
        ("Glob", {"pattern": "**/*.py"}, "approved"),
        ("TodoWrite", {"todos": []}, "approved"),
        ("Read", {"file_path": f"{PROJECT}/.env.local"}, "pending"),
        ("Read", {"file_path": "/home/dev/.config/visto/claude-code.key"}, "pending"),
        ("Read", {"file_path": " /proc/self/environ"}, "pending"),
        ("Grep", {"pattern": "KEY", "glob": ".env"}, "pending"),
        ("Grep", {"pattern": "KEY", "path": "/home/dev"}, "pending"),
        ("Glob", {"pattern": "/home/dev/**"}, "pending"),
        ("Write", {"file_path": "a.py", "content": "x" * 1_000_000}, "pending"),
        ("apply_patch", {"command": "ls"}, "pending"),
        ("WebFetch", {"url": "https://example.com"}, "pending"),
        ("mcp__server__run", {"command": {"odd": 1}}, "pending"),
        ("mcp__server__ping", {}, "pending"),
    ]:
        assert state(agent, tool, arguments) == expected, (tool, str(arguments)[:100])
