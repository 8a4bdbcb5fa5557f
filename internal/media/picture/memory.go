package picture

import (
	"image/color"

	"github.com/lanceql/lanceql/internal/media/header"
)

// This file tells from a header how much the library's decoders allocate. A test checks it against them.

// codecBytes covers a decoder's tables and buffers.
const codecBytes = 256 << 10

// decodeBytes is for a picture whose header the decoder has accepted, and whose colour model it has found.
func decodeBytes(in *input, h header.Header, model color.Model) int64 {
	pixels, depth := h.Stored.Pixels(), pixelBytes(model)
	rows := 2 * depth * int64(h.Stored.Width)
	switch h.Format {
	case header.PNG:
		if _, transparency := header.FindPNGChunk(in.source(), "tRNS"); transparency > 0 && (model == color.GrayModel || model == color.Gray16Model) {
			depth *= 4
		}
		const interlaceAt = 28 // the last byte of IHDR
		if in.head[interlaceAt] != 0 {
			return 2*depth*pixels + 4*rows // Each pass is decoded to a picture of its own.
		}
		return depth*pixels + rows
	case header.GIF:
		return 2 * pixels // An interlaced frame is copied.
	case header.WebP:
		return webpBytes(in, h)
	default:
		return depth*pixels + rows
	}
}

func pixelBytes(model color.Model) int64 {
	if _, ok := model.(color.Palette); ok {
		return 1
	}
	switch model {
	case color.GrayModel:
		return 1
	case color.Gray16Model:
		return 2
	case color.RGBA64Model, color.NRGBA64Model:
		return 8
	}
	return 4
}

func webpBytes(in *input, h header.Header) int64 {
	s, pixels := in.source(), Size{Width: h.Stored.Width + 15, Height: h.Stored.Height + 15}.Pixels()
	// Beside its pixels, a lossless picture has their packed indices, and three transforms of a sixteenth each.
	lossless := 7 * pixels
	// The lossy decoder copies its input, and has three planes, of which two are a quarter of the size.
	lossy := in.size + pixels*3/2 + pixels/32
	var bytes int64
	has := func(kind string) bool {
		_, length := header.FindRIFFChunk(s, kind)
		return length > 0
	}
	if start, length := header.FindRIFFChunk(s, "ANMF"); length > 0 {
		bytes = min(length, in.size) // stillOfFrame copies it.
		has = func(kind string) bool { return string(s.Bytes(start+16, 4)) == kind }
	}
	switch {
	case has("VP8L"):
		return bytes + lossless
	case has("ALPH"):
		return bytes + lossy + lossless + pixels // The alpha plane is stored as a lossless picture.
	}
	return bytes + lossy
}
