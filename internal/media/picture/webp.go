package picture

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"image"

	"golang.org/x/image/webp"

	"github.com/lanceql/lanceql/internal/media/header"
)

func uint24(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }

// decodeWebP decodes a still, or the first frame of an animation, placed where it belongs on the canvas. A frame is
// an ANMF chunk: `x/2:u24le y/2:u24le width-1:u24le height-1:u24le duration:3 flags:1`, and then its own chunks.
func decodeWebP(ctx context.Context, data []byte, canvas Size) (image.Image, image.Point, error) {
	var origin image.Point
	s := header.NewSource(data, int64(len(data)), nil)
	if start, length := header.FindRIFFChunk(s, "ANMF"); length > 0 {
		frame := s.Bytes(start, length)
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
	const hasAlpha = 1 << 4
	var flags byte
	if string(chunks[:4]) == "ALPH" {
		flags = hasAlpha
	}
	const beforeChunks = len("WEBP") + 8 + 10
	still := binary.LittleEndian.AppendUint32([]byte("RIFF"), uint32(beforeChunks+len(chunks)))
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
