#!/bin/sh
# Runs the end-to-end suite against the gate at VISTO_BIN. Arguments go to pytest; paths start at this folder.
# Needs Linux, Python 3.11 or later, a PostgreSQL superuser's URL in VISTO_TEST_POSTGRES, and on PATH:
# curl, jq, mailpit, pgbouncer, faketime, initdb, postgres, chromium-headless-shell and node.
set -eu
tests=$(cd "$(dirname "$0")" && pwd)
venv=$(dirname "$tests")/target/e2e-venv
VISTO_BIN=$(realpath "${VISTO_BIN:-$tests/../target/debug/visto}")
export VISTO_BIN

if ! cmp -s "$tests/requirements.txt" "$venv/installed.txt"; then
  [ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$tests/requirements.txt"
  cp "$tests/requirements.txt" "$venv/installed.txt"
fi

cd "$tests"
# The tests mostly wait for leases and deadlines, so there are more workers than cores.
exec "$venv/bin/python" -m pytest --quiet --numprocesses 6 --dist worksteal "$@"
