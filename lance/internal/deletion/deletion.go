// Package deletion reads which rows of a fragment are deleted, and counts around them.
package deletion

import (
	"bytes"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Set is the positions of deleted rows, ascending. The nil Set deletes nothing.
type Set []uint32

// FromBitmap reads a portable Roaring bitmap of at most limit positions.
func FromBitmap(data []byte, limit int64) (Set, error) {
	bitmap := roaring.New()
	if _, err := bitmap.ReadFrom(bytes.NewReader(data)); err != nil {
		return nil, errBitmap
	}
	if bitmap.GetCardinality() > uint64(limit) {
		return nil, errTooMany
	}
	// Checking the order here stands in for Validate, which takes quadratic time on runs.
	set, ascending := make(Set, 0, bitmap.GetCardinality()), true
	bitmap.Iterate(func(position uint32) bool {
		if ascending = len(set) < cap(set) && (len(set) == 0 || position > set[len(set)-1]); ascending {
			set = append(set, position)
		}
		return ascending
	})
	if !ascending || len(set) != cap(set) {
		return nil, errBitmap
	}
	return set, nil
}

var errBitmap = fault.Corrupt("it is not a valid Roaring bitmap")

var errTooMany = fault.Corrupt("it lists more positions than there can be")

// Contains reports whether the row at a position is deleted, and how many rows before it are.
func (s Set) Contains(position uint32) (before int, deleted bool) {
	return slices.BinarySearch(s, position)
}

// Position returns the position of the live row that has so many live rows before it.
func (s Set) Position(live int64) int64 {
	return live + int64(sort.Search(len(s), func(i int) bool { return int64(s[i])-int64(i) > live }))
}

// LiveSpans returns the positions of count live rows, from the one that has first live rows before it.
func (s Set) LiveSpans(first, count int64) []builder.Span {
	var spans []builder.Span
	at := s.Position(first)
	for rest := s[at-first:]; count > 0; rest = rest[1:] {
		if len(rest) == 0 {
			return builder.AddSpan(spans, at, at+count)
		}
		n := min(count, int64(rest[0])-at)
		spans, at, count = builder.AddSpan(spans, at, at+n), int64(rest[0])+1, count-n
	}
	return spans
}
