package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/health"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/lance"
)

// listOf opens table, and converts each element of a list that is read from it.
func listOf[From, To any](ctx context.Context, table *graph.Table, read func(*lance.Table) ([]From, error), convert func(*lance.Table, From) To) ([]To, error) {
	_, whole, err := openWhole(ctx, table)
	if err != nil {
		return nil, err
	}
	elements, err := read(whole)
	if err != nil {
		return nil, err
	}
	converted := make([]To, len(elements))
	for i, element := range elements {
		converted[i] = convert(whole, element)
	}
	return converted, nil
}

func (tableResolver) Storage(ctx context.Context, table *graph.Table) (*graph.Storage, error) {
	view, _, err := openWhole(ctx, table)
	if err != nil {
		return nil, err
	}
	return &graph.Storage{View: view}, nil
}

func (storageResolver) ExternalBytes(ctx context.Context, storage *graph.Storage) (*int64, error) {
	bytes, err := storage.View.ExternalBytes(ctx)
	return &bytes, err
}

func (r storageResolver) TrackedBytes(ctx context.Context, storage *graph.Storage) (int64, error) {
	return r.config.Health.TrackedBytes(ctx, storage.View.Lance())
}

func (r storageResolver) OnDisk(ctx context.Context, storage *graph.Storage) (*health.DiskUsage, error) {
	usage, err := r.config.Health.OnDisk(ctx, storage.View.Lance())
	return &usage, err
}

func (r tableResolver) Findings(ctx context.Context, table *graph.Table) ([]*graph.Finding, error) {
	return listOf(ctx, table,
		func(t *lance.Table) ([]health.Finding, error) {
			return query.InScanSlot(ctx, txOf(ctx), func() ([]health.Finding, error) { return r.config.Health.Findings(ctx, t) })
		},
		func(_ *lance.Table, f health.Finding) *graph.Finding {
			return &graph.Finding{Code: f.Code, Severity: graph.Severity(f.Severity), Message: f.Message, Caveat: f.Caveat, Evidence: f.Evidence.JSON()}
		})
}

func (r tableResolver) Fragments(ctx context.Context, table *graph.Table, first int, offset *int64) ([]*graph.DataFragment, error) {
	if err := r.config.Limits.CheckFirst(first); err != nil {
		return nil, err
	}
	return listOf(ctx, table,
		func(t *lance.Table) ([]lance.Fragment, error) { return health.Fragments(t, first, orZero(offset)) },
		func(t *lance.Table, f lance.Fragment) *graph.DataFragment {
			return &graph.DataFragment{Table: t, Fragment: f}
		})
}

func (tableResolver) FragmentCount(ctx context.Context, table *graph.Table) (*int64, error) {
	_, whole, err := openWhole(ctx, table)
	if err != nil {
		return nil, err
	}
	return new(int64(len(whole.Fragments()))), nil
}

func (r fragmentResolver) DataFileBytes(ctx context.Context, f *graph.DataFragment) (*int64, error) {
	bytes, err := r.config.Health.DataFileBytes(ctx, f.Table, f.Fragment)
	return &bytes, err
}

func (r fragmentResolver) SideFileBytes(ctx context.Context, f *graph.DataFragment) (*int64, error) {
	return r.config.Health.SideFileBytes(ctx, f.Table, f.Fragment)
}
