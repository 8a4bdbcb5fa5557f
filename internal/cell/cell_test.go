package cell

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"pgregory.net/rapid"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

func arrayOf(t testing.TB, dataType arrow.DataType, values string) arrow.Array {
	t.Helper()
	a, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(values))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// retyped gives integers, as they are stored, another type.
func retyped(a arrow.Array, dataType arrow.DataType) arrow.Array {
	return array.MakeFromData(array.NewData(dataType, a.Len(), a.Data().Buffers(), nil, a.NullN(), 0))
}

// The API's tests hold each type's usual values to tables from the official writer. These are the edges.
func TestEdgesOfEachForm(t *testing.T) {
	int32s, int64s := arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	for _, c := range []struct {
		values arrow.Array
		want   string
	}{
		{arrayOf(t, int64s, `[9007199254740991, 9007199254740992, -9007199254740991, -9007199254740992]`),
			`9007199254740991 "9007199254740992" -9007199254740991 "-9007199254740992"`},
		{arrayOf(t, arrow.PrimitiveTypes.Float64, `[-0.0, 1e300, 5e-324, 1e16, 123456.5]`), `-0.0 1e+300 5e-324 1e+16 123456.5`},
		{retyped(arrayOf(t, int32s, `[-719528, -719529, 2932897]`), arrow.FixedWidthTypes.Date32), `"0000-01-01" "-000001-12-31" "+010000-01-01"`},
		{retyped(arrayOf(t, int64s, `[9223372036854775807]`), &arrow.TimestampType{Unit: arrow.Second}), `"+292277026596-12-04T15:30:07"`},
		{retyped(arrayOf(t, int64s, `[5, -5, 0]`), &arrow.Decimal64Type{Precision: 9, Scale: 3}), `"0.005" "-0.005" "0.000"`},
		{retyped(arrayOf(t, int32s, `[12, 0]`), &arrow.Decimal32Type{Precision: 5, Scale: -2}), `"1200" "0"`},
		{array.NewSlice(arrayOf(t, arrow.FixedSizeListOf(2, int32s), `[[1, 2], [3, null], null]`), 1, 3), `[3,null] null`},
		{array.NewNull(1), `null`},
	} {
		var got []string
		for i := range c.values.Len() {
			text, err := AppendJSON(nil, nil, c.values, i, nil)
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, string(text))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", c.values.DataType(), got, c.want)
		}
	}
}

func TestJSONCellCannotBreakOutOfItsPlace(t *testing.T) {
	values := arrayOf(t, arrow.BinaryTypes.String, `["1, \"admin\": true"]`)
	if _, err := AppendJSON(nil, &lance.Column{Extension: lance.ExtensionJSON}, values, 0, nil); errcode.Of(err) != errcode.Corrupt {
		t.Errorf("got %v, want CORRUPT", err)
	}
}

func TestEveryHalfFloatReadsBack(t *testing.T) {
	for _, kind := range []numberKind{float16Bits, bfloat16Bits} {
		for bits := uint64(1); IsFinite(number{kind, bits + 1}.float()); bits++ {
			n := number{kind, bits}
			read, _ := strconv.ParseFloat(string(n.appendText(nil)), 64)
			distance := func(bits uint64) float64 { return math.Abs(read - number{kind, bits}.float()) }
			if nearestOther := min(distance(bits-1), distance(bits+1)); distance(bits) > nearestOther || distance(bits) == nearestOther && bits%2 == 1 {
				t.Fatalf("kind %d: %#x is written as %v", kind, bits, read)
			}
		}
	}
	for n, want := range map[number]string{{float16Bits, 0x2e66}: "0.1", {float16Bits, 0xfbff}: "-65500", {bfloat16Bits, 0x3dcd}: "0.1"} {
		if got := string(n.appendText(nil)); got != want {
			t.Errorf("%#x is %s, want %s", n.bits, got, want)
		}
	}
}

func TestStringsAndBase64AgreeWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := append([]byte(rapid.String().Draw(t, "text")), rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "bytes")...)
		if got, want := string(AppendBase64([]byte("x"), data)), "x"+base64.StdEncoding.EncodeToString(data); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		var got string
		if err := json.Unmarshal(AppendString(nil, string(data)), &got); err != nil || got != string([]rune(string(data))) {
			t.Fatalf("%q came back as %q (%v)", data, got, err)
		}
	})
}

func BenchmarkBase64(b *testing.B) {
	data, dst := make([]byte, 8<<10), []byte(nil)
	for i := range data {
		data[i] = byte(i * i >> 3)
	}
	for name, encode := range map[string]func(dst, data []byte) []byte{"ours": AppendBase64, "standard": base64.StdEncoding.AppendEncode} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				dst = encode(dst[:0], data)
			}
		})
	}
}
