package export

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/server/blobs"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// contents lists the blobs in an exported array, at any depth, fetching those that are links. Null is nil.
func (s *server) contents(t *testing.T, values arrow.Array) [][]byte {
	t.Helper()
	switch values := values.(type) {
	case *array.LargeBinary:
		blobs := make([][]byte, values.Len())
		for i := range blobs {
			if values.IsValid(i) {
				blobs[i] = append([]byte{}, values.Value(i)...)
			}
		}
		return blobs
	case array.ListLike:
		return s.contents(t, values.ListValues())
	case *array.Struct:
		if arrow.TypeEqual(values.DataType(), blobLinkType) {
			return s.follow(t, values)
		}
		var blobs [][]byte
		for i := range values.NumField() {
			blobs = append(blobs, s.contents(t, values.Field(i))...)
		}
		return blobs
	default:
		return nil
	}
}

func (s *server) follow(t *testing.T, links *array.Struct) [][]byte {
	t.Helper()
	handler := blobs.NewHandler(blobs.Config{Catalog: s.Catalog, Signer: s.Signer})
	blobs := make([][]byte, links.Len())
	for i := range blobs {
		if links.IsNull(i) {
			continue
		}
		response := httptest.NewRecorder()
		url := links.Field(1).(*array.String).Value(i)
		handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		blobs[i] = append([]byte{}, response.Body.Bytes()...)
		if size := links.Field(0).(*array.Int64).Value(i); response.Code != http.StatusOK || size != int64(len(blobs[i])) {
			t.Fatalf("link %d of size %d: status %d and %d bytes", i, size, response.Code, len(blobs[i]))
		}
	}
	return blobs
}

func TestBlobsAreTheirRowsOwn(t *testing.T) {
	reversed := []sort.Order{{Column: "id", Descending: true}}
	for _, l := range []batchLimits{defaultLimits, tinyLimits} {
		s := serve(t, testtables.Dir(t), l)
		for name, column := range map[string]string{"blobs_v2": "blob", "blobs_legacy_20": "blob", "blobs_legacy_21": "blob", "blobs_many": "image"} {
			for _, r := range []query.ExportRequest{{}, {Blobs: query.BlobBytes}, {OrderBy: reversed}, {OrderBy: reversed, Blobs: query.BlobBytes}} {
				r.Columns = []string{"sha256", column}
				record, _ := s.export(t, name, r)
				blobs, digests := s.contents(t, record.Column(1)), record.Column(0).(*array.String)
				if int64(len(blobs)) != s.table(t, name).RowCount() {
					t.Fatalf("%s has %d blobs", name, len(blobs))
				}
				for i, blob := range blobs {
					digest := sha256.Sum256(blob)
					if digests.IsNull(i) != (blob == nil) || blob != nil && hex.EncodeToString(digest[:]) != digests.Value(i) {
						t.Errorf("%s %+v: row %d has the wrong %d bytes", name, r, i, len(blob))
					}
				}
			}
		}
	}
}

func TestBlobsAtAnyDepth(t *testing.T) {
	for _, l := range []batchLimits{defaultLimits, tinyLimits} {
		s := serve(t, testtables.Dir(t), l)
		for column, want := range map[string]string{
			"download":             "208 null null 2000",
			"download.image_bytes": "208 null null 2000",
			"gallery":              "208 null 0 2000 20000",
			"frames":               "208 null 208",
			"frames.image":         "208 null 208",
		} {
			payloads, _ := s.export(t, "blobs_nested", query.ExportRequest{Columns: []string{column}, Blobs: query.BlobBytes})
			links, _ := s.export(t, "blobs_nested", query.ExportRequest{Columns: []string{column}})
			blobs := s.contents(t, payloads.Column(0))
			var sizes []string
			for _, blob := range blobs {
				if blob == nil {
					sizes = append(sizes, "null")
				} else {
					sizes = append(sizes, fmt.Sprint(len(blob)))
				}
			}
			if got := strings.Join(sizes, " "); got != want || !payloads.Column(0).IsNull(1) {
				t.Errorf("%s has sizes %s, want %s", column, got, want)
			}
			if !slices.EqualFunc(blobs, s.contents(t, links.Column(0)), bytes.Equal) {
				t.Errorf("the links of %s lead to other bytes", column)
			}
		}
	}
}

func TestExternalObjectsOutOfReach(t *testing.T) {
	s := serve(t, testtables.Dir(t), defaultLimits)
	links, _ := s.export(t, "blobs_external", query.ExportRequest{Columns: []string{"blob"}, Where: "id < 7"})
	if got := links.Column(0).(*array.Struct).Field(0).String(); got != "[208 50 208 50 (null) 50 (null)]" {
		t.Errorf("sizes are %s", got)
	}
	wantError(t, s.url(t, "blobs_external", query.ExportRequest{Where: "id = 5", Blobs: query.BlobBytes}), http.StatusForbidden, "FORBIDDEN")
	if inside, _ := s.export(t, "blobs_external", query.ExportRequest{Columns: []string{"blob"}, Where: "id = 2", Blobs: query.BlobBytes}); len(s.contents(t, inside.Column(0))[0]) != 208 {
		t.Errorf("got %v", inside)
	}
}

func TestBatchesAreSplitByPayload(t *testing.T) {
	l := defaultLimits
	l.batchBlobBytes = 10 * 208
	if _, batches := serve(t, testtables.Dir(t), l).export(t, "blobs_many", query.ExportRequest{Blobs: query.BlobBytes}); batches < 12 || batches > 24 {
		t.Errorf("120 blobs of 208 bytes came in %d batches", batches)
	}
}

const largeBlobBytes = 48 << 20

// largeBlobs writes a table t of two blobs that no socket's buffers can hold.
func largeBlobs(t *testing.T) string {
	t.Helper()
	database := t.TempDir()
	testtables.Python(t, `
import sys, lance, pyarrow as pa
blobs = lance.blob_array([bytes([n]) * int(sys.argv[2]) for n in (1, 2)])
table = pa.table([blobs], schema=pa.schema([lance.blob_field("blob")]))
lance.write_dataset(table, sys.argv[1] + "/t.lance", data_storage_version="2.2")`, database, fmt.Sprint(largeBlobBytes))
	return database
}

func TestLargeBlobsAreStreamed(t *testing.T) {
	s := serve(t, largeBlobs(t), defaultLimits)
	url := s.url(t, "t", query.ExportRequest{Blobs: query.BlobBytes})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	discard(t, url)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > largeBlobBytes/4 {
		t.Errorf("allocated %d bytes", allocated)
	}
	record, _ := s.export(t, "t", query.ExportRequest{Blobs: query.BlobBytes})
	for i := range 2 {
		if blob := record.Column(0).(*array.LargeBinary).Value(i); !bytes.Equal(blob, bytes.Repeat([]byte{byte(i + 1)}, largeBlobBytes)) {
			t.Errorf("blob %d has the wrong %d bytes", i, len(blob))
		}
	}
}

// No writer allows the name, so it is changed in the manifest: of a protobuf field given twice, the last counts.
func TestExportsABlobColumnWhoseNameIsEmpty(t *testing.T) {
	database := t.TempDir()
	testtables.Python(t, `
import pathlib, sys, lance, pyarrow as pa
table = pa.table([lance.blob_array([b"first", b"second"])], schema=pa.schema([lance.blob_field("image")]))
lance.write_dataset(table, sys.argv[1] + "/t.lance", data_storage_version="2.2")
[manifest] = pathlib.Path(sys.argv[1]).glob("t.lance/_versions/*.manifest")
manifest.write_bytes(manifest.read_bytes().replace(b"\x12\x05image", b"\x12\x03ima\x12\x00"))`, database)
	s := serve(t, database, defaultLimits)
	for _, blobs := range []query.BlobForm{query.BlobURLs, query.BlobBytes} {
		record, _ := s.export(t, "t", query.ExportRequest{Blobs: blobs})
		if got := fmt.Sprintf("%q %s", record.ColumnName(0), s.contents(t, record.Column(0))); got != `"" [first second]` {
			t.Errorf("as %v: %s", blobs, got)
		}
	}
}
