package manifest_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

func FuzzManifest(f *testing.F) {
	files, _ := filepath.Glob("../../../testdata/corpus/*/*.lance/_versions/*[14].manifest")
	if len(files) == 0 {
		f.Fatal("there are no seeds")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := manifest.Parse(data)
		if err == nil {
			_, _, schemaErr := m.Schema(t.Context(), data)
			_, indexErr := m.Indices()
			err = errors.Join(m.CheckReadable(), schemaErr, indexErr)
		}
		if err != nil && !errors.Is(err, fault.ErrCorrupt) && !errors.Is(err, fault.ErrUnsupported) {
			t.Fatalf("an error of no kind: %v", err)
		}
		if err == nil && m.RowCount() < -1 {
			t.Fatalf("%d rows", m.RowCount())
		}
	})
}

func TestUnknownReaderFlagIsRefusedByName(t *testing.T) {
	for flags, name := range map[uint64]string{1 << 6: "data overlay files", 1<<40 | 1: "bit 40"} {
		m := manifest.Manifest{Manifest: &pb.Manifest{ReaderFlags: flags}}
		if err := m.CheckReadable(); !errors.Is(err, fault.ErrUnsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("flags %#x gave %v", flags, err)
		}
	}
}
