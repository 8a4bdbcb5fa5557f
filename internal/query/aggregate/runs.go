package aggregate

import (
	"context"
	"os"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/spill"
)

// A record's partition is the top byte of its key's hash.
const partitions, partitionShift = 256, 56

// run is some records, in the order of their partitions.
type run struct {
	// data is nil if the run is in the file, at offset.
	data   []byte
	offset int64
	// starts says where each partition starts, and the last ends.
	starts [partitions + 1]int64
}

const runOverhead = 8 * (partitions + 8)

// runWriter gathers records into runs of about limit bytes. It is for one goroutine.
type runWriter struct {
	store *runStore
	limit int64

	records, sorted []byte
	entries         []runEntry
	reserved        cost.Reservation
}

type runEntry struct {
	length    uint32
	partition uint8
}

func (w *runWriter) add(ctx context.Context, r record) error {
	start := len(w.records)
	w.records = r.appendTo(reserve(w.records, int(r.size())))
	w.entries = append(reserve(w.entries, 1), runEntry{uint32(len(w.records) - start), uint8(xxh3.Hash(r.key) >> partitionShift)})
	if int64(len(w.records)) < w.limit {
		return nil
	}
	return w.flush(ctx)
}

func (w *runWriter) flush(ctx context.Context) error {
	if len(w.entries) == 0 {
		return nil
	}
	if err := w.reserved.Raise(ctx, int64(2*cap(w.records)+8*cap(w.entries))); err != nil {
		return err
	}
	r := new(run)
	for _, e := range w.entries {
		r.starts[int(e.partition)+1] += int64(e.length)
	}
	for p := range partitions {
		r.starts[p+1] += r.starts[p]
	}
	next, rest, sorted := r.starts, w.records, columnar.Resize(&w.sorted, len(w.records))
	for _, e := range w.entries {
		next[e.partition] += int64(copy(sorted[next[e.partition]:], rest[:e.length]))
		rest = rest[e.length:]
	}
	w.records, w.entries = w.records[:0], w.entries[:0]
	return w.store.add(r, sorted)
}

// runStore keeps runs in memory while it has room, and the rest in a temporary file. It is safe for concurrent use.
type runStore struct {
	// reserve charges the runs to the grouping, since they outlive the scan that writes them.
	reserve func(bytes int64) error

	mutex    sync.Mutex
	room     int64
	runs     []*run
	file     *os.File
	fileSize int64
}

// add keeps a copy of a run's data.
func (s *runStore) add(r *run, data []byte) error {
	inMemory, err := s.place(r, int64(len(data)))
	if err != nil {
		return spillError(err)
	}
	if !inMemory {
		if _, err := s.file.WriteAt(data, r.offset); err != nil {
			return spillError(err)
		}
		return s.reserve(runOverhead)
	}
	if err := s.reserve(runOverhead + int64(len(data))); err != nil {
		return err
	}
	r.data = append(r.data, data...)
	return nil
}

func (s *runStore) place(r *run, size int64) (inMemory bool, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.runs = append(s.runs, r); size <= s.room {
		s.room -= size
		return true, nil
	}
	if s.file == nil {
		if s.file, err = spill.Create(); err != nil {
			return false, err
		}
	}
	r.offset, s.fileSize = s.fileSize, s.fileSize+size
	return false, nil
}

// read gives the records of one partition of a run, in buffer if they are in the file.
func (s *runStore) read(r *run, partition int, buffer *[]byte) ([]byte, error) {
	start, end := r.starts[partition], r.starts[partition+1]
	if r.data != nil {
		return r.data[start:end], nil
	}
	if _, err := s.file.ReadAt(columnar.Resize(buffer, int(end-start)), r.offset+start); err != nil {
		return nil, spillError(err)
	}
	return *buffer, nil
}

func (s *runStore) close() { spill.Discard(s.file) }

func spillError(err error) error { return spill.Error("groupBy: this grouping", err) }
