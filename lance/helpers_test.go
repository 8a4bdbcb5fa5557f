package lance_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newReader(t testing.TB, options lance.Options) *lance.Reader {
	reader := lance.NewReader(options)
	t.Cleanup(func() { _ = reader.Close() })
	return reader
}

// wantError checks an error's kind, and that its message has each part.
func wantError(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one that is %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the message %q lacks %q", err, part)
		}
	}
	if strings.Contains(err.Error(), filepath.ToSlash(os.TempDir())+"/") {
		t.Errorf("the message %q holds an absolute path", err)
	}
}

// bucket is the location of a memoryStore's files.
const bucket = "mem://bucket"

// memoryStore is a remote store that holds a folder's files.
type memoryStore struct {
	files map[string][]byte
	// before, if set, runs at the start of each request, and may fail it.
	before func(location string) error
}

func loadStore(t testing.TB, dir string) *memoryStore {
	s := &memoryStore{files: map[string][]byte{}}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			s.files[bucket+"/"+name], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	})
	return must(s, err)(t)
}

func (s *memoryStore) names() []string { return slices.Sorted(maps.Keys(s.files)) }

func (s *memoryStore) request(location string) error {
	if s.before == nil {
		return nil
	}
	return s.before(location)
}

func (s *memoryStore) Stat(_ context.Context, location string) (lance.FileInfo, error) {
	data, ok := s.files[location]
	if err := s.request(location); err != nil {
		return lance.FileInfo{}, err
	} else if !ok {
		return lance.FileInfo{}, lance.ErrNotFound
	}
	return lance.FileInfo{Location: location, Size: int64(len(data))}, nil
}

func (s *memoryStore) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	info, err := s.Stat(ctx, location)
	if err != nil {
		return nil, err
	}
	if length < 0 {
		length = info.Size - offset
	}
	if offset > info.Size || length > info.Size-offset {
		return nil, io.ErrUnexpectedEOF
	}
	return io.NopCloser(bytes.NewReader(s.files[location][offset : offset+length])), nil
}

func (s *memoryStore) List(_ context.Context, dir string, recursive bool) iter.Seq2[lance.FileInfo, error] {
	return func(yield func(lance.FileInfo, error) bool) {
		if err := s.request(dir); err != nil {
			yield(lance.FileInfo{}, err)
			return
		}
		for _, name := range s.names() {
			rest, ok := strings.CutPrefix(name, dir+"/")
			if ok && (recursive || !strings.Contains(rest, "/")) && !yield(lance.FileInfo{Location: name, Size: int64(len(s.files[name]))}, nil) {
				return
			}
		}
	}
}

type meter struct {
	reads, bytes atomic.Int64
	refuse       error
}

func (m *meter) Read(bytes int64)    { m.reads.Add(1); m.bytes.Add(bytes) }
func (m *meter) Reserve(int64) error { return m.refuse }

func metered(t testing.TB) (context.Context, *meter) {
	m := &meter{}
	return lance.WithMeter(t.Context(), m), m
}

// takeText takes rows and prints each column on a line.
func takeText(ctx context.Context, table *lance.Table, keys lance.Keys, paths ...string) (string, error) {
	columns, err := table.Select(paths...)
	if err != nil {
		return "", err
	}
	batch, err := table.Take(ctx, keys, columns...)
	if err != nil {
		return "", err
	}
	var lines []string
	for _, values := range batch.Columns() {
		lines = append(lines, values.String())
	}
	return strings.Join(lines, "\n"), nil
}

// blobsIn resolves the blobs at any depth of an array.
func blobsIn(table *lance.Table, field arrow.Field, values arrow.Array) (blobs []lance.Blob, err error) {
	if name, _ := field.Metadata.GetValue("ARROW:extension:name"); name == lance.ExtensionBlob {
		for i := range values.Len() {
			if values.IsValid(i) {
				blob, blobErr := table.Blob(values, i)
				blobs, err = append(blobs, blob), errors.Join(err, blobErr)
			}
		}
		return blobs, err
	}
	switch nested := values.(type) {
	case *array.Struct:
		for i, child := range nested.DataType().(*arrow.StructType).Fields() {
			more, childErr := blobsIn(table, child, nested.Field(i))
			blobs, err = append(blobs, more...), errors.Join(err, childErr)
		}
	case array.ListLike:
		return blobsIn(table, nested.DataType().(arrow.ListLikeType).ElemField(), nested.ListValues())
	}
	return blobs, err
}

// readAll prints every cell and blob of a table's latest version.
func readAll(ctx context.Context, reader *lance.Reader, location string) (string, error) {
	table, err := reader.Open(ctx, location, lance.At{})
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for batch, err := range table.Scan(ctx, lance.ScanOptions{Columns: append(table.Columns(), lance.RowID)}) {
		if err != nil {
			return "", err
		}
		for i, values := range batch.Columns() {
			blobs, err := blobsIn(table, batch.Schema().Field(i), values)
			payloads, errs := table.ReadBlobs(ctx, blobs)
			if err := errors.Join(append(errs, err)...); err != nil {
				return "", err
			}
			fmt.Fprintf(&text, "%v %x\n", values, payloads)
		}
	}
	return text.String(), nil
}
