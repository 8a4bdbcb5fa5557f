package lance_test

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// benchmarkTable is the photos.lance of `bench/run --data DIR` if LANCEQL_BENCH_TABLE names it, and
// otherwise the demo's pictures, which have columns of the same kinds.
func benchmarkTable(b *testing.B) (table *lance.Table, scalars []*lance.Column, blob *lance.Column) {
	table = testtables.OpenAt(b, cmp.Or(os.Getenv("LANCEQL_BENCH_TABLE"), testtables.Demo(b)+"/pictures.lance"))
	for _, c := range table.Columns() {
		if c.Blob != lance.NotBlob {
			blob = c
		} else if c.Name != "vector" && len(scalars) < 4 {
			scalars = append(scalars, c)
		}
	}
	b.ReportAllocs()
	return table, scalars, blob
}

func randomOffsets(table *lance.Table, offsets []uint64) lance.Keys {
	for i := range offsets {
		offsets[i] = rand.Uint64N(uint64(table.RowCount()))
	}
	return lance.Offsets(offsets...)
}

func benchmarkTake(b *testing.B, rows int) {
	table, scalars, _ := benchmarkTable(b)
	offsets := make([]uint64, rows)
	for b.Loop() {
		if _, err := table.Take(b.Context(), randomOffsets(table, offsets), scalars...); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkTakeOne(b *testing.B)     { benchmarkTake(b, 1) }
func BenchmarkTakeHundred(b *testing.B) { benchmarkTake(b, 100) }

func BenchmarkHundredBlobs(b *testing.B) {
	table, _, column := benchmarkTable(b)
	offsets := make([]uint64, 100)
	for b.Loop() {
		batch := must(table.Take(b.Context(), randomOffsets(table, offsets), column))(b)
		_, errs := table.ReadBlobs(b.Context(), must(blobsIn(table, batch.Schema().Field(0), batch.Column(0)))(b))
		must(true, errors.Join(errs...))(b)
	}
}

func BenchmarkScan(b *testing.B) {
	table, _, _ := benchmarkTable(b)
	for _, c := range table.Columns() {
		b.Run(c.Name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for _, err := range table.Scan(b.Context(), lance.ScanOptions{Columns: []*lance.Column{c}}) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(table.RowCount()), "ns/row")
		})
	}
}
