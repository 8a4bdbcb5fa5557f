package index

import (
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// Costs are nanoseconds of CPU time, for local files. Only their ratios matter, and they never change an answer.
// BenchmarkCosts in package query measures them.
const (
	// lookupCost is for asking one segment at all.
	lookupCost = 10_000
	// idCost is for each row that a BTREE lists, and pageValueCost for each value of a page that is searched.
	idCost, pageValueCost = 15, 20
	// bitmapCost is for reading one bitmap, and bitCost for each row in it.
	bitmapCost, bitCost = 3_000, 2
	// zoneCost is for testing one zone, and zoneRowCost for each row of one that is ruled out.
	zoneCost, zoneRowCost = 30, 0.1

	// TakeCost is for reading one value from among others that are not wanted.
	TakeCost = 5_000
)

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
