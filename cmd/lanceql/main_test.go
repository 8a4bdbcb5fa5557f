package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lanceql(t *testing.T, stdin string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errOut strings.Builder
	status = run(t.Context(), args, console{strings.NewReader(stdin), &out, &errOut})
	return out.String(), errOut.String(), status
}

func wantOutput(t *testing.T, want, stdin string, args ...string) string {
	t.Helper()
	stdout, stderr, status := lanceql(t, stdin, args...)
	if status != 0 || !strings.Contains(stdout, want) {
		t.Errorf("%q: status %d, want %s in\n%s%s", args, status, want, stdout, stderr)
	}
	return stdout
}

// serve returns the start-up line.
func serve(t *testing.T, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	reader, writer := io.Pipe()
	status := make(chan int)
	go func() {
		code := run(ctx, append([]string{"serve", "--listen", "127.0.0.1:0", "--log-level", "error"}, args...), console{nil, writer, os.Stderr})
		_ = writer.Close()
		status <- code
	}()
	t.Cleanup(func() {
		cancel()
		if code := <-status; code != 0 {
			t.Errorf("serve ended with status %d", code)
		}
	})
	line, err := bufio.NewReader(reader).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(line)
}

func TestQuerySignsURLsForARunningServer(t *testing.T) {
	const query = `{ table(name: "png_v2") { row(rowId: 0) { value(column: "image") } } }`
	database := testtables.Copy(t, "png_v2", "items")
	t.Setenv("LANCEQL_SIGNING_KEY", "the-new-key-of-this-test,the-old-key-of-this-test")
	address, ok := strings.CutPrefix(serve(t, database), "Serving 2 tables from "+database+" at ")
	if !ok {
		t.Fatalf("the start-up line is %q", address)
	}
	var response struct {
		Data struct {
			Table struct {
				Row struct{ Value struct{ URL string } }
			}
		}
	}
	must(t, json.Unmarshal([]byte(wantOutput(t, address, "", "query", database, query,
		"--public-url", address+"/", "--signing-key", "the-old-key-of-this-test")), &response))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, response.Data.Table.Row.Value.URL, nil)
	must(t, err)
	blob, err := http.DefaultClient.Do(request)
	must(t, err)
	defer blob.Body.Close()
	if blob.StatusCode != http.StatusOK || blob.ContentLength != 208 {
		t.Errorf("status %d, %d bytes", blob.StatusCode, blob.ContentLength)
	}

	t.Setenv("LANCEQL_SIGNING_KEY", "")
	if stdout, _, status := lanceql(t, "", "query", database, query, "--public-url", address); status != exitFailure || !strings.Contains(stdout, "--signing-key") {
		t.Errorf("with no key: status %d, %s", status, stdout)
	}
}

func TestQueryAsPeopleSaveIt(t *testing.T) {
	const query = "# ünïcödé\r\nquery($c: String!) {\r\n table(name: \"names v1.2 #猫\") { row(rowId: 0) { value(column: $c) } } }\r\n"
	const variables, want = `{"c": "名前"}`, `"value":3`
	database, dir := testtables.Dir(t), t.TempDir()
	for name, e := range map[string]encoding.Encoding{
		"utf8": unicode.UTF8, "bom": unicode.UTF8BOM, "utf32": utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		"utf16le": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "utf16be": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"utf16le, no mark": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		save := func(text, suffix string) (content, file string) {
			content, err := e.NewEncoder().String(text)
			must(t, err)
			file = filepath.Join(dir, name+suffix)
			must(t, os.WriteFile(file, []byte(content), 0o600))
			return content, file
		}
		content, queryFile := save(query, ".graphql")
		_, variablesFile := save(variables, ".json")
		wantOutput(t, want, "", "query", database, queryFile, "--variables", variablesFile)
		wantOutput(t, want, "", "query", database, "@"+queryFile, "--variables", variables)
		wantOutput(t, want, content, "query", database, "--variables", variables)
	}
	body, err := json.Marshal(map[string]any{"query": query, "variables": json.RawMessage(variables)})
	must(t, err)
	wantOutput(t, want, string(body), "query", database, "-")
	wantOutput(t, `"b": "Query"`, "", "query", database, "query A { a: __typename } query B { b: __typename }", "--operation", "B", "--pretty")
}

func TestTypedSchemaAndQuery(t *testing.T) {
	const demo, configuration = "../../testdata/demo", "../../testdata/demo.yaml"
	if plain := wantOutput(t, "type VideosRow", "", "schema", demo); strings.Contains(plain, "pictures(first") {
		t.Error("the schema has a relation without --config")
	}
	wantOutput(t, "pictures(first", "", "schema", demo, "--config", configuration)
	wantOutput(t, `"pictures":{"nodes":[{"caption":"`, "", "query", demo, "--typed", "--config", configuration,
		"{ videos { rows { nodes { pictures(first: 1) { nodes { caption } } } } } }")

	wrong := filepath.Join(t.TempDir(), "wrong.yaml")
	must(t, os.WriteFile(wrong, []byte("tables:\n  videos:\n    key: titel\n"), 0o600))
	if _, stderr, status := lanceql(t, "", "schema", demo, "--config", wrong); status == 0 || !strings.Contains(stderr, "line 3") || !strings.Contains(stderr, "title") {
		t.Errorf("status %d: %s", status, stderr)
	}
}

func TestRolesFromTheCommandLine(t *testing.T) {
	database, file := testtables.Dir(t), filepath.Join(t.TempDir(), "roles.yaml")
	write := func(grant string) { must(t, os.WriteFile(file, []byte("roles:\n  user:\n    "+grant), 0o600)) }
	write("items: {columns: [id], filter: {column: label, eq: {claim: sub}}}")
	wantOutput(t, `"rowCount":90`, "", "query", database, "--config", file, "--role", "user", "--claims", `{"sub": "cat"}`, `{ table(name: "items") { rowCount } }`)
	if schema := wantOutput(t, "type ItemsRow", "", "schema", database, "--config", file, "--role", "user"); strings.Contains(schema, "label:") || strings.Contains(schema, "VideosRow") {
		t.Error("the role's schema has a hidden column or table")
	}
	refused := func(want string, args ...string) {
		t.Helper()
		if _, stderr, status := lanceql(t, "", args...); status == 0 || !strings.Contains(stderr, want) {
			t.Errorf("%q: status %d, want %s in %s", args, status, want, stderr)
		}
	}
	refused(`no role "admin"`, "schema", database, "--config", file, "--role", "admin")
	refused("pass --jwks-url or --jwt-secret", "serve", database, "--config", file, "--listen", "0")
	refused("add `roles`", "serve", database, "--jwt-secret", "s", "--listen", "0")
	refused("--jwks-url must be a URL", "serve", database, "--jwks-url", "keys.json")
	for grant, want := range map[string]string{
		"itms: {}": `line 3: there is no table "itms"`, "items: {columns: [lable]}": `no column "lable"`, "items: {filter: {column: lable, eq: cat}}": `no column "lable"`,
		"items: {filter: {column: id, eq: cat}}": "line 3: filter.eq", "types_22: {columns: [map.value]}": "a map is shown whole",
	} {
		write(grant)
		refused(want, "schema", database, "--config", file)
	}
}

func TestMistakesGetOneLine(t *testing.T) {
	database := testtables.Dir(t)
	busy, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer busy.Close()
	for want, args := range map[string][]string{
		"does not exist":          {"serve", database + "/absent"},
		"already in use":          {"serve", database, "--listen", busy.Addr().String()},
		"--allow-unauthenticated": {"serve", database, "--listen", "0.0.0.0:0"},
		"not an address":          {"serve", database, "--listen", "localhost"},
		"--public-url must":       {"serve", database, "--public-url", "example.com"},
		"not an origin":           {"serve", database, "--cors-origin", "example.com"},
		"not a size":              {"serve", database, "--inline-max-bytes", "lots"},
		"--max-page-size":         {"serve", database, "--max-page-size", "0"},
		"unknown flag":            {"serve", database, "--port", "1"},
		"<path>":                  {"serve"},
		"is empty":                {"query", database},
		"put it in quotes":        {"query", database, "tables"},
		"line 2 has the byte":     {"query", database, "{\n table(name: \"caf\xe9\") { name } }"},
		"it is a JSON array":      {"query", database, "{ __typename }", "--variables", "[{}]"},
		"line 1 has an invalid":   {"query", database, "{ __typename }", "--variables", "{a: 1}"},
		"--max-body-bytes":        {"query", database, "{ __typename }", "--max-body-bytes", "5"},
		"line 1, column 3":        {"query", database, "{ nonsense }"},
		`closest: "items"`:        {"inspect", database, "item"},
		"holds no Lance table":    {"inspect", t.TempDir()},
	} {
		_, stderr, status := lanceql(t, "", args...)
		if status == 0 || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) {
			t.Errorf("%q: status %d, want %q in one line:\n%s", args, status, want, stderr)
		}
	}
}

func TestInspect(t *testing.T) {
	database := testtables.Copy(t, "history", "videos")
	wantOutput(t, "double", "", "inspect", database, "history.lance")
	if first := wantOutput(t, `"history"`, "", "inspect", database, "history", "--tag", "first", "--json"); !json.Valid([]byte(first)) || strings.Contains(first, `"double"`) {
		t.Errorf("the first version: %s", first)
	}
	must(t, os.Mkdir(database+"/broken.lance", 0o750))
	if stdout, stderr, status := lanceql(t, "", "inspect", database); status != exitFailure || !strings.Contains(stdout, "videos") || !strings.Contains(stderr, "broken") {
		t.Errorf("status %d:\n%s%s", status, stdout, stderr)
	}
}

func TestHelpAndVersion(t *testing.T) {
	wantOutput(t, "lanceql "+version(), "", "--version")
	wantOutput(t, "inspect", "")
	wantOutput(t, "$LANCEQL_LISTEN", "", "help", "serve")
}

func TestVariablesAndDefaults(t *testing.T) {
	t.Setenv("LANCEQL_PATH", "somewhere")
	t.Setenv("LANCEQL_INLINE_MAX_BYTES", "1KiB")
	t.Setenv("LANCEQL_MAX_PAGE_SIZE", "")
	t.Setenv("LANCEQL_TOKEN", "from the environment")
	t.Setenv("LANCEQL_VERSION", "1.2.3")
	var line commandLine
	_, err := newParser(&line, console{}).Parse([]string{"serve", "--token", "from the flag"})
	must(t, err)
	limits := api.DefaultLimits()
	limits.InlineMaxBytes = 1024
	if s := line.Serve; s.Source.Path != "somewhere" || s.Server.Token != "from the flag" ||
		!reflect.DeepEqual(s.Limits, limits) || s.Thumbnails != picture.DefaultSettings() {
		t.Errorf("%+v", s)
	}
}

func TestEveryFlagHasAVariableAndIsDocumented(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	var manual strings.Builder
	for _, page := range pages {
		text, err := os.ReadFile(page)
		must(t, err)
		manual.Write(text)
	}
	for _, command := range newParser(new(commandLine), console{}).Model.Children {
		for _, flag := range command.Flags {
			if want := "LANCEQL_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")); len(flag.Envs) != 1 || flag.Envs[0] != want {
				t.Errorf("--%s has the variables %q", flag.Name, flag.Envs)
			}
			if !strings.Contains(manual.String(), "`--"+flag.Name) {
				t.Errorf("docs/ does not describe --%s", flag.Name)
			}
		}
	}
}
