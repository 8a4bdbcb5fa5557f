package picture

import (
	"bytes"
	"context"
	"errors"
	"image"

	"golang.org/x/image/webp"
)

// A WebP file is `"RIFF" length:u32le "WEBP"` and then chunks, each `type:4 length:u32le body`, padded to an even length.
//
//	VP8   tag:3 start:3 width:u16le height:u16le       the top two bits of each size are a scale
//	VP8L  2F, then 14 bits each of width-1, height-1
//	VP8X  flags:u8 reserved:3 width-1:u24le height-1:u24le
//	ANMF  x/2:u24le y/2:u24le width-1:u24le height-1:u24le duration:3 flags:1, then the frame's chunks
const (
	webpFirstChunk = 12
	webpAnimated   = 1 << 1
	webpHasEXIF    = 1 << 3
	webpHasAlpha   = 1 << 4
)

func uint24(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }

func webpHeader(s *source) header {
	h := header{format: formatWebP}
	kind := string(s.bytes(webpFirstChunk, 4))
	if body := s.bytes(webpFirstChunk+8, 5); kind == "VP8L" && body != nil {
		bits := little.Uint32(body[1:])
		h.stored = Size{int(bits&0x3FFF) + 1, int(bits>>14&0x3FFF) + 1}
		return h
	}
	switch body := s.bytes(webpFirstChunk+8, 10); {
	case body == nil:
	case kind == "VP8 ":
		h.stored = Size{int(little.Uint16(body[6:]) & 0x3FFF), int(little.Uint16(body[8:]) & 0x3FFF)}
	case kind == "VP8X":
		h.stored = Size{uint24(body[4:]) + 1, uint24(body[7:]) + 1}
		// An animation's EXIF follows all its frames, a read apiece, and players ignore it.
		if body[0]&(webpHasEXIF|webpAnimated) == webpHasEXIF {
			if start, length := findWebPChunk(s, "EXIF"); length > 0 {
				h.orientation = exifOrientation(s, start, length)
			}
		}
	}
	return h
}

// findWebPChunk locates the body of the first chunk of a kind. Its length is 0 if there is none.
func findWebPChunk(s *source, kind string) (start, length int64) {
	for at := int64(webpFirstChunk); ; at += 8 + length + length&1 {
		chunk := s.bytes(at, 8)
		if chunk == nil {
			return 0, 0
		}
		if length = int64(little.Uint32(chunk[4:])); string(chunk[:4]) == kind {
			return at + 8, length
		}
	}
}

// decodeWebP decodes a still, or the first frame of an animation, placed where it belongs on the canvas.
func decodeWebP(ctx context.Context, data []byte, canvas Size) (image.Image, image.Point, error) {
	var origin image.Point
	s := &source{head: data, total: int64(len(data))}
	if start, length := findWebPChunk(s, "ANMF"); length > 0 {
		frame := s.bytes(start, length)
		if len(frame) < 24 || uint24(frame[6:]) >= canvas.Width || uint24(frame[9:]) >= canvas.Height {
			return nil, origin, errors.New("its first frame is cut short or larger than the canvas")
		}
		origin = image.Pt(2*uint24(frame), 2*uint24(frame[3:]))
		data = stillOfFrame(frame)
	}
	decoded, err := webp.Decode(contextReader{ctx, bytes.NewReader(data)})
	switch lossy := decoded.(type) {
	case *image.YCbCr:
		expandStudioRange(lossy)
	case *image.NYCbCrA:
		expandStudioRange(&lossy.YCbCr)
	}
	return decoded, origin, err
}

// stillOfFrame wraps an ANMF body as a file of its own, because the decoder knows no animation.
func stillOfFrame(frame []byte) []byte {
	extent, chunks := frame[6:12], frame[16:]
	var flags byte
	if string(chunks[:4]) == "ALPH" {
		flags = webpHasAlpha
	}
	const beforeChunks = len("WEBP") + 8 + 10
	still := little.AppendUint32([]byte("RIFF"), uint32(beforeChunks+len(chunks)))
	still = append(still, "WEBPVP8X\x0a\x00\x00\x00"...)
	still = append(still, flags, 0, 0, 0)
	return append(append(still, extent...), chunks...)
}

// expandStudioRange converts VP8's samples (luma 16 to 235, chroma 16 to 240) to the full range that
// image.YCbCr assumes. Without it, black comes out grey.
func expandStudioRange(m *image.YCbCr) {
	var luma, chroma [256]uint8
	for i := range 256 {
		luma[i] = uint8(min(max(float64(i-16)*255/219+0.5, 0), 255))
		chroma[i] = uint8(min(max(float64(i-128)*255/224+128.5, 0), 255))
	}
	for i, v := range m.Y {
		m.Y[i] = luma[v]
	}
	for i := range m.Cb {
		m.Cb[i], m.Cr[i] = chroma[m.Cb[i]], chroma[m.Cr[i]]
	}
}
