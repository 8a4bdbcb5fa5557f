package cell

import (
	"slices"

	"github.com/segmentio/asm/base64"
)

// AppendBase64 appends data as standard base64. Inline media is most of the bytes of a response,
// so it uses vector instructions where the processor has them, which encoding/base64 does not.
func AppendBase64(dst, data []byte) []byte {
	start, length := len(dst), base64.StdEncoding.EncodedLen(len(data))
	dst = slices.Grow(dst, length)[:start+length]
	base64.StdEncoding.Encode(dst[start:], data)
	return dst
}
