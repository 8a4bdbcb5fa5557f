package lance_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// placedValue is a value as a table gives it, and its place if it has one.
type placedValue struct {
	column   string
	place    lance.Place
	hasPlace bool
	data     []byte
}

// placedValues reads the blobs and the binary of some rows, at any depth. It passes over what cannot be read.
func placedValues(t *testing.T, table *lance.Table) (found []placedValue) {
	var offsets []uint64
	for offset := int64(0); offset < table.RowCount(); offset += 1 + table.RowCount()/8 {
		offsets = append(offsets, uint64(offset))
	}
	for columns := table.Columns(); len(columns) > 0; columns = slices.Concat(columns[1:], columns[0].Children) {
		c := columns[0]
		if c.Blob == lance.NotBlob && !slices.Contains([]arrow.Type{arrow.BINARY, arrow.LARGE_BINARY, arrow.FIXED_SIZE_BINARY}, c.Type.ID()) {
			continue
		}
		batch, err := table.Take(t.Context(), lance.Offsets(offsets...), lance.RowAddress, c.AsBlob())
		for row := 0; err == nil && row < len(offsets); row++ {
			values, from, to := cell.Elements(batch.Column(1), row)
			for i := from; i < min(to, from+6); i++ {
				if values.IsNull(i) {
					continue
				}
				data, isFixed := cell.Bytes(values, i)
				blob := lance.Blob{Placement: lance.InColumn, Size: int64(len(data))}
				if !isFixed {
					blob = must(table.Blob(values, i))(t)
					read, errs := table.ReadBlobs(t.Context(), []lance.Blob{blob})
					if data = read[0]; errs[0] != nil {
						continue
					}
				}
				place, ok := table.Place(c, batch.Column(0).(*array.Uint64).Value(row), i-from, blob)
				found = append(found, placedValue{c.Path, place, ok, data})
			}
		}
	}
	return found
}

func readPlace(t *testing.T, reader *lance.Reader, location string, place lance.Place) ([]byte, error) {
	found, err := reader.OpenPlace(t.Context(), location, place)
	if err != nil {
		return nil, err
	}
	stream, err := found.OpenBlob(t.Context(), found.Blob)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(stream)
}

func TestEveryPlaceLeadsToItsValue(t *testing.T) {
	var locations []string
	for _, pattern := range []string{"corpus/*/*.lance", "old_faults/*.lance", "tables/*.lance"} {
		locations = append(locations, must(filepath.Glob(testtables.Testdata(t)+"/"+pattern))(t)...)
	}
	seen := map[any]int{}
	for _, location := range locations {
		table, err := newReader(t, lance.Options{Allow: allowAll}).Open(t.Context(), location, lance.At{})
		if err != nil {
			continue
		}
		values, replica := placedValues(t, table), newReader(t, lance.Options{Allow: allowAll})
		for _, v := range values {
			if !v.hasPlace {
				if !strings.Contains(location, "wrong-row-count-after-append") { // whose manifest repeats its fields
					t.Errorf("%s: a value of %s has no place", location, v.column)
				}
				continue
			}
			seen[v.place.Placement]++
			if v.place.InBase {
				seen["base"]++
			}
			if v.place.Cell.Field.IsMember {
				seen["packed struct"]++
			}
			if data, err := readPlace(t, replica, location, v.place); err != nil || !bytes.Equal(data, v.data) {
				t.Errorf("%s, %s: %+v gave %.20q (%v), want %.20q", location, v.column, v.place, data, err, v.data)
				break
			}
			if strings.HasPrefix(v.place.File, "/") || strings.Contains(v.place.File, "..") {
				t.Errorf("%s: the place names %s", location, v.place.File)
			}
		}
		// Whether a value was read with its descriptor must not show in its place.
		restore := threshold.Shrink()
		again := placedValues(t, must(newReader(t, lance.Options{Allow: allowAll}).Open(t.Context(), location, lance.At{}))(t))
		restore()
		if !slices.EqualFunc(values, again, func(a, b placedValue) bool { return a.place == b.place }) {
			t.Errorf("%s has other places under other thresholds", location)
		}
	}
	for _, kind := range []any{lance.InDataFile, lance.Packed, lance.Dedicated, lance.Managed, lance.External, lance.InColumn, "base", "packed struct"} {
		if seen[kind] == 0 {
			t.Errorf("no value was of the kind %v", kind)
		}
	}
}

func TestPlaceOfAMissingFileIsGone(t *testing.T) {
	for _, name := range []string{"blobs_v2", "blobs_legacy_20", "png_binary"} {
		location := testtables.Copy(t, name) + "/" + name + ".lance"
		values := placedValues(t, must(newReader(t, lance.Options{}).Open(t.Context(), location, lance.At{}))(t))
		must(true, os.RemoveAll(location+"/data"))(t)
		for _, v := range values {
			if len(v.data) > 0 {
				_, err := readPlace(t, newReader(t, lance.Options{}), location, v.place)
				wantError(t, err, lance.ErrGone)
			}
		}
	}
}
