package lance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// SizeBlob returns b with its size known. For an external blob it checks [Options.Allow], and asks
// the store if the descriptor has no size; for any other it does nothing.
func (t *Table) SizeBlob(ctx context.Context, b Blob) (Blob, error) {
	if b.Placement != External {
		return b, nil
	}
	err := t.checkAllowed(b.Location)
	if err == nil && b.Size < 0 {
		var info store.Info
		if info, err = t.reader.fs.Stat(ctx, b.Location); err == nil && (info.IsDir || info.Size < b.Offset) {
			err = fault.Corrupt("it is a folder, or ends before the blob starts")
		}
		if err == nil {
			b.Size = info.Size - b.Offset
		}
	}
	return b, t.inBlob(ctx, b, err)
}

func (t *Table) inBlob(ctx context.Context, b Blob, err error) error {
	switch {
	case err == nil:
		return nil
	case b.value.form == builder.InRow: // reading the row has named the file
		return inTable(t.root, err)
	case b.Placement == External: // not the table's own, so its absence is no damage to the table
		return inTable(t.root, fmt.Errorf("external blob %s: %w", path.Base(b.Location), store.Classify(err)))
	}
	return inTable(t.root, t.inFile(ctx, b.Location, store.Classify(err)))
}

// OpenBlob streams a blob; slice it first for a range. A local file that is missing or too short
// fails here, before any byte. The stream of a local file is an [io.WriterTo], so that [io.Copy] to a
// network connection lets the kernel send it; a compressed value that is [InColumn] is decoded as it is read.
func (t *Table) OpenBlob(ctx context.Context, b Blob) (io.ReadCloser, error) {
	b, err := t.SizeBlob(ctx, b)
	if err != nil {
		return nil, err
	}
	if b.Size == 0 {
		return io.NopCloser(strings.NewReader("")), nil
	}
	if b.needsDecoding() {
		return t.streamValue(ctx, b)
	}
	var stream io.ReadCloser
	if err = t.checkAllowed(b.Location); err == nil {
		stream, err = t.reader.fs.Open(ctx, b.Location, b.Offset, b.Size)
	}
	return stream, t.inBlob(ctx, b, err)
}

// payloadGap bridges the padding between neighbouring blobs, and never another blob's worth of bytes.
const payloadGap = 63

// ReadBlobs reads each blob whole, and neighbours in one read. Both results have an entry for each
// blob, so one that cannot be read spoils no other. The bytes must not be changed.
func (t *Table) ReadBlobs(ctx context.Context, blobs []Blob) ([][]byte, []error) {
	r := &payloadReading{
		table: t, blobs: slices.Clone(blobs), payloads: make([][]byte, len(blobs)), errs: make([]error, len(blobs)),
		budget: t.newBudget(ctx),
	}
	workers := t.workers()
	var unsized []int
	for i, b := range blobs {
		if b.Placement == External {
			if unsized = append(unsized, i); store.IsRemote(b.Location) {
				workers = store.RemoteWorkers
			}
		}
	}
	err := fault.InParallel(ctx, len(unsized), workers, func(_ context.Context, i int) error {
		r.blobs[unsized[i]], r.errs[unsized[i]] = t.SizeBlob(ctx, blobs[unsized[i]])
		return nil
	})
	reads := r.plan()
	if err == nil {
		err = r.reserve(reads)
	}
	if err == nil {
		err = fault.InParallel(ctx, len(reads), max(workers, t.workersFor(len(reads))), func(_ context.Context, i int) error {
			r.read(ctx, reads[i])
			return nil
		})
	}
	for i := range blobs {
		if r.payloads[i] == nil && r.errs[i] == nil {
			r.payloads[i], r.errs[i] = []byte{}, err
		}
	}
	r.budget.Reservation.Keep(r.kept.Load())
	return r.payloads, r.errs
}

// reserve asks once for all the reads that the limit lets through.
func (r *payloadReading) reserve(reads []payloadRead) error {
	var total int64
	for _, read := range reads {
		if read.Length <= r.budget.Limit-total {
			total += read.Length
		}
	}
	return r.budget.Reservation.Expect(total)
}

type payloadReading struct {
	table    *Table
	blobs    []Blob
	payloads [][]byte
	errs     []error
	budget   *builder.Budget
	// kept is the bytes of the reads that succeeded.
	kept atomic.Int64
}

// payloadRead is one read, and the blobs that it covers.
type payloadRead struct {
	store.Range
	blobs []int
}

func (r *payloadReading) plan() (reads []payloadRead) {
	order, readOfRow := make([]int, 0, len(r.blobs)), map[rowKey]int{}
	for i, b := range r.blobs {
		switch {
		case r.errs[i] != nil || b.Size == 0:
		case b.value.form == builder.InRow:
			at, planned := readOfRow[b.value.rowKey()]
			if !planned {
				at, reads = len(reads), append(reads, payloadRead{})
				readOfRow[b.value.rowKey()] = at
			}
			reads[at].Length, reads[at].blobs = reads[at].Length+b.Size, append(reads[at].blobs, i)
		case b.needsDecoding():
			reads = append(reads, payloadRead{r.rangeOf(i), []int{i}})
		default:
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		if byFile := strings.Compare(r.blobs[a].Location, r.blobs[b].Location); byFile != 0 {
			return byFile
		}
		return cmp.Compare(r.blobs[a].Offset, r.blobs[b].Offset)
	})
	ranges := make([]store.Range, len(order))
	for i, at := range order {
		ranges[i] = r.rangeOf(at)
	}
	for first, fileEnd := 0, 0; first < len(order); {
		location := r.blobs[order[first]].Location
		for fileEnd < len(order) && r.blobs[order[fileEnd]].Location == location {
			fileEnd++
		}
		merged, n := store.Merge(ranges[first:fileEnd], payloadGap, store.IsRemote(location))
		reads, first = append(reads, payloadRead{merged, order[first : first+n]}), first+n
	}
	return reads
}

func (r *payloadReading) rangeOf(i int) store.Range {
	return store.Range{Offset: r.blobs[i].Offset, Length: r.blobs[i].Size}
}

func (r *payloadReading) read(ctx context.Context, read payloadRead) {
	first := r.blobs[read.blobs[0]]
	if first.value.form == builder.InRow {
		r.readRow(ctx, read)
		return
	}
	data, err := r.fetch(ctx, first, read.Range)
	if errors.Is(err, ErrCorrupt) && len(read.blobs) > 1 { // a short file may still hold some of them
		for _, i := range read.blobs {
			r.read(ctx, payloadRead{r.rangeOf(i), []int{i}})
		}
		return
	}
	if err = r.table.inBlob(ctx, first, err); err == nil {
		r.kept.Add(read.Length)
	}
	for _, i := range read.blobs {
		if r.errs[i] = err; err == nil {
			r.payloads[i] = r.rangeOf(i).In(data, read.Offset)
		}
	}
}

func (r *payloadReading) fetch(ctx context.Context, b Blob, wanted store.Range) (data []byte, err error) {
	t := r.table
	if b.needsDecoding() {
		return r.readValue(ctx, b)
	}
	if b.Placement == External { // it can change at any time, so nothing of it is cached
		if err := r.budget.Charge(wanted.Length); err != nil {
			return nil, err
		}
		return t.reader.fs.ReadRange(ctx, b.Location, wanted)
	}
	err = t.withPayloadFile(ctx, b.Location, func(file *store.File) (err error) {
		if file.Contains(wanted) {
			err = r.budget.Charge(wanted.Length)
		}
		if err == nil {
			data, err = file.Read(ctx, wanted)
		}
		return err
	})
	return data, err
}

// withPayloadFile is withDataFile for a file of which only bytes are wanted, and no metadata.
func (t *Table) withPayloadFile(ctx context.Context, location string, use func(*store.File) error) error {
	open := func() (*store.File, int, error) {
		file, err := t.reader.fs.File(location, store.UnknownSize)
		return file, 200, err
	}
	return withCached(ctx, t, cache.Key{Kind: cache.SideFile, Name: location}, open, use)
}
