package damage

import (
	"encoding/hex"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Table is a table in a folder that holds all that it refers to. Files are named from that folder.
type Table struct {
	Folder, Name string
	Files        map[string][]byte
	// Read is the files that the latest version needs: its manifest, and its data, deletion and index files.
	Read map[string][]byte
	// Manifest names the latest.
	Manifest string
}

// Corpus loads the tables of testdata/corpus and testdata/old_faults, given the path of testdata.
func Corpus(t testing.TB, testdata string) (tables []Table) {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(testdata, "corpus", "*", "*.lance"))
	for _, location := range found {
		if name := filepath.Base(location); name != "source.lance" {
			tables = append(tables, Load(t, filepath.Dir(location), name))
		}
	}
	faulty, _ := filepath.Glob(filepath.Join(testdata, "old_faults", "*.lance"))
	for _, location := range faulty {
		tables = append(tables, Load(t, filepath.Dir(location), filepath.Base(location)))
	}
	if len(tables) == 0 {
		t.Fatalf("there is no corpus under %s", testdata)
	}
	return tables
}

// Load reads a folder that holds the named table.
func Load(t testing.TB, folder, name string) Table {
	t.Helper()
	table := Table{Folder: folder, Name: name, Files: map[string][]byte{}, Read: map[string][]byte{}}
	latest, indices := &pb.Manifest{}, &pb.IndexSection{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if table.Files[file], err = os.ReadFile(filepath.Join(folder, file)); err == nil && path.Dir(file) == name+"/_versions" && path.Ext(file) == ".manifest" {
			messages := parse(file, table.Files[file]).messages
			if m := messages[0].(*pb.Manifest); m.GetVersion() > latest.GetVersion() {
				latest, table.Manifest = m, file
				indices, _ = messages[len(messages)-1].(*pb.IndexSection)
			}
		}
		return err
	})
	if err != nil || table.Manifest == "" {
		t.Fatalf("no table %s in %s: %v", name, folder, err)
	}
	for file, data := range table.Files {
		if file == table.Manifest || belongsToIndex(indices, file) || slices.ContainsFunc(latest.GetFragments(), func(f *pb.Fragment) bool { return needs(f, path.Base(file)) }) {
			table.Read[file] = data
		}
	}
	return table
}

// EditManifest edits the messages of one type in a table's latest manifest, and returns it as Apply does.
func EditManifest[M proto.Message](t Table, edit func(M)) map[string][]byte {
	f := parse(t.Manifest, t.Files[t.Manifest])
	for _, message := range f.messages {
		if m, ok := message.(M); ok {
			edit(m)
		}
	}
	return map[string][]byte{t.Manifest: f.bytes()}
}

func belongsToIndex(indices *pb.IndexSection, file string) bool {
	uuid := strings.ReplaceAll(path.Base(path.Dir(file)), "-", "")
	return slices.ContainsFunc(indices.GetIndices(), func(index *pb.Index) bool { return hex.EncodeToString(index.GetUuid().GetValue()) == uuid })
}

func needs(fragment *pb.Fragment, name string) bool {
	if deletions := fragment.GetDeletionFile(); deletions != nil && strings.Contains(name, "-"+strconv.FormatUint(deletions.GetId(), 10)+".") {
		return true
	}
	return slices.ContainsFunc(fragment.GetFiles(), func(file *pb.DataFile) bool { return path.Base(file.GetPath()) == name })
}

// Rewritten takes files apart and writes them back with no edit.
func Rewritten(files map[string][]byte) map[string][]byte {
	rewritten := make(map[string][]byte, len(files))
	for name, data := range files {
		rewritten[name] = parse(name, data).bytes()
	}
	return rewritten
}
