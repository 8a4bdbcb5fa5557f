package main

import (
	"errors"
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/testing/compatibility"
)

var recordInto = flag.String("record", "", "the folder to record this code into as a release; see scripts/record-release.sh")

func TestReleasesKeepWorking(t *testing.T) {
	testdata, err := filepath.Abs("../../testdata")
	must(t, err)
	command := compatibility.Command{
		Grammar: newParser(new(commandLine), console{}).Model,
		Run: func(t *testing.T, args ...string) (string, int) {
			stdout, _, status := lanceql(t, "", args...)
			return stdout, status
		},
		Serve: func(t *testing.T, args ...string) string {
			line := serve(t, args...)
			return line[strings.LastIndex(line, " ")+1:]
		},
		InternalCode: string(errcode.Of(errors.New("a bug"))),
	}
	if *recordInto != "" {
		compatibility.Record(t, command, testdata, *recordInto)
		return
	}

	schemas, err := filepath.Glob(filepath.Join(testdata, "releases", "*", "schema.graphqls"))
	if err != nil || len(schemas) == 0 {
		t.Fatalf("testdata/releases holds no release: %v", err)
	}
	for _, schema := range schemas {
		release := filepath.Dir(schema)
		t.Run(filepath.Base(release), func(t *testing.T) { compatibility.Check(t, command, release) })
	}
}
