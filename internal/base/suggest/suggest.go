// Package suggest finds the names that a user may have meant by one that is unknown.
package suggest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxComparedBytes bounds the work, since comparing two names takes the product of their lengths.
const maxComparedBytes = 200

// Closest returns up to n candidates, the likeliest first, and ties in their given order. Letter case is ignored.
// names gives a candidate's full name and its short one, such as the last part of a path. A match with the short
// name ranks just behind an equally good match with a full name.
func Closest[T any](typed string, candidates []T, n int, names func(T) (full, short string)) []T {
	type scored struct {
		candidate T
		score     int
	}
	all := make([]scored, len(candidates))
	for i, candidate := range candidates {
		full, short := names(candidate)
		all[i] = scored{candidate, 2 * distance(typed, full)}
		if short != full {
			all[i].score = min(all[i].score, 2*distance(typed, short)+1)
		}
	}
	slices.SortStableFunc(all, func(a, b scored) int { return cmp.Compare(a.score, b.score) })
	closest := make([]T, min(n, len(all)))
	for i := range closest {
		closest[i] = all[i].candidate
	}
	return closest
}

// Correction returns the closest name if it is within maxEdits of typed, or else the first that typed abbreviates.
func Correction(typed string, names []string, maxEdits int) (string, bool) {
	closest := Closest(typed, names, 1, func(name string) (string, string) { return name, name })
	if len(closest) == 1 && distance(typed, closest[0]) <= maxEdits {
		return closest[0], true
	}
	const minAbbreviation = 3
	for _, name := range names {
		if len(typed) >= minAbbreviation && strings.HasPrefix(name, typed) {
			return name, true
		}
	}
	return "", false
}

func distance(typed, name string) int {
	typed = typed[:min(len(typed), maxComparedBytes)]
	return levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name))
}
