#!/usr/bin/env bash
# Lints and type-checks the explorer, then drives it in headless Chromium and Firefox against the real server.
set -euo pipefail

# The playground's test plays the CDN with these. They are the versions that gqlgen's page names, and its hashes check them.
export GRAPHIQL_PACKAGES=$TOOLS/graphiql
for package in react@18.2.0 react-dom@18.2.0 graphiql@4.1.2 @graphiql/plugin-explorer@4.0.6; do
  folder=$GRAPHIQL_PACKAGES/$package
  [[ -f $folder/package.json ]] && continue
  mkdir -p "$folder"
  tar -xzf "$folder/$(npm pack --silent --pack-destination "$folder" "$package")" -C "$folder" --strip-components 1
done

"$PYTHON" -m mypy --config-file testdata/mypy.ini explorer/tests/write_tables.py
cd explorer
npm run --silent lint
npm test --silent
