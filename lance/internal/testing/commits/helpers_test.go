package commits

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, kind error, part string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(fmt.Sprint(err), part) {
		t.Fatalf("got %v; want %v with %q", err, kind, part)
	}
}

// A subject is a table of the columns id and note, to which the tests add derived: a struct of twice the id and a blob.
type subject struct {
	location string
	reader   *lance.Reader
	*lance.Writer
}

func newSubject(t testing.TB, location string, remote lance.Store) *subject {
	reader := lance.NewReader(lance.Options{Remote: remote})
	t.Cleanup(func() { _ = reader.Close() })
	return &subject{location, reader, lance.NewWriter(reader)}
}

func local(t testing.TB) *subject { return newSubject(t, t.TempDir()+"/t.lance", nil) }

func (s *subject) open(t testing.TB) *lance.Table {
	t.Helper()
	return must(s.reader.Open(t.Context(), s.location, lance.At{}))(t)
}

func rows(first, count int) array.RecordReader {
	var text strings.Builder
	for id := first; id < first+count; id++ {
		fmt.Fprintf(&text, `{"id": %d, "note": 0}`, id)
	}
	schema := arrow.NewSchema([]arrow.Field{int64Field("id"), int64Field("note")}, nil)
	return array.NewJSONReader(strings.NewReader(text.String()), schema, array.WithChunk(7))
}

func int64Field(name string) arrow.Field {
	return arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64, Nullable: true}
}

func int64s(values ...int64) arrow.Array {
	b := array.NewInt64Builder(memory.DefaultAllocator)
	b.AppendValues(values, nil)
	return b.NewArray()
}

func derivedField(format string) arrow.Field {
	blob := arrow.Field{Name: "blob", Type: arrow.BinaryTypes.LargeBinary, Nullable: true, Metadata: arrow.MetadataFrom(map[string]string{"lance-encoding:blob": "true"})}
	if format == "2.2" {
		blob.Metadata = arrow.MetadataFrom(map[string]string{"ARROW:extension:name": "lance.blob.v2"})
		blob.Type = arrow.StructOf(arrow.Field{Name: "data", Type: blob.Type, Nullable: true}, arrow.Field{Name: "uri", Type: arrow.BinaryTypes.String, Nullable: true})
	}
	return arrow.Field{Name: "derived", Type: arrow.StructOf(int64Field("twice"), blob), Nullable: true}
}

// payload is large enough for a side file in every fifth row. peer.py has the same rule.
func payload(id int64) []byte {
	if id%5 == 0 {
		return bytes.Repeat(fmt.Appendf(nil, "%07d", id), 10_000)
	}
	return fmt.Appendf(nil, "%07d", id)
}

func derive(ids []int64) arrow.Array {
	b := array.NewStructBuilder(memory.DefaultAllocator, derivedField("2.1").Type.(*arrow.StructType))
	for _, id := range ids {
		b.Append(true)
		b.FieldBuilder(0).(*array.Int64Builder).Append(2 * id)
		b.FieldBuilder(1).(*array.BinaryBuilder).Append(payload(id))
	}
	return b.NewArray()
}

// start creates ids 0 to 19 in two fragments, and adds the column.
func (s *subject) start(t testing.TB, options lance.CreateOptions) *lance.Table {
	t.Helper()
	options.FragmentRows = 10
	table := must(s.Create(t.Context(), s.location, rows(0, 20), options))(t)
	return must(s.AddColumns(t.Context(), table, derivedField(table.FormatVersion())))(t)
}

// stage stages, in batches of four, the fragment's rows that pick chooses and that have no value yet. It counts them.
func (s *subject) stage(ctx context.Context, table *lance.Table, fragment uint64, pick func(id int64) bool) (r *lance.Replacement, count int, err error) {
	if r, err = s.Replace(table, "derived", fragment); err != nil {
		return nil, 0, err
	}
	staged, err := r.Staged(ctx)
	if err != nil {
		return nil, 0, err
	}
	columns, _ := table.Select("_rowaddr", "id", "derived.twice")
	var positions []uint32
	var ids []int64
	for batch, err := range table.Scan(ctx, lance.ScanOptions{Columns: columns}) {
		if err != nil {
			return nil, 0, err
		}
		for i, address := range batch.Column(0).(*array.Uint64).Uint64Values() {
			id := batch.Column(1).(*array.Int64).Value(i)
			if address>>32 == fragment && batch.Column(2).IsNull(i) && pick(id) && !slices.Contains(staged, uint32(address)) {
				positions, ids = append(positions, uint32(address)), append(ids, id)
			}
		}
	}
	for count < len(ids) {
		end := min(count+4, len(ids))
		if err := r.Stage(ctx, positions[count:end], derive(ids[count:end])); err != nil {
			return nil, count, err
		}
		count = end
	}
	return r, count, nil
}

func every(int64) bool { return true }

func (s *subject) fill(ctx context.Context, table *lance.Table, fragment uint64, pick func(int64) bool) (*lance.Table, error) {
	r, _, err := s.stage(ctx, table, fragment, pick)
	if err != nil {
		return nil, err
	}
	return r.Commit(ctx)
}

func (s *subject) fillAll(t testing.TB) {
	t.Helper()
	table := s.open(t)
	for _, fragment := range table.Fragments() {
		must(s.fill(t.Context(), table, fragment.ID, every))(t)
	}
}

// verify fails if any value is on the wrong row. It returns the ids, ascending, and how many have a value.
func verify(t testing.TB, table *lance.Table) (ids []int64, filled int) {
	t.Helper()
	columns, err := table.Select("id", "derived.twice", "derived.blob")
	if err != nil {
		columns = must(table.Select("id"))(t)
	}
	for batch, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: columns}) {
		check(t, err)
		for i, id := range batch.Column(0).(*array.Int64).Int64Values() {
			if ids = append(ids, id); len(columns) == 1 || batch.Column(1).IsNull(i) {
				continue
			}
			filled++
			data, errs := table.ReadBlobs(t.Context(), []lance.Blob{must(table.Blob(batch.Column(2), i))(t)})
			if twice := batch.Column(1).(*array.Int64).Value(i); errs[0] != nil || twice != 2*id || !bytes.Equal(data[0], payload(id)) {
				t.Fatalf("version %d: the row with id %d has %d and %.20q (%v)", table.Version(), id, twice, data[0], errs[0])
			}
		}
	}
	slices.Sort(ids)
	return ids, filled
}

// A peer is a process of pylance that runs statements in the namespace of peer.py.
type peer struct {
	in  io.Writer
	out *bufio.Reader
}

func startPeer(t testing.TB) *peer {
	command := exec.CommandContext(t.Context(), testtables.Interpreter(t), "peer.py")
	command.Stderr, command.Env = os.Stderr, append(os.Environ(), "LANCE_LOG=error")
	p := &peer{must(command.StdinPipe())(t), bufio.NewReader(must(command.StdoutPipe())(t))}
	check(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	return p
}

// try returns what the statements print, and their exception.
func (p *peer) try(s *subject, statements string) (string, error) {
	var reply struct{ Printed, Error string }
	if err := json.NewEncoder(p.in).Encode([]string{s.location, statements}); err != nil {
		return "", err
	}
	line, err := p.out.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &reply)
	}
	if err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return strings.TrimSpace(reply.Printed), err
}

func (p *peer) run(t testing.TB, s *subject, statements string) string {
	t.Helper()
	return must(p.try(s, statements))(t)
}

// agree has both readers verify the latest version, and find the same rows.
func (p *peer) agree(t testing.TB, s *subject) (ids []int64, filled int) {
	t.Helper()
	table := s.open(t)
	ids, filled = verify(t, table)
	if got, want := p.run(t, s, "verify()"), fmt.Sprint(table.Version(), filled, ids); got != want {
		t.Fatalf("pylance finds %s\nand we find %s", got, want)
	}
	return ids, filled
}
