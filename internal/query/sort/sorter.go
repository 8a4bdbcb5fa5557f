package sort

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// entry is a key in a keyBuffer. Its first 16 bytes decide most comparisons without a look at the rest.
type entry struct {
	high, low     uint64
	start, length uint32
}

const entryBytes = 24

// keyBuffer holds keys in two allocations that the garbage collector need not look into.
type keyBuffer struct {
	entries     []entry
	data, spare []byte
}

func (k *keyBuffer) key(e entry) []byte { return k.data[e.start : e.start+e.length] }

func (k *keyBuffer) size() int { return len(k.data) + entryBytes*len(k.entries) }

func (k *keyBuffer) capacity() int64 {
	return int64(cap(k.data) + cap(k.spare) + entryBytes*cap(k.entries))
}

func (k *keyBuffer) add(key []byte) {
	var head [16]byte
	copy(head[:], key)
	k.entries = append(k.entries, entry{
		high: binary.BigEndian.Uint64(head[:]), low: binary.BigEndian.Uint64(head[8:]),
		start: uint32(len(k.data)), length: uint32(len(key)),
	})
	k.data = append(k.data, key...)
}

func (k *keyBuffer) compare(a, b entry) int {
	if a.high != b.high {
		return cmp.Compare(a.high, b.high)
	}
	if a.low != b.low {
		return cmp.Compare(a.low, b.low)
	}
	return bytes.Compare(k.key(a), k.key(b))
}

// compact drops the bytes of the keys whose entries are gone.
func (k *keyBuffer) compact() {
	kept := k.spare[:0]
	for i, e := range k.entries {
		k.entries[i].start = uint32(len(kept))
		kept = append(kept, k.key(e)...)
	}
	k.data, k.spare = kept, k.data
}

// sorter is one worker's share of a sort. It keeps the least limit keys within its bounds: in memory
// while they fit, and beyond that as sorted runs in a temporary file.
type sorter struct {
	keyBuffer
	bounds
	limit    int64
	memory   int
	spill    spillFile
	reserved cost.Reservation

	total, below int64 // rows seen, and those not above low
}

// minSlack is how many keys beyond the limit gather before the excess is dropped.
const minSlack = 256

func (s *sorter) addBatch(ctx context.Context, e *encoder, b *scan.Batch) error {
	s.total += int64(len(b.Rows))
	if err := e.load(ctx, b.Columns, b.Rows); err != nil {
		return err
	}
	// Start from the better end. With "newest first" every row would otherwise beat all those before it.
	i, step := 0, 1
	if last := len(b.Rows) - 1; s.limit < int64(last) && s.isFalling(e, b.Rows[0], b.Rows[last]) {
		i, step = last, -1
	}
	for ; 0 <= i && i < len(b.Rows); i += step {
		if err := s.offer(e.encode(b.Rows[i], b.Offset(b.Rows[i]))); err != nil {
			return err
		}
	}
	return nil
}

// offer keeps a key if it is within the bounds.
func (s *sorter) offer(key []byte) error {
	if s.high != nil && bytes.Compare(key, s.high) >= 0 {
		return nil
	}
	if s.low != nil && bytes.Compare(key, s.low) <= 0 {
		s.below++
		return nil
	}
	s.add(key)
	if int64(len(s.entries))-s.limit > max(s.limit, minSlack) || s.size() > s.memory {
		return s.shrink()
	}
	return nil
}

func (s *sorter) isFalling(e *encoder, first, last int32) bool {
	s.spare = append(s.spare[:0], e.encode(first, 0)...)
	return bytes.Compare(e.encode(last, 0), s.spare) < 0
}

// sort orders the keys in memory and drops those past the limit, which no later key need beat.
func (s *sorter) sort() (keptBytes int) {
	slices.SortFunc(s.entries, s.compare)
	if int64(len(s.entries)) > s.limit {
		s.high = slices.Clone(s.key(s.entries[s.limit]))
		s.entries = s.entries[:s.limit]
	}
	for _, e := range s.entries {
		keptBytes += entryBytes + int(e.length)
	}
	return keptBytes
}

func (s *sorter) shrink() error {
	if s.sort() <= s.memory/2 {
		s.compact()
		return nil
	}
	err := s.spill.writeRun(&s.keyBuffer)
	s.entries, s.data = s.entries[:0], s.data[:0]
	return err
}

func (s *sorter) close() { s.spill.close() }
