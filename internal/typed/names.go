package typed

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// docs/typed.md gives these rules. Clients are compiled against their results, so they cannot change.

var (
	allowedName = regexp.MustCompile(`^[_A-Za-z][_0-9A-Za-z]*$`)
	otherRunes  = regexp.MustCompile(`[^0-9A-Za-z]+`)
	snakeCase   = regexp.MustCompile(`^[a-z][a-z0-9]*(_[a-z0-9]+)*$`)
	wordStart   = regexp.MustCompile(`(^|_)[a-z]`)
	capital     = regexp.MustCompile(`[A-Z]`)
)

// The names that the schema needs for itself. A column is also a member of a filter and a value of an enum.
var (
	reservedForTables  = []string{"node", "_"} // the types of _ would start with two underscores
	reservedForColumns = []string{NodeID, RowID, "and", "or", "not", "true", "false", "null"}
	reservedInStructs  = []string{"isNull"}
)

func isAllowed(name string) bool {
	return allowedName.MatchString(name) && !strings.HasPrefix(name, "__")
}

// assignNames gives each of names a GraphQL name of its own. One that cannot keep its spelling ends in a hash of it,
// so that it depends on no other: a table or a column that is added later takes over no name that clients use.
func assignNames(names, reserved []string) []string {
	assigned, taken := make([]string, len(names)), map[string]bool{}
	for _, name := range reserved {
		taken[name] = true
	}
	for i, name := range names {
		if isAllowed(name) && !taken[name] {
			assigned[i], taken[name] = name, true
		}
	}
	for i, name := range names {
		if assigned[i] == "" {
			assigned[i] = claim(taken, respelled(name))
		}
	}
	return assigned
}

// claim takes name, with as many underscores after it as make it free.
func claim(taken map[string]bool, name string) string {
	for taken[name] {
		name += "_"
	}
	taken[name] = true
	return name
}

// respelled is a name's letters and digits without their accents, and the start of its hash.
func respelled(name string) string {
	unaccented := slices.DeleteFunc([]rune(norm.NFD.String(name)), func(r rune) bool { return unicode.Is(unicode.Mn, r) })
	words := strings.Trim(otherRunes.ReplaceAllString(string(unaccented), "_"), "_")
	if words != "" && words[0] <= '9' {
		words = "_" + words
	}
	hash := sha256.Sum256([]byte(norm.NFC.String(name)))
	return fmt.Sprintf("%s_%x", words, hash[:3])
}

// suffixes make the names of a table's types from its stem. Each is keyed by the type that it is in /graphql.
var suffixes = map[string]string{
	"Table": "Table", "Row": "Row", "RowConnection": "Connection", "RowEdge": "Edge", "Filter": "Filter", "Order": "Order", "Column": "Column",
	"Match": "Match", "MatchConnection": "MatchConnection", "MatchEdge": "MatchEdge",
}

// stemOf starts the names of the types of the table that Query calls field. It is in PascalCase where that can be
// undone and is no other type's start, and otherwise the field and an underscore.
func (s *sharedTypes) stemOf(field string) string {
	stem := wordStart.ReplaceAllStringFunc(field, func(start string) string { return strings.ToUpper(start[len(start)-1:]) })
	if !snakeCase.MatchString(field) || strings.HasSuffix(stem, "Match") || s.types[stem+"Filter"] != nil {
		return field + "_"
	}
	return stem
}

// fieldOfStem undoes stemOf.
func fieldOfStem(stem string) string {
	if field, ok := strings.CutSuffix(stem, "_"); ok {
		return field
	}
	return strings.TrimPrefix(capital.ReplaceAllStringFunc(stem, func(c string) string { return "_" + strings.ToLower(c) }), "_")
}
