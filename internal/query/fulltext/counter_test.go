package fulltext

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/query/fulltext/analysis"
)

func cellOf(text string) []arrow.Array {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	b.Append(text)
	return []arrow.Array{b.NewArray()}
}

// lateContext ends once it has been asked a few times.
type lateContext struct {
	context.Context //nolint:containedctx // it is one
	asked           int
}

func (c *lateContext) Err() error {
	if c.asked++; c.asked > 3 {
		return context.Canceled
	}
	return nil
}

func TestAGiantCellTakesLittleMemoryAndCanBeStopped(t *testing.T) {
	const size = 2 << 20
	analyzers := map[string]*analysis.Analyzer{
		"own":     nil,
		"indexed": must(analysis.New(analysis.Settings{Tokenizer: "simple", Language: "English", LowerCase: true, Stem: true, ASCIIFolding: true})),
	}
	for rules, analyzer := range analyzers {
		for _, unit := range []string{"new new ", "猫", "É", "e\u0301", "\u0e31", "é ", "🎉"} {
			cell := cellOf(strings.Repeat(unit, size/len(unit)) + " new york")
			v := must(newVocabulary(t.Context(), parse(`"new yo`), true, analyzer))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			hits := must(newCounter(v).countRow(t.Context(), cell, 0, 0, nil))
			if runtime.ReadMemStats(&after); len(hits) != 2 || after.TotalAlloc-before.TotalAlloc > size/2 {
				t.Errorf("%s, %+q: %d hits took %d bytes", rules, unit, len(hits), after.TotalAlloc-before.TotalAlloc)
			}
			stopped := newCounter(v)
			_, err := stopped.countRow(&lateContext{Context: t.Context()}, cell, 0, 0, nil)
			if !errors.Is(err, context.Canceled) || stopped.occurrences[v.prefix] > 0 {
				t.Errorf("%s, %+q: it read to the end, or gave %v", rules, unit, err)
			}
		}
	}
}

func TestPhrasesAndPrefixesUnderTheOwnRules(t *testing.T) {
	for _, c := range []struct {
		query, text string
		prefix      bool
		want        bool
	}{
		{`"new york"`, "in NEW-York!", false, true},
		{`"new york"`, "york new", false, false},
		{`"new york"`, "new big york", false, false},
		{`"a a b"`, "a a a b", false, true},
		{`"a a b"`, "a b a b", false, false},
		{`“new york”`, "new big york", false, false},
		{`„new york“`, "new york", false, true},
		{`"new york`, "york new", false, false},
		{`"new york" bridge`, "a bridge", false, true},
		{`"" york`, "york", false, true},
		{`"東京タワー"`, "東京タワーの夜景", false, true},
		{`"東京タワー"`, "東京のタワー", false, false},
		{`"黑 猫 cat"`, "黑猫 cat", false, true},
		{`moun`, "Mountains", false, false},
		{`moun`, "Mountains", true, true},
		{`moun x`, "Mountains", true, false},
		{`caf`, "Cafétéria", true, true},
		{`"new yo`, "new york", true, true},
		{`"new yo"`, "york new", true, false},
		{`"ne york"`, "new york", true, false},
	} {
		counter := newCounter(must(newVocabulary(t.Context(), parse(c.query), c.prefix, nil)))
		must(counter.countRow(t.Context(), cellOf("new"), 0, 0, nil)) // no phrase starts in the cell before
		if hits := must(counter.countRow(t.Context(), cellOf(c.text), 0, 1, nil)); (len(hits) > 0) != c.want {
			t.Errorf("%s (prefix: %t) has %d hits in %q", c.query, c.prefix, len(hits), c.text)
		}
	}
}
