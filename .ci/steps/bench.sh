#!/usr/bin/env bash
# Runs the benchmark at a tiny size: it fails if a contestant breaks or two disagree, never on a time.
set -euo pipefail

bench/run --size tiny --rounds 1 --seconds 0.05
PYTHONPATH=$TOOLS/bench/packages "$PYTHON" -m mypy --strict --ignore-missing-imports --cache-dir "$TOOLS/bench/mypy" bench
