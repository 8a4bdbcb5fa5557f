package query

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// BlobForm is what a blob becomes in an export, spelled as in the GraphQL enum.
type BlobForm string

// The forms of a blob.
const (
	BlobURLs  BlobForm = "URLS"  // a struct of its size and a signed URL
	BlobBytes BlobForm = "BYTES" // the bytes themselves
)

// ExportFormat is the kind of file that an export is, spelled as in the GraphQL enum.
type ExportFormat string

// The formats.
const (
	Arrow     ExportFormat = "ARROW" // the default
	CSV       ExportFormat = "CSV"
	JSONLines ExportFormat = "JSONL"
)

// ExportRequest is what to export. Its JSON is inside every URL that was ever issued, so no key may be renamed, and
// a key that is absent must keep its meaning.
type ExportRequest struct {
	// Columns is nil for all of them. _rowid comes last, unless it is named.
	Columns  []string         `json:"columns,omitzero"`
	Computed []ComputedColumn `json:"computed,omitempty"`
	Where    string           `json:"where,omitempty"`
	Filter   expr.Filter      `json:"filter,omitempty"`
	OrderBy  []sort.Order     `json:"orderBy,omitempty"`
	// First is nil for every row.
	First  *int64       `json:"first,omitempty"`
	Format ExportFormat `json:"format,omitempty"`
	// Blobs is the form of blob columns, by default URLs. Binary is that of ordinary binary, by default bytes.
	Blobs  BlobForm `json:"blobs,omitempty"`
	Binary BlobForm `json:"binary,omitempty"`
	// RowID, if false, leaves _rowid out unless Columns names it.
	RowID *bool `json:"rowId,omitempty"`

	// Keys, if set, name the rows, in place of conditions and an order. A URL cannot carry them.
	Keys *Keys `json:"-"`
}

// Export is a request that has been checked against a view.
type Export struct {
	Columns       []ExportColumn
	Format        ExportFormat
	Blobs, Binary BlobForm

	view  *View
	order []sort.Order
	limit int64
	keys  *Keys
}

// ExportURL checks r before it signs it, so that a mistake is the query's error and not the download's.
func (v *View) ExportURL(ctx context.Context, r ExportRequest, signer *signing.Signer, baseURL string) (string, error) {
	if !v.needsNoScan() || r.Keys != nil || v.restricted && v.tx.user.Role == nil {
		return "", errcode.New(errcode.Forbidden, "a URL can carry no conditions but its request's and a role's")
	}
	if _, err := v.Export(ctx, r); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(r)
	if err != nil {
		return "", errcode.New(errcode.BadInput, "exportUrl: filter has an operand that JSON cannot hold: %w", err)
	}
	claim := signing.ExportClaim{Snapshot: v.Snapshot, Query: encoded, Expires: signer.Expiry(v.tx.config.Limits.DefaultURLLifetime())}
	if user := v.tx.user; user.Role != nil { // its holder can read a URL, so it names the rule and does not spell it out
		claim.Role = user.Role.Name
		claim.Claims, _ = json.Marshal(user.Role.Grant(v.Table).Needed(user.Claims)) // they came from JSON
	}
	return signer.ExportURL(baseURL, claim)
}

// Export checks r, and reads no rows.
func (v *View) Export(ctx context.Context, r ExportRequest) (*Export, error) {
	e := &Export{
		Format: cmp.Or(r.Format, Arrow), Blobs: cmp.Or(r.Blobs, BlobURLs), Binary: cmp.Or(r.Binary, BlobBytes),
		order: r.OrderBy, limit: v.table.RowCount(), keys: r.Keys,
	}
	if r.First != nil {
		if e.limit = min(e.limit, *r.First); e.limit < 0 {
			return nil, errcode.New(errcode.BadInput, "exportUrl: first must not be negative; omit it to export every row")
		}
	}
	if r.Keys != nil && (r.Where != "" || r.Filter != nil || len(r.OrderBy) > 0 || r.First != nil) {
		return nil, errcode.New(errcode.BadInput, "rows that are named by their keys cannot also have where, filter, orderBy or first")
	}
	err := cmp.Or(
		checkChoice("format", e.Format, Arrow, CSV, JSONLines),
		checkChoice("blobs", e.Blobs, BlobURLs, BlobBytes),
		checkChoice("binary", e.Binary, BlobURLs, BlobBytes),
	)
	if err != nil {
		return nil, err
	}
	if e.Columns, err = v.exportedColumns(ctx, r); err != nil {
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

func checkChoice[T ~string](argument string, given T, choices ...T) error {
	if slices.Contains(choices, given) {
		return nil
	}
	return errcode.New(errcode.BadInput, "exportUrl: %s is %q, and must be one of %v", argument, given, choices)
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

// Each visits the rows in order. A batch has an array for each of Columns, and then one for each of extra. Its
// memory is reused once visit returns.
func (e *Export) Each(ctx context.Context, size BatchSize, visit func(arrow.RecordBatch) error, extra ...*lance.Column) error {
	columns := slices.Clip(e.Columns)
	for _, column := range extra {
		columns = append(columns, storedColumn(column))
	}
	p := newProjection(columns)
	return e.read(ctx, p.read, size, func(read arrow.RecordBatch) error { return p.visit(ctx, read, visit) })
}

func (e *Export) read(ctx context.Context, columns []*lance.Column, size BatchSize, visit func(arrow.RecordBatch) error) error {
	taker := scan.Taker{Table: e.view.table, Columns: columns, TargetBytes: size.TakeBytes}
	switch {
	case e.keys != nil:
		return e.takeKeys(ctx, taker, visit)
	case e.limit == 0:
		return nil
	case len(e.order) > 0 || !e.view.isWholeTable():
		return e.takeEach(ctx, taker, visit)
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

// firstKeyedRows lets a batch for training be one take, and one Arrow batch that its reader need not join.
const firstKeyedRows = 512

// takeKeys takes the rows that keys name. A file has no way to mark an absent row, so one is an error.
func (e *Export) takeKeys(ctx context.Context, taker scan.Taker, visit func(arrow.RecordBatch) error) error {
	resolve := e.view.Offsets
	if !e.view.isWholeTable() {
		resolve = e.view.visibleKeys
	}
	offsets, err := resolve(ctx, e.view.FromUser(*e.keys))
	if err != nil {
		return err
	}
	rest, rows := offsets.Values, e.view.table.RowCount()
	if i := slices.IndexFunc(rest, func(offset uint64) bool { return offset >= uint64(rows) }); i >= 0 {
		return errcode.New(errcode.NotFound, "version %d of table %q has %d rows, and none whose %s is %d",
			e.view.Version, e.view.Table, e.view.RowCount(), e.keys.Kind.Column().Name, e.keys.Values[i])
	}
	taker.FirstRows = firstKeyedRows
	for len(rest) > 0 {
		taken, err := taker.Next(ctx, rest, visit)
		if err != nil {
			return err
		}
		rest = rest[taken:]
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
