package cell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/lanceql/lanceql/lance"
)

// Lance marks the columns of a primary key with either of these. Those with a position come first.
const (
	primaryKeyMark     = "lance-schema:unenforced-primary-key"
	primaryKeyPosition = primaryKeyMark + ":position"
)

// PrimaryKey finds the marked columns among columns and their fields, in the order of the key.
func PrimaryKey(columns []*lance.Column) []*lance.Column {
	var marked []*lance.Column
	positions := map[*lance.Column]uint64{}
	var visit func(columns []*lance.Column)
	visit = func(columns []*lance.Column) {
		for _, c := range columns {
			mark, _ := c.Declared.Metadata.GetValue(primaryKeyMark)
			text, _ := c.Declared.Metadata.GetValue(primaryKeyPosition)
			position, err := strconv.ParseUint(text, 10, 32)
			if err == nil || slices.Contains([]string{"true", "1", "yes"}, strings.ToLower(mark)) {
				marked, positions[c] = append(marked, c), position-1 // none, or 0, wraps round to the last
			}
			visit(c.Children)
		}
	}
	visit(columns)
	slices.SortStableFunc(marked, func(a, b *lance.Column) int { return cmp.Compare(positions[a], positions[b]) })
	return marked
}
