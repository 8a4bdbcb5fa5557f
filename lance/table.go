package lance

import (
	"context"
	"fmt"
	"sort"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/datafile"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// Table is one immutable version of a table. It is safe for concurrent use, and needs no Close.
type Table struct {
	reader            *Reader
	root, dir, branch string
	file              manifest.File
	manifest          *manifest.Manifest
	owner             uint64 // keys what is cached for this version

	// columns are those that can be named, and stored are all of the manifest's.
	columns, stored []*Column
	// dropped are the system columns that cannot be named.
	dropped    []*Column
	bases      map[uint32]base
	fragments  []fragment
	fragmentAt map[uint32]int // by id
	files      []*dataFile    // by the ordinal that blob descriptors carry
	rowCount   int64
	remote     bool // whether any data file is
}

// load fills in a table from its manifest, and estimates its size in memory.
func (r *Reader) load(ctx context.Context, t *Table) (*Table, int, error) {
	m, data, err := r.finder.Read(ctx, t.file)
	if err != nil {
		return nil, 0, err
	}
	t.manifest = m
	inManifest := func(err error) error { return fmt.Errorf("the manifest of version %d: %w", t.Version(), err) }
	if err := m.CheckReadable(); err != nil {
		return nil, 0, inManifest(err)
	}
	fields, dictionaries, err := m.Schema(ctx, data)
	if err != nil {
		return nil, 0, inManifest(err)
	}
	for _, field := range fields {
		t.columns = append(t.columns, newColumn(field, nil))
	}
	t.stored = t.columns
	if err := t.resolveBases(ctx); err != nil {
		return nil, 0, err
	}
	t.listFragments(dictionaries)
	if err := t.countRows(ctx); err != nil {
		return nil, 0, err
	}
	return t, 2*len(data) + 800*len(t.files) + 1500*len(m.GetFields()), nil
}

func (t *Table) listFragments(dictionaries map[int32]*builder.Array) {
	described := t.manifest.GetFragments()
	t.fragments, t.fragmentAt = make([]fragment, len(described)), make(map[uint32]int, len(described))
	for i, message := range described {
		f := &t.fragments[i]
		f.message, f.id = message, uint32(message.GetId())
		f.rows, f.deleted = int64(message.GetPhysicalRows()), int64(message.GetDeletionFile().GetDeletedRows())
		t.fragmentAt[f.id] = i
		for _, file := range message.GetFiles() {
			d := &dataFile{message: file, fragment: f, contents: datafile.Contents{
				FieldIDs: file.GetFieldIds(), Columns: file.GetColumnIndices(), Rows: f.rows,
				Ordinal: uint32(len(t.files)), Dictionaries: dictionaries, MaxBytes: t.reader.options.MaxReadBytes,
			}}
			d.location = t.locate(file.BaseId, "data", file.GetPath())
			t.remote = t.remote || store.IsRemote(d.location)
			t.files, f.files = append(t.files, d), append(f.files, d)
		}
	}
}

// countRows gives each fragment its first offset, and asks the files where the manifest cannot be trusted.
func (t *Table) countRows(ctx context.Context) error {
	var uncounted []*fragment
	for i := range t.fragments {
		if f := &t.fragments[i]; !t.manifest.HasRowCounts(f.message) {
			uncounted = append(uncounted, f)
		}
	}
	if err := fault.InParallel(ctx, len(uncounted), t.workers(), func(_ context.Context, i int) error { return t.recount(ctx, uncounted[i]) }); err != nil {
		return err
	}
	for i := range t.fragments {
		f := &t.fragments[i]
		if f.deleted < 0 || f.deleted > f.rows {
			return fault.Corrupt("the manifest deletes %d of the %d rows of fragment %d", f.deleted, f.rows, f.id)
		}
		f.firstOffset = t.rowCount
		t.rowCount += f.rows - f.deleted
	}
	return nil
}

// workers is how many reads are worth running at once.
func (t *Table) workers() int {
	if t.remote {
		return store.RemoteWorkers
	}
	return 1
}

// fragmentOfOffset finds the fragment of a live row that the table has.
func (t *Table) fragmentOfOffset(offset int64) int {
	return sort.Search(len(t.fragments), func(i int) bool { return t.fragments[i].firstOffset > offset }) - 1
}

// Location is the table's folder, also for a version of a branch.
func (t *Table) Location() string { return t.root }

// Dir is the folder that holds this version's manifest and the files that its branch wrote.
func (t *Table) Dir() string { return t.dir }

// Branch is "" for the main line.
func (t *Table) Branch() string { return t.branch }

// Version counts from 1.
func (t *Table) Version() int64 { return t.file.Version }

// Fingerprint is a hash of the manifest: the same for every copy of this version, and different for
// a table that was created again under the same name.
func (t *Table) Fingerprint() [16]byte { return t.manifest.Fingerprint }

// FormatVersion is the format of the table's data files, such as "2.2".
func (t *Table) FormatVersion() string { return t.manifest.FormatVersion() }

// Writer names the library that committed this version, such as "lance 15.0.0", or is "".
func (t *Table) Writer() string {
	return strings.TrimSpace(t.manifest.GetWriter().GetName() + " " + t.manifest.GetWriter().GetVersion())
}

// FeatureFlags are the bits by which the manifest says what a reader must understand.
func (t *Table) FeatureFlags() uint64 { return t.manifest.GetReaderFlags() }

// RowCount counts the rows that are not deleted.
func (t *Table) RowCount() int64 { return t.rowCount }

// HasStableRowIDs reports whether rows keep their ids when they are updated or compacted. If not,
// a row's id is its address.
func (t *Table) HasStableRowIDs() bool { return t.FeatureFlags()&manifest.FlagStableRowIDs != 0 }

// Metadata is the schema's metadata.
func (t *Table) Metadata() map[string]string {
	metadata := make(map[string]string, len(t.manifest.GetSchemaMetadata()))
	for key, value := range t.manifest.GetSchemaMetadata() {
		metadata[key] = string(value)
	}
	return metadata
}

// MayRead reports whether a location is in the table's folder, or covered by [Options.Allow].
func (t *Table) MayRead(location string) bool {
	allow := t.reader.options.Allow
	return store.Within(location, t.root) || (allow != nil && location != "" && allow(location))
}
