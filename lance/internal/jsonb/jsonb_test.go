package jsonb_test

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/lance/internal/jsonb"
)

// What pylance 15 stores, and the text that it reads back.
var documents = map[string]string{
	"2000000020000009603ff8000000000000": "1.5",
	"200000002000000120":                 "null",
	"20000000200000096045f8ee90ff6c373e": "1.2345678901234568e+29",
	"200000002000000240fb":               "-5",
	"2000000020000009608000000000000000": "-0.0",
	"200000002000000960408f400000000000": "1000.0",
	"200000002000000950ffffffffffffffff": "18446744073709551615",
	"4000000210000001100000015000001220000002616280000003000000004000000010000002c3a95001": `{"a":[null,true,"é"],"b":1}`,
}

func unhex(t testing.TB, text string) []byte {
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTextIsSpelledAsPylanceDoes(t *testing.T) {
	for stored, want := range documents {
		if got, err := jsonb.AppendText(nil, unhex(t, stored)); err != nil || string(got) != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}

// pylance takes the number for the binary form of false.
func TestJSONThatWasLeftAsTextStaysText(t *testing.T) {
	for _, text := range []string{"18446744073709551615", `[1,{"a":2}]`, `"abc0   ` + strings.Repeat("x", 3<<20) + `"`} {
		if got, err := jsonb.AppendText(nil, []byte(text)); err != nil || string(got) != text {
			t.Errorf("got %.30s (%v), want %.30s", got, err, text)
		}
	}
}

func FuzzJSONB(f *testing.F) {
	for stored := range documents {
		f.Add(unhex(f, stored))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := jsonb.AppendText(nil, data); err == nil && !json.Valid(text) {
			t.Fatalf("%q is not JSON", text)
		}
	})
}
