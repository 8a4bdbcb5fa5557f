#!/usr/bin/env bash
# Usage: scripts/record-release.sh NAME [SOURCE]. Records what the code in the folder SOURCE (by default, this one) does,
# into testdata/releases/NAME. PYTHON must have the client's dependencies. testdata/releases/README.md says more.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
release=$root/testdata/releases/${1:?give the release a name}
source=$(cd "${2:-$root}" && pwd)
[[ ! -e $release ]] || { echo "$release exists, and a release's record never changes." >&2 && exit 1; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
record=$scratch/release
mkdir -p "$record/lance"
cd "$root"
recorder=internal/testing/compatibility

cp "$source/schema.graphqls" "$record"
PYTHONPATH=$source/clients/python/src "${PYTHON:-python3}" -B $recorder/python_api.py >"$record/python.json"
go build -o "$scratch/goapi" ./$recorder/goapi
(cd "$source" && "$scratch/goapi") >"$record/lance/api.go"

# An overlay compiles this folder's recorder into the release's code, and changes none of that code's files.
for file in cmd/lanceql/releases_test.go "$recorder"/*.go; do
  printf '"%s": "%s"\n' "$source/$file" "$root/$file"
done | paste -s -d , - | sed 's/.*/{"Replace": {&}}/' >"$scratch/overlay.json"
go -C "$source" test -overlay "$scratch/overlay.json" -vet=off -count=1 ./cmd/lanceql -run TestReleasesKeepWorking -record "$record"

mkdir -p "${release%/*}"
mv "$record" "$release"
