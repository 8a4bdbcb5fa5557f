package index

import (
	"cmp"
	"context"
	"slices"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// Question asks for the rows whose value in one column is among Values, or, if that is nil, for which Term is Wanted.
type Question struct {
	Values Values
	Term   expr.Term
	Wanted bool
	// MayEvaluate lets Term be evaluated for the values of any row.
	MayEvaluate bool
}

func (q Question) asks(op expr.Op) bool { return q.Values == nil && q.Term.Op() == op }

// values gives a set that holds the value of every row that is asked for, or nil.
func (q Question) values() (values Values, exact bool) {
	if q.asks(expr.Like) && q.Wanted {
		if p := q.Term.Pattern(); !p.IgnoreCase && p.Pieces[0] != "" {
			return patternValues(p), false
		}
	}
	return q.Values, true
}

// probe is how one segment would answer a question.
type probe struct {
	rows, cost float64
	exact      bool
	find       func(context.Context) (*scan.Mask, error)
}

// kind reads one type of scalar index.
type kind struct {
	lastVersion int
	// fits says whether the index can be read for a column of that type.
	fits func(columnar.Type) bool
	// check reads the directory.
	check func(context.Context, *lance.IndexSegment) error
	// plan returns nil, and reads nothing, for a sort of question that the index cannot answer.
	plan func(context.Context, *lance.IndexSegment, Question) (*probe, error)
}

var kinds = map[string]kind{
	"BTREE":      {1, hasKeys, checkBy(openBTree), planBTree},
	"BITMAP":     {1, hasKeys, checkBy(openBitmaps), planBitmap},
	"LABEL_LIST": {2, func(t columnar.Type) bool { return t.Kind == columnar.List && hasKeys(*t.Item) }, checkBy(openBitmaps), planLabelList},
	"ZONEMAP":    {1, hasKeys, checkBy(openZoneMap), planZoneMap},
	"NGRAM":      {1, func(t columnar.Type) bool { return t.Kind == columnar.Text && !t.JSON }, checkBy(openTrigrams), planNGram},
}

// hasKeys leaves out bfloat16, which Lance orders by its bytes.
func hasKeys(t columnar.Type) bool {
	return t.IsOrdered() && t.Kind != columnar.Null && t.Precision != columnar.BFloat16
}

func checkBy[V any](open func(context.Context, *lance.IndexSegment) (V, error)) func(context.Context, *lance.IndexSegment) error {
	return func(ctx context.Context, s *lance.IndexSegment) error {
		_, err := open(ctx, s)
		return err
	}
}

// kindOf refuses a segment for what the manifest says of it.
func kindOf(s *lance.IndexSegment) (kind, error) {
	k, known := kinds[s.Type]
	switch {
	case s.Err != nil:
		return k, s.Err
	case !known:
		return k, Unsupported("an index of the kind %s is not supported", cmp.Or(s.Type, "that its files show"))
	case s.Version < 0 || s.Version > k.lastVersion:
		return k, Unsupported("version %d of %s is not supported", s.Version, s.Type)
	case len(s.Details) > 0 && s.Type != "ZONEMAP": // the others have none, unless they are laid out in a new way
		return k, Unsupported("this variant of %s is not supported", s.Type)
	case s.Column.ListDepth > 0 || !k.fits(columnar.TypeOf(s.Column)):
		return k, Unsupported("a %s index on this column's type is not supported", s.Type)
	}
	return k, nil
}

// Describe says whether conditions use a scalar index, and else why not. It takes a segment of any kind that no
// other package reads. It reads the index's directory, so damage further in shows only when a query meets it.
func Describe(ctx context.Context, s *lance.IndexSegment) (Description, error) {
	k, err := kindOf(s)
	if err == nil {
		err = k.check(ctx, s)
	}
	return Described(ctx, Description{Kind: s.Type}, err)
}

// Lookup is how one index would answer a question.
type Lookup struct {
	// Rows is an estimate of what Find gives, and Cost of the nanoseconds that it takes.
	Rows, Cost float64
	// Uncovered counts the rows that the index says nothing about.
	Uncovered float64
	// Exact says that the index gives no covered row but those asked for.
	Exact bool

	segments []*lance.IndexSegment
	probes   []*probe
}

// Plan reads the directories of the indices on a column, and returns a Lookup for each that can answer. A segment
// that cannot be used counts as covering nothing.
func Plan(ctx context.Context, segments []*lance.IndexSegment, q Question) ([]*Lookup, error) {
	probes := make([]*probe, len(segments))
	err := EachJob(ctx, slices.ContainsFunc(segments, (*lance.IndexSegment).Remote), len(segments), func(ctx context.Context, i int) error {
		k, err := kindOf(segments[i])
		if err == nil {
			probes[i], err = k.plan(ctx, segments[i], q)
		}
		return unlessUnusable(ctx, err)
	})
	if err != nil {
		return nil, err
	}
	var lookups []*Lookup
	for i, p := range probes {
		if p == nil {
			continue
		}
		s := segments[i]
		at := slices.IndexFunc(lookups, func(l *Lookup) bool { return l.segments[0].Name == s.Name })
		if at < 0 {
			rows := float64(s.Table().RowCount())
			at, lookups = len(lookups), append(lookups, &Lookup{Rows: rows, Uncovered: rows, Exact: true})
		}
		l, covered := lookups[at], float64(coveredRows(s))
		l.Rows, l.Cost, l.Exact = l.Rows-covered+min(p.rows, covered), l.Cost+lookupCost+p.cost, l.Exact && p.exact
		l.Uncovered, l.segments, l.probes = l.Uncovered-covered, append(l.segments, s), append(l.probes, p)
	}
	return lookups, nil
}

func unlessUnusable(ctx context.Context, err error) error {
	if err != nil && IsUnusable(ctx, err) {
		return nil
	}
	return err
}

// Find gives rows that include all those asked for, and the part of them that the index says nothing about.
// Both are nil if no segment could be read.
func (l *Lookup) Find(ctx context.Context) (rows, uncovered *scan.Mask, err error) {
	found := make([]*scan.Mask, len(l.probes))
	err = EachJob(ctx, l.segments[0].Remote(), len(found), func(ctx context.Context, i int) error {
		mask, err := l.probes[i].find(ctx)
		if err == nil {
			found[i] = mask
		}
		return unlessUnusable(ctx, err)
	})
	var answered []*lance.IndexSegment
	for i, mask := range found {
		if mask == nil {
			continue
		}
		if answered = append(answered, l.segments[i]); rows == nil {
			rows = mask
		} else {
			rows.Or(mask)
		}
	}
	if err != nil || rows == nil {
		return nil, nil, err
	}
	cost.UsedIndex(ctx, answered[0].Name)
	uncovered = Uncovered(answered[0].Table(), answered...)
	rows.Or(uncovered)
	return rows, uncovered, nil
}
