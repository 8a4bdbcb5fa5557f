package lance_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func TestDamagedFileIsNamedAndRecovers(t *testing.T) {
	damages := map[string]func(file string, content []byte) error{
		"truncated": func(file string, content []byte) error { return os.WriteFile(file, content[:len(content)/2], 0o600) },
		"emptied":   func(file string, _ []byte) error { return os.WriteFile(file, nil, 0o600) },
		"missing":   func(file string, _ []byte) error { return os.Remove(file) },
	}
	for _, c := range []struct{ table, files string }{
		{"blobs_v2", "data/*.lance"}, {"blobs_v2", "data/*/*.blob"}, {"blobs_legacy_20", "data/*.lance"},
		{"deletions_stable", "_deletions/1-*"}, {"png_v2", "_versions/*.manifest"},
	} {
		for damage, apply := range damages {
			t.Run(c.table+" "+c.files+" "+damage, func(t *testing.T) {
				ctx, database := t.Context(), testtables.Copy(t, c.table, "items")
				location := database + "/" + c.table + ".lance"
				want := must(readAll(ctx, newReader(t, lance.Options{}), location))(t)
				file := must(filepath.Glob(filepath.Join(location, c.files)))(t)[0]
				content := must(os.ReadFile(file))(t)
				if err := apply(file, content); err != nil {
					t.Fatal(err)
				}

				reader := newReader(t, lance.Options{})
				_, err := readAll(ctx, reader, location)
				if damage == "missing" && strings.HasSuffix(file, ".manifest") { // its only version
					wantError(t, err, lance.ErrNotFound, c.table)
				} else {
					wantError(t, err, lance.ErrCorrupt, c.table, filepath.Base(file))
				}
				must(readAll(ctx, reader, database+"/items.lance"))(t)

				if err := os.WriteFile(file, content, 0o600); err != nil {
					t.Fatal(err)
				}
				if got := must(readAll(ctx, reader, location))(t); got != want {
					t.Error("the repaired table reads differently")
				}
			})
		}
	}
}

func TestEveryFailedRequestIsReportedAndNotCached(t *testing.T) {
	for _, name := range []string{"blobs_v2", "deletions_stable", "types_20"} {
		store := loadStore(t, testtables.Copy(t, name))
		location := bucket + "/" + name + ".lance"
		want := must(readAll(t.Context(), newReader(t, lance.Options{}), testtables.Path(t, name)))(t)
		for failing := int64(1); ; failing++ {
			var requests atomic.Int64
			store.before = func(string) error {
				if requests.Add(1) == failing {
					return fmt.Errorf("the connection was reset: %w", lance.ErrUnavailable)
				}
				return nil
			}
			reader := newReader(t, lance.Options{Remote: store})
			got, err := readAll(t.Context(), reader, location)
			if err != nil {
				wantError(t, err, lance.ErrUnavailable, name)
				got = must(readAll(t.Context(), reader, location))(t)
			}
			if got != want {
				t.Fatalf("%s reads wrongly after request %d failed", name, failing)
			}
			if requests.Load() < failing {
				break
			}
		}
	}
}

// editManifest replaces bytes of a table's only manifest with as many others.
func editManifest(t *testing.T, location string, edit func(content []byte) []byte) {
	file := must(filepath.Glob(location + "/_versions/*.manifest"))(t)[0]
	content := must(os.ReadFile(file))(t)
	edited := edit(content)
	if bytes.Equal(content, edited) || len(content) != len(edited) {
		t.Fatal("the edit did not apply")
	}
	if err := os.WriteFile(file, edited, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestManifestPathCannotLeaveTheTable(t *testing.T) {
	ctx, database := t.Context(), testtables.Copy(t, "png_v2")
	location := database + "/png_v2.lance"
	file := must(filepath.Glob(location + "/data/*.lance"))(t)[0]
	name := filepath.Base(file)
	if err := os.Rename(file, filepath.Join(database, name[6:])); err != nil {
		t.Fatal(err)
	}
	editManifest(t, location, func(content []byte) []byte { return bytes.ReplaceAll(content, []byte(name), []byte("../../"+name[6:])) })

	_, err := readAll(ctx, newReader(t, lance.Options{}), location)
	wantError(t, err, lance.ErrForbidden, name[6:])
	must(readAll(ctx, newReader(t, lance.Options{Allow: func(l string) bool { return lance.Within(l, database) }}), location))(t)
}

func TestUnknownTypeSpoilsOnlyItsColumn(t *testing.T) {
	location := testtables.Copy(t, "png_binary") + "/png_binary.lance"
	editManifest(t, location, func(content []byte) []byte {
		return bytes.ReplaceAll(content, []byte("large_binary"), []byte("future_thing"))
	})
	table := testtables.OpenAt(t, location)
	_, err := takeText(t.Context(), table, lance.Offsets(0), "image")
	wantError(t, err, lance.ErrUnsupported, `"image"`, "future_thing")
	if got := must(takeText(t.Context(), table, lance.Offsets(3), "id"))(t); got != "[3]" {
		t.Errorf("got %s", got)
	}
}

// In every version that this writer commits, the ids are a run of numbers and each name spells its id.
const busyWriter = `
import datetime, sys, lance, pyarrow as pa
def rows(start):
    ids = range(start, start + 50)
    return pa.table({"id": list(ids), "name": [f"row {i}" for i in ids]})
table = lance.write_dataset(rows(0), sys.argv[1])
print("ready", flush=True)
for step in range(1, 25):
    table = lance.write_dataset(rows(50 * step), sys.argv[1], mode="append")
    table.delete(f"id < {10 * step}")
    if step % 3 == 0:
        table.optimize.compact_files()
        table.cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)
`

func TestPagingWhileAWriterCompactsAndCleansUp(t *testing.T) {
	location := filepath.Join(t.TempDir(), "busy.lance")
	writer := exec.CommandContext(t.Context(), testtables.Interpreter(t), "-c", busyWriter, location)
	output := must(writer.StdoutPipe())(t)
	if err := writer.Start(); err != nil {
		t.Fatal(err)
	}
	must(bufio.NewReader(output).ReadString('\n'))(t)
	done := make(chan error, 1)
	go func() { done <- writer.Wait() }()

	reader := newReader(t, lance.Options{MaxOpenFiles: 1})
	for finished := false; !finished; {
		select {
		case err := <-done:
			finished = must(true, err)(t)
		default:
		}
		table := must(reader.Open(t.Context(), location, lance.At{}))(t)
		if err := pageThrough(t, table); err != nil && (finished || !errors.Is(err, lance.ErrGone)) {
			t.Fatal(err)
		}
	}
}

func pageThrough(t *testing.T, table *lance.Table) error {
	previous := int64(-1)
	for batch, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: table.Columns(), BatchRows: 20}) {
		if err != nil {
			return err
		}
		for i, id := range batch.Column(0).(*array.Int64).Int64Values() {
			if name := batch.Column(1).ValueStr(i); (previous >= 0 && id != previous+1) || name != fmt.Sprint("row ", id) {
				t.Fatalf("version %d has id %d named %q after id %d", table.Version(), id, name, previous)
			}
			previous = id
		}
	}
	return nil
}
