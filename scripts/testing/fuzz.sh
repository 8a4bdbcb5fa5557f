#!/usr/bin/env bash
# Usage: scripts/testing/fuzz.sh PACKAGE TARGET [DURATION [-test.FLAG...]]. docs/testing.md lists the targets.
#
# `go test -fuzz` counts branches in every dependency, so it is slow, and takes the scheduling of goroutines and the
# insides of protobuf for new paths. This counts them in the project's own code alone.
set -euo pipefail
package=$1 target=$2 duration=${3:-10m}
cd "$(dirname "$0")/../.."

flags=()
while read -r counted; do flags+=("-gcflags=$counted=-d=libfuzzer"); done < <(
  go list -deps -test -f '{{if and .Module .Module.Main (not .ForTest)}}{{.ImportPath}}{{end}}' "$package" |
    grep -Ev '/(pb|cache|pool|parallel|damage|testtables)$|\.test$'
)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
go test -c -vet=off -o "$work/fuzz.test" "${flags[@]}" "$package"

inputs=$(go env GOCACHE)/fuzz/$(go list "$package")
cd "$package"
GOGC=400 "$work/fuzz.test" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "$duration" -test.fuzzminimizetime 1x -test.fuzzcachedir "$inputs" "${@:4}"
