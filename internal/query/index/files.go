package index

import (
	"context"
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// field is a column that an index file must have.
type field struct {
	name string
	columnar.Type
}

var (
	countType  = columnar.Type{Kind: columnar.Int}
	idType     = columnar.Type{Kind: columnar.Uint}
	binaryType = columnar.Type{Kind: columnar.Binary}
)

// open opens a file, and checks that the values of its columns mean what the caller takes them for.
func open(ctx context.Context, s *lance.IndexSegment, name string, fields ...field) (*lance.IndexFile, error) {
	file, err := s.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, want := range fields {
		at := file.Schema().FieldIndices(want.name)
		if len(at) != 1 {
			return nil, Damaged("%s has no column %q", name, want.name)
		}
		have := columnar.TypeOf(&lance.Column{Type: file.Schema().Field(at[0]).Type})
		if have.Kind != want.Kind || have.Unit != want.Unit || have.Scale != want.Scale || have.Precision != want.Precision {
			return nil, Unsupported("the column %q of %s is not of the type that the table's column calls for", want.name, name)
		}
	}
	return file, nil
}

// readWhole opens a file, and reads every row of the fields.
func readWhole(ctx context.Context, s *lance.IndexSegment, name string, fields ...field) (*lance.IndexFile, []arrow.Array, error) {
	file, err := open(ctx, s, name, fields...)
	if err != nil {
		return nil, nil, err
	}
	// A constant column takes no room in a file, so its size does not bound what is made for each row.
	if file.Rows() > maxDirectoryRows {
		return nil, nil, Unsupported("%s has more than %d rows", name, maxDirectoryRows)
	}
	if err := cost.Reserve(ctx, file.Rows()*directoryRowBytes); err != nil {
		return nil, nil, err
	}
	batch, err := file.Read(ctx, []lance.RowRange{{End: file.Rows()}}, namesOf(fields)...)
	if err != nil {
		return nil, nil, err
	}
	return file, batch.Columns(), nil
}

// A directory is what is read of an index before any look-up: its pages' or zones' bounds, or its keys.
const maxDirectoryRows, directoryRowBytes = 2 << 20, 64

func namesOf(fields []field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}

// loadDirectory is lance.LoadCached for the one directory of a segment. What its load reserves is released.
func loadDirectory[V any](ctx context.Context, s *lance.IndexSegment, load func(context.Context, *lance.IndexSegment) (V, int, error)) (V, error) {
	return lance.LoadCached(ctx, s, lance.IndexKey{Name: s.Type + " " + s.Column.Type.String()}, func() (V, int, error) {
		ctx, release := cost.Scope(ctx)
		defer release()
		return load(ctx, s)
	})
}

// parts are the pages or the bitmaps of a file, each a run of rows that is decoded and cached by itself.
type parts[V any] struct {
	name, file string
	fields     []field
	rows       int64 // of each but the last
	// decode must keep nothing of the arrays.
	decode func(part int, arrays []arrow.Array, start, end int) (V, int, error)
}

// load returns the parts with these ascending numbers, and reads those that are not cached in one go.
func (p parts[V]) load(ctx context.Context, s *lance.IndexSegment, numbers []int) ([]V, error) {
	key := func(i int) lance.IndexKey { return lance.IndexKey{Name: p.name, A: int64(numbers[i])} }
	loaded := make([]V, len(numbers))
	var missing []int
	for i := range numbers {
		var ok bool
		if loaded[i], ok = lance.Cached[V](s, key(i)); !ok {
			missing = append(missing, i)
		}
	}
	if len(missing) == 0 {
		return loaded, nil
	}
	ctx, release := cost.Scope(ctx)
	defer release()
	read := sync.OnceValues(func() (arrow.RecordBatch, error) {
		file, err := open(ctx, s, p.file, p.fields...)
		if err != nil {
			return nil, err
		}
		ranges := make([]lance.RowRange, len(missing))
		for j, i := range missing {
			start := int64(numbers[i]) * p.rows
			ranges[j] = lance.RowRange{Start: start, End: max(min(start+p.rows, file.Rows()), start+1)}
		}
		return file.Read(ctx, ranges, namesOf(p.fields)...)
	})
	for j, i := range missing {
		var err error
		loaded[i], err = lance.LoadCached(ctx, s, key(i), func() (value V, size int, err error) {
			batch, err := read()
			if err == nil {
				start := int64(j) * p.rows
				value, size, err = p.decode(numbers[i], batch.Columns(), int(start), int(min(start+p.rows, batch.NumRows())))
			}
			if err == nil {
				err = cost.Reserve(ctx, int64(size))
			}
			return value, size, err
		})
		if err != nil {
			return nil, err
		}
	}
	return loaded, nil
}

// remoteJobs is how many look-ups or files are read from a bucket at once.
const remoteJobs = 16

// EachJob runs jobs at once if they wait for a bucket, and else in turn.
func EachJob(ctx context.Context, remote bool, n int, job func(ctx context.Context, i int) error) error {
	if remote {
		return parallel.Each(ctx, n, remoteJobs, job)
	}
	return parallel.Each(ctx, n, 1, job)
}

// keys holds keys end to end.
type keys struct {
	data string
	ends []uint32
}

// keysOf gives the keys of the rows of a from start up to end.
func keysOf(t columnar.Type, a arrow.Array, start, end int) (keys, error) {
	var values columnar.Values
	values.Load(&t, a, start, end)
	data, ends := make([]byte, 0, 8*(end-start)), make([]uint32, end-start)
	for i, valid := range values.Valid {
		if valid != 0 {
			data = values.AppendKey(data, t.Kind, i)
		}
		if ends[i] = uint32(len(data)); len(data) > math.MaxInt32 {
			return keys{}, Unsupported("its values are too large")
		}
	}
	return keys{string(data), ends}, nil
}

func (k keys) count() int { return len(k.ends) }
func (k keys) size() int  { return len(k.data) + 4*len(k.ends) }

func (k keys) at(i int) string {
	if i == 0 {
		return k.data[:k.ends[0]]
	}
	return k.data[k.ends[i-1]:k.ends[i]]
}

// KeyOf gives the key of the first value in an array of a column.
func KeyOf(column *lance.Column, a arrow.Array) (string, error) {
	k, err := keysOf(columnar.TypeOf(column), a, 0, 1)
	return k.data, err
}

// nanKey is the key of every NaN.
var nanKey = string((&columnar.Values{Floats: []float64{math.NaN()}}).AppendKey(nil, columnar.Float, 0))

// boundsOf gives the keys of a column of least or greatest values. Lance puts a NaN with a sign below every
// number, where we have all NaNs above, so such a bound becomes NullKey.
func boundsOf(t columnar.Type, a arrow.Array) ([]string, error) {
	k, err := keysOf(t, a, 0, a.Len())
	var values columnar.Values
	if t.Kind == columnar.Float {
		values.Load(&t, a, 0, a.Len())
	}
	bounds := make([]string, k.count())
	for i := range bounds {
		if bounds[i] = k.at(i); t.Kind == columnar.Float && bounds[i] == nanKey && math.Signbit(values.Floats[i]) {
			bounds[i] = NullKey
		}
	}
	return bounds, err
}

// numbersOf reads a column of countType or idType.
func numbersOf(t columnar.Type, a arrow.Array) []int64 {
	var values columnar.Values
	values.Load(&t, a, 0, a.Len())
	for i := 0; t.Kind == columnar.Uint && i < len(values.Ints); i++ {
		values.Ints[i] ^= columnar.UintBias
	}
	return values.Ints
}
