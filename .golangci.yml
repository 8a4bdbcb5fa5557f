version: "2"
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - forbidigo
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    # Imports only go down. docs/architecture.md draws the floors. Each rule refuses the floors above its own.
    depguard:
      rules:
        base:
          files: ["${config-path}/internal/base/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/lanceql/lanceql/internal/base
          deny:
            - pkg: github.com/lanceql/lanceql
        reader:
          files: ["${config-path}/lance/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/lanceql/lanceql/internal/base
            - github.com/lanceql/lanceql/lance
          deny:
            - pkg: github.com/lanceql/lanceql
        shared:
          files: ["${config-path}/internal/cell/**", "${config-path}/internal/config/**", "${config-path}/internal/cost/**", "${config-path}/internal/errcode/**", "${config-path}/internal/limits/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/lanceql/lanceql/internal/base
            - github.com/lanceql/lanceql/lance
            - github.com/lanceql/lanceql/internal/cell
            - github.com/lanceql/lanceql/internal/cost
            - github.com/lanceql/lanceql/internal/errcode
            - github.com/lanceql/lanceql/internal/limits
          deny:
            - pkg: github.com/lanceql/lanceql
        tables:
          files: ["${config-path}/internal/bucket/**", "${config-path}/internal/catalog/**", "${config-path}/internal/health/**", "${config-path}/internal/media/**", "${config-path}/internal/signing/**", "!$test"]
          deny:
            - pkg: github.com/lanceql/lanceql/internal/query
            - pkg: github.com/lanceql/lanceql/internal/typed
            - pkg: github.com/lanceql/lanceql/internal/response
            - pkg: github.com/lanceql/lanceql/graph
            - pkg: github.com/lanceql/lanceql/resolvers
            - pkg: github.com/lanceql/lanceql/internal/server
            - pkg: github.com/lanceql/lanceql/explorer
            - pkg: github.com/lanceql/lanceql/internal/testing
        query:
          files: ["${config-path}/internal/query/**", "!$test"]
          deny:
            - pkg: github.com/lanceql/lanceql/internal/typed
            - pkg: github.com/lanceql/lanceql/internal/response
            - pkg: github.com/lanceql/lanceql/graph
            - pkg: github.com/lanceql/lanceql/resolvers
            - pkg: github.com/lanceql/lanceql/internal/server
            - pkg: github.com/lanceql/lanceql/explorer
            - pkg: github.com/lanceql/lanceql/internal/testing
        typed:
          files: ["${config-path}/internal/typed/**", "!$test"]
          deny:
            - pkg: github.com/lanceql/lanceql/internal/response
            - pkg: github.com/lanceql/lanceql/graph
            - pkg: github.com/lanceql/lanceql/resolvers
            - pkg: github.com/lanceql/lanceql/internal/server
            - pkg: github.com/lanceql/lanceql/explorer
            - pkg: github.com/lanceql/lanceql/internal/testing
            - pkg: github.com/lanceql/lanceql/internal/query/scan
        response:
          files: ["${config-path}/internal/response/**", "!$test"]
          deny:
            - pkg: github.com/lanceql/lanceql/graph
            - pkg: github.com/lanceql/lanceql/resolvers
            - pkg: github.com/lanceql/lanceql/internal/server
            - pkg: github.com/lanceql/lanceql/explorer
            - pkg: github.com/lanceql/lanceql/internal/testing
            - pkg: github.com/lanceql/lanceql/internal/query/scan
        schema:
          files: ["${config-path}/graph/**", "${config-path}/resolvers/**", "!$test"]
          deny:
            - pkg: github.com/lanceql/lanceql/internal/server
            - pkg: github.com/lanceql/lanceql/explorer
            - pkg: github.com/lanceql/lanceql/internal/testing
            - pkg: github.com/lanceql/lanceql/internal/query/scan
        server:
          files: ["${config-path}/internal/server/**", "${config-path}/explorer/**", "!$test"]
          deny:
            - pkg: github.com/lanceql/lanceql/internal/testing
            - pkg: github.com/lanceql/lanceql/internal/query/scan
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^lance\.Table\.(Take|Scan)$
          msg: rows are reached through query.View, which applies the rules and the limits
  exclusions:
    generated: strict
    presets:
      - std-error-handling
    paths:
      - node_modules
    rules:
      # Package health scans blob descriptors to add up the side files, and gives out no row.
      - linters: [forbidigo]
        path: ^(lance|bench|internal/(query|health|testing))/|_test\.go$
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
