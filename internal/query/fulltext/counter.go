package fulltext

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/cost"
)

// hit says that a part of the query counts in a cell.
type hit struct {
	offset       uint64 // of the row
	column, part uint32
	occurrences  uint32
	cellLength   uint32
}

// splitter is the server's own tokenizer, or an index's.
type splitter interface {
	Split(ctx context.Context, text string, first int) (length, next int)
}

// counter finds the query's parts in rows. It is for one goroutine.
type counter struct {
	*vocabulary
	splitter splitter
	finder   *phraseFinder

	position    int      // of the next word. It runs on from cell to cell.
	occurrences []uint32 // by term, in the current cell
	found       []uint32 // the terms that have any
	hits        []hit
}

func newCounter(v *vocabulary) *counter {
	c := &counter{vocabulary: v, finder: newPhraseFinder(v), occurrences: make([]uint32, len(v.terms))}
	if v.analyzer != nil {
		c.splitter = v.analyzer.NewSplitter(v.longest, c.noteAnalysed)
		return c
	}
	wanted := new(sieve)
	for _, term := range v.terms {
		if wanted.add(term.Text); term.IsPrefix {
			wanted.addStartingWith(term.Text[0])
		}
	}
	c.splitter = &tokenizer{wanted: wanted, longest: v.longest, emit: func(term []byte, position int) { note(c, term, position) }}
	return c
}

// noteAnalysed lets a stop word, which counts for nothing else, complete a phrase that ends in its first letters.
func (c *counter) noteAnalysed(text string, position int, isStopWord bool) {
	if !isStopWord {
		note(c, text, position)
	} else if c.prefix >= c.words && strings.HasPrefix(text, c.terms[c.prefix].Text) && len(c.found) > 0 {
		c.finder.add(uint32(c.prefix), position)
	}
}

// note takes in one term of a cell.
func note[T string | []byte](c *counter, text T, position int) {
	if term, ok := c.numbers[string(text)]; ok {
		c.add(term, position)
	}
	if c.prefix < 0 {
		return
	}
	prefix := &c.terms[c.prefix]
	matches := len(text) >= len(prefix.Text) && string(text[:len(prefix.Text)]) == prefix.Text
	for _, stem := range prefix.Stems {
		matches = matches || string(text) == stem
	}
	if matches {
		c.add(uint32(c.prefix), position)
	}
}

func (c *counter) add(term uint32, position int) {
	if c.occurrences[term] == 0 {
		c.found = append(c.found, term)
	}
	if c.occurrences[term]++; c.finder != nil {
		c.finder.add(term, position)
	}
}

// countRow lists a row's hits, valid until the next call, and adds the row to stats unless that is nil.
// They come by column and then by part, so that equal rows sum to the very same score.
func (c *counter) countRow(ctx context.Context, columns []arrow.Array, row int, offset uint64, stats corpus) ([]hit, error) {
	c.hits = c.hits[:0]
	for i, column := range columns {
		length, err := c.countCell(ctx, column, row)
		if err != nil {
			return nil, err
		}
		if stats != nil {
			stats[i].add(length, c.found)
		}
		if len(c.found) > 0 {
			c.endCell(hit{offset: offset, column: uint32(i), cellLength: uint32(length)})
		}
	}
	return c.hits, nil
}

// endCell appends a copy of h for each part that counts in the cell, and forgets the cell.
func (c *counter) endCell(h hit) {
	add := func(part int) {
		h.part, h.occurrences = uint32(part), c.occurrences[c.parts[part].term]
		c.hits = append(c.hits, h)
	}
	slices.Sort(c.found)
	for _, term := range c.found {
		if int(term) < c.words {
			add(int(term))
		}
	}
	if c.finder != nil {
		for _, number := range c.finder.endCell() {
			for part := c.phrases[number].first; part < c.phrases[number].end; part++ {
				add(part)
			}
		}
		c.position += maxTerms // no phrase reaches into the next cell
	}
	for _, term := range c.found {
		c.occurrences[term] = 0
	}
	c.found = c.found[:0]
}

// countCell returns the cell's length. The strings of a list are one text.
func (c *counter) countCell(ctx context.Context, values arrow.Array, i int) (length int, err error) {
	if values.IsNull(i) {
		return 0, nil
	}
	switch values := values.(type) {
	case *array.String:
		return c.countText(ctx, values.Value(i))
	case *array.LargeString:
		return c.countText(ctx, values.Value(i))
	case array.ListLike:
		element, end := values.ValueOffsets(i)
		if texts, ok := values.ListValues().(array.StringLike); ok && c.analyzer != nil && c.analyzer.JoinsLists() {
			return c.countJoined(ctx, texts, int(element), int(end))
		}
		for ; element < end && err == nil; element++ {
			var more int
			if more, err = c.countCell(ctx, values.ListValues(), int(element)); err == nil && element%16 == 0 {
				err = ctx.Err()
			}
			length += more
		}
	}
	return length, err
}

func (c *counter) countText(ctx context.Context, text string) (length int, err error) {
	if length, c.position = c.splitter.Split(ctx, text, c.position); len(text) >= 1024 {
		err = ctx.Err()
	}
	return length, err
}

func (c *counter) countJoined(ctx context.Context, texts array.StringLike, first, end int) (length int, err error) {
	size := 0
	for i := first; i < end; i++ {
		size += len(texts.Value(i)) + 1
	}
	if size > pieceBytes {
		if err := cost.Reserve(ctx, int64(size)); err != nil {
			return 0, err
		}
		defer cost.Release(ctx, int64(size))
	}
	var joined strings.Builder
	joined.Grow(size)
	for i := first; i < end; i++ {
		if texts.IsNull(i) {
			continue
		}
		if joined.Len() > 0 {
			joined.WriteByte(' ')
		}
		joined.WriteString(texts.Value(i))
	}
	if joined.Len() == 0 {
		return 0, nil
	}
	return c.countText(ctx, joined.String())
}
