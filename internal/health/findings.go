package health

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/lanceql/lanceql/lance"
)

// Severity is how much a finding matters.
type Severity string

// The severities.
const (
	Info    Severity = "INFO"
	Warning Severity = "WARNING"
	Error   Severity = "ERROR"
)

// The findings' codes. Clients match on them, so none may be renamed.
const (
	MissingDataFiles        = "MISSING_DATA_FILES"
	MissingSideFiles        = "MISSING_SIDE_FILES"
	UnreadableMetadata      = "UNREADABLE_METADATA"
	NotChecked              = "NOT_CHECKED"
	SmallFiles              = "SMALL_FILES"
	ManifestUnderstatesSize = "MANIFEST_UNDERSTATES_SIZE"
	HeavyBinaryColumn       = "HEAVY_BINARY_COLUMN"
	LegacyBlobColumn        = "LEGACY_BLOB_COLUMN"
	DeletedRows             = "DELETED_ROWS"
	UnreferencedFiles       = "UNREFERENCED_FILES"
	ManyVersions            = "MANY_VERSIONS"
	UnevenFragments         = "UNEVEN_FRAGMENTS"
	UnindexedVectorColumn   = "UNINDEXED_VECTOR_COLUMN"
	StaleIndex              = "STALE_INDEX"
	WriteAheadLog           = "WRITE_AHEAD_LOG"
)

// Finding is something that a table's owner would want to know.
type Finding struct {
	Code     string   `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	// Caveat says why acting on the message alone would be a mistake here, or is nil.
	Caveat   *string  `json:"caveat"`
	Evidence Evidence `json:"evidence"`
}

// Evidence is the figures behind a finding.
type Evidence map[string]any

// JSON is the evidence as an object with sorted keys.
func (e Evidence) JSON() json.RawMessage {
	text, err := json.Marshal(map[string]any(e))
	if err != nil {
		panic(err) // it holds only strings and finite numbers
	}
	return text
}

// Thresholds are the sizes at which findings start. docs/storage.md gives the reason for each.
type Thresholds struct {
	SmallFragmentRows     int64 // a fragment with fewer physical rows is small
	SmallFragments        int
	SmallFragmentsWarning int
	LargeFragmentBytes    int64 // small fragments that average this much are not worth merging

	SideFileRatio float64
	SideFileBytes int64

	HeavyPageRatio float64
	HeavyPageBytes int64

	DeletedShare float64
	DeletedRows  int64
	DeletedBytes int64

	UnreferencedShare float64
	UnreferencedBytes int64

	Versions int

	UnevenRatio float64
	UnevenRows  int64
	UnevenBytes int64

	UnindexedRows        int64
	UnindexedWarningRows int64

	StaleShare float64
	StaleRows  int64
}

// DefaultThresholds leave a healthy small table without warnings.
func DefaultThresholds() Thresholds {
	return Thresholds{
		SmallFragmentRows: 1024, SmallFragments: 3, SmallFragmentsWarning: 5, LargeFragmentBytes: 64 << 20,
		SideFileRatio: 10, SideFileBytes: 64 << 10,
		HeavyPageRatio: 4, HeavyPageBytes: 128 << 10,
		DeletedShare: 0.1, DeletedRows: 250, DeletedBytes: 512 << 10,
		UnreferencedShare: 0.2, UnreferencedBytes: 512 << 10,
		Versions:    100,
		UnevenRatio: 10, UnevenRows: 5000, UnevenBytes: 1 << 20,
		UnindexedRows: 5000, UnindexedWarningRows: 100_000,
		StaleShare: 0.1, StaleRows: 250,
	}
}

// An examination gathers one version's findings.
type examination struct {
	Thresholds
	table    *lance.Table
	store    lance.Store
	walk     *walk
	needs    *needs
	versions []int64

	fragments []fragmentSize
	total     fragmentSize
	findings  []Finding
}

type fragmentSize struct {
	physicalRows, deletedRows int64
	dataBytes                 int64
	// sideBytes leaves out managed side files, which a compaction does not copy.
	sideBytes int64
}

func (s *fragmentSize) add(other fragmentSize) {
	s.physicalRows += other.physicalRows
	s.deletedRows += other.deletedRows
	s.dataBytes += other.dataBytes
	s.sideBytes += other.sideBytes
}

// Findings examines one version, and returns the gravest findings first.
func (in *Inspector) Findings(ctx context.Context, t *lance.Table) ([]Finding, error) {
	e := &examination{Thresholds: in.thresholds, table: t, store: in.store, findings: []Finding{}}
	var err error
	if e.walk, err = in.walk(ctx, t); err != nil {
		return nil, err
	}
	if e.needs, err = in.needsOf(ctx, t); err != nil {
		return nil, err
	}
	// After the walk, so that what a clean-up took meanwhile is not called missing.
	if e.versions, err = liveVersions(ctx, t); err != nil {
		return nil, err
	}
	e.measureFragments()

	e.missingDataFiles()
	e.writeAheadLog()
	e.smallFiles()
	e.understatedSize()
	e.deletedRows()
	e.unevenFragments()
	e.manyVersions()
	e.legacyBlobColumns()
	for _, rule := range []func(context.Context) error{e.missingSideFiles, e.heavyBinaryColumns, e.indices, e.unreferencedFiles} {
		if err := rule(ctx); err != nil {
			return nil, err
		}
	}
	order := []Severity{Error, Warning, Info}
	slices.SortStableFunc(e.findings, func(a, b Finding) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
	return e.findings, nil
}

func (e *examination) measureFragments() {
	for _, f := range e.table.Fragments() {
		size := fragmentSize{physicalRows: f.Rows + f.DeletedRows, deletedRows: f.DeletedRows}
		size.sideBytes, _ = e.walk.sideBytesOf(f)
		for _, file := range f.Files {
			if file.Size == 0 {
				file.Size = max(e.walk.sizes[file.Location], 0)
			}
			size.dataBytes += file.Size
		}
		e.fragments = append(e.fragments, size)
		e.total.add(size)
	}
}

func (e *examination) writeAheadLog() {
	if e.table.HasWriteAheadLog() {
		e.report(WriteAheadLog, Warning, Evidence{"mergedRows": e.table.RowCount()},
			"The table has a write-ahead log (MemWAL), which is not read. Rows that were added or changed through it are missing or "+
				"out of date in every answer until a writer merges them into the table.")
	}
}

// report adds a finding, and returns it until the next is added.
func (e *examination) report(code string, severity Severity, evidence Evidence, format string, args ...any) *Finding {
	e.findings = append(e.findings, Finding{Code: code, Severity: severity, Message: fmt.Sprintf(format, args...), Evidence: evidence})
	return &e.findings[len(e.findings)-1]
}

func (e *examination) has(code string) bool {
	return slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Code == code })
}

// ratio is a/b to three decimals. A b of zero counts as one, since JSON has no infinity.
func ratio(a, b int64) float64 { return math.Round(1000*float64(a)/float64(max(b, 1))) / 1000 }

func percent(a, b int64) string { return fmt.Sprintf("%.0f%%", 100*ratio(a, b)) }

func inUnits(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// counted gives "1 row" or "1,024 rows".
func counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(int64(n)) + " " + noun + "s"
}
