package role

import (
	"encoding/json"
	"log/slog"
	"slices"

	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// MaxDepth is how deeply a rule's filter may nest. The configuration bounds it, and not --max-depth.
const MaxDepth = 4 << 10

// Filter is what a user's rows of t must meet, or nil for all of them. t must have passed Check.
func (g *Grant) Filter(t *lance.Table, claims Claims) expr.Filter {
	if g.filter == nil {
		return nil
	}
	return g.bind(t, g.filter, claims, true)
}

// bind puts the claims in a condition. One whose claim is of no use is unknown, as a null is in SQL: it gets
// whichever truth lets no row through. positive is false under an odd number of nots.
func (g *Grant) bind(t *lance.Table, c *config.Condition, claims Claims, positive bool) expr.Filter {
	switch name, isClaim := c.Operand.(config.Claim); {
	case c.Operator.Text == "not":
		return expr.Filter{"not": g.bind(t, &c.Terms[0], claims, !positive)}
	case c.Terms != nil:
		terms := make([]any, len(c.Terms))
		for i := range c.Terms {
			terms[i] = g.bind(t, &c.Terms[i], claims, positive)
		}
		return expr.Filter{c.Operator.Text: terms}
	case !isClaim:
		return comparing(c, c.Operand)
	default:
		for _, operand := range readings(c.Operator.Text, claims.Get(string(name))) {
			if filter := comparing(c, operand); compiles(t, filter) == nil {
				return filter
			}
		}
		slog.Debug("a token's claim is missing or does not suit its column, and matches nothing", "role", g.role, "table", g.table, "claim", name)
		if positive {
			return expr.Filter{"or": []any{}}
		}
		return expr.Filter{"and": []any{}}
	}
}

// readings lists the operands that a claim may stand for, the best first.
func readings(operator string, claim any) []any {
	// Empty text is a part of every text.
	if claim == nil || claim == "" && slices.Contains([]string{"contains", "icontains", "startsWith"}, operator) {
		return nil
	}
	return []any{claim, numbersAsText(claim)}
}

// numbersAsText serves a column of text, and the ids beyond 2^53 that a filter takes only as text.
func numbersAsText(value any) any {
	switch value := value.(type) {
	case json.Number:
		return string(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = numbersAsText(item)
		}
		return items
	}
	return value
}

// Needed keeps of the claims those that the filter uses.
func (g *Grant) Needed(claims Claims) Claims {
	needed := Claims{}
	_ = eachComparison(g.filter, func(c *config.Condition) error {
		if name, isClaim := c.Operand.(config.Claim); isClaim {
			needed[string(name)] = claims.Get(string(name))
		}
		return nil
	})
	return needed
}

func comparing(c *config.Condition, operand any) expr.Filter {
	return expr.Filter{c.Subject: c.Column.Text, c.Operator.Text: operand}
}

func compiles(t *lance.Table, filter expr.Filter) error {
	_, err := expr.Compile(t, "", filter, MaxDepth)
	return err
}

// eachComparison visits the leaves of a condition, which may be nil.
func eachComparison(c *config.Condition, visit func(*config.Condition) error) error {
	if c == nil {
		return nil
	}
	if c.Terms == nil {
		return visit(c)
	}
	for i := range c.Terms {
		if err := eachComparison(&c.Terms[i], visit); err != nil {
			return err
		}
	}
	return nil
}
