package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func TestTextFormatsHaveTheirNamesAndTypes(t *testing.T) {
	s := serve(t, testtables.Dir(t), defaultLimits)
	for format, want := range map[query.ExportFormat][3]string{
		query.CSV:       {"text/csv; charset=utf-8; header=present", "items-v1.csv", "id\r\n0\r\n1\r\n"},
		query.JSONLines: {"application/x-ndjson", "items-v1.jsonl", "{\"id\":0}\n{\"id\":1}\n"},
	} {
		url := s.url(t, "items", query.ExportRequest{Format: format, Columns: []string{"id"}, First: new(int64(2)), RowID: new(false)})
		header := request(t, http.MethodHead, url).Header
		name := strings.TrimPrefix(header.Get("Content-Disposition"), "attachment; filename=")
		if got := [3]string{header.Get("Content-Type"), name, string(download(t, url))}; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Each field of the CSV is the text of the same cell in JSON Lines, however the rows are batched.
func TestCSVAndJSONLinesAgreeOnEveryType(t *testing.T) {
	s, split := serve(t, testtables.Dir(t), defaultLimits), serve(t, testtables.Dir(t), tinyLimits)
	for _, name := range []string{"types_22", "blobs_v2", "blobs_nested", "blobs_legacy_21", "markup", "empty"} {
		r := query.ExportRequest{Format: query.CSV, Blobs: query.BlobBytes}
		records, err := csv.NewReader(bytes.NewReader(download(t, s.url(t, name, r)))).ReadAll()
		must(t, err)
		r.Format = query.JSONLines
		lines := slices.Collect(bytes.Lines(download(t, split.url(t, name, r))))
		if rows := int(s.table(t, name).RowCount()); len(lines) != rows || len(records) != rows+1 {
			t.Fatalf("%s has %d rows, and gave %d lines and %d records", name, rows, len(lines), len(records))
		}
		for row, line := range lines {
			var cells map[string]json.RawMessage
			must(t, json.Unmarshal(line, &cells))
			for i, heading := range records[0] {
				raw := cells[strings.TrimPrefix(heading, "'")]
				got, want := strings.TrimPrefix(records[row+1][i], "'"), string(raw)
				if got != want && (want == "null" || want[0] == '"') {
					want = ""
					must(t, json.Unmarshal(raw, &want))
				}
				if got != strings.ReplaceAll(want, "\r\n", "\n") { // as encoding/csv reads it
					t.Errorf("%s, row %d, %s: CSV has %.80q and JSON %.80q", name, row, heading, got, want)
				}
			}
		}
	}
}

func TestOtherReadersGetTheTableBack(t *testing.T) {
	testtables.Interpreter(t)
	for _, l := range []batchLimits{defaultLimits, tinyLimits} {
		database := t.TempDir()
		testtables.Python(t, "testdata/formats_test.py", database, serve(t, database, l).base+PostRoute)
	}
}

func TestFormulasAreKeptAsText(t *testing.T) {
	for _, text := range []string{"=1+1", "+A1", "-A1", "@SUM(A1)", "\t1", "\r1", "  =1", "\n=1", "\x00=1", "\ufeff=1", "＝1", "-1+1", "-5\n", "-", "-1e"} {
		if !looksLikeFormula(text) {
			t.Errorf("%q is let through", text)
		}
	}
	for _, text := range []string{"", " ", "a=1", "-5", "+5", "-0.5", "-.5", "-1e-7", "5-3", "\xff", "'=1"} {
		if looksLikeFormula(text) {
			t.Errorf("%q is changed", text)
		}
	}
}

func TestTextThatBreaksOffDoesNotParse(t *testing.T) {
	for format, parse := range map[query.ExportFormat]func([]byte) error{
		query.CSV: func(text []byte) error {
			reader := csv.NewReader(bytes.NewReader(text))
			reader.LazyQuotes = true
			_, err := reader.ReadAll()
			return err
		},
		query.JSONLines: func(text []byte) (err error) {
			for decoder := json.NewDecoder(bytes.NewReader(text)); err == nil && decoder.More(); {
				err = decoder.Decode(new(any))
			}
			return err
		},
	} {
		response := request(t, http.MethodGet, brokenExport(t, format))
		received, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("%s: status %d, then %v", format, response.StatusCode, err)
		}
		if parse(received) == nil || !bytes.Contains(received, []byte("export failed: ")) {
			t.Errorf("%s passes for whole, and ends in %q", format, received[len(received)-200:])
		}
	}
}

func TestLargeBlobsAreStreamedAsBase64(t *testing.T) {
	s := serve(t, largeBlobs(t), defaultLimits)
	for _, format := range []query.ExportFormat{query.CSV, query.JSONLines} {
		url := s.url(t, "t", query.ExportRequest{Format: format, Blobs: query.BlobBytes})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		size := discard(t, url)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > largeBlobBytes/4 || size < 2*largeBlobBytes*4/3 {
			t.Errorf("%s allocated %d bytes to send %d", format, allocated, size)
		}
	}
}
