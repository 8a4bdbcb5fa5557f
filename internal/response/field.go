package response

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/internal/query"
)

// Field is the value of a field that yields rows: a row, a list of them or a connection. The field must be nullable.
type Field struct {
	// place is the field's own, for the paths of errors.
	place *graphql.FieldContext
	rows  *rowSet
	write func(*output) error
	// nested are further sets that are loaded for write, which answers for their errors itself.
	nested []*rowSet
}

func newField(ctx context.Context, rows *rowSet, write func(*output) error) *Field {
	return &Field{place: graphql.GetFieldContext(ctx), rows: rows, write: write}
}

// fieldMark stands for a Field in the outline. JSON has no other NUL, not even in a string.
var fieldMark = []byte{0}

// MarshalGQL implements graphql.Marshaler. gqlgen calls it in the order of the query, on one goroutine, and not
// for a field whose parent has become null.
func (f *Field) MarshalGQL(w io.Writer) {
	q := f.rows.request
	q.fields = append(q.fields, f)
	_, _ = w.Write(fieldMark)
}

// UnmarshalGQL is the counterpart that gqlgen requires. No argument has this type.
func (*Field) UnmarshalGQL(any) error { return errors.ErrUnsupported }

// Row compiles the selection on one row, for the field whose resolver was given ctx.
func Row(ctx context.Context, view *query.View, kind query.KeyKind, key uint64) *Field {
	set := newRowSet(ctx, view, query.Keys{Kind: kind, Values: []uint64{key}})
	row := set.compileRow(ctx, currentField(ctx))
	return newField(ctx, set, func(o *output) error { return row(o, 0) })
}

// Rows is Row for a list. An absent row is null, where the field's type allows that.
func Rows(ctx context.Context, view *query.View, keys query.Keys) *Field {
	set := newRowSet(ctx, view, keys)
	f := currentField(ctx)
	row := set.compileRow(ctx, f)
	return newField(ctx, set, func(o *output) error { return o.list(len(keys.Values), f.Definition.Type.Elem.NonNull, row) })
}

// gqlgen holds about resolvedFieldBytes for each field until the outline is written. That is reserved in steps.
const resolvedFieldBytes, fieldsPerReservation = 400, 1024

// InterceptField is gqlgen's field middleware. It holds what gqlgen resolves to the request's limits.
func InterceptField(ctx context.Context, next graphql.Resolver) (any, error) {
	q := RequestOf(ctx)
	if q == nil { // a subscription's own field, before any event
		return next(ctx)
	}
	if q.count(1, len(graphql.GetFieldContext(ctx).Field.Alias))%fieldsPerReservation == 0 {
		q.failOn(q.meter.Reserve(fieldsPerReservation * resolvedFieldBytes))
	}
	if q.hasFailed() {
		return nil, errAbandoned
	}
	result, err := next(ctx)
	q.failOn(q.Tx.Err())
	if bytes := textBytesOf(result); bytes > 0 {
		q.count(0, bytes)
		q.failOn(q.meter.Reserve(int64(bytes)))
	}
	return result, err
}

// textBytesOf is the length of a result that the table's contents can make large.
func textBytesOf(result any) (bytes int) {
	switch result := result.(type) {
	case json.RawMessage:
		return len(result)
	case []json.RawMessage:
		for _, text := range result {
			bytes += len(text)
		}
	case []string:
		for _, text := range result {
			bytes += len(text) + len(`"",`)
		}
	}
	return bytes
}
