"""A mistake in an MCP destination stops the start, with the line and what is wrong."""

import pytest

from harness.gate import visto

BY_URL = '[destinations.a]\ntype = "mcp"\nurl = "http://127.0.0.1"\n'
BY_COMMAND = '[destinations.a]\ntype = "mcp"\ncommand = "server"\n'
TOOLS = 'tools = { permission = "approve" }\n'
ACTION = '[actions.x]\npermission = "approve"\n'

MISTAKES = [
    ('[destinations.a]\ntype = "mcp"', "or a `command`"),
    (BY_URL + 'command = "server"', "Keep one"),
    (BY_URL + 'env = { A = "b" }', "only with `command`"),
    (BY_COMMAND + "oauth = {}", "only with `url`"),
    (BY_URL + 'oauth = { client_secret = "marker" }', "oauth.client_id"),
    (BY_URL + 'oauth = {}\nheaders.Authorization = "Bearer marker"', "Keep one"),
    (BY_URL + "unconfined = true", "only with `command`"),
    (BY_URL + 'dedupes_for = "1h"', "does not go with"),
    (BY_COMMAND + 'headers = { A = "b" }', "takes `env`"),
    (BY_COMMAND.replace("server", "npx -y server"), "Put its arguments in `args`"),
    (BY_COMMAND + 'pass_through = ["read"]', "needs `tools`"),
    (BY_COMMAND + "tools = {}", "permission"),
    (BY_COMMAND + 'tools = { permission = "approve", approvals = 0 }', "tools.approvals"),
    (BY_COMMAND + 'tools = { permission = "approve", schema = "a.json" }', "comes from each tool"),
    (BY_COMMAND + TOOLS + 'prefix = "a/"', "prefix"),
    (BY_COMMAND + TOOLS + 'pass_through = ["read"]\nhide = ["read"]', "Keep one"),
    (BY_COMMAND + TOOLS + 'pass_through = ["*"]', "cannot be offered"),
    (BY_COMMAND + 'resources = ["file:///*.md"]', "a prefix followed by one"),
    (BY_URL.replace("mcp", "http") + 'prompts = ["a"]', "does not go with"),
    (BY_COMMAND + TOOLS + BY_URL.replace(".a", ".b") + TOOLS, 'Set prefix = "b_"'),
    (BY_COMMAND + TOOLS + 'pass_through = ["read"]\n' + ACTION + 'send = { via = "a", tool = "read" }', "calls it"),
    (BY_COMMAND + ACTION + 'send = { via = "a" }', "Name the tool"),
    (BY_COMMAND + ACTION + 'send = { via = "a", tool = "t", path = "/" }', "not for MCP"),
    (BY_URL.replace("mcp", "http") + ACTION + 'send = { via = "a", tool = "t" }', 'type "mcp"'),
    (BY_URL.replace("mcp", "http") + TOOLS, "does not go with"),
    (ACTION.replace(".x", ".visto_status"), "Visto's own"),
]


@pytest.mark.parametrize(("config", "said"), MISTAKES)
def test_a_mistake_is_named(tmp_path, config, said):
    (tmp_path / "visto.toml").write_text(config)
    error = visto("check", cwd=tmp_path, fails=True).stderr
    assert "visto.toml:" in error
    assert said in error


def test_checking_and_rehearsing_a_tool_start_no_server(tmp_path, new_upstream):
    upstream = new_upstream("command")
    (tmp_path / "visto.toml").write_text(upstream.exposed())
    visto("agents", "add", "assistant", "--action", "write", cwd=tmp_path)
    assert "the tools of files.\nWarning: Nobody holds `approve`" in visto("check", cwd=tmp_path).stdout
    (tmp_path / "content.json").write_text('{"path": "a"}')
    content = ["--content", "content.json"]
    assert '{"path":"a"}' in visto("check", "--action", "write", *content, cwd=tmp_path).stdout
    assert "PASS" in visto("rehearse", "write", *content, cwd=tmp_path).stdout
    assert "does not take" in visto("rehearse", "write", *content, "--live", "--yes", cwd=tmp_path, fails=True).stderr
    assert not upstream.lines("starts")
