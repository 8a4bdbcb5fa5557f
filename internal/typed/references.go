package typed

import (
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// References are the words of a document that may stand for a table.
type References struct {
	// roots are the fields of Query and Subscription, each once.
	roots []*ast.Field
	// fields has the name of every field, any of which may be a relation.
	fields map[string]bool
	// conditions are the types that fragments are on.
	conditions []string
	// everything is true for a document that looks at the schema itself.
	everything bool
}

// Everything refers to every table.
var Everything = &References{everything: true}

// ReferencesOf needs no schema, and takes time linear in the document.
func ReferencesOf(document *ast.QueryDocument) *References {
	r := &References{fields: map[string]bool{}}
	fragments, seen := map[string]*ast.FragmentDefinition{}, map[string]bool{}
	for _, fragment := range document.Fragments {
		fragments[fragment.Name] = fragment
		r.addCondition(fragment.TypeCondition, seen)
		r.addNames(fragment.SelectionSet, seen)
	}
	roots := map[string]bool{"node": true, "__typename": true}
	for _, operation := range document.Operations {
		r.addNames(operation.SelectionSet, seen)
		if operation.Operation != ast.Mutation {
			r.addRoots(operation.SelectionSet, fragments, roots)
		}
	}
	return r
}

func (r *References) addCondition(typeName string, seen map[string]bool) {
	if typeName != "" && !seen[typeName] {
		seen[typeName], r.conditions = true, append(r.conditions, typeName)
	}
}

func (r *References) addNames(set ast.SelectionSet, seen map[string]bool) {
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.Field:
			r.fields[s.Name] = true
			r.addNames(s.SelectionSet, seen)
		case *ast.InlineFragment:
			r.addCondition(s.TypeCondition, seen)
			r.addNames(s.SelectionSet, seen)
		}
	}
}

// addRoots takes each fragment that it follows out of fragments.
func (r *References) addRoots(set ast.SelectionSet, fragments map[string]*ast.FragmentDefinition, seen map[string]bool) {
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.Field:
			switch {
			case s.Name == "__schema" || s.Name == "__type":
				r.everything = true
			case !seen[s.Name] && !strings.HasPrefix(s.Name, "__"):
				seen[s.Name], r.roots = true, append(r.roots, &ast.Field{Name: s.Name, Position: s.Position})
			}
		case *ast.InlineFragment:
			r.addRoots(s.SelectionSet, fragments, seen)
		case *ast.FragmentSpread:
			if fragment := fragments[s.Name]; fragment != nil {
				delete(fragments, s.Name)
				r.addRoots(fragment.SelectionSet, fragments, seen)
			}
		}
	}
}
