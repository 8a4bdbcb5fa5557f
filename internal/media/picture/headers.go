package picture

import "encoding/binary"

// Each parser here gives a zero size for a header that it cannot make out.

var (
	big    = binary.BigEndian
	little = binary.LittleEndian
)

const exifPrefix = "Exif\x00\x00"

// jpegHeader walks the segments, each `FF marker length:u16be body`, where length counts itself.
// A frame's body is `precision:u8 height:u16be width:u16be`. EXIF is in an APP1 before it.
func jpegHeader(s *source) header {
	const (
		fill, app1, startOfScan       = 0xFF, 0xE1, 0xDA
		firstFrame, lastFrame         = 0xC0, 0xCF
		huffman, reserved, arithmetic = 0xC4, 0xC8, 0xCC // tables, numbered among the frames
		firstRestart, startOfImage    = 0xD0, 0xD8
	)
	h := header{format: formatJPEG}
	for at := int64(2); ; {
		segment := s.bytes(at, 10)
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
			h.stored, h.jpegFrame = Size{int(big.Uint16(segment[7:])), int(big.Uint16(segment[5:]))}, at
			return h
		case marker == app1 && h.orientation == 0 && string(segment[4:]) == exifPrefix:
			h.orientation = exifOrientation(s, at+4, length-2)
		}
		at += 2 + length
	}
}

// pngHeader walks the chunks, each `length:u32be type:4 body crc:4`, up to the pixels.
// IHDR starts `width:u32be height:u32be`.
func pngHeader(s *source) header {
	first := s.bytes(8, 16)
	if first == nil || string(first[4:8]) != "IHDR" {
		return header{}
	}
	h := header{format: formatPNG, stored: Size{int(big.Uint32(first[8:])), int(big.Uint32(first[12:]))}}
	for at := int64(8); ; {
		chunk := s.bytes(at, 8)
		if chunk == nil || string(chunk[4:]) == "IDAT" {
			return h
		}
		length := int64(big.Uint32(chunk))
		if string(chunk[4:]) == "eXIf" {
			h.orientation = exifOrientation(s, at+8, length)
			return h
		}
		at += 12 + length
	}
}

// bmpHeader reads the header that follows 14 bytes of file header: `length:u32le width height`.
// The sizes are u16le in the oldest kind, and i32le since, where a negative height means that the top row comes first.
func bmpHeader(s *source) header {
	info := s.bytes(14, 12)
	if info == nil {
		return header{}
	}
	switch little.Uint32(info) {
	case 12:
		return header{format: formatBMP, stored: Size{int(little.Uint16(info[4:])), int(little.Uint16(info[6:]))}}
	case 40, 52, 56, 64, 108, 124:
		width, height := int(int32(little.Uint32(info[4:]))), int(int32(little.Uint32(info[8:])))
		return header{format: formatBMP, stored: Size{width, max(height, -height)}}
	}
	return header{}
}

// exifOrientation reads an EXIF block, which is a TIFF header that some writers prefix.
func exifOrientation(s *source, start, length int64) orientation {
	end := start + length
	if string(s.bytes(start, int64(len(exifPrefix)))) == exifPrefix {
		start += int64(len(exifPrefix))
	}
	return tiffHeader(s, start, end).orientation
}

// tiffHeader reads the first directory of the TIFF structure in [start, end). That opens
// `"II"|"MM" 42:u16 directory:u32`; a directory is `count:u16` and entries of `tag:u16 type:u16 count:u32 value:4`.
func tiffHeader(s *source, start, end int64) header {
	const (
		tagWidth, tagHeight, tagOrientation = 256, 257, 274
		tagSamples, tagStripRows            = 277, 278
		tagTileWidth, tagTileHeight         = 322, 323
		typeShort, typeLong                 = 3, 4
		entryBytes                          = 12
	)
	h := header{format: formatTIFF}
	opening := s.bytes(start, 8)
	if opening == nil {
		return h
	}
	var order binary.ByteOrder = little
	if opening[0] == 'M' {
		order = big
	}
	at := start + int64(order.Uint32(opening[4:]))
	if order.Uint16(opening[2:]) != 42 || at+2 > end {
		return h
	}
	count := s.bytes(at, 2)
	if count == nil {
		return h
	}
	entries := s.bytes(at+2, min(int64(order.Uint16(count)), (end-at-2)/entryBytes)*entryBytes)
	for ; len(entries) > 0; entries = entries[entryBytes:] {
		var value int
		switch order.Uint16(entries[2:]) {
		case typeShort:
			value = int(order.Uint16(entries[8:]))
		case typeLong:
			value = int(order.Uint32(entries[8:]))
		}
		switch order.Uint16(entries) {
		case tagWidth:
			h.stored.Width = value
		case tagHeight:
			h.stored.Height = value
		case tagOrientation:
			h.orientation = orientation(value)
		case tagSamples:
			h.tiffSamples = value
		case tagStripRows:
			h.tiffStripRows = value
		case tagTileWidth:
			h.tiffTile.Width = value
		case tagTileHeight:
			h.tiffTile.Height = value
		}
	}
	return h
}
