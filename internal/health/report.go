package health

import (
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// recentVersions is how many commits a report describes.
const recentVersions = 5

// Report is what `lanceql inspect` says of one table. Its JSON uses the API's names. A part that
// could not be read is null, and has an entry in Errors.
type Report struct {
	Name            string    `json:"name"`
	Branch          *string   `json:"branch"`
	Version         *int64    `json:"version"`
	FormatVersion   *string   `json:"formatVersion"`
	RowCount        *int64    `json:"rowCount"`
	DeletedRowCount *int64    `json:"deletedRowCount"`
	FragmentCount   *int      `json:"fragmentCount"`
	VersionCount    *int      `json:"versionCount"`
	Columns         []Column  `json:"columns"`
	Storage         Storage   `json:"storage"`
	Indices         []Index   `json:"indices"`
	Versions        []Version `json:"versions"`
	Tags            []Tag     `json:"tags"`
	Branches        []string  `json:"branches"`
	Findings        []Finding `json:"findings"`
	Errors          []Failure `json:"errors"`
}

// Column is a top-level column, or a blob column beneath one.
type Column struct {
	Path         string  `json:"path"`
	Type         string  `json:"type"`
	Nullable     bool    `json:"nullable"`
	BlobEncoding *string `json:"blobEncoding"`
	StoredBytes  *int64  `json:"storedBytes"`
}

// Storage holds the two sizes, which are never merged.
type Storage struct {
	TrackedBytes *int64     `json:"trackedBytes"`
	OnDisk       *DiskUsage `json:"onDisk"`
}

// Tag names a version.
type Tag struct {
	Name    string `json:"name"`
	Version int64  `json:"version"`
	Branch  string `json:"branch,omitempty"`
}

// Failure is why a part of a report is missing.
type Failure struct {
	Part    string       `json:"part"`
	Code    errcode.Code `json:"code"`
	Message string       `json:"message"`
}

// Unopened is the report of a table that could not be opened.
func Unopened(name string, err error) *Report {
	r := &Report{Name: name}
	r.note("table", err)
	return r
}

// note records err, if any, and reports whether there was none.
func (r *Report) note(part string, err error) bool {
	if err != nil {
		r.Errors = append(r.Errors, Failure{Part: part, Code: errcode.Of(err), Message: err.Error()})
	}
	return err == nil
}

// Failed reports whether `lanceql inspect` should exit non-zero: for an ERROR finding, or because
// the findings are unknown.
func (r *Report) Failed() bool {
	return r.Findings == nil || slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity == Error })
}

// Inspect describes a table as fully as it can be read. typeName spells a column's type as the API does.
func (in *Inspector) Inspect(ctx context.Context, name string, t *lance.Table, typeName func(*lance.Column) string) *Report {
	r := &Report{
		Name: name, Version: new(t.Version()), FormatVersion: new(t.FormatVersion()), RowCount: new(t.RowCount()),
		FragmentCount: new(len(t.Fragments())), DeletedRowCount: new(int64), Errors: []Failure{},
	}
	if t.Branch() != "" {
		r.Branch = new(t.Branch())
	}
	for _, f := range t.Fragments() {
		*r.DeletedRowCount += f.DeletedRows
	}
	r.describeColumns(ctx, t, typeName)
	if tracked, err := in.TrackedBytes(ctx, t); r.note("trackedBytes", err) {
		r.Storage.TrackedBytes = &tracked
	}
	if usage, err := in.OnDisk(ctx, t); r.note("onDisk", err) {
		r.Storage.OnDisk = &usage
	}
	var err error
	r.Indices, err = Indices(ctx, t)
	r.note("indices", err)
	r.describeHistory(ctx, t)
	r.Findings, err = in.Findings(ctx, t)
	r.note("findings", err)
	return r
}

func (r *Report) describeColumns(ctx context.Context, t *lance.Table, typeName func(*lance.Column) string) {
	columns := columnsWhere(t, func(c *lance.Column) bool { return c.Parent == nil || c.Blob != lance.NotBlob })
	r.Columns = make([]Column, len(columns))
	failures := make([]error, len(columns))
	r.note("columns", parallel.Each(ctx, len(columns), parallelReads, func(ctx context.Context, i int) error {
		c := columns[i]
		r.Columns[i] = Column{Path: c.Path, Type: typeName(c), Nullable: c.Declared.Nullable}
		if encoding, isBlob := map[lance.BlobEncoding]string{lance.BlobLegacy: "LEGACY", lance.BlobV2: "V2"}[c.Blob]; isBlob {
			r.Columns[i].BlobEncoding = &encoding
		}
		stored, err := t.StoredBytes(ctx, c)
		if failures[i] = err; err == nil {
			r.Columns[i].StoredBytes = &stored
		}
		return nil
	}))
	// One damaged file fails every column alike.
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		r.note("storedBytes", failures[i])
	}
}

func (r *Report) describeHistory(ctx context.Context, t *lance.Table) {
	if numbers, err := t.Versions(ctx); r.note("versions", err) {
		r.VersionCount = new(len(numbers))
		r.Versions, err = Versions(ctx, t, recentVersions, nil, true)
		r.note("versions", err)
		for _, v := range r.Versions {
			r.note("versions", v.Err)
		}
	}
	if tags, err := t.Tags(ctx); r.note("tags", err) {
		r.Tags = make([]Tag, len(tags))
		for i, tag := range tags {
			r.Tags[i] = Tag{Name: tag.Name, Version: tag.Version, Branch: tag.Branch}
		}
	}
	if branches, err := t.Branches(ctx); r.note("branches", err) {
		r.Branches = append([]string{}, branches...)
	}
}

// WriteJSON writes {"tables": [...]}, in the same form for one table as for many.
func WriteJSON(w io.Writer, reports ...*Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(map[string][]*Report{"tables": append([]*Report{}, reports...)})
}
