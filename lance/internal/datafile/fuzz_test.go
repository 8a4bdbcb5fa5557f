package datafile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
	"github.com/lanceql/lanceql/lance/internal/vector"
)

const fuzzLimit = 4 << 20

func smallFiles(f *testing.F) (files [][]byte) {
	names, _ := filepath.Glob("../../../testdata/corpus/*/*.lance/data/*.lance")
	for _, name := range names {
		if data, err := os.ReadFile(name); err == nil && len(data) < 12<<10 {
			files = append(files, data)
		}
	}
	if len(files) == 0 {
		f.Fatal("there are no seeds")
	}
	return files
}

func failed(t *testing.T, err error) bool {
	classified := errors.Is(err, fault.ErrCorrupt) || errors.Is(err, fault.ErrUnsupported) || errors.Is(err, fault.ErrTooLarge)
	if err != nil && (!classified || errors.Is(err, fault.ErrPanic)) {
		t.Fatal(err)
	}
	return err != nil
}

// FuzzFooter changes the end of a file, where the footer and the tables that it points to are.
func FuzzFooter(f *testing.F) {
	const tail = 160
	files := smallFiles(f)
	for i, data := range files {
		f.Add(uint16(i), data[max(0, len(data)-tail):])
	}
	shared := cache.New(1 << 20)
	f.Fuzz(func(t *testing.T, which uint16, end []byte) {
		data := files[int(which)%len(files)]
		readEverything(t, bytes.Join([][]byte{data[:max(0, len(data)-tail)], end}, nil), shared)
	})
}

// FuzzPages changes any part of a file, and decodes it by the schema that it then claims to have.
func FuzzPages(f *testing.F) {
	for _, data := range smallFiles(f) {
		f.Add(data)
	}
	shared := cache.New(1 << 20)
	f.Fuzz(func(t *testing.T, data []byte) { readEverything(t, data, shared) })
}

func readEverything(t *testing.T, data []byte, shared *cache.Cache) {
	file, err := Open(t.Context(), store.InMemory(data, shared))
	if failed(t, err) || file.format == formatBatches { // which has its schema in the manifest
		return
	}
	described, err := file.describe(t.Context())
	if failed(t, err) || described.rows <= 0 || described.rows > 1<<32 {
		return
	}
	contents := &Contents{Rows: described.rows, MaxBytes: fuzzLimit}
	var number func(*schema.Field)
	number = func(field *schema.Field) {
		packed := field.Kind == schema.Struct && (field.Declared.Metadata.FindKey("packed") >= 0 || field.Declared.Metadata.FindKey("lance-encoding:packed") >= 0)
		if field.IsLeaf() || packed || file.format == formatArrays {
			contents.FieldIDs, contents.Columns = append(contents.FieldIDs, field.ID), append(contents.Columns, int32(len(contents.Columns)))
		}
		for i := 0; i < len(field.Children) && !field.IsLeaf() && !packed; i++ {
			number(field.Children[i])
		}
	}
	for _, field := range described.fields {
		number(field)
	}
	middle := described.rows / 2
	for _, field := range described.fields {
		for _, rows := range [][]vector.Span{
			{{Start: 0, End: min(described.rows, 5000)}},
			vector.AddSpan(vector.AddSpan(nil, middle/2, min(middle/2+1, middle)), middle, middle+1),
		} {
			out := vector.New(field, &vector.Budget{Limit: fuzzLimit})
			if field.Unsupported != nil || failed(t, file.Read(t.Context(), contents, rows, out)) || failed(t, out.Complete(vector.Count(rows))) {
				continue
			}
			if err := array.Validate(array.MakeFromData(out.Arrow())); err != nil {
				t.Fatal(err)
			}
		}
	}
}
