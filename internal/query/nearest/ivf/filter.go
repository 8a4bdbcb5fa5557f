package ivf

import (
	"math/bits"

	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// filter says which offsets a search may return.
type filter struct {
	mask *scan.Mask // nil for all
	// share is the part of the index's rows that it holds.
	share float64
	// hints has a bit set for each member, at its offset modulo their number. It rules most others out faster than mask can.
	hints []uint64
}

const (
	// Below this share of the rows, it is cheaper to test each row than to estimate its distance first.
	sparseShare = 1.0 / 32
	// Setting more hints than this takes longer than they save.
	maxHinted = 64 << 10
)

func newFilter(mask *scan.Mask, rows int64) filter {
	if mask == nil {
		return filter{share: 1}
	}
	members := mask.GetCardinality()
	f := filter{mask: mask, share: float64(members) / float64(rows)}
	if f.isSparse() && members <= maxHinted {
		f.hints = make([]uint64, 2<<bits.Len64(members))
		for offsets := mask.Iterator(); offsets.HasNext(); {
			offset := offsets.Next()
			f.hints[offset/64&uint64(len(f.hints)-1)] |= 1 << (offset % 64)
		}
	}
	return f
}

func (f *filter) isSparse() bool { return f.share < sparseShare }

// mayHold is false for most offsets that the filter does not hold, and is small enough to be inlined.
func (f *filter) mayHold(offset uint64) bool {
	return f.hints == nil || f.hints[offset/64&uint64(len(f.hints)-1)]&(1<<(offset%64)) != 0
}

func (f *filter) holds(offset uint64) bool {
	return offset != lance.NoRow && (f.mask == nil || f.mask.Contains(offset))
}
