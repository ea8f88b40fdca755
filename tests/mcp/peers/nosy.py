"""Tries each statement in FOLDER/attempts.json, notes which of them worked, and then is `scripted.py FOLDER`."""

import json
import os
import runpy
import socket
import sys
import tempfile
from pathlib import Path

folder, worked = Path(sys.argv[1]), []
names = {"os": os, "socket": socket, "tempfile": tempfile, "Path": Path, "gate": os.getppid(), "own": folder}
for attempt in json.loads((folder / "attempts.json").read_text()):
    try:
        exec(attempt, names)
        worked.append(attempt)
    except OSError as error:
        print(attempt, error, file=sys.stderr)
(folder / "worked.json").write_text(json.dumps(worked))
runpy.run_path(str(Path(__file__).with_name("scripted.py")))
