// Package health tells the truth about a table's size, condition and history. It reads manifests,
// file footers, blob descriptors and directory listings, and never a blob's payload.
package health

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lanceql/lanceql/lance"
)

const defaultWalkLifetime = 30 * time.Second

// Options are an Inspector's settings. The zero value gives the defaults.
type Options struct {
	WalkLifetime time.Duration `name:"walk-lifetime" env:"LANCEQL_WALK_LIFETIME" default:"30s" help:"How long a walk of a table's directory is reused for onDisk and findings."`
	// Thresholds, if set, replace DefaultThresholds.
	Thresholds *Thresholds `kong:"-"`
}

// Validate checks the options.
func (o Options) Validate() error {
	if o.WalkLifetime < 0 {
		return errors.New("--walk-lifetime must not be negative")
	}
	return nil
}

// Inspector answers for any table of one reader, and owns the caches. It is safe for concurrent use.
type Inspector struct {
	store      lance.Store
	thresholds Thresholds
	stop       context.CancelFunc

	sizes *shared[map[string]int64]
	walks *shared[*walk]
	needs *shared[*needs]
}

// New returns an Inspector that lists files through store, which is the reader's.
func New(store lance.Store, o Options) *Inspector {
	thresholds := DefaultThresholds()
	if o.Thresholds != nil {
		thresholds = *o.Thresholds
	}
	life, stop := context.WithCancel(context.Background())
	return &Inspector{
		store:      store,
		thresholds: thresholds,
		stop:       stop,
		sizes:      newShared(life, time.Hour, func(sizes map[string]int64) int { return len(sizes) }),
		walks:      newShared(life, cmp.Or(o.WalkLifetime, defaultWalkLifetime), (*walk).files),
		needs:      newShared(life, time.Hour, (*needs).files),
	}
}

// Close stops the walks that are still running.
func (in *Inspector) Close() { in.stop() }

// parallelReads is how many small reads one answer has under way. They wait on the store, not the processor.
const parallelReads = 16

// eachColumn visits columns and their descendants, parents first.
func eachColumn(columns []*lance.Column, visit func(*lance.Column)) {
	for _, c := range columns {
		visit(c)
		eachColumn(c.Children, visit)
	}
}

func columnsWhere(t *lance.Table, keep func(*lance.Column) bool) (kept []*lance.Column) {
	eachColumn(t.Columns(), func(c *lance.Column) {
		if keep(c) {
			kept = append(kept, c)
		}
	})
	return kept
}

func isBlobV2(c *lance.Column) bool { return c.Blob == lance.BlobV2 }

// isLasting tells a fault of the table, which is worth reporting as a fact, from one of the moment.
func isLasting(err error) bool {
	return errors.Is(err, lance.ErrCorrupt) || errors.Is(err, lance.ErrUnsupported) || errors.Is(err, lance.ErrForbidden)
}
