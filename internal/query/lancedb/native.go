//go:build lancedb

package lancedb

import (
	"context"
	"errors"
	"path"
	"runtime"
	"strings"

	"github.com/lancedb/lancedb-go/pkg/contracts"
	native "github.com/lancedb/lancedb-go/pkg/lancedb"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/lance"
)

const linked = true

// snapshot names one version of one table. The engine's handle stays on the version that it opened.
type snapshot struct {
	location    string
	fingerprint [16]byte
}

var (
	// handles keep indices loaded. The binding's finalizers close one that is evicted, once no call uses it.
	handles = cache.New(cache.Options[snapshot, contracts.ITable]{Capacity: 8})
	// slots bound the calls in progress. A call cannot be stopped, so it holds its slot beyond its request.
	slots = make(chan struct{}, 2*runtime.GOMAXPROCS(0))
)

// ask returns some columns of the rows that answer q. t must have passed checkTable.
func ask(ctx context.Context, t *lance.Table, q question, columns ...string) ([]map[string]any, error) {
	config := contracts.QueryConfig{Columns: columns, Where: q.where, Limit: &q.limit}
	if q.vector != nil {
		config.VectorSearch = &contracts.VectorSearch{Column: q.vectorColumn, Vector: q.vector, K: q.limit}
	}
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var rows []map[string]any
	done := make(chan error, 1)
	go func() {
		defer func() { <-slots }()
		handle, err := handleOf(ctx, t)
		if err == nil {
			rows, err = handle.Select(ctx, config)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return rows, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// handleOf looks at the latest version before the engine opens it, and again after, since a writer may
// commit or replace the table in between.
func handleOf(ctx context.Context, t *lance.Table) (contracts.ITable, error) {
	key := snapshot{t.Location(), t.Fingerprint()}
	if handle, ok := handles.Get(key); ok {
		return handle, nil
	}
	if err := checkLatest(ctx, t); err != nil {
		return nil, err
	}
	connection, err := native.Connect(ctx, path.Dir(t.Location()), nil)
	if err != nil {
		return nil, err
	}
	handle, err := connection.OpenTable(ctx, strings.TrimSuffix(path.Base(t.Location()), ".lance"))
	if err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	version, err := handle.Version(ctx)
	if err == nil && int64(version) != t.Version() {
		err = errors.New("the engine opened another version")
	}
	if err = errors.Join(err, checkLatest(ctx, t)); err != nil {
		return nil, errors.Join(err, handle.Close(), connection.Close())
	}
	handles.Set(key, handle)
	return handle, nil
}
