package health

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func arrowName(c *lance.Column) string { return c.Declared.Type.Name() }

func (s *subject) report() *Report { return s.Inspect(s.t.Context(), "name", s.table, arrowName) }

// reportJSON is the same whenever it is made.
func (s *subject) reportJSON() string {
	report := s.report()
	if len(report.Errors) > 0 {
		s.t.Fatalf("%+v", report.Errors)
	}
	report.Storage.OnDisk.MeasuredAt = time.Time{}
	var out strings.Builder
	must(0, WriteJSON(&out, report))
	return out.String()
}

func text(reports ...*Report) string {
	var out strings.Builder
	must(0, WriteText(&out, reports...))
	return out.String()
}

func TestTextLabelsBothSizesAndShowsTheCaveat(t *testing.T) {
	s := lowered(t, "lifecycle_before")
	report := s.report()
	got := strings.Join(strings.Fields(text(report)), " ")
	for _, want := range []string{
		"name: version 1, format 2.2, 6 rows in 2 fragments", "Blob v2", "INFO SMALL_FILES", "Caveat: ",
		"Tracked " + inUnits(*report.Storage.TrackedBytes), "On disk " + inUnits(bytesUnder(s.table.Location(), "")),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
	if report.Failed() {
		t.Error("a sound table failed")
	}
}

func TestJSONUsesTheAPIsNames(t *testing.T) {
	s := open(t, testtables.Path(t, "history"))
	var got struct{ Tables []map[string]any }
	must(0, json.Unmarshal([]byte(s.reportJSON()), &got))
	table := got.Tables[0]
	onDisk := table["storage"].(map[string]any)["onDisk"].(map[string]any)
	if onDisk["totalBytes"] != float64(bytesUnder(s.table.Location(), "")) || table["rowCount"] != 5.0 ||
		len(table["tags"].([]any)) != 3 || len(table["findings"].([]any)) != 0 || table["branches"].([]any)[0] != "experiment" {
		t.Errorf("got %v", table)
	}
}

func TestDamageFailsTheReport(t *testing.T) {
	dir := testtables.Copy(t, "videos") + "/videos.lance"
	files, _ := filesUnder(dir, ".blob")
	must(0, os.Remove(files[0]))
	for want, report := range map[string]*Report{
		"ERROR MISSING_SIDE_FILES": open(t, dir).report(),
		"table: CORRUPT":           Unopened("broken", lance.ErrCorrupt),
	} {
		if got := text(report); !report.Failed() || !strings.Contains(got, want) {
			t.Errorf("failed: %t, want %q in\n%s", report.Failed(), want, got)
		}
	}
}

func TestNamesCannotDriveTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\nb\u202e"
	got := text(&Report{
		Name: hostile, Columns: []Column{{Path: hostile, Type: hostile}}, Branches: []string{hostile}, Findings: []Finding{{Message: hostile}},
	})
	if strings.Count(got, `a\x1b[2J\nb\u202e`) != 5 || strings.ContainsAny(got, "\x1b\u202e") {
		t.Errorf("got %q", got)
	}
}
