package index

import (
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// Costs are nanoseconds of CPU time, for local files. Only their ratios matter, and they never change an answer.
// They were measured with a warm cache on the million rows of the benchmark's indexed table.
const (
	// lookupCost is for asking one segment at all.
	lookupCost = 10_000
	// idCost is for each row that a BTREE lists, and pageValueCost for each value of a page that is searched.
	idCost, pageValueCost = 15, 20
	// bitmapCost is for reading one bitmap, and wordCost for each run of 64 rows of which it has any.
	bitmapCost, wordCost = 3_000, 20
	// zoneCost is for testing one zone, and zoneRowCost for each row of one that is ruled out.
	zoneCost, zoneRowCost = 30, 0.1

	// TakeCost is for reading one value from among others that are not wanted.
	TakeCost = 5_000
)

// bitmapsCost is for the union of some bitmaps, which have so many of a segment's rows between them.
func bitmapsCost(s *lance.IndexSegment, bitmaps int, rows float64) float64 {
	return float64(bitmaps)*bitmapCost + min(rows, float64(bitmaps)*float64(coveredRows(s))/64)*wordCost
}

// ScanCost is for testing one value of a column in a scan.
func ScanCost(column *lance.Column) float64 {
	switch t := columnar.TypeOf(column); {
	case t.IsString(), t.Kind == columnar.Decimal:
		return 30
	case t.IsOrdered():
		return 4
	default:
		return 60
	}
}
