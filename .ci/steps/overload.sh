#!/usr/bin/env bash
# Overloads a small server in each way: it fails on resident memory or a wrong status, never on a time.
set -euo pipefail

"$PYTHON" scripts/testing/overload.py --small
