package lance_test

import (
	"encoding/binary"
	"errors"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/testtables"
	"github.com/lanceql/lanceql/lance"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// FuzzDamagedTable overwrites bytes of one file of a real table, and reads all of it. An edit is
// three bytes: a position, counted from the end where the metadata is, and the new value.
func FuzzDamagedTable(f *testing.F) {
	type target struct {
		store *memoryStore
		file  string
	}
	var targets []target
	for _, location := range must(filepath.Glob(testtables.Testdata(f, "corpus") + "/*/table.lance"))(f) {
		store, latest := loadStore(f, filepath.Dir(location)), true
		for _, name := range store.names() {
			isManifest := strings.HasSuffix(name, ".manifest") && strings.Contains(name, "table.lance/_versions")
			if len(store.files[name]) > 0 && ((isManifest && latest) || strings.HasSuffix(name, ".lance") || strings.Contains(name, "_deletions")) {
				targets, latest = append(targets, target{store, name}), latest && !isManifest
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range targets {
		f.Add(uint16(i), []byte{byte(random.Uint32()), byte(random.IntN(4)), byte(random.Uint32())})
	}
	f.Fuzz(func(t *testing.T, which uint16, edits []byte) {
		chosen := targets[int(which)%len(targets)]
		damaged := slices.Clone(chosen.store.files[chosen.file])
		for ; len(edits) >= 3; edits = edits[3:] {
			damaged[len(damaged)-1-int(binary.LittleEndian.Uint16(edits))%len(damaged)] = edits[2]
		}
		store := &memoryStore{files: maps.Clone(chosen.store.files)}
		store.files[chosen.file] = damaged
		allow := func(location string) bool { return lance.Within(location, bucket) }
		exercise(t, newReader(t, lance.Options{Remote: store, Allow: allow, MaxReadBytes: 16 << 20}))
	})
}

func exercise(t *testing.T, reader *lance.Reader) {
	ok := func(err error) bool {
		known := []error{lance.ErrCorrupt, lance.ErrUnsupported, lance.ErrTooLarge, lance.ErrForbidden, lance.ErrNotFound}
		if err != nil && (errors.Is(err, fault.ErrPanic) || !slices.ContainsFunc(known, func(kind error) bool { return errors.Is(err, kind) })) {
			t.Fatal(err)
		}
		return err == nil
	}
	table, err := reader.Open(t.Context(), bucket+"/table.lance", lance.At{})
	if !ok(err) {
		return
	}
	check := func(batch arrow.RecordBatch, err error) {
		if !ok(err) {
			return
		}
		if err := array.ValidateFull(batch.Column(0)); err != nil && !strings.Contains(err.Error(), "nullable") {
			t.Fatal(err)
		}
		if blobs, err := blobsIn(table, batch.Schema().Field(0), batch.Column(0)); ok(err) {
			_, errs := table.ReadBlobs(t.Context(), blobs[:min(len(blobs), 10)])
			ok(errors.Join(errs...))
		}
	}
	_, err = table.Indices(t.Context())
	ok(err)
	for _, c := range append(table.Columns(), lance.RowID) {
		for batch, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: []*lance.Column{c}, Limit: 3000}) {
			check(batch, err)
		}
		for len(c.Children) > 0 {
			c = c.Children[len(c.Children)-1]
		}
		check(table.Take(t.Context(), lance.RowIDs(5, 0, 1<<32, 2, 70, 5), c))
		_, err := table.StoredBytes(t.Context(), c)
		ok(err)
	}
}
