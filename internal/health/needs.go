package health

import (
	"context"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/lance"
)

// needs is what the descriptors of one version's live rows ask of side files.
type needs struct {
	sideFiles map[string]need
	// managedBytes sums, by fragment id, the blobs that lie in managed side files.
	managedBytes map[uint64]int64
	// faults has, by column path, one reason why some of its descriptors could not be read.
	faults map[string]error
}

type need struct {
	bytes int64 // the least size that holds every blob in the file
	blobs int64
}

func newNeeds() *needs {
	return &needs{sideFiles: map[string]need{}, managedBytes: map[uint64]int64{}, faults: map[string]error{}}
}

func (n *needs) files() int { return len(n.sideFiles) }

func (n *needs) add(location string, more need) {
	was := n.sideFiles[location]
	n.sideFiles[location] = need{bytes: max(was.bytes, more.bytes), blobs: was.blobs + more.blobs}
}

// partialNeeds passes a result through the cache without being kept: a missing file may be put back.
type partialNeeds struct{ *needs }

func (partialNeeds) Error() string { return "some descriptors could not be read" }

func (in *Inspector) needsOf(ctx context.Context, t *lance.Table) (*needs, error) {
	n, err := in.needs.get(ctx, t, func(ctx context.Context) (*needs, error) {
		n, err := readNeeds(ctx, t)
		if err == nil && len(n.faults) > 0 {
			return nil, partialNeeds{n}
		}
		return n, err
	})
	if partial, ok := errors.AsType[partialNeeds](err); ok {
		return partial.needs, nil
	}
	return n, err
}

// readNeeds scans each column of each fragment apart, so that a damaged one hides no other.
func readNeeds(ctx context.Context, t *lance.Table) (*needs, error) {
	columns, fragments := columnsWhere(t, isBlobV2), t.Fragments()
	starts := make([]int64, len(fragments)+1)
	for i, f := range fragments {
		starts[i+1] = starts[i] + f.Rows
	}
	all := newNeeds()
	var mu sync.Mutex
	return all, parallel.Each(ctx, len(columns)*len(fragments), parallelReads, func(ctx context.Context, i int) error {
		column, f := columns[i%len(columns)], fragments[i/len(columns)]
		if f.Rows == 0 {
			return nil
		}
		scan := descriptorScan{table: t, fragment: f.ID, needs: newNeeds()}
		err := scan.run(ctx, lance.ScanOptions{Columns: []*lance.Column{column}, Offset: starts[i/len(columns)], Limit: f.Rows})
		if err != nil && !isLasting(err) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if err != nil && !errors.Is(all.faults[column.Path], lance.ErrCorrupt) {
			all.faults[column.Path] = err
		}
		for location, need := range scan.sideFiles {
			all.add(location, need)
		}
		all.managedBytes[f.ID] += scan.managedBytes[f.ID]
		return nil
	})
}

type descriptorScan struct {
	*needs
	table    *lance.Table
	fragment uint64
}

func (s descriptorScan) run(ctx context.Context, options lance.ScanOptions) error {
	for batch, err := range s.table.Scan(ctx, options) {
		if err == nil {
			err = s.visit(batch.Column(0), 0, int(batch.NumRows()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visit notes values[from:to], which are descriptors or lists of them.
func (s descriptorScan) visit(values arrow.Array, from, to int) error {
	list, isList := values.(*array.List)
	for i := from; i < to; i++ {
		var err error
		switch {
		case values.IsNull(i):
		case isList:
			start, end := list.ValueOffsets(i)
			err = s.visit(list.ListValues(), int(start), int(end))
		default:
			err = s.note(values, i)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s descriptorScan) note(descriptors arrow.Array, i int) error {
	blob, err := s.table.Blob(descriptors, i)
	if err != nil || blob.Placement == lance.InDataFile || blob.Placement == lance.External || blob.Size == 0 {
		return err
	}
	s.add(blob.Location, need{bytes: blob.Offset + blob.Size, blobs: 1})
	if blob.Placement == lance.Managed {
		s.managedBytes[s.fragment] += blob.Size
	}
	return nil
}
