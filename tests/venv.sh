#!/bin/sh
# Makes target/e2e-venv, with the pinned packages of requirements.txt, and prints its path.
set -eu
tests=$(cd "$(dirname "$0")" && pwd)
venv=$(dirname "$tests")/target/e2e-venv
if ! cmp -s "$tests/requirements.txt" "$venv/installed.txt"; then
  [ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv --without-pip "$venv"
  "$tests/../sdk/python/uv.sh" pip install --quiet --python "$venv/bin/python" --requirements "$tests/requirements.txt" >&2
  cp "$tests/requirements.txt" "$venv/installed.txt"
fi
echo "$venv"
