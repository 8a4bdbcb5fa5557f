package expr_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// endingContext is a context that has ended once it has been asked a few times.
type endingContext struct {
	context.Context
	checksLeft *int
}

func (c endingContext) Err() error {
	if *c.checksLeft--; *c.checksLeft < 0 {
		return context.Canceled
	}
	return nil
}

// selectText evaluates where for one row, whose column text holds that.
func selectText(ctx context.Context, t *testing.T, where, text string) (bool, error) {
	t.Helper()
	return filterText(ctx, t, where, nil, text)
}

func filterText(ctx context.Context, t *testing.T, where string, filter expr.Filter, text string) (bool, error) {
	t.Helper()
	cond, err := expr.Compile(fixture(t, "items"), where, filter, 64)
	if err != nil {
		t.Fatal(err)
	}
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	builder.Append(text)
	rows, err := cond.Select(ctx, []arrow.Array{builder.NewArray()}, []int32{0}, nil)
	return len(rows) == 1, err
}

// Each of these would take seconds or minutes. It is stopped at its eighth look at the context, which is inside the cell.
func TestAConditionCanBeStoppedInsideOneCell(t *testing.T) {
	digits := strings.Repeat("0123 456789", 800_000)
	for where, text := range map[string]string{
		`regexp_like(text, '[0-9 ]{1000}x')`:                digits,
		`text LIKE '%` + strings.Repeat("_", 4000) + `x'`:   digits,
		`text ILIKE '%` + strings.Repeat("_", 4000) + `x%'`: digits,
		`text ILIKE '%x%'`:                                  strings.Repeat("é", 6<<20),
	} {
		checks := 7
		if _, err := selectText(endingContext{t.Context(), &checks}, t, where, text); !errors.Is(err, context.Canceled) {
			t.Errorf("%.40s: got %v", where, err)
		}
	}
}

// Long texts are matched by other means than short ones, so each answer must hold for both.
func TestLongTextsMatchAsShortOnesDo(t *testing.T) {
	for where, want := range map[string]bool{
		`regexp_like(text, '^Start.{3}')`:           true,
		`regexp_like(text, 'É\b End$')`:             false,
		`regexp_like(text, '\w{2} End$')`:           true,
		`regexp_like(text, 'End.')`:                 false,
		`regexp_like(text, 'absent\d+')`:            false,
		`text LIKE 'St_rt%É _nd'`:                   true,
		`text LIKE 'St_rt%é _nd'`:                   false,
		`text ILIKE 'start%éé end'`:                 true,
		`text ILIKE '%` + "�" + `%'`:                false,
		`trim(text, text) = ''`:                     true,
		`rtrim(text, left(text, 99) || 'End') = ''`: true,
		`ends_with(lower(text), 'é end')`:           true,
	} {
		for _, repeats := range []int{2, 600_001} {
			text := "Start  " + strings.Repeat("É", repeats) + " End"
			if got, err := selectText(t.Context(), t, where, text); got != want || err != nil {
				t.Errorf("%s on %d bytes: got %t, %v", where, len(text), got, err)
			}
		}
	}
}

type peakMeter struct{ held, peak, limit int64 }

func (*peakMeter) Read(int64)            {}
func (m *peakMeter) Release(bytes int64) { m.held -= bytes }
func (m *peakMeter) Reserve(bytes int64) error {
	if m.held+bytes > m.limit {
		return errcode.New(errcode.LimitExceeded, "no room")
	}
	m.held += bytes
	m.peak = max(m.peak, m.held)
	return nil
}

func TestComputedTextIsReserved(t *testing.T) {
	text := strings.Repeat("a", 5<<20)
	for _, where := range []string{`upper(text) = 'b'`, `text ILIKE '%b%'`, `text || text = 'b'`} {
		roomy, tight := &peakMeter{limit: 1 << 30}, &peakMeter{limit: 1 << 20}
		if _, err := selectText(lance.WithMeter(t.Context(), roomy), t, where, text); err != nil || roomy.peak < int64(len(text)) || roomy.held != 0 {
			t.Errorf("%s: %v, with %+v", where, err, *roomy)
		}
		if _, err := selectText(lance.WithMeter(t.Context(), tight), t, where, text); errcode.Of(err) != errcode.LimitExceeded || tight.held != 0 {
			t.Errorf("%s without room: %v, with %+v", where, err, *tight)
		}
	}
}
