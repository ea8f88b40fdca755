#!/bin/sh
# Makes target/python-venv, with the SDK and the pinned packages of requirements-dev.txt, and prints its path.
set -eu
sdk=$(cd "$(dirname "$0")" && pwd)
venv=$(cd "$sdk/../.." && pwd)/target/python-venv
if [ ! -x "$venv/bin/uv" ]; then
  "${PYTHON:-python3}" -m venv "$venv"
  # uv installs in seconds what takes pip a minute.
  "$venv/bin/python" -m pip install --quiet uv==0.13.15 >&2
fi
"$venv/bin/uv" pip install --quiet --python "$venv/bin/python" --requirements "$sdk/requirements-dev.txt" --editable "$sdk" >&2
echo "$venv"
