#!/usr/bin/env bash
# Runs every test that uses a bucket against SeaweedFS, Azurite and fake-gcs-server.
set -euo pipefail

mapfile -t packages < <(go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... |
  awk '/\[.*testing\/buckettest/ { print $1 }')
internal/testing/buckettest/with-servers.sh go test -count=1 "${packages[@]}"
