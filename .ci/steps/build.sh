#!/usr/bin/env bash
# Keeps the first run short: the README's first command compiles every package that lanceql imports.
set -euo pipefail

max_packages=700
max_bytes=60000000

packages=$(go list -deps ./cmd/lanceql)
count=$(wc -l <<<"$packages")
bytes=$(wc -c <"$LANCEQL_BIN")
echo "$count packages, $bytes bytes"

status=0
fail() {
  echo "$1" >&2
  status=1
}
((count <= max_packages)) || fail "lanceql imports more than $max_packages packages."
((bytes < max_bytes)) || fail "The binary is not under $max_bytes bytes."
if grep -i grpc <<<"$packages"; then
  fail "lanceql imports gRPC. 'go mod why PACKAGE' shows the way to each package above."
fi
# internal/base/cache/store.go explains why a second importer would slow the compiling of every package above it.
if go list -f '{{.ImportPath}} {{.Imports}}' ./... | awk '/maypok86\/otter/ && $1 !~ /\/internal\/base\/cache$/ { print $1 }' | grep .; then
  fail "The packages above import otter. Use internal/base/cache."
fi
exit "$status"
