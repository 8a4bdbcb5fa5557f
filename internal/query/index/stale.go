package index

import (
	"context"
	"slices"

	"github.com/lanceql/lanceql/internal/base/bitmap"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/lance"
)

// ErrStale is the fault of a segment that lists a row twice.
var ErrStale = Unsupported("it still lists updated rows under their old values, as writers before Lance 10 left them; create it again")

// CheckDistinct gives ErrStale if an id occurs twice among a segment's lists. They are asked for only once.
func CheckDistinct(ctx context.Context, s *lance.IndexSegment, lists int, list func(context.Context, int) ([]uint64, error)) error {
	return checkNotStale(ctx, s, func(ctx context.Context, _ *lance.IndexSegment, ids *idSet) error {
		for i := range lists {
			some, err := list(ctx, i)
			if err == nil {
				err = ids.addAll(ctx, some)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// checkNotStale reads every id of a segment that may be stale, once, to see that no row is listed under two values.
func checkNotStale(ctx context.Context, s *lance.IndexSegment, list func(context.Context, *lance.IndexSegment, *idSet) error) error {
	repeats, err := lance.LoadCached(ctx, s, lance.IndexKey{Name: "repeats"}, func() (bool, int, error) {
		ctx, release := cost.Scope(ctx)
		defer release()
		ids := &idSet{blocks: map[uint64]*idBlock{}, room: mostIDs(s) / 64}
		err := list(ctx, s, ids)
		return ids.repeats, 1, err
	})
	if err == nil && repeats {
		return ErrStale
	}
	return err
}

var errShifted = Unsupported("its pages are not where it lists them, as an old writer's compaction leaves them; create it again")

// checkNotShifted reads the last value of each page, once. In a compaction, Lance 0.38 drops deleted
// rows from the pages and keeps the old list of them.
func (b *btree) checkNotShifted(ctx context.Context, s *lance.IndexSegment) error {
	shifted, err := lance.LoadCached(ctx, s, lance.IndexKey{Name: "shifted"}, func() (shifted bool, size int, err error) {
		ctx, release := cost.Scope(ctx)
		defer release()
		var ranges []lance.RowRange
		for start := b.pageRows; start < b.rows; start += b.pageRows {
			ranges = append(ranges, lance.RowRange{Start: start - 1, End: start})
		}
		file, err := open(ctx, s, pageData, field{"values", b.Type})
		if err != nil || len(ranges) == 0 {
			return false, 0, err
		}
		batch, err := file.Read(ctx, ranges, "values")
		if err != nil {
			return false, 0, err
		}
		lasts, err := boundsOf(b.Type, batch.Column(0))
		return !slices.Equal(lasts, b.highs[:len(lasts)]), 1, err
	})
	if err == nil && shifted {
		return errShifted
	}
	return err
}

// idSet has a bit for each id, in blocks that are made on demand.
type idSet struct {
	blocks  map[uint64]*idBlock
	last    *idBlock
	room    int64 // in words
	repeats bool
}

const blockWords = 512

type idBlock struct {
	number uint64
	words  [blockWords]uint64
}

// add takes ids as the bits of a word. The id of its lowest bit is a multiple of 64.
func (s *idSet) add(ctx context.Context, first, word uint64) error {
	if number := first / 64 / blockWords; s.last == nil || s.last.number != number {
		if s.last = s.blocks[number]; s.last == nil {
			// Each fragment starts a block, however few its rows.
			if s.room -= blockWords / 64; s.room < 0 {
				return errTooManyIDs
			}
			if err := cost.Reserve(ctx, 8*blockWords); err != nil {
				return err
			}
			s.last = &idBlock{number: number}
			s.blocks[number] = s.last
		}
	}
	known := &s.last.words[first/64%blockWords]
	s.repeats, *known = s.repeats || *known&word != 0, *known|word
	return nil
}

func (s *idSet) addAll(ctx context.Context, ids []uint64) error {
	for _, id := range ids {
		if err := s.add(ctx, id&^63, 1<<(id%64)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (b *btree) listIDs(ctx context.Context, s *lance.IndexSegment, ids *idSet) error {
	return b.idsOfPages().each(ctx, s, len(b.lows), int(rowsPerRead/b.pageRows)+1, func(page []uint64) error {
		return ids.addAll(ctx, page)
	})
}

func (b *bitmaps) listIDs(ctx context.Context, s *lance.IndexSegment, ids *idSet) error {
	return treesIn(bitmapFile, "bitmaps", bitmap.ParseSizedTree).each(ctx, s, len(b.sorted), bitmapsPerRead, func(tree bitmap.Tree) error {
		for first, word := range tree.Words {
			if err := ids.add(ctx, first, word); err != nil || ids.repeats {
				return err
			}
		}
		return nil
	})
}

// each visits the first count parts, reading so many at a time.
func (p parts[V]) each(ctx context.Context, s *lance.IndexSegment, count, perRead int, visit func(V) error) error {
	for start := 0; start < count; start += perRead {
		numbers := make([]int, min(perRead, count-start))
		for i := range numbers {
			numbers[i] = start + i
		}
		loaded, err := p.load(ctx, s, numbers)
		for i := 0; i < len(loaded) && err == nil; i++ {
			if err = ctx.Err(); err == nil {
				err = visit(loaded[i])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
