package datafile

import (
	"context"
	"io"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/encoding"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// OpenFrame streams a part of what a frame in a data file decodes to. A stream that is lasting holds
// little at a time, and a descriptor of its own. Any other is for reading at once.
func OpenFrame(ctx context.Context, file *store.File, frame encoding.Frame, part store.Range, budget *builder.Budget, lasting bool) (_ io.ReadCloser, err error) {
	stored := store.Range{Offset: frame.Offset, Length: frame.Length}
	if !file.Contains(stored) {
		return nil, fault.Corrupt("a value lies outside the file")
	}
	blocks, err := frameBlocks(ctx, file, frame, part.Offset)
	if err != nil {
		return nil, err
	}
	block, found := encoding.BlockAt(blocks, part.Offset)
	s := &frameStream{cursor: file.Cursor(ctx, stored, nil), budget: budget}
	s.frame = encoding.NewFrameReader(&s.cursor, frame, part.End(), budget)
	s.LimitedReader = io.LimitedReader{R: s.frame, N: part.Length}
	length := frame.StoredLength(block.Start, part.End())
	if lasting || file.Remote() {
		s.cursor.Stream(length)
	}
	if !frame.SavesNothing() { // its blocks may be small
		s.cursor.ReadAhead = threshold.DirectRead
	}
	if !lasting && file.Remote() && !frame.SavesNothing() && length <= threshold.RemoteMerge {
		// Many such reads wait for the store at once, and none should hold a decoder meanwhile.
		if err = budget.Borrow(length); err == nil {
			s.cursor.ReadAhead, s.borrowed = length, length
		}
	}
	if err == nil && found {
		err = s.frame.StartAt(block, part.Offset)
	} else if err == nil {
		err = s.frame.Start(part.Offset)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

type frameStream struct {
	io.LimitedReader
	frame    *encoding.FrameReader
	cursor   store.Cursor
	budget   *builder.Budget
	borrowed int64
}

func (s *frameStream) Close() error {
	s.frame.Close()
	s.cursor.Close()
	s.budget.Return(s.borrowed)
	return nil
}

// frameBlocks lists the blocks of a frame for a read from offset, unless that would not pay.
func frameBlocks(ctx context.Context, file *store.File, frame encoding.Frame, offset int64) ([]encoding.FrameBlock, error) {
	if offset <= threshold.SeekInFrame || frame.Length < frame.Size/2 { // a frame that saves half has few raw blocks
		return nil, nil
	}
	key := cache.Key{Kind: cache.FrameBlocks, Owner: file.Owner, A: frame.Offset, B: frame.Length}
	// Headers are too close together to fetch one by one, so listing them streams a remote frame once.
	if file.Remote() && !frame.SavesNothing() && offset < frame.Size/8 {
		blocks, _ := cache.Get[[]encoding.FrameBlock](file.Cache, key)
		return blocks, nil
	}
	return cache.Load(ctx, file.Cache, key, func() ([]encoding.FrameBlock, int, error) {
		cursor := file.Cursor(ctx, store.Range{Offset: frame.Offset, Length: frame.Length}, nil)
		defer cursor.Close()
		if file.Remote() && frame.SavesNothing() {
			cursor.Stream(encoding.FrameOverhead)
		} else if file.Remote() {
			cursor.Stream(frame.Length)
		}
		blocks, err := frame.Blocks(&cursor)
		return blocks, 24 * cap(blocks), err
	})
}
