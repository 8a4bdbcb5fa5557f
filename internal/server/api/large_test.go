package api_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// Row i has a picture of cell+i bytes and a text as long, except that every tenth row is null.
const writeLargeCells = `
import sys, random, lance, pyarrow as pa
database, rows, cell = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
noise = random.Random(1)
def unless_tenth(make):
    return [None if i % 10 == 9 else make(i) for i in range(rows)]
pictures = unless_tenth(lambda i: b"GIF89a\x10\x00\x20\x00" + noise.randbytes(cell + i - 10))
table = pa.table({
    "id": range(rows),
    "image": pa.array(pictures, pa.binary()),
    "text": unless_tenth(lambda i: noise.randbytes(cell // 2).hex() + f" row{i}"),
    "file": [{"bytes": picture, "path": "name"} for picture in pictures],
    "numbers": unless_tenth(lambda i: list(range(i, i + 900))),
})
for version in sys.argv[4:]:
    lance.write_dataset(table, f"{database}/{version}.lance", data_storage_version=version)
`

var formats = []string{"2.0", "2.1", "2.2"}

func serveLargeCells(t *testing.T, rows, cell int, adjust ...func(*api.Config)) *server {
	database := t.TempDir()
	testtables.Python(t, writeLargeCells, append([]string{database, strconv.Itoa(rows), strconv.Itoa(cell)}, formats...)...)
	return serve(t, database, adjust...)
}

func TestSizesNullsAndHeadsReadLittleOfLargeCells(t *testing.T) {
	const rows, cell = 20, 2 << 20
	s := serveLargeCells(t, rows, cell)
	size := func(row int) string { return strconv.Itoa(cell + row) }
	for _, c := range []struct{ selection, path, want string }{
		{`rows { nodes { blob(column: "image") { ... on Media { size mimeType width url } } } }`, "rows.nodes.3.blob.size", size(3)},
		{`rows { nodes { blob(column: "file.bytes") { ... on Media { height } } } }`, "rows.nodes.3.blob.height", "32"},
		{`rows(where: "image IS NOT NULL") { totalCount }`, "rows.totalCount", "18"},
		{`rows(where: "text IS NULL AND file.bytes IS NULL") { totalCount }`, "rows.totalCount", "2"},
		{`rows(where: "file IS NULL") { totalCount }`, "rows.totalCount", "0"},
		{`rows(where: "blob_size(image) > ` + size(10) + ` AND length(image) > 0") { totalCount }`, "rows.totalCount", "8"},
		{`rows(filter: {sizeOf: "image", isNull: false, le: ` + size(2) + `}) { totalCount }`, "rows.totalCount", "3"},
		{`rows(filter: {column: "image", isNull: true}) { totalCount }`, "rows.totalCount", "2"},
		{`rows(orderBy: {column: "blob_size(image)", descending: true}) { nodes { offset } }`, "rows.nodes.0.offset", "18"},
		{`column(path: "image") { statistics { max nullCount } }`, "column.statistics.max", size(18)},
	} {
		for _, format := range formats {
			if read := s.on(format, c.selection).succeeds().has(c.path, c.want).cost().BytesRead; read > rows*cell/20 {
				t.Errorf("format %s: %s read %d bytes", format, c.selection, read)
			}
		}
	}
	for _, format := range formats {
		// A column that is tested both ways is read as its values.
		s.on(format, `rows(where: "image IS NOT NULL AND blob_size(image) > 0 AND starts_with(image, X'474946')") { totalCount }`).has("rows.totalCount", "18")
		first := s.on(format, `rows(first: 1, where: "text LIKE '% row%'") { nodes { offset } }`).succeeds()
		if read := first.cost().BytesRead; read > 5*cell {
			t.Errorf("format %s: a page that the first rows fill read %d bytes", format, read)
		}
	}
}

// These sizes once filled a scan's batch, after which each value copied all those before it.
func TestScansOfManyMiddlingCellsAreLinear(t *testing.T) {
	const rows, cell = 5000, 4800
	s := serveLargeCells(t, rows, cell)
	for where, want := range map[string]string{
		"text LIKE '% row12%'":     "100",
		"image IS NULL":            "500",
		"array_has(numbers, 5000)": "809",
		"ends_with(upper(text), 'ROW7') OR regexp_like(text, 'row8$')": "2",
	} {
		for _, format := range formats {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			s.on(format, `rows(where: "`+where+`") { totalCount }`).succeeds().has("rows.totalCount", want)
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 10*rows*cell {
				t.Errorf("format %s: %s allocated %d bytes", format, where, allocated)
			}
		}
	}
}

func TestACellPastTheResponseLimitIsRefused(t *testing.T) {
	s := serveLargeCells(t, 3, 2<<20, func(c *api.Config) { c.Limits.MaxResponseBytes = 1 << 20 })
	for _, field := range []string{`string(column: "text")`, `value(column: "text")`, `value(column: "image")`, `values(columns: ["file"])`} {
		s.on("2.2", `row(rowId: 0) { `+field+` }`).exceeds("max-response-bytes")
	}
}

func TestBinaryForWhichTheResponseHasNoRoomIsNotRead(t *testing.T) {
	const cell = 2 << 20
	s := serveLargeCells(t, 9, cell, func(c *api.Config) { c.Limits.MaxResponseInlineBytes = 2*cell + 1 })
	for _, field := range []string{`value(column: "image")`, `string(column: "image")`, `value(column: "file")`} {
		for _, format := range formats {
			r := s.on(format, `rows { nodes { cell: `+field+` } }`).exceeds("max-response-inline-bytes").has("rows.nodes.2.cell", "null")
			if read := r.cost().BytesRead; len(r.Errors) != 7 || len(r.raw("rows.nodes.1.cell")) < cell*4/3 || read > 3*cell {
				t.Errorf("format %s: %s read %d bytes, and has %d errors", format, field, read, len(r.Errors))
			}
		}
	}
}
