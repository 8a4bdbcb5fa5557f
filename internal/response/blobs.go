package response

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/lance"
)

// blobField is one Row.blob or Row.blobs of a query, for all the rows of its set.
type blobField struct {
	set         *rowSet
	column      *lance.Column // a blob or binary column, under any number of lists
	slot        int
	inlineLimit int64
	members     [len(memberNames)]member
	// Of each row's values it passes over offset, and takes at most first.
	offset, first int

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
	write     writer[*blobValue]
	copies    int64 // fields that hold the payload
	needsSize bool
	// detail is needed of every value. namesType needs the type only of those whose payload is read.
	detail    detail
	namesType bool
}

func (m *member) need(d detail) { m.detail = max(m.detail, d) }

// blobValue is one cell.
type blobValue struct {
	member  *member // nil for a null
	err     error   // the descriptor is bad
	blob    lance.Blob
	row     int // in the set
	element int

	inlinable bool
	readErr   error // an external object is forbidden or missing
	inlineErr error // the response has no room for it
	content   *content
	isQueued  bool // a loader will set content
}

func (s *rowSet) compileBlobs(f selected, named *lance.Column) (writer[int], error) {
	column := cell.InnermostElement(named)
	switch kind := cell.KindOf(column); {
	case kind != cell.KindBlob && kind != cell.KindBinary:
		return nil, wrongType(named, "a blob or binary")
	case f.Name == "blob" && column.ListDepth > 0:
		return nil, errcode.New(errcode.BadInput, "it lies under a list, so a row has many; select blobs")
	case f.Name != "blob" && column.ListDepth == 0:
		return nil, errcode.New(errcode.BadInput, "it is not under a list, so a row has just one; select blob")
	}
	if f.Name == "blobCount" {
		return s.compileBlobCount(column), nil
	}
	offset, first, err := blobWindow(f.arguments(), s.request.Limits)
	if err != nil {
		return nil, err
	}
	b, err := s.newBlobField(f, column)
	if err != nil {
		return nil, err
	}
	b.offset, b.first = offset, first
	return b.write, nil
}

func blobWindow(a arguments, l limits.Limits) (offset, first int, _ error) {
	skipped, offsetErr := a.count("offset")
	taken, err := a.count("first")
	if first = math.MaxInt; taken != nil {
		first, err = int(*taken), l.CheckFirst(int(*taken))
	}
	return int(*cmp.Or(skipped, new(int64))), first, cmp.Or(offsetErr, err)
}

func (s *rowSet) compileBlobCount(column *lance.Column) writer[int] {
	slot := s.need(column.AsBlob())
	return func(o *output, row int) error {
		switch values, i, err := s.cell(slot, row); {
		case err != nil:
			return err
		case values.IsNull(i):
			return o.null()
		default:
			_, from, to := cell.Elements(values, i)
			return o.int(int64(to - from))
		}
	}
}

// newBlobField compiles the selection f on the values of a blob or binary column.
func (s *rowSet) newBlobField(f selected, column *lance.Column) (*blobField, error) {
	limit, err := inlineLimit(f.arguments(), s.request.Limits)
	if err != nil {
		return nil, err
	}
	b := &blobField{set: s, column: column, slot: s.need(column.AsBlob()), inlineLimit: limit, first: math.MaxInt}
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
	return b, nil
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

// writeElement writes one of a row's values, counted through all lists as cell.Elements does.
func (b *blobField) writeElement(o *output, row, element int) error {
	if _, _, err := b.set.cell(b.slot, row); err != nil {
		return err
	}
	if cells := b.values[b.starts[row]:b.starts[row+1]]; element < len(cells) {
		return cells[element].write(o)
	}
	return o.null()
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
func (b *blobField) locate(payloads *contentLoader) {
	set, q := b.set, b.set.request
	b.values, b.starts = make([]blobValue, 0, len(set.keys.Values)), make([]int, len(set.keys.Values)+1)
	for row := 0; row < len(set.keys.Values) && !q.hasFailed(); row++ {
		if _, present, _ := set.systemValue(addressSlot, row); present {
			values, from, to := b.flatten(row)
			if to-from > 1 { // the estimate could not know the length of a list
				q.count(to-from, 0)
				q.failOn(q.meter.Reserve(int64(to-from) * int64(unsafe.Sizeof(blobValue{}))))
			}
			for i := from; i < to && !q.hasFailed(); i++ {
				b.values = append(b.values, blobValue{row: row, element: b.offset + i - from})
				if !values.IsNull(i) {
					b.resolve(&b.values[len(b.values)-1], values, i)
				}
			}
		}
		b.starts[row+1] = len(b.values)
	}
	for i := range b.values {
		if v := &b.values[i]; v.inlinable && v.member.copies > 0 {
			if v.inlineErr = q.inline(v.member.copies * v.blob.Size); v.inlineErr == nil {
				v.load(payloads, set.table)
			}
		}
	}
}

// flatten finds the values of a row that the field takes, beneath all its lists.
func (b *blobField) flatten(row int) (values arrow.Array, from, to int) {
	values, i, err := b.set.cell(b.slot, row)
	if err != nil {
		return nil, 0, 0
	}
	values, from, to = cell.Elements(values, i)
	from += min(b.offset, to-from)
	return values, from, from + min(b.first, to-from)
}

// eachExternal visits the external blobs whose size is selected.
func (b *blobField) eachExternal(visit func(lance.Blob)) {
	if b.column.Blob != lance.BlobV2 || !slices.ContainsFunc(b.members[:], func(m member) bool { return m.needsSize }) {
		return
	}
	visitor := b.set.externalVisitor(visit)
	for row := range b.set.keys.Values {
		values, from, to := b.flatten(row)
		walkDescriptors(b.column, 0, values, from, to, visitor)
	}
}

func (b *blobField) resolve(v *blobValue, values arrow.Array, i int) {
	if data, isFixedSize := cell.Bytes(values, i); isFixedSize { // any other binary was read as a descriptor
		v.blob = lance.Blob{Placement: lance.InColumn, Size: int64(len(data))}
		v.content = &content{blobKey: blobKey{blob: v.blob}, data: data}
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
}

// load asks a loader for the value's content, unless it has that or will get it.
func (v *blobValue) load(from *contentLoader, t *lance.Table) {
	switch {
	case v.content != nil || v.isQueued:
	case v.blob.Size == 0:
		v.content = new(content)
	default:
		v.isQueued = true
		from.add(blobKey{t, v.blob}, &v.content)
	}
}

// addHeads queues a head for each value that needs one. A payload that any field reads serves as its own head.
func (b *blobField) addHeads(payloads, heads *contentLoader) {
	for i := range b.values {
		switch v := &b.values[i]; {
		case v.member == nil || v.member.detail == noDetail || v.readErr != nil || v.isQueued:
		case payloads.has(blobKey{b.set.table, v.blob}):
			v.load(payloads, b.set.table)
		default:
			v.load(heads, b.set.table)
		}
	}
}

// appendDescribed appends the contents whose type or facts are selected, each once in a request.
func (b *blobField) appendDescribed(contents []*content) []*content {
	for i := range b.values {
		v := &b.values[i]
		if v.content == nil {
			continue
		}
		wanted := v.member.detail
		if v.member.namesType {
			wanted = max(wanted, typeOnly)
		}
		if wanted > noDetail && v.content.wanted == noDetail {
			contents = append(contents, v.content)
		}
		v.content.wanted = max(v.content.wanted, wanted)
	}
	return contents
}
