package query

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/lance"
)

// BlobForm is what a blob becomes in an export, spelled as in the GraphQL enum.
type BlobForm string

// The forms of a blob.
const (
	BlobURLs  BlobForm = "URLS"  // a struct of its size and a signed URL; the default
	BlobBytes BlobForm = "BYTES" // large_binary
)

// ExportRequest is what to export. Its JSON is inside every URL that was ever issued, so no key may be renamed.
type ExportRequest struct {
	// Columns is nil for all of them. _rowid comes last, unless it is named.
	Columns []string     `json:"columns,omitzero"`
	Where   string       `json:"where,omitempty"`
	Filter  expr.Filter  `json:"filter,omitempty"`
	OrderBy []sort.Order `json:"orderBy,omitempty"`
	// First is nil for every row.
	First *int64   `json:"first,omitempty"`
	Blobs BlobForm `json:"blobs,omitempty"`
}

// Export is a request that has been checked against a view.
type Export struct {
	Columns []*lance.Column
	Blobs   BlobForm

	view  *View
	order []sort.Order
	limit int64
}

// Export checks r, and reads no rows.
func (v *View) Export(ctx context.Context, r ExportRequest) (*Export, error) {
	e := &Export{Blobs: BlobURLs, order: r.OrderBy, limit: v.table.RowCount()}
	if r.First != nil {
		if e.limit = min(e.limit, *r.First); e.limit < 0 {
			return nil, errcode.New(errcode.BadInput, "exportUrl: first must not be negative; omit it to export every row")
		}
	}
	switch r.Blobs {
	case "", BlobURLs:
	case BlobBytes:
		e.Blobs = BlobBytes
	default:
		return nil, errcode.New(errcode.BadInput, "exportUrl: blobs is %q, and must be URLS or BYTES", r.Blobs)
	}
	var err error
	if e.Columns, err = exportedColumns(v.table, r.Columns); err != nil {
		return nil, err
	}
	if err := v.CheckOrder(r.OrderBy); err != nil {
		return nil, err
	}
	if e.view, err = v.Where(ctx, r.Where, r.Filter); err != nil {
		return nil, err
	}
	return e, nil
}

func exportedColumns(t *lance.Table, names []string) ([]*lance.Column, error) {
	chosen := t.Columns()
	if names != nil {
		var err error
		if chosen, err = t.Select(names...); err != nil {
			return nil, err
		}
	}
	var columns []*lance.Column
	for _, column := range slices.Concat(chosen, []*lance.Column{lance.RowID}) {
		// Most Arrow libraries cannot use a table in which two columns share a name.
		if !slices.ContainsFunc(columns, func(c *lance.Column) bool { return c.Path == column.Path }) {
			columns = append(columns, column)
		}
	}
	return columns, nil
}

// BatchSize says how much of an export is read at once.
type BatchSize struct {
	// ScanRows is the most rows in a batch of a whole table.
	ScanRows int
	// TakeBytes is what a batch of chosen rows aims for.
	TakeBytes int64
}

// exportWorkers is low, since a stalled client holds a batch for each.
const exportWorkers = 2

// Each visits the rows in order, with these columns. A batch's memory is reused once visit returns.
func (e *Export) Each(ctx context.Context, columns []*lance.Column, size BatchSize, visit func(arrow.RecordBatch) error) error {
	switch {
	case e.limit == 0:
		return nil
	case len(e.order) > 0 || !e.view.isWholeTable():
		return e.takeEach(ctx, scan.Taker{Table: e.view.table, Columns: columns, TargetBytes: size.TakeBytes}, visit)
	}
	options := lance.ScanOptions{Columns: columns, Limit: e.limit, BatchRows: size.ScanRows, Parallel: min(scan.Workers(), exportWorkers)}
	for record, err := range e.view.table.Scan(ctx, options) {
		if err == nil {
			err = visit(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeEach takes the rows that a condition or an order picks.
func (e *Export) takeEach(ctx context.Context, taker scan.Taker, visit func(arrow.RecordBatch) error) error {
	rows, err := e.view.plan(ctx)
	if err != nil {
		return err
	}
	chosen := rows.Offsets(ctx, e.limit)
	if len(e.order) > 0 {
		chosen = sort.Offsets(ctx, rows, e.order, e.limit)
	}
	var pending []uint64
	// A take of scattered rows decodes a whole chunk for each, so sorted rows wait until they fill one.
	drain := func(all bool) error {
		rest := pending
		for len(rest) >= taker.PartRows() || all && len(rest) > 0 {
			taken, err := taker.Next(ctx, rest, visit)
			if err != nil {
				return err
			}
			rest = rest[taken:]
		}
		pending = pending[:copy(pending, rest)]
		return nil
	}
	for offsets, err := range chosen {
		if err != nil {
			return err
		}
		pending = append(pending, offsets...)
		if err := drain(len(e.order) == 0); err != nil {
			return err
		}
	}
	return drain(true)
}
