#!/usr/bin/env bash
# Prints the licences of Go and of the modules in the binary for GOOS and GOARCH, which ask to travel with it.
set -euo pipefail
cd "$(dirname "$0")/.."

CGO_ENABLED=0 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/lanceql | sort -u |
  cat - <(echo "go $(go env GOROOT)") |
  while read -r module dir; do
    for notice in "$dir"/LICEN[SC]E* "$dir"/NOTICE* "$dir"/COPYING*; do
      if [[ -f $notice ]]; then
        printf '\n======== %s: %s\n\n' "$module" "${notice##*/}"
        cat "$notice"
      fi
    done
  done
