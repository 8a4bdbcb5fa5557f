package expr_test

import (
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/lance"
)

// Each of these is true. They are what the differential test cannot draw: constants, and what pylance refuses.
func TestFacts(t *testing.T) {
	table := fixture(t, "items")
	const doc = `'{"a":[1,2,3,4],"big":9007199254740993,"b c":{"d":null}}'`
	for _, fact := range []string{
		"log10(1000) = 3 AND log2(8) = 3 AND cbrt(27) = 3 AND floor(3) / 2 = 1.5",
		"0x1ff = X'01ff' AND -8 >> 1 = -4 AND 1 << 2 + 1 = 8",
		"timestamp '2024-07-01 12:00 Europe/Berlin' = timestamp '2024-07-01 10:00Z'",
		"timestamp '2024-01-01T12:00:00America/Argentina/Buenos_Aires' = timestamp '2024-01-01 15:00Z'",
		"TRY_CAST('2024-01-01 12:00 Local' AS timestamp) IS NULL AND TRY_CAST('2024-01-01 12:00 ../UTC' AS timestamp) IS NULL",
		"to_date('29 feb 24', '%Y', '%d %b %y') = '2024-02-29' AND to_time('7 pm', '%I %p') = '19:00'",
		"to_timestamp('2024-03-10 08:00 Europe/Berlin', '%F %R %Z') = timestamp '2024-03-10 07:00Z'",
		"to_char(make_date(12345, 1, 2), '%Y') = '+12345' AND to_timestamp('9999-12-31' || '') > now()",
		"json_extract(" + doc + ", '$.a[1 to last - 1]') = '[2,3]' AND json_extract(" + doc + `, '$."b c".d') = 'null'`,
		"json_exists(" + doc + ", '$ ? (@.big > 9007199254740992)') AND NOT json_exists(" + doc + ", '$.a[9 to 2]')",
		"json_extract(" + doc + " || left(label, 0), '$.big') > 9007199254740992",
		"(json_extract(" + doc + ` || left(label, 0), '$."b c".d') > 1) IS NULL`,
		"lpad('a', -1) = '' AND repeat('ab', 5) = 'ababababab' AND repeat('', 9223372036854775807) = ''",
		"range(9223372036854775806, 9223372036854775807, 5) = [9223372036854775806] AND cardinality(generate_series(0, 0)) = 1",
		"array_position([1, 2], 2, 9) IS NULL AND array_slice([1, 2], 1, 9223372036854775807, 9223372036854775807) = [1]",
		"array_transform([1, 2], x -> array_sum(array_transform([10, 20], y -> x * y + id - id))) = [30, 60]",
		"array_has(array_intersect(make_array(created), ['2024-01-01']), DATE '2024-01-01') AND list_max([1, 2.5]) = 2.5",
		"regexp_match('ab', 'b') AND regexp_match('ab', 'c') IS NULL AND regexp_match(label, 'x^') = false",
		`regexp_replace('a ab a', '\ba\b', 'x', 'g') = 'x ab x' AND 'cat' LIKE left(label, 1) || '_t'`,
		"CASE WHEN id = 0 THEN ['a'] ELSE tags END = ['a'] AND [id, 2] < [1]",
	} {
		if got, err := selects(t, table, "id = 0 AND "+fact); got != "0" || err != nil {
			t.Errorf("%s: selects [%s], %v", fact, got, err)
		}
	}
}

func TestFunctionsRefuseWhatHasNoAnswer(t *testing.T) {
	table := open(t, "testdata/mixed.lance")
	for says, conditions := range map[string][]string{
		"out of range":     {"factorial(abs(n) + 20) > 0", "lcm(big, 9007199254740991) > 0", "gcd(big, 0) > 0"},
		"no factorial":     {"factorial(n) > 0"},
		"Unicode":          {"chr(n) = 'a'", "chr(55296 + abs(n)) = 'a'"},
		"does not exist":   {"make_date(2023, 2, 29 + abs(n)) IS NULL", "make_time(24, n, 0) IS NULL"},
		"does not fit":     {"to_date(s, '%F') IS NULL", "to_date('30/02/2024', '%d/%m/%Y') = day", "to_date('Mon 2024-02-29', '%a %F') = day"},
		"specifier":        {"to_char(ts, '%Q') = ''", "to_char(ts, '%z') = ''", "to_char(clock, '%Y') = ''"},
		"time zone":        {"from_unixtime(n, 'Mars/Olympus') > ts", `arrow_cast(ts, 'Timestamp(s, "Local")') > ts`},
		"differ in length": {"array_distance(v, [1]) > 0", "array_add(v, weights) IS NULL"},
		"step of 0":        {"range(1, n, 0) IS NULL", "array_slice(tags, 1, 2, 0) IS NULL"},
		"position 1":       {"overlay(s, 'a', 0) = ''", "regexp_count(s, 'a', 0) = 0", "array_position(tags, 'a', 0) = 0"},
		"not hex":          {"decode(s, 'hex') = raw", "raw = 0xfg"},
		"is not one":       {"lower(s) > 1", "uid = 'cat'", "uid IN ('00000000-0000-0000-0000-00000000000g', 'a')", `{"column": "uid", "eq": "YWI="}`},
		"not a UUID":       {"uid = s"},
		"CAST met":         {"arrow_cast(raw, 'FixedSizeBinary(2)') = key", "arrow_cast(tags, 'FixedSizeList(2, Utf8)') IS NULL"},
		"not supported":    {"arrow_cast(n, 'Struct(a Int8)') IS NULL", "arrow_cast(n, 'Decimal128(99, 1)') = 1", "json_exists(doc, '$.a[')", "digest(s, 'crc') = raw"},
		"every value of": {
			"key = '6162'", "key != 'a'", "key IN ('ab', '6162')", "key = s", "key LIKE '6162%'", "starts_with(key, '616')",
			"sha256(s) = 'e3b0'", "md5(s) = X'00'", "array_has(make_array(key), '6162')", `{"column": "key", "eq": "6162"}`,
		},
	} {
		for _, condition := range conditions {
			if _, err := selects(t, table, condition); errcode.Of(err) != errcode.BadInput || !strings.Contains(fmt.Sprint(err), says) {
				t.Errorf("%s: got %v; want %q", condition, err, says)
			}
		}
	}
}

func TestAUUIDIsComparedAsOne(t *testing.T) {
	table := open(t, "testdata/mixed.lance")
	const id = "00000000-0000-0000-0000-000000000001"
	want, err := selects(t, table, "uid = X'00000000000000000000000000000001'")
	if want == "" || err != nil {
		t.Fatalf("the bytes select [%s], %v", want, err)
	}
	keyed := []string{
		"uid = '" + id + "'", "'" + strings.ReplaceAll(id, "-", "") + "' = uid", "uid IN ('" + id + "', 'FFFFFFFF-0000-0000-0000-000000000000')",
		`{"column": "uid", "eq": "` + id + `"}`, `{"column": "uid", "in": ["AAAAAAAAAAAAAAAAAAAAAQ==", "` + id + `"]}`,
	}
	for i, condition := range append(keyed,
		"uid BETWEEN '"+id+"' AND '"+id+"'", "uid LIKE '%-000000000001'", "CAST(uid AS string) = '"+id+"'", "uid = '"+id+"' || left(CAST(id AS string), 0)",
		"array_has(make_array(uid), '"+id+"')", `{"column": "uid", "startsWith": "`+id+`"}`,
	) {
		if got, err := selects(t, table, condition); got != want || err != nil {
			t.Errorf("%s selects [%s], %v; want [%s]", condition, got, err, want)
		}
		if i < len(keyed) && compile(t, table, condition).Conjuncts()[0].Op() != expr.Compare {
			t.Errorf("%s is not a term that an index answers", condition)
		}
	}
}

func compile(t *testing.T, table *lance.Table, condition string) *expr.Condition {
	t.Helper()
	where, filter := whereOrFilter(t, condition)
	cond, err := expr.Compile(table, where, filter, 64)
	if err != nil {
		t.Fatal(err)
	}
	return cond
}

func TestALambdaReadsOnlyTheFieldsThatItNames(t *testing.T) {
	columns := compile(t, open(t, "testdata/mixed.lance"), "any_match(boxes, b -> b.w > 0 AND b.w < n)").Columns()
	if len(columns) != 2 || columns[0].Path != "boxes.w" || columns[1].Path != "n" {
		t.Errorf("it reads %v", columns)
	}
}

func TestBlobsAreHashedByTheirPayloads(t *testing.T) {
	for _, name := range []string{"blobs_v2", "blobs_legacy_20"} {
		table := fixture(t, name)
		offsets := make([]uint64, table.RowCount())
		for i := range offsets {
			offsets[i] = uint64(i)
		}
		column, _ := table.Column("blob")
		record, err := table.Take(t.Context(), lance.Offsets(offsets...), column)
		if err != nil {
			t.Fatal(err)
		}
		got, err := evaluate(t, table, "md5(blob) || encode(sha256(blob), 'hex')", offsets, nil)
		if err != nil {
			t.Fatal(err)
		}
		for i := range offsets {
			want := array.NullValueStr
			if blob, err := table.Blob(record.Column(0), i); err == nil {
				payloads, _ := table.ReadBlobs(t.Context(), []lance.Blob{blob})
				want = fmt.Sprintf("%x%x", md5.Sum(payloads[0]), sha256.Sum256(payloads[0]))
			}
			if got.ValueStr(i) != want {
				t.Errorf("%s, row %d: got %s; want %s", name, i, got.ValueStr(i), want)
			}
		}
	}
}

func TestRandomKeepsEachRowsNumber(t *testing.T) {
	table := fixture(t, "items")
	count := func(condition string) int {
		ids, err := matchingIDs(t, table, condition, nil)
		if again, _ := matchingIDs(t, table, condition, nil); err != nil || fmt.Sprint(ids) != fmt.Sprint(again) {
			t.Fatalf("%s: %v, or the rows changed", condition, err)
		}
		return len(ids)
	}
	rows := int(table.RowCount())
	if all, half, quarter := count("random() >= 0 AND random() < 1"), count("random() < 0.5"), count("random() < 0.5 AND rand() < 0.5"); all != rows ||
		half < rows*4/10 || half > rows*6/10 || quarter < rows*15/100 || quarter > rows*35/100 {
		t.Errorf("of %d rows: %d, %d and %d", rows, all, half, quarter)
	}
}

// The fuzzer seldom spells a well-formed call, so this gives each function arguments of every kind.
func TestAnyArgumentsGiveValuesOrAClientError(t *testing.T) {
	table, random := open(t, "testdata/mixed.lance"), rand.New(rand.NewPCG(1, 2))
	anything := strings.Fields(`n u64 f16 wide s raw flag day york clock took tags box doc grid boxes attrs uid key v NULL [] [NULL] [['a']] ['a',1]
		[box] [doc] [attrs] nullif(1,1) 0 -1 -2.5 1e300 9223372036854775807 -9223372036854775808 '' 'a' X'00' interval'1month'`)
	fitting := map[string][]string{
		"list": strings.Fields("tags counts grid boxes v [] [1,NULL] [n] [uid] [box] [attrs] [[tags]] NULL"), "map": {"attrs"},
		"text":    strings.Fields(`s raw uid doc '' 'a' '%F' 'hex' 'day' '$.a' 'List(Int8)' 'Time64(us)' 'Date64' 'Decimal128(5,-2)' 'Duration(ns)' NULL`),
		"integer": strings.Fields("n big u8 0 1 -1 9223372036854775807 -9223372036854775808 NULL"),
		"number":  strings.Fields("n big u64 f16 f32 wide 0 -2.5 1e300 NULL"), "timestamp": strings.Fields("day day64 york ns '2024-01-01'"),
		"interval": {"'1 hour'", "interval '1 month'"},
	}
	signatures := expr.Signatures()
	for _, name := range slices.Sorted(maps.Keys(signatures)) {
		signature := signatures[name]
		parameters := strings.Split(signature, ", ")
		for range 60 {
			args := make([]string, len(parameters)-random.IntN(1+strings.Count(signature, "?")))
			for i := range args {
				choices := fitting[strings.TrimRight(strings.Split(parameters[i], " ")[0], "!?…")]
				if choices == nil || random.IntN(5) == 0 {
					choices = anything
				}
				args[i] = choices[random.IntN(len(choices))]
			}
			sql := name + "(" + strings.Join(args, ", ") + ")"
			if err := evaluateOrPanic(t, table, sql); err != nil && errcode.Of(err) != errcode.BadInput && errcode.Of(err) != errcode.LimitExceeded {
				t.Errorf("%s: %v", sql, err)
			}
		}
	}
}

func evaluateOrPanic(t *testing.T, table *lance.Table, sql string) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	_, err = evaluate(t, table, sql, []uint64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, nil)
	return err
}
