package lance_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
	"github.com/lanceql/lanceql/lance/internal/testing/damage"
)

// FuzzDamagedTable edits the manifest, data files and deletion files of a real table, and reads it in every way.
func FuzzDamagedTable(f *testing.F) {
	testtables.Long(f)
	tables := damage.Corpus(f, testtables.Testdata(f))
	spares, random := damage.NewSpares(tables), rand.New(rand.NewPCG(1, 2))
	for i := range 4 * len(tables) {
		f.Add(uint8(i/4), damage.Seed(random))
	}
	f.Fuzz(func(t *testing.T, which uint8, edits []byte) {
		table := tables[int(which)%len(tables)]
		exercise(t, table, spares.Apply(table.Read, edits))
	})
}

// The corpus's cells are small, so only tiny thresholds take its damage down the paths of large ones.
func TestDamageAcrossEveryThreshold(t *testing.T) {
	testtables.Long(t)
	t.Cleanup(threshold.Shrink())
	tables := damage.Corpus(t, testtables.Testdata(t))
	spares, random := damage.NewSpares(tables), rand.New(rand.NewPCG(3, 4))
	for _, table := range tables {
		exercise(t, table, spares.Apply(table.Read, damage.Seed(random)))
	}
}

// editedReader finds a table in its bucket, with edited files in the place of its own.
func editedReader(t *testing.T, stored damage.Table, edited map[string][]byte) *lance.Reader {
	store := &memoryStore{files: map[string][]byte{}}
	for _, files := range []map[string][]byte{stored.Files, edited} {
		for name, data := range files {
			store.files[bucket+"/"+name] = data
		}
	}
	allow := func(location string) bool { return lance.Within(location, bucket) }
	return newReader(t, lance.Options{Remote: store, Allow: allow, MaxReadBytes: damage.ReadLimit})
}

func exercise(t *testing.T, stored damage.Table, edited map[string][]byte) {
	reader := editedReader(t, stored, edited)
	var table *lance.Table
	damage.Bounded(t, func() {
		opened, err := reader.Open(t.Context(), bucket+"/"+stored.Name, lance.At{})
		if damage.Refused(t, err) {
			return
		}
		table = opened
		_, err = table.Indices(t.Context())
		damage.Refused(t, err)
		_, err = table.Commit(t.Context(), table.Version())
		damage.Refused(t, err)
		table.Fragments()
	})
	if table == nil {
		return
	}
	for _, c := range append(table.Columns(), lance.RowID, lance.RowOffset) {
		damage.Bounded(t, func() { exerciseColumn(t, table, c) })
		if described := c.AsBlob(); described != c {
			damage.Bounded(t, func() { exerciseColumn(t, table, described) })
			damage.Bounded(t, func() { exerciseColumn(t, table, c.Validity()) })
		}
	}
}

func exerciseColumn(t *testing.T, table *lance.Table, c *lance.Column) {
	check := func(batch arrow.RecordBatch, err error) {
		if damage.Refused(t, err) {
			return
		}
		damage.CheckArray(t, batch.Column(0))
		if blobs, err := blobsIn(table, batch.Schema().Field(0), batch.Column(0)); !damage.Refused(t, err) {
			_, errs := table.ReadBlobs(t.Context(), blobs[:min(len(blobs), 10)])
			damage.Refused(t, errors.Join(errs...))
			for _, blob := range blobs[:min(len(blobs), 2)] {
				if stream, err := table.OpenBlob(t.Context(), blob.Slice(blob.Size/2, 100)); !damage.Refused(t, err) {
					_, err := io.CopyN(io.Discard, stream, 100)
					if err = errors.Join(err, stream.Close()); !errors.Is(err, io.EOF) {
						damage.Refused(t, err)
					}
				}
			}
		}
	}
	batches := 0
	for batch, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: []*lance.Column{c}, Limit: 300}) {
		if check(batch, err); batches == 3 {
			break
		}
		batches++
	}
	last := uint64(table.RowCount() - 1)
	check(table.Take(t.Context(), lance.Offsets(last, 0, last/2, last+1, 0), c))
	if size, err := table.StoredBytes(t.Context(), c); !damage.Refused(t, err) && size < 0 {
		t.Fatalf("%s is stored in %d bytes", c.Path, size)
	}
	for len(c.Children) > 0 {
		c = c.Children[len(c.Children)-1]
	}
	check(table.Take(t.Context(), lance.RowIDs(5, 0, 1<<32, 2, 70, 5), c))
}
