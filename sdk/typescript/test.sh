#!/usr/bin/env bash
# Lints all TypeScript and JavaScript, then checks the SDK and its examples against the real server.
# Needs Node 24, mailpit, PostgreSQL's programs, and the server at VISTO_BIN.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
VISTO_BIN=$(realpath "${VISTO_BIN:-$root/target/debug/visto}")
export VISTO_BIN
cd "$root"

[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund --no-update-notifier --prefer-offline
rm -rf sdk/typescript/dist
npm run --silent build
npm run --silent lint
# Dozens of processes load the same frameworks.
export NODE_COMPILE_CACHE=$root/node_modules/.cache/node
# The files mostly wait for other processes, so more of them than cores can run at once.
node --test --test-concurrency=4 --test-timeout=300000 \
  'examples/offer/*.test.ts' 'examples/clinic/js/*.test.ts' 'sdk/typescript/test/*.test.ts'
