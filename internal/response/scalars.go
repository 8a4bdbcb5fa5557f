package response

import (
	"encoding/json"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
)

// MarshalLong writes a Long.
func MarshalLong(n int64) graphql.Marshaler { return graphql.MarshalInt64(n) }

// UnmarshalLong reads a Long from a number or a decimal string.
func UnmarshalLong(v any) (int64, error) {
	digits, err := integerText(v)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0, errcode.New(errcode.BadInput, "%.40q is not a whole number of at most 63 bits", digits)
	}
	return n, nil
}

// MarshalUInt64 writes a UInt64 as a decimal string.
func MarshalUInt64(n uint64) graphql.Marshaler {
	return graphql.MarshalString(strconv.FormatUint(n, 10))
}

// UnmarshalUInt64 reads a UInt64 from a number or a decimal string.
func UnmarshalUInt64(v any) (uint64, error) {
	digits, err := integerText(v)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return 0, errcode.New(errcode.BadInput, "%.40q is not a whole number from 0 to 2^64 - 1", digits)
	}
	return n, nil
}

// integerText gives the digits of an integer argument, which a literal or a variable delivers in several Go types.
func integerText(v any) (string, error) {
	var f float64
	switch v := v.(type) {
	case string:
		return v, nil
	case json.Number:
		f, _ = v.Float64() // out of range gives an infinity, which is refused below
	case int64:
		f = float64(v)
	case float64:
		f = v
	default:
		return "", errcode.New(errcode.BadInput, "expected a whole number, or its digits in a string")
	}
	if math.Abs(f) > cell.MaxSafeInteger {
		return "", UnsafeInteger(v)
	}
	return strconv.FormatFloat(f, 'f', -1, 64), nil
}

// UnsafeInteger is the error for a number that a JavaScript client may already have rounded.
func UnsafeInteger(number any) error {
	return errcode.New(errcode.BadInput,
		"%.40s is beyond ±(2^53 - 1), where JSON numbers lose digits; send it as a string", jsonText(number))
}

// MarshalJSON writes a JSON scalar. A json.RawMessage is written as it is.
func MarshalJSON(v any) graphql.Marshaler {
	text, isRaw := v.(json.RawMessage)
	if !isRaw {
		text = jsonText(v)
	}
	if len(text) == 0 {
		return graphql.Null
	}
	return graphql.WriterFunc(func(w io.Writer) { _, _ = w.Write(text) })
}

func jsonText(v any) []byte {
	text, _ := json.Marshal(v) // only NaN and the infinities fail, and they become null
	return text
}

// UnmarshalJSON reads a JSON scalar. Its meaning depends on the column that it is compared with.
func UnmarshalJSON(v any) (any, error) { return v, nil }

// MarshalRawJSON is MarshalJSON for the models whose fields are JSON text already.
func MarshalRawJSON(text json.RawMessage) graphql.Marshaler { return MarshalJSON(text) }

// UnmarshalRawJSON is the counterpart that gqlgen requires.
func UnmarshalRawJSON(v any) (json.RawMessage, error) { return json.Marshal(v) }

// MarshalDateTime writes a DateTime in UTC.
func MarshalDateTime(t time.Time) graphql.Marshaler { return graphql.MarshalTime(t.UTC()) }

// UnmarshalDateTime reads an RFC 3339 instant.
func UnmarshalDateTime(v any) (time.Time, error) {
	text, _ := v.(string)
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return t, errcode.New(errcode.BadInput, `%.60s is not an RFC 3339 instant, such as "2024-02-29T12:00:00Z"`, jsonText(v))
	}
	return t.UTC(), nil
}

// MetadataJSON is a table's or a column's metadata as a JSON object, empty if there is none.
func MetadataJSON(metadata map[string]string) json.RawMessage {
	if len(metadata) == 0 {
		return json.RawMessage("{}")
	}
	return jsonText(metadata)
}
