#!/usr/bin/env bash
# Runs the graphql-http audit, graphql-codegen and the examples of docs/clients.md against the real server.
set -euo pipefail

cd clients/audit
npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
npm run --silent lint
npm test
