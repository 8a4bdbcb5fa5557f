package testtables

import (
	"context"
	"io"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/lance"
)

// Bucket is the location at which a FolderStore serves its folder.
const Bucket = "s3://tables"

// FolderStore is a remote store that reads a local folder.
type FolderStore struct {
	// Delay is how long each request takes. Inside package synctest, it makes the clock count round trips.
	Delay time.Duration

	files  lance.Store
	folder string
}

// NewFolderStore returns a store that lasts as long as the test.
func NewFolderStore(t testing.TB, folder string) *FolderStore {
	t.Helper()
	folder, err := lance.CleanLocation(folder)
	if err != nil {
		t.Fatal(err)
	}
	files := lance.NewReader(lance.Options{})
	t.Cleanup(func() { _ = files.Close() })
	return &FolderStore{files: files.Store(), folder: folder}
}

// request waits for the delay, and returns the file that a location names.
func (s *FolderStore) request(location string) string {
	time.Sleep(s.Delay)
	return s.folder + strings.TrimPrefix(location, Bucket)
}

func (s *FolderStore) remote(info lance.FileInfo, err error) (lance.FileInfo, error) {
	info.Location = Bucket + strings.TrimPrefix(info.Location, s.folder)
	return info, err
}

// Stat implements lance.Store.
func (s *FolderStore) Stat(ctx context.Context, location string) (lance.FileInfo, error) {
	return s.remote(s.files.Stat(ctx, s.request(location)))
}

// Open implements lance.Store.
func (s *FolderStore) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	return s.files.Open(ctx, s.request(location), offset, length)
}

// List implements lance.Store.
func (s *FolderStore) List(ctx context.Context, dir string, recursive bool) iter.Seq2[lance.FileInfo, error] {
	return func(yield func(lance.FileInfo, error) bool) {
		for info, err := range s.files.List(ctx, s.request(dir), recursive) {
			if !yield(s.remote(info, err)) {
				return
			}
		}
	}
}
