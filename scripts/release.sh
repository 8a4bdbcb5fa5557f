#!/usr/bin/env bash
# Builds the release archives and their checksums into dist/.
#
#   scripts/release.sh VERSION [OS/ARCH...]
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:-}
version=${version#v}
if [[ ! $version =~ ^[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.-]+)?$ ]]; then
  echo "usage: scripts/release.sh VERSION [OS/ARCH...], with a version such as 1.2.3" >&2
  exit 2
fi
shift
targets=("$@")
if ((${#targets[@]} == 0)); then
  targets=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64)
fi

mkdir -p "${DIST:=dist}"
dist=$(cd "$DIST" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

archives=()
for target in "${targets[@]}"; do
  export CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/}
  name=lanceql_${version}_${GOOS}_${GOARCH}
  mkdir "$stage/$name"
  go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$stage/$name/" ./cmd/lanceql
  cp -R LICENSE README.md docs "$stage/$name/"
  scripts/licenses.sh >"$stage/$name/THIRD_PARTY_LICENSES"

  if [[ $GOOS == windows ]]; then
    archive=$name.zip
    rm -f "$dist/$archive"
    (cd "$stage" && if command -v zip >/dev/null; then zip -qr "$dist/$archive" "$name"; else python3 -m zipfile -c "$dist/$archive" "$name"; fi)
  else
    archive=$name.tar.gz
    COPYFILE_DISABLE=1 tar -C "$stage" -czf "$dist/$archive" "$name"
  fi
  archives+=("$archive")
  echo "$DIST/$archive"
done

cd "$dist"
if command -v sha256sum >/dev/null; then sha256sum "${archives[@]}"; else shasum -a 256 "${archives[@]}"; fi >"lanceql_${version}_SHA256SUMS"
