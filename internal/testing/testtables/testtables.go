// Package testtables gives tests the tables under testdata/, and the official writer for those
// that they must write themselves. testdata/README.md describes every table.
package testtables

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/lanceql/lanceql/lance"
)

// PythonVariable names the environment variable that holds the path of a Python in which
// testdata/requirements.txt is installed.
const PythonVariable = "LANCEQL_TEST_PYTHON"

// startDir is taken before any test can change directory. Source paths would not do: -trimpath removes them.
var startDir, _ = os.Getwd()

var moduleRoot = sync.OnceValue(func() string {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return ""
})

// Testdata returns the absolute location, with forward slashes, of a file or folder under the
// repository's testdata/. It fails the test if there is none.
func Testdata(t testing.TB, parts ...string) string {
	t.Helper()
	location := filepath.Join(moduleRoot(), "testdata", filepath.Join(parts...))
	if _, err := os.Stat(location); err != nil {
		t.Fatalf("no such test data: %v", err)
	}
	return filepath.ToSlash(location)
}

// Dir returns the database of fixtures, testdata/tables. Tests must not change it: see Copy.
func Dir(t testing.TB) string {
	t.Helper()
	return Testdata(t, "tables")
}

// Demo returns the demo database, testdata/demo.
func Demo(t testing.TB) string {
	t.Helper()
	return Testdata(t, "demo")
}

// Path returns the location of one fixture, named without ".lance".
func Path(t testing.TB, name string) string {
	t.Helper()
	return Testdata(t, "tables", name+".lance")
}

// Copy returns a temporary database that holds a copy of each named fixture, as <name>.lance.
func Copy(t testing.TB, names ...string) string {
	t.Helper()
	database := t.TempDir()
	for _, name := range names {
		if err := os.CopyFS(filepath.Join(database, name+".lance"), os.DirFS(Path(t, name))); err != nil {
			t.Fatalf("copying %s: %v", name, err)
		}
	}
	return filepath.ToSlash(database)
}

// Long skips, under -short, a test that goes through many inputs on paths that shorter tests also take.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("too long for -short")
	}
}

// Interpreter returns the Python that has pylance, or skips the test.
func Interpreter(t testing.TB) string {
	t.Helper()
	python := os.Getenv(PythonVariable)
	if python == "" {
		t.Skipf("needs pylance: set %s to a Python with testdata/requirements.txt installed", PythonVariable)
	}
	return python
}

// Python runs a script with pylance at hand and returns its standard output, or skips the test.
// The script is the path of a file if it is one line that ends in ".py", and source text otherwise.
// Either way args are sys.argv[1:].
func Python(t testing.TB, script string, args ...string) string {
	t.Helper()
	arguments := []string{"-c", script}
	if strings.HasSuffix(script, ".py") && !strings.Contains(script, "\n") {
		arguments = []string{script}
	}
	command := exec.CommandContext(t.Context(), Interpreter(t), append(arguments, args...)...) //nolint:gosec // The test chooses both.
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("python: %v\n%s", err, &stderr)
	}
	return string(output)
}

// OpenAt opens the latest version of the table at a path, with a reader that lasts as long as the test.
func OpenAt(t testing.TB, path string) *lance.Table {
	t.Helper()
	location, err := lance.CleanLocation(path)
	if err != nil {
		t.Fatal(err)
	}
	reader := lance.NewReader(lance.Options{})
	t.Cleanup(func() { _ = reader.Close() })
	table, err := reader.Open(t.Context(), location, lance.At{})
	if err != nil {
		t.Fatal(err)
	}
	return table
}
