package resolvers

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/lanceql/lanceql/internal/cell"
)

// rowsField is the value of a field that yields rows. gqlgen spends microseconds on every field that it
// resolves, so this writes the whole subtree itself, by the same rules for errors and nulls.
type rowsField struct {
	ctx   context.Context // MarshalGQL takes none
	write func(*output) error
}

// answerWith makes write the value of the field being resolved, whose resolver then returns nil.
// The field must be nullable. InterceptField hands it to gqlgen.
func answerWith(ctx context.Context, write func(*output) error) {
	graphql.GetFieldContext(ctx).Result = &rowsField{ctx, write}
}

// MarshalGQL implements graphql.Marshaler. gqlgen calls it once every resolver of the query has returned.
func (f *rowsField) MarshalGQL(w io.Writer) {
	o := &output{request: requestOf(f.ctx), fieldCtx: f.ctx}
	// Appending to the response's own buffer saves copying every byte.
	response, direct := w.(*bytes.Buffer)
	if direct {
		o.buf = response.Bytes()
		if o.pooledBytes && !o.loaded {
			o.buf = append(pooledBuffer(), o.buf...)
		}
	}
	start := len(o.buf)
	o.counted = start
	if err := f.writeRecovering(o); err != nil {
		o.path = o.path[:0]
		o.report(err)
		o.buf = append(o.buf[:start], "null"...)
	}
	_ = o.settle() // a failure is in the request
	if direct {
		*response = *bytes.NewBuffer(o.buf)
	} else {
		_, _ = w.Write(o.buf)
	}
}

func (f *rowsField) writeRecovering(o *output) (err error) {
	defer recoverInto(f.ctx, &err)
	if !o.loaded {
		o.load()
		o.buf = slices.Grow(o.buf, base64.StdEncoding.EncodedLen(int(o.inlined))*9/8) // at once, and not by repeated copying
	}
	if o.hasFailed() {
		return errAbandoned
	}
	return f.write(o)
}

// maxPooledBytes keeps one huge response from staying in memory.
const maxPooledBytes = 8 << 20

var buffers sync.Pool

func pooledBuffer() []byte {
	if buffer, ok := buffers.Get().(*[]byte); ok {
		return (*buffer)[:0]
	}
	return nil
}

func recycle(buffer []byte) {
	if size := cap(buffer); size >= 4<<10 && size <= maxPooledBytes {
		buffers.Put(&buffer)
	}
}

// output is one rowsField being written.
type output struct {
	*request
	fieldCtx context.Context // where errors are reported
	buf      []byte
	path     []step // from the rowsField down to what is being written
	// The fields written, and the length of buf, since and at the last settle.
	uncounted, counted int
}

// step is a field, or else an index in a list.
type step struct {
	field *ast.Field
	index int
}

// The limits are checked after this much work, and not for every field.
const (
	settleFields = 4096
	settleBytes  = 256 << 10
)

func (o *output) settleIfDue() error {
	if o.uncounted < settleFields && len(o.buf)-o.counted < settleBytes {
		return nil
	}
	if err := o.ctx.Err(); err != nil {
		o.fail(err)
	}
	return o.settle()
}

func (o *output) settle() error {
	written := max(0, len(o.buf)-o.counted)
	o.spend(o.uncounted, written)
	o.uncounted, o.counted = 0, len(o.buf)
	if !o.hasFailed() {
		if err := o.meter.Reserve(int64(written)); err != nil {
			o.fail(err)
		}
	}
	if o.hasFailed() {
		return errAbandoned
	}
	return nil
}

// report adds an error at the current path.
func (o *output) report(err error) {
	if errors.Is(err, errAbandoned) || o.errors.Load() > maxErrors {
		return
	}
	root := graphql.GetFieldContext(o.fieldCtx)
	path, field := slices.Grow(root.Path(), len(o.path)), root.Field.Field
	for _, s := range o.path {
		if s.field == nil {
			path = append(path, ast.PathIndex(s.index))
		} else {
			path, field = append(path, ast.PathName(s.field.Alias)), s.field
		}
	}
	graphql.AddError(o.fieldCtx, &gqlerror.Error{Err: err, Path: path, Locations: locationsOf(field)})
}

func locationsOf(field *ast.Field) []gqlerror.Location {
	return []gqlerror.Location{{Line: field.Position.Line, Column: field.Position.Column}}
}

// nullFrom reports err, and replaces what has been written since start with null. Where
// the schema allows no null, or the query has failed, it passes the failure up.
func (o *output) nullFrom(start int, err error, nonNull bool) error {
	o.report(err)
	if nonNull || o.hasFailed() {
		return errAbandoned
	}
	o.buf = append(o.buf[:start], "null"...)
	return nil
}

// list writes n elements.
func (o *output) list(n int, nonNull bool, element writer[int]) (err error) {
	depth := len(o.path)
	o.path, o.buf = append(o.path, step{}), append(o.buf, '[')
	for i := 0; i < n && err == nil; i++ {
		if i > 0 {
			o.buf = append(o.buf, ',')
		}
		o.path[depth].index = i
		start := len(o.buf)
		if err = element(o, i); err != nil {
			err = o.nullFrom(start, err, nonNull)
		}
	}
	o.path, o.buf = o.path[:depth], append(o.buf, ']')
	return err
}

// These return an error so that a writer can end in one of them.

func (o *output) null() error            { o.buf = append(o.buf, "null"...); return nil }
func (o *output) bool(b bool) error      { o.buf = strconv.AppendBool(o.buf, b); return nil }
func (o *output) int(n int64) error      { o.buf = strconv.AppendInt(o.buf, n, 10); return nil }
func (o *output) text(text string) error { o.buf = cell.AppendString(o.buf, text); return nil }

// plainText writes a string that is known to need no escapes.
func (o *output) plainText(text string) error {
	o.buf = append(append(append(o.buf, '"'), text...), '"')
	return nil
}

func (o *output) uint64(n uint64) error {
	o.buf = append(strconv.AppendUint(append(o.buf, '"'), n, 10), '"')
	return nil
}

// float writes null for what a Float cannot be.
func (o *output) float(f float64) error {
	if !cell.IsFinite(f) {
		return o.null()
	}
	o.buf = cell.AppendFloat(o.buf, f, 64)
	return nil
}
