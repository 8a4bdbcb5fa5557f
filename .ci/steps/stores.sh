#!/usr/bin/env bash
# Runs every test that uses a bucket against SeaweedFS, Azurite and fake-gcs-server.
set -euo pipefail

mapfile -t packages < <(go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... |
  awk '/\[.*testing\/buckettest/ { print $1 }')
# Only the test of commits beside pylance's needs both Python and a server.
# shellcheck disable=SC2016 # The inner shell expands these.
internal/testing/buckettest/with-servers.sh bash -ec 'go test -count=1 "$@"
  LANCEQL_TEST_PYTHON=$PYTHON go test -count=1 -run TestSideBySide/s3 ./lance/internal/testing/commits' - "${packages[@]}"
