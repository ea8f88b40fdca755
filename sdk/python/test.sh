#!/bin/sh
# Lints all Python in the repository, checks the SDK's types, and tests the SDK, its guides and the Python examples.
# Needs Python 3.11 or later, the gate (VISTO_BIN), and chromium-headless-shell, initdb and postgres on PATH.
# Arguments go to pytest.
set -eu
sdk=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$sdk/../.." && pwd)
VISTO_BIN=$(realpath "${VISTO_BIN:-$root/target/debug/visto}")
export VISTO_BIN
# Without cached bytecode, every process that the tests start would compile the frameworks anew.
unset PYTHONDONTWRITEBYTECODE
bin=$("$sdk/venv.sh")/bin
export PYTHONPATH="$sdk/tests/startup"

cd "$root"
"$bin/ruff" check .
"$bin/ruff" format --check .
cd "$sdk"
"$bin/mypy" &
types=$!
status=0
# The tests mostly wait for leases and deadlines, so there are more workers than cores.
"$bin/pytest" --quiet --numprocesses 4 --dist loadgroup "$@" || status=$?
wait "$types" || status=$?
exit "$status"
