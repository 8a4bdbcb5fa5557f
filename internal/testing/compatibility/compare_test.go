package compatibility

import "testing"

func TestOnlyAdditionsAreKept(t *testing.T) {
	const released = `{"a": [1, {"b": null}], "message": "(anything)"}`
	for current, want := range map[string]int{
		`{"a": [1, {"b": null, "new": 1}], "message": "reworded", "new": 1}`: 0,
		`{"a": [1, {"b": null}]}`:                   1,
		`{"a": [1, {}], "message": ""}`:             1,
		`{"a": ["1", {"b": null}], "message": ""}`:  1,
		`{"a": [1, {"b": null}, 2], "message": ""}`: 1,
		`{"a": [2, {"b": false}], "message": ""}`:   2,
		`{"a": {"0": 1}, "message": ""}`:            1,
		`null`:                                      1,
	} {
		if got := breaks("", decode[any](t, []byte(released)), decode[any](t, []byte(current))); len(got) != want {
			t.Errorf("%s: want %d breaks, got %q", current, want, got)
		}
	}
}
