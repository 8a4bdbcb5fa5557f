// Package testmedia has ffmpeg write the files that tests of media read.
package testmedia

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// FFmpeg gives the program's path, and skips the test if it is not installed.
func FFmpeg(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath("ffmpeg")
	if err != nil {
		t.Skip("needs ffmpeg")
	}
	return path
}

// Write runs ffmpeg in a folder. Each argument is split at its spaces.
func Write(t testing.TB, folder string, arguments ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), FFmpeg(t), strings.Fields("-nostdin -y -v error "+strings.Join(arguments, " "))...) //nolint:gosec // The test chooses them.
	command.Dir = folder
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("ffmpeg: %v\n%s", err, output)
	}
}

// Files reads the files that match a pattern, by their base names.
func Files(t testing.TB, pattern string) map[string][]byte {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	files := map[string][]byte{}
	for _, path := range paths {
		data, err := os.ReadFile(path) //nolint:gosec // The test chooses it.
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)] = data
	}
	return files
}

// Turned sets the matrix of an MP4's first track, as a phone does, so that it is shown turned clockwise.
// ffmpeg's option for this differs between its versions.
func Turned(mp4 []byte, degrees int) []byte {
	turned := bytes.Clone(mp4)
	matrix := turned[bytes.Index(turned, []byte("tkhd"))+44:]
	sin, cos := math.Sincos(float64(degrees) * math.Pi / 180)
	for at, value := range map[int]float64{0: cos, 4: sin, 12: -sin, 16: cos} {
		binary.BigEndian.PutUint32(matrix[at:], uint32(int32(math.Round(value*65536))))
	}
	return turned
}
