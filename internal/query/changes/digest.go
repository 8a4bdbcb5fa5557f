package changes

import (
	"cmp"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/zeebo/xxh3"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// digest stands for some columns of a row, so that rows are compared in 16 bytes each, however wide they are.
type digest struct{ hash, offset uint64 }

const digestBytes = 16

func (d digest) compare(other digest) int {
	if d.hash != other.hash {
		return cmp.Compare(d.hash, other.hash)
	}
	return cmp.Compare(d.offset, other.offset)
}

// digests has those of the replaced and the written rows, in the order of their offsets.
type digests struct {
	before, after []digest
	release       func()
}

func (c *Comparison) digest(ctx context.Context, rows Rows, columns columnLists) (d digests, err error) {
	ctx, d.release = cost.Scope(ctx)
	if d.before, err = digestRows(ctx, c.before.Table, rows.Replaced, columns.before); err == nil {
		d.after, err = digestRows(ctx, c.after.Table, rows.Written, columns.after)
	}
	if err != nil {
		d.release()
	}
	return d, err
}

func digestRows(ctx context.Context, t *lance.Table, rows *scan.Mask, columns []*lance.Column) ([]digest, error) {
	count := int64(rows.GetCardinality())
	if err := cost.Reserve(ctx, digestBytes*count); err != nil {
		return nil, err
	}
	all := make([]digest, count)
	return all, scan.Selection{Table: t, Mask: rows}.Each(ctx, columns, func(_ int, b *scan.Batch) error {
		part := all[rows.Rank(b.Offset(b.Rows[0]))-1:][:len(b.Rows)]
		for i, row := range b.Rows {
			part[i].offset = b.Offset(row)
		}
		for place, column := range columns {
			hash := hashes{ctx, t}.of(b.Columns[place], column.Extension, column.ListDepth)
			for i, row := range b.Rows {
				var err error
				if part[i].hash, err = hash(part[i].hash, int(row)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// hasher mixes one value of an array into a hash.
type hasher func(hash uint64, i int) (uint64, error)

// hashes makes the hashers for the arrays of one table.
type hashes struct {
	ctx   context.Context
	table *lance.Table
}

// of returns the hasher for values of an extension type, or of none, that lie inside that many lists.
func (h hashes) of(a arrow.Array, extension string, lists int) hasher {
	hashValue := h.ofValues(a, extension, lists)
	return func(hash uint64, i int) (uint64, error) {
		if cell.IsNull(a, i) {
			return columnar.Mix(hash), nil
		}
		return hashValue(columnar.Mix(hash+1), i)
	}
}

func (h hashes) ofField(a arrow.Array, field arrow.Field) hasher {
	extension, _ := field.Metadata.GetValue("ARROW:extension:name")
	return h.of(a, extension, 0)
}

func (h hashes) ofValues(a arrow.Array, extension string, lists int) hasher {
	switch a := a.(type) {
	case array.ListLike:
		if lists > 0 {
			return listHasher(a, h.of(a.ListValues(), extension, lists-1))
		}
		return listHasher(a, h.ofField(a.ListValues(), a.DataType().(arrow.ListLikeType).ElemField()))
	case *array.Struct:
		if extension == lance.ExtensionBlob {
			return func(hash uint64, i int) (uint64, error) { return h.blob(hash, a, i) }
		}
		return h.ofStruct(a)
	case *array.Boolean:
		return func(hash uint64, i int) (uint64, error) { return hash + uint64(columnar.Bit(a.Value(i))), nil }
	case interface{ Value(int) string }:
		return func(hash uint64, i int) (uint64, error) { return xxh3.HashStringSeed(a.Value(i), hash), nil }
	case interface{ Value(int) []byte }:
		return func(hash uint64, i int) (uint64, error) { return xxh3.HashSeed(a.Value(i), hash), nil }
	}
	return func(hash uint64, i int) (uint64, error) {
		fixed, ok := a.DataType().(arrow.FixedWidthDataType)
		if !ok {
			return 0, errcode.New(errcode.Unsupported, "changes: values of type %s cannot be compared", a.DataType())
		}
		width := fixed.Bytes()
		return xxh3.HashSeed(a.Data().Buffers()[1].Bytes()[(a.Data().Offset()+i)*width:][:width], hash), nil
	}
}

func listHasher(lists array.ListLike, hashItem hasher) hasher {
	items := lists.ListValues()
	width := 0
	if id := items.DataType().ID(); arrow.IsInteger(id) || arrow.IsFloating(id) {
		width = items.DataType().(arrow.FixedWidthDataType).Bytes()
	}
	return func(hash uint64, i int) (_ uint64, err error) {
		start, end := lists.ValueOffsets(i)
		hash += uint64(end - start)
		if first, count := items.Data().Offset()+int(start), int(end-start); width > 0 && count > 0 && !hasNulls(items, first, count) {
			return xxh3.HashSeed(items.Data().Buffers()[1].Bytes()[first*width:][:count*width], hash), nil // a vector, at once
		}
		for item := start; item < end && err == nil; item++ {
			hash, err = hashItem(hash, int(item))
		}
		return hash, err
	}
}

// hasNulls looks at some values, of which first counts from the start of a's buffers.
func hasNulls(a arrow.Array, first, count int) bool {
	return a.NullN() > 0 && bitutil.CountSetBits(a.NullBitmapBytes(), first, count) < count
}

func (h hashes) ofStruct(a *array.Struct) hasher {
	fields := make([]hasher, a.NumField())
	for i := range fields {
		fields[i] = h.ofField(a.Field(i), a.DataType().(*arrow.StructType).Field(i))
	}
	return func(hash uint64, i int) (_ uint64, err error) {
		for k := 0; k < len(fields) && err == nil; k++ {
			hash, err = fields[k](hash, i)
		}
		return hash, err
	}
}

// blob hashes a blob's bytes, since a blob that is written again gets another descriptor. An external one is its place.
func (h hashes) blob(hash uint64, descriptors arrow.Array, i int) (uint64, error) {
	blob, err := h.table.Blob(descriptors, i)
	switch {
	case err != nil || blob.Size == 0:
		return hash, err
	case blob.Placement == lance.External:
		return xxh3.HashStringSeed(blob.URI, columnar.Mix(hash+uint64(blob.Offset))+uint64(blob.Size)), nil
	}
	stream, err := h.table.OpenBlob(h.ctx, blob)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	content := xxh3.NewSeed(hash)
	_, err = io.Copy(content, stream)
	return content.Sum64(), cmp.Or(err, h.ctx.Err())
}
