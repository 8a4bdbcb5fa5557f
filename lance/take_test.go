package lance_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func open(t testing.TB, name string) *lance.Table {
	return testtables.OpenAt(t, testtables.Path(t, name))
}

func TestEachKeyGetsItsOwnAnswer(t *testing.T) {
	for _, c := range []struct {
		name, table string
		keys        lance.Keys
		want        string
	}{
		{
			"ids that are addresses", "deletions", lance.RowIDs(2<<32|1, 1, 3, 5, 1, 3<<32, 9<<32, 10, math.MaxUint64),
			"[21 1 (null) (null) 1 5 (null) (null) (null)]\n[17 0 (null) (null) 0 25 (null) (null) (null)]",
		},
		{
			"stable ids", "deletions_stable", lance.RowIDs(21, 1, 3, 5, 1, 30, 3<<32, math.MaxUint64),
			"[21 1 (null) 5 1 (null) (null) (null)]\n[17 0 (null) 25 0 (null) (null) (null)]",
		},
		{"addresses", "deletions_stable", lance.Addresses(3<<32, 5, 4), "[5 (null) 4]\n[25 (null) 2]"},
		{"offsets", "deletions", lance.Offsets(25, 26, 0, 3, 3, 1<<63), "[5 (null) 1 6 6 (null)]\n[25 (null) 0 3 3 (null)]"},
		{"no keys", "deletions", lance.Offsets(), "[]\n[]"},
		{"no rows", "empty", lance.Offsets(0), "[(null)]\n[(null)]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := must(takeText(t.Context(), open(t, c.table), c.keys, "id", "_rowoffset"))(t); got != c.want {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
		})
	}
}

func TestColumnNames(t *testing.T) {
	names, nested := open(t, "names v1.2 #猫"), open(t, "blobs_nested")
	for _, c := range []struct {
		table       *lance.Table
		typed, path string
	}{
		{names, "Name", "Name"}, {names, "name", "name"}, {names, "only", "Only"}, {names, "`with space`", "with space"},
		{names, "outer.`a.b`", "outer.`a.b`"}, {names, "OUTER.Inner.leaf", "outer.inner.leaf"},
		{nested, "frames.image", "frames.image"}, {nested, "frames.item.image", "frames.image"},
	} {
		if got := must(c.table.Column(c.typed))(t); got.Path != c.path {
			t.Errorf("%q is %q, want %q", c.typed, got.Path, c.path)
		}
	}
	for typed, hint := range map[string]string{"NAME": `"Name" or "name"`, "outer.a.b": "outer.`a.b`", "leaf": "outer.inner.leaf", "`Only": "Only"} {
		_, err := names.Column(typed)
		wantError(t, err, lance.ErrNotFound, hint)
	}
}

func TestPrunedColumnIsNotRead(t *testing.T) {
	table := open(t, "blobs_nested")
	download := must(table.Column("download"))(t)
	isBlob := func(c *lance.Column) bool { return c.Blob != lance.NotBlob }
	batch := must(table.Take(t.Context(), lance.Offsets(2), download.Without(isBlob)))(t)
	if got := batch.Column(0).ValueStr(0); got != `{"error":"HTTP 404"}` {
		t.Errorf("got %s", got)
	}
	if left := must(table.Column("gallery"))(t).Without(isBlob); left != nil {
		t.Errorf("a list of blobs without its blobs is %v", left.Type)
	}
}

func TestDescriptorsReadNoPayload(t *testing.T) {
	for _, name := range []string{"blobs_v2", "blobs_legacy_20", "blobs_legacy_21"} {
		table := open(t, name)
		ctx, m := metered(t)
		descriptors := must(table.Take(ctx, lance.Offsets(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10), must(table.Column("blob"))(t)))(t).Column(0)
		if largest := must(table.Blob(descriptors, 10))(t); largest.Size != 70000 || m.bytes.Load() > 3000 {
			t.Errorf("%s: read %d bytes to find a blob of %d", name, m.bytes.Load(), largest.Size)
		}
		if !descriptors.IsNull(1) || must(table.Blob(descriptors, 2))(t).Size != 0 {
			t.Errorf("%s: null and empty are mixed up", name)
		}
		_, err := table.Blob(descriptors, 1)
		wantError(t, err, lance.ErrInvalid)
	}
}

func TestNeighbouringBlobsAreOneRead(t *testing.T) {
	table := open(t, "blobs_many")
	batch := must(table.Take(t.Context(), lance.Offsets(7, 5, 6, 5, 40), must(table.Select("image", "raw"))(t)...))(t)
	ctx, m := metered(t)
	payloads, errs := table.ReadBlobs(ctx, must(blobsIn(table, batch.Schema().Field(0), batch.Column(0)))(t))
	for i, payload := range payloads {
		if errs[i] != nil || !slices.Equal(payload, batch.Column(1).(*array.LargeBinary).Value(i)) {
			t.Errorf("blob %d is wrong: %v", i, errs[i])
		}
	}
	if m.reads.Load() != 2 {
		t.Errorf("took %d reads, want 2", m.reads.Load())
	}
}

func TestExternalBlobsNeedPermission(t *testing.T) {
	database := testtables.Dir(t)
	for _, c := range []struct {
		allow func(string) bool
		want  string
	}{
		{nil, "[208 50 forbidden forbidden forbidden forbidden forbidden]"},
		{func(l string) bool { return lance.Within(l, database) }, "[208 50 208 50 forbidden forbidden forbidden]"},
		{func(string) bool { return true }, "[208 50 208 50 208 50 missing]"},
	} {
		table := must(newReader(t, lance.Options{Allow: c.allow}).Open(t.Context(), database+"/blobs_external.lance", lance.At{}))(t)
		batch := must(table.Take(t.Context(), lance.Offsets(0, 1, 2, 3, 4, 5, 6), must(table.Column("blob"))(t)))(t)
		payloads, errs := table.ReadBlobs(t.Context(), must(blobsIn(table, batch.Schema().Field(0), batch.Column(0)))(t))
		var got []any
		for i, err := range errs {
			switch {
			case errors.Is(err, lance.ErrForbidden):
				got = append(got, "forbidden")
			case errors.Is(err, lance.ErrNotFound):
				got = append(got, "missing")
			default:
				got = append(got, len(must(payloads[i], err)(t)))
			}
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("got %v, want %s", got, c.want)
		}
	}
}

func TestLimitsStopARead(t *testing.T) {
	location := testtables.Path(t, "blobs_many")
	table := must(newReader(t, lance.Options{MaxReadBytes: 8 << 10}).Open(t.Context(), location, lance.At{}))(t)
	offsets := make([]uint64, 100)
	_, err := takeText(t.Context(), table, lance.Offsets(offsets...), "raw")
	wantError(t, err, lance.ErrTooLarge, "raw", "8192")

	rows := int64(0)
	for batch, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: must(table.Select("raw"))(t)}) {
		rows += must(batch, err)(t).NumRows()
	}
	if rows != 120 {
		t.Errorf("a scan under a small limit gave %d rows", rows)
	}

	ctx, m := metered(t)
	m.refuse = errors.New("no memory to spare")
	_, err = takeText(ctx, table, lance.Offsets(0), "id")
	wantError(t, err, m.refuse)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = takeText(cancelled, table, lance.Offsets(0), "id")
	wantError(t, err, context.Canceled)
}

func TestRetainedBatchesKeepTheirValues(t *testing.T) {
	table := open(t, "items")
	var kept []arrow.RecordBatch
	for batch, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: must(table.Select("id"))(t), Offset: 95, Limit: 120, BatchRows: 7}) {
		must(batch, err)(t).Retain()
		kept = append(kept, batch)
	}
	next := int64(95)
	for _, batch := range kept {
		for _, id := range batch.Column(0).(*array.Int64).Int64Values() {
			if id != next {
				t.Fatalf("got id %d, want %d", id, next)
			}
			next++
		}
	}
	if next != 215 {
		t.Errorf("the scan ended at %d", next)
	}
}

func TestAnotherTablesColumnIsRefused(t *testing.T) {
	_, err := open(t, "deletions").Take(t.Context(), lance.Offsets(0), must(open(t, "items").Column("label"))(t))
	wantError(t, err, lance.ErrInvalid, "label")
}
