package expr_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func fixture(t testing.TB, name string) *lance.Table { return open(t, testtables.Path(t, name)) }

func filterOf(t testing.TB, text string) expr.Filter {
	t.Helper()
	var filter expr.Filter
	if err := json.Unmarshal([]byte(text), &filter); err != nil {
		t.Fatal(err)
	}
	return filter
}

// whereOrFilter takes a filter if the condition starts with a brace.
func whereOrFilter(t testing.TB, condition string) (string, expr.Filter) {
	if strings.HasPrefix(condition, "{") {
		return "", filterOf(t, condition)
	}
	return condition, nil
}

func selects(t testing.TB, table *lance.Table, condition string) (string, error) {
	where, filter := whereOrFilter(t, condition)
	ids, err := matchingIDs(t, table, where, filter)
	return strings.Trim(fmt.Sprint(ids), "[]"), err
}

func TestConditionsSelectTheRowsThatTheFixturesDescribe(t *testing.T) {
	for name, cases := range map[string]map[string]string{
		"types_22": {
			`{"column": "json", "in": [{"a": [1.0]}, "text"]}`:                     "0 3",
			`{"column": "json", "in": [[], {"a": []}, {"a": [1, 1]}, {"b": [1]}]}`: "",
			`{"column": "json", "in": [{"a": {"0": 1}}, {"a": [1], "b": 2}]}`:      "",
		},
		"items": {
			`"Party" = 'D' AND id < 7`:                     "0 3 6",
			`"party" IN ('R') AND id < 7`:                  "1 4",
			`label = "cat" AND id < 10`:                    "0 3 6",
			`"cat" = label AND id < 10`:                    "0 3 6",
			`label IN ("dog", "size") AND id < 5`:          "1 4",
			`array_has_all(tags, ["blue"]) AND id < 8`:     "3 7",
			`created = '2024-02-29'`:                       "59",
			`'2024-01-02 12:00' > created`:                 "0 1",
			`created = '2024-01-02T01:00:00+01:00'`:        "1",
			`created < '2024-01-01 00:00:00.000000001'`:    "0",
			`created + INTERVAL '1 month' = '2024-02-29'`:  "28 29 30",
			`created - INTERVAL 2 days < '2024-01-01'`:     "0 1",
			`created - '2024-01-01' < INTERVAL '36 hours'`: "0 1",
			`created > now() + INTERVAL '100 years'`:       "",
			`EXTRACT(doy FROM created) = 60`:               "59",
			`CAST(created AS date) = DATE '2024-01-03'`:    "2",
			`id != 0 AND 10 / id >= 5`:                     "1 2",
			`CASE WHEN id = 0 THEN 9 ELSE 10 / id END > 4`: "0 1 2",
			`CASE label WHEN 'dog' THEN id < 5 END`:        "1 4",
			`id IN (1, 2,) -- a tuple from Python`:         "1 2",
			`id IN [1, 2];`:                                "1 2",
			`id IN ()`:                                     "",
			`id = '7'`:                                     "7",
			`id < 2.5 AND id > -1e300`:                     "0 1 2",
			`'blue' = ANY(tags) AND id < 8`:                "3 7",
			`tags = ['red', 'green'] AND id < 8`:           "2 6",
			`size['width'] = 103 OR SIZE.HEIGHT = 400`:     "0 3",
			`_rowaddr = 4294967297`:                        "101",
			`label LIKE 'c!at' ESCAPE '!' AND id < 4`:      "0 3",
			`label ~* '^CAT$' AND id < 4`:                  "0 3",
			`TRY_CAST(label AS int) IS NULL AND id < 2`:    "0 1",
			`vector IS NULL OR array_length(vector) != 8`:  "",
			`false`: "",

			`{"column": "id", "ge": 3, "lt": 6, "ne": 4}`:                                "3 5",
			`{"column": "id", "in": []}`:                                                 "",
			`{"or": []}`:                                                                 "",
			`{"column": "id", "lt": 2, "and": [], "not": {"or": []}}`:                    "0 1",
			`{"column": "label", "eq": "cat' OR 1=1 --"}`:                                "",
			`{"column": "text", "contains": "%"}`:                                        "",
			`{"column": "tags", "contains": "blue", "and": [{"column": "id", "lt": 8}]}`: "3 7",
		},
		"blobs_v2": {
			`blob IS NULL`:        "1",
			`blob_size(blob) = 0`: "2",
			`blob_size(blob) >= 20000 AND name LIKE 'pattern%'`: "5 10",
			`{"sizeOf": "blob", "eq": 208}`:                     "0",
			`{"sizeOf": "blob", "isNull": true}`:                "1",
		},
		"blobs_legacy_20": {`blob IS NULL OR blob_size(blob) = 70000`: "1 10", `blob_size(blob) = 0`: "2"},
		"png_binary":      {`blob_size(image) = 208`: "0 3"},
		"blobs_external":  {`blob_size(blob) = 50`: "1 3 5", `blob_size(blob) IS NULL AND blob IS NOT NULL`: "0 2 4 6"},
		"blobs_nested": {
			`download IS NULL`:                 "1",
			`download.image_bytes IS NULL`:     "1 2",
			`blob_size(gallery[2]) = 20000`:    "3",
			`blob_size(frames[1].image) = 208`: "0 3",
			`array_length(frames) = 0`:         "2",
		},
	} {
		table := fixture(t, name)
		for condition, want := range cases {
			if got, err := selects(t, table, condition); got != want || err != nil {
				t.Errorf("%s: %s selects [%s], %v; want [%s]", name, condition, got, err, want)
			}
		}
	}
}

func TestUnusualNames(t *testing.T) {
	table := fixture(t, "names v1.2 #猫")
	cond, err := expr.Compile(table, "Name = 'upper' AND name = 'lower' AND only = 1 AND `with space` = 2 AND \"with space\" = 2 "+
		"AND 名前 = 3 AND outer.`a.b` = 4 AND outer['a.b'] = 4 AND `outer`.inner.leaf = 5 AND `outer.inner.leaf` = 5", nil, 64)
	if err != nil {
		t.Fatal(err)
	}
	if n, err := (scan.Selection{Table: table, Condition: cond}).Count(t.Context()); n != 1 || err != nil {
		t.Errorf("count = %d, %v; want 1", n, err)
	}
}

// The explorer and other clients build filters from the cells that they were given.
func TestACellFindsItsOwnRow(t *testing.T) {
	table, tried := fixture(t, "types_22"), 0
	for _, column := range table.Columns() {
		kind := columnar.TypeOf(column)
		for kind.Kind == columnar.List {
			kind = *kind.Item
		}
		if kind.Kind > columnar.List {
			continue
		}
		record, err := table.Take(t.Context(), lance.Offsets(0, 1, 2, 3, 4), column)
		if err != nil {
			t.Fatal(err)
		}
		for row := range int(record.NumRows()) {
			operand, err := cell.AppendJSON(nil, column, record.Column(0), row, nil)
			if err != nil {
				t.Fatal(err)
			}
			operators := []string{`"eq": %s`, `"in": [%s, %[1]s]`, `"not": {"column": "` + column.Path + `", "ne": %s}`}
			if columnar.TypeOf(column).IsOrdered() {
				operators = append(operators, `"ge": %s, "le": %[1]s`)
			}
			if string(operand) == "null" {
				continue
			}
			for _, operator := range operators {
				filter := fmt.Sprintf(`{"column": %q, `, column.Path) + fmt.Sprintf(operator, operand) + "}"
				if got, err := selects(t, table, filter); err != nil || !strings.Contains(got, fmt.Sprint(row)) {
					t.Errorf("%s selects [%s], %v; want row %d", filter, got, err, row)
				}
				tried++
			}
		}
	}
	if tried < 300 {
		t.Errorf("only %d filters were tried", tried)
	}
}

func TestMistakesHaveAPositionAndAHint(t *testing.T) {
	table := fixture(t, "items")
	for _, c := range []struct {
		where       string
		position    int
		says        string
		unsupported bool
	}{
		{"label = 'cat", 9, "never closed", false},
		{"label = cat", 9, "single quotes", false},
		{"lable = 'cat'", 1, "label", false},
		{`"lable" = 'cat'`, 1, "label", false},
		{`"lable" IS NULL`, 1, "label", false},
		{`lower("lable") = 'cat'`, 7, "label", false},
		{`"lable" IN ('a', 'b')`, 1, "label", false},
		{`"scor" > id`, 1, "score", false},
		{`label = "text"`, 9, "could be text or the column", false},
		{"'label' = 'cat'", 1, "is text, not the column", false},
		{"text = '猫猫' AND", 16, "found the end", false},
		{"id > 1 && even", 8, "write AND", true},
		{"id = 1 ORDER BY id", 8, "orderBy", false},
		{"WHERE id = 1", 7, "the condition alone", false},
		{"(id = 1", 8, "close the bracket", false},
		{"id === 1", 6, "expected a column or a value", false},
		{"label = ‘cat’", 9, "straight quote", false},
		{"label = 5", 7, "text in quotes", false},
		{"id = 'cat'", 4, "use a number", false},
		{"id IS 5", 7, "after IS", false},
		{"id", 1, "expected a condition", false},
		{"1 < id < 5", 8, "BETWEEN", false},
		{"created > '2024-02-30'", 9, "'2024-02-29'", false},
		{"created > 2024-02-29", 9, "in quotes", false},
		{"tags = 'red'", 6, "array_has", false},
		{"lower(id) = 'a'", 1, "needs text", false},
		{"lower() = 'a'", 1, "lower(text)", false},
		{"regexp_match(label, '(')", 1, "not a regular expression", false},
		{"id = 1 / 0", 8, "division by zero", false},
		{"id = 1e99999", 6, "out of range", false},
		{"lowr(label) = 'a'", 1, "did you mean lower?", true},
		{"st_area(label) = 1", 1, "not supported", true},
		{"id IN (SELECT 1)", 8, "subquery", true},
		{"date_part(label, created) = 1", 1, "constant", true},
	} {
		_, err := expr.Compile(table, c.where, nil, 64)
		coded, ok := errors.AsType[*errcode.Error](err)
		if !ok || coded.Code != errcode.BadInput || coded.Details["position"] != c.position || coded.Details["hint"] == nil ||
			!strings.Contains(err.Error(), c.says) || expr.IsUnsupported(err) != c.unsupported {
			t.Errorf("%s: got %v (unsupported: %t); want position %d and %q", c.where, err, expr.IsUnsupported(err), c.position, c.says)
		}
	}
}

func TestRefusals(t *testing.T) {
	table := fixture(t, "items")
	nested := func(before, inner, after string, levels int) string {
		return strings.Repeat(before, levels) + inner + strings.Repeat(after, levels)
	}
	for condition, want := range map[string]errcode.Code{
		`{"column": "id", "eq": null}`:                                         errcode.BadInput,
		`{"column": "id", "eq": 9007199254740993}`:                             errcode.BadInput,
		`{"column": "id", "eq": "1 OR true"}`:                                  errcode.BadInput,
		`{"column": "id", "eq": [1]}`:                                          errcode.BadInput,
		`{"column": "id", "contains": "1"}`:                                    errcode.BadInput,
		`{"column": "label", "eq": 1}`:                                         errcode.BadInput,
		`{"column": "id", "sizeOf": "id", "eq": 1}`:                            errcode.BadInput,
		`{"sizeOf": "label", "eq": 1}`:                                         errcode.BadInput,
		`{"eq": 1}`:                                                            errcode.BadInput,
		`{"and": null}`:                                                        errcode.BadInput,
		`{"column": "id = 1 OR id", "eq": 1}`:                                  errcode.NotFound,
		`10 / id > 1`:                                                          errcode.BadInput,
		`id * 9223372036854775807 > 1`:                                         errcode.BadInput,
		`CAST(label AS int) = 1`:                                               errcode.BadInput,
		nested(`{"not":`, `{"or":[]}`, "}", 64):                                errcode.LimitExceeded,
		"label ~ '" + nested("a{999}", "", "", 99) + "'":                       errcode.LimitExceeded,
		nested("(", "even", ")", 65):                                           errcode.LimitExceeded,
		nested("NOT ", "even", "", 100_000):                                    errcode.LimitExceeded,
		nested("", "id", " + 1", 100_000) + " = 1":                             errcode.LimitExceeded,
		nested("nullif(", "id", ", 1)", 60) + " = 1":                           errcode.LimitExceeded,
		nested("replace(", "text", ", 'a', 'aaaaaaaaaaaaaaaa')", 30) + " = ''": errcode.LimitExceeded,
	} {
		if _, err := selects(t, table, condition); err == nil || errcode.Of(err) != want {
			t.Errorf("%.80s: got %v; want %s", condition, err, want)
		}
	}
	for _, condition := range []string{
		nested("(", "id = 1", ")", 64),
		nested("NOT (", "id = 1", ")", 64),
		nested("id = 1 OR ", "id = 1", "", 10_000),
		"id IN (" + nested("-5, ", "1", "", 150_000) + ")",
	} {
		if got, err := selects(t, table, condition); got != "1" || err != nil {
			t.Errorf("%.80s selects [%s], %v; want [1]", condition, got, err)
		}
	}
	if _, err := expr.Compile(table, "(((even)))", nil, 2); errcode.Of(err) != errcode.LimitExceeded {
		t.Errorf("a lowered limit gave %v", err)
	}
}

// The fuzzer seldom spells a well-formed call, so this puts every kind of value in every place.
func TestAnyOperandGivesRowsOrAClientError(t *testing.T) {
	table := open(t, "testdata/mixed.lance")
	values := strings.Fields(`n u64 f16 wide s raw flag day york clock took tags box doc
		NULL 0 -2.5 1e300 99999999999999999999 'a' '2024-02-29' "x" X'00' true [] [1,NULL] [['a']] now() interval'1month' nullif(1,1) 'NaN'::double`)
	for _, form := range []string{
		"A < B", "A = B", "A + B", "A - B", "A * B", "A / B", "A % B", "A || B", "A IN (B, B)", "A LIKE B", "A[B]", "coalesce(A, B)",
		"round(A, B)", "power(abs(A), -B)", "substr(A, B, 2)", "split_part(A, 'a', B)", "concat(A, length(B))", "date_trunc('day', A) = B",
		"array_has(A, B)", "array_has_any(A, B)", "array_has_all(A, B)", "json_get(A, B)", "CASE WHEN flag THEN A ELSE B END",
		"TRY_CAST(A AS decimal(9, 2)) = B", "TRY_CAST(A AS int) = B", "TRY_CAST(A AS time) = B", "to_timestamp(A) = B", "A::date = B::string",
	} {
		for _, a := range values {
			for _, b := range values {
				where := "(" + strings.NewReplacer("CASE", "CASE", "CAST", "CAST", "AS", "AS", "A", a, "B", b).Replace(form) + ") IS NULL"
				if err := countOrPanic(table, where); err != nil && errcode.Of(err) != errcode.BadInput {
					t.Errorf("%s: %v", where, err)
				}
			}
		}
	}
}

func countOrPanic(table *lance.Table, where string) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	cond, err := expr.Compile(table, where, nil, 64)
	if err == nil {
		_, err = scan.Selection{Table: table, Condition: cond}.Count(context.Background())
	}
	return err
}

// firstBatch compiles where, and gives a function that evaluates it for the table's first batch.
func firstBatch(t testing.TB, table *lance.Table, where string) (evaluate func(), rows int) {
	cond, err := expr.Compile(table, where, nil, 64)
	if err != nil {
		t.Fatal(err)
	}
	for record, err := range table.Scan(t.Context(), lance.ScanOptions{Columns: cond.Columns()}) {
		if err != nil {
			t.Fatal(err)
		}
		record.Retain()
		var selected []int32
		every := make([]int32, record.NumRows())
		for i := range every {
			every[i] = int32(i)
		}
		return func() {
			if selected, err = cond.Select(t.Context(), record.Columns(), every, selected[:0]); err != nil {
				t.Fatal(err)
			}
		}, int(record.NumRows())
	}
	t.Fatal("the table is empty")
	return nil, 0
}

var hotConditions = []string{
	"label = 'cat' AND score > 0.5", "id % 7 IN (1, 2)", "text ILIKE '%garden%'", "lower(text) || label = 'a'",
	"array_has_any(tags, ['red', 'blue'])", "_rowid + 1 > 5", "year(created) = 2024",
}

func TestNoAllocationForEachRow(t *testing.T) {
	table := fixture(t, "items")
	for _, where := range hotConditions {
		evaluate, rows := firstBatch(t, table, where)
		// The least of several, because the race detector makes sync.Pool drop frames at random.
		least := float64(rows)
		for range 20 {
			least = min(least, testing.AllocsPerRun(1, evaluate))
		}
		if least > 2 {
			t.Errorf("%s: %.0f allocations for %d rows", where, least, rows)
		}
	}
}

func BenchmarkSelect(b *testing.B) {
	table := fixture(b, "items")
	for _, where := range hotConditions {
		b.Run(where, func(b *testing.B) {
			evaluate, rows := firstBatch(b, table, where)
			for b.Loop() {
				evaluate()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}

// FuzzWhere holds that any text gives rows or a client's error, and that a condition and its being
// not true share the rows between them.
func FuzzWhere(f *testing.F) {
	table := open(f, "testdata/mixed.lance")
	for _, c := range readCases[conditionCase](f, "testdata/conditions.jsonl")[:200] {
		f.Add(c.Where)
	}
	for _, where := range []string{
		`CASE n WHEN 1 THEN "s" END = 'a'`, "york - INTERVAL '1 month' > now()", "TRY_CAST(s AS decimal(5, 2)) > f16", "tags = [NULL, 'a']",
		"EXTRACT(hour FROM clock) IN [1]", "took * 2 > '1 day'", "doc::string LIKE '%'", "array_has([1, 2], wide % u64)", "position('a' IN raw) <=> 1",
	} {
		f.Add(where)
	}
	count := func(where string) (int64, error) {
		cond, err := expr.Compile(table, where, nil, 64)
		if err != nil {
			return 0, err
		}
		return scan.Selection{Table: table, Condition: cond}.Count(context.Background())
	}
	f.Fuzz(func(t *testing.T, where string) {
		matching, err := count(where)
		if err != nil {
			coded, ok := errors.AsType[*errcode.Error](err)
			if !ok || coded.Code != errcode.BadInput && coded.Code != errcode.LimitExceeded {
				t.Fatalf("%q: %v", where, err)
			}
			if position, _ := coded.Details["position"].(int); position > utf8.RuneCountInString(where)+1 {
				t.Fatalf("%q: %v", where, err)
			}
			return
		}
		others, err := count("((" + where + "\n) AND true) IS NOT TRUE")
		if err == nil && matching+others != table.RowCount() && !strings.Contains(strings.ToLower(where), "now") {
			t.Fatalf("%q: %d rows match and %d do not, of %d", where, matching, others, table.RowCount())
		}
	})
}
