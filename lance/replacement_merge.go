package lance

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/lance/internal/checkpoint"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// mergeBytes is about the most that a merge holds of checkpoints, and again of the payloads that it copies.
const mergeBytes = 32 << 20

// A merger writes a value for each physical row of a fragment: the staged one, or else the present one.
type merger struct {
	*Replacement
	ctx    context.Context
	out    *dataFileWriter
	staged []stagedBatch
	// sources has, for each position, a checkpoint's number from 1 and a row in it, or zeros.
	sources []struct{ checkpoint, row int32 }
	// unwritten counts each checkpoint's rows that are still to come, so that it is dropped after its last.
	unwritten   []int
	loaded      map[int32]arrow.RecordBatch
	loadedBytes int64
}

func (r *Replacement) merge(files *newFiles, staged *stagedFiles, stem string) (*pb.DataFile, error) {
	var total, largest int64
	for _, c := range staged.checkpoints {
		total, largest = total+c.Size, max(largest, c.Size)
	}
	// A checkpoint is held twice while it is decoded.
	release, err := reserveFor(files.ctx, 8*r.fragment.rows+min(total, max(largest, mergeBytes))+largest)
	if err != nil {
		return nil, err
	}
	defer release()
	out, err := files.createDataFile(r.table.root, stem, r.schema, sequenceFrom(randomSideID(false)))
	if err != nil {
		return nil, err
	}
	defer out.Abort()
	m := &merger{Replacement: r, ctx: files.ctx, out: out, staged: staged.checkpoints, loaded: map[int32]arrow.RecordBatch{}}
	m.sources, m.unwritten = make([]struct{ checkpoint, row int32 }, r.fragment.rows), make([]int, len(m.staged)+1)
	for i, c := range m.staged {
		for row, position := range c.Positions {
			m.sources[position].checkpoint, m.sources[position].row = int32(i+1), int32(row)
		}
	}
	for _, source := range m.sources {
		m.unwritten[source.checkpoint]++
	}
	if live := r.fragment.rows - r.fragment.deleted; live > 0 {
		scan := ScanOptions{Columns: []*Column{RowAddress, r.column}, Offset: r.fragment.firstOffset, Limit: live}
		for batch, err := range r.table.Scan(m.ctx, scan) {
			if err == nil {
				err = m.writeLive(batch.Column(0).(*array.Uint64).Uint64Values(), batch.Column(1))
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if err := m.writeDeleted(r.fragment.rows); err != nil {
		return nil, err
	}
	if out.Rows() != r.fragment.rows {
		return nil, fault.Corrupt("fragment %d gave %d rows where the manifest says %d", r.fragment.id, out.Rows(), r.fragment.rows)
	}
	return out.close()
}

// writeLive writes the rows at addresses in runs that have one source, and the deleted rows between them.
func (m *merger) writeLive(addresses []uint64, present arrow.Array) error {
	for start, end := 0, 0; start < len(addresses); start = end {
		position := int(uint32(addresses[start]))
		if err := m.writeDeleted(int64(position)); err != nil {
			return err
		}
		first := m.sources[position]
		for end = start + 1; end < len(addresses) && addresses[end] == addresses[end-1]+1; end++ {
			next := m.sources[position+end-start]
			if next.checkpoint != first.checkpoint || first.checkpoint != 0 && next.row != first.row+int32(end-start) {
				break
			}
		}
		var err error
		if first.checkpoint == 0 {
			err = m.writePresent(present, start, end)
		} else {
			m.unwritten[first.checkpoint] -= end - start
			err = m.writeStaged(first.checkpoint, int64(first.row), int64(end-start))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeDeleted fills the rows up to a position, which nothing will read: with nulls where the column and the
// format can hold them, and otherwise with a staged value.
func (m *merger) writeDeleted(end int64) error {
	takesNulls := m.column.Declared.Nullable && (m.table.FormatVersion() != "2.0" || m.column.Type.ID() != arrow.STRUCT || m.column.Blob != NotBlob)
	for m.out.Rows() < end {
		var err error
		if takesNulls {
			rowSize, _ := m.column.field.RowSize()
			rows := int(min(end-m.out.Rows(), max(1, 1<<20/rowSize)))
			err = m.writePresent(array.MakeArrayOfNull(memory.DefaultAllocator, m.column.Type, rows), 0, rows)
		} else {
			err = m.writeStaged(1, 0, 1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) writeStaged(number int32, row, rows int64) error {
	c := m.staged[number-1]
	values, ok := m.loaded[number]
	if !ok {
		for other := range m.loaded {
			if m.unwritten[other] == 0 || m.loadedBytes+c.Size > mergeBytes {
				delete(m.loaded, other)
				m.loadedBytes -= m.staged[other-1].Size
			}
		}
		data, err := m.table.reader.fs.ReadAll(m.ctx, c.Location, checkpoint.MaxSize)
		if err == nil {
			values, err = checkpoint.Values(data)
		}
		if err != nil {
			return inCheckpoint(c.Location, err)
		}
		m.loaded[number], m.loadedBytes = values, m.loadedBytes+c.Size
	}
	run := values.NewSlice(row, row+rows)
	defer run.Release()
	return m.out.WriteSpilled(run)
}

// writePresent writes values as they were read. A blob belongs to its data file, so its payload is copied.
func (m *merger) writePresent(present arrow.Array, start, end int) error {
	values := array.NewSlice(present, int64(start), int64(end))
	defer values.Release()
	size := payloadBytes(m.column, values)
	if end-start > 1 && size > mergeBytes/2 {
		if err := m.writePresent(present, start, (start+end)/2); err != nil {
			return err
		}
		return m.writePresent(present, (start+end)/2, end)
	}
	release, err := reserveFor(m.ctx, 2*int64(min(size, uint64(m.table.reader.options.MaxReadBytes))))
	if err != nil {
		return err
	}
	defer release()
	whole, err := m.withPayloads(m.column, values)
	if err != nil {
		return m.column.inError(err)
	}
	defer whole.Release()
	batch := m.batchOf(whole)
	defer batch.Release()
	return m.out.Write(batch)
}

// reserveFor takes memory from a [ReleasingMeter], if the context has one.
func reserveFor(ctx context.Context, bytes int64) (release func(), err error) {
	meter, ok := MeterOf(ctx).(ReleasingMeter)
	if !ok || bytes == 0 {
		return func() {}, nil
	}
	return func() { meter.Release(bytes) }, meter.Reserve(bytes)
}

// hasBlobs does not look into lists, in which no blob can be written.
func hasBlobs(c *Column) bool {
	return c.Blob != NotBlob || c.Type.ID() == arrow.STRUCT && slices.ContainsFunc(c.Children, hasBlobs)
}

func payloadBytes(c *Column, values arrow.Array) (total uint64) {
	if !hasBlobs(c) {
		return 0
	}
	fields := values.(*array.Struct)
	if c.Blob == NotBlob {
		for i, child := range c.Children {
			total += payloadBytes(child, fields.Field(i))
		}
		return total
	}
	at, _ := c.Type.(*arrow.StructType).FieldIdx("size")
	for _, size := range fields.Field(at).(*array.Uint64).Uint64Values() {
		total += size
	}
	return total
}

// withPayloads returns values with large_binary in place of each descriptor.
func (m *merger) withPayloads(c *Column, values arrow.Array) (arrow.Array, error) {
	if !hasBlobs(c) {
		values.Retain()
		return values, nil
	}
	if c.Blob != NotBlob {
		return m.readPayloads(values)
	}
	fields, children := make([]arrow.Field, len(c.Children)), make([]arrow.ArrayData, len(c.Children))
	for i, child := range c.Children {
		whole, err := m.withPayloads(child, values.(*array.Struct).Field(i))
		if err != nil {
			return nil, err
		}
		defer whole.Release()
		fields[i], children[i] = child.Declared, whole.Data()
		fields[i].Type = whole.DataType()
	}
	// The children are slices already, so the validity must start at their first row too.
	validity := make([]byte, (values.Len()+7)/8)
	for i := range values.Len() {
		if values.IsValid(i) {
			validity[i/8] |= 1 << (i % 8)
		}
	}
	data := array.NewData(arrow.StructOf(fields...), values.Len(), []*memory.Buffer{memory.NewBufferBytes(validity)}, children, values.NullN(), 0)
	defer data.Release()
	return array.MakeFromData(data), nil
}

func (m *merger) readPayloads(descriptors arrow.Array) (arrow.Array, error) {
	var blobs []Blob
	for i := range descriptors.Len() {
		if descriptors.IsNull(i) {
			continue
		}
		blob, err := m.table.Blob(descriptors, i)
		if err != nil {
			return nil, err
		}
		if blob.Placement == External {
			return nil, fault.Unsupported("a fragment that keeps an external blob in it cannot be rewritten")
		}
		blobs = append(blobs, blob)
	}
	// ReadBlobs would leave its result reserved, so writePresent reserves for it.
	payloads, errs := m.table.ReadBlobs(WithMeter(m.ctx, MeterOf(context.Background())), blobs)
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, errs[i]
	}
	out := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.LargeBinary)
	defer out.Release()
	size := 0
	for _, payload := range payloads {
		size += len(payload)
	}
	out.ReserveData(size)
	for i := range descriptors.Len() {
		if descriptors.IsNull(i) {
			out.AppendNull()
			continue
		}
		out.Append(payloads[0])
		payloads = payloads[1:]
	}
	return out.NewArray(), nil
}
