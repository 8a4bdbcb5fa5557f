package picture

import (
	"image/color"
)

// This file tells from a header how much the decoders and scalers allocate. A test checks it against them.

const (
	// codecBytes covers a decoder's and an encoder's tables and buffers.
	codecBytes = 256 << 10
	// deflateBytes is the state of the PNG encoder's compressor.
	deflateBytes = 1 << 20
)

func (s Size) pixels() int64 { return int64(s.Width) * int64(s.Height) }

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// renderBytes is the memory that render takes. The decoder has accepted the header, and found its colour model.
func renderBytes(s *source, h header, model color.Model, side int) int64 {
	return codecBytes + decodeBytes(s, h, model) + scaleBytes(h, side)
}

func decodeBytes(s *source, h header, model color.Model) int64 {
	pixels, depth := h.stored.pixels(), pixelBytes(model)
	rows := 2 * depth * int64(h.stored.Width)
	switch h.format {
	case formatJPEG:
		return jpegBytes(s, h, model)
	case formatPNG:
		if (model == color.GrayModel || model == color.Gray16Model) && !isOpaquePNG(s) {
			depth *= 4
		}
		const interlaceAt = 28 // the last byte of IHDR
		if s.head[interlaceAt] != 0 {
			return 2*depth*pixels + 4*rows // Each pass is decoded to a picture of its own.
		}
		return depth*pixels + rows
	case formatGIF:
		return 2 * pixels // An interlaced frame is copied.
	case formatTIFF:
		return depth*pixels + tiffBufferBytes(h, depth)
	case formatWebP:
		return webpBytes(s, h)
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

// jpegBytes reads the frame's header, which is `FF marker length:2 precision:1 height:2 width:2 count:u8` and then
// `id:1 horizontal:u4 vertical:u4 table:1` for each component. A component has that many 8×8 blocks in each unit.
func jpegBytes(s *source, h header, model color.Model) int64 {
	const progressive = 0xC2
	frame := s.bytes(h.jpegFrame, 10)
	blocks, unit := 0, Size{1, 1}
	for c := s.bytes(h.jpegFrame+10, 3*int64(frame[9])); len(c) > 0; c = c[3:] {
		across, down := int(c[1]>>4), int(c[1]&15)
		blocks, unit = blocks+across*down, Size{max(unit.Width, across), max(unit.Height, down)}
	}
	padded := Size{roundUp(h.stored.Width, 8*unit.Width), roundUp(h.stored.Height, 8*unit.Height)}
	samples := padded.pixels() / unit.pixels() * int64(blocks)
	bytes := samples
	if frame[1] == progressive {
		bytes += 4 * samples // Every coefficient is kept, as an int32, until the last scan.
	}
	if model == color.CMYKModel || model == color.RGBAModel {
		bytes += 4 * h.stored.pixels() // The planes are interleaved into a copy.
	}
	return bytes
}

// isOpaquePNG reports whether the pixels are known to start before any tRNS chunk.
func isOpaquePNG(s *source) bool {
	for at := int64(8); ; {
		chunk := s.bytes(at, 8)
		if chunk == nil || string(chunk[4:]) == "tRNS" {
			return false
		}
		if string(chunk[4:]) == "IDAT" {
			return true
		}
		at += 12 + int64(big.Uint32(chunk))
	}
}

// tiffBufferBytes is for the decoder's list of strips or tiles, and the buffer that it grows to hold one of them.
func tiffBufferBytes(h header, depth int64) int64 {
	const growth, bytesPerBlock = 4, 32
	block := h.tiffTile
	if block.Width == 0 || block.Height == 0 {
		block = h.stored
		if h.tiffStripRows > 0 {
			block.Height = min(block.Height, h.tiffStripRows)
		}
	}
	// The decoder refuses a tile that is both larger than this and larger than the picture.
	const largeTile = 1024
	block = Size{min(block.Width, h.stored.Width+largeTile), min(block.Height, h.stored.Height+largeTile)}
	if h.tiffSamples == 3 {
		depth = depth * 3 / 4
	}
	return growth*depth*block.pixels() + bytesPerBlock*(h.stored.pixels()/block.pixels()+1)
}

func webpBytes(s *source, h header) int64 {
	pixels := Size{roundUp(h.stored.Width, 16), roundUp(h.stored.Height, 16)}.pixels()
	// Beside its pixels, a lossless picture has their packed indices, and three transforms of a sixteenth each.
	lossless := 7 * pixels
	// The lossy decoder copies its input, and has three planes, of which two are a quarter of the size.
	lossy := s.total + pixels*3/2 + pixels/32
	var bytes int64
	has := func(kind string) bool {
		_, length := findWebPChunk(s, kind)
		return length > 0
	}
	if start, length := findWebPChunk(s, "ANMF"); length > 0 {
		bytes = min(length, s.total) // stillOfFrame copies it.
		has = func(kind string) bool { return string(s.bytes(start+16, 4)) == kind }
	}
	switch {
	case has("VP8L"):
		return bytes + lossless
	case has("ALPH"):
		return bytes + lossy + lossless + pixels // The alpha plane is stored as a lossless picture.
	}
	return bytes + lossy
}

// scaleBytes follows scale, orientation.turn and the encoder.
func scaleBytes(h header, side int) int64 {
	target := fit(h.stored, side)
	between := boxSize(h.stored, target)
	bytes := 4*between.pixels() + 4*int64(h.stored.Width) + 40*int64(between.Width)
	if between != target {
		// Catmull-Rom scales the rows first, to four float64 for each pixel, by weights for each row and column.
		bytes += 32*Size{target.Width, between.Height}.pixels() + 4*target.pixels() + 128*int64(between.Width+between.Height)
	}
	if h.orientation > 1 {
		bytes += 4 * target.pixels()
	}
	// The encoder's buffer doubles as it grows, and is then copied.
	if h.format == formatJPEG {
		return bytes + 4*target.pixels()
	}
	return bytes + deflateBytes + 12*target.pixels()
}
