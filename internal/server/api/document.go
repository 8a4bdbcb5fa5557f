package api

import (
	"math"
	"strconv"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/lexer"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/response"
)

// checkText refuses a query that would be costly just to parse or validate. It takes time linear in
// the text, and leaves syntax errors to the parser that runs next.
func checkText(l Limits, query string) error {
	source := &ast.Source{Input: query}
	if err := checkTokens(l, source); err != nil {
		return err
	}
	document, err := parser.ParseQuery(source)
	if err != nil {
		return nil // reported, with its position, by gqlgen
	}
	e := expansion{Limits: l, fragments: map[string]*ast.FragmentDefinition{}, open: map[string]bool{}}
	for _, fragment := range document.Fragments {
		if e.fragments[fragment.Name] == nil {
			e.fragments[fragment.Name] = fragment
		}
	}
	for _, operation := range document.Operations {
		if err := e.walk(operation.SelectionSet, new(place), 1, 0); err != nil {
			return err
		}
	}
	for _, fragment := range document.Fragments { // the validator walks each one again, used or not
		if err := e.walk(fragment.SelectionSet, new(place), 1, 0); err != nil {
			return err
		}
	}
	return nil
}

// checkTokens bounds the parser's recursion, and refuses the numbers that gqlparser panics on.
func checkTokens(l Limits, source *ast.Source) error {
	// A level of selections takes up to two braces, with an inline fragment, and so does a level of a filter.
	open, mostOpen := 0, 4*l.MaxDepth
	for tokens := lexer.New(source); ; {
		token, err := tokens.ReadToken()
		if err != nil || token.Kind == lexer.EOF {
			return nil // reported, with its position, by gqlgen
		}
		switch token.Kind {
		case lexer.BraceL, lexer.BracketL:
			if open++; open > mostOpen {
				return l.TooDeep("the query")
			}
		case lexer.BraceR, lexer.BracketR:
			open--
		case lexer.Int:
			if f, _ := strconv.ParseFloat(token.Value, 64); math.Abs(f) > cell.MaxSafeInteger {
				return response.UnsafeInteger(token.Value)
			}
		case lexer.Float:
			if _, err := strconv.ParseFloat(token.Value, 64); err != nil {
				return errcode.New(errcode.BadInput, "%.40s is too large for a Float", token.Value)
			}
		default:
		}
	}
}

// expansion walks a document as if its fragments were written out, and stops at the first limit.
type expansion struct {
	Limits
	fragments               map[string]*ast.FragmentDefinition
	open                    map[string]bool
	selections, comparisons int
}

// Validation compares every two fields, and every two fragments, that land in one place of the response, and
// execution looks through a field's siblings for its name. These weights put both on the scale of --max-selections.
const (
	comparisonsPerSelection = 10
	siblingsPerComparison   = 256
	valuesPerComparison     = 8
)

// place is one key of the response, into which any number of selections may merge.
type place struct {
	fields, spreads int
	children        map[string]*place
}

func (p *place) child(alias string) *place {
	if p.children == nil {
		p.children = map[string]*place{}
	}
	if p.children[alias] == nil {
		p.children[alias] = new(place)
	}
	return p.children[alias]
}

// walk counts the nesting of fields and of fragments apart, so that neither uses up the other's.
func (e *expansion) walk(set ast.SelectionSet, at *place, fieldDepth, fragmentDepth int) error {
	if len(set) > 0 && max(fieldDepth, fragmentDepth) > e.MaxDepth {
		return e.TooDeep("the query")
	}
	if e.selections += len(set); e.selections > e.MaxSelections {
		return limits.Exceeded("max-selections", "with its fragments written out, the query has more than %d selections", e.MaxSelections)
	}
	for _, selection := range set {
		var err error
		switch s := selection.(type) {
		case *ast.Field:
			child, values := at.child(s.Alias), 0
			for _, argument := range s.Arguments {
				values += countValues(argument.Value)
			}
			e.comparisons += child.fields*(1+values/valuesPerComparison) + (at.spreads+1)*len(at.children)/siblingsPerComparison
			child.fields++
			err = e.walk(s.SelectionSet, child, fieldDepth+1, fragmentDepth)
		case *ast.InlineFragment:
			err = e.walk(s.SelectionSet, at, fieldDepth, fragmentDepth+1)
		case *ast.FragmentSpread:
			e.comparisons += at.spreads
			at.spreads++
			if fragment := e.fragments[s.Name]; fragment != nil && !e.open[s.Name] { // the validator reports the rest
				e.open[s.Name] = true
				err = e.walk(fragment.SelectionSet, at, fieldDepth, fragmentDepth+1)
				e.open[s.Name] = false
			}
		}
		if err != nil {
			return err
		}
		if e.comparisons/comparisonsPerSelection > e.MaxSelections {
			return limits.Exceeded("max-selections", "the query selects too many fields or fragments in one place; for many rows, use take")
		}
	}
	return nil
}

func countValues(value *ast.Value) int {
	n := 1
	for _, child := range value.Children {
		n += countValues(child.Value)
	}
	return n
}

// checkVariables refuses values that are nested too deep, before anything recurses into them.
func checkVariables(l Limits, variables map[string]any) error {
	for name, value := range variables {
		if !nestsWithin(value, l.MaxDepth, 2*l.MaxDepth) {
			return l.TooDeep("$" + name)
		}
	}
	return nil
}

// nestsWithin allows lists more levels than objects, because a filter puts one between each two of its own.
func nestsWithin(value any, objects, lists int) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			if objects == 0 || !nestsWithin(member, objects-1, lists) {
				return false
			}
		}
	case []any:
		for _, element := range value {
			if lists == 0 || !nestsWithin(element, objects, lists-1) {
				return false
			}
		}
	}
	return true
}
