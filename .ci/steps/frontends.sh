#!/usr/bin/env bash
# Runs the graphql-http audit, and the examples of docs/frontends.md with Apollo, Relay and graphql-codegen, against the real server.
set -euo pipefail

cd clients/audit
npm run --silent lint
npm test
