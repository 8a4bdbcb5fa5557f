package query

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// A cursor is these bytes in unpadded URL-safe base64. Fixed-width numbers are little-endian.
//
//	1        format: 1, or 2 if it has values
//	8        scope: the hash of the question that it continues
//	8        the start of the table version's fingerprint
//	uvarint  table version
//	uvarint  row offset
//	uvarint  ranking
//	uvarint  bits of the score
//	…        in format 2, a Tuple of the row's sort values and key
//	4        CRC-32 (IEEE) of all the above, so that a cursor damaged in transit names no other row
//
// A version never changes, so the sort values are read again from the row. Those in the cursor are for when
// the version is gone.
// It is not signed, because it grants nothing that the query alone does not.
const (
	cursorFormat, valuesCursorFormat = 1, 2

	// MaxCursorValueBytes keeps a cursor short enough for a URL. Longer values are left out.
	MaxCursorValueBytes = 1024

	cursorHeadBytes = 1 + 8 + 8
	cursorMaxBytes  = cursorHeadBytes + 4*binary.MaxVarintLen64 + crc32.Size
)

// Position is the row after which the next page starts.
type Position struct {
	// Offset is the row's place among the live rows of its version.
	Offset uint64
	// Ranking says how Score was made, so that the next page is scored in the same way. It is 1 if an index answered,
	// and the depth of the fusion for a hybrid search. Pages of rows leave both zero.
	Ranking uint64
	Score   float64
}

// Scope identifies a question, so that a cursor continues only the one that issued it.
type Scope [8]byte

// NewScope hashes whatever decides which rows a field returns, and in what order: the table's name
// and branch, the field, its conditions and its order. The parts are hashed as JSON.
func NewScope(parts ...any) Scope {
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	for _, part := range parts {
		if encoder.Encode(part) != nil { // NaN and the infinities have no JSON form
			_, _ = fmt.Fprintln(hash, part)
		}
	}
	return Scope(hash.Sum(nil))
}

// Cursor is a decoded cursor. Open its Version, then Check the table.
type Cursor struct {
	Version int64
	Position
	// Values is empty if the cursor has none.
	Values      Tuple
	fingerprint [8]byte
}

// Cursor encodes a position in t. values are those of Pager.Carried, or empty.
func (s Scope) Cursor(t *lance.Table, p Position, values Tuple) string {
	return s.encode(Cursor{Version: t.Version(), Position: p, Values: values, fingerprint: shortFingerprint(t)})
}

func (s Scope) encode(c Cursor) string {
	raw := append(make([]byte, 0, cursorMaxBytes+len(c.Values)), cursorFormat)
	raw = append(raw, s[:]...)
	raw = append(raw, c.fingerprint[:]...)
	for _, n := range [...]uint64{uint64(c.Version), c.Offset, c.Ranking, math.Float64bits(c.Score)} {
		raw = binary.AppendUvarint(raw, n)
	}
	if c.Values != "" {
		raw[0], raw = valuesCursorFormat, append(raw, c.Values...)
	}
	raw = binary.LittleEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
	return base64.RawURLEncoding.EncodeToString(raw)
}

var errNotCursor = errcode.New(errcode.BadInput, "this is not a cursor; pass a cursor or endCursor exactly as it was returned")

// Parse decodes a cursor. One that is malformed, or that another scope issued, is BAD_INPUT.
func (s Scope) Parse(text string) (Cursor, error) {
	cursor, scope, ok := decodeCursor(text)
	if !ok {
		return Cursor{}, errNotCursor
	}
	if scope != s {
		return Cursor{}, errcode.New(errcode.BadInput,
			"this cursor belongs to another table, field, condition or order; repeat the arguments of the query that returned it, or start again without it")
	}
	return cursor, nil
}

func decodeCursor(text string) (Cursor, Scope, bool) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(text)
	end := len(raw) - crc32.Size
	if err != nil || end < cursorHeadBytes || raw[0] != cursorFormat && raw[0] != valuesCursorFormat ||
		crc32.ChecksumIEEE(raw[:end]) != binary.LittleEndian.Uint32(raw[end:]) {
		return Cursor{}, Scope{}, false
	}
	var numbers [4]uint64
	rest := raw[cursorHeadBytes:end]
	for i := range numbers {
		n, width := binary.Uvarint(rest)
		if width <= 0 {
			return Cursor{}, Scope{}, false
		}
		numbers[i], rest = n, rest[width:]
	}
	cursor := Cursor{
		Version:     int64(numbers[0]),
		Position:    Position{Offset: numbers[1], Ranking: numbers[2], Score: math.Float64frombits(numbers[3])},
		Values:      Tuple(rest),
		fingerprint: [8]byte(raw[9:]),
	}
	ok := (len(rest) == 0) == (raw[0] == cursorFormat) && cursor.Version > 0 && max(cursor.Offset, cursor.Ranking) < math.MaxInt64
	return cursor, Scope(raw[1:]), ok
}

// Check reports whether t is the very version that issued the cursor.
func (c Cursor) Check(t *lance.Table) error {
	if t.Version() != c.Version {
		return errcode.New(errcode.BadInput,
			"this cursor reads version %d, but the query asks for version %d; drop one of the two", c.Version, t.Version())
	}
	if shortFingerprint(t) != c.fingerprint {
		return errcode.New(errcode.Gone, "the table was replaced after this cursor was issued; start again without it")
	}
	return nil
}

func shortFingerprint(t *lance.Table) [8]byte {
	fingerprint := t.Fingerprint()
	return [8]byte(fingerprint[:])
}
