#!/usr/bin/env bash
# Compares the Go package, the Python client and the GraphQL schema with those of every release in testdata/releases.
# `go test ./cmd/lanceql` checks the rest of what was released.
set -euo pipefail

for released in testdata/releases/*/lance; do
  # apidiff succeeds whatever it finds.
  changes=$(go tool apidiff -incompatible "./$released" ./lance)
  [[ -z $changes ]] || { printf 'The lance package breaks with %s:\n%s\n' "$released" "$changes" >&2 && exit 1; }
done

script=internal/testing/compatibility/python_api.py
"$PYTHON" -m mypy --config-file testdata/mypy.ini --no-error-summary $script
PYTHONPATH=clients/python/src "$PYTHON" $script testdata/releases/*/python.json

cd clients/audit
node --test releases.test.js
