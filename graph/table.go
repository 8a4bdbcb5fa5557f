// Package graph holds gqlgen's output, and the models and scalars that it is bound to.
package graph

//go:generate go run generate.go

import (
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/lance"
)

// Table names a version of a table. The first field that needs to opens it.
type Table struct {
	Name string
	At   lance.At
	// Branch is nil on main. It is At.Branch, unless a tag leads to another.
	Branch *string
}

// IsNode marks Table as a Node.
func (Table) IsNode() {}

// ID is the table's id, which needs no read.
func (t *Table) ID() string { return query.TableID(t.Name, t.At) }

// RowNode is a Row where a Node is expected.
type RowNode struct{ *response.Field }

// IsNode marks RowNode as a Node.
func (RowNode) IsNode() {}
