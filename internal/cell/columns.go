package cell

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance"
)

// Holds reports whether column, or one at any depth under it, is picked.
func Holds(column *lance.Column, picks func(*lance.Column) bool) bool {
	return picks(column) || slices.ContainsFunc(column.Children, func(child *lance.Column) bool { return Holds(child, picks) })
}

// IsVariableBinary reports whether c is ordinary binary of no fixed size, which can be read as descriptors.
func IsVariableBinary(c *lance.Column) bool {
	return c.Type.ID() == arrow.BINARY || c.Type.ID() == arrow.LARGE_BINARY
}
