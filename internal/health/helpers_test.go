package health

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lanceql/lanceql/lance"
)

// subject is a table with a reader and an inspector of its own.
type subject struct {
	*Inspector
	t      *testing.T
	reader *lance.Reader
	table  *lance.Table
}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func openWith(t *testing.T, location string, at lance.At, options lance.Options) *subject {
	t.Helper()
	reader := lance.NewReader(options)
	s := &subject{Inspector: New(reader.Store(), Options{}), t: t, reader: reader}
	t.Cleanup(func() {
		s.Close()
		reader.Close()
	})
	s.table = must(reader.Open(t.Context(), location, at))
	return s
}

func open(t *testing.T, location string) *subject {
	t.Helper()
	return openWith(t, location, lance.At{}, lance.Options{})
}

func (s *subject) usage() DiskUsage    { return must(s.OnDisk(s.t.Context(), s.table)) }
func (s *subject) findings() []Finding { return must(s.Findings(s.t.Context(), s.table)) }

// finding is the first with that code, or nil.
func (s *subject) finding(code string) *Finding {
	findings := s.findings()
	if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Code == code }); i >= 0 {
		return &findings[i]
	}
	return nil
}

// summary is such as "WARNING SMALL_FILES, INFO LEGACY_BLOB_COLUMN".
func (s *subject) summary() string {
	var parts []string
	for _, f := range s.findings() {
		parts = append(parts, string(f.Severity)+" "+f.Code)
	}
	return strings.Join(parts, ", ")
}

// filesUnder finds the files whose names end so, without any of the code under test.
func filesUnder(dir, suffix string) (paths []string, bytes int64) {
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
			paths, bytes = append(paths, path), bytes+must(os.Stat(path)).Size()
		}
		return err
	}))
	return paths, bytes
}

func bytesUnder(dir, suffix string) int64 {
	_, bytes := filesUnder(dir, suffix)
	return bytes
}

type meter struct{ reads, bytes atomic.Int64 }

func (m *meter) Read(bytes int64) {
	m.reads.Add(1)
	m.bytes.Add(bytes)
}

func (*meter) Reserve(int64) error { return nil }
