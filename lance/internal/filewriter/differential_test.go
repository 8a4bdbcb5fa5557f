package filewriter_test

import (
	"bytes"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

var (
	firstSeed = flag.Int("first", 0, "the first seed")
	seedCount = flag.Int("seeds", 12, "the number of random tables")
	rowScale  = flag.Int("rows", 1, "multiplies the rows of a random table")
	cellScale = flag.Int("cells", 1, "multiplies the size of its large values")
	older     = flag.String("older", "", "Pythons with older releases of pylance, separated by commas, that must read the tables too")
)

var formats = []string{"2.0", "2.1", "2.2"}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newWriter(t testing.TB) *lance.Writer {
	reader := lance.NewReader(lance.Options{})
	t.Cleanup(func() { _ = reader.Close() })
	return lance.NewWriter(reader)
}

func readerOf(t testing.TB, batches ...arrow.RecordBatch) array.RecordReader {
	return must(array.NewRecordReader(batches[0].Schema(), batches))(t)
}

// written is a table of ours, and the batches that it must hold. Row i has the id i.
type written struct {
	location string
	batches  []arrow.RecordBatch
}

func create(t *testing.T, location, format string, batches ...arrow.RecordBatch) written {
	must(newWriter(t).Create(t.Context(), location, readerOf(t, batches...), lance.CreateOptions{FormatVersion: format}))(t)
	return written{location, batches}
}

// writeRandom creates a table without its last column, appends to it, and then backfills that column.
func writeRandom(t *testing.T, folder string, seed int) written {
	g := generator{rand.New(rand.NewPCG(uint64(seed), 19)), formats[seed%3], *cellScale}
	if seed%2 == 1 {
		defer func(size int64) { threshold.WrittenPage = size }(threshold.WrittenPage)
		threshold.WrittenPage = pick[int64](g, 500, 20_000)
	}
	fields := []arrow.Field{idField}
	for i := range 7 {
		fields = append(fields, g.field(fmt.Sprint("c", i), 0, false))
	}
	last := len(fields)
	result := arrow.StructOf(blobField("payload", g.format), arrow.Field{Name: "error", Type: arrow.BinaryTypes.String, Nullable: true})
	fields = append(fields, pick(g, blobField("filled", g.format), arrow.Field{Name: "filled", Type: result, Nullable: true}))
	whole, first := arrow.NewSchema(fields, nil), arrow.NewSchema(fields[:last], nil)

	w, rows := written{location: filepath.Join(folder, fmt.Sprintf("%s-seed%d.lance", g.format, seed))}, 0
	var parts []arrow.RecordBatch
	for _, count := range []int{pick(g, 0, 1, 9), 0, pick(g, 100, 700, 4500) * *rowScale, g.IntN(70), 1 + g.IntN(300)} {
		batch := g.batch(whole, rows, count)
		w.batches, rows = append(w.batches, batch), rows+count
		parts = append(parts, array.NewRecordBatch(first, batch.Columns()[:last], int64(count)))
	}
	ctx, meter := testtables.Metered(t)
	writer, options := newWriter(t), lance.CreateOptions{FormatVersion: g.format, StableRowIDs: g.IntN(2) == 0}
	table := must(writer.Create(ctx, w.location, readerOf(t, parts[:4]...), options))(t)
	table = must(writer.Append(ctx, table, readerOf(t, parts[4])))(t)
	table = must(writer.AddColumns(ctx, table, fields[last]))(t)
	for fragment, batches := range [][]arrow.RecordBatch{w.batches[:4], w.batches[4:]} {
		replacement, next := must(writer.Replace(table, "filled", uint64(fragment)))(t), uint32(0)
		for _, batch := range batches {
			positions := make([]uint32, batch.NumRows())
			for i := range positions {
				positions[i], next = next, next+1
			}
			if len(positions) > 0 {
				check(t, replacement.Stage(ctx, positions, batch.Column(last)))
			}
		}
		table = must(replacement.Commit(ctx))(t)
	}
	if held := meter.Usage().Held; held != 0 {
		t.Errorf("%d bytes stay reserved", held)
	}
	return w
}

// describe appends a text that is equal for equal cells. Without a table, the array is one that was given to the writer.
func describe(t *testing.T, out *bytes.Buffer, table *lance.Table, field arrow.Field, values arrow.Array, i int) {
	raw := func(data []byte) { fmt.Fprintf(out, "%d:%x ", len(data), crc32.ChecksumIEEE(data)) }
	if values.IsNull(i) {
		out.WriteString("null ")
		return
	}
	if isBlob(field) && table != nil {
		stream := must(table.OpenBlob(t.Context(), must(table.Blob(values, i))(t)))(t)
		defer stream.Close()
		raw(must(io.ReadAll(stream))(t))
		return
	}
	switch values := values.(type) {
	case *array.Struct:
		if isBlob(field) {
			describe(t, out, nil, blobV2Type.Field(0), values.Field(0), i)
			return
		}
		out.WriteString("{ ")
		for at, child := range field.Type.(*arrow.StructType).Fields() {
			describe(t, out, table, child, values.Field(at), i)
		}
		out.WriteString("} ")
	case array.ListLike:
		out.WriteString("[ ")
		for item, end := values.ValueOffsets(i); item < end; item++ {
			describe(t, out, table, field.Type.(arrow.ListLikeType).ElemField(), values.ListValues(), int(item))
		}
		out.WriteString("] ")
	case interface{ Value(int) []byte }:
		raw(values.Value(i))
	case interface{ Value(int) string }:
		raw([]byte(values.Value(i)))
	case *array.Boolean:
		fmt.Fprint(out, values.Value(i), " ")
	default:
		width := values.DataType().(arrow.FixedWidthDataType).Bytes()
		raw(values.Data().Buffers()[1].Bytes()[(values.Data().Offset()+i)*width:][:width])
	}
}

// compare holds a scan and a take to the batches. The table has each row copies times, with ids that go on counting.
func (w written) compare(t *testing.T, copies int) {
	t.Helper()
	type source struct {
		batch arrow.RecordBatch
		row   int
	}
	var sources []source
	for _, batch := range w.batches {
		for row := range int(batch.NumRows()) {
			sources = append(sources, source{batch, row})
		}
	}
	table, fields := testtables.OpenAt(t, w.location), w.batches[0].Schema().Fields()
	var names []string
	for _, field := range fields {
		names = append(names, field.Name)
	}
	columns := must(table.Select(names...))(t)
	var got, want bytes.Buffer
	compareRows := func(batch arrow.RecordBatch) []int64 {
		ids := batch.Column(0).(*array.Int64).Int64Values()
		for row, id := range ids {
			from := sources[int(id)%len(sources)]
			for c := 1; c < len(fields); c++ {
				got.Reset()
				want.Reset()
				describe(t, &got, table, fields[c], batch.Column(c), row)
				describe(t, &want, nil, fields[c], from.batch.Column(c), from.row)
				if !bytes.Equal(got.Bytes(), want.Bytes()) {
					t.Fatalf("%s, id %d, %s:\n got %.300s\nwant %.300s", filepath.Base(w.location), id, fields[c], &got, &want)
				}
			}
		}
		return ids
	}
	var ids []int64
	for batch, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: columns}) {
		check(t, err)
		ids = append(ids, compareRows(batch)...)
	}
	if !slices.Equal(slices.Sorted(slices.Values(ids)), sequence(0, copies*len(sources)).(*array.Int64).Int64Values()) {
		t.Fatalf("%s has %d rows, and not each of %d ids once", w.location, len(ids), copies*len(sources))
	}
	var offsets []uint64
	var wanted []int64
	for offset := len(ids) - 1; offset >= 0; offset -= 1 + len(ids)/37 {
		offsets, wanted = append(offsets, uint64(offset)), append(wanted, ids[offset])
	}
	if taken := compareRows(must(table.Take(t.Context(), lance.Offsets(offsets...), columns...))(t)); !slices.Equal(taken, wanted) {
		t.Fatalf("took the ids %v, want %v", taken, wanted)
	}
}

// largeCells has a string that is larger than a page, a list of many chunks, and vectors of bfloat16.
func largeCells(t *testing.T) arrow.RecordBatch {
	words := array.NewStringBuilder(memory.DefaultAllocator)
	words.AppendValues([]string{"", strings.Repeat("żółć ", *cellScale<<20), "after"}, nil)
	half := arrow.Field{
		Name: "item", Type: &arrow.FixedSizeBinaryType{ByteWidth: 2}, Nullable: true,
		Metadata: arrow.NewMetadata([]string{"ARROW:extension:metadata", "ARROW:extension:name"}, []string{"", "lance.bfloat16"}),
	}
	fields, columns := []arrow.Field{idField}, []arrow.Array{sequence(0, 3)}
	for i, values := range []arrow.Array{
		words.NewArray(),
		fromJSON(t, arrow.ListOf(arrow.FixedWidthTypes.Boolean), "[[], ["+strings.Repeat("true, false, null, ", 25_000**cellScale)+"true], [false]]"),
		fromJSON(t, arrow.FixedSizeListOfField(2, half), `[["gD8=", "AEA="], null, ["AAA=", "gD8="]]`),
	} {
		fields, columns = append(fields, arrow.Field{Name: fmt.Sprint("c", i), Type: values.DataType(), Nullable: true}), append(columns, values)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, 3)
}

// writeEdges writes what a random table seldom has: runs of empty lists that overfill a chunk, large
// cells, and blobs on both sides of Lance's own thresholds.
func writeEdges(t *testing.T, folder, format string) []written {
	const rows = 20_000
	fields, columns := []arrow.Field{idField}, []arrow.Array{sequence(0, rows)}
	for i, item := range []struct {
		dataType arrow.DataType
		list     string
	}{
		{arrow.FixedWidthTypes.Boolean, "[true, null, false]"}, {arrow.PrimitiveTypes.Int16, "[1, 2, 3]"},
		{arrow.BinaryTypes.String, `["", "żółć", null]`}, {arrow.ListOf(arrow.FixedWidthTypes.Boolean), "[[], [true], null]"},
	} {
		lists := slices.Repeat([]string{"[]", "null"}, rows/2)
		lists[3], lists[4], lists[15_000], lists[16_000] = item.list, item.list, item.list, item.list
		field := arrow.Field{Name: fmt.Sprint("c", i), Type: arrow.ListOf(item.dataType), Nullable: true}
		fields, columns = append(fields, field), append(columns, fromJSON(t, field.Type, "["+strings.Join(lists, ",")+"]"))
	}
	return []written{
		create(t, filepath.Join(folder, format+"-large.lance"), format, largeCells(t)),
		create(t, filepath.Join(folder, format+"-sparse.lance"), format, array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, rows)),
		create(t, filepath.Join(folder, format+"-sizes.lance"), format, blobBatch(format, 0, -1, 64<<10, 64<<10+1, 0, 4<<20, 4<<20+1, 1)),
	}
}

func writeAll(t *testing.T) (tables []written) {
	folder := t.TempDir()
	for seed := range *seedCount {
		tables = append(tables, writeRandom(t, folder, *firstSeed+seed))
	}
	for _, format := range formats {
		tables = append(tables, writeEdges(t, folder, format)...)
	}
	return tables
}

func TestRoundTrip(t *testing.T) {
	for _, w := range writeAll(t) {
		w.compare(t, 1)
	}
}

// testdata/agree.py says what pylance does with each table.
func TestPylanceAgrees(t *testing.T) {
	testtables.Interpreter(t)
	tables, script := writeAll(t), filepath.Join("testdata", "agree.py")
	var locations []string
	for _, w := range tables {
		file := must(os.Create(w.location + ".arrows"))(t)
		stream := ipc.NewWriter(file, ipc.WithSchema(w.batches[0].Schema()))
		for _, batch := range w.batches {
			check(t, stream.Write(batch))
		}
		check(t, stream.Close())
		check(t, file.Close())
		locations = append(locations, w.location)
	}
	for python := range strings.FieldsFuncSeq(*older, func(r rune) bool { return r == ',' }) {
		output, err := exec.CommandContext(t.Context(), python, append([]string{script, "read"}, locations...)...).CombinedOutput()
		if t.Logf("%s: %s", python, output); err != nil {
			t.Error(err)
		}
	}
	t.Log(testtables.Python(t, script, append([]string{"change"}, locations...)...))
	for _, w := range tables {
		w.compare(t, 2)
	}
}
