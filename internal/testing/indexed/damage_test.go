package indexed

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

var corruptionsFlag = flag.Int("corruptions", 6, "how many times to change random bytes of each index file")

// A probe is a question for an index, and a test of the answer that the index gives once it is damaged.
type probe struct {
	question
	isRight func(got query.Page) bool
}

func sameRows(a, b query.Page) bool {
	return slices.Equal(slices.Sorted(slices.Values(a.Offsets)), slices.Sorted(slices.Values(b.Offsets)))
}

// probesOf asks a sound table, with its indices and without.
func probesOf(t *testing.T, s source, snapshot snapshot, c column) (probes []probe) {
	both := func(q question) (sound, scan query.Page) {
		return must(s.ask(t, q))(t).Page, must(s.withoutIndices().ask(t, q))(t).Page
	}
	questions, g := selectiveQuestions(c), newConditions(1, snapshot)
	if c.Kind != "ZONEMAP" { // few conditions rule out a zone
		questions = head(questions)
	}
	for range min(len(questions), 8) {
		q, _ := g.question(c)
		questions = append(questions, q)
	}
	for _, q := range questions {
		if scan, err := s.withoutIndices().ask(t, q); err == nil {
			probes = append(probes, probe{q, func(got query.Page) bool { return difference(got, scan.Page) == "" }})
		}
	}
	for _, search := range snapshot.Texts {
		if q := search.pages(1000, true); search.Column == c.Name {
			sound, scan := both(q)
			probes = append(probes, probe{q, func(got query.Page) bool { return sameRows(got, sound) || sameRows(got, scan) }})
		}
	}
	for _, search := range snapshot.Vectors {
		if q := search.firstPage(c); search.Column == c.Name {
			sound, _ := both(q)
			// To scan one segment's rows can only bring nearer ones.
			noWorse := func(got, sound float64) bool { return got <= sound || near(got, sound, distanceTolerance) }
			probes = append(probes, probe{q, func(got query.Page) bool { return slices.EqualFunc(got.Scores, sound.Scores, noWorse) }})
		}
	}
	return probes
}

// A damage is what a file holds in place of its content. Nil removes the file.
type damage struct {
	content []byte
	// Lance files have no checksums, so a changed value can go unnoticed.
	detectable bool
}

func damagesOf(content []byte, random *rand.Rand) map[string]damage {
	const footerSize = 40
	damages := map[string]damage{
		"missing":      {nil, true},
		"emptied":      {[]byte{}, true},
		"truncated":    {content[:len(content)/2], true},
		"a byte short": {content[:len(content)-1], true},
		"zeroed":       {make([]byte, len(content)), true},
		"only its end": {content[len(content)-footerSize:], true},
	}
	for range *corruptionsFlag {
		changed, at := slices.Clone(content), random.IntN(len(content))
		if random.IntN(2) == 0 { // the metadata is at the end
			at = len(content) - 1 - random.IntN(min(len(content), 1000))
		}
		with := pick(random, []byte{content[at] ^ 1<<random.IntN(8)}, []byte{0}, []byte{0xFF}, []byte{0xFF, 0xFF, 0xFF, 0x7F}, make([]byte, 16))
		copy(changed[at:], with)
		damages[fmt.Sprintf("%x at %d", with, at)] = damage{changed, false}
	}
	return damages
}

func TestDamagedIndexGivesTheScansAnswerOrACodedError(t *testing.T) {
	testtables.Long(t)
	eachCase(t, testtables.Testdata(t, "indexed"), func(t *testing.T, original string, d description) {
		folder, snapshot, random := t.TempDir(), d.Snapshots[0], rand.New(rand.NewPCG(d.Seed, 0))
		must(true, os.CopyFS(folder, os.DirFS(original)))(t)
		sound := openSource(t, original, catalog.Options{}, d.Table, snapshot.At)
		table := sound.view(t).Lance()
		for _, segment := range must(table.IndexSegments(t.Context()))(t) {
			if len(segment.Covered()) == 0 || segment.Type == "BLOOMFILTER" {
				continue
			}
			column := snapshot.column(segment.Column.Name)
			probes := probesOf(t, sound, snapshot, column)
			files := must(filepath.Glob(filepath.Join(folder, "*.lance", "_indices", segment.UUID, "*")))(t)
			usesIndex := func(p probe) bool {
				return slices.Contains(must(sound.ask(t, p.question))(t).cost.Indices, segment.Name)
			}
			if len(files) == 0 || !slices.ContainsFunc(probes, usesIndex) {
				t.Fatalf("%s has %d files, and answers none of %d probes", segment.Name, len(files), len(probes))
			}
			for _, file := range files {
				content := must(os.ReadFile(file))(t)
				for name, damage := range damagesOf(content, random) {
					t.Run(column.Kind+" "+filepath.Base(file)+" "+name, func(t *testing.T) {
						must(true, os.Remove(file))(t)
						defer func() { must(true, os.WriteFile(file, content, 0o600))(t) }()
						if damage.content != nil {
							must(true, os.WriteFile(file, damage.content, 0o600))(t)
						}
						checkDamaged(t, openSource(t, folder, catalog.Options{}, d.Table, snapshot.At), probes, damage.detectable)
					})
				}
			}
		}
	})
}

func checkDamaged(t *testing.T, s source, probes []probe, detectable bool) {
	view := s.view(t)
	table := view.Lance()
	for _, p := range probes {
		got, err := s.ask(t, p.question)
		distinct := slices.Compact(slices.Sorted(slices.Values(got.Offsets)))
		switch {
		case err != nil:
			checkCoded(t, err)
		case len(distinct) > 0 && distinct[len(distinct)-1] >= uint64(table.RowCount()): // deleted rows have no offset
			t.Fatalf("where %q: row %d of %d", p.where, distinct[len(distinct)-1], table.RowCount())
		case detectable && (len(distinct) != len(got.Offsets) || !p.isRight(got.Page)):
			t.Fatalf("where %q: a wrong answer from %v, which starts with %v", p.where, got.cost.Indices, head(got.Offsets))
		}
	}
	for _, segment := range must(table.IndexSegments(t.Context()))(t) {
		described, err := view.DescribeIndex(t.Context(), segment.Name)
		if err != nil || strings.Contains(described.UnusedBecause, recoveredPanic) {
			t.Errorf("%s is described as %+v, %v", segment.Name, described, err)
		}
	}
}

// recoveredPanic is in the reader's error when it has caught one.
const recoveredPanic = "fail unexpectedly"

func checkCoded(t *testing.T, err error) {
	t.Helper()
	if errcode.Of(err) == errcode.Internal || strings.Contains(err.Error(), recoveredPanic) {
		t.Fatal(err)
	}
}
