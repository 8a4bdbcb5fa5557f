package nearest

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// The clock of package synctest moves only when every request is waiting, so it counts round trips.
func TestPrefetchLeavesNothingOfTheIndexToWaitFor(t *testing.T) {
	r := named(t, "IVF_PQ l2")
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = time.Millisecond
		store := testtables.NewFolderStore(t, committed)
		store.Delay = roundTrip
		trips := map[bool]time.Duration{}
		for _, prefetch := range []bool{false, true} {
			reader := lance.NewReader(lance.Options{Remote: store})
			defer reader.Close()
			table := must(reader.Open(t.Context(), testtables.Bucket+"/floats.lance", lance.At{Version: r.Version}))
			request := indexed(t, table, Request{Column: "vector", Vector: r.queries[0], Metric: Auto, First: 5})
			ctx, meter := testtables.Metered(t)
			stop := func() {}
			if prefetch {
				stop = Prefetch(ctx, table, request, true)
			}
			time.Sleep(10 * roundTrip) // for the planning of a condition
			start := time.Now()
			page := must(Find(ctx, scan.Selection{Table: table}, request))
			trips[prefetch] = time.Since(start) / roundTrip
			if stop(); page.Exact || meter.Usage().Held != 0 {
				t.Errorf("got %+v, with %+v", page, meter.Usage())
			}
		}
		if trips[true] > 1 || trips[false] < 2 {
			t.Errorf("the search took %d round trips after Prefetch, and %d without", trips[true], trips[false])
		}
	})
}
