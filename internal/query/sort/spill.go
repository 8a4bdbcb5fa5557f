package sort

import (
	"bufio"
	"bytes"
	"container/heap"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"os"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/spill"
)

const (
	// mergeMemory is shared among the readers of the runs.
	mergeMemory   = 16 << 20
	maxBufferSize = 256 << 10
	minBufferSize = 4 << 10
)

// spillFile holds sorted runs back to back. A run is its keys, each after its length as a uvarint.
type spillFile struct {
	file   *os.File
	writer *bufio.Writer
	runs   []*io.SectionReader
	size   int64
	// headBytes adds up the longest key of each run, since a merge holds one key of each.
	headBytes int64
}

func (s *spillFile) writeRun(keys *keyBuffer) error {
	if s.file == nil {
		file, err := spill.Create()
		if err != nil {
			return spillError(err)
		}
		s.file, s.writer = file, bufio.NewWriterSize(file, maxBufferSize)
	}
	start, longest := s.size, uint32(0)
	for _, e := range keys.entries {
		longest = max(longest, e.length)
		record := append(binary.AppendUvarint(s.writer.AvailableBuffer(), uint64(e.length)), keys.key(e)...)
		if _, err := s.writer.Write(record); err != nil {
			return spillError(err)
		}
		s.size += int64(len(record))
	}
	s.headBytes += int64(longest)
	s.runs = append(s.runs, io.NewSectionReader(s.file, start, s.size-start))
	return spillError(s.writer.Flush())
}

func (s *spillFile) close() { spill.Discard(s.file) }

func spillError(err error) error { return spill.Error("orderBy: this sort", err) }

// run is a sorted source of keys, in memory or in a file, that stands at key.
type run struct {
	key    []byte
	memory *keyBuffer
	next   int
	reader *bufio.Reader
}

// advance moves to the next key, and reports whether there is one.
func (r *run) advance() (bool, error) {
	if r.reader == nil {
		if r.next == len(r.memory.entries) {
			return false, nil
		}
		r.key = r.memory.key(r.memory.entries[r.next])
		r.next++
		return true, nil
	}
	length, err := binary.ReadUvarint(r.reader)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if err == nil {
		_, err = io.ReadFull(r.reader, columnar.Resize(&r.key, int(length)))
	}
	return err == nil, spillError(err)
}

// runHeap has the run with the least key first.
type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return bytes.Compare(h[i].key, h[j].key) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func openRuns(ctx context.Context, sorters []*sorter) (runHeap, error) {
	var all []*run
	for _, s := range sorters {
		size := min(max(mergeMemory/len(sorters)/max(len(s.spill.runs), 1), minBufferSize), maxBufferSize)
		if err := cost.Reserve(ctx, s.spill.headBytes+int64(size*len(s.spill.runs))); err != nil {
			return nil, err
		}
		all = append(all, &run{memory: &s.keyBuffer})
		for _, section := range s.spill.runs {
			all = append(all, &run{reader: bufio.NewReaderSize(section, size)})
		}
	}
	var runs runHeap
	for _, r := range all {
		more, err := r.advance()
		if err != nil {
			return nil, err
		}
		if more {
			heap.Push(&runs, r)
		}
	}
	return runs, nil
}

// merge yields the offsets of all the sorters' keys, in the keys' order.
func merge(ctx context.Context, sorters []*sorter) iter.Seq2[uint64, error] {
	const bytesPerCheck = 256 << 10
	return func(yield func(uint64, error) bool) {
		runs, err := openRuns(ctx, sorters)
		for unchecked := 0; err == nil && len(runs) > 0; {
			unchecked += len(runs[0].key)
			if !yield(offsetOf(runs[0].key), nil) {
				return
			}
			var more bool
			if more, err = runs[0].advance(); more {
				heap.Fix(&runs, 0)
			} else {
				heap.Pop(&runs)
			}
			if err == nil && unchecked >= bytesPerCheck {
				unchecked, err = 0, ctx.Err()
			}
		}
		if err != nil {
			yield(0, err)
		}
	}
}
