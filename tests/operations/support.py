import json
import signal

from harness.api import body_of
from harness.offers import action, usual_set_up
from harness.waiting import eventually

FILES = """
[actions.send_file]
permission = "approve"
fields = { order = { type = "string" }, quote = { type = "file" } }
send = { via = "crm", path = "/files/{{ order }}", json = { pdf = "{{ quote }}" } }
"""


def set_up(receiver):
    return usual_set_up(receiver) + FILES + action("send_briefly", "crm", 'retain = "1s"')


def upload(agent, content, name="quote.pdf"):
    call = agent.call("POST", "/v1/files", content, params={"name": name}, headers={"Content-Type": "application/pdf"})
    return body_of(call)["id"]


def export(gate, *flags):
    return [json.loads(line) for line in gate.cli("audit", "export", *flags).stdout.splitlines()]


def faults(gate):
    """What `audit verify` finds, by subject."""
    found = {}
    for fault in gate.cli_json("audit", "verify", fails=True)["faults"]:
        found.setdefault(fault["subject"], []).append(fault["fault"])
    return found


def bytes_on_disk(gate):
    """The SQLite file, and whatever lies beside it."""
    return b"".join(file.read_bytes() for file in gate.database.file.parent.iterdir())


def reload(gate, config=None):
    """Sends SIGHUP, and gives the line that the server logs of it."""
    before = gate.log.count("the configuration was")
    gate.configure(config).process.send_signal(signal.SIGHUP)
    eventually(lambda: gate.log.count("the configuration was") > before)
    return [line for line in gate.log.splitlines() if "the configuration was" in line][-1]
