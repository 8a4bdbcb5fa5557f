#!/usr/bin/env bash
# Lints and type-checks the explorer, then drives it in headless Chromium against the real server.
set -euo pipefail

if [[ -z ${CHROMIUM:-} ]] && ! command -v chromium chromium-browser google-chrome >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi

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
npm ci --silent --no-audit --no-fund
npm run --silent lint
npm test --silent
