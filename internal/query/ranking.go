package query

import (
	"context"

	"github.com/lanceql/lanceql/internal/query/rank"
	"github.com/lanceql/lanceql/internal/query/scan"
)

func (r Range) afterMatch() *rank.Match {
	if r.After == nil {
		return nil
	}
	return &rank.Match{Offset: int64(r.After.Offset), Score: r.After.Score}
}

func (v *View) ranked(ctx context.Context, r Range, find func(scan.Selection) (rank.Page, error)) (Page, error) {
	if err := v.tx.config.Limits.CheckFirst(r.First); err != nil {
		return Page{}, err
	}
	found, err := scanning(ctx, v, find)
	return pageOfMatches(found, r), err
}

func pageOfMatches(found rank.Page, r Range) Page {
	page := Page{Page: scan.Page{HasNext: found.HasMore, HasPrevious: r.After != nil, Total: found.Total}, Exact: found.Exact}
	for _, match := range found.Matches {
		page.Offsets, page.Scores = append(page.Offsets, uint64(match.Offset)), append(page.Scores, match.Score)
	}
	return page
}
