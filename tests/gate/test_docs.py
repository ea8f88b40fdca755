"""The manual's links lead somewhere, and its configuration and shell snippets work.

The snippets in Python and TypeScript are run by the tests of each SDK.
"""

import re
import subprocess
import tomllib

import pytest
import tomli_w

from harness import digits
from harness.gate import BINARY, ROOT, environment, visto

PAGES = [
    ROOT / "README.md",
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("sdk/*/README.md"),
    *ROOT.glob("examples/*/README.md"),
    ROOT / "examples/clinic/js/README.md",
]
FENCE = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# What the text around a snippet takes for granted.
AROUND = tomllib.loads("""
destinations.payments = { type = "http", url = "https://payments.example.com" }
destinations.mail = { type = "mailbox" }
destinations.files = { type = "mcp", command = "file-server" }

[actions.refund]
permission = "refunds.approve"
fields.charge.type = "string"
fields.customer.type = "string"
fields.amount.type = "integer"
fields.note.type = "text"

[actions.send_quote]
permission = "quotes.approve"
fields.recipients = { type = "email", list = true }
fields.number.type = "string"
fields.text.type = "text"
fields.quote.type = "file"
""")
VARIABLES = {"TELEGRAM_BOT_TOKEN": "1:a", "SMTP_URL": "smtp://127.0.0.1:1"}


def name(page):
    return str(page.relative_to(ROOT))


def snippets(page, language):
    return [text for kind, text in FENCE.findall(page.read_text()) if kind == language]


def every(language):
    return [
        pytest.param(text, id=f"{name(page)}-{number}")
        for page in sorted(PAGES)
        for number, text in enumerate(snippets(page, language))
    ]


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def test_every_link_leads_somewhere():
    broken = [
        f"{name(page)}: {file}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/*.md")) - {file for file, _ in links(ROOT / "README.md")} == set()


def merged(base, more):
    nested = {key: merged(base[key], more[key]) for key in base if isinstance(more.get(key), dict)}
    return base | more | nested


@pytest.mark.parametrize("snippet", every("toml"))
def test_each_configuration_is_valid(snippet, tmp_path):
    config = merged(AROUND, tomllib.loads(snippet))
    # `visto check` would look for people in it, and tests call nothing beyond the loopback.
    config.get("server", {}).pop("database", None)
    (tmp_path / "visto.toml").write_text(tomli_w.dumps(config))
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", snippet), "sixteen-or-more-letters")
    visto("check", cwd=tmp_path, env=variables | VARIABLES)


@pytest.mark.parametrize("snippet", [one for one in every("sh") if re.search(r"\bvisto [a-z]", one.values[0])])
def test_each_command_and_flag_exists(snippet):
    """With `--help` at its end, a line is parsed whole and nothing is done."""
    calls = re.findall(r"(?:^|\$\(|&& )(visto [a-z][^#>|&)\n]*)", snippet, re.MULTILINE)
    assert calls
    for call in calls:
        line = re.sub(r"\$\w+", "value", call).replace("req_…", "req_" + "0" * 32)
        assert "Usage: visto" in shell(f"{line} --help")


def shell(script, **variables):
    env = environment(variables)
    env["PATH"] = f"{BINARY.parent}:{env['PATH']}"
    done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("source", ["starter", "manual"])
def test_the_api_s_first_calls_send_an_offer(new_gate, receiver, source):
    [manual] = snippets(ROOT / "docs/configuration.md", "toml")
    starter = (ROOT / "crates/visto/assets/starter.toml").read_text()
    config = manual if source == "manual" else starter[starter.index("[destinations.") :]
    gate = new_gate(config.replace("https://crm.example.com/api", receiver.url), env={"CRM_TOKEN": "a-secret"})
    propose, approve, wait = snippets(ROOT / "docs/api.md", "sh")[0].split("\n\n")
    keys = {
        "VISTO_URL": gate.url,
        "AGENT_KEY": gate.agent.token,
        "VISTO_TOKEN": gate.add_person("offers.approve").token,
    }

    request = digits.loads(shell(propose, **keys))
    shell(approve, **keys, ID=request["id"], DIGEST=request["digest"])
    assert digits.loads(shell(wait, **keys, ID=request["id"]))["state"] == "sent"
