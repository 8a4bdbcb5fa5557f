package inverted

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func firstPartition(t testing.TB, table string) Partition {
	segments := must(testtables.OpenAt(t, "../testdata/indexed/"+table+".lance").IndexSegments(t.Context()))
	return must(Open(t.Context(), segments[0])).Partitions()[0]
}

func TestTheDictionaryNumbersEveryTermOnce(t *testing.T) {
	p := firstPartition(t, "ngram")
	d, terms := must(p.dictionary(t.Context())), must(p.open(t.Context(), postingsFile)).Rows()
	numbers := must(d.appendStartingWith(nil, "", MaxCompletions))
	if slices.Sort(numbers); int64(len(slices.Compact(numbers))) != terms || int64(numbers[terms-1]) != terms-1 {
		t.Errorf("%d terms have the numbers %v", terms, numbers)
	}
	if _, err := d.appendStartingWith(nil, "", 100); !errors.Is(err, ErrTooManyTerms) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestUnknownFormatsAreNamed(t *testing.T) {
	for key, value := range map[string]string{"token_set_format": "arrow", "format_version": "4", "posting_tail_codec": "zip", "posting_block_size": "256"} {
		values := map[string]string{"token_set_format": "fst", "params": `{"base_tokenizer": "simple"}`, "partitions": "[0]"}
		must(parseMetadata(arrow.MetadataFrom(values), nil))
		values[key] = value
		if _, err := parseMetadata(arrow.MetadataFrom(values), nil); errcode.Of(err) != errcode.Unsupported || !strings.Contains(err.Error(), value) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

// FuzzDictionary passes over the checksum, which a fuzzer would never get right.
func FuzzDictionary(f *testing.F) {
	for _, table := range []string{"ngram", "positions"} {
		d := must(firstPartition(f, table).dictionary(f.Context()))
		f.Add(d.nodes, uint16(d.root), "do")
	}
	f.Fuzz(func(t *testing.T, nodes []byte, root uint16, term string) {
		_, _ = newDictionary(nodes)
		if int(root) >= len(nodes) {
			return
		}
		d := &dictionary{nodes, int(root)}
		exact, _ := d.appendTerm(nil, term)
		if longer, err := d.appendStartingWith(nil, term, 300); err == nil && len(exact) > 0 && !slices.Contains(longer, exact[0]) {
			t.Errorf("%q is not among the terms that start with it", term)
		}
	})
}

func FuzzBlocks(f *testing.F) {
	p := firstPartition(f, "positions")
	stored := must(p.readPostings(f.Context(), must(must(p.dictionary(f.Context())).appendTerm(nil, "dog"))))
	positions := must(p.readPositions(f.Context(), "dog"))
	f.Add(stored.blocks.Value(0), positions.data[:positions.starts[1]], uint8(blockSize-1), true)
	f.Add(stored.blocks.Value(1), positions.data[positions.starts[1]:], uint8(stored.sizes.Value(0)-1), true)
	f.Fuzz(func(t *testing.T, block, data []byte, size uint8, varintTail bool) {
		n := int(size%blockSize) + 1
		docs, counts := make([]uint32, n), make([]uint32, n)
		if !decodePostings(block, docs, counts, varintTail) {
			return
		}
		postings := &Postings{Impacts: []Impact{{}}}
		for i, count := range counts {
			postings.Docs, postings.ImpactOf = append(postings.Docs, uint32(i)), append(postings.ImpactOf, uint32(i+1))
			postings.Impacts = append(postings.Impacts, Impact{Count: count})
		}
		reader := Positions{stored: storedPositions{data, []uint32{0}}, postings: postings, block: -1}
		for doc, count := range counts {
			found, err := reader.In(t.Context(), uint32(doc))
			if err != nil {
				return
			}
			if len(found) != int(count) {
				t.Fatalf("document %d has %d positions, want %d", doc, len(found), count)
			}
		}
	})
}
