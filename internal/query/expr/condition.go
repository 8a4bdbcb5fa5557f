// Package expr compiles the where and filter arguments to one expression, and evaluates it a batch at a time.
//
// SQL goes through lex, parse and bind, and a filter through filter.go. Both end as a tree of typed nodes,
// each a kernel over the plain vectors of package columnar. docs/queries.md describes the language.
package expr

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// Condition is a compiled condition on one table. It is safe for concurrent use.
type Condition struct {
	root    *node
	columns []*lance.Column
	key     string
}

// DefaultMaxDepth is how deep brackets and calls may nest in where, and objects in a filter.
const DefaultMaxDepth = 64

type maxDepthKey struct{}

// WithMaxDepth returns a context in which CompileContext allows that much nesting.
func WithMaxDepth(ctx context.Context, levels int) context.Context {
	return context.WithValue(ctx, maxDepthKey{}, levels)
}

// Compile is CompileContext with the default limit.
func Compile(t *lance.Table, where string, filter Filter) (*Condition, error) {
	return CompileContext(context.Background(), t, where, filter)
}

// CompileContext joins where and filter with AND. It returns nil when they exclude no row.
func CompileContext(ctx context.Context, t *lance.Table, where string, filter Filter) (*Condition, error) {
	maxDepth, ok := ctx.Value(maxDepthKey{}).(int)
	if !ok {
		maxDepth = DefaultMaxDepth
	}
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
	return &Condition{root: root, columns: slices.Clip(in.columns), key: key}, nil
}

func (n *node) isTrue() bool { return n.constant != nil && n.constant.truth }

// Columns lists what Select needs, in order. It is empty for a condition that no row meets, such as false.
func (c *Condition) Columns() []*lance.Column { return c.columns }

// Key is equal only for conditions that select the same rows of a table. It is empty for a nil Condition.
func (c *Condition) Key() string {
	if c == nil {
		return ""
	}
	return c.key
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// Select appends to dst the indexes of the rows that meet the condition. The arrays are those of Columns.
func (c *Condition) Select(ctx context.Context, arrays []arrow.Array, rows int, dst []int32) ([]int32, error) {
	f := frames.Get().(*frame)
	f.ctx, f.arrays, f.err = ctx, arrays, nil
	columnar.Resize(&f.columns, len(c.columns))
	for start := 0; start < rows && !f.stopped(); start += frameRows {
		answer := f.run(c.root, start, min(start+frameRows, rows))
		both(f.live, answer.Valid, answer.Bools)
		f.release(answer)
		dst = appendSelected(dst, f.live, int32(start))
	}
	err := f.err
	f.ctx, f.arrays = nil, nil
	frames.Put(f)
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
