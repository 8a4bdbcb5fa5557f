package graph

import (
	"time"

	"github.com/lanceql/lanceql/internal/health"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/lance"
)

// Storage stands for a table's sizes, each of which is found only if it is selected.
type Storage struct{ View *query.View }

// DataFragment is one fragment of an open table.
type DataFragment struct {
	Table    *lance.Table
	Fragment lance.Fragment
}

// FragmentID is the high half of the addresses of its rows.
func (f *DataFragment) FragmentID() int64 { return int64(f.Fragment.ID) }

// RowCount counts the live rows.
func (f *DataFragment) RowCount() int64 { return f.Fragment.Rows }

// DeletedRowCount counts the rows that are deleted but still stored.
func (f *DataFragment) DeletedRowCount() int64 { return f.Fragment.DeletedRows }

// Version is one commit. If its manifest cannot be read, only its number is known.
type Version struct {
	Table  *Table
	Commit health.Version
}

// Version is the commit's number.
func (v *Version) Version() int64 { return v.Commit.Version }

// CreatedAt is nil if the manifest does not record it.
func (v *Version) CreatedAt() (*time.Time, error) { return v.Commit.CreatedAt, v.Commit.Err }

// Operation is nil if the manifest does not record it.
func (v *Version) Operation() (*string, error) { return v.Commit.Operation, v.Commit.Err }

// RowCount is nil if the manifest does not record it.
func (v *Version) RowCount() (*int64, error) { return v.Commit.RowCount, v.Commit.Err }

// Index is one index of an open table. What only its files say is read if it is selected.
type Index struct {
	health.Index
	View *query.View
}
