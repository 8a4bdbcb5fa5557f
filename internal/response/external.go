package response

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/lance"
)

type sizedBlob struct {
	blob lance.Blob
	err  error
}

// sized returns one of the set's blobs with its size known, or the reason that it may not be read.
func (s *rowSet) sized(blob lance.Blob) (lance.Blob, error) {
	if blob.Placement != lance.External {
		return blob, nil
	}
	found := s.request.externals[blobKey{s.table, blob}]
	return found.blob, found.err
}

// sizeExternals looks at the external blobs whose size is selected, all at once, since each takes a request to its store.
func (q *Request) sizeExternals(ctx context.Context, sets []*rowSet) error {
	var keys []blobKey
	for _, set := range sets {
		add := func(blob lance.Blob) { keys = append(keys, blobKey{set.table, blob}) }
		for _, slot := range set.sizedSlots {
			set.eachExternal(slot, add)
		}
		for _, field := range set.blobs {
			field.eachExternal(add)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	distinct := groupBy(len(keys), func(i int) blobKey { return keys[i] })
	sizes := make([]sizedBlob, len(distinct))
	err := inParallel(ctx, len(distinct), func(i int) {
		key := keys[distinct[i][0]]
		sizes[i].blob, sizes[i].err = key.table.SizeBlob(ctx, key.blob)
	})
	q.externals = make(map[blobKey]sizedBlob, len(distinct))
	for i, size := range sizes {
		q.externals[keys[distinct[i][0]]] = size
	}
	return err
}

// eachExternal visits the external blobs in one of the set's columns.
func (s *rowSet) eachExternal(slot int, visit func(lance.Blob)) {
	if !cell.Holds(s.columns[slot], func(c *lance.Column) bool { return c.Blob == lance.BlobV2 }) {
		return
	}
	visitor := s.externalVisitor(visit)
	for row := range s.keys.Values {
		s.eachDescriptor(slot, row, visitor)
	}
}

func (s *rowSet) externalVisitor(visit func(lance.Blob)) descriptorVisitor {
	return func(_ *lance.Column, descriptors *array.Struct, i int) {
		if kinds := descriptors.Field(0).(*array.Uint8); lance.Placement(kinds.Value(i)) != lance.External {
			return
		}
		if blob, err := s.table.Blob(descriptors, i); err == nil {
			visit(blob)
		}
	}
}
