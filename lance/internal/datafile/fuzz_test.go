package datafile

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
	"github.com/lanceql/lanceql/lance/internal/testing/damage"
)

const testdata = "../../../testdata"

// FuzzFooter changes the end of a file, where the footer and the tables that it points to are.
func FuzzFooter(f *testing.F) {
	const tail = 96
	files := damage.Columns(damage.Corpus(f, testdata))
	files = slices.DeleteFunc(files, func(data []byte) bool { return len(data) > 400 })
	for i, data := range files {
		f.Add(uint8(i), data[len(data)-tail:])
	}
	shared := cache.New(1 << 20)
	f.Fuzz(func(t *testing.T, which uint8, end []byte) {
		data := files[int(which)%len(files)]
		readEverything(t, slices.Concat(data[:len(data)-tail], end), shared)
	})
}

// FuzzPageBytes changes any byte of a file. Its inputs need no corpus, so what the other targets
// find is kept as its seeds.
func FuzzPageBytes(f *testing.F) {
	for _, data := range damage.Columns(damage.Corpus(f, testdata)) {
		if len(data) < 4<<10 {
			f.Add(data)
		}
	}
	shared := cache.New(1 << 20)
	f.Fuzz(func(t *testing.T, data []byte) { readEverything(t, data, shared) })
}

// FuzzPages edits a file's schema, its pages' descriptions and their buffers.
func FuzzPages(f *testing.F) {
	tables := damage.Corpus(f, testdata)
	files, spares, random := damage.Columns(tables), damage.NewSpares(tables), rand.New(rand.NewPCG(1, 2))
	for i := range 3 * len(files) {
		f.Add(uint16(i/3), damage.Seed(random))
	}
	shared := cache.New(1 << 20)
	f.Fuzz(func(t *testing.T, which uint16, edits []byte) {
		for _, data := range spares.Apply(map[string][]byte{"file.lance": files[int(which)%len(files)]}, edits) {
			passed := false
			defer func() {
				if !passed {
					t.Logf("as a seed of FuzzPageBytes:\ngo test fuzz v1\n[]byte(%q)", data)
				}
			}()
			readEverything(t, data, shared)
			passed = true
		}
	})
}

// Were the files not read before they are edited, the targets would test only their first check.
func TestFuzzedFilesAreSoundBeforeTheEdits(t *testing.T) {
	files, read := damage.Columns(damage.Corpus(t, testdata)), 0
	shared := cache.New(1 << 20)
	for _, data := range files {
		if readEverything(t, data, shared) {
			read++
		}
	}
	t.Logf("%d of %d files are read", read, len(files))
	if read < len(files)*9/10 { // the corpus also has columns that pylance wrote wrongly
		t.Fail()
	}
}

// readEverything decodes a file by the schema that it claims to have, and reports whether all went well.
func readEverything(t *testing.T, data []byte, shared *cache.Cache) (sound bool) {
	damage.Bounded(t, func() {
		file, err := OpenStandalone(t.Context(), store.InMemory(data, shared), damage.ReadLimit)
		if damage.Refused(t, err) || file.Rows == 0 || file.Rows >= 1<<32 { // which a table refuses
			return
		}
		rows := file.Rows
		scattered := builder.AddSpan(builder.AddSpan(builder.AddSpan(nil, rows/4, min(rows/4+2, rows/2)), rows/2, min(rows/2+1, rows-1)), rows-1, rows)
		sound = true
		for _, field := range file.Fields {
			for _, spans := range [][]builder.Span{{{End: min(rows, 2500)}}, scattered} {
				for _, asked := range slices.Compact([]*schema.Field{field, field.AsBlob()}) {
					sound = field.Unsupported == nil && readField(t, file.file, &file.contents, asked, spans) && sound
				}
			}
		}
	})
	return sound
}

func readField(t *testing.T, file *File, contents *Contents, field *schema.Field, spans []builder.Span) (sound bool) {
	out := builder.New(field.AsStored(), &builder.Budget{Limit: damage.ReadLimit})
	if last := len(spans) - 1; last >= 0 {
		_, err := file.Measure(t.Context(), contents, out.Field, spans[last], damage.ReadLimit, out.Budget)
		damage.Refused(t, err)
	}
	origin := builder.Origin{Rows: spans, File: func(*schema.Field) uint32 { return 0 }}
	if damage.Refused(t, file.Read(t.Context(), contents, spans, out)) || damage.Refused(t, out.Complete(builder.Count(spans))) ||
		damage.Refused(t, out.DecodeJSON()) || damage.Refused(t, out.Describe(field, origin)) {
		return false
	}
	damage.CheckArray(t, array.MakeFromData(out.Arrow()))
	return true
}
