package rowids

import (
	"sort"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Versions is a table version for each of a fragment's rows, deleted ones included, as runs of equal versions.
type Versions struct {
	versions []uint64
	ends     []uint32 // the position after each run
}

// DecodeVersions reads the form that a manifest holds. As in Lance, a single run stands for every row whatever
// its length, and a fragment that records nothing dates from version 1.
func DecodeVersions(data []byte, rows int64) (*Versions, error) {
	var message pb.RowVersionSequence
	if err := pb.Decode(data, &message); err != nil {
		return nil, err
	}
	switch runs := message.GetRuns(); len(runs) {
	case 0:
		return &Versions{[]uint64{1}, []uint32{uint32(rows)}}, nil
	case 1:
		return &Versions{[]uint64{runs[0].GetVersion()}, []uint32{uint32(rows)}}, nil
	}
	v, counter := new(Versions), newBuilder(rows)
	for _, run := range message.GetRuns() {
		if err := counter.addSegment(run.GetRows()); err != nil {
			return nil, err
		}
		v.versions, v.ends = append(v.versions, run.GetVersion()), append(v.ends, uint32(counter.count))
	}
	if counter.failed || counter.count != counter.rows {
		return nil, fault.Corrupt("its row versions are malformed")
	}
	return v, nil
}

// Size is about the bytes that v holds.
func (v *Versions) Size() int { return 8*cap(v.versions) + 4*cap(v.ends) }

// Fill sets versions to those of the rows from position on, which the fragment has.
func (v *Versions) Fill(versions []uint64, position uint32) {
	run := sort.Search(len(v.ends), func(i int) bool { return v.ends[i] > position })
	for i := range versions {
		for position == v.ends[run] {
			run++
		}
		versions[i] = v.versions[run]
		position++
	}
}
