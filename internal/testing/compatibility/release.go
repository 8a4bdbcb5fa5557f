// Package compatibility checks that the command still does what each release did. A release's folder under
// testdata/releases holds its flags and metrics, and requests with the answers that it gave. docs/testing.md has the method.
//
// The package imports none of the product, because scripts/record-release.sh also compiles it into a release's own tree.
package compatibility

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/alecthomas/kong"
)

// Command is the lanceql command under test, reached as its users reach it.
type Command struct {
	// Grammar describes its subcommands and flags.
	Grammar *kong.Application
	// Run runs it to its end.
	Run func(t *testing.T, args ...string) (stdout string, status int)
	// Serve starts `lanceql serve` for the rest of the test, and returns its URL.
	Serve func(t *testing.T, args ...string) string
	// InternalCode is the error code for a bug of ours, which no request is known to provoke.
	InternalCode string
}

// The secrets of the servers that issue and answer the recorded requests.
const (
	signingKey = "the-signing-key-of-the-release-fixtures"
	token      = "the-token-of-the-release-fixtures"
)

// The contents of a release's folder that this package reads and writes.
const (
	tablesFolder = "tables"
	flagsFile    = "flags.json"
	commandsFile = "commands.json"
	requestsFile = "requests.json"
	metricsFile  = "metrics.json"
	codesFile    = "codes.json"
)

// Check fails the test for each way in which the command breaks with the release in a folder.
func Check(t *testing.T, command Command, release string) {
	tables := filepath.Join(release, tablesFolder)
	t.Run("flags", func(t *testing.T) {
		requireKept(t, load[any](t, release, flagsFile), describeFlags(command.Grammar))
	})
	t.Run("codes", func(t *testing.T) {
		requireKept(t, load[any](t, release, codesFile), describeCodes(command))
	})
	for _, recorded := range load[[]invocation](t, release, commandsFile) {
		t.Run("commands/"+recorded.Name, func(t *testing.T) {
			requireKept(t, recorded.Answer, recorded.run(t, command, tables))
		})
	}

	server := startServer(t, command, tables)
	for _, recorded := range load[[]request](t, release, requestsFile) {
		t.Run("requests/"+recorded.Name, func(t *testing.T) {
			requireKept(t, recorded.Answer, recorded.answer(t, server))
		})
	}
	t.Run("metrics", func(t *testing.T) {
		requireKept(t, load[any](t, release, metricsFile), describeMetrics(t, server))
	})
}

func startServer(t *testing.T, command Command, tables string, flags ...string) string {
	return command.Serve(t, append([]string{tables, "--signing-key", signingKey, "--token", token}, flags...)...)
}

// describeCodes gives the error codes that the recorded requests cannot show.
func describeCodes(command Command) object {
	return object{"a bug in the server": command.InternalCode}
}

func load[T any](t *testing.T, release, name string) T {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(release, name))
	must(t, err)
	return decode[T](t, data)
}

// decode keeps every digit of a number.
func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in %.200q", err, data)
	}
	return value
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	must(t, encoder.Encode(value))
	return bytes.TrimSpace(data.Bytes())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
