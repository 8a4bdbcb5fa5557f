package nearest

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/nearest/kernel"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// target is what distances are measured from.
type target struct {
	// query is one vector, or several end to end for a multivector column.
	query []float64
	// ownOffset is the row that the query was taken from, or -1.
	ownOffset int64
}

func findTarget(ctx context.Context, t *lance.Table, column vectorColumn, r Request) (target, error) {
	if (r.Vector == nil) == (r.LikeRowID == nil) {
		return target{}, errcode.New(errcode.BadInput, "nearest: give either vector or likeRowId, and not both")
	}
	if r.LikeRowID != nil {
		found, err := readTarget(ctx, t, column, *r.LikeRowID, r.Visible)
		if err != nil {
			return target{}, err
		}
		return found, checkQuery(column, r.Metric, found.query, fmt.Sprintf("the vector of row %d", *r.LikeRowID))
	}
	if err := checkDimension(column, len(r.Vector)); err != nil {
		return target{}, err
	}
	query := slices.Clone(r.Vector)
	for i, x := range query {
		query[i] = roundAsLanceDB(column, x)
	}
	return target{query, -1}, checkQuery(column, r.Metric, query, "vector")
}

func readTarget(ctx context.Context, t *lance.Table, column vectorColumn, rowID uint64, visible *scan.Mask) (target, error) {
	row, err := t.Take(ctx, lance.RowIDs(rowID), lance.RowOffset, column.Column)
	if err != nil {
		return target{}, err
	}
	offsets := row.Column(0).(*array.Uint64)
	if offsets.IsNull(0) || visible != nil && !visible.Contains(offsets.Value(0)) {
		return target{}, errcode.New(errcode.NotFound, "nearest: version %d has no row with the id %d given as likeRowId", t.Version(), rowID)
	}
	var cell cells
	cell.load(column, row.Column(1))
	decode := wideDecoder(column)
	found := target{ownOffset: int64(offsets.Value(0))}
	for member, end := cell.span(0); member < end; member++ {
		if stored := cell.vector(member); stored != nil {
			found.query = append(found.query, decode(stored)...)
		}
	}
	if found.query == nil {
		return target{}, errcode.New(errcode.BadInput, "nearest: row %d has no vector in column %q; choose another likeRowId", rowID, column.Path)
	}
	return found, nil
}

func checkDimension(column vectorColumn, length int) error {
	switch {
	case length == column.dimension, column.multi && length > 0 && length%column.dimension == 0:
		return nil
	case column.multi:
		return errcode.New(errcode.BadInput,
			"nearest: vector has %d components, but column %q holds lists of vectors of dimension %d; give one or more of those, end to end",
			length, column.Path, column.dimension)
	default:
		return errcode.New(errcode.BadInput,
			"nearest: vector has %d components, but column %q has dimension %d", length, column.Path, column.dimension)
	}
}

// roundAsLanceDB gives a component the precision at which it is compared.
func roundAsLanceDB(column vectorColumn, x float64) float64 {
	switch column.component.ID() {
	case arrow.FLOAT16:
		return kernel.RoundToFloat16(float64(float32(x)))
	case arrow.FLOAT32, arrow.FIXED_SIZE_BINARY:
		return float64(float32(x))
	default:
		return x
	}
}

// checkQuery refuses a query that no row could have a distance from.
func checkQuery(column vectorColumn, metric Metric, query []float64, subject string) error {
	for i, x := range query {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return errcode.New(errcode.BadInput,
				"nearest: component %d of %s is not a finite number within the range of column %q", i, subject, column.Path)
		}
		if metric == Hamming && (x != math.Trunc(x) || x < 0 || x > math.MaxUint8) {
			return errcode.New(errcode.BadInput,
				"nearest: component %d of %s is %v, but HAMMING takes bytes: whole numbers from 0 to 255", i, subject, x)
		}
	}
	for vector := range slices.Chunk(query, column.dimension) {
		if metric == Cosine && !slices.ContainsFunc(vector, func(x float64) bool { return x != 0 }) {
			return errcode.New(errcode.BadInput, "nearest: %s is all zeros, which has no COSINE distance; use L2 or DOT", subject)
		}
	}
	return nil
}
