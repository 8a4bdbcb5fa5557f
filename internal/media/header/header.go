// Package header reads what pictures, video and sound say of themselves, in a few small reads and with no decoding.
// Every size in a file is untrusted. What a parser cannot make out, it leaves zero.
//
// The parsers pass over all but a few fields, so that reads and memory are bounded whatever a file holds. A library that
// decodes a whole `moov` would read its tables of samples, which run to megabytes.
package header

import (
	"bytes"
	"math"
)

// Size is an extent in pixels.
type Size struct{ Width, Height int }

// Pixels is the area.
func (s Size) Pixels() int64 { return int64(s.Width) * int64(s.Height) }

// Format names a file format as messages do.
type Format string

// The formats that Read knows.
const (
	JPEG     Format = "JPEG"
	PNG      Format = "PNG"
	GIF      Format = "GIF"
	WebP     Format = "WebP"
	BMP      Format = "BMP"
	TIFF     Format = "TIFF"
	HEIF     Format = "HEIF" // AVIF too
	JPEGXL   Format = "JPEG XL"
	MP4      Format = "MP4"      // QuickTime too
	Matroska Format = "Matroska" // WebM too
	AVI      Format = "AVI"
	Ogg      Format = "Ogg"
	WAV      Format = "WAV"
	AIFF     Format = "AIFF"
	FLAC     Format = "FLAC"
	MP3      Format = "MP3"
)

// Kind is what a file holds.
type Kind uint8

// A file with both video and sound is Video.
const (
	Unknown Kind = iota
	Picture
	Video
	Audio
)

// Header is what a file says of itself.
type Header struct {
	Format Format
	Kind   Kind
	// Stored is the size before Orientation. A video's width is corrected for pixels that are not square.
	Stored      Size
	Orientation Orientation

	duration func() float64
}

// Displayed is the size that a viewer shows.
func (h Header) Displayed() Size { return h.Orientation.Apply(h.Stored) }

// Duration is in seconds, or 0 if the file does not say. It may read further, so check the Source's Err after it.
func (h Header) Duration() float64 {
	const tenYears = 10 * 365 * 24 * 3600
	if h.duration != nil {
		if seconds := h.duration(); seconds > 0 && seconds < tenYears { // NaN fails too.
			return math.Round(seconds*1e6) / 1e6
		}
	}
	return 0
}

// lasting is the duration of a file that states it as a count of ticks.
func lasting(ticks, perSecond int64) func() float64 {
	return func() float64 { return float64(ticks) / float64(perSecond) }
}

// Read gives the zero Header for other content. Check s.Err after it.
func Read(s *Source) Header {
	magic := s.Bytes(0, 12)
	if magic == nil {
		magic = s.Bytes(0, 8) // A JPEG XL picture can be this small.
	}
	if magic == nil {
		return Header{}
	}
	var h Header
	if parse := pictureParser(magic); parse != nil {
		s.readLimit = maxPictureReads
		if h = parse(s); s.exhausted {
			h.Stored = Size{} // Its orientation may lie in what was not read.
		}
		h.Kind = Picture
	} else {
		h = containerParser(magic)(s)
	}
	if min(h.Stored.Width, h.Stored.Height) <= 0 || max(h.Stored.Width, h.Stored.Height) > math.MaxInt32 {
		if h.Stored = (Size{}); h.Kind == Picture {
			return Header{}
		}
	}
	return h
}

func startsWith(data []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if bytes.HasPrefix(data, []byte(prefix)) {
			return true
		}
	}
	return false
}

func pictureParser(magic []byte) func(*Source) Header {
	switch {
	case startsWith(magic, "\xff\xd8\xff"):
		return jpegHeader
	case startsWith(magic, "\x89PNG\r\n\x1a\n"):
		return pngHeader
	case startsWith(magic, "GIF87a", "GIF89a"):
		return gifHeader
	case startsWith(magic, "RIFF") && startsWith(magic[8:], "WEBP"):
		return webpHeader
	case startsWith(magic, "BM"):
		return bmpHeader
	case startsWith(magic, "II*\x00", "MM\x00*", "II+\x00", "MM\x00+"):
		return tiffHeader
	case startsWith(magic, jxlSignature, "\x00\x00\x00\x0cJXL \r\n\x87\n"):
		return jxlHeader
	}
	return nil
}

func containerParser(magic []byte) func(*Source) Header {
	switch {
	case startsWith(magic[4:], "ftyp", "moov", "mdat", "wide", "free", "skip"):
		return isoHeader
	case startsWith(magic, "\x1a\x45\xdf\xa3"):
		return matroskaHeader
	case startsWith(magic, "RIFF", "RF64", "BW64") && startsWith(magic[8:], "WAVE"):
		return wavHeader
	case startsWith(magic, "RIFF") && startsWith(magic[8:], "AVI "):
		return aviHeader
	case startsWith(magic, "FORM") && startsWith(magic[8:], "AIFF", "AIFC"):
		return aiffHeader
	case startsWith(magic, "OggS"):
		return oggHeader
	}
	return taggedHeader
}

// withPixelAspect widens or narrows a frame whose pixels are across/down times as wide as they are high.
func withPixelAspect(coded Size, across, down int64) Size {
	if across <= 0 || down <= 0 {
		return coded
	}
	width := float64(coded.Width) * float64(across) / float64(down)
	if math.Abs(width-float64(coded.Width)) < 1 || width > math.MaxInt32 {
		return coded
	}
	return Size{int(math.Round(width)), coded.Height}
}
