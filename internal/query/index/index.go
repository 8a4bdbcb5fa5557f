// Package index answers conditions and orders from a table's scalar indices, and holds what the readers of all
// kinds of index share.
package index

import (
	"context"
	"errors"
	"fmt"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// Description is what the files of a segment say about it.
type Description struct {
	// Kind is such as BTREE or IVF_PQ.
	Kind string
	// Metric is set for a vector index.
	Metric string
	// UnusedBecause is empty if queries use the segment.
	UnusedBecause string
}

// IsUnusable reports whether err is a fault of an index, so that a scan should answer in its place. Any other
// error, such as a timeout or a store that is down, fails the query.
func IsUnusable(ctx context.Context, err error) bool {
	switch errcode.Of(err) {
	case errcode.Corrupt, errcode.Unsupported, errcode.Forbidden, errcode.NotFound:
		return ctx.Err() == nil
	default: // the reader's own limit, and not the query's
		return ctx.Err() == nil && errors.Is(err, lance.ErrTooLarge)
	}
}

// Damaged reports index files that no writer produces.
func Damaged(format string, args ...any) error {
	return errcode.New(errcode.Corrupt, "it is damaged: %s", fmt.Sprintf(format, args...))
}

// Unsupported reports an index that a writer may produce, and that is not read here.
func Unsupported(format string, args ...any) error {
	return errcode.New(errcode.Unsupported, format, args...)
}

// Described finishes a Describe function: a fault of the index becomes UnusedBecause, and any other error stays one.
func Described(ctx context.Context, d Description, err error) (Description, error) {
	if IsUnusable(ctx, err) {
		d.UnusedBecause, err = errcode.Message(err), nil
	}
	return d, err
}

// Covered gives the rows that any of the segments speaks for.
func Covered(segments ...*lance.IndexSegment) *scan.Mask {
	rows := new(scan.Mask)
	for _, s := range segments {
		for _, r := range s.Covered() {
			rows.AddRange(uint64(r.Start), uint64(r.End))
		}
	}
	return rows
}

// Uncovered gives the rows of a table that none of the segments speaks for, which have to be scanned.
func Uncovered(table *lance.Table, segments ...*lance.IndexSegment) *scan.Mask {
	rows := new(scan.Mask)
	rows.AddRange(0, uint64(table.RowCount()))
	for _, s := range segments {
		for _, r := range s.Covered() {
			rows.RemoveRange(uint64(r.Start), uint64(r.End))
		}
	}
	return rows
}
