// Package expr compiles the where and filter arguments to one expression, and evaluates it a batch at a time.
//
// SQL goes through lex, parse and bind, and a filter through filter.go. Both end as a tree of typed nodes,
// each a kernel over the plain values of package columnar. A planner sees that tree as Terms.
// docs/queries.md describes the language.
package expr

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// Condition is a compiled condition on one table. It is safe for concurrent use. A nil Condition excludes no row.
type Condition struct {
	parts   []part
	columns []*lance.Column
	key     string
}

// part is a term that must be true, and where its inputs are among the condition's columns.
type part struct {
	Term
	bindings []binding
}

type binding struct{ place, column int }

// Compile joins where and filter with AND. It returns nil when they exclude no row. maxDepth is how deep
// brackets and calls may nest in where, and objects in filter.
func Compile(t *lance.Table, where string, filter Filter, maxDepth int) (*Condition, error) {
	b := &binder{inputs: &inputs{table: t, maxDepth: maxDepth}}
	root := boolean(true)
	if strings.TrimSpace(where) != "" {
		tree, err := parse(where, maxDepth)
		if err == nil {
			root, err = b.condition(tree)
		}
		if err != nil {
			return nil, publish("where", where, err)
		}
	}
	return b.finish(root, fmt.Sprintf("%q%s", where, b.clock()), filter)
}

func (in *inputs) finish(root *node, key string, filter Filter) (*Condition, error) {
	if len(filter) > 0 {
		// The way through JSON leaves only its own few types, whatever the caller put in.
		var plain Filter
		encoded, err := json.Marshal(filter)
		if err == nil {
			err = json.Unmarshal(encoded, &plain)
		}
		if err != nil {
			return nil, errcode.New(errcode.BadInput, "filter: an operand has no JSON form: %w", err)
		}
		filtered, err := in.filter(map[string]any(plain), "filter", 1)
		if err != nil {
			return nil, err
		}
		if key += string(encoded); root.isTrue() {
			root = filtered
		} else {
			root = allOf(root, filtered)
		}
	}
	if root.isTrue() {
		return nil, nil
	}
	c := Join(Term{root, in.toRead(), in.usedPlaces})
	c.key = key
	return c, nil
}

func (n *node) isTrue() bool { return n.constant != nil && n.constant.truth }

// Columns lists what Select needs, in order. It is empty for a condition that no row meets, such as false.
func (c *Condition) Columns() []*lance.Column {
	if c == nil {
		return nil
	}
	return c.columns
}

// Key is equal only for conditions that select the same rows of a table. It is empty for a nil Condition.
func (c *Condition) Key() string {
	if c == nil {
		return ""
	}
	return c.key
}

// Select appends to dst those of rows that meet the condition, and evaluates it for no others. rows are
// ascending indexes into arrays, which are those of Columns.
func (c *Condition) Select(ctx context.Context, arrays []arrow.Array, rows, dst []int32) ([]int32, error) {
	f := frames.Get().(*frame)
	f.ctx, f.err = ctx, nil
	f.eachRun(rows, func([]int32) {
		for i := 0; i < len(c.parts) && !none(f.live); i++ {
			p := &c.parts[i]
			columnar.Resize(&f.columns, len(p.inputs))
			columnar.Resize(&f.arrays, len(p.inputs))
			for _, b := range p.bindings {
				f.arrays[b.place] = arrays[b.column]
			}
			answer := f.run(p.node)
			both(f.live, f.live, answer.Valid)
			both(f.live, f.live, answer.Bools)
			f.release(answer)
		}
		if f.err == nil {
			dst = appendSelected(dst, f.live, int32(f.start))
		}
	})
	err := f.err
	f.recycle()
	return dst, publish("the condition", "", err)
}

// appendSelected writes every index and advances only past those that match, which no branch has to predict.
func appendSelected(dst []int32, mask []uint8, first int32) []int32 {
	if none(mask) {
		return dst
	}
	n := len(dst)
	dst = slices.Grow(dst, len(mask))[:n+len(mask)]
	for i, selected := range mask {
		dst[n] = first + int32(i)
		n += int(selected)
	}
	return dst[:n]
}
