package query

import (
	"cmp"
	"context"

	"github.com/lanceql/lanceql/internal/query/fulltext/inverted"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/nearest/ivf"
	"github.com/lanceql/lanceql/lance"
)

type descriptionKey struct {
	view *View
	name string
}

// DescribeIndex says what kind an index is, and why it is not used, if any of its segments is not.
func (v *View) DescribeIndex(ctx context.Context, name string) (index.Description, error) {
	return Once(v.tx, descriptionKey{v, name}, func() (index.Description, error) {
		segments, err := v.table.IndexSegments(ctx)
		if err != nil {
			return index.Described(ctx, index.Description{}, err)
		}
		var all index.Description
		covered := false
		for _, s := range segments {
			if s.Name != name {
				continue
			}
			d, err := describeSegment(ctx, s)
			if err != nil {
				return index.Description{}, err
			}
			all = index.Description{Kind: cmp.Or(all.Kind, d.Kind), Metric: cmp.Or(all.Metric, d.Metric), UnusedBecause: cmp.Or(all.UnusedBecause, d.UnusedBecause)}
			covered = covered || len(s.Covered()) > 0
		}
		if v.tx.config.NoIndices {
			all.UnusedBecause = "the server was started with --no-indices"
		} else if !covered {
			all.UnusedBecause = cmp.Or(all.UnusedBecause, "it covers none of this version's rows; build it again")
		}
		return all, nil
	})
}

func describeSegment(ctx context.Context, s *lance.IndexSegment) (index.Description, error) {
	switch {
	case s.Err != nil:
		return index.Described(ctx, index.Description{Kind: s.Type}, s.Err)
	case s.Type == "VECTOR":
		return ivf.Describe(ctx, s)
	case s.Type == inverted.Type:
		return inverted.Describe(ctx, s)
	default:
		return index.Describe(ctx, s)
	}
}
