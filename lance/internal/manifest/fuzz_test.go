package manifest_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/testing/damage"
)

// FuzzManifest changes any byte of a manifest. FuzzDamagedTable changes what one says.
func FuzzManifest(f *testing.F) {
	for _, table := range damage.Corpus(f, "../../../testdata") {
		if data := table.Files[table.Manifest]; len(data) < 1500 {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		damage.Bounded(t, func() {
			m, err := manifest.Parse(data)
			if damage.Refused(t, err) {
				return
			}
			_, _, schemaErr := m.Schema(t.Context(), data)
			_, indexErr := m.Indices()
			for _, err := range []error{m.CheckReadable(), schemaErr, indexErr} {
				damage.Refused(t, err)
			}
			if m.RowCount() < -1 {
				t.Fatalf("%d rows", m.RowCount())
			}
		})
	})
}

func TestCarriedFieldsAreNotKeys(t *testing.T) {
	index := &pb.Index{FieldIds: []int32{4, 7}, CarriedFieldIds: []int32{7}}
	for flags, keys := range map[uint64]int{1 << 7: 1, 1<<7 | 1<<13: 2} {
		m := manifest.Manifest{Manifest: &pb.Manifest{ReaderFlags: flags}}
		if err := m.CheckReadable(); err != nil || len(m.KeyFields(index)) != keys {
			t.Errorf("flags %#x gave the keys %v, and %v", flags, m.KeyFields(index), err)
		}
	}
}

func TestUnknownReaderFlagIsRefusedByName(t *testing.T) {
	for flags, name := range map[uint64]string{1 << 6: "data overlay files", 1<<40 | 1: "bit 40"} {
		m := manifest.Manifest{Manifest: &pb.Manifest{ReaderFlags: flags}}
		if err := m.CheckReadable(); !errors.Is(err, fault.ErrUnsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("flags %#x gave %v", flags, err)
		}
	}
}
