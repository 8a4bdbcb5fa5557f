package expr_test

import (
	"context"
	"errors"
	"slices"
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
		`levenshtein(text, reverse(text)) > 0`:              digits,
		`regexp_count(text, '[0-9 ]*x|0') > 0`:              digits,
		`regexp_replace(text, '[0-9 ]{1000}x', '') = ''`:    digits,
		`contains_tokens(text, text)`:                       digits,
		`array_sort(string_to_array(text, ' ')) IS NULL`:    digits,
		`json_exists(text, '$.**.**.**.**.x')`:              strings.Repeat("[", 2000) + strings.Repeat("]", 2000),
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
		`regexp_like(text, '^Start.{3}')`:                     true,
		`regexp_like(text, 'É\b End$')`:                       false,
		`regexp_like(text, '\w{2} End$')`:                     true,
		`regexp_like(text, 'End.')`:                           false,
		`regexp_like(text, 'absent\d+')`:                      false,
		`text LIKE 'St_rt%É _nd'`:                             true,
		`text LIKE 'St_rt%é _nd'`:                             false,
		`text ILIKE 'start%éé end'`:                           true,
		`text ILIKE '%` + "�" + `%'`:                          false,
		`regexp_count(text, '(?m)^.|\bEnd') = 2`:              true,
		`regexp_replace(text, '(É)+ ', '\1') = 'Start  ÉEnd'`: true,
		`trim(text, text) = ''`:                               true,
		`rtrim(text, left(text, 99) || 'End') = ''`:           true,
		`ends_with(lower(text), 'é end')`:                     true,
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
	for _, where := range []string{`upper(text) = 'b'`, `text ILIKE '%b%'`, `text || text = 'b'`, `repeat('b', length(text)) = 'b'`, `lpad('b', length(text)) = 'b'`, `range(length(text)) IS NULL`} {
		roomy, tight := &peakMeter{limit: 1 << 30}, &peakMeter{limit: 1 << 20}
		if _, err := selectText(lance.WithMeter(t.Context(), roomy), t, where, text); err != nil || roomy.peak < int64(len(text)) || roomy.held != 0 {
			t.Errorf("%s: %v, with %+v", where, err, *roomy)
		}
		if _, err := selectText(lance.WithMeter(t.Context(), tight), t, where, text); errcode.Of(err) != errcode.LimitExceeded || tight.held != 0 {
			t.Errorf("%s without room: %v, with %+v", where, err, *tight)
		}
	}
}

func TestHugeValuesAreRefusedBeforeTheyAreMade(t *testing.T) {
	for _, where := range []string{
		"repeat(text, 9223372036854775807) = ''", "rpad(text, 1000000000000, 'é') = ''", "range(length(text), 9223372036854775807) IS NULL",
		"array_repeat(text, 1000000000) IS NULL", "array_resize([text], 9223372036854775807) IS NULL",
	} {
		meter := &peakMeter{limit: 1 << 30}
		if _, err := selectText(lance.WithMeter(t.Context(), meter), t, where, "cat"); errcode.Of(err) != errcode.LimitExceeded || meter.peak > 0 {
			t.Errorf("%s: %v, with %+v", where, err, *meter)
		}
	}
	// Constants are computed before there is a meter, or a way to stop.
	for _, where := range []string{
		"repeat('a', 100000000) = text", "array_has(range(100000000), id)", "levenshtein(repeat('a', 1000000), repeat('b', 1000000)) = id",
		strings.Repeat("levenshtein(repeat('a', 5000), repeat('b', 5000)) = id OR ", 1000) + "even",
	} {
		if _, err := expr.Compile(fixture(t, "items"), where, nil, 64); errcode.Of(err) != errcode.LimitExceeded {
			t.Errorf("%.60s: got %v", where, err)
		}
	}
}

// Together these rows' values are several times what one run may hold.
func TestRowsWithLargeValuesAreEvaluatedInSmallerRuns(t *testing.T) {
	table, meter := fixture(t, "items"), &peakMeter{limit: 40 << 20}
	cond := compile(t, table, "octet_length(repeat('a', id * 2000)) + cardinality(range(id * 20)) = id * 2020 AND id % 2 = 0")
	ids, every := array.NewInt64Builder(memory.DefaultAllocator), make([]int32, 300)
	for i := range every {
		every[i] = int32(i)
		ids.Append(int64(i))
	}
	rows, err := cond.Select(lance.WithMeter(t.Context(), meter), []arrow.Array{ids.NewArray()}, every, nil)
	if len(rows) != len(every)/2 || !slices.IsSorted(rows) || err != nil {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
}
