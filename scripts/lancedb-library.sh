#!/usr/bin/env bash
# Gets the native library that the `lancedb` build tag links, and prints the CGO_LDFLAGS to build with.
# See docs/search.md.
set -euo pipefail

readonly module=github.com/lancedb/lancedb-go
readonly module_version=v0.1.2
readonly engine_version=0.22.1 # the LanceDB release that the module's crate names by git tag
readonly folder=${LANCEQL_LANCEDB_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/lanceql/lancedb-go-$module_version}
readonly library=$folder/liblancedb_go.a

usage() {
  cat >&2 <<USAGE
usage: $0 COMMAND

  get                  download, or build if that fails
  download             the makers' release artifact (needs curl)
  build                compile the crate in the Go module (needs cargo, protoc and a C compiler)
  build --unoptimised  the same, sooner; the library is then far slower
  flags                only print the flags; fails if the library is absent

The library goes to \$LANCEQL_LANCEDB_DIR, now $folder.
USAGE
  exit 2
}

fail() {
  echo "$0: $*" >&2
  exit 1
}

need() {
  for tool in "$@"; do
    command -v "$tool" >/dev/null || fail "$tool is needed, and is not on PATH"
  done
}

# Each step returns on failure by itself, because `get` calls this where errexit is off.
download() {
  need go curl tar
  local member archive=$folder/release.tar.gz
  member=lib/$(go env GOOS)_$(go env GOARCH)/liblancedb_go.a
  mkdir -p "$folder" || return
  curl --fail --location --proto '=https' --output "$archive" \
    "https://$module/releases/download/$module_version/lancedb-go-native-binaries.tar.gz" || return
  tar -xzOf "$archive" "$member" >"$library.part" || return
  rm "$archive"
  mv "$library.part" "$library"
}

# Rust 1.95 stops on these crates' deeply nested futures ("queries overflow the depth limit"). As it
# advises, they get a higher limit, in copies that the crate is pointed at.
raise_recursion_limits() {
  local crate=$1 manifests name original copy
  manifests=$(cd "$crate" && cargo metadata --format-version 1 | grep -o '"manifest_path":"[^"]*"' | cut -d'"' -f4)
  printf '\n[patch.crates-io]\n' >>"$crate/Cargo.toml"
  for name in lance lancedb; do
    original=$(dirname "$(grep "/$name-[0-9][0-9.]*/Cargo.toml$" <<<"$manifests")")
    copy=$crate/patched/$name
    if [[ ! -d $copy ]]; then
      mkdir -p "$copy.part"
      cp -R "$original/." "$copy.part"
      { echo '#![recursion_limit = "512"]' && cat "$original/src/lib.rs"; } >"$copy.part/src/lib.rs"
      mv "$copy.part" "$copy"
    fi
    echo "$name = { path = \"patched/$name\" }" >>"$crate/Cargo.toml"
  done
}

build() {
  need go cargo protoc cc
  local profile=$1 source crate=$folder/crate
  source=$(go mod download -json "$module@$module_version" | sed -n 's/^[[:space:]]*"Dir": "\(.*\)",$/\1/p')
  [[ -d $source/rust ]] || fail "could not download $module@$module_version"

  # The module cache is read-only. Times are kept so that an interrupted build resumes.
  mkdir -p "$crate"
  cp -Rp "$source/rust/." "$crate"
  chmod -R u+w "$crate"
  # crates.io has the same release as the git tag. Cargo.lock keeps every other version as the makers pinned it.
  sed -e "s|git = \"[^\"]*\", tag = \"v$engine_version\"|version = \"=$engine_version\"|" \
    -e 's|^crate-type = .*|crate-type = ["staticlib"]|' "$source/rust/Cargo.toml" >"$crate/Cargo.toml"
  grep -q "version = \"=$engine_version\"" "$crate/Cargo.toml" || fail "the crate no longer names LanceDB $engine_version"
  raise_recursion_limits "$crate"

  local output=release
  [[ $profile == dev ]] && output=debug
  (cd "$crate" && CARGO_TARGET_DIR=$folder/target CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false \
    cargo build --profile "$profile") >&2
  mv "$folder/target/$output/liblancedb_go.a" "$library"
  echo "Built. $folder/target and $crate are only needed to build again." >&2
}

flags() {
  [[ -f $library ]] || fail "$library is absent; run: $0 get"
  case $(uname -s) in
    Darwin) echo "$library -framework Security -framework CoreFoundation" ;;
    *) echo "$library -lm -ldl -lpthread" ;;
  esac
}

case "$*" in
  get) [[ -f $library ]] || download || build release ;;
  download) download ;;
  build) build release ;;
  "build --unoptimised") build dev ;;
  flags) ;;
  *) usage ;;
esac
flags
