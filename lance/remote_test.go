package lance_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func allowAll(string) bool { return true }

// Remote reads take other paths than local ones, and tiny caches reload everything.
func TestSettingsDoNotChangeAnswers(t *testing.T) {
	readable := 0
	for _, location := range must(filepath.Glob(testtables.Testdata(t, "corpus") + "/*/table.lance"))(t) {
		read := func(options lance.Options, location string) string {
			options.Allow = allowAll
			return fmt.Sprint(readAll(t.Context(), newReader(t, options), location))
		}
		// A few tables have a column that their writer spoiled, and then the errors must agree.
		want := read(lance.Options{}, location)
		if strings.HasSuffix(want, "<nil>") {
			readable++
		}
		if read(lance.Options{Remote: loadStore(t, filepath.Dir(location))}, bucket+"/table.lance") != want {
			t.Errorf("%s reads differently from a bucket", location)
		}
		if read(lance.Options{CacheBytes: 1, MaxOpenFiles: 1}, location) != want {
			t.Errorf("%s reads differently without a cache", location)
		}
	}
	if readable < 80 {
		t.Errorf("only %d tables could be read", readable)
	}
}

const roundTrip = 30 * time.Millisecond

// countRoundTrips runs inside synctest, whose clock moves only when every request is waiting.
func countRoundTrips(work func()) int {
	start := time.Now()
	work()
	return int(time.Since(start) / roundTrip)
}

func slowStore(t *testing.T, database string, requests *atomic.Int64) *memoryStore {
	store := loadStore(t, database)
	store.before = func(string) error {
		requests.Add(1)
		time.Sleep(roundTrip)
		return nil
	}
	return store
}

func takeWithBlobs(t *testing.T, reader *lance.Reader, location string, offsets ...uint64) {
	table := must(reader.Open(t.Context(), location, lance.At{}))(t)
	batch := must(table.Take(t.Context(), lance.Offsets(offsets...), table.Columns()...))(t)
	for i, values := range batch.Columns() {
		_, errs := table.ReadBlobs(t.Context(), must(blobsIn(table, batch.Schema().Field(i), values))(t))
		for _, err := range errs {
			must(true, err)(t)
		}
	}
}

const largeRemoteTables = `
import sys, lance, numpy as np, pyarrow as pa
n, random = 40_000, np.random.default_rng(1)
for version in ("2.0", "2.2"):
    blobs = [random.bytes(100) for _ in range(n)]
    legacy = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    table = pa.table({
        "id": np.arange(n),
        "text": [random.bytes(20).hex() for _ in range(n)],
        "point": pa.StructArray.from_arrays([random.random(n), random.random(n)], ["x", "y"]),
        "vector": pa.FixedSizeListArray.from_arrays(random.random(n * 256, np.float32), 256),
    })
    if version == "2.0":
        table = table.append_column(legacy, pa.array(blobs, pa.large_binary()))
    else:
        table = table.append_column(lance.blob_field("blob"), lance.blob_array(blobs))
    written = lance.write_dataset(table.to_reader(2000), f"{sys.argv[1]}/{version}.lance", data_storage_version=version, max_rows_per_file=n // 2)
    written.delete("id % 100 = 7")
`

func TestRoundTripsDoNotGrowWithRowsPagesOrColumns(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, largeRemoteTables, database)
	scattered := func(first uint64) (offsets []uint64) {
		for i := range uint64(100) {
			offsets = append(offsets, first+390*i)
		}
		return offsets
	}
	for _, entry := range must(os.ReadDir(database))(t) {
		synctest.Test(t, func(t *testing.T) {
			reader := newReader(t, lance.Options{Remote: slowStore(t, database, new(atomic.Int64)), MaxStaleness: time.Hour})
			cold := countRoundTrips(func() { takeWithBlobs(t, reader, bucket+"/"+entry.Name(), scattered(0)...) })
			warm := countRoundTrips(func() { takeWithBlobs(t, reader, bucket+"/"+entry.Name(), scattered(200)...) })
			t.Logf("%s: %d round trips cold, %d warm", entry.Name(), cold, warm)
			if cold > 6 || warm > 3 {
				t.Errorf("%s took %d round trips cold and %d warm", entry.Name(), cold, warm)
			}
		})
	}
}

func TestConcurrentCallersShareTheirReads(t *testing.T) {
	count := func(callers int) int64 {
		var requests atomic.Int64
		synctest.Test(t, func(t *testing.T) {
			reader := newReader(t, lance.Options{Remote: slowStore(t, testtables.Copy(t, "blobs_many"), &requests), MaxStaleness: time.Hour})
			var group sync.WaitGroup
			for range callers {
				group.Go(func() { takeWithBlobs(t, reader, bucket+"/blobs_many.lance", 3, 100) })
			}
			group.Wait()
		})
		return requests.Load()
	}
	if one, many := count(1), count(20); one == 0 || many != one {
		t.Errorf("one caller made %d requests, and twenty made %d", one, many)
	}
}

func TestIdleMetadataIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := newReader(t, lance.Options{Remote: loadStore(t, testtables.Copy(t, "blobs_many"))})
		takeWithBlobs(t, reader, bucket+"/blobs_many.lance", 3, 100)
		time.Sleep(time.Minute)
		held := reader.CacheStats().Bytes
		time.Sleep(3 * time.Minute)
		if left := reader.CacheStats().Bytes; held == 0 || left != 0 {
			t.Errorf("the cache held %d bytes after a minute, and %d after four", held, left)
		}
	})
}
