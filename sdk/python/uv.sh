#!/bin/sh
# Runs uv, which installs in seconds what takes pip a minute. The first call puts it in target/uv.
set -eu
home=$(cd "$(dirname "$0")/../.." && pwd)/target/uv
if [ ! -x "$home/bin/uv" ]; then
  "${PYTHON:-python3}" -m venv "$home"
  "$home/bin/python" -m pip install --quiet uv==0.13.15 >&2
fi
exec "$home/bin/uv" "$@"
