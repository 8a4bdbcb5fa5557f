package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lanceql/lanceql/internal/config"
)

func load(t *testing.T, text string) (*config.Config, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "lanceql.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(file)
}

const sample = `tables:
  2024:
    key: &pair [no, größe]
    type: Photo
    relations:
      notes: {table: notes, match: {id: photo_id}, many: yes}
  notes:
    key: *pair
  bare:
`

func TestAFileAsPeopleSaveIt(t *testing.T) {
	key := []config.Name{{Text: "no", Line: 3}, {Text: "größe", Line: 3}}
	want := []config.Table{
		{Name: config.Name{Text: "2024", Line: 2}, Key: key, Type: config.Name{Text: "Photo", Line: 4}, Relations: []config.Relation{
			{Name: config.Name{Text: "notes", Line: 6}, Table: config.Name{Text: "notes", Line: 6}, Ours: []config.Name{{Text: "id", Line: 6}}, Theirs: []config.Name{{Text: "photo_id", Line: 6}}, Many: true},
		}},
		{Name: config.Name{Text: "notes", Line: 7}, Key: key},
		{Name: config.Name{Text: "bare", Line: 9}},
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain": sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "BOM": "\ufeff" + sample, "UTF-16": wide,
		"no last line break": strings.TrimSpace(sample), "an empty second document": sample + "---\n", "spaces": strings.ReplaceAll(sample, "\n", "  \n"),
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got.Tables, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
	if got, err := load(t, "# nothing yet\n"); err != nil || got.Tables != nil {
		t.Errorf("an empty file: %+v, %v", got, err)
	}
}

func TestEntriesCanBeMerged(t *testing.T) {
	got, err := load(t, "tables:\n  a: &a {key: id, type: A}\n  b: {<<: *a, type: B}")
	if err != nil || got.Tables[1].Key[0].Text != "id" || got.Tables[1].Type.Text != "B" {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"table:\n  a:":                                              `line 1: the file has no key "table"; it takes tables, roles`,
		"tables:\n  a:\n    keys: id":                               `line 3: a table has no key "keys"`,
		"tables:\n  a:\n    key:id":                                 "line 3: a table must be entries",
		"tables:\n  a:\n    key: []":                                "line 3: key must be a name, or a list",
		"tables:\n  a:\n  b:\n  a:":                                 `line 4: "a" is on line 2 already`,
		"tables:\n  - a":                                            "line 2: tables must be entries",
		"```yaml\ntables:":                                          "line 1: ",
		"tables:\n  a: &a {<<: *a}":                                 "line 2: << takes",
		"roles:\nuser:":                                             "line 1: roles has no role",
		"roles: {u: {t: {filters: {}}}}":                            `a role's table has no key "filters"`,
		"roles: {u: {t: {filter: }}}":                               "this filter has no operator",
		"roles: {u: {t: {filter: {column: owner}}}}":                "this filter has no operator",
		"roles: {u: {t: {filter: {and: []}}}}":                      "a filter must be entries",
		"roles: {u: {t: {filter: {eq: 1}}}}":                        "eq has no column beside it",
		"roles: {u: {t: {filter: {column: a, eq: }}}}":              "cannot be empty or null",
		"roles: {u: {t: {filter: {column: a, eq: 007}}}}":           "007 could be a number or text",
		"roles: {u: {t: {filter: {column: a, eq: {claims: sub}}}}}": `an operand has no key "claims"`,
		"roles: {u: {t: {filter: &f {not: *f}}}}":                   "inside its own anchor",
		"roles: {u: {t: {columns: []}}}":                            "columns must be a name",
		"tables:\n\ta:":                                             "not tabs",
		"tables:\n  caf\xe9:":                                       "save the file as UTF-8",
		"tables:\n---\ntables:":                                     "a second document",
		"tables:\n  a:\n    relations:\n      r: {table: b}":        `line 4: relation "r" needs a table and a match`,
		"tables:\n  a:\n    relations:\n      r: {many: several}":   "line 4: many must be true or false",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "lanceql.yaml: ") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
