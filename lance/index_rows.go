package lance

import (
	"context"
	"iter"
	"math"
	"math/bits"

	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/deletion"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/rowids"
)

// NoRow is the offset of a row that a segment names and may not speak for.
const NoRow = math.MaxUint64

// Offsets replaces row ids, as the segment's files hold them, by the rows' offsets in this version. An id becomes
// [NoRow] if its row was deleted, or is not among those [IndexSegment.Covered]. Pass many at once: the deletion
// files that they need are read concurrently.
func (s *IndexSegment) Offsets(ctx context.Context, ids []uint64) (err error) {
	if s.Err != nil {
		return s.Err
	}
	defer fault.Recover(&err)
	if t := s.table; !s.holdsAddresses() {
		addresses, err := t.addressesByID(ctx)
		if err != nil {
			return inTable(t.root, err)
		}
		addresses.Apply(ids, new(uint64(NoRow)))
	} else {
		s.reuse.move(ids)
	}
	return s.offsetsOfAddresses(ctx, ids)
}

// firstVersionWithAddresses says from which version on a type holds addresses even where rows have stable ids.
var firstVersionWithAddresses = map[string]int{"ZONEMAP": 0, "BTREE": 1, "BITMAP": 1, "NGRAM": 1, "LABEL_LIST": 2}

func (s *IndexSegment) holdsAddresses() bool {
	first, changed := firstVersionWithAddresses[s.Type]
	return !s.table.HasStableRowIDs() || changed && s.Version >= first
}

func (s *IndexSegment) offsetsOfAddresses(ctx context.Context, addresses []uint64) error {
	t := s.table
	// The first pass writes each row as a hit's place, and finds the fragments whose deletions matter.
	var deleted []deletion.Set
	var wanted []int
	var recent [64]struct { // spares most look-ups in the map
		id    uint64
		at    int
		known bool
	}
	for i, address := range addresses {
		found := &recent[address>>32%uint64(len(recent))]
		if !found.known || found.id != address>>32 {
			at, ok := t.fragmentAt[uint32(address>>32)]
			if !ok || !s.covers[at] {
				at = -1
			} else if t.fragments[at].deleted > 0 {
				if deleted == nil {
					deleted = make([]deletion.Set, len(t.fragments))
				}
				if deleted[at] == nil {
					deleted[at], wanted = deletion.Set{}, append(wanted, at)
				}
			}
			found.id, found.at, found.known = address>>32, at, true
		}
		switch {
		case found.at < 0:
			addresses[i] = NoRow
		case int64(uint32(address)) >= t.fragments[found.at].rows:
			return errNoSuchRow(found.id)
		default:
			addresses[i] = newHit(found.at, uint32(address), 0).place
		}
	}
	err := fault.InParallel(ctx, len(wanted), t.workers(), func(_ context.Context, i int) (err error) {
		deleted[wanted[i]], err = t.deletions(ctx, &t.fragments[wanted[i]])
		return err
	})
	if err != nil {
		return inTable(t.root, err)
	}
	for i, place := range addresses {
		if place == NoRow {
			continue
		}
		h := hit{place: place}
		addresses[i] = uint64(t.fragments[h.fragment()].firstOffset) + uint64(h.position())
		if deleted != nil {
			before, isDeleted := deleted[h.fragment()].Contains(h.position())
			if addresses[i] -= uint64(before); isDeleted {
				addresses[i] = NoRow
			}
		}
	}
	return nil
}

func errNoSuchRow(fragment uint64) error {
	return fault.Corrupt("it names a row that fragment %d does not have", fragment)
}

// MarkOffsets is [IndexSegment.Offsets] for many ids, 64 at a time. They are the bits of words, each of which
// comes with the id of its lowest bit, and words may be run twice. For each row it sets bit offset%64 of
// marks[offset/64], which must have room for every row of the table.
func (s *IndexSegment) MarkOffsets(ctx context.Context, words iter.Seq2[uint64, uint64], marks []uint64) (err error) {
	if s.Err != nil {
		return s.Err
	}
	defer fault.Recover(&err)
	t := s.table
	if !s.holdsAddresses() {
		addresses, err := t.addressesByID(ctx)
		if err != nil {
			return inTable(t.root, err)
		}
		words = addresses.ApplyToWords(words, false)
	} else if s.reuse != nil {
		for i := range s.reuse.moves {
			words = s.reuse.moves[i].ApplyToWords(words, true)
		}
	}
	if t.remote {
		if err := s.fetchDeletions(ctx, words); err != nil {
			return err
		}
	}
	var f *fragment
	var deleted deletion.Set
	id, before, seen := uint64(math.MaxUint64), 0, 0
	for first, word := range words {
		if seen++; seen%wordsPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if first>>32 != id {
			id, f, before = first>>32, nil, 0
			if at, ok := t.fragmentAt[uint32(id)]; ok && s.covers[at] {
				f = &t.fragments[at]
				if deleted, err = t.deletions(ctx, f); err != nil {
					return inTable(t.root, err)
				}
			}
		}
		if f == nil {
			continue
		}
		position := uint32(first)
		if int64(position)+int64(bits.Len64(word)) > f.rows {
			return errNoSuchRow(id)
		}
		offset := uint64(f.firstOffset) + uint64(position)
		if len(deleted) > 0 {
			if before > 0 && deleted[before-1] >= position || before < len(deleted) && deleted[before] < position {
				before, _ = deleted.Contains(position)
			}
			offset -= uint64(before)
			for cut := uint32(0); before < len(deleted) && deleted[before]-position < 64; before, cut = before+1, cut+1 {
				below := uint64(1)<<(deleted[before]-position-cut) - 1
				word = word&below | word>>1&^below
			}
		}
		if low := word << (offset % 64); low != 0 {
			marks[offset/64] |= low
		}
		if high := word >> (64 - offset%64); high != 0 {
			marks[offset/64+1] |= high
		}
	}
	return nil
}

const wordsPerCheck = 1 << 16

// fetchDeletions reads the deletion files that words need in one round trip, and leaves them in the cache.
func (s *IndexSegment) fetchDeletions(ctx context.Context, words iter.Seq2[uint64, uint64]) error {
	var addresses []uint64
	known, seen := map[uint64]bool{}, 0
	for first := range words {
		if seen++; seen%wordsPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if n := len(addresses); (n == 0 || addresses[n-1]>>32 != first>>32) && !known[first>>32] {
			known[first>>32], addresses = true, append(addresses, first)
		}
	}
	return s.offsetsOfAddresses(ctx, addresses)
}

// addressesByID maps the stable id of each live row to its address. An updated row has its id in two
// fragments, so this needs every fragment's deletions.
func (t *Table) addressesByID(ctx context.Context) (*rowids.Map, error) {
	return cache.Load(ctx, t.reader.cache, cache.Key{Kind: cache.RowIDMap, Owner: t.owner}, func() (*rowids.Map, int, error) {
		sequences, deleted := make([]*rowids.Sequence, len(t.fragments)), make([]deletion.Set, len(t.fragments))
		err := fault.InParallel(ctx, 2*len(t.fragments), t.workers(), func(_ context.Context, job int) (err error) {
			if i := job / 2; job%2 == 0 {
				sequences[i], err = t.rowIDs(ctx, &t.fragments[i])
			} else {
				deleted[i], err = t.deletions(ctx, &t.fragments[i])
			}
			return err
		})
		if err != nil {
			return nil, 0, err
		}
		addresses := new(rowids.Map)
		for i, sequence := range sequences {
			f, rest := &t.fragments[i], deleted[i]
			for id, positions := range sequence.Runs {
				start := positions[0]
				for ; len(rest) > 0 && rest[0] < positions[1]; start, rest = rest[0]+1, rest[1:] {
					addresses.Add(id+uint64(start-positions[0]), f.address(int64(start)), uint64(rest[0]-start))
				}
				addresses.Add(id+uint64(start-positions[0]), f.address(int64(start)), uint64(positions[1]-start))
			}
		}
		if !addresses.Sort() {
			return nil, 0, fault.Corrupt("two of its rows have the same id")
		}
		return addresses, addresses.Size(), nil
	})
}
