#!/usr/bin/env bash
# Vets the code behind the lancedb tag, which needs no native library, and tests it if one is present.
# It also tests the portable distance kernels, which an amd64 machine does not otherwise search with.
set -euo pipefail

export CGO_ENABLED=1
go vet -tags lancedb ./internal/query/lancedb ./internal/query/nearest
GODEBUG=cpu.avx2=off go test -count=1 -skip Pylance ./internal/query/nearest/...
go test -tags purego ./internal/query/nearest/kernel

if flags=$(scripts/lancedb-library.sh flags 2>/dev/null); then
  CGO_LDFLAGS=$flags LANCEQL_TEST_PYTHON=$PYTHON go test -tags lancedb ./internal/query/lancedb
else
  echo "Skipping the tests of the lancedb build: there is no native library (see docs/search.md)."
fi
