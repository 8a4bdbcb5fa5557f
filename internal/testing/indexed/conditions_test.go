package indexed

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/sort"
)

// conditions draws SQL over the columns that have literals.
type conditions struct {
	random  *rand.Rand
	columns []column
}

func newConditions(seed uint64, s snapshot) conditions {
	columns := slices.DeleteFunc(slices.Clone(s.Columns), func(c column) bool { return len(c.Literals) == 0 })
	return conditions{rand.New(rand.NewPCG(seed, 0)), columns}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (c column) isList() bool { return strings.Contains(c.Type, "list") }

// literal is mostly of the column's type. For numbers it may be one that the type cannot hold.
func (g conditions) literal(c column) string {
	switch chance := g.random.IntN(40); {
	case chance == 0:
		return "NULL"
	case chance < 5 && slices.ContainsFunc([]string{"int", "float", "double", "decimal"}, func(name string) bool { return strings.Contains(c.Type, name) }):
		return pick(g.random, "2.5", "-0.0", "0", "-1", "0.1", "300", "1e30", "-1e30", "18446744073709551615", "9223372036854775808")
	}
	return pick(g.random, c.Literals...)
}

func (g conditions) literals(c column) string {
	items := make([]string, 1+g.random.IntN(3))
	for i := range items {
		items[i] = g.literal(c)
	}
	return strings.Join(items, ", ")
}

// substring is a part of one of the column's strings, without its quotes.
func (g conditions) substring(c column) string {
	text := []rune(strings.ReplaceAll(pick(g.random, c.Literals...), "'", ""))
	text = text[g.random.IntN(len(text)/2+1):]
	return string(text[:len(text)-g.random.IntN(len(text)/2+1)])
}

func (g conditions) comparison(c column) string {
	not := pick(g.random, "", "", "NOT ")
	switch chance := g.random.IntN(12); {
	case chance == 0:
		return fmt.Sprintf("%s IS %sNULL", c.Name, not)
	case c.isList() && chance < 5:
		return fmt.Sprintf("array_has(%s, %s)", c.Name, g.literal(c))
	case c.isList():
		return fmt.Sprintf("array_has_%s(%s, [%s])", pick(g.random, "any", "all"), c.Name, pick(g.random, g.literals(c), g.literals(c), g.literals(c), ""))
	case strings.Contains(c.Type, "string") && (chance < 3 || (c.Kind == "NGRAM" && chance < 11)):
		patterns := []string{"contains(%s, '%s')", "contains(%s, '%s')", "starts_with(%s, '%s')", "%s LIKE '%s%%'", "%s LIKE '%%%s%%'", "%s ILIKE '%%%s%%'", "%s NOT LIKE '%%%s_%%'"}
		return fmt.Sprintf(pick(g.random, patterns...), c.Name, g.substring(c))
	case c.Type == "bool" && chance < 6:
		return c.Name + pick(g.random, "", " IS TRUE", " IS NOT TRUE", " IS FALSE")
	case chance < 5:
		return fmt.Sprintf("%s %sIN (%s)", c.Name, not, g.literals(c))
	case chance == 5:
		return fmt.Sprintf("%s %sBETWEEN %s AND %s", c.Name, not, g.literal(c), g.literal(c))
	case chance == 6:
		return fmt.Sprintf("%s %s %s", g.literal(c), pick(g.random, "<", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"), c.Name)
	}
	return fmt.Sprintf("%s %s %s", c.Name, pick(g.random, "=", "=", "=", "!=", "<", "<=", ">", ">="), g.literal(c))
}

// condition favours one column, since the planner joins the ranges of a column.
func (g conditions) condition(favourite column, depth int) string {
	switch chance := g.random.IntN(12); {
	case chance == 0:
		return pick(g.random, "id % 3 = 0", "id % 50 > 1") // no index answers these
	case depth == 0 || chance < 4:
		return g.comparison(pick(g.random, favourite, favourite, pick(g.random, g.columns...)))
	case chance < 6:
		return fmt.Sprintf("NOT (%s)", g.condition(favourite, depth-1))
	}
	return fmt.Sprintf("(%s %s %s)", g.condition(favourite, depth-1), pick(g.random, "AND", "OR"), g.condition(favourite, depth-1))
}

// allRows also gives the count, as the page's Total.
func allRows(where string) question {
	return question{where, func(ctx context.Context, v *query.View) (query.Page, error) {
		page, err := allPages(1000, func(r query.Range) (query.Page, error) { return v.Rows(ctx, nil, r, 0) })
		if err == nil {
			page.Total, err = v.Count(ctx)
		}
		return page, err
	}}
}

// sortedPages joins a page at an offset, and the one after its cursor.
func sortedPages(where string, order []sort.Order, first int, skip int64) question {
	return question{where, func(ctx context.Context, v *query.View) (query.Page, error) {
		page, err := v.Rows(ctx, order, query.Range{First: first}, skip)
		if page.Total = 0; err != nil || len(page.Offsets) == 0 {
			return page, err
		}
		next, err := v.Rows(ctx, order, query.Range{First: first, After: new(page.Position(len(page.Offsets) - 1))}, 0)
		page.Offsets, page.HasNext = slices.Concat(page.Offsets, next.Offsets), next.HasNext
		return page, err
	}}
}

// question draws one about a column, and describes it.
func (g conditions) question(c column) (question, string) {
	where := g.condition(c, g.random.IntN(4))
	if c.isList() || g.random.IntN(4) > 0 {
		return allRows(where), "where " + where
	}
	order := []sort.Order{{Column: c.Name, Descending: g.random.IntN(2) == 0}}
	if g.random.IntN(5) == 0 {
		order = append(order, sort.Order{Column: "id", Descending: true})
	}
	where, first, skip := pick(g.random, where, ""), pick(g.random, 1, 7, 50, 400), pick[int64](g.random, 0, 0, 5, 280)
	return sortedPages(where, order, first, skip), fmt.Sprintf("%d rows from %d by %v where %q", first, skip, order, where)
}

// difference is empty if two pages are the same.
func difference(got, want query.Page) string {
	if got.Total != want.Total || got.HasNext != want.HasNext || got.HasPrevious != want.HasPrevious {
		return fmt.Sprintf("total %d, next %t, previous %t; the scan has %d, %t, %t", got.Total, got.HasNext, got.HasPrevious, want.Total, want.HasNext, want.HasPrevious)
	}
	for i := range max(len(got.Offsets), len(want.Offsets)) {
		if i == len(got.Offsets) || i == len(want.Offsets) || got.Offsets[i] != want.Offsets[i] {
			return fmt.Sprintf("from place %d, the offsets are %v; the scan has %v", i, head(got.Offsets[i:]), head(want.Offsets[i:]))
		}
	}
	return ""
}

func head[T any](values []T) []T { return values[:min(len(values), 12)] }

func (c *comparison) checkConditions(t *testing.T, seed uint64) {
	g := newConditions(seed, c.snapshot)
	for _, column := range g.columns {
		answered := 0
		for range *conditionsFlag {
			q, text := g.question(column)
			want, wantErr := c.source.withoutIndices().ask(t, q)
			got, err := c.ask(t, q)
			switch {
			case errcode.Of(wantErr) == errcode.BadInput && errcode.Of(err) == errcode.BadInput:
				continue
			case err != nil || wantErr != nil:
				t.Fatalf("%s: %v; the scan gives %v", text, err, wantErr)
			case len(want.cost.Indices) > 0:
				t.Fatalf("%s: %v answered although indices are off", text, want.cost.Indices)
			}
			if d := difference(got.Page, want.Page); d != "" {
				t.Fatalf("%s, on %s with %v: %s", text, column.Type, got.cost.Indices, d)
			}
			answered++
		}
		if answered < *conditionsFlag/3 {
			t.Errorf("only %d conditions on %s were valid", answered, column.Type)
		}
		for _, q := range selectiveQuestions(column) {
			_, _ = c.ask(t, q) // it only has to use the index
		}
	}
}

// selectiveQuestions are what the column's kind of index exists for.
func selectiveQuestions(c column) (questions []question) {
	forms := []string{"%s = %s"}
	switch c.Kind {
	case "LABEL_LIST":
		forms = []string{"array_has(%s, %s)"}
	case "NGRAM":
		forms = []string{"contains(%s, %s)"}
	case "ZONEMAP": // it answers only where it rules out a zone
		forms = append(forms, "%s < %s", "%s > %s")
	}
	for _, literal := range c.Literals {
		for _, form := range forms {
			questions = append(questions, allRows(fmt.Sprintf(form, c.Name, literal)))
		}
	}
	return questions
}
