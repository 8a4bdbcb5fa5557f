package lance_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// sized is a table of testdata/sizes.py, local or in a bucket.
type sized struct {
	shape, format string
	remote        bool
	fileBytes     int64
	// open returns the table with nothing cached, and its column of values.
	open func(t *testing.T) (*lance.Table, *lance.Column)
}

// The checks run in turn, since they count the process's allocations.
func TestCellsOfRealSize(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, "testdata/sizes.py", database)
	for _, location := range must(filepath.Glob(database + "/*.lance"))(t) {
		name := strings.TrimSuffix(filepath.Base(location), ".lance")
		store := loadStore(t, location)
		for place, root := range map[string]string{"local": location, "remote": bucket} {
			s := sized{remote: root == bucket}
			s.shape, s.format, _ = strings.Cut(name, "-")
			for _, data := range store.files {
				s.fileBytes += int64(len(data))
			}
			s.open = func(t *testing.T) (*lance.Table, *lance.Column) {
				table := must(newReader(t, lance.Options{Remote: store}).Open(t.Context(), root, lance.At{}))(t)
				return table, table.Columns()[0]
			}
			t.Run(name+"/"+place, func(t *testing.T) {
				s.checkScan(t)
				s.checkRefusals(t)
				if s.shape != "integers" {
					s.checkDescriptors(t)
					s.checkSlices(t)
					s.checkValidity(t)
				}
				s.checkCancellation(t)
			})
		}
	}
}

func (s sized) is(shapes ...string) bool { return slices.Contains(shapes, s.shape) }

func allocated() int64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.TotalAlloc)
}

// eachValue visits the strings, integers or descriptors under row i.
func eachValue(values arrow.Array, i int, visit func(values arrow.Array, i int)) {
	if values.IsNull(i) {
		return
	}
	switch nested := values.(type) {
	case *array.List:
		start, end := nested.ValueOffsets(i)
		if _, numbers := nested.ListValues().(*array.Int64); numbers {
			visit(values, i)
			return
		}
		for item := start; item < end; item++ {
			eachValue(nested.ListValues(), int(item), visit)
		}
	case *array.Struct:
		if nested.NumField() == 2 {
			values = nested.Field(1)
		}
		visit(values, i)
	default:
		visit(values, i)
	}
}

func bytesAt(values arrow.Array, i int) []byte {
	if list, ok := values.(*array.List); ok {
		start, end := list.ValueOffsets(i)
		return arrow.GetBytes(list.ListValues().(*array.Int64).Values()[start:end])
	}
	offsets := arrow.GetOffsets[int32](values.Data(), 1)
	return values.Data().Buffers()[2].Bytes()[offsets[i]:offsets[i+1]]
}

func (s sized) checkScan(t *testing.T) {
	table, _ := s.open(t)
	ctx, meter := testtables.Metered(t)
	var rows, batches, decoded, largest int64
	before := allocated()
	for batch, err := range table.Scan(ctx, lance.ScanOptions{Columns: table.Columns()}) {
		must(0, err)(t)
		var size int64
		for i, want := range batch.Column(1).(*array.Uint32).Values() {
			var sum uint32
			eachValue(batch.Column(0), i, func(values arrow.Array, i int) {
				sum, size = crc32.Update(sum, crc32.IEEETable, bytesAt(values, i)), size+int64(len(bytesAt(values, i)))
			})
			if sum != want {
				t.Fatalf("row %d has other bytes than were written", rows+int64(i))
			}
		}
		if held := meter.Usage().Held; held < size || size > 17<<20 && batch.NumRows() > 1 {
			t.Errorf("a batch of %d rows has %d bytes, with %d reserved", batch.NumRows(), size, held)
		}
		rows, batches, decoded, largest = rows+batch.NumRows(), batches+1, decoded+size, max(largest, size)
	}
	// Every copy goes to memory that was allocated, or to the pool's, so this bounds the copies too.
	spent, usage := allocated()-before, meter.Usage()
	t.Logf("scan: %d batches of %d bytes from a file of %d; allocated %d; %+v", batches, decoded, s.fileBytes, spent, usage)
	switch {
	case rows != table.RowCount() || usage.Held != 0:
		t.Errorf("it gave %d rows, and left %d bytes reserved", rows, usage.Held)
	case usage.ReadBytes > s.fileBytes+s.fileBytes/4+256<<10:
		t.Error("it read too much")
	case s.is("alone") && s.format == "2.2" && spent > decoded+4<<20:
		t.Error("a page of one value was copied on its way")
	case batches > 4+decoded/(1<<20):
		t.Error("its batches are too small")
	case spent > 5*decoded+16<<20:
		t.Error("it allocated too much")
	case usage.Reservations > 12+4*batches:
		t.Error("it reserved too often")
	case !s.remote && usage.Peak > 2*largest+24<<20:
		t.Error("it reserved too much")
	}
}

// checkRefusals refuses each of the first reservations of a scan and of a take, with an error that
// looks like the reader's own limit.
func (s sized) checkRefusals(t *testing.T) {
	refusal := fmt.Errorf("no room: %w", lance.ErrTooLarge)
	for refused := range int64(3) {
		table, column := s.open(t)
		for name, call := range map[string]func(context.Context) error{
			"scan": func(ctx context.Context) error {
				for _, err := range table.Scan(ctx, lance.ScanOptions{Columns: []*lance.Column{column}, Limit: 4, BatchRows: 2}) {
					if err != nil || refused == 2 { // the last leaves early
						return err
					}
				}
				return nil
			},
			"take": func(ctx context.Context) error {
				_, err := table.Take(ctx, lance.Offsets(2, 0), column)
				return err
			},
		} {
			ctx, meter := testtables.Metered(t)
			meter.Refuse = func(before testtables.Usage, _ int64) error {
				if before.Reservations >= refused {
					return refusal
				}
				return nil
			}
			err, usage := call(ctx), meter.Usage()
			if wasRefused := usage.Reservations > refused; wasRefused != errors.Is(err, refusal) || usage.Reservations > refused+1 ||
				(usage.Held > 0) != (name == "take" && err == nil) {
				t.Errorf("a %s that may reserve %d times gave %v, with %+v", name, refused, err, usage)
			}
		}
	}
}

func blobsOfRow(t *testing.T, table *lance.Table, descriptors arrow.Array, row int) (blobs []lance.Blob) {
	eachValue(descriptors, row, func(values arrow.Array, i int) { blobs = append(blobs, must(table.Blob(values, i))(t)) })
	return blobs
}

func (s sized) checkDescriptors(t *testing.T) {
	table, column := s.open(t)
	ctx, meter := testtables.Metered(t)
	var blobs [][]lance.Blob
	var sums []uint32
	for batch, err := range table.Scan(ctx, lance.ScanOptions{Columns: []*lance.Column{column.AsBlob(), table.Columns()[1]}}) {
		must(0, err)(t)
		for i := range int(batch.NumRows()) {
			blobs = append(blobs, blobsOfRow(t, table, batch.Column(0), i))
		}
		sums = append(sums, batch.Column(1).(*array.Uint32).Values()...)
	}
	usage := meter.Usage()
	t.Logf("scan of descriptors: %+v", usage)
	// From a bucket, one request for many frames costs less than one for each header.
	readsThrough := s.remote && s.format >= "2.1" && s.is("pictures", "albums")
	cheap := s.is("thumbnails", "pictures", "giant", "large", "alone", "constant", "mixed", "albums") && !readsThrough
	if usage.Held != 0 || cheap && usage.ReadBytes > s.fileBytes/20+140<<10 || s.remote && usage.Reads > 30 && !s.is("albums") {
		t.Error("that is too much")
	}
	for row := 0; row < len(blobs); row += 1 + len(blobs)/20 {
		payloads, errs := table.ReadBlobs(t.Context(), blobs[row])
		if err := errors.Join(errs...); err != nil || crc32.ChecksumIEEE(slices.Concat(payloads...)) != sums[row] {
			t.Fatalf("row %d has other bytes as a blob: %v", row, err)
		}
	}

	table, column = s.open(t)
	ctx, meter = testtables.Metered(t)
	page := make([]uint64, min(table.RowCount(), 100))
	for i := range page {
		page[i] = uint64(i)
	}
	batch := must(table.Take(ctx, lance.Offsets(page...), column.AsBlob()))(t)
	taken := meter.Usage()
	var heads []lance.Blob
	var headBytes int64
	for row := range page {
		for _, blob := range blobsOfRow(t, table, batch.Column(0), row) {
			heads, headBytes = append(heads, blob.Slice(0, 3<<10)), headBytes+min(blob.Size, 3<<10)
		}
	}
	_, errs := table.ReadBlobs(ctx, heads)
	must(0, errors.Join(errs...))(t)
	usage = meter.Usage()
	t.Logf("a page of heads: %+v", usage)
	switch kept := usage.Held - taken.Held; {
	case kept < headBytes && !s.is("constant", "dictionary") || kept > headBytes+usage.ReadBytes:
		t.Errorf("%d bytes stay reserved for heads of %d", kept, headBytes)
	case s.is("large", "alone", "mixed") && usage.ReadBytes > s.fileBytes/20, s.is("compressible") && usage.ReadBytes > 15<<20/20:
		t.Error("it read too much")
	case s.is("thumbnails", "articles") && s.remote && usage.Reads > taken.Reads:
		t.Error("small values were not carried")
	case s.is("thumbnails") && !s.remote && taken.ReadBytes > headBytes/4:
		t.Errorf("their descriptors took %d bytes of a local file", taken.ReadBytes)
	}
}

func (s sized) checkValidity(t *testing.T) {
	if !s.is("articles", "pictures", "zeros", "compressible", "fsst") {
		return
	}
	table, column := s.open(t)
	ctx, meter := testtables.Metered(t)
	nulls, want := 0, 0
	for batch, err := range table.Scan(ctx, lance.ScanOptions{Columns: []*lance.Column{column.Validity()}}) {
		nulls += must(batch, err)(t).Column(0).NullN()
	}
	if s.is("pictures") {
		want = 34
	}
	if usage := meter.Usage(); nulls != want || usage.ReadBytes > 70<<10+16*table.RowCount() {
		t.Errorf("finding %d nulls of %d cost %+v", nulls, want, usage)
	}
}

func (s sized) checkSlices(t *testing.T) {
	table, column := s.open(t)
	random := rand.New(rand.NewPCG(1, 2))
	rows := []uint64{0, 1, 2}
	if s.is("giant") {
		rows = []uint64{2500}
	}
	plain := must(table.Take(t.Context(), lance.Offsets(rows...), column))(t).Column(0)
	described := must(table.Take(t.Context(), lance.Offsets(rows...), column.AsBlob()))(t).Column(0)
	for row := range rows {
		var values [][]byte
		eachValue(plain, row, func(all arrow.Array, i int) { values = append(values, bytesAt(all, i)) })
		for i, blob := range blobsOfRow(t, table, described, row) {
			for draw := range 12 {
				start, length := blob.Size/3, min(1<<10, blob.Size/2)
				if draw > 1 {
					start = random.Int64N(blob.Size + 1)
					length = min(random.Int64N(1<<random.IntN(21)), blob.Size-start)
				}
				ctx, meter := testtables.Metered(t)
				stream := must(table.OpenBlob(ctx, blob.Slice(start, length)))(t)
				got := must(io.ReadAll(stream))(t)
				must(0, stream.Close())(t)
				usage := meter.Usage()
				if !bytes.Equal(got, values[i][start:start+length]) || usage.Held != 0 {
					t.Fatalf("%d bytes at %d of row %d are wrong, or %d stay reserved", length, start, row, usage.Held)
				}
				// The first draw lists the frame's blocks, and the second finds them in the cache.
				skips := s.is("giant", "large", "alone") || s.is("mixed") && row < 2
				streamsOnce := s.is("mixed") && s.remote
				if skips && (draw == 1 || draw == 0 && !streamsOnce) && usage.ReadBytes > 300<<10 || skips && draw == 1 && usage.Reads > 1 ||
					s.is("compressible") && usage.Peak > 4<<20 {
					t.Errorf("1 KiB from within row %d cost %+v", row, usage)
				}
			}
		}
	}
}

// cancellingMeter ends its context at the first read of a value.
type cancellingMeter struct {
	meter
	cancel context.CancelFunc
}

func (m *cancellingMeter) Read(bytes int64) {
	if m.meter.Read(bytes); bytes >= 100_000 {
		m.cancel()
	}
}

func (s sized) checkCancellation(t *testing.T) {
	if !s.is("giant") {
		return
	}
	table, column := s.open(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := table.Take(lance.WithMeter(ctx, &cancellingMeter{cancel: cancel}), lance.Offsets(2500), column)
	wantError(t, err, context.Canceled)
}

func TestDescriptorsOfLongListsLeaveMostSmallValuesUnread(t *testing.T) {
	testtables.Long(t)
	const rows, frames, frameSize = 100, 1000, 2000
	lists := array.NewListBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	lists.Append(true)
	for range frames {
		lists.ValueBuilder().(*array.BinaryBuilder).Append(make([]byte, frameSize))
	}
	row := lists.NewArray()
	schema := arrow.NewSchema([]arrow.Field{{Name: "frames", Type: row.DataType()}}, nil)
	batches := slices.Repeat([]arrow.RecordBatch{array.NewRecordBatch(schema, []arrow.Array{row}, 1)}, rows)
	writer := lance.NewWriter(newReader(t, lance.Options{}))
	table := must(writer.Create(t.Context(), t.TempDir()+"/t.lance", must(array.NewRecordReader(schema, batches))(t), lance.CreateOptions{}))(t)

	offsets := make([]uint64, rows)
	for i := range offsets {
		offsets[i] = uint64(i)
	}
	ctx, meter := testtables.Metered(t)
	taken := must(table.Take(ctx, lance.Offsets(offsets...), table.Columns()[0].AsBlob()))(t)
	last := blobsOfRow(t, table, taken.Column(0), rows-1)
	if read := meter.Usage().ReadBytes; read > rows*frames*frameSize/3 || len(last) != frames || last[frames-1].Size != frameSize {
		t.Errorf("it read %d bytes, and the last row has %d values", read, len(last))
	}
}

func TestAsBlobKeepsAColumnsIdentity(t *testing.T) {
	table := open(t, "png_binary")
	for _, column := range append(table.Columns(), lance.RowID) {
		described := column.AsBlob()
		if again := column.AsBlob(); again != described || described.AsBlob() != described || described.Path != column.Path {
			t.Errorf("%s is not the same column each time", column.Path)
		}
		isBytes := arrow.IsBaseBinary(column.Type.ID())
		if isBytes != (described != column) || isBytes != (described.Extension == lance.ExtensionBlob) {
			t.Errorf("%s of type %s becomes %s", column.Path, column.Type, described.Type)
		}
	}
}

func TestAPlainMeterIsToldOnlyOfResults(t *testing.T) {
	table := open(t, "png_binary")
	ctx, m := metered(t)
	m.refuse = errors.New("no room")
	for _, err := range table.Scan(ctx, lance.ScanOptions{Columns: table.Columns()}) {
		must(0, err)(t)
	}
	_, err := table.Take(ctx, lance.Offsets(0), table.Columns()...)
	wantError(t, err, m.refuse)
}
