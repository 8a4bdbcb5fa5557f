#!/usr/bin/env bash
# The Python client, installed by path as users do: its types, its tests against the real server, and its notebooks.
# Also the types of the scripts that write test tables.
set -euo pipefail

packages="$TOOLS/python-client"
if [ ! -d "$packages/nbclient" ]; then
  "$PYTHON" -m pip install --quiet --no-compile --target "$packages" nbclient==0.11.0 nbformat==5.11.1 ipykernel==7.4.0
fi
if [ ! -d "$packages/polars" ]; then
  "$PYTHON" -m pip install --quiet --no-compile --target "$packages" polars==2.2.0
fi
if [ ! -d "$packages/ray" ]; then
  "$PYTHON" -m pip install --quiet --no-compile --target "$packages" cloudpickle==3.1.3 ray==2.61.0
fi
"$PYTHON" -m pip install --quiet --no-deps --upgrade --target "$packages" ./clients/python

for scripts in testdata/scripts internal/testing/differential/generator; do
  "$PYTHON" -m mypy --config-file testdata/mypy.ini "$scripts"
done
MYPYPATH=internal/testing/differential/generator "$PYTHON" -m mypy --config-file testdata/mypy.ini internal/testing/indexed/generator

cd clients/python
"$PYTHON" -m mypy
PYTHONPATH="$packages" "$PYTHON" -m pytest --quiet
