"""The manual's links lead somewhere, its configuration is valid, and its commands exist."""

import re
import tomllib

import pytest
import tomli_w

from harness.certificates import Authority
from harness.gate import ROOT, visto
from harness.manual import FENCE, snippets
from harness.oauth import service_account

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *ROOT.glob("docs/**/*.md"),
    *ROOT.glob("sdk/*/README.md"),
    *ROOT.glob("examples/*/README.md"),
    ROOT / "examples/clinic/js/README.md",
]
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
VARIABLES = {"TELEGRAM_BOT_TOKEN": "1:a", "VISTO_CHANNEL_SECRET": "whsec_" + "a" * 32, "SMTP_URL": "smtp://127.0.0.1:1"}


def name(page):
    return str(page.relative_to(ROOT))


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


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/README.md"
    assert set(ROOT.glob("docs/**/*.md")) - {file for file, _ in links(index)} == {index}
    assert {index, ROOT / "CONTRIBUTING.md"} <= {file for file, _ in links(ROOT / "README.md")}


def test_the_files_that_contributors_are_sent_to_exist():
    text = (ROOT / "CONTRIBUTING.md").read_text()
    paths = re.findall(r"(?<![\w/])(?:crates|sdk|tests|\.ci)/[\w./]*\w", text)
    paths += [f"tests/{path}" for path in re.findall(r"tests/test\.sh ([\w./]+)", text)]
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def merged(base, more):
    nested = {key: merged(base[key], more[key]) for key in base if isinstance(more.get(key), dict)}
    return base | more | nested


@pytest.mark.parametrize("snippet", every("toml"))
def test_each_configuration_is_valid(snippet, tmp_path):
    config = merged(AROUND, tomllib.loads(snippet))
    # `visto check` would look for people in it, and tests call nothing beyond the loopback.
    config.get("server", {}).pop("database", None)
    if "tls_key" in config.get("server", {}):
        config["server"]["tls_certificate"], config["server"]["tls_key"] = map(str, Authority(tmp_path).issue())
    (tmp_path / "visto.toml").write_text(tomli_w.dumps(config))
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", snippet), "sixteen-or-more-letters")
    for name in re.findall(r"\$\{file:(.+?)}", (tmp_path / "visto.toml").read_text()):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("a-secret")
    visto("check", cwd=tmp_path, env=variables | VARIABLES | {"GOOGLE_KEY": service_account("http://127.0.0.1:1")})


@pytest.mark.parametrize("snippet", [one for one in every("sh") if re.search(r"\bvisto [a-z]", one.values[0])])
def test_each_command_and_flag_exists(snippet, terminal, tmp_path):
    """With `--help` at its end, a line is parsed whole and nothing is done."""
    calls, shell = re.findall(r"(?:^|\$\(|&& )(visto [a-z][^#>|&)\n]*)", snippet, re.MULTILINE), terminal(tmp_path)
    assert calls
    for call in calls:
        line = re.sub(r"\$\w+", "value", call).replace("req_…", "req_" + "0" * 32)
        assert "Usage: visto" in shell.run(f"{line} --help")
