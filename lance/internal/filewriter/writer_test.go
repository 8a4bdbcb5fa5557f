package filewriter_test

import (
	"bytes"
	"context"
	"errors"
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
	"github.com/lanceql/lanceql/lance/internal/filewriter"
)

func wantError(t *testing.T, err, kind error, part string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one that is %v and says %q", err, kind, part)
	}
}

func schemaOf(t testing.TB, format string, fields ...arrow.Field) *filewriter.Schema {
	version := must(filewriter.ParseVersion(format))(t)
	return must(filewriter.NewSchema(must(filewriter.Fields(fields, 0, version))(t), version))(t)
}

func column(dataType arrow.DataType, metadata ...string) arrow.Field {
	field := arrow.Field{Name: "c", Type: dataType, Nullable: true}
	if len(metadata) > 0 {
		field.Metadata = arrow.NewMetadata(metadata[:1], metadata[1:])
	}
	return field
}

func batchOf(values arrow.Array) arrow.RecordBatch {
	return array.NewRecordBatch(arrow.NewSchema([]arrow.Field{column(values.DataType())}, nil), []arrow.Array{values}, int64(values.Len()))
}

var text, number = arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32

func TestFieldsThatAreRefused(t *testing.T) {
	deep := number
	for range 40 {
		deep = arrow.ListOf(deep)
	}
	for _, c := range []struct {
		format string
		field  arrow.Field
		kind   error
		part   string
	}{
		{"2.2", column(arrow.MapOf(text, number)), lance.ErrUnsupported, `column "c": the type map<`},
		{"2.2", column(arrow.ListOf(&arrow.DictionaryType{IndexType: number, ValueType: text})), lance.ErrUnsupported, `"c.item": the type dictionary`},
		{"2.2", column(arrow.Null), lance.ErrUnsupported, "the type null"},
		{"2.2", column(arrow.BinaryTypes.StringView), lance.ErrUnsupported, "string_view"},
		{"2.2", column(text, "ARROW:extension:name", "arrow.json"), lance.ErrUnsupported, "JSON"},
		{"2.2", column(arrow.StructOf()), lance.ErrUnsupported, `the type "struct"`},
		{"2.2", column(arrow.StructOf(column(number)), "packed", "true"), lance.ErrUnsupported, "packed struct"},
		{"2.2", column(arrow.FixedSizeListOf(2, text)), lance.ErrUnsupported, "fixed_size_list"},
		{"2.2", column(arrow.FixedSizeListOf(2, arrow.FixedWidthTypes.Boolean)), lance.ErrUnsupported, "fixed_size_list:bool:2"},
		{"2.2", column(&arrow.FixedSizeBinaryType{}), lance.ErrUnsupported, "fixed_size_binary:0"},
		{"2.2", column(&arrow.Decimal128Type{Precision: 39}), lance.ErrUnsupported, "decimal:128:39:0"},
		{"2.2", column(deep), lance.ErrUnsupported, "32 deep"},
		{"2.1", blobField("c", "2.2"), lance.ErrUnsupported, "Blob v2 needs file format 2.2"},
		{"2.2", blobField("c", "2.1"), lance.ErrUnsupported, "use Blob v2"},
		{"2.2", column(arrow.ListOfField(blobField("item", "2.2"))), lance.ErrUnsupported, "inside a list"},
		{"2.1", column(text, "lance-encoding:blob", "true"), lance.ErrUnsupported, "needs the type large_binary"},
		{"2.2", column(number, "ARROW:extension:name", "lance.blob.v2"), lance.ErrInvalid, "must be struct<"},
		{"2.2", blobField("c", "2.2", "lance-encoding:blob-dedicated-size-threshold", "0"), lance.ErrInvalid, "whole number from 1"},
		{"2.2", column(number, "key", "\xff"), lance.ErrInvalid, "not UTF-8"},
		{"2.2", column(arrow.StructOf(column(number), column(text))), lance.ErrInvalid, `"c.c": the name is used twice`},
		{"2.2", arrow.Field{Name: "_rowid", Type: number}, lance.ErrInvalid, "keeps that name"},
		{"2.2", arrow.Field{Name: "a.b", Type: number}, lance.ErrInvalid, "dot"},
		{"2.2", arrow.Field{Type: number}, lance.ErrInvalid, "not empty"},
	} {
		_, err := filewriter.Fields([]arrow.Field{c.field}, 0, must(filewriter.ParseVersion(c.format))(t))
		wantError(t, err, c.kind, c.part)
	}
	_, err := filewriter.ParseVersion("0.1")
	wantError(t, err, lance.ErrUnsupported, `"0.1"`)
}

func TestARefusedBatchLeavesTheFileAsItWas(t *testing.T) {
	strings := func(data string, offsets ...int32) arrow.Array {
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes([]byte(data))}
		return array.MakeFromData(array.NewData(text, len(offsets)-1, buffers, nil, 0, 0))
	}
	pair := arrow.StructOf(arrow.Field{Name: "a", Type: number}, arrow.Field{Name: "b", Type: text, Nullable: true})
	longBitmap := array.NewData(number, 9, []*memory.Buffer{memory.NewBufferBytes([]byte{1}), memory.NewBufferBytes(make([]byte, 36))}, nil, 1, 0)
	for _, c := range []struct {
		format string
		field  arrow.Field
		bad    arrow.Array
		part   string
	}{
		{"2.2", column(number), fromJSON(t, text, `["1"]`), "its type is int32, and the data has utf8"},
		{"2.2", column(pair), fromJSON(t, arrow.StructOf(pair.Field(0)), `[{"a": 1}]`), `"c.b": the data lacks it`},
		{"2.2", column(arrow.StructOf(pair.Field(0))), fromJSON(t, pair, `[{"a": 1}]`), `"c.b": it is in the data`},
		{"2.2", column(pair), fromJSON(t, arrow.StructOf(pair.Field(1), arrow.Field{Name: "a", Type: number, Nullable: true}), `[null, {"a": null}]`), `"c.a", row 1: it is null`},
		{"2.0", column(pair), fromJSON(t, pair, `[{"a": 1}, null]`), "row 1: file format 2.0 cannot store a null struct"},
		{"2.1", column(text), strings("ok\xff", 0, 2, 3), "row 1: the string is not UTF-8"},
		{"2.1", column(text), strings("abc", 0, 2, 1, 3), "malformed"},
		{"2.1", column(number), array.MakeFromData(longBitmap), "malformed"},
		{"2.2", blobField("c", "2.2"), fromJSON(t, blobV2Type, `[{"data": "AA=="}, {"uri": "a.png"}]`), "row 1: a blob must be given as bytes"},
	} {
		var got, want bytes.Buffer
		schema := schemaOf(t, c.format, c.field)
		w := filewriter.NewWriter(t.Context(), &got, schema, filewriter.Options{})
		wantError(t, w.Write(batchOf(c.bad)), lance.ErrInvalid, c.part)
		must(w.Close())(t)
		must(filewriter.NewWriter(t.Context(), &want, schema, filewriter.Options{}).Close())(t)
		if !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("%s: some of the batch was written", c.part)
		}
	}
}

func TestARowOfBooleansThatFitsNoLayoutIsRefused(t *testing.T) {
	values := fromJSON(t, arrow.ListOf(arrow.ListOf(arrow.FixedWidthTypes.Boolean)), "[[], [[true], "+strings.Repeat("[], ", 9000)+"[false]]]")
	w := filewriter.NewWriter(t.Context(), io.Discard, schemaOf(t, "2.1", column(values.DataType())), filewriter.Options{})
	check(t, w.Write(batchOf(values)))
	_, err := w.Close()
	wantError(t, err, lance.ErrUnsupported, "row 1 has thousands of null or empty lists")
}

// sideFile counts its bytes.
type sideFile struct{ size, closes int }

func (f *sideFile) Write(data []byte) (int, error) { f.size += len(data); return len(data), nil }
func (f *sideFile) Close() error                   { f.closes++; return nil }

func countingSides(files *[]*sideFile) *filewriter.SideFiles {
	return filewriter.NewSideFiles(func(context.Context) (uint32, io.WriteCloser, error) {
		*files = append(*files, &sideFile{})
		return uint32(len(*files)), (*files)[len(*files)-1], nil
	})
}

func TestSpillWritesEachPayloadOnce(t *testing.T) {
	batch := blobBatch("2.2", 64<<10, 64<<10+1, -1, 4<<20, 4<<20+1, 0, 1<<20)
	schema := schemaOf(t, "2.2", idField, blobField("blob", "2.2", "lance-encoding:blob-pack-file-size-threshold", "5000000"))
	var files, directFiles []*sideFile
	sides := countingSides(&files)
	spilled := must(schema.Spill(t.Context(), batch, sides))(t)
	check(t, sides.Close())
	if !slices.EqualFunc(files, []int{64<<10 + 1 + 4<<20, 4<<20 + 1, 1 << 20}, func(f *sideFile, size int) bool { return *f == sideFile{size, 1} }) {
		t.Errorf("the side files are %v", files)
	}
	if kept := len(spilled.Column(1).(*array.Struct).Field(0).(*array.LargeBinary).ValueBytes()); kept != 64<<10 {
		t.Errorf("the spilled batch holds %d bytes of payloads", kept)
	}

	var later, direct bytes.Buffer
	w := filewriter.NewWriter(t.Context(), &later, schema, filewriter.Options{})
	wantError(t, w.Write(spilled), lance.ErrInvalid, "its type is")
	check(t, w.WriteSpilled(spilled))
	must(w.Close())(t)
	w = filewriter.NewWriter(t.Context(), &direct, schema, filewriter.Options{Sides: countingSides(&directFiles)})
	check(t, w.Write(batch))
	must(w.Close())(t)
	if !bytes.Equal(later.Bytes(), direct.Bytes()) {
		t.Error("the file from descriptors differs from the file from payloads")
	}
}

// fullDisk takes so many bytes.
type fullDisk struct{ room int }

var errFull = errors.New("no space left")

func (d *fullDisk) Write(data []byte) (int, error) {
	if d.room -= len(data); d.room < 0 {
		return 0, errFull
	}
	return len(data), nil
}

func TestAFailureIsNeverTakenForAFile(t *testing.T) {
	for _, format := range formats {
		batch := blobBatch(format, slices.Repeat([]int{60_000}, 12)...)
		schema := schemaOf(t, format, batch.Schema().Fields()...)
		write := func(ctx context.Context, to io.Writer, meter *testtables.Meter) error {
			w := filewriter.NewWriter(ctx, to, schema, filewriter.Options{Meter: meter})
			_ = w.Write(batch) // Close must report it again.
			_, err := w.Close()
			if held := meter.Usage().Held; held != 0 {
				t.Errorf("%d bytes stay reserved", held)
			}
			return err
		}
		ctx, meter := testtables.Metered(t)
		var whole bytes.Buffer
		check(t, write(ctx, &whole, meter))
		for _, room := range []int{0, whole.Len() / 2, whole.Len() - 1} {
			wantError(t, write(ctx, &fullDisk{room}, meter), errFull, "")
		}
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		wantError(t, write(cancelled, io.Discard, meter), context.Canceled, "")
		for _, allowed := range []int64{0, 1} {
			_, meter = testtables.Metered(t)
			meter.Refuse = func(before testtables.Usage, _ int64) error {
				if before.Reservations >= allowed {
					return errFull
				}
				return nil
			}
			wantError(t, write(ctx, io.Discard, meter), errFull, "")
		}
	}
}

// plainBatch has common columns, at about 700 bytes a row.
func plainBatch(rows int) arrow.RecordBatch {
	g := generator{Rand: rand.New(rand.NewPCG(3, 4))}
	vector, list := arrow.FixedSizeListOf(128, arrow.PrimitiveTypes.Float32), arrow.ListOf(number)
	flat := func(dataType arrow.DataType, n int) arrow.ArrayData {
		return array.NewData(dataType, n, []*memory.Buffer{nil, memory.NewBufferBytes(g.bytes(4 * n))}, nil, 0, 0)
	}
	textOffsets, textBytes := g.offsets(4, rows, 200, 0)
	listOffsets, items := g.offsets(4, rows, 30, 0)
	fields, columns := []arrow.Field{idField}, []arrow.Array{sequence(0, rows)}
	for _, data := range []arrow.ArrayData{
		array.NewData(text, rows, []*memory.Buffer{nil, textOffsets, memory.NewBufferBytes(g.bytes(textBytes))}, nil, 0, 0),
		array.NewData(vector, rows, []*memory.Buffer{nil}, []arrow.ArrayData{flat(vector.Elem(), 128*rows)}, 0, 0),
		array.NewData(list, rows, []*memory.Buffer{nil, listOffsets}, []arrow.ArrayData{flat(number, items)}, 0, 0),
	} {
		fields, columns = append(fields, arrow.Field{Name: data.DataType().Name(), Type: data.DataType()}), append(columns, array.MakeFromData(data))
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(rows))
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	for _, format := range formats {
		for name, c := range map[string]struct {
			batch            arrow.RecordBatch
			times            int
			peak, allocation int64
		}{
			"150 MB of rows":  {plainBatch(10_000), 22, 32 << 20, 64 << 20},
			"blobs of 20 MiB": {blobBatch(format, 20<<20, 3<<20), 10, 1 << 20, 1 << 20},
		} {
			var files []*sideFile
			var before, after runtime.MemStats
			ctx, meter := testtables.Metered(t)
			runtime.ReadMemStats(&before)
			w := filewriter.NewWriter(ctx, io.Discard, schemaOf(t, format, c.batch.Schema().Fields()...), filewriter.Options{Meter: meter, Sides: countingSides(&files)})
			for range c.times {
				check(t, w.Write(c.batch))
			}
			must(w.Close())(t)
			runtime.ReadMemStats(&after)
			peak, allocated := meter.Usage().Peak, int64(after.TotalAlloc-before.TotalAlloc)
			if t.Logf("%s, %s: %d bytes reserved, %d allocated", format, name, peak, allocated); peak > c.peak || allocated > c.allocation || allocated > 4*peak {
				t.Errorf("%s, %s: want at most %d reserved, and %d or four times the reservation allocated", format, name, c.peak, c.allocation)
			}
		}
	}
}

func TestATakeReadsNoWholePage(t *testing.T) {
	batch := plainBatch(30_000)
	for _, format := range formats {
		table := testtables.OpenAt(t, create(t, filepath.Join(t.TempDir(), "t.lance"), format, batch).location)
		ctx, meter := testtables.Metered(t)
		must(table.Take(ctx, lance.Offsets(17_000), table.Columns()...))(t)
		if read := meter.Usage().ReadBytes; read > 48<<10 {
			t.Errorf("%s: one row took %d bytes", format, read)
		} else {
			t.Logf("%s: one row took %d bytes", format, read)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	batch := plainBatch(10_000)
	for _, format := range formats {
		b.Run(format, func(b *testing.B) {
			w := filewriter.NewWriter(b.Context(), io.Discard, schemaOf(b, format, batch.Schema().Fields()...), filewriter.Options{})
			for b.Loop() {
				check(b, w.Write(batch))
			}
			b.SetBytes(int64(must(w.Close())(b).GetSize()) / int64(b.N))
		})
	}
}
