package resolvers

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/lance"
)

// blobField is one Row.blob or Row.blobs of a query, for all the rows of its set.
type blobField struct {
	set         *rowSet
	column      *lance.Column // a blob or binary column, under any number of lists
	slot        int
	inlineLimit int64
	members     [len(memberNames)]member

	// The values of row r are values[starts[r]:starts[r+1]].
	values []blobValue
	starts []int
}

type memberKind uint8

const (
	inlineMedia memberKind = iota
	blobRef
	legacyBlob
)

var memberNames = [...]string{inlineMedia: "InlineMedia", blobRef: "BlobRef", legacyBlob: "LegacyBlob"}

// member is the selection on one member of the union BlobValue, and what it needs read.
type member struct {
	write        writer[*blobValue]
	copies       int64 // fields that hold the payload
	needsHead    bool
	needsPicture bool
	needsSize    bool
}

// blobValue is one cell.
type blobValue struct {
	member  *member // nil for a null
	err     error   // the descriptor is bad
	blob    lance.Blob
	address uint64
	element int

	inlinable bool
	readErr   error // an external object is forbidden or missing
	inlineErr error // the response has no room for it
	content   *content
}

func (s *rowSet) compileBlobs(f selected, named *lance.Column) (writer[int], error) {
	column := innermostElement(named)
	switch kind := graph.KindOf(column); {
	case kind != graph.ColumnKindBlob && kind != graph.ColumnKindBinary:
		return nil, wrongType(named, "a blob or binary")
	case f.Name == "blob" && column.ListDepth > 0:
		return nil, errcode.New(errcode.BadInput, "it lies under a list, so a row has many; select blobs")
	case f.Name == "blobs" && column.ListDepth == 0:
		return nil, errcode.New(errcode.BadInput, "it is not under a list, so a row has just one; select blob")
	}
	limit, err := inlineLimit(f.arguments(), s.request.Limits)
	if err != nil {
		return nil, err
	}
	b := &blobField{set: s, column: column, slot: s.need(column), inlineLimit: limit}
	kinds := []memberKind{inlineMedia, blobRef}
	if column.Blob == lance.BlobLegacy {
		kinds = []memberKind{legacyBlob}
	}
	for _, kind := range kinds {
		m := &b.members[kind]
		m.write = object(f, []string{memberNames[kind], "Media", "BlobValue"}, func(f selected) (writer[*blobValue], error) {
			return b.compileMediaField(f, m)
		})
	}
	s.blobs = append(s.blobs, b)
	return b.write, nil
}

func inlineLimit(a arguments, l limits.Limits) (int64, error) {
	switch asked, err := a.count("inlineMaxBytes"); {
	case asked == nil:
		return l.InlineMaxBytes, err
	case *asked > l.InlineCeiling():
		return 0, limits.Exceeded("inline-ceiling-bytes", "inlineMaxBytes is %d, and may be at most %d; fetch larger values from their url", *asked, l.InlineCeiling())
	default:
		return *asked, nil
	}
}

func (b *blobField) write(o *output, row int) error {
	values, i, err := b.set.cell(b.slot, row)
	switch {
	case err != nil:
		return err
	case values.IsNull(i):
		return o.null()
	}
	cells := b.values[b.starts[row]:b.starts[row+1]]
	if b.column.ListDepth == 0 {
		return cells[0].write(o)
	}
	return o.list(len(cells), false, func(o *output, k int) error { return cells[k].write(o) })
}

func (v *blobValue) write(o *output) error {
	switch {
	case v.err != nil:
		return v.err
	case v.member == nil:
		return o.null()
	}
	return v.member.write(o, v)
}

// locate resolves every row's descriptors, and queues the payloads that are selected and that the response has room for.
func (b *blobField) locate(payloads *contents) {
	set, q := b.set, b.set.request
	b.values, b.starts = make([]blobValue, 0, len(set.keys)), make([]int, len(set.keys)+1)
	for row := 0; row < len(set.keys) && !q.hasFailed(); row++ {
		if address, present, _ := set.systemValue(addressSlot, row); present {
			values, from, to := b.flatten(row)
			if to-from > 1 { // the estimate could not know the length of a list
				q.spend(to-from, 0)
			}
			for i := from; i < to && !q.hasFailed(); i++ {
				b.values = append(b.values, blobValue{address: address, element: i - from})
				if !values.IsNull(i) {
					b.resolve(&b.values[len(b.values)-1], values, i, payloads)
				}
			}
		}
		b.starts[row+1] = len(b.values)
	}
}

// flatten finds a row's values beneath all its lists.
func (b *blobField) flatten(row int) (values arrow.Array, from, to int) {
	values, i, err := b.set.cell(b.slot, row)
	if err != nil {
		return nil, 0, 0
	}
	return cell.Elements(values, i)
}

func (b *blobField) resolve(v *blobValue, values arrow.Array, i int, payloads *contents) {
	data, isBinary := cell.Bytes(values, i)
	if isBinary {
		v.blob.Size = int64(len(data))
		v.content = &content{blobKey: blobKey{blob: v.blob}, readResult: readResult{data: data}}
	} else if v.blob, v.err = b.set.table.Blob(values, i); v.err != nil {
		return
	}

	isExternal := v.blob.Placement == lance.External
	v.inlinable = !isExternal && b.inlineLimit > 0 && v.blob.Size <= b.inlineLimit
	switch {
	case b.column.Blob == lance.BlobLegacy:
		v.member = &b.members[legacyBlob]
	case v.inlinable:
		v.member = &b.members[inlineMedia]
	default:
		v.member = &b.members[blobRef]
	}

	if isExternal && v.member.needsSize {
		var sized lance.Blob
		if sized, v.readErr = b.set.sized(v.blob); v.readErr == nil {
			v.blob = sized
		}
	}
	if v.inlinable && v.member.copies > 0 {
		if v.inlineErr = b.set.request.inline(v.member.copies * v.blob.Size); v.inlineErr == nil && !isBinary {
			v.content = payloads.add(blobKey{b.set.table, v.blob}, v.blob.Size)
		}
	}
}

// queueHeads finds a head for each value that needs one, and appends those whose width or height is selected.
func (b *blobField) queueHeads(payloads, heads *contents, pictures []*content) []*content {
	for i := range b.values {
		v := &b.values[i]
		if v.member == nil || !v.member.needsHead || v.readErr != nil {
			continue
		}
		if v.content == nil {
			key := blobKey{b.set.table, v.blob}
			if v.content = payloads.byKey[key]; v.content == nil {
				v.content = heads.add(key, min(v.blob.Size, media.HeadBytes))
			}
		}
		if v.member.needsPicture && !v.content.wantsSize {
			v.content.wantsSize, pictures = true, append(pictures, v.content)
		}
	}
	return pictures
}
