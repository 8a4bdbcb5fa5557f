#!/usr/bin/env bash
# Runs the benchmark at a tiny size: it fails if a contestant breaks or two disagree, never on a time.
set -euo pipefail

if ! command -v nginx >/dev/null && [[ ! -x /usr/sbin/nginx ]]; then
  # Unpacked and not installed, so that no service starts.
  mkdir -p "$TOOLS/nginx"
  if [[ ! -x $TOOLS/nginx/usr/sbin/nginx ]]; then
    (cd "$TOOLS/nginx" && { apt-get download -qq nginx || { apt-get update -qq && apt-get download -qq nginx; }; } && dpkg -x nginx_*.deb .)
  fi
  PATH=$TOOLS/nginx/usr/sbin:$PATH
fi

bench/run --size tiny --rounds 1 --seconds 0.05
PYTHONPATH=$TOOLS/bench/packages "$PYTHON" -m mypy --strict --ignore-missing-imports --cache-dir "$TOOLS/bench/mypy" bench
