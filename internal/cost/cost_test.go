package cost_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/lance"
)

type lease struct{ held int64 }

func (l *lease) Reserve(_ context.Context, bytes int64) error { l.held += bytes; return nil }
func (l *lease) Release(bytes int64)                          { l.held -= bytes }
func (l *lease) Retain(bytes int64)                           { l.held = bytes }
func (l *lease) Close()                                       { l.held = 0 }

func TestAScopeReleasesWhatIsLeftUnderItAndNothingElse(t *testing.T) {
	l := new(lease)
	ctx, meter, err := cost.Start(t.Context(), cost.Hooks{Admit: func(context.Context) (cost.Lease, error) { return l, nil }})
	if err != nil {
		t.Fatal(err)
	}
	want := func(when string, held int64) {
		t.Helper()
		if l.held != held {
			t.Fatalf("%s: %d bytes are held, want %d", when, l.held, held)
		}
	}
	_ = cost.Reserve(ctx, 1000)
	scoped, release := cost.Scope(ctx)
	payloads := meter.Payloads(scoped)
	_ = cost.Reserve(scoped, 200)
	_ = cost.Reserve(payloads, 30)
	cost.Release(payloads, 4)
	want("within the scope", 1226)
	release()
	want("after the scope", 1000)
	cost.Release(scoped, 200)
	want("after a late release", 1000)

	lance.MeterOf(payloads).Read(7)
	cost.ScannedRows(payloads, 3)
	for _, name := range []string{"b", "a", "b"} {
		cost.UsedIndex(scoped, name)
	}
	if got := meter.Report(); !reflect.DeepEqual(got, cost.Report{Reads: 1, BytesRead: 7, BlobBytesRead: 7, RowsScanned: 3, Indices: []string{"a", "b"}}) {
		t.Errorf("the report is %+v", got)
	}
}
