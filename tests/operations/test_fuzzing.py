"""Schemathesis calls the routes of docs/openapi.json. FUZZ_EXAMPLES makes it a long run, on both databases."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.gate import ROOT, environment
from harness.offers import answered, approved, offer
from operations.support import set_up, upload

LONG = os.environ.get("FUZZ_EXAMPLES")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# The routes for which each role gets past the check of its role. A stream has no end to wait for.
AGENT = "^/v1/(requests(?!.*/(decisions|resolve|replay))|continuations|files|actions|receipt-key)"
PERSON = "^(?!/proxy|/v1/(watch|continuations|files)|.*/(revisions|withdraw|claim|result)$)"


def fuzz(gate, receiver, tmp_path, is_agent):
    agent, person = gate.agent, gate.add_person("approve", admin=True)
    file = upload(agent, b"%PDF")
    requests = [
        agent.propose("send_anything", {"order": "7"}),
        agent.propose("send_offer", offer(text=None)),
        agent.propose("send_file", {"order": "8", "quote": file}),
        approved(gate, action="act_alone", continuation={"thread": "chat-7"}),
        agent.until(answered(gate, receiver, 500), "unknown"),
        agent.until(approved(gate), "sent"),
    ]
    [item] = agent.post("/v1/continuations/claim", {"wait": 30, "lease": 3600})["items"]
    names = {"file": file, "number": 1, "lease_token": item["lease_token"], "request": requests[-1]["id"]}
    names |= {"email": gate.add_person().email, "name": gate.add_agent().name}
    real = {"requests": [{name: one[name] for name in ["id", "digest", "action"]} for one in requests]}
    real |= {"names": names, "continuation": item["id"]}

    command = [Path(sys.executable).with_name("schemathesis"), "run", ROOT / "docs/openapi.json", "--url", gate.url]
    command += ["--header", f"Authorization: Bearer {(agent if is_agent else person).token}", "--checks", CHECKS]
    command += ["--include-path-regex", AGENT if is_agent else PERSON, "--max-redirects", "0"]
    command += ["--phases", "coverage,fuzzing" if LONG else "fuzzing", "--max-examples", LONG or "12"]
    command += ["--suppress-health-check", "all", "--request-timeout", "60", *([] if LONG else ["--seed", "1"])]
    hooks = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzzing.py")), "FUZZ_REAL": json.dumps(real)}
    env = environment(hooks | {"no_proxy": "127.0.0.1"})
    events = gate.database.sql("SELECT count(*) FROM events")
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert gate.database.sql("SELECT count(*) FROM events") > events, "its calls reached no request"
    assert gate.cli_json("audit", "verify")["faults"] == []


@pytest.mark.timeout(3600 if LONG else 300)
@pytest.mark.only(*["sqlite", "postgres"] if LONG else ["sqlite"])
def test_an_agent_meets_no_server_error_and_no_undescribed_answer(new_gate, receiver, tmp_path):
    fuzz(new_gate(set_up(receiver)), receiver, tmp_path, is_agent=True)


@pytest.mark.timeout(3600 if LONG else 300)
@pytest.mark.only(*["sqlite", "postgres"] if LONG else ["postgres"])
def test_nor_does_an_administrator_who_also_decides(new_gate, receiver, tmp_path):
    fuzz(new_gate(set_up(receiver)), receiver, tmp_path, is_agent=False)
