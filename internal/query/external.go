package query

import (
	"context"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// ExternalBytes adds up the sizes that the descriptors of the rows' external blobs give. It asks no store.
func (v *View) ExternalBytes(ctx context.Context) (int64, error) {
	columns := appendBlobV2Columns(nil, v.table.Columns())
	if len(columns) == 0 {
		return 0, nil
	}
	return scanning(ctx, v, func(rows scan.Selection) (int64, error) {
		totals := make([]uint64, scan.Workers())
		err := rows.Each(ctx, columns, func(worker int, b *scan.Batch) error {
			var bytes uint64
			for _, values := range b.Columns {
				for _, row := range b.Rows {
					bytes = addSaturating(bytes, externalBytes(values, int(row)))
				}
			}
			totals[worker] = addSaturating(totals[worker], bytes)
			return nil
		})
		var total uint64
		for _, bytes := range totals {
			total = addSaturating(total, bytes)
		}
		if err == nil && total > cell.MaxSafeInteger {
			err = errcode.New(errcode.Corrupt, "the descriptors of table %q claim more than 2^53 external bytes", v.Table)
		}
		return int64(total), err
	})
}

func appendBlobV2Columns(found, columns []*lance.Column) []*lance.Column {
	for _, column := range columns {
		if column.Blob == lance.BlobV2 {
			found = append(found, column)
		}
		found = appendBlobV2Columns(found, column.Children)
	}
	return found
}

// externalBytes is those of values[i], which is a descriptor or lists of them. A whole object's descriptor has the size 0.
func externalBytes(values arrow.Array, i int) (bytes uint64) {
	if values.IsNull(i) {
		return 0
	}
	if lists, ok := values.(array.ListLike); ok {
		for item, end := lists.ValueOffsets(i); item < end; item++ {
			bytes = addSaturating(bytes, externalBytes(lists.ListValues(), int(item)))
		}
		return bytes
	}
	const kindField, sizeField = 0, 2
	descriptors := values.(*array.Struct)
	if lance.Placement(descriptors.Field(kindField).(*array.Uint8).Value(i)) != lance.External {
		return 0
	}
	return descriptors.Field(sizeField).(*array.Uint64).Value(i)
}

func addSaturating(a, b uint64) uint64 {
	if sum, carry := bits.Add64(a, b, 0); carry == 0 {
		return sum
	}
	return math.MaxUint64
}
