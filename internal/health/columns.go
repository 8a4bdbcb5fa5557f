package health

import (
	"context"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/lance"
)

// pageRows is the default of `rows(first:)`.
const pageRows = 50

func quoted(name string) string { return strconv.Quote(name) }

func (e *examination) legacyBlobColumns() {
	for _, c := range columnsWhere(e.table, func(c *lance.Column) bool { return c.Blob == lance.BlobLegacy }) {
		e.report(LegacyBlobColumn, Info, Evidence{"column": c.Path, "formatVersion": e.table.FormatVersion()},
			"Column %s is a legacy blob column. LanceQL and pylance read it, but LanceDB's own blob API is made for Blob v2 and, depending on its release, refuses it. "+
				"Writing the table again in format 2.2 converts it.", quoted(c.Path))
	}
}

func isBinary(c *lance.Column) bool {
	switch c.Type.ID() {
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		return c.Extension != lance.ExtensionBFloat16
	default:
		return false
	}
}

func (e *examination) heavyBinaryColumns(ctx context.Context) error {
	binary := columnsWhere(e.table, isBinary)
	// The first test spares small tables the reading of every footer.
	if e.total.dataBytes < e.HeavyPageBytes || len(binary) == 0 || e.table.RowCount() == 0 {
		return nil
	}
	columns := slices.Concat(binary, e.table.Columns())
	stored := make([]int64, len(columns))
	err := parallel.Each(ctx, len(columns), parallelReads, func(ctx context.Context, i int) (err error) {
		stored[i], err = e.table.StoredBytes(ctx, columns[i])
		return err
	})
	if err != nil {
		return e.unreadable("the sizes of the columns", Evidence{}, err)
	}
	rows := min(pageRows, e.table.RowCount())
	pageBytes := func(stored int64) int64 {
		return int64(float64(stored) * float64(rows) / float64(e.total.physicalRows))
	}

	// All the large columns are left out of the base, or two of them would hide each other.
	var rest int64
	for i, size := range stored {
		if i >= len(binary) {
			rest += size
		} else if pageBytes(size) >= e.HeavyPageBytes {
			rest -= size
		}
	}
	for i, c := range binary {
		without, with := pageBytes(rest), pageBytes(rest+stored[i])
		if pageBytes(stored[i]) < e.HeavyPageBytes || ratio(with, without) < e.HeavyPageRatio {
			continue
		}
		e.report(HeavyBinaryColumn, Info, Evidence{
			"column": c.Path, "storedBytes": stored[i], "bytesPerRow": stored[i] / e.total.physicalRows,
			"pageRows": rows, "pageBytesWith": with, "pageBytesWithout": without, "ratio": ratio(with, without),
		}, "Column %s is ordinary binary, so a reader that selects it gets its bytes: a page of %s costs about %s with it and %s without. "+
			"Here that holds for value and exports, and not for blob, which reads only what is asked of each value. As a blob column it would be safe to select everywhere.",
			quoted(c.Path), counted(rows, "row"), inUnits(with), inUnits(without))
	}
	return nil
}

// floatVector is the type of a column that a vector index could serve, or nil.
func floatVector(c *lance.Column) *arrow.FixedSizeListType {
	list, ok := c.Type.(*arrow.FixedSizeListType)
	if !ok || c.ListDepth > 0 {
		return nil
	}
	extension, _ := list.ElemField().Metadata.GetValue("ARROW:extension:name")
	if !arrow.IsFloating(list.Elem().ID()) && extension != lance.ExtensionBFloat16 {
		return nil
	}
	return list
}

func (e *examination) indices(ctx context.Context) error {
	indices, err := Indices(ctx, e.table)
	if err != nil {
		return e.unreadable("the list of indices", Evidence{}, err)
	}
	rows := e.table.RowCount()
	indexed := map[string]bool{}
	for _, index := range indices {
		for _, column := range index.Columns {
			indexed[column] = true
		}
		if stale := index.UnindexedRowCount; stale != nil && *stale >= max(e.StaleRows, 1) && ratio(*stale, rows) >= e.StaleShare {
			e.report(StaleIndex, Warning,
				Evidence{"index": index.Name, "columns": index.Columns, "unindexedRows": *stale, "rows": rows, "share": ratio(*stale, rows)},
				"Index %s leaves out %s of the rows (%s of %s), which a search through it has to scan. Optimizing the indices would add them.",
				quoted(index.Name), percent(*stale, rows), humanize.Comma(*stale), humanize.Comma(rows))
		}
	}
	severity := Info
	if rows >= e.UnindexedWarningRows {
		severity = Warning
	}
	eachColumn(e.table.Columns(), func(c *lance.Column) {
		if vector := floatVector(c); vector != nil && rows >= e.UnindexedRows && !indexed[c.Path] {
			var bytes int64
			if element, ok := vector.Elem().(arrow.FixedWidthDataType); ok {
				bytes = rows * int64(vector.Len()) * int64(element.Bytes())
			}
			e.report(UnindexedVectorColumn, severity, Evidence{"column": c.Path, "rows": rows, "dimension": vector.Len(), "bytesPerSearch": bytes},
				"Vector column %s has no index, so each search compares all %s (%s). An index would let LanceDB answer sooner, approximately.",
				quoted(c.Path), counted(rows, "vector"), inUnits(bytes))
		}
	})
	return nil
}
