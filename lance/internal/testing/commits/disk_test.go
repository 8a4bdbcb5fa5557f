//go:build linux || darwin

package commits

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/lanceql/lanceql/lance"
)

// A limit on the size of files makes the kernel cut a write short, as a full disk does. It holds for a whole
// process, so the test runs in one of its own.
func TestFullDisk(t *testing.T) {
	const inChild = "LANCEQL_TEST_FULL_DISK"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestFullDisk$")
		child.Env = append(os.Environ(), inChild+"=1")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	var unlimited syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	s := local(t)
	table := s.start(t, lance.CreateOptions{})
	for name, write := range map[string]func() (*lance.Table, error){
		"append": func() (*lance.Table, error) { return s.Append(t.Context(), table, rows(20, 1)) },
		"add":    func() (*lance.Table, error) { return s.AddColumns(t.Context(), table, int64Field("x")) },
		"fill":   func() (*lance.Table, error) { return s.fill(t.Context(), table, 0, every) },
	} {
		before := s.open(t).Version()
		for limit := uint64(1); ; limit += 1 + limit/4 {
			check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: unlimited.Max}))
			_, err := write()
			check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited))
			if err == nil && limit > 1 {
				break
			}
			wantError(t, err, lance.ErrUnavailable, "file too large")
			if left := must(filepath.Glob(s.location + "/*/.tmp*"))(t); s.open(t).Version() != before || len(left) > 0 {
				t.Fatalf("%s within %d bytes left version %d and %v", name, limit, s.open(t).Version(), left)
			}
		}
	}
	if ids, filled := verify(t, s.open(t)); len(ids) != 21 || filled != 10 {
		t.Errorf("there are %v and %d values", ids, filled)
	}
	if files := must(filepath.Glob(s.location + "/data/*.lance"))(t); len(files) != 4 {
		t.Errorf("the data files are %v; want the 4 that were committed", files)
	}
}
