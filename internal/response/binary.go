package response

import (
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/lance"
)

// binaryField is the ordinary binary that one value, values or string of a query writes as base64. It is read as
// descriptors first, so that a value for which the response has no room is never read.
type binaryField struct {
	set  *rowSet
	slot int
	// values has those that are not null.
	values map[binaryKey]*blobValue
}

type binaryKey struct {
	column *lance.Column
	row    int
}

// hasLoneBinary reports whether a row of column has binary values, and none in a list. A list may hold so many
// small ones that their descriptors would cost more than they do.
func hasLoneBinary(column *lance.Column) bool {
	isListOfBinary := func(c *lance.Column) bool { return c.ListDepth > 0 && cell.IsVariableBinary(c) }
	return cell.Holds(column, cell.IsVariableBinary) && !cell.Holds(column, isListOfBinary)
}

// locate queues the payloads that the response has room for.
func (b *binaryField) locate(payloads *contentLoader) {
	set, q := b.set, b.set.request
	b.values = map[binaryKey]*blobValue{}
	for row := range set.keys.Values {
		set.eachDescriptor(b.slot, row, func(column *lance.Column, descriptors *array.Struct, i int) {
			if column.Blob != lance.NotBlob {
				return
			}
			v := &blobValue{inlinable: true}
			b.values[binaryKey{column, row}] = v
			if v.blob, v.inlineErr = set.table.Blob(descriptors, i); v.inlineErr == nil {
				v.inlineErr = q.inline(v.blob.Size)
			}
			if v.inlineErr == nil {
				v.load(payloads, set.table)
			}
		})
	}
}
