# Regenerate with `go generate ./graph`. The resolvers are written by hand, against graph's interfaces.
schema: [schema.graphqls]
exec: { filename: graph/generated.go, package: graph, worker_limit: 32 }
model: { filename: graph/models_gen.go, package: graph }

skip_mod_tidy: true
skip_validation: true
omit_complexity: true # internal/server/api prices a query
omit_getters: true
omit_root_models: true
omit_resolver_fields: true

models:
  Long: { model: github.com/lanceql/lanceql/internal/response.Long }
  UInt64: { model: github.com/lanceql/lanceql/internal/response.UInt64 }
  JSON: { model: [github.com/lanceql/lanceql/internal/response.JSON, github.com/lanceql/lanceql/internal/response.RawJSON] }
  DateTime: { model: github.com/lanceql/lanceql/internal/response.DateTime }
  Int: { model: github.com/99designs/gqlgen/graphql.Int }
  Filter: { model: "map[string]interface{}" } # a map tells an omitted operator from a null one
  ComputedColumn: { model: github.com/lanceql/lanceql/internal/query.ComputedColumn }
  Order: { model: github.com/lanceql/lanceql/internal/query/sort.Order }
  Rows: { model: github.com/lanceql/lanceql/internal/response.Field } # see graph/generate.go
  Table: { model: github.com/lanceql/lanceql/graph.Table }
  Column: { model: github.com/lanceql/lanceql/graph.Column }
  ColumnStatistics:
    model: github.com/lanceql/lanceql/internal/query/aggregate.Summary
    fields: { histogram: { resolver: true }, topValues: { resolver: true } }
  Bin: { model: github.com/lanceql/lanceql/internal/query/aggregate.Bin }
  ValueCount: { model: github.com/lanceql/lanceql/internal/query/aggregate.ValueCount }
  Aggregation: { model: github.com/lanceql/lanceql/internal/query/aggregate.Aggregation }
  Group: { model: github.com/lanceql/lanceql/internal/query/aggregate.Group }
  Storage: { model: github.com/lanceql/lanceql/graph.Storage }
  DiskUsage: { model: github.com/lanceql/lanceql/internal/health.DiskUsage }
  DataFragment: { model: github.com/lanceql/lanceql/graph.DataFragment }
  Index: { model: github.com/lanceql/lanceql/graph.Index }
  Version: { model: github.com/lanceql/lanceql/graph.Version }
  Commit: { model: github.com/lanceql/lanceql/internal/query/write.Commit }
  Backfill: { model: github.com/lanceql/lanceql/internal/query/write.Backfill }
