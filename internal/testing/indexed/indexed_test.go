package indexed

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

var (
	casesFlag      = flag.String("cases", "", "a folder that generator/cases.py wrote, to check in place of the quick set")
	conditionsFlag = flag.Int("conditions", 40, "how many conditions and orders to draw for each column")
)

// TestCommittedCases needs only Go.
func TestCommittedCases(t *testing.T) {
	checkCases(t, testtables.Testdata(t, "indexed"))
}

func TestGenerated(t *testing.T) {
	folder := *casesFlag
	if folder == "" {
		folder = t.TempDir()
		t.Log(testtables.Python(t, "generator/cases.py", folder, "--count", "6"))
	}
	checkCases(t, folder)
}

// checkCases is not parallel, since the thresholds belong to the process.
func checkCases(t *testing.T, root string) {
	t.Run("local", func(t *testing.T) {
		eachCase(t, root, func(t *testing.T, folder string, d description) { checkCase(t, folder, catalog.Options{}, d) })
	})
	t.Run("remote across every threshold", func(t *testing.T) {
		t.Cleanup(threshold.Shrink())
		eachCase(t, root, func(t *testing.T, folder string, d description) {
			d.Seed = ^d.Seed
			checkCase(t, testtables.Bucket, catalog.Options{Remote: testtables.NewFolderStore(t, folder)}, d)
		})
	})
}

// checkCase reads all versions through one cache, as a server would.
func checkCase(t *testing.T, root string, options catalog.Options, d description) {
	s := openSource(t, root, options, d.Table, d.Snapshots[0].At)
	for i, snapshot := range d.Snapshots {
		s.at = snapshot.At
		t.Run(fmt.Sprint("snapshot ", i), func(t *testing.T) {
			c := &comparison{source: s, snapshot: snapshot, ids: s.ids(t), usableRows: map[string]uint64{}, used: map[string]bool{}}
			c.olderWriter = d.Writers[0] != snapshot.Reader
			c.mayBeFaulty = c.olderWriter && slices.ContainsFunc(d.Steps, movesOrRewritesRows)
			c.compacted = slices.ContainsFunc(d.Steps, func(step string) bool { return strings.HasPrefix(step, "compact") })
			c.describeIndices(t)
			c.checkConditions(t, d.Seed+uint64(i))
			c.checkTextSearches(t)
			c.checkVectorSearches(t)
			for name, rows := range c.usableRows {
				if rows > fewRows && !c.used[name] {
					t.Errorf("%s never answered, and gives no reason", name)
				}
			}
		})
	}
}

// A comparison checks one version of a table.
type comparison struct {
	source   source
	snapshot snapshot
	ids      []int64

	olderWriter, mayBeFaulty, compacted bool
	// usableRows counts, by an index's name, the values that it covers, if it gives no reason to be unused.
	usableRows map[string]uint64
	used       map[string]bool
}

func (c *comparison) ask(t *testing.T, q question) (answer, error) {
	a, err := c.source.ask(t, q)
	for _, name := range a.cost.Indices {
		c.used[name] = true
	}
	return a, err
}

func (c *comparison) idsOf(offsets []uint64) []int64 {
	ids := make([]int64, len(offsets))
	for i, offset := range offsets {
		ids[i] = c.ids[offset]
	}
	return ids
}

// mayBeUnused lists what the docs say is not read.
func (c *comparison) mayBeUnused(column column) bool {
	o := column.Options
	if column.Kind == "INVERTED" && (c.olderWriter || o.FormatVersion == 1) && (column.isList() || o.Language != "") {
		return true
	}
	return c.mayBeFaulty || column.Kind == "BLOOMFILTER" ||
		slices.Contains([]string{"icu", "code"}, o.Tokenizer) || o.Language == "Dutch" || o.Language == "Turkish" || o.BlockSize == 256
}

// movesOrRewritesRows picks the steps after which older releases have left wrong indices.
var movesOrRewritesRows = regexp.MustCompile("update|merge_insert|backfill|compact").MatchString

// fewRows are as quick to scan as to look up.
const fewRows = 50

// describeIndices checks what each index says of itself, and notes which ones ought to answer.
func (c *comparison) describeIndices(t *testing.T) {
	view, listed := c.source.view(t), map[string]bool{}
	for _, segment := range must(view.Lance().IndexSegments(t.Context()))(t) {
		listed[segment.Name] = true
		if segment.Err != nil && !c.mayBeFaulty {
			t.Errorf("%s: %v", segment.Name, segment.Err)
		}
		if len(segment.Covered()) == 0 {
			continue
		}
		column, described := c.snapshot.column(segment.Column.Name), must(view.DescribeIndex(t.Context(), segment.Name))(t)
		switch {
		case len(column.Literals) == 0 && !c.snapshot.isSearched(column): // pylance cannot use it either
		case described.UnusedBecause == "" && column.Kind == "ZONEMAP" && (column.Options.RowsPerZone == 0 || c.compacted):
			// One large zone may rule out nothing, and neither do zones whose rows have moved.
		case described.UnusedBecause == "":
			covered := index.Covered(segment)
			for _, offset := range must(c.source.withoutIndices().ask(t, allRows(column.Name+" IS NOT NULL")))(t).Offsets {
				if covered.Contains(offset) {
					c.usableRows[segment.Name]++
				}
			}
			if described.Kind != column.Kind || described.Metric != column.Options.Metric {
				t.Errorf("%s is %s %s, and is described as %+v", segment.Name, column.Kind, column.Options.Metric, described)
			}
		case !c.mayBeUnused(column):
			t.Errorf("%s, %s on %s, is unused because %s", segment.Name, column.Kind, column.Type, described.UnusedBecause)
		}
	}
	for _, column := range c.snapshot.Columns {
		if column.Index != "" && !listed[column.Index] {
			t.Errorf("%s has no segment", column.Index)
		}
	}
}
