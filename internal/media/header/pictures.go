package header

const exifPrefix = "Exif\x00\x00"

// jpegHeader walks the segments, each `FF marker length:u16be body`, where length counts itself.
// A frame's body is `precision:u8 height:u16be width:u16be`. EXIF is in an APP1 before it.
func jpegHeader(s *Source) Header {
	const (
		fill, app1, startOfScan       = 0xFF, 0xE1, 0xDA
		firstFrame, lastFrame         = 0xC0, 0xCF
		huffman, reserved, arithmetic = 0xC4, 0xC8, 0xCC // tables, numbered among the frames
		firstRestart, startOfImage    = 0xD0, 0xD8
	)
	h := Header{Format: JPEG}
	for at := int64(2); ; {
		segment := s.Bytes(at, 10)
		if segment == nil {
			return h
		}
		marker, length := segment[1], int64(big.Uint16(segment[2:]))
		switch {
		case segment[0] != 0xFF, marker == fill, marker == 0:
			// Decoders pass over stray bytes between segments.
			at++
			continue
		case marker >= firstRestart && marker <= startOfImage:
			length = 0
		case marker == startOfScan:
			return h
		case marker >= firstFrame && marker <= lastFrame && marker != huffman && marker != reserved && marker != arithmetic:
			h.Stored = Size{int(big.Uint16(segment[7:])), int(big.Uint16(segment[5:]))}
			return h
		case marker == app1 && h.Orientation == Orientation{} && string(segment[4:]) == exifPrefix:
			h.Orientation = exifOrientation(s, at+4, length-2)
		}
		at += 2 + length
	}
}

// pngHeader reads IHDR, which starts `width:u32be height:u32be`.
func pngHeader(s *Source) Header {
	first := s.Bytes(8, 16)
	if first == nil || string(first[4:8]) != "IHDR" {
		return Header{}
	}
	h := Header{Format: PNG, Stored: Size{int(big.Uint32(first[8:])), int(big.Uint32(first[12:]))}}
	if start, length := FindPNGChunk(s, "eXIf"); length > 0 {
		h.Orientation = exifOrientation(s, start, length)
	}
	return h
}

// FindPNGChunk locates the body of a chunk that comes before the pixels. Its length is 0 if there is none.
// A chunk is `length:u32be type:4 body crc:4`.
func FindPNGChunk(s *Source, kind string) (start, length int64) {
	for at := int64(8); ; at += 12 + length {
		chunk := s.Bytes(at, 8)
		if chunk == nil || string(chunk[4:]) == "IDAT" {
			return 0, 0
		}
		if length = int64(big.Uint32(chunk)); string(chunk[4:]) == kind {
			return at + 8, length
		}
	}
}

func gifHeader(s *Source) Header {
	screen := s.fields(6, 4)
	return Header{Format: GIF, Stored: Size{int(screen.little(2)), int(screen.little(2))}}
}

// bmpHeader reads the header that follows 14 bytes of file header: `length:u32le width height`.
// The sizes are u16le in the oldest kind, and i32le since, where a negative height means that the top row comes first.
func bmpHeader(s *Source) Header {
	info := s.Bytes(14, 12)
	if info == nil {
		return Header{}
	}
	switch little.Uint32(info) {
	case 12:
		return Header{Format: BMP, Stored: Size{int(little.Uint16(info[4:])), int(little.Uint16(info[6:]))}}
	case 40, 52, 56, 64, 108, 124:
		width, height := int(int32(little.Uint32(info[4:]))), int(int32(little.Uint32(info[8:])))
		return Header{Format: BMP, Stored: Size{width, max(height, -height)}}
	}
	return Header{}
}

// exifOrientation reads an EXIF block, which is a TIFF structure that some writers prefix.
func exifOrientation(s *Source, start, length int64) Orientation {
	end := start + length
	if s.has(start, exifPrefix) {
		start += int64(len(exifPrefix))
	}
	return exifOrientations[readDirectory(s, start, end).Value(tagOrientation, 1)]
}

// webpHeader reads the first chunk after `"RIFF" length:u32le "WEBP"`.
//
//	VP8   tag:3 start:3 width:u16le height:u16le       the top two bits of each size are a scale
//	VP8L  2F, then 14 bits each of width-1, height-1
//	VP8X  flags:u8 reserved:3 width-1:u24le height-1:u24le
func webpHeader(s *Source) Header {
	const animated, hasEXIF = 1 << 1, 1 << 3
	h := Header{Format: WebP}
	chunk := s.fields(riffFirstChunk, 18)
	switch kind := string(chunk.take(4)); kind {
	case "VP8L":
		bits := int(chunk.skip(5).little(4))
		h.Stored = Size{bits&0x3FFF + 1, bits>>14&0x3FFF + 1}
	case "VP8 ":
		h.Stored = Size{int(chunk.skip(10).little(2) & 0x3FFF), int(chunk.little(2) & 0x3FFF)}
	case "VP8X":
		flags := chunk.skip(4).little(4)
		h.Stored = Size{int(chunk.little(3)) + 1, int(chunk.little(3)) + 1}
		// An animation's EXIF follows all its frames, a read apiece, and players ignore it.
		if flags&(hasEXIF|animated) == hasEXIF {
			if start, length := FindRIFFChunk(s, "EXIF"); length > 0 {
				h.Orientation = exifOrientation(s, start, length)
			}
		}
	}
	if chunk.short {
		return Header{}
	}
	return h
}

const jxlSignature = "\xff\x0a"

// jxlHeader reads the start of a JPEG XL codestream, which is bare or in a box. Its fields are packed from the low bit:
//
//	small:1 height ratio:3 [width, if ratio is 0] all_default:1 [extra_fields:1 [orientation-1:3]]
//
// A small size is n/8-1 in 5 bits. Any other is 2 bits that choose a length, and then n-1.
func jxlHeader(s *Source) Header {
	var start int64
	if !s.has(0, jxlSignature) {
		for b := range s.file().children() {
			if b.kind == "jxlc" || b.kind == "jxlp" {
				if start = b.start; b.kind == "jxlp" {
					start += 4 // the part's number
				}
				break
			}
		}
	}
	stream := s.upTo(start, 12)
	if !startsWith(stream, jxlSignature) {
		return Header{}
	}
	at := 8 * len(jxlSignature)
	bits := func(n int) (value int64) {
		for i := range n {
			if at/8 < len(stream) {
				value |= int64(stream[at/8]>>(at%8)&1) << i
			}
			at++
		}
		return value
	}
	small := bits(1) == 1
	side := func() int64 {
		if small {
			return 8 * (bits(5) + 1)
		}
		return bits([]int{9, 13, 18, 30}[bits(2)]) + 1
	}
	var width int64
	height := side()
	if ratio := bits(3); ratio == 0 {
		width = side()
	} else {
		width = height * []int64{1, 12, 4, 3, 16, 5, 2}[ratio-1] / []int64{1, 10, 3, 2, 9, 4, 1}[ratio-1]
	}
	h := Header{Format: JPEGXL, Stored: Size{int(width), int(height)}}
	if allDefault := bits(1) == 1; !allDefault && bits(1) == 1 {
		h.Orientation = exifOrientations[bits(3)+1]
	}
	if at > 8*len(stream) {
		return Header{}
	}
	return h
}
