package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

func TestStreamsReuseDescriptorsOfTheSameFileOnly(t *testing.T) {
	dir, fs := filepath.ToSlash(t.TempDir()), New(nil, nil, 2)
	defer fs.Close()
	write := func(name, content string) {
		if err := errors.Join(os.WriteFile(dir+"/new", []byte(content), 0o600), os.Rename(dir+"/new", dir+"/"+name)); err != nil {
			t.Fatal(err)
		}
	}
	read := func(name string, offset int64, want string) *os.File {
		t.Helper()
		stream, err := fs.Open(t.Context(), dir+"/"+name, offset, -1)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(stream)
		if err = errors.Join(err, stream.Close(), stream.Close()); err != nil || string(got) != want {
			t.Errorf("read %q (%v), want %q", got, err, want)
		}
		return stream.(*section).from.file
	}
	write("a", "first")
	write("b", "second")
	write("c", "third")
	a, b := read("a", 2, "rst"), read("b", 0, "second")
	if read("a", 0, "first") != a || read("b", 1, "econd") != b {
		t.Error("a file was opened again")
	}
	read("c", 0, "third")
	if _, err := a.Stat(); !errors.Is(err, os.ErrClosed) {
		t.Errorf("past the limit, the oldest descriptor gives %v", err)
	}

	write("b", "change")
	read("b", 0, "change")
	if err := os.Remove(dir + "/b"); err != nil {
		t.Fatal(err)
	}
	if _, err := fs.Open(t.Context(), dir+"/b", 0, -1); !errors.Is(err, fault.ErrNotFound) {
		t.Errorf("a deleted file gives %v", err)
	}
}
