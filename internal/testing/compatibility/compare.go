package compatibility

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
)

type object = map[string]any

// anything stands in a fixture for a value that must be present, but is free to change.
const anything = "(anything)"

// requireKept fails the test unless the JSON form of the current value holds all of the released one.
func requireKept(t *testing.T, released, current any) {
	t.Helper()
	if released == nil {
		t.Fatal("the fixture is empty")
	}
	for _, problem := range breaks("", released, decode[any](t, encode(t, current))) {
		t.Error(problem)
	}
}

// breaks lists how one decoded JSON value departs from another. An object may gain keys, and nothing else may change.
func breaks(path string, released, current any) (problems []string) {
	switch released := released.(type) {
	case object:
		if current, ok := current.(object); ok {
			for _, key := range slices.Sorted(maps.Keys(released)) {
				if value, ok := current[key]; ok {
					problems = append(problems, breaks(path+"/"+key, released[key], value)...)
				} else {
					problems = append(problems, fmt.Sprintf("%s/%s is gone", path, key))
				}
			}
			return problems
		}
	case []any:
		if current, ok := current.([]any); ok && len(current) == len(released) {
			for i := range released {
				problems = append(problems, breaks(fmt.Sprintf("%s/%d", path, i), released[i], current[i])...)
			}
			return problems
		}
	}
	if released == anything || reflect.DeepEqual(released, current) {
		return nil
	}
	return []string{fmt.Sprintf("%s was %#v, and is now %#v", path, released, current)}
}

// set turns names into the keys of an object, so that a later version may add to them.
func set(names ...string) object {
	keys := object{}
	for _, name := range names {
		keys[name] = true
	}
	return keys
}
