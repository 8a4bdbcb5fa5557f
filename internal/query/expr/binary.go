package expr

import (
	"encoding/base64"
	"encoding/hex"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

var (
	binaryType   = columnar.Type{Kind: columnar.Binary}
	binaryResult = always(arrow.BinaryTypes.Binary)
)

func isBytes(a *node) bool { return a.Kind == columnar.Binary && !a.UUID }

// appendUUIDBytes reads 32 hexadecimal digits in any case, with or without the usual hyphens.
func appendUUIDBytes(dst []byte, text string) ([]byte, bool) {
	if len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' {
		text = strings.ReplaceAll(text, "-", "")
	}
	if len(text) != 32 {
		return dst, false
	}
	dst, err := hex.AppendDecode(dst, bytesOf(text))
	return dst, err == nil
}

// uuidValue reads text that is compared with a, a UUID.
func uuidValue(text string, a *node) (*node, error) {
	id, ok := appendUUIDBytes(nil, text)
	if !ok {
		return nil, badInput("cannot compare %s with %s, which is not one", describe(a), excerpt(text)).suggest("%s", usage(a))
	}
	return constantNode(a.Type, constant{text: string(id)}), nil
}

const widthHint = "write bytes as in X'00ff', or in a filter as base64; to compare with hexadecimal text, write encode(column, 'hex')"

// checkWidth refuses a constant that no value of a can equal, since all have another length. It is most often bytes
// that were written as hexadecimal text. Text beside text, and X'…' beside binary, mean what they say at any length.
func checkWidth(a, c *node) error {
	if a.Width == 0 || len(c.constant.text) == a.Width || c.Kind == a.Kind && c.Width == 0 {
		return nil
	}
	return badInput("every value of %s has %d bytes, so none can equal one of %d", describe(a), a.Width, len(c.constant.text)).suggest(widthHint)
}

// checkPatternWidth is checkWidth for the pieces of a pattern.
func checkPatternWidth(a *node, pieces []string) error {
	if text := strings.Join(pieces, ""); len(pieces) == 1 || len(text) > a.Width {
		return checkWidth(a, textValue(text))
	}
	return nil
}

// inWidthOf is adapt and checkWidth for a value that is not a constant, and is compared with binary if it is text.
func inWidthOf(r Relation, a, other *node) *node {
	switch {
	case a.Kind != columnar.Text || other.Width == 0 || !other.UUID && !r.isEquality():
		return a
	case other.UUID:
		notUUID := badInput("%s has a value that is not a UUID", describe(a)).suggest("to compare both as text, write CAST(column AS string)")
		return map1(other.Type, a, func(f *frame, x string) (string, bool) {
			id, ok := appendUUIDBytes(f.bytes, x)
			return f.keep(id), f.require(ok, notUUID)
		})
	default:
		otherwise := badInput("every value of %s has %d bytes, but one of %s does not", describe(other), other.Width, describe(a)).suggest(widthHint)
		return castString(a, target{Type: other.Type, otherwise: otherwise})
	}
}

// textEncoding writes bytes as text, and reads them back.
type textEncoding struct {
	encode func(dst, data []byte) []byte
	decode func(dst, text []byte) ([]byte, error)
}

var textEncodings = map[string]textEncoding{
	"hex":       {hex.AppendEncode, hex.AppendDecode},
	"base64":    {base64.RawStdEncoding.AppendEncode, decodeBase64},
	"base64pad": {base64.StdEncoding.AppendEncode, decodeBase64},
}

// decodeBase64 takes text with or without padding.
func decodeBase64(dst, text []byte) ([]byte, error) {
	return base64.RawStdEncoding.AppendDecode(dst, bytesOf(strings.TrimRight(columnar.View(text), "=")))
}

func encodingNamed(name string) (textEncoding, error) {
	encoding, known := textEncodings[name]
	if !known {
		return encoding, badInput("%s is not an encoding", excerpt(name)).suggest("use hex, base64 or base64pad")
	}
	return encoding, nil
}

func encode(args []*node) (*node, error) {
	encoding, err := encodingNamed(args[1].constant.text)
	if err != nil {
		return nil, err
	}
	return mapRows(textType, args[:1], func(r *row) (string, bool) {
		data := r.text(0)
		if !r.hasRoom(2 * len(data)) {
			return "", false
		}
		return r.keep(encoding.encode(r.bytes, bytesOf(data))), true
	}), nil
}

func decodedResult(args []*node) arrow.DataType {
	if isLarge(args[0]) {
		return arrow.BinaryTypes.LargeBinary
	}
	return nil
}

func decode(args []*node) (*node, error) {
	encoding, err := encodingNamed(args[1].constant.text)
	if err != nil {
		return nil, err
	}
	malformed := badInput("decode met text that is not %s", args[1].constant.text).suggest("guard it with regexp_like")
	return mapRows(binaryType, args[:1], func(r *row) (string, bool) {
		text := r.text(0)
		if !r.hasRoom(len(text)) {
			return "", false
		}
		data, err := encoding.decode(r.bytes, bytesOf(text))
		return r.keep(data), r.require(err == nil, malformed)
	}), nil
}
