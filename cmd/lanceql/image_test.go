package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func readDockerfile(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../Dockerfile")
	must(t, err)
	return string(text)
}

func TestTheImageServesThePathOfItsEnvironment(t *testing.T) {
	dockerfile := readDockerfile(t)
	var command []string
	must(t, json.Unmarshal([]byte(regexp.MustCompile(`(?m)^CMD (.*)$`).FindStringSubmatch(dockerfile)[1]), &command))
	if command[0] != "serve" || !regexp.MustCompile(`(?m)^ENV .*\bLANCEQL_PATH=/data\b`).MatchString(dockerfile) {
		t.Errorf("the image does not serve /data by default: CMD is %q", command)
	}
	database := testtables.Copy(t, "items")
	t.Setenv("LANCEQL_PATH", database)
	if line := serve(t, command[1:]...); !strings.Contains(line, database) {
		t.Errorf("the start-up line is %q", line)
	}
}

func TestTheImageHasTheLicencesOfItsDependencies(t *testing.T) {
	if !strings.Contains(readDockerfile(t), "scripts/licenses.sh >/out/THIRD_PARTY_LICENSES") {
		t.Error("the image is built without them")
	}
	if _, err := exec.LookPath("bash"); err != nil || runtime.GOOS == "windows" {
		t.Skip("needs bash")
	}
	text, err := exec.CommandContext(t.Context(), "../../scripts/licenses.sh").Output()
	must(t, err)
	for _, want := range []string{"== github.com/99designs/gqlgen: LICENSE", "== github.com/apache/arrow-go/v18: NOTICE", "Permission is hereby granted"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("the licences lack %q", want)
		}
	}
}
