package datafile

import (
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/vector"
)

// readDescriptors lets read see out as just the fields that a page stores, and then fills in the rest.
func (r reading) readDescriptors(out *vector.Vector, encoding schema.BlobEncoding, read func() error) error {
	field, children := out.Field, out.Children
	out.Field, out.Children = schema.StoredV2Descriptor, children[:schema.DescriptorDataFile]
	if encoding == schema.BlobLegacy {
		out.Field, out.Children = schema.StoredLegacyDescriptor, children[schema.DescriptorPosition:schema.DescriptorSize+1]
	}
	err := read()
	out.Field, out.Children = field, children

	first := children[schema.DescriptorDataFile].Len
	for i := 0; i < len(children) && err == nil; i++ {
		if missing := out.Len - children[i].Len; missing > 0 {
			err = children[i].AppendBlanks(missing)
		}
	}
	if err != nil {
		return err
	}
	ordinals := vector.View[uint32](children[schema.DescriptorDataFile].Data)[first:]
	for i := range ordinals {
		ordinals[i] = r.contents.Ordinal
	}
	return nil
}

// eachLegacyNull visits the nulls among the stored legacy descriptors from first on. A null has
// size 0 and a position other than 0, which in format 2.1 holds its definition level from bit 16.
func eachLegacyNull(stored *vector.Vector, first int, visit func(i int, definition uint16)) {
	positions, sizes := vector.View[uint64](stored.Children[0].Data), vector.View[uint64](stored.Children[1].Data)
	for i := first; i < min(len(positions), len(sizes)); i++ {
		if sizes[i] == 0 && positions[i] != 0 {
			visit(i, uint16(positions[i]>>16))
		}
	}
}
