#!/bin/sh
# Makes target/python-venv, with the SDK and the pinned packages of requirements-dev.txt, and prints its path.
set -eu
sdk=$(cd "$(dirname "$0")" && pwd)
venv=$(cd "$sdk/../.." && pwd)/target/python-venv
[ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv --without-pip "$venv"
"$sdk/uv.sh" pip install --quiet --python "$venv/bin/python" --requirements "$sdk/requirements-dev.txt" --editable "$sdk" >&2
echo "$venv"
