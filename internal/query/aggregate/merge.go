package aggregate

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/scan"
)

// merge returns the largest groups of the runs, and counts all those that have MinCount rows.
func (g *Grouping) merge(ctx context.Context, runs *runStore) (largest []record, groupCount int64, err error) {
	mergers := make([]*merger, min(scan.Workers(), len(runs.runs)))
	var next atomic.Int64
	err = parallel.Each(ctx, len(mergers), len(mergers), func(ctx context.Context, i int) error {
		m := &merger{Grouping: g, runs: runs, states: g.newStates()}
		mergers[i] = m
		for partition := uint64(next.Add(1) - 1); partition < partitions; partition = uint64(next.Add(1) - 1) {
			first := partition << partitionShift
			if err := m.mergeRange(ctx, first, first+1<<partitionShift-1); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	for _, m := range mergers {
		largest, groupCount = append(largest, m.largest...), groupCount+m.groupCount
	}
	slices.SortFunc(largest, record.compare)
	return largest[:min(len(largest), g.First)], groupCount, nil
}

// merger completes the groups of one partition after another. It is for one goroutine.
type merger struct {
	*Grouping
	runs     *runStore
	keys     textDictionary
	states   *states
	buffer   []byte
	reserved cost.Reservation

	groupCount int64
	// largest holds up to twice First groups. Once it has been cut, no group after the First of them can matter.
	largest      []record
	largestBytes int64
	wasCut       bool
}

// mergeRange completes the groups whose hashes are from first to last, which lie in one partition. If they
// do not fit, it takes each half of the range by itself.
func (m *merger) mergeRange(ctx context.Context, first, last uint64) error {
	m.keys.reset()
	m.states.reset()
	for _, r := range m.runs.runs {
		data, err := m.runs.read(r, int(first>>partitionShift), &m.buffer)
		if err != nil {
			return err
		}
		if len(data) == 0 {
			continue
		}
		m.add(data, first, last)
		if err := m.reserve(ctx); err != nil {
			return err
		}
		if m.size() > m.budget.table && len(m.keys.entries) > 2 && first < last {
			middle := first + (last-first)/2
			if err := m.mergeRange(ctx, first, middle); err != nil {
				return err
			}
			return m.mergeRange(ctx, middle+1, last)
		}
	}
	for group := 1; group < len(m.states.counts); group++ {
		if m.states.counts[group] >= m.MinCount {
			m.offer(uint32(group))
		}
	}
	return m.reserve(ctx)
}

func (m *merger) size() int64 { return m.keys.size() + m.states.size() }

func (m *merger) reserve(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	const step = 64 << 10
	return m.reserved.Raise(ctx, (2*m.size()+int64(cap(m.buffer))+m.largestBytes+step)/step*step)
}

func (m *merger) add(records []byte, first, last uint64) {
	for len(records) > 0 {
		var r record
		r, records = cutRecord(records)
		if hash := xxh3.Hash(r.key); first <= hash && hash <= last {
			group := m.keys.idOfHashed(columnar.View(r.key), hash)
			m.states.grow(int(group) + 1)
			m.states.merge(group, r)
		}
	}
}

// offer counts a group, and keeps it if it may be among the largest.
func (m *merger) offer(group uint32) {
	m.groupCount++
	r := record{count: m.states.counts[group], key: m.keys.text(group)}
	if m.First == 0 || m.wasCut && r.compare(m.largest[m.First-1]) > 0 {
		return
	}
	r.key, r.states = slices.Clone(r.key), m.states.appendTo(nil, group)
	m.largest, m.largestBytes = append(m.largest, r), m.largestBytes+r.size()
	if len(m.largest) < 2*m.First {
		return
	}
	slices.SortFunc(m.largest, record.compare)
	for _, dropped := range m.largest[m.First:] {
		m.largestBytes -= dropped.size()
	}
	m.largest, m.wasCut = slices.Delete(m.largest, m.First, len(m.largest)), true
}
