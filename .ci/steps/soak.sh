#!/usr/bin/env bash
# Runs the soak test and the streaming measurement briefly: they fail on a wrong answer, never on a time.
set -euo pipefail

"$PYTHON" scripts/testing/soak.py --seconds 15 --connections 20
"$PYTHON" scripts/testing/soak_stream.py --mebibytes 16 --clients 4
