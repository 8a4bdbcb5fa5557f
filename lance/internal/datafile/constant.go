package datafile

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// constantPage holds one value, or none, and the levels that say where it stands. Its buffers are
// the value, unless it is in the metadata or absent, and then either both kinds of levels or neither.
// The value is the Arrow buffers of an array of one:
//
//	u32 buffers | u32 size of each | their bytes
type constantPage struct {
	layers   layers
	entries  levels
	hasValue bool
	value    []byte
	// reference stands for a value that was left in the file.
	reference *builder.Reference
	// checkpoints has a cursor at every checkpointRows-th row of a page of lists, so that a row is found without
	// walking the page.
	checkpoints []levelCursor
}

const checkpointRows = 1024

func (p *constantPage) size() int {
	return len(p.value) + 2*len(p.entries.repetition) + 2*len(p.entries.definition) + 120*len(p.checkpoints)
}

func (r *leafReading) newConstantPage(stored *page, layout *pb.PageLayout_Constant) (_ *constantPage, err error) {
	p := &constantPage{hasValue: layout.InlineValue != nil, value: layout.GetInlineValue()}
	if p.layers, err = newLayers(layout.GetLayers()); err != nil {
		return nil, err
	}
	if len(stored.buffers) == 0 && len(p.layers.each) == 1 && isEmptyStruct(r.path.leaf()) {
		// Its writer refuses nulls and lists above it, and leaves out the layers of the structs there.
		if p.layers, err = newLayers(slices.Repeat([]pb.Layer{pb.Layer_VALID_ITEM}, len(r.path))); err != nil {
			return nil, err
		}
	}
	if len(stored.buffers) > 3 || (p.hasValue && len(stored.buffers)%2 == 1) {
		return nil, fault.Corrupt("a constant page has %d buffers", len(stored.buffers))
	}
	if len(stored.buffers) == 0 && !p.hasValue && p.layers.maxDefinition > 1 { // after a compaction by copying in Lance 3
		return nil, fault.Corrupt("a page of nulls has lost the levels that say at what depth each is")
	}
	buffers := make([][]byte, len(stored.buffers))
	err = fault.InParallel(r.ctx, len(buffers), r.bytes.Workers(), func(_ context.Context, i int) (err error) {
		if i == 0 && len(buffers)%2 == 1 && leavesValueInFile(r.path.leaf().Field, stored) {
			p.reference, err = r.referToScalar(stored.buffers[0])
		} else {
			buffers[i], err = r.readBuffer(stored, i)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(buffers)%2 == 1 {
		if p.reference == nil {
			value, err := scalarExtent(buffers[0], int64(len(buffers[0])))
			if err != nil {
				return nil, err
			}
			p.value = value.In(buffers[0], 0)
		}
		p.hasValue, buffers = true, buffers[1:]
	}
	if len(buffers) == 2 {
		if p.entries.repetition, err = r.wholeLevels(layout.GetRepetition(), buffers[0], layout.GetRepetitionCount()); err != nil {
			return nil, err
		}
		if p.entries.definition, err = r.wholeLevels(layout.GetDefinition(), buffers[1], layout.GetDefinitionCount()); err != nil {
			return nil, err
		}
	}
	return p, p.index(stored.rows)
}

// leavesValueInFile says that the value is not worth caching: it is large, and wanted either by
// reference or by one row. A writer makes such a page of every value that fills a page by itself.
func leavesValueInFile(field *schema.Field, stored *page) bool {
	return isLargeShared(field, stored.buffers[0], 1) ||
		field.Kind == schema.Bytes && stored.rows == 1 && stored.buffers[0].Length > threshold.LocalMerge
}

// appendFromFile reads the value once, straight into out.
func (p *constantPage) appendFromFile(r *leafReading, out *builder.Array, n int) error {
	if n == 0 {
		return nil
	}
	if err := out.Room(n * int(p.reference.Size)); err != nil {
		return err
	}
	cursor := r.bytes.Cursor(r.ctx, store.Range{Offset: p.reference.Position, Length: p.reference.Size}, nil)
	defer cursor.Close()
	if r.bytes.Remote() {
		cursor.Stream(p.reference.Size)
	}
	if err := out.AppendFrom(&cursor, p.reference.Size); err != nil {
		return err
	}
	return encoding.Repeat(out, out.Value(out.Len-1), n-1)
}

func isEmptyStruct(v *builder.Array) bool {
	return v.Field.Kind == schema.Struct && len(v.Children) == 0
}

// scalarHeadSize is the most that comes before a value's bytes: the counts, and two 64-bit offsets.
const scalarHeadSize = 28

var errScalar = fault.Corrupt("a constant page's value is malformed")

// scalarExtent finds the value in a buffer of some length that starts with head.
func scalarExtent(head []byte, length int64) (store.Range, error) {
	if len(head) < 8 {
		return store.Range{}, errScalar
	}
	count, firstSize := binary.LittleEndian.Uint32(head), int(binary.LittleEndian.Uint32(head[4:]))
	if count == 1 && int64(firstSize) == length-8 {
		return store.Range{Offset: 8, Length: length - 8}, nil
	}
	if count != 2 || (firstSize != 8 && firstSize != 16) || len(head) < 12+firstSize {
		return store.Range{}, errScalar
	}
	start, end, before := encoding.Word(head[12:], 0, firstSize/2), encoding.Word(head[12:], 1, firstSize/2), int64(12+firstSize)
	if start > end || end > uint64(length-before) {
		return store.Range{}, errScalar
	}
	return store.Range{Offset: before + int64(start), Length: int64(end - start)}, nil
}

func (r reading) wholeLevels(description *pb.Codec, data []byte, count uint64) ([]uint16, error) {
	codec, err := optionalCodec(description)
	if codec == nil || err != nil || len(data) == 0 {
		return builder.View[uint16](data), err
	}
	decoded := builder.New(schema.Unsigned(2), r.cacheBudget())
	err = encoding.DecodeAll(codec, decoded, data, count)
	return builder.View[uint16](decoded.Data), err
}

func (p *constantPage) index(rows int64) error {
	if p.layers.maxRepetition == 0 {
		p.entries.repetition, p.entries.count = nil, int(rows)
	} else {
		p.entries.count = len(p.entries.repetition)
	}
	if p.entries.definition != nil && len(p.entries.definition) != p.entries.count {
		return errLevels
	}
	if p.layers.maxRepetition == 0 {
		return nil
	}
	if int64(p.entries.count) < rows || (rows > 0 && p.entries.repetition[0] != p.layers.maxRepetition) {
		return errLevels
	}
	cursor := levelCursor{layers: p.layers, entries: p.entries}
	for row := int64(0); row < rows; row += checkpointRows {
		cursor.seek(row)
		p.checkpoints = append(p.checkpoints, cursor)
	}
	if cursor.seek(maxValues); cursor.nextRow != rows {
		return errLevels
	}
	return nil
}

func (p *constantPage) structure() layers { return p.layers }

func (p *constantPage) read(r *leafReading, rows []builder.Span) error {
	out := r.path.leaf()
	var cursor levelCursor
	for i, span := range rows {
		var entries levels
		values := span
		if p.checkpoints == nil {
			entries = p.entries.slice(int(span.Start), int(span.End))
		} else {
			if checkpoint := p.checkpoints[span.Start/checkpointRows]; i == 0 || checkpoint.entry > cursor.entry {
				cursor = checkpoint
			}
			entries, values = cursor.take(span)
		}
		firstValue := out.Len
		if err := p.appendValues(r, out, values.Len()); err != nil {
			return err
		}
		if err := r.path.unravel(p.layers, entries, firstValue); err != nil {
			return err
		}
	}
	return nil
}

func (p *constantPage) appendValues(r *leafReading, out *builder.Array, n int) (err error) {
	switch {
	case p.reference != nil && !out.Field.ByReference:
		return p.appendFromFile(r, out, n)
	case p.reference != nil:
		for i := 0; i < n && err == nil; i++ {
			err = out.AppendReference(*p.reference)
		}
		return err
	case p.hasValue:
		return encoding.Repeat(out, p.value, n)
	case isEmptyStruct(out): // it has nothing to store, and is not null
		return out.AppendBlanks(n)
	case p.entries.definition != nil || p.layers.maxDefinition == 0:
		return out.AppendNullItems(n)
	}
	return out.AppendNulls(n)
}
