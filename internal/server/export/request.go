// Package export streams the rows of a table as Arrow IPC, behind a signed URL.
package export

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/lancedb"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// Blobs is what a blob becomes, spelled as in the GraphQL enum.
type Blobs string

// The forms of a blob.
const (
	URLs  Blobs = "URLS"  // a struct of its size and a signed URL; the default
	Bytes Blobs = "BYTES" // large_binary
)

// Request is what to export. Its JSON is inside every URL that was ever issued, so no key may be renamed.
type Request struct {
	// Columns is nil for all of them. _rowid comes last, unless it is named.
	Columns []string      `json:"columns,omitzero"`
	Where   string        `json:"where,omitempty"`
	Filter  expr.Filter   `json:"filter,omitempty"`
	OrderBy []query.Order `json:"orderBy,omitempty"`
	// First is nil for every row.
	First *int64 `json:"first,omitempty"`
	Blobs Blobs  `json:"blobs,omitempty"`
}

// URL checks r against t, so that a mistake is the query's error and not the download's, and signs it.
func URL(ctx context.Context, signer *signing.Signer, snapshot signing.Snapshot, t *lance.Table, r Request, expires time.Time) (string, error) {
	if _, err := prepare(ctx, t, r); err != nil {
		return "", err
	}
	base, err := signing.BaseURL(ctx)
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(r)
	if err != nil {
		return "", errcode.New(errcode.BadInput, "exportUrl: filter has an operand that JSON cannot hold: %w", err)
	}
	return signer.ExportURL(base, signing.ExportClaim{Snapshot: snapshot, Query: encoded, Expires: expires})
}

// job is a checked request.
type job struct {
	table *lance.Table
	// columns are read, and fields says how each is written.
	columns   []*lance.Column
	fields    []*field
	condition *expr.Condition
	order     []query.Order
	limit     int64 // negative for every row
	blobs     Blobs
}

func prepare(ctx context.Context, t *lance.Table, r Request) (*job, error) {
	j := &job{table: t, order: r.OrderBy, limit: -1, blobs: URLs}
	if r.First != nil {
		if j.limit = *r.First; j.limit < 0 {
			return nil, errcode.New(errcode.BadInput, "exportUrl: first must not be negative; omit it to export every row")
		}
	}
	switch r.Blobs {
	case "", URLs:
	case Bytes:
		j.blobs = Bytes
	default:
		return nil, errcode.New(errcode.BadInput, "exportUrl: blobs is %q, and must be URLS or BYTES", r.Blobs)
	}
	var err error
	if j.columns, err = findColumns(t, r.Columns); err != nil {
		return nil, err
	}
	j.fields = describe(j.columns, j.blobs)
	if err := query.CheckOrder(t, r.OrderBy); err != nil {
		return nil, err
	}
	if j.condition, err = lancedb.Compile(ctx, t, r.Where, r.Filter); err != nil {
		return nil, err
	}
	return j, nil
}

func findColumns(t *lance.Table, names []string) ([]*lance.Column, error) {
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
