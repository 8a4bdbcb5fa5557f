package suggest_test

import (
	"path"
	"slices"
	"testing"

	"github.com/lanceql/lanceql/internal/base/suggest"
)

func TestClosestRanksAShortNameBehindAFullOne(t *testing.T) {
	got := suggest.Closest("Photos", []string{"videos", "photo", "archive/2020/photos", "photos"}, 3,
		func(name string) (string, string) { return name, path.Base(name) })
	if want := []string{"photos", "archive/2020/photos", "photo"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCorrection(t *testing.T) {
	for typed, want := range map[string]string{"lowr": "lower", "starts": "starts_with", "st": "", "median": ""} {
		if got, ok := suggest.Correction(typed, []string{"lower", "starts_with", "upper"}, 2); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}
