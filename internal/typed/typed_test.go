package typed

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"pgregory.net/rapid"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func genericSchema(t *testing.T) *ast.Schema {
	t.Helper()
	text, err := os.ReadFile("../../schema.graphqls")
	if err != nil {
		t.Fatal(err)
	}
	return gqlparser.MustLoadSchema(&ast.Source{Input: string(text)})
}

// Clients are compiled against these.
func TestNamesNeverChange(t *testing.T) {
	got := assignNames([]string{"caption", "foo-bar", "2024/train", "猫", "and", "nodeId", "Größe (café)", "__index_level_0__", "cafe\u0301"}, reservedForColumns)
	want := []string{
		"caption", "foo_bar_7d89c4", "_2024_train_cbea65", "_a810bf", "and_620111", "nodeId_7b79be", "Gro_e_cafe_e21c3e", "index_level_0_550502", "cafe_850f7d",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestNoTwoThingsGetOneName(t *testing.T) {
	shared := newSharedTypes(genericSchema(t))
	word := rapid.SampledFrom([]string{"a", "A", "_", "-", "2", "match", "Match", "row", "Row", "node", "string", "list", "é", respelled("a-")})
	name := rapid.Map(rapid.SliceOfN(word, 1, 4), func(words []string) string { return strings.Join(words, "") })
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfNDistinct(name, 1, 60, rapid.ID).Draw(t, "names")
		taken := map[string]bool{"node": true}
		for i, field := range assignNames(names, reservedForTables) {
			if !isAllowed(field) || taken[field] || isAllowed(names[i]) && !slices.Contains(reservedForTables, names[i]) && field != names[i] {
				t.Fatalf("%q is called %q", names[i], field)
			}
			stem := shared.stemOf(field)
			if taken[field] = true; fieldOfStem(stem) != field {
				t.Fatalf("the stem %q does not lead back to %q", stem, field)
			}
			for _, suffix := range suffixes {
				if typeName := stem + suffix; taken["type "+typeName] || shared.types[typeName] != nil || !isAllowed(typeName) {
					t.Fatalf("%q has the type %s", field, typeName)
				}
				taken["type "+stem+suffix] = true
			}
		}
	})
}

func TestAConfigurationMustFitTheTables(t *testing.T) {
	tables, err := catalog.New(testtables.Demo(t), catalog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer tables.Close()
	const relation = "videos:\n    relations:\n      "
	for text, want := range map[string]string{
		"picture:":                                 `line 2: there is no table "picture"; the closest: "pictures"`,
		"videos:\n  videos.lance:":                 `line 3: table "videos" is on line 2 already`,
		"videos:\n    key: [id,\n      titel]":     `line 4: table "videos": it has no column "titel"`,
		"videos:\n    key: vector":                 "line 3: column \"vector\" is",
		"videos:\n    key: seconds":                "line 3: column \"seconds\" is",
		"videos:\n    key: [id, id]":               "named twice",
		"videos:\n    key: _rowoffset":             "names no row",
		"videos:\n    type: Media":                 "line 3: the schema has a type Media",
		"videos:\n    type: My Video":              "not a GraphQL name",
		"videos:\n    type: PicturesRow":           `table "pictures" has a type PicturesRow`,
		"videos:\n    type: VideosTable":           `table "videos" has a type VideosTable`,
		"videos: {type: V}\n  pictures: {type: V}": `line 3: table "videos" has the type V`,

		relation + "r: {table: nope, match: {id: id}}":         `line 4: there is no table "nope"`,
		relation + "r: {table: sounds, match: {id: nope}}":     `line 4: table "sounds": it has no column "nope"`,
		relation + "r: {table: pictures, match: {id: label}}":  "cannot equal",
		relation + "label: {table: pictures, match: {id: id}}": `has a column "label"`,
		relation + "a-b: {table: pictures, match: {id: id}}":   `cannot be called "a-b"`,
	} {
		file := filepath.Join(t.TempDir(), "lanceql.yaml")
		if err := os.WriteFile(file, []byte("tables:\n  "+text), 0o600); err != nil {
			t.Fatal(err)
		}
		settings, err := config.Load(file)
		if err == nil {
			err = NewRegistry(tables, genericSchema(t)).Configure(t.Context(), settings, nil)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
