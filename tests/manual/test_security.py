"""Each limit in docs/security.md names a test that exists."""

import re

from harness.gate import ROOT


def test_each_limit_names_a_test_that_exists():
    page = (ROOT / "docs/security.md").read_text()
    rows = "".join(re.findall(r"^\| Cannot \| Test \|\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)).splitlines()
    assert rows
    for row in rows:
        named = re.findall(r"\[`(test_\w+)`\]\(\.\./(tests/.+?\.py)\)", row)
        assert len(named) == row.count("`test_") > 0, row
        for name, file in named:
            assert f"\ndef {name}(" in (ROOT / file).read_text(), f"{file} has no {name}"
