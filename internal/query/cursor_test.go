package query

import (
	"testing"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/sort"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// Clients hold cursors across upgrades, so this one must always decode.
const pinnedCursor = "ARM3zaaJb3cbAQIDBAUGBwgDwKilBAeAgICAgICA8L8BsF9lNQ"

var pinnedScope = NewScope("items", "", "rows", "id > 5", []sort.Order{{Column: "score", Descending: true}})

func TestCursorFormat(t *testing.T) {
	want := Cursor{Version: 3, Position: Position{Offset: 9_000_000, Ranking: 7, Score: -0.5}, fingerprint: [8]byte{1, 2, 3, 4, 5, 6, 7, 8}}
	if got, err := pinnedScope.Parse(pinnedCursor); got != want || err != nil || pinnedScope.encode(want) != pinnedCursor {
		t.Errorf("got %+v, %v, and it encodes as %s", got, err, pinnedScope.encode(want))
	}
}

func TestDamagedAndForeignCursors(t *testing.T) {
	damaged := []string{pinnedCursor + "A", "not a cursor"}
	for i := range len(pinnedCursor) {
		damaged = append(damaged, pinnedCursor[:i], pinnedCursor[:i]+string(pinnedCursor[i]^1)+pinnedCursor[i+1:])
	}
	for _, text := range damaged {
		if _, err := pinnedScope.Parse(text); errcode.Of(err) != errcode.BadInput {
			t.Errorf("%q gave %v", text, err)
		}
	}
	if _, err := NewScope("items", "", "rows", "id > 5", []sort.Order{{Column: "score"}}).Parse(pinnedCursor); errcode.Of(err) != errcode.BadInput {
		t.Errorf("another order gave %v", err)
	}
}

func TestCursorKnowsItsVersion(t *testing.T) {
	issuer := testtables.OpenAt(t, testtables.Path(t, "png_v2"))
	cursor := must(pinnedScope.Parse(pinnedScope.Cursor(issuer, Position{Offset: 1}, "")))
	if err := cursor.Check(issuer); err != nil {
		t.Error(err)
	}
	for table, want := range map[*lance.Table]errcode.Code{
		testtables.OpenAt(t, testtables.Path(t, "png_binary")): errcode.Gone, // as if png_v2 were created again
		testtables.OpenAt(t, testtables.Path(t, "history")):    errcode.BadInput,
	} {
		if err := cursor.Check(table); errcode.Of(err) != want {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}
