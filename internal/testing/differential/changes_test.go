package differential

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	typenames "github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/query/changes"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// TestChangesOfTheCorpus also meets commits that name no operation, since the corpus keeps no transaction files.
func TestChangesOfTheCorpus(t *testing.T) {
	t.Parallel()
	seen := checkChanges(t, testtables.Testdata(t, "corpus"))
	for _, operation := range []string{"Append", "Delete", "Update", "Rewrite", "Merge", "Project", "Overwrite", "Restore", "DataReplacement", "CreateIndex", "UpdateConfig"} {
		if seen[operation] == 0 || seen["stable "+operation] == 0 && (operation == "Update" || operation == "Rewrite") {
			t.Errorf("no version of the operation %s was compared", operation)
		}
	}
}

// checkChanges holds each version of each case to a plain comparison with the one before, and counts their operations.
func checkChanges(t *testing.T, folder string) map[string]int {
	t.Helper()
	seen := map[string]int{}
	for _, entry := range mustList(t, folder) {
		database := must(lance.CleanLocation(folder + "/" + entry.Name()))
		var described description
		if err := json.Unmarshal(must(os.ReadFile(database+"/case.json")), &described); err != nil {
			t.Fatal(err)
		}
		reader := lance.NewReader(lance.Options{Allow: func(file string) bool { return lance.Within(file, database) }})
		for _, snapshot := range described.Snapshots {
			if snapshot.At == (lance.At{Branch: snapshot.At.Branch}) {
				if err := checkBranch(t.Context(), reader, database+"/"+described.Table, snapshot.At.Branch, seen); err != nil {
					t.Errorf("%s, after %v: %v", entry.Name(), described.Steps, err)
				}
			}
		}
		_ = reader.Close()
	}
	t.Log(seen)
	return seen
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func checkBranch(ctx context.Context, reader *lance.Reader, location, branch string, seen map[string]int) error {
	latest := must(reader.Open(ctx, location, lance.At{Branch: branch}))
	var before *wholeVersion
	for _, number := range must(latest.Versions(ctx)) {
		after, err := readVersion(ctx, reader, location, lance.At{Branch: branch, Version: number})
		if err != nil { // too large, or a writer's own fault, which the other tests of this package name
			before, seen["left out"] = nil, seen["left out"]+1
			continue
		}
		if before != nil && before.Version() == number-1 {
			commit := must(latest.Commit(ctx, number))
			if seen[commit.Operation]++; after.HasStableRowIDs() {
				seen["stable "+commit.Operation]++
			}
			if err := errors.Join(checkVersion(ctx, before, after, commit, false), checkVersion(ctx, before, after, commit, true)); err != nil {
				return fmt.Errorf("version %d of branch %q, a %s: %w", number, branch, commit.Operation, err)
			}
		}
		before = after
	}
	return nil
}

// wholeVersion is every cell of every column, at any depth, by its path.
type wholeVersion struct {
	*lance.Table
	columns map[string]*lance.Column
	cells   map[string][]cell
}

func readVersion(ctx context.Context, reader *lance.Reader, location string, at lance.At) (*wholeVersion, error) {
	table, err := reader.Open(ctx, location, at)
	if err != nil {
		return nil, err
	}
	const quickRows = 1500
	if table.RowCount() > quickRows && *casesFlag == "" {
		return nil, lance.ErrTooLarge
	}
	v, columns := &wholeVersion{table, map[string]*lance.Column{}, map[string][]cell{}}, slices.Clone(table.Columns())
	for i := 0; i < len(columns); i++ {
		v.columns[columns[i].Path], columns = columns[i], append(columns, columns[i].Children...)
	}
	columns = append(columns, lance.RowID, lance.RowAddress)
	for batch, err := range table.Scan(ctx, lance.ScanOptions{Columns: columns}) {
		if err != nil {
			return nil, err
		}
		for i, column := range columns {
			more, err := cells(ctx, table, batch.Schema().Field(i), batch.Column(i))
			if err != nil {
				return nil, err
			}
			v.cells[column.Path] = append(v.cells[column.Path], more...)
		}
	}
	return v, nil
}

// visibleRule stands for an access rule. The histories' updates move rows across it.
const visibleRule = "id % 3 <> 0"

// rowsBy gives the offset of each row that may be seen, under its value of a unique column.
func (v *wholeVersion) rowsBy(key string, restricted bool) map[cell]uint64 {
	rows := map[cell]uint64{}
	for offset, value := range v.cells[key] {
		if !restricted || int64(binary.LittleEndian.Uint64([]byte(v.cells["id"][offset].(bits))))%3 != 0 {
			rows[value] = uint64(offset)
		}
	}
	return rows
}

func (v *wholeVersion) selection(restricted bool) scan.Selection {
	if restricted {
		return scan.Selection{Table: v.Table, Condition: must(expr.Compile(v.Table, visibleRule, nil, 64))}
	}
	return scan.Selection{Table: v.Table}
}

func sameType(a, b *lance.Column) bool {
	return a != nil && b != nil && a.ListDepth == b.ListDepth && typenames.TypeName(a.Declared) == typenames.TypeName(b.Declared)
}

// plainChanges is the difference of two versions' rows, paired by a key.
type plainChanges struct {
	written, replaced *scan.Mask
	updated           int64
	// changedInPlace has the columns that differ in a row that kept its address.
	changedInPlace map[string]bool
}

func comparePlainly(before, after *wholeVersion, key, operation string, restricted bool) plainChanges {
	plain := plainChanges{written: new(scan.Mask), replaced: new(scan.Mask), changedInPlace: map[string]bool{}}
	old := before.rowsBy(key, restricted)
	for _, offset := range old {
		plain.replaced.Add(offset)
	}
	for value, is := range after.rowsBy(key, restricted) {
		was, existed := old[value]
		if !existed || operation == "Overwrite" {
			plain.written.Add(is)
			continue
		}
		moved := before.cells["_rowaddr"][was] != after.cells["_rowaddr"][is]
		changed := moved && operation == "Update" // even if it was given the values that it had
		for path, column := range after.columns {
			if sameType(before.columns[path], column) && difference(before.cells[path][was], after.cells[path][is]) != "" {
				changed, plain.changedInPlace[path] = true, plain.changedInPlace[path] || !moved && operation != "Restore"
			}
		}
		if changed {
			plain.written.Add(is)
			plain.updated++
		} else {
			plain.replaced.Remove(was)
		}
	}
	return plain
}

func checkVersion(ctx context.Context, before, after *wholeVersion, commit lance.Commit, restricted bool) error {
	key := "id"
	switch hasID := before.columns["id"] != nil && after.columns["id"] != nil; {
	case restricted && !hasID:
		return nil
	case !hasID || before.HasStableRowIDs() && after.HasStableRowIDs():
		key = "_rowid"
	}
	comparison, err := changes.Compare(ctx, before.selection(restricted), after.selection(restricted), commit)
	if err != nil {
		return err
	}
	got, err := comparison.Rows(ctx)
	if err != nil {
		return err
	}
	want := comparePlainly(before, after, key, commit.Operation, restricted)
	if !got.Written.Equals(want.written) || !got.Replaced.Equals(want.replaced) {
		return fmt.Errorf("restricted %t: %d rows written and %d replaced, want %d and %d", restricted,
			got.Written.GetCardinality(), got.Replaced.GetCardinality(), want.written.GetCardinality(), want.replaced.GetCardinality())
	}
	switch replaced := int64(want.replaced.GetCardinality()); {
	case key == "_rowid":
	case commit.Operation == "Update" && want.updated < replaced: // it changed the key itself, so that pairs no rows
		want.updated = min(replaced, int64(want.written.GetCardinality()))
	case commit.Operation == "Restore", commit.Operation == "": // without a key, nothing says that a row which moved and changed is one row
		want.updated = min(want.updated, got.Updated)
	}
	if got.Updated != want.updated {
		return fmt.Errorf("restricted %t: %d rows updated, want %d", restricted, got.Updated, want.updated)
	}
	return checkColumns(before, after, commit, comparison.Columns, want.changedInPlace)
}

// onlyIn lists the outermost paths that other lacks. What lies in a column that became another kind is not compared.
func (v *wholeVersion) onlyIn(other *wholeVersion) (paths []string) {
	for path, column := range v.columns {
		if parent := column.Parent; other.columns[path] == nil && (parent == nil || parent.Type.ID() == arrow.STRUCT && sameKind(parent, other)) {
			paths = append(paths, path)
		}
	}
	return slices.Sorted(slices.Values(paths))
}

func sameKind(column *lance.Column, other *wholeVersion) bool {
	theirs := other.columns[column.Path]
	return theirs != nil && theirs.Type.ID() == column.Type.ID() && len(theirs.Children) > 0 && (column.Parent == nil || sameKind(column.Parent, other))
}

func checkColumns(before, after *wholeVersion, commit lance.Commit, got changes.Columns, changedInPlace map[string]bool) error {
	added, removed := after.onlyIn(before), before.onlyIn(after)
	if !slices.Equal(slices.Sorted(slices.Values(got.Added)), added) || !slices.Equal(slices.Sorted(slices.Values(got.Removed)), removed) {
		return fmt.Errorf("added %q and removed %q, want %q and %q", got.Added, got.Removed, added, removed)
	}
	mayRewrite := []string{"Update", "Merge", "DataReplacement", "Restore", "Overwrite", ""}
	// An append in a newer format can turn a legacy blob column into another type.
	keptItsType := func(path string) bool { return sameType(before.columns[path], after.columns[path]) }
	if slices.ContainsFunc(got.Rewritten, keptItsType) && (commit.IsCompaction || !slices.Contains(mayRewrite, commit.Operation)) {
		return fmt.Errorf("rewrote %q", got.Rewritten)
	}
	for _, path := range slices.Sorted(maps.Keys(after.columns)) {
		old, column := before.columns[path], after.columns[path]
		if old == nil || len(column.Children) > 0 || sameType(old, column) && !changedInPlace[path] {
			continue
		}
		if !slices.ContainsFunc(got.Rewritten, func(outer string) bool { return isUnder(column, outer) }) {
			return fmt.Errorf("rewrote %q, which leaves out %s", got.Rewritten, path)
		}
	}
	return nil
}

func isUnder(column *lance.Column, path string) bool {
	return column != nil && (column.Path == path || isUnder(column.Parent, path))
}
