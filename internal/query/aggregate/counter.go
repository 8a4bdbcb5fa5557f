package aggregate

import (
	"iter"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// limits say how many distinct values are counted exactly.
type limits struct{ values, textBytes int }

var defaultLimits = limits{values: 1 << 16, textBytes: 8 << 20}

// tally is a distinct value and its count since it last entered the counter.
type tally struct {
	hash          uint64
	rank          int64
	start, length uint32 // its text in the counter's arena
	count         int64
	// missed is the most that it can have been counted before an eviction. It spares newcomers, so that a
	// value that turns frequent late can still stay (Manku and Motwani's lossy counting).
	missed int64
}

// counter is a hash table of tallies that hands its rarest to evict when it is full.
type counter struct {
	limits
	evict func(iter.Seq[counted])

	tallies      []tally
	slots        []uint32 // open addressing: an index into tallies, plus 1
	arena, spare []byte
	floor        int64
	longest      int
}

// counted is a value with a count. Its text may point into a counter.
type counted struct {
	value
	hash  uint64
	count int64
}

func hashOf(v value) uint64 {
	if v.text != "" {
		return xxh3.HashString(v.text)
	}
	return columnar.Mix(uint64(v.rank))
}

func (c *counter) text(t *tally) string { return columnar.View(c.arena[t.start : t.start+t.length]) }

// size is the counter's memory, with the copies that a summary makes of its longest text.
func (c *counter) size() int64 {
	const tallyBytes, copies = 40, 6
	return int64(tallyBytes*cap(c.tallies) + 4*cap(c.slots) + cap(c.arena) + cap(c.spare) + copies*c.longest)
}

func (c *counter) add(v value, count int64) {
	if 2*len(c.tallies) >= len(c.slots) {
		c.index(max(2*len(c.slots), 256))
	}
	hash, mask := hashOf(v), uint64(len(c.slots)-1)
	slot := hash & mask
	for ; c.slots[slot] != 0; slot = (slot + 1) & mask {
		if t := &c.tallies[c.slots[slot]-1]; t.hash == hash && t.rank == v.rank && c.text(t) == v.text {
			t.count += count
			return
		}
	}
	if len(c.tallies) >= c.values || len(c.arena)+len(v.text) > c.textBytes && len(c.tallies) > 0 {
		c.makeRoom()
		c.add(v, count)
		return
	}
	c.tallies = append(c.tallies, tally{hash, v.rank, uint32(len(c.arena)), uint32(len(v.text)), count, c.floor})
	c.arena, c.longest = append(c.arena, v.text...), max(c.longest, len(v.text))
	c.slots[slot] = uint32(len(c.tallies))
}

func (c *counter) index(size int) {
	clear(columnar.Resize(&c.slots, size))
	mask := uint64(size - 1)
	for i := range c.tallies {
		slot := c.tallies[i].hash & mask
		for c.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		c.slots[slot] = uint32(i + 1)
	}
}

// makeRoom evicts about half of the tallies or more, and always at least one.
func (c *counter) makeRoom() {
	const sampleSize = 127
	sample := make([]int64, sampleSize)
	for i := range sample {
		t := &c.tallies[i*len(c.tallies)/sampleSize]
		sample[i] = t.count + t.missed
	}
	slices.Sort(sample)
	c.floor = max(c.floor, sample[sampleSize/2])
	// Some that tie with the floor stay, or a column of distinct values would be left with no top values.
	spared, kept := min(maxTopValues, len(c.tallies)/4), 0
	for i, t := range c.tallies {
		if most := t.count + t.missed; most > c.floor || most == c.floor && spared > 0 {
			spared -= int(columnar.Bit(most == c.floor))
			c.tallies[i], c.tallies[kept] = c.tallies[kept], t
			kept++
		}
	}
	c.evict(c.each(c.tallies[kept:]))
	c.tallies = c.tallies[:kept]
	arena := c.spare[:0]
	for i := range c.tallies {
		t := &c.tallies[i]
		text := c.text(t)
		t.start, arena = uint32(len(arena)), append(arena, text...)
	}
	c.arena, c.spare = arena, c.arena
	c.index(len(c.slots))
}

func (c *counter) each(tallies []tally) iter.Seq[counted] {
	return func(yield func(counted) bool) {
		for i := range tallies {
			if t := &tallies[i]; !yield(counted{value{t.rank, c.text(t)}, t.hash, t.count}) {
				return
			}
		}
	}
}
