package index

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

var conditions = map[string][]string{
	"score": {"score = 2", "score > -1.5", "score IS NULL"},
	"label": {"label = 'a'", "label != 'a'", "upper(label) = 'A'"},
	"tags":  {"array_has_all(tags, ['a', 'cat'])", "tags IS NULL"},
	"zoned": {"zoned = 3"},
	"text":  {"contains(text, 'catalog')"},
}

// ask runs every decoder of a segment, and returns its first fault.
func ask(ctx context.Context, t *testing.T, s *lance.IndexSegment) error {
	k, err := kindOf(s)
	for i := 0; err == nil && i < 2*len(conditions[s.Column.Path]); i++ {
		condition, unsuited := expr.Compile(s.Table(), conditions[s.Column.Path][i/2], nil, 10)
		if unsuited != nil { // the column's type was changed
			continue
		}
		q := Question{Term: condition.Conjuncts()[0], Wanted: i%2 == 0, MayEvaluate: true}
		_, q.Values = ValuesOf(q.Term, q.Wanted)
		var p *probe
		if p, err = k.plan(ctx, s, q); p == nil {
			continue
		}
		rows, err := p.find(ctx)
		if err != nil {
			return err
		}
		if rows.AndNot(Covered(s)); !rows.IsEmpty() {
			t.Fatalf("%s gave rows that it does not cover", s.Name)
		}
	}
	order, _ := OpenOrder(ctx, []*lance.IndexSegment{s})
	for i := 0; order != nil && err == nil && i < 2; i++ {
		_, err = order.Next(ctx, Values{LeastKey, nanKey}, i == 0, 40)
	}
	return err
}

// FuzzScalarIndex changes bytes of one file of an index, or of the manifest, which has the fragment reuse index.
func FuzzScalarIndex(f *testing.F) {
	const version = 14 // rows have been moved, rewritten and deleted by then
	root := f.TempDir()
	if err := os.CopyFS(root, os.DirFS(testtables.Testdata(f, "scalar_indices", "history_deferred.lance"))); err != nil {
		f.Fatal(err)
	}
	segmentsOf := func(t testing.TB) []*lance.IndexSegment {
		reader := lance.NewReader(lance.Options{MaxReadBytes: 1 << 20})
		t.Cleanup(func() { _ = reader.Close() })
		table, err := reader.Open(t.Context(), filepath.ToSlash(root), lance.At{Version: version})
		if err != nil {
			return nil
		}
		segments, _ := table.IndexSegments(t.Context())
		return segments
	}
	files := []string{filepath.Join(root, "_versions", "18446744073709551601.manifest")}
	for _, s := range segmentsOf(f) {
		own, _ := filepath.Glob(filepath.Join(root, "_indices", s.UUID, "*"))
		files = append(files, own...)
	}
	if len(files) != 7 {
		f.Fatalf("the files are %v", files)
	}
	for i := range 20 * len(files) {
		f.Add(uint8(i), uint16(i*397), []byte{byte(i) | 1})
	}
	f.Fuzz(func(t *testing.T, which uint8, at uint16, flipped []byte) {
		file := files[int(which)%len(files)]
		whole, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		defer os.WriteFile(file, whole, 0o600) //nolint:errcheck // The next input would show it.
		damaged := []byte(string(whole))
		for i, bits := range flipped {
			damaged[(int(at)+i)%len(damaged)] ^= bits
		}
		if err := os.WriteFile(file, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		for _, s := range segmentsOf(t) {
			// The reader words a panic that it recovered from in this way.
			if err := ask(t.Context(), t, s); err != nil && (errcode.Of(err) == errcode.Internal || strings.Contains(err.Error(), "unexpectedly")) {
				t.Fatalf("%s: %v", s.Name, err)
			}
		}
	})
}
