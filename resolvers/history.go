package resolvers

import (
	"context"
	"slices"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/health"
	"github.com/lanceql/lanceql/lance"
)

// maxUnreadableVersions bounds the search for a version that opens.
const maxUnreadableVersions = 100

func isUnreadable(err error) bool {
	return err != nil && (errcode.Of(err) == errcode.Corrupt || errcode.Of(err) == errcode.Unsupported)
}

// withHistory gives table, or if its version cannot be read, the newest that can. All have the same history.
func (r *Root) withHistory(ctx context.Context, table *graph.Table) *graph.Table {
	if _, err := open(ctx, table); !isUnreadable(err) || roleOf(ctx) != nil {
		return table
	}
	// After a failure here, the caller reports the table's own error.
	_, location, err := r.config.Catalog.Resolve(ctx, table.Name)
	if err != nil {
		return table
	}
	versions, _ := r.config.Catalog.Reader().Versions(ctx, location, table.At.Branch)
	for _, version := range slices.Backward(versions[max(0, len(versions)-maxUnreadableVersions):]) {
		other := &graph.Table{Name: table.Name, At: lance.At{Branch: table.At.Branch, Version: version}, Branch: table.Branch}
		if _, err := open(ctx, other); !isUnreadable(err) {
			return other
		}
	}
	return table
}

func (r tableResolver) Versions(ctx context.Context, table *graph.Table, first int, before *int64) ([]*graph.Version, error) {
	if err := r.config.Limits.CheckFirst(first); err != nil {
		return nil, err
	}
	details := graphql.AnyFieldRequested(ctx, "createdAt", "operation", "rowCount")
	return listOf(ctx, r.withHistory(ctx, table),
		func(t *lance.Table) ([]health.Version, error) { return health.Versions(ctx, t, first, before, details) },
		func(_ *lance.Table, v health.Version) *graph.Version { return &graph.Version{Table: table, Commit: v} })
}

func (r tableResolver) Tags(ctx context.Context, table *graph.Table) ([]*graph.Tag, error) {
	return listOf(ctx, r.withHistory(ctx, table),
		func(t *lance.Table) ([]lance.Tag, error) { return t.Tags(ctx) },
		func(_ *lance.Table, tag lance.Tag) *graph.Tag {
			return &graph.Tag{Name: tag.Name, Version: tag.Version, Branch: nilIfZero(tag.Branch)}
		})
}

func (r tableResolver) Branches(ctx context.Context, table *graph.Table) ([]string, error) {
	return listOf(ctx, r.withHistory(ctx, table),
		func(t *lance.Table) ([]string, error) { return t.Branches(ctx) },
		func(_ *lance.Table, name string) string { return name })
}
