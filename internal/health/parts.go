package health

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// Fragments is a page of the table's fragments, in the order of their rows. It reads nothing.
func Fragments(t *lance.Table, first int, offset int64) ([]lance.Fragment, error) {
	if first < 0 || offset < 0 {
		return nil, errcode.New(errcode.BadInput, "fragments: first and offset must not be negative")
	}
	all := t.Fragments()
	rest := all[min(offset, int64(len(all))):]
	return rest[:min(first, len(rest))], nil
}

// Index is one index, with all its segments.
type Index struct {
	Name    string   `json:"name"`
	Type    string   `json:"type"`
	Columns []string `json:"columns"`
	// UnindexedRowCount is the live rows in fragments that no segment covers; nil if the index does not say.
	UnindexedRowCount *int64 `json:"unindexedRowCount"`
}

// Indices lists the table's indices by name.
func Indices(ctx context.Context, t *lance.Table) ([]Index, error) {
	segments, err := t.Indices(ctx)
	if err != nil {
		return nil, err
	}
	byName := map[string][]lance.Index{}
	for _, segment := range segments {
		byName[segment.Name] = append(byName[segment.Name], segment)
	}
	indices := make([]Index, 0, len(byName))
	for name, segments := range byName {
		index := Index{Name: name, Type: cmp.Or(segments[0].Type, "Unknown"), Columns: []string{}, UnindexedRowCount: unindexedRows(t, segments)}
		for _, c := range segments[0].Columns {
			index.Columns = append(index.Columns, c.Path)
		}
		indices = append(indices, index)
	}
	slices.SortFunc(indices, func(a, b Index) int { return cmp.Compare(a.Name, b.Name) })
	return indices, nil
}

func unindexedRows(t *lance.Table, segments []lance.Index) *int64 {
	covered := map[uint64]bool{}
	for _, segment := range segments {
		if segment.Fragments == nil {
			return nil
		}
		for _, id := range segment.Fragments {
			covered[id] = true
		}
	}
	var rows int64
	for _, f := range t.Fragments() {
		if !covered[f.ID] {
			rows += f.Rows
		}
	}
	return &rows
}

// Version is one commit. What its manifest does not record is nil.
type Version struct {
	Version   int64      `json:"version"`
	CreatedAt *time.Time `json:"createdAt"`
	Operation *string    `json:"operation"`
	RowCount  *int64     `json:"rowCount"`
	// Err is why this version's manifest could not be read. It spoils no other version.
	Err error `json:"-"`
}

// Versions is a page of the branch's history, newest first: at most first versions below before,
// if that is set. Without details it reads no manifest, and fills in only the numbers.
func Versions(ctx context.Context, t *lance.Table, first int, before *int64, details bool) ([]Version, error) {
	if first < 0 {
		return nil, errcode.New(errcode.BadInput, "versions: first must not be negative")
	}
	numbers, err := t.Versions(ctx)
	if err != nil {
		return nil, err
	}
	if before != nil {
		end, _ := slices.BinarySearch(numbers, *before)
		numbers = numbers[:end]
	}
	versions := make([]Version, min(first, len(numbers)))
	for i := range versions {
		versions[i].Version = numbers[len(numbers)-1-i]
	}
	if !details {
		return versions, nil
	}
	if err := parallel.Each(ctx, len(versions), parallelReads, func(ctx context.Context, i int) error { return versions[i].describe(ctx, t) }); err != nil {
		return nil, err
	}
	// A clean-up may have run since the listing.
	return slices.DeleteFunc(versions, func(v Version) bool { return errors.Is(v.Err, lance.ErrGone) }), nil
}

func (v *Version) describe(ctx context.Context, t *lance.Table) error {
	commit, err := t.Commit(ctx, v.Version)
	if isLasting(err) || errors.Is(err, lance.ErrGone) {
		v.Err = err
		return nil
	}
	if err != nil {
		return err
	}
	if !commit.CreatedAt.IsZero() {
		v.CreatedAt = new(commit.CreatedAt.UTC())
	}
	if commit.Operation != "" {
		v.Operation = &commit.Operation
	}
	if commit.RowCount >= 0 {
		v.RowCount = &commit.RowCount
	}
	return nil
}
