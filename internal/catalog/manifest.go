package catalog

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/singleflight"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// A database with namespaces records them in a Lance table, "__manifest":
//
//	object_id   object_type  location
//	a           namespace
//	a$inner     table        42680bf7_a$inner
//	top         table        top.lance
//
// An id is the names from the root down, joined by "$", each with its "$" and "%" percent-encoded. A location is
// relative to the database, and is not encoded.
const (
	manifestFolder = "__manifest"
	// manifestTimeout leaves a walk the time to list the tables without a manifest that does not arrive.
	manifestTimeout = walkTimeout / 3
	maxManifestRows = 1_000_000
)

var idToName = strings.NewReplacer("$", "/", "%24", "$", "%25", "%")

// manifest is one version of a database's "__manifest". It never changes.
type manifest struct {
	fingerprint [16]byte
	// folders has each table's folder below PATH, by its id.
	folders map[string]string
}

// manifests keeps the latest manifest of each database under PATH.
type manifests struct {
	root   string
	reader *lance.Reader
	reads  singleflight.Group
	latest sync.Map // database → *manifest
}

// of costs a look at the latest version, and reads the rows only if that is new. database is a folder below PATH.
func (ms *manifests) of(ctx context.Context, database string) (*manifest, error) {
	ctx, cancel := context.WithTimeout(ctx, manifestTimeout)
	defer cancel()
	t, err := ms.reader.Open(ctx, join(ms.root, path.Join(database, manifestFolder)), lance.At{})
	if err != nil {
		return nil, err
	}
	if last, ok := ms.latest.Load(database); ok && last.(*manifest).fingerprint == t.Fingerprint() {
		return last.(*manifest), nil
	}
	// Many requests may wait for this read, so it has neither the deadline nor the meter of the first.
	read := ms.reads.DoChan(fmt.Sprint(t.Fingerprint(), database), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), manifestTimeout)
		defer cancel()
		m, err := readManifest(ctx, t, database)
		if err == nil {
			ms.latest.Store(database, m)
		}
		return m, err
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-read:
		return result.Val.(*manifest), result.Err
	}
}

func readManifest(ctx context.Context, t *lance.Table, database string) (*manifest, error) {
	columns, err := t.Select("object_id", "object_type", "location")
	if err != nil {
		return nil, err
	}
	for _, c := range columns {
		if c.Type.ID() != arrow.STRING {
			return nil, errcode.New(errcode.Unsupported, "column %q of %s is not of strings", c.Name, manifestFolder)
		}
	}
	if t.RowCount() > maxManifestRows {
		return nil, errcode.New(errcode.Unsupported, "%s has more than %d rows", manifestFolder, maxManifestRows)
	}
	m := &manifest{t.Fingerprint(), map[string]string{}}
	var outside []string
	for batch, err := range t.Scan(ctx, lance.ScanOptions{Columns: columns}) { //nolint:forbidigo // These rows are the catalog itself, and reach no client.
		if err != nil {
			return nil, err
		}
		ids, types, locations := batch.Column(0).(*array.String), batch.Column(1).(*array.String), batch.Column(2).(*array.String)
		for i := range ids.Len() {
			if types.Value(i) != "table" || locations.IsNull(i) {
				continue
			}
			id, location := strings.Clone(ids.Value(i)), strings.TrimSuffix(locations.Value(i), "/")
			if staysInside(location) {
				m.folders[id] = strings.Clone(path.Join(database, location))
			} else {
				outside = append(outside, id)
			}
		}
	}
	if len(outside) > 0 {
		slog.Warn("tables are left out, because __manifest does not put them in a folder of their database",
			"manifest", t.Location(), "tables", len(outside), "first", outside[0])
	}
	return m, nil
}
