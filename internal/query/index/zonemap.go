package index

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// A ZONEMAP has a row for each run of a fragment's rows:
//
//	zonemap.lance  min | max | null_count | nan_count | fragment_id | zone_start | zone_length
//
// It only rules zones out, so a row that is in no zone stays a candidate.
const zoneFile = "zonemap.lance"

type zone struct {
	// first is an address.
	first, rows uint64
	// The keys of the values other than NaN are between low and high, if there are bounds.
	low, high                        string
	hasNull, hasNaN, hasOther, bound bool
}

func (z *zone) mayHold(values Values) bool {
	return z.hasNull && values.has(NullKey) || z.hasNaN && values.has(nanKey) || z.hasOther && (!z.bound || values.hasAny(z.low, z.high))
}

// openZoneMap gives the zones of each fragment, in order. It leaves out a fragment whose zones overlap.
func openZoneMap(ctx context.Context, s *lance.IndexSegment) ([][]zone, error) {
	return loadDirectory(ctx, s, func(ctx context.Context, s *lance.IndexSegment) (fragments [][]zone, size int, err error) {
		zones, err := readZones(ctx, s)
		slices.SortFunc(zones, func(a, b zone) int { return cmp.Compare(a.first, b.first) })
		for len(zones) > 0 {
			n, overlap := 1, false
			for ; n < len(zones) && zones[n].first>>32 == zones[0].first>>32; n++ {
				overlap = overlap || zones[n].first < zones[n-1].first+zones[n-1].rows
			}
			for _, z := range zones[:n] {
				size += 64 + len(z.low) + len(z.high)
			}
			if !overlap {
				fragments = append(fragments, zones[:n])
			}
			zones = zones[n:]
		}
		return fragments, size, err
	})
}

func readZones(ctx context.Context, s *lance.IndexSegment) ([]zone, error) {
	t := columnar.TypeOf(s.Column)
	_, columns, err := readWhole(ctx, s, zoneFile, field{"min", t}, field{"max", t}, field{"null_count", countType}, field{"nan_count", countType},
		field{"fragment_id", idType}, field{"zone_start", idType}, field{"zone_length", idType})
	if err != nil {
		return nil, err
	}
	lows, lowErr := boundsOf(t, columns[0])
	highs, highErr := boundsOf(t, columns[1])
	if err := cmp.Or(lowErr, highErr); err != nil {
		return nil, err
	}
	nulls, nans := numbersOf(countType, columns[2]), numbersOf(countType, columns[3])
	fragments, starts, lengths := numbersOf(idType, columns[4]), numbersOf(idType, columns[5]), numbersOf(idType, columns[6])
	zones := make([]zone, len(lows))
	for i := range zones {
		z := zone{
			first: uint64(fragments[i])<<32 | uint64(starts[i]), rows: uint64(lengths[i]), low: max(lows[i], LeastKey), high: highs[i],
			hasNull: nulls[i] != 0, hasNaN: nans[i] != 0, hasOther: nulls[i]+nans[i] != lengths[i], bound: highs[i] != NullKey,
		}
		if uint64(fragments[i]|starts[i]|lengths[i]|(starts[i]+lengths[i])) > math.MaxUint32 || z.bound && z.low > z.high {
			return nil, Damaged("zone %d is out of range", i)
		}
		zones[i] = z
	}
	return zones, nil
}

// alignedZones leaves out the fragments whose zones may be shifted. Early writers of version 0 counted only the
// rows that were not deleted, so zones of that version must span their whole fragment.
func alignedZones(s *lance.IndexSegment, fragments [][]zone) (aligned [][]zone) {
	if s.Version > 0 {
		return fragments
	}
	rows := map[uint64]uint64{}
	for _, f := range s.Table().Fragments() {
		rows[f.ID] = uint64(f.Rows + f.DeletedRows)
	}
	for _, zones := range fragments {
		if last := zones[len(zones)-1]; last.first&math.MaxUint32+last.rows == rows[last.first>>32] {
			aligned = append(aligned, zones)
		}
	}
	return aligned
}

func planZoneMap(ctx context.Context, s *lance.IndexSegment, q Question) (*probe, error) {
	values, _ := q.values()
	if values == nil {
		return nil, nil
	}
	fragments, err := openZoneMap(ctx, s)
	if err != nil {
		return nil, err
	}
	var ruledOut []*zone
	var tested, rows float64
	for _, zones := range alignedZones(s, fragments) {
		for i := range zones {
			if tested++; !zones[i].mayHold(values) {
				ruledOut, rows = append(ruledOut, &zones[i]), rows+float64(zones[i].rows)
			}
		}
	}
	if len(ruledOut) == 0 {
		return nil, nil
	}
	words := func(yield func(first, word uint64) bool) {
		for _, z := range ruledOut {
			for done := uint64(0); done < z.rows; done += 64 {
				if !yield(z.first+done, math.MaxUint64>>(64-min(z.rows-done, 64))) {
					return
				}
			}
		}
	}
	return &probe{rows: max(float64(coveredRows(s))-rows, 0), cost: tested*zoneCost + rows*zoneRowCost, find: func(ctx context.Context) (*scan.Mask, error) {
		found, err := collect(ctx, s, func(c *collector) error { return c.addWords(ctx, words, int64(rows)) })
		if err != nil {
			return nil, err
		}
		return others(s, found), nil
	}}, nil
}
