package aggregate

import (
	"encoding/binary"
	"math"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/query/columnar"
)

// states holds the count and the measures of each group, by its id.
type states struct {
	counts       []int64
	accumulators []accumulator
}

// accumulator holds one measure of each group.
type accumulator interface {
	// grow adds groups of no rows, up to n in all.
	grow(n int)
	reset()
	size() int64
	// add gives the value at[i] of it to groups[i].
	add(groups []uint32, at []int32, it *items)
	// appendTo appends a group's state as a part, which merge takes.
	appendTo(dst []byte, group uint32) []byte
	merge(group uint32, state []byte)
}

func (g *Grouping) newStates() *states {
	s := new(states)
	for _, m := range g.measures {
		var a accumulator
		switch of := g.measured[m.operand]; {
		case m.function == Sum:
			a = new(sums)
		case of.isHeldAsText():
			a = &textExtremes{isMax: m.function == Max}
		default:
			a = &rankExtremes{flip: -int64(columnar.Bit(m.function == Max)), isFloat: of.Kind == columnar.Float}
		}
		s.accumulators = append(s.accumulators, a)
	}
	return s
}

func (s *states) grow(n int) {
	if n > len(s.counts) {
		s.counts = extend(s.counts, n)
		for _, a := range s.accumulators {
			a.grow(n)
		}
	}
}

func (s *states) reset() {
	s.counts = s.counts[:0]
	for _, a := range s.accumulators {
		a.reset()
	}
}

func (s *states) size() int64 {
	size := 8 * int64(len(s.counts))
	for _, a := range s.accumulators {
		size += a.size()
	}
	return size
}

func (s *states) appendTo(dst []byte, group uint32) []byte {
	for _, a := range s.accumulators {
		dst = a.appendTo(dst, group)
	}
	return dst
}

func (s *states) merge(group uint32, r record) {
	s.counts[group] += r.count
	for _, a := range s.accumulators {
		var state []byte
		if state, r.states = cutPart(r.states); state != nil {
			a.merge(group, state)
		}
	}
}

// countedSum is the sum of some finite values. As a part it is three little-endian words.
type countedSum struct {
	sum
	count int64
}

func decodeSum(state []byte) countedSum {
	if state == nil {
		return countedSum{}
	}
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(state[8*i:]) }
	return countedSum{sum{math.Float64frombits(word(0)), math.Float64frombits(word(1))}, int64(word(2))}
}

// dividedBy is nil if there were no values, or if their sum overflowed.
func (s countedSum) dividedBy(n int64) *float64 {
	if s.count == 0 || !cell.IsFinite(s.value()) {
		return nil
	}
	return new(s.value() / float64(n))
}

type sums struct{ groups []countedSum }

func (a *sums) grow(n int)  { a.groups = extend(a.groups, n) }
func (a *sums) reset()      { a.groups = a.groups[:0] }
func (a *sums) size() int64 { return 24 * int64(len(a.groups)) }

func (a *sums) add(groups []uint32, at []int32, it *items) {
	all, valid, floats := a.groups, it.Valid, it.asFloats()
	at = at[:len(groups)]
	for i, group := range groups {
		if place := at[i]; valid[place] != 0 && cell.IsFinite(floats[place]) {
			s := &all[group]
			s.addOnce(floats[place])
			s.count++
		}
	}
}

func (a *sums) appendTo(dst []byte, group uint32) []byte {
	s := a.groups[group]
	if s.count == 0 {
		return appendNullPart(dst)
	}
	var state [24]byte
	for i, word := range [...]uint64{math.Float64bits(s.total), math.Float64bits(s.correction), uint64(s.count)} {
		binary.LittleEndian.PutUint64(state[8*i:], word)
	}
	return appendPart(dst, state[:])
}

func (a *sums) merge(group uint32, state []byte) {
	s, other := &a.groups[group], decodeSum(state)
	s.addOnce(other.total)
	s.correction, s.count = s.correction+other.correction, s.count+other.count
}

// rankExtremes keeps the least rank of each group. For the greatest it inverts them all, which reverses their order.
type rankExtremes struct {
	flip    int64
	isFloat bool
	groups  []rankExtreme
}

type rankExtreme struct {
	rank  int64
	isSet bool
}

func (e *rankExtreme) include(rank int64) {
	if rank < e.rank || !e.isSet {
		*e = rankExtreme{rank, true}
	}
}

func (a *rankExtremes) grow(n int)  { a.groups = extend(a.groups, n) }
func (a *rankExtremes) reset()      { a.groups = a.groups[:0] }
func (a *rankExtremes) size() int64 { return 16 * int64(len(a.groups)) }

func (a *rankExtremes) add(groups []uint32, at []int32, it *items) {
	all, valid, ranks := a.groups, it.Valid, it.asRanks()
	for i, group := range groups {
		if place := at[i]; valid[place] != 0 && (ranks[place] != nanRank || !a.isFloat) {
			all[group].include(ranks[place] ^ a.flip)
		}
	}
}

func (a *rankExtremes) appendTo(dst []byte, group uint32) []byte {
	if e := a.groups[group]; e.isSet {
		return appendRankPart(dst, e.rank^a.flip)
	}
	return appendNullPart(dst)
}

func (a *rankExtremes) merge(group uint32, state []byte) {
	a.groups[group].include(rankOfPart(state) ^ a.flip)
}

// textExtremes keeps the least or the greatest text of each group.
type textExtremes struct {
	isMax  bool
	groups [][]byte // nil until there is one
	bytes  int64
}

func (a *textExtremes) grow(n int)  { a.groups = extend(a.groups, n) }
func (a *textExtremes) size() int64 { return 24*int64(len(a.groups)) + a.bytes }

func (a *textExtremes) reset() {
	clear(a.groups)
	a.groups, a.bytes = a.groups[:0], 0
}

func (a *textExtremes) include(group uint32, text string) {
	kept := a.groups[group]
	switch {
	case kept == nil:
		kept = []byte{}
	case a.isMax && text <= string(kept), !a.isMax && text >= string(kept):
		return
	}
	a.groups[group] = append(kept[:0], text...)
	a.bytes += int64(cap(a.groups[group]) - cap(kept))
}

func (a *textExtremes) add(groups []uint32, at []int32, it *items) {
	texts := it.asTexts()
	for i, group := range groups {
		if place := at[i]; it.Valid[place] != 0 {
			a.include(group, texts[place])
		}
	}
}

func (a *textExtremes) appendTo(dst []byte, group uint32) []byte {
	if a.groups[group] == nil {
		return appendNullPart(dst)
	}
	return appendPart(dst, a.groups[group])
}

func (a *textExtremes) merge(group uint32, state []byte) { a.include(group, columnar.View(state)) }
