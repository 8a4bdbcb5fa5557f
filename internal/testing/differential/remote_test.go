package differential

import (
	"context"
	"io"
	"iter"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

const bucket = "s3://corpus"

// TestCorpusInABucket covers the reader's other way of reading: merged ranges, in parallel, through its cache.
func TestCorpusInABucket(t *testing.T) {
	t.Parallel()
	folder := testtables.Testdata(t, "corpus")
	checkCases(t, folder, newFolderStore(t, folder))
}

func newFolderStore(t *testing.T, folder string) folderStore {
	t.Helper()
	folder, err := lance.CleanLocation(folder)
	if err != nil {
		t.Fatal(err)
	}
	files := lance.NewReader(lance.Options{})
	t.Cleanup(func() { _ = files.Close() })
	return folderStore{files.Store(), folder}
}

// folderStore serves a local folder as the bucket.
type folderStore struct {
	files  lance.Store
	folder string
}

func (s folderStore) local(location string) string {
	return s.folder + strings.TrimPrefix(location, bucket)
}

func (s folderStore) remote(info lance.FileInfo, err error) (lance.FileInfo, error) {
	info.Location = bucket + strings.TrimPrefix(info.Location, s.folder)
	return info, err
}

func (s folderStore) Stat(ctx context.Context, location string) (lance.FileInfo, error) {
	return s.remote(s.files.Stat(ctx, s.local(location)))
}

func (s folderStore) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	return s.files.Open(ctx, s.local(location), offset, length)
}

func (s folderStore) List(ctx context.Context, dir string, recursive bool) iter.Seq2[lance.FileInfo, error] {
	return func(yield func(lance.FileInfo, error) bool) {
		for info, err := range s.files.List(ctx, s.local(dir), recursive) {
			if !yield(s.remote(info, err)) {
				return
			}
		}
	}
}
