package fulltext

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// vocabulary numbers the distinct terms of a query.
type vocabulary struct {
	numbers map[string]uint32
	sieve   sieve
}

func newVocabulary(text string) *vocabulary {
	v := &vocabulary{numbers: map[string]uint32{}}
	for _, term := range queryTerms(text) {
		if _, seen := v.numbers[term]; !seen {
			v.numbers[term] = uint32(len(v.numbers))
			v.sieve.add(term)
		}
	}
	return v
}

// hit says that a term of the query occurs in a cell.
type hit struct {
	offset       uint64 // of the row
	column, term uint32
	occurrences  uint32
	cellLength   uint32
}

// counter finds the query's terms in rows. It is for one goroutine.
type counter struct {
	tokenizer   tokenizer
	occurrences []uint32 // by term, in the current cell
	found       []uint32 // the terms that have any
	hits        []hit
}

func newCounter(v *vocabulary) *counter {
	c := &counter{occurrences: make([]uint32, len(v.numbers))}
	c.tokenizer = tokenizer{wanted: &v.sieve, emit: func(text []byte) {
		term, ok := v.numbers[string(text)]
		if !ok {
			return
		}
		if c.occurrences[term] == 0 {
			c.found = append(c.found, term)
		}
		c.occurrences[term]++
	}}
	return c
}

// countRow lists a row's hits, valid until the next call, and adds the row to stats unless that is nil.
// They come by column and then by term, so that equal rows sum to the very same score.
func (c *counter) countRow(columns []arrow.Array, row int, offset uint64, stats corpus) []hit {
	c.hits = c.hits[:0]
	for i, column := range columns {
		length := c.countCell(column, row)
		if stats != nil {
			stats[i].add(length, c.found)
		}
		if len(c.found) == 0 {
			continue
		}
		slices.Sort(c.found)
		for _, term := range c.found {
			c.hits = append(c.hits, hit{offset, uint32(i), term, c.occurrences[term], uint32(length)})
			c.occurrences[term] = 0
		}
		c.found = c.found[:0]
	}
	return c.hits
}

// countCell returns the cell's length. The strings of a list are one text.
func (c *counter) countCell(values arrow.Array, i int) (length int) {
	if values.IsNull(i) {
		return 0
	}
	switch values := values.(type) {
	case *array.String:
		return c.tokenizer.split(values.Value(i))
	case *array.LargeString:
		return c.tokenizer.split(values.Value(i))
	case array.ListLike:
		for element, end := values.ValueOffsets(i); element < end; element++ {
			length += c.countCell(values.ListValues(), int(element))
		}
	}
	return length
}
