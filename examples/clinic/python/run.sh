#!/bin/sh
# Runs the clinic's scenarios, or with `chat`, lets you be the patient and the staff.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
venv=$("$here/../../../sdk/python/venv.sh")
# Without cached bytecode, each restart of the bot would compile LangGraph anew.
unset PYTHONDONTWRITEBYTECODE
PYTHONPATH=$here exec "$venv/bin/python" -m clinic "$@"
