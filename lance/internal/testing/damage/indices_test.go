package damage_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance/internal/testing/damage"
)

// An indexTarget is one index of a table in testdata/indexed, with the fields of a query that uses it.
type indexTarget struct {
	table        damage.Table
	name, fields string
	// files are the manifest and the files of the index.
	files map[string][]byte
}

func indexTargets(t testing.TB) (targets []indexTarget) {
	folders, _ := filepath.Glob(testtables.Testdata(t, "indexed") + "/*")
	for _, folder := range folders {
		table := damage.Load(t, folder, "table.lance")
		var described struct {
			Snapshots []struct {
				Columns []struct {
					Name, Index, Kind string
					Literals          []string
					Options           struct{ Metric string }
				}
				Texts   []struct{ Column, Text string }
				Vectors []struct {
					Column, Where string
					Vector        json.RawMessage
				}
			}
		}
		check(t, json.Unmarshal(table.Files["case.json"], &described))
		for _, c := range described.Snapshots[0].Columns {
			var fields []string
			if c.Kind != "ZONEMAP" { // few conditions rule out a zone
				c.Literals = c.Literals[:min(len(c.Literals), 3)]
			}
			where := func(form string) {
				for _, literal := range c.Literals {
					condition, _ := json.Marshal(fmt.Sprintf(form, c.Name, literal))
					fields = append(fields, fmt.Sprintf("rows(where: %s) { totalCount nodes { rowId } }", condition))
				}
			}
			switch {
			case c.Index == "" || c.Kind == "BLOOMFILTER":
				continue
			case c.Kind == "LABEL_LIST":
				where("array_has(%s, %s)")
			case c.Kind == "NGRAM":
				where("contains(%s, %s)")
			case c.Kind == "INVERTED":
				for _, search := range described.Snapshots[0].Texts {
					if text, _ := json.Marshal(search.Text); search.Column == c.Name {
						fields = append(fields, fmt.Sprintf("search(text: %s, columns: [%q]) { nodes { score row { rowId } } }", text, c.Name))
					}
				}
			case c.Options.Metric != "":
				const form = `nearest(column: %q, vector: %s, metric: %s, approximate: true, probes: 2, refine: 1, where: %q) { nodes { score row { rowId } } }`
				for _, search := range described.Snapshots[0].Vectors {
					if search.Column == c.Name && len(fields) < 4 {
						fields = append(fields, fmt.Sprintf(form, c.Name, search.Vector, c.Options.Metric, search.Where))
					}
				}
			default:
				where("%s = %s")
				where("NOT %s <= %s")
				fields = append(fields, fmt.Sprintf("rows(orderBy: [{column: %q}]) { nodes { rowId } }", c.Name))
			}
			target := indexTarget{table: table, name: c.Index, files: indexFiles(t, table, c.Index)}
			if len(target.files) == 1 {
				continue // it covers no row
			}
			for i, field := range fields {
				target.fields += fmt.Sprintf("f%d: %s\n", i, field)
			}
			targets = append(targets, target)
		}
	}
	if len(targets) == 0 {
		t.Fatal("testdata/indexed has no index")
	}
	return targets
}

func (target indexTarget) ask(t *testing.T, s *served, edited map[string][]byte) []byte {
	files := maps.Clone(target.table.Files)
	maps.Copy(files, edited)
	query := "query($table: String!) { table(name: $table) { " + target.fields + " } }"
	variables := map[string]string{"table": s.publish(t, files) + "/" + target.table.Name}
	answer := s.query(t, query, variables)
	s.query(t, "query($table: String!) { table(name: $table) { indices { name unindexedRowCount } } }", variables)
	if logged := s.log.first.Swap(nil); logged != nil {
		t.Fatalf("the server logged an error: %s", *logged)
	}
	if bytes.Contains(answer, []byte(`"TIMEOUT"`)) && edited[target.table.Manifest] == nil { // a manifest can claim billions of rows
		t.Fatalf("a query of %s had no end", target.name)
	}
	return answer
}

func indexFiles(t testing.TB, table damage.Table, index string) map[string][]byte {
	segments, err := testtables.OpenAt(t, filepath.Join(table.Folder, table.Name)).IndexSegments(t.Context())
	check(t, err)
	files := map[string][]byte{table.Manifest: table.Read[table.Manifest]}
	for _, segment := range segments {
		for name, content := range table.Read {
			if segment.Name == index && len(segment.Covered()) > 0 && strings.Contains(name, segment.UUID) {
				files[name] = content
			}
		}
	}
	return files
}

// FuzzServedIndex edits the files of one index, and asks a real server what that index would answer.
func FuzzServedIndex(f *testing.F) {
	targets, random := indexTargets(f), rand.New(rand.NewPCG(1, 2))
	var tables []damage.Table
	for i, target := range targets {
		tables = append(tables, target.table)
		for range 4 {
			f.Add(uint8(i), damage.Seed(random))
		}
	}
	spares := damage.NewSpares(slices.CompactFunc(tables, func(a, b damage.Table) bool { return a.Folder == b.Folder }))
	s := serve(f, f.TempDir(), 8*time.Second)
	f.Fuzz(func(t *testing.T, which uint8, edits []byte) {
		target := targets[int(which)%len(targets)]
		target.ask(t, s, spares.Apply(target.files, edits))
	})
}

// The fuzzer would find nothing in files that its own rewriting had spoilt, or that no query read.
func TestRewrittenIndicesStillAnswer(t *testing.T) {
	s := serve(t, t.TempDir(), time.Minute)
	for _, target := range indexTargets(t) {
		var reply struct {
			Extensions struct{ Cost struct{ Indices []string } }
		}
		answer := target.ask(t, s, damage.Rewritten(target.files))
		check(t, json.Unmarshal(answer, &reply))
		if !slices.Contains(reply.Extensions.Cost.Indices, target.name) {
			t.Errorf("%s of %s did not answer: %.400s", target.name, filepath.Base(target.table.Folder), answer)
		}
	}
}
