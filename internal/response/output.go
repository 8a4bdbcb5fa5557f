package response

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/internal/cell"
)

// write is the third step. It returns a pooled buffer that holds the outline with each field in the place of its mark.
func (q *Request) write(ctx context.Context, outline []byte) []byte {
	o := &output{Request: q, ctx: ctx}
	// The buffer gets about its final size at once, and not by repeated copying.
	expected := int64(base64.StdEncoding.EncodedLen(int(q.inlined)))
	for _, field := range q.fields {
		expected += field.rows.textBytes()
	}
	err := o.grow(len(outline) + int(min(expected+min(expected/8, 4<<20), q.Limits.MaxResponseBytes)))
	for i := 0; i < len(q.fields) && err == nil; i++ {
		var before []byte
		before, outline, _ = bytes.Cut(outline, fieldMark)
		o.buf = append(o.buf, before...)
		o.counted = len(o.buf) // gqlgen's fields were counted as it resolved them
		o.writeField(q.fields[i])
		err = o.checkLimits()
	}
	return append(o.buf, outline...)
}

func (o *output) writeField(f *Field) {
	o.place, o.path = f.place, o.path[:0]
	start, err := len(o.buf), f.rows.err()
	if err == nil {
		err = parallel.Guarded(func() error { return f.write(o) })
	}
	if err != nil {
		o.path = o.path[:0]
		_ = o.nullFrom(start, err, false) // a failure is in the request
	}
}

// output is the response while it is written.
type output struct {
	*Request
	ctx context.Context
	buf []byte
	// reserved is the capacity of buf that the meter knows of.
	reserved int

	place *graphql.FieldContext // of the Field that is being written
	path  []step                // from there down to what is being written
	// The fields written since the limits were last checked, and the length of buf then.
	uncounted, counted int
}

// step is a field, or else an index in a list.
type step struct {
	field *ast.Field
	index int
}

// The limits are checked after this much work, and not for every field.
const (
	checkFields = 4096
	checkBytes  = 256 << 10
	// minRoom is kept free in the buffer, so that small values are appended with no thought for its size.
	minRoom = 2 << 10
)

func (o *output) checkLimitsIfDue() error {
	if o.uncounted < checkFields && len(o.buf)-o.counted < checkBytes && len(o.buf)+minRoom <= o.reserved {
		return nil
	}
	return o.grow(0)
}

func (o *output) checkLimits() error {
	o.failOn(o.ctx.Err())
	o.count(o.uncounted, max(0, len(o.buf)-o.counted))
	if o.uncounted, o.counted = 0, len(o.buf); o.hasFailed() {
		return errAbandoned
	}
	return nil
}

// grow checks the limits, and reserves room in the buffer for that many bytes more.
func (o *output) grow(bytes int) error {
	if len(o.buf) > 0 && int64(bytes) > o.Limits.MaxResponseBytes {
		o.Fail(o.tooManyBytes())
	}
	if err := o.checkLimits(); err != nil {
		return err
	}
	size, needed := cap(o.buf), len(o.buf)+bytes+minRoom
	if needed > size {
		size = int(pool.Capacity(int64(max(needed, size+size/4))))
	}
	if size > o.reserved {
		if o.failOn(o.meter.Reserve(int64(size - o.reserved))); o.hasFailed() {
			return errAbandoned
		}
		o.reserved = size
	}
	if size > cap(o.buf) {
		grown := append(pool.Get(size)[:0], o.buf...)
		pool.Put(o.buf)
		o.buf = grown
	}
	return nil
}

// report adds an error at the current path.
func (o *output) report(err error) {
	if errors.Is(err, errAbandoned) || o.errorCount.Load() > maxErrors {
		return
	}
	path, field := slices.Grow(o.place.Path(), len(o.path)), o.place.Field.Field
	for _, s := range o.path {
		if s.field == nil {
			path = append(path, ast.PathIndex(s.index))
		} else {
			path, field = append(path, ast.PathName(s.field.Alias)), s.field
		}
	}
	if shown := PresentError(o.ctx, &gqlerror.Error{Err: err, Path: path, Locations: locationsOf(field)}); shown != nil {
		o.errors = append(o.errors, shown)
	}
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
		} else {
			err = o.checkLimitsIfDue()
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

// longText is text for a cell, which may be of any size.
func (o *output) longText(text string) error {
	if len(text) > minRoom {
		if err := o.grow(cell.StringRoom(text)); err != nil {
			return err
		}
	}
	return o.text(text)
}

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
