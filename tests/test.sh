#!/bin/sh
# Runs the end-to-end suite against the gate at VISTO_BIN. Arguments go to pytest; paths start at this folder.
# Needs Linux, Python 3.11 or later, a PostgreSQL superuser's URL in VISTO_TEST_POSTGRES, and on PATH:
# curl, jq, mailpit, pgbouncer, faketime, initdb, postgres, chromium-headless-shell, firefox-esr, geckodriver and node.
# The coding agents need `npm ci` in hooks/programs, and `unshare` with user namespaces.
set -eu
tests=$(cd "$(dirname "$0")" && pwd)
VISTO_BIN=$(realpath "${VISTO_BIN:-$tests/../target/debug/visto}")
export VISTO_BIN
# Without cached bytecode, every worker would compile the libraries and the tests anew.
unset PYTHONDONTWRITEBYTECODE
venv=$("$tests/venv.sh")

cd "$tests"
# The tests mostly wait for leases and deadlines, so there are more workers than cores.
exec "$venv/bin/python" -m pytest --quiet --numprocesses 6 --dist worksteal "$@"
