package datafile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
)

func openStandalone(t *testing.T, pattern string) *Standalone {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(testdata, pattern))
	if len(found) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	data, err := os.ReadFile(found[0])
	if err != nil {
		t.Fatal(err)
	}
	file, err := OpenStandalone(t.Context(), store.InMemory(data, cache.New(1<<20)), 1<<20)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return file
}

func TestABTreeIsReadWithoutAManifest(t *testing.T) {
	file := openStandalone(t, "tables/indexed.lance/_indices/*/page_data.lance")
	values, err := file.Read(t.Context(), file.Field("values"), []builder.Span{{Start: 2, End: 4}, {Start: 7, End: 8}}, &builder.Budget{Limit: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	if got := array.MakeFromData(values.Arrow()).String(); got != "[2 3 7]" {
		t.Errorf("the sorted ids are %s", got)
	}
	if size := string(openStandalone(t, "tables/indexed.lance/_indices/*/page_lookup.lance").Metadata["batch_size"]); size != "4096" {
		t.Errorf("the schema's metadata gives pages of %q rows", size)
	}
}

func TestAVectorIndexNamesItsGlobalBuffer(t *testing.T) {
	file := openStandalone(t, "tables/indexed.lance/_indices/*/index.idx")
	if at := string(file.Metadata["lance:ivf"]); at != "1" || file.GlobalBuffers() != 2 {
		t.Fatalf("the partitions are in buffer %q of %d", at, file.GlobalBuffers())
	}
	if partitions, err := file.GlobalBuffer(t.Context(), 1); err != nil || len(partitions) == 0 {
		t.Errorf("got %d bytes, %v", len(partitions), err)
	}
	if _, err := file.GlobalBuffer(t.Context(), 2); !errors.Is(err, fault.ErrCorrupt) {
		t.Errorf("a buffer that it lacks gave %v", err)
	}
}

func TestEveryIndexFileIsReadWhole(t *testing.T) {
	found, _ := filepath.Glob(testdata + "/*/*/_indices/*/*")
	inCorpus, _ := filepath.Glob(testdata + "/corpus/*/*/_indices/*/*")
	formats := map[format]int{}
	for _, name := range append(found, inCorpus...) {
		relative, _ := filepath.Rel(testdata, name)
		file := openStandalone(t, relative)
		formats[file.file.format]++
		for _, field := range file.Fields {
			if _, err := file.Read(t.Context(), field, builder.AddSpan(nil, 0, file.Rows), &builder.Budget{Limit: 1 << 24}); err != nil {
				t.Errorf("%s, field %s: %v", relative, field.Name, err)
			}
		}
	}
	if len(formats) != 3 {
		t.Errorf("the files by format are %v", formats)
	}
}
