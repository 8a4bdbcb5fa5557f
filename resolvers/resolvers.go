// Package resolvers answers the fields of schema.graphqls.
// It opens tables through package query, and hands the fields that yield rows to package response.
package resolvers

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/health"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/internal/typed"
	"github.com/lanceql/lanceql/lance"
)

// Config is what the resolvers work with.
type Config struct {
	response.Config
	Health  *health.Inspector
	Typed   *typed.Registry
	Version string
}

// Root is the schema's graph.ResolverRoot. It must also be installed as a gqlgen extension.
type Root struct {
	config        Config
	subscriptions atomic.Int64
}

// New returns the resolvers.
func New(config Config) *Root {
	return &Root{config: config}
}

type (
	queryResolver        struct{ *Root }
	subscriptionResolver struct{ *Root }
	tableResolver        struct{ *Root }
	columnResolver       struct{ *Root }
	storageResolver      struct{ *Root }
	fragmentResolver     struct{ *Root }
	statisticsResolver   struct{}
	indexResolver        struct{}
)

// Query implements graph.ResolverRoot.
func (r *Root) Query() graph.QueryResolver { return queryResolver{r} }

// Subscription implements graph.ResolverRoot.
func (r *Root) Subscription() graph.SubscriptionResolver { return subscriptionResolver{r} }

// Table implements graph.ResolverRoot.
func (r *Root) Table() graph.TableResolver { return tableResolver{r} }

// Column implements graph.ResolverRoot.
func (r *Root) Column() graph.ColumnResolver { return columnResolver{r} }

// Storage implements graph.ResolverRoot.
func (r *Root) Storage() graph.StorageResolver { return storageResolver{r} }

// DataFragment implements graph.ResolverRoot.
func (r *Root) DataFragment() graph.DataFragmentResolver { return fragmentResolver{r} }

// Index implements graph.ResolverRoot.
func (*Root) Index() graph.IndexResolver { return indexResolver{} }

// ColumnStatistics implements graph.ResolverRoot.
func (*Root) ColumnStatistics() graph.ColumnStatisticsResolver { return statisticsResolver{} }

func (r queryResolver) Server(ctx context.Context) (*graph.Server, error) {
	l := r.config.Limits
	var roleName *string
	if own := roleOf(ctx); own != nil {
		roleName = &own.Name
	}
	return &graph.Server{
		Role:                  roleName,
		Version:               r.config.Version,
		InlineMaxBytes:        l.InlineMaxBytes,
		InlineCeilingBytes:    l.InlineCeiling(),
		MaxPageSize:           l.MaxPageSize,
		MaxTakeKeys:           l.MaxTakeKeys,
		URLLifetimeSeconds:    int(l.DefaultURLLifetime() / time.Second),
		MaxURLLifetimeSeconds: int(l.MaxURLLifetime / time.Second),
	}, nil
}

func (r queryResolver) Tables(ctx context.Context) ([]*graph.Table, error) {
	names, err := roleOf(ctx).Names(ctx, r.config.Catalog)
	if err != nil {
		return nil, err
	}
	tables := make([]*graph.Table, len(names))
	for i, name := range names {
		tables[i] = &graph.Table{Name: name}
	}
	return tables, nil
}

func (r queryResolver) Table(ctx context.Context, name string, version *int64, tag *string, asOf *time.Time, branch *string) (*graph.Table, error) {
	switch {
	case countTrue(version != nil, tag != nil, asOf != nil) > 1:
		return nil, errcode.New(errcode.BadInput, "give at most one of version, tag and asOf")
	case version != nil && *version < 1:
		return nil, errcode.New(errcode.BadInput, "version must be 1 or more; leave it out for the latest")
	case tag != nil && *tag == "":
		return nil, errcode.New(errcode.BadInput, "tag must not be empty; leave it out for the latest version")
	case asOf != nil && asOf.IsZero(): // lance.At takes the zero time to mean the latest version
		asOf = new(asOf.Add(time.Nanosecond))
	}
	return r.findTable(ctx, name, lance.At{Branch: branchName(branch), Version: orZero(version), Tag: orZero(tag), AsOf: orZero(asOf)})
}

// findTable fails if the table or version is not there. A table that is there but damaged still
// has a name, so its other fields carry the error.
func (r *Root) findTable(ctx context.Context, typedName string, at lance.At) (*graph.Table, error) {
	name, err := roleOf(ctx).Resolve(ctx, r.config.Catalog, typedName)
	if err != nil {
		return nil, err
	}
	table := &graph.Table{Name: name, At: at, Branch: nilIfZero(at.Branch)}
	if at == (lance.At{}) && selectsOnly(ctx, "id", "nodeId", "name", "branch", "__typename") {
		return table, nil
	}
	view, err := open(ctx, table)
	if err == nil {
		table.Branch = nilIfZero(view.Branch)
	} else if !isUnreadable(err) {
		return nil, err
	}
	return table, nil
}

func (r queryResolver) Node(ctx context.Context, text string) (graph.Node, error) {
	id, err := query.ParseNodeID(text)
	if err != nil {
		return nil, err
	}
	if !id.IsRow {
		return r.findTable(ctx, id.Table, id.At)
	}
	view, err := txOf(ctx).Open(ctx, id.Table, id.At)
	if err != nil {
		return nil, err
	}
	if id.KeyColumns != nil {
		return graph.RowNode{Field: response.RowByKey(ctx, view, id.KeyColumns, id.Key)}, nil
	}
	if !id.IsOf(view) {
		return nil, errcode.New(errcode.Gone, "table %q was replaced after this row's id was issued", id.Table)
	}
	return graph.RowNode{Field: response.Row(ctx, view, query.ByAddress, id.Address)}, nil
}

func roleOf(ctx context.Context) *role.Role { return role.UserOf(ctx).Role }

func txOf(ctx context.Context) *query.Tx { return response.RequestOf(ctx).Tx }

func open(ctx context.Context, table *graph.Table) (*query.View, error) {
	return txOf(ctx).Open(ctx, table.Name, table.At)
}

// openWhole is open for the fields that no role may ask for.
func openWhole(ctx context.Context, table *graph.Table) (*query.View, *lance.Table, error) {
	view, err := open(ctx, table)
	if err != nil {
		return nil, nil, err
	}
	whole, err := view.Whole()
	return view, whole, err
}

// selectsOnly reports whether nothing but the named fields is selected under the field being resolved.
func selectsOnly(ctx context.Context, names ...string) bool {
	return !slices.ContainsFunc(graphql.CollectFieldsCtx(ctx, nil), func(f graphql.CollectedField) bool {
		return !slices.Contains(names, f.Name)
	})
}

// branchName is empty for main, however that is asked for.
func branchName(argument *string) string {
	if argument == nil || *argument == "main" {
		return ""
	}
	return *argument
}

func countTrue(conditions ...bool) (n int) {
	for _, condition := range conditions {
		if condition {
			n++
		}
	}
	return n
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func nilIfZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
