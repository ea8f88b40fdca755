"""The bot's process: `python -m clinic.bot FOLDER chat|resumer|both`, with VISTO_URL and VISTO_TOKEN set.

Patients' messages come as JSON lines on standard input, where a real bot would have a webhook.
"""

import json
import sys
from contextlib import nullcontext
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from visto import Client, Worker
from visto.langgraph import FileLocks, Resumer

from .graph import build
from .model import ScriptedModel
from .records import Records


def main(folder: Path, role: str) -> None:
    records, locks = Records(folder), FileLocks(folder / "locks")
    with Client() as visto, SqliteSaver.from_conn_string(str(folder / "threads.db")) as checkpointer:
        checkpointer.setup()
        graph = build(ScriptedModel(), visto, records, checkpointer)
        # Short leases, so that the scenarios need not wait long after a kill.
        resumer = Resumer(graph, visto, locks, say=records.write_to_patient, claim_lease=10)
        with nullcontext() if role == "chat" else Worker(visto, resumer, lease=3):
            print(json.dumps("ready"), flush=True)
            for line in sys.stdin:
                message = json.loads(line)
                turn = {"messages": [("user", message["text"])], "patient": message["patient"]}
                with locks.hold(message["thread"]):
                    state = graph.invoke(turn, {"configurable": {"thread_id": message["thread"]}})
                print(json.dumps(state["messages"][-1].text), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
