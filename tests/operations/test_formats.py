"""Each folder of `formats` has a small database that a release wrote, and what that release said of it.

Every later version must open them all and say the same. A release that changes the format adds its own with
`WRITE_FIXTURE=1 tests/test.sh operations/test_formats.py -k write`, and those of published releases are never changed.
"""

import gzip
import os
import shutil
from pathlib import Path

import jwt
import pytest

from harness import digits
from harness.api import Caller, path_of
from harness.browser import Browser
from harness.gate import visto
from harness.offers import MAIL, action, approved, changed, offer
from inbox.support import listed
from operations.support import upload

pytestmark = pytest.mark.only("sqlite")
FORMATS = Path(__file__).with_name("formats")
# The longest deadline there is, so that what is waiting goes on waiting.
LASTING = 'expires_in = "3650d"'
CONFIG = (
    '[destinations.mail]\ntype = "mailbox"\n'
    + action("send_offer", "mail", LASTING, MAIL)
    + '[[actions.send_offer.rules]]\nwhen = "price < 10"\nthen = "approve"\n'
    + 'budget = { sum = "price", max = 10, per = "3650d" }\n'
    + action("act_alone", settings=f"{LASTING}\napprovals = 2")
    + f'[actions.file]\npermission = "approve"\n{LASTING}\nfields.quote = {{ type = "file" }}\n'
)
QUOTE = b"%PDF-1.7 A quote"


def said(caller, request):
    """All that the API says of a request, but for its URL, which has the port in it."""
    now = caller.read(request)
    return {"request": {name: value for name, value in now.items() if name != "url"}, "events": caller.events(request)}


def assert_includes(now, then):
    """A later version may add fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_includes(now[name], value)
    elif isinstance(then, list):
        for one, other in zip(now, then, strict=True):
            assert_includes(one, other)
    else:
        assert now == then


def write(gate, folder):
    agent = gate.add_agent(name="sales")
    reviewer, second = (gate.add_person("approve", email=f"{name}@example.com") for name in ["reviewer", "second"])
    gate.agent, gate.reviewer = agent, reviewer
    route = {"thread": "chat-7", "data": {"step": 4}}
    edited = agent.propose("send_offer", offer(), key="sent", scope="sales/north", summary="Señal ✓")
    reviewer.approve(edited, content=changed(edited), comment="Longer")
    doubtful = second.approve(approved(gate, action="act_alone"))
    agent.claim(doubtful, "mine")
    requests = {
        "sent": agent.until(edited, "sent"),
        "by_rule": agent.until(agent.propose("send_offer", offer(price=6)), "sent"),
        "pending": agent.propose("send_offer", offer(price=digits.loads("10.10"))),
        "draft": agent.propose("send_offer", offer(text=None)),
        "half_approved": approved(gate, action="act_alone"),
        "unknown": agent.result(doubtful, "mine", "unknown"),
        "rejected": reviewer.reject(agent.propose("send_offer", offer(), continuation=route), comment="Too much"),
        "erased": reviewer.reject(agent.propose("send_offer", offer())),
        "with_file": agent.propose("file", {"quote": upload(agent, QUOTE)}),
    }
    gate.cli("erase", "--request", requests["erased"]["id"], "--yes")
    expected = {
        "tokens": {"agent": agent.token, "reviewer": reviewer.token, "second": second.token},
        "receipt": agent.get(f"{path_of(edited)}/receipt")["receipt"],
        "requests": {name: said(agent, request) for name, request in requests.items()},
    }
    gate.stop().cli("compact")
    # The file will stand for one that is upgraded where it lies, and not for a copy.
    gate.database.sql("DELETE FROM settings WHERE name = 'place'")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "visto.db.gz").write_bytes(gzip.compress(gate.database.file.read_bytes(), mtime=0))
    (folder / "actions.toml").write_text(gate.config)
    (folder / "expected.json").write_text(digits.dumps(expected) + "\n")
    shutil.copy(gate.key_file, folder / "secret.key")


def check(new_gate, folder, meanwhile=lambda gate: None):
    gate = new_gate((folder / "actions.toml").read_text(), start=False)
    gate.database.file.parent.mkdir()
    gate.database.file.write_bytes(gzip.decompress((folder / "visto.db.gz").read_bytes()))
    shutil.copy(folder / "secret.key", gate.key_file)
    expected = digits.loads((folder / "expected.json").read_text())
    agent, reviewer, second = (Caller(gate.url, expected["tokens"][name]) for name in ["agent", "reviewer", "second"])
    requests = {name: then["request"] for name, then in expected["requests"].items()}
    gate.start()
    key = agent.get("/v1/receipt-key")["public_key"]
    meanwhile(gate)

    assert gate.cli_json("audit", "verify")["requests"] == len(requests) == len(reviewer.list())
    for then in expected["requests"].values():
        assert_includes(said(agent, then["request"]), then)
    assert jwt.decode(expected["receipt"], key, algorithms=["EdDSA"])["digest"] == requests["sent"]["digest"]
    with_file = requests["with_file"]
    assert agent.call("GET", f"{path_of(with_file)}/files/{with_file['content']['quote']}").content == QUOTE

    browser = Browser(gate.url)
    browser.open(gate.cli_json("people", "link", "reviewer@example.com")["url"]).form().submit()
    for query, name in [("q=senal", "sent"), ("decider=second@example.com", "unknown"), ("show=attention", "unknown")]:
        assert listed(browser.open(f"/?{query}")) == [requests[name]["id"]]

    sent, pending = requests["sent"], requests["pending"]
    assert agent.propose("send_offer", sent["content"], key="sent", scope=sent["scope"])["id"] == sent["id"]
    assert agent.propose("send_offer", pending["content"])["id"] == pending["id"]
    assert agent.propose("send_offer", offer(price=6))["state"] == "pending", "the budget remembers"
    agent.until(reviewer.approve(pending), "sent")
    assert second.approve(requests["half_approved"])["state"] == "approved"
    assert reviewer.resolve(requests["unknown"], "sent")["state"] == "sent"
    [item] = agent.post("/v1/continuations/claim", {"wait": 30})["items"]
    assert (item["request"]["id"], item["data"]) == (requests["rejected"]["id"], {"step": 4})
    gate.cli("audit", "verify")


def test_what_this_version_writes_it_also_opens(new_gate, tmp_path):
    version = visto("--version").stdout.split()[-1]
    folder = FORMATS / version if os.environ.get("WRITE_FIXTURE") == "1" else tmp_path
    write(new_gate(CONFIG), folder)
    check(new_gate, folder)


@pytest.mark.parametrize("version", sorted(folder.name for folder in FORMATS.iterdir()))
def test_an_earlier_database_opens_and_its_work_goes_on(new_gate, version):
    check(new_gate, FORMATS / version)
