package query

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query/aggregate"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/lance"
)

// Config is what all transactions share.
type Config struct {
	Catalog *catalog.Catalog
	Limits  limits.Limits
	// Statistics is needed only by View.Statistics.
	Statistics *aggregate.Cache
	// Rules may be nil, to keep nothing between transactions.
	Rules *RuleCache
	// NoIndices answers everything by scanning.
	NoIndices bool
}

// concurrentScans bounds the scans that one transaction runs at once. Each already uses every core.
const concurrentScans = 4

// Tx is the read-only transaction of one request. A table that it opens twice is the same version both times,
// even while a writer commits, and its scans count towards one limit. It is safe for concurrent use, and needs no Close.
type Tx struct {
	config    Config
	user      role.User
	scanSlots chan struct{}
	scans     atomic.Int64
	results   sync.Map // of Once
}

// Begin starts a transaction. Every view that it opens is under the user's role.
func Begin(config Config, user role.User) *Tx {
	return &Tx{config: config, user: user, scanSlots: make(chan struct{}, concurrentScans)}
}

// Once calls compute for the first caller with a key, and gives every caller its result. The type of a key
// decides the type of its result.
func Once[K comparable, V any](tx *Tx, key K, compute func() (V, error)) (V, error) {
	result, known := tx.results.Load(key)
	if !known {
		result, _ = tx.results.LoadOrStore(key, sync.OnceValues(compute))
	}
	return result.(func() (V, error))()
}

type openKey struct {
	name string
	at   lance.At
}

// Open returns a view of one version of the table that the catalog calls name.
func (tx *Tx) Open(ctx context.Context, name string, at lance.At) (*View, error) {
	if tx.user.Role != nil {
		return tx.openLatest(ctx, name, at)
	}
	return tx.OpenWith(ctx, name, at, func() (*lance.Table, error) { return tx.config.Catalog.Open(ctx, name, at) })
}

// openLatest is Open for a role. A row that has since been hidden is still visible in an older version, or on a branch.
func (tx *Tx) openLatest(ctx context.Context, typed string, at lance.At) (*View, error) {
	name, err := tx.user.Role.Resolve(ctx, tx.config.Catalog, typed)
	if err != nil {
		return nil, err
	}
	if at.Branch != "" && at.Branch != "main" || at.Tag != "" || !at.AsOf.IsZero() {
		return nil, ErrNotForRoles
	}
	latest, err := tx.OpenWith(ctx, name, lance.At{}, func() (*lance.Table, error) { return tx.config.Catalog.Open(ctx, name, lance.At{}) })
	if err == nil && at.Version != 0 && at.Version != latest.Version {
		return nil, ErrNotForRoles
	}
	return latest, err
}

// OpenWith is Open for a caller that knows which version at means. Later calls to Open agree with it.
func (tx *Tx) OpenWith(ctx context.Context, name string, at lance.At, open func() (*lance.Table, error)) (*View, error) {
	return Once(tx, openKey{name, at}, func() (*View, error) {
		t, err := open()
		if err != nil {
			return nil, err
		}
		return tx.view(ctx, catalog.SnapshotOf(name, t), t)
	})
}

// OpenSnapshot returns a view of exactly what a URL was signed for.
func (tx *Tx) OpenSnapshot(ctx context.Context, snapshot catalog.Snapshot) (*View, error) {
	t, err := tx.config.Catalog.OpenSnapshot(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	return (&View{Snapshot: snapshot, table: t, tx: tx}).underRole(ctx)
}

// view gives one View for a version, whether it was named by its number, by a tag or as the latest, so that
// the loaders know its rows for the same.
func (tx *Tx) view(ctx context.Context, snapshot catalog.Snapshot, t *lance.Table) (*View, error) {
	return Once(tx, snapshot, func() (*View, error) { return (&View{Snapshot: snapshot, table: t, tx: tx}).underRole(ctx) })
}

// Err is not nil once the transaction has tried more scans than it may.
func (tx *Tx) Err() error {
	if tx.scans.Load() > tx.config.Limits.MaxScans {
		return tx.config.Limits.TooManyScans()
	}
	return nil
}

// InScanSlot runs a job that reads whole columns, once the transaction has room for another.
func InScanSlot[T any](ctx context.Context, tx *Tx, job func() (T, error)) (result T, err error) {
	select {
	case tx.scanSlots <- struct{}{}:
		defer func() { <-tx.scanSlots }()
		return job()
	case <-ctx.Done():
		return result, ctx.Err()
	}
}
