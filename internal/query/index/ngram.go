package index

import (
	"cmp"
	"context"
	"slices"

	"github.com/lanceql/lanceql/internal/base/bitmap"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// An NGRAM index has a row for each run of three letters and digits, once text is folded to lower-case ASCII:
//
//	ngram_postings.lance  tokens | posting_list
//
// A token is three digits in base 37, in which 0 to 9 and a to z count from 1. Folding leaves a run that is already
// ASCII in one piece, so text that contains such a run is in its posting list, whatever folding does to the rest.
const ngramFile = "ngram_postings.lance"

const tokenBase = 37

// maxTrigrams bounds the posting lists of one pattern. Further ones rule out few more rows.
const maxTrigrams = 12

// openTrigrams gives each token's row in the file.
func openTrigrams(ctx context.Context, s *lance.IndexSegment) (map[int64]int, error) {
	return loadDirectory(ctx, s, func(ctx context.Context, s *lance.IndexSegment) (map[int64]int, int, error) {
		_, columns, err := readWhole(ctx, s, ngramFile, field{"tokens", countType})
		if err != nil {
			return nil, 0, err
		}
		rows := map[int64]int{}
		for row, token := range numbersOf(countType, columns[0]) {
			if _, repeated := rows[token]; repeated || token < 0 || token >= tokenBase*tokenBase*tokenBase {
				return nil, 0, Damaged("its tokens are not distinct trigrams")
			}
			rows[token] = row
		}
		return rows, 40 * len(rows), nil
	})
}

// trigramsOf gives the distinct tokens of the pieces, thinned out evenly to maxTrigrams.
func trigramsOf(pieces []string) (tokens []int64) {
	known := map[int64]bool{}
	for _, piece := range pieces {
		var token int64
		for _, c := range []byte(piece) {
			switch token = token % (tokenBase * tokenBase) * tokenBase; {
			case '0' <= c && c <= '9':
				token += int64(c-'0') + 1
			case 'a' <= c|0x20 && c|0x20 <= 'z':
				token += int64(c|0x20-'a') + 11
			default:
				token = 0
			}
			if token >= tokenBase*tokenBase && !known[token] {
				known[token], tokens = true, append(tokens, token)
			}
		}
	}
	for i := 0; len(tokens) > maxTrigrams && i < maxTrigrams; i++ {
		tokens[i] = tokens[i*len(tokens)/maxTrigrams]
	}
	return tokens[:min(len(tokens), maxTrigrams)]
}

func planNGram(ctx context.Context, s *lance.IndexSegment, q Question) (*probe, error) {
	if !q.asks(expr.Like) || !q.Wanted {
		return nil, nil
	}
	tokens := trigramsOf(q.Term.Pattern().Pieces)
	if len(tokens) == 0 {
		return nil, nil
	}
	directory, err := openTrigrams(ctx, s)
	if err != nil {
		return nil, err
	}
	rows := make([]int, len(tokens))
	for i, token := range tokens {
		var known bool
		if rows[i], known = directory[token]; !known {
			return &probe{find: func(context.Context) (*scan.Mask, error) { return new(scan.Mask), nil }}, nil
		}
	}
	slices.Sort(rows)
	// A trigram is taken to be in one row of twenty.
	each := float64(coveredRows(s)) / 20
	return &probe{rows: each / float64(len(rows)), cost: float64(len(rows)) * bitmapsCost(s, 1, each), find: func(ctx context.Context) (found *scan.Mask, err error) {
		trees, err := treesIn(ngramFile, "posting_list", bitmap.ParseTree).load(ctx, s, rows)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(trees, func(a, b bitmap.Tree) int { return cmp.Compare(a.Count(), b.Count()) })
		for _, tree := range trees {
			if found != nil && float64(found.GetCardinality())*TakeCost < bitmapsCost(s, 1, float64(tree.Count())) {
				break
			}
			mask, err := rowsOfTree(ctx, s, tree)
			if err != nil {
				return nil, err
			}
			if found != nil {
				mask.And(found)
			}
			found = mask
		}
		return found, nil
	}}, nil
}
