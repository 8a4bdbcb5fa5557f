// Package picture measures JPEG, PNG, GIF, WebP, BMP and TIFF images from their headers, and scales them to thumbnails.
package picture

import (
	"bytes"
	"errors"
	"io"
	"math"
)

var (
	// ErrNotPicture means that the value is in none of the six formats, or that its header is damaged.
	ErrNotPicture = errors.New("not a JPEG, PNG, GIF, WebP, BMP or TIFF image")
	// ErrNeedMore means that the answer lies beyond the head, and that there was no reader for the rest.
	ErrNeedMore = errors.New("the image's header goes on beyond the bytes given")
)

// Size is a picture's extent in pixels.
type Size struct{ Width, Height int }

// Measure gives a picture's size as displayed, after its EXIF orientation. head is the start of a value that is
// total bytes long. Most headers fit in a few KiB, but a JPEG's can follow a large colour profile, and a TIFF's or a
// WebP's EXIF can be at the end. Those parts come from rest, which reads the whole value, in a few small reads.
// If rest is nil the error is then ErrNeedMore. Any error but that and ErrNotPicture is rest's own.
func Measure(head []byte, total int64, rest io.ReaderAt) (Size, error) {
	h, err := readHeader(&source{head: head, total: total, rest: rest})
	if err != nil {
		return Size{}, err
	}
	return h.orientation.apply(h.stored), nil
}

// CanThumbnail reports whether a Thumbnailer decodes content of this type.
func CanThumbnail(mimeType string) bool {
	switch mimeType {
	case "image/jpeg", "image/png", "image/apng", "image/vnd.mozilla.apng", "image/gif", "image/webp", "image/bmp", "image/tiff":
		return true
	}
	return false
}

type format string

const (
	formatJPEG format = "JPEG"
	formatPNG  format = "PNG"
	formatGIF  format = "GIF"
	formatWebP format = "WebP"
	formatBMP  format = "BMP"
	formatTIFF format = "TIFF"
)

// header is what a file says of itself before its pixels.
type header struct {
	format      format
	stored      Size
	orientation orientation

	// The rest decides how much memory the decoder takes.
	jpegFrame                  int64 // where the frame's header is
	tiffTile                   Size
	tiffStripRows, tiffSamples int
}

func readHeader(s *source) (header, error) {
	var h header
	switch magic := s.bytes(0, 12); {
	case bytes.HasPrefix(magic, []byte("\xff\xd8\xff")):
		h = jpegHeader(s)
	case bytes.HasPrefix(magic, []byte("\x89PNG\r\n\x1a\n")):
		h = pngHeader(s)
	case bytes.HasPrefix(magic, []byte("GIF87a")), bytes.HasPrefix(magic, []byte("GIF89a")):
		h = header{format: formatGIF, stored: Size{int(little.Uint16(magic[6:])), int(little.Uint16(magic[8:]))}}
	case bytes.HasPrefix(magic, []byte("RIFF")) && string(magic[8:]) == "WEBP":
		h = webpHeader(s)
	case bytes.HasPrefix(magic, []byte("BM")):
		h = bmpHeader(s)
	case bytes.HasPrefix(magic, []byte("II*\x00")), bytes.HasPrefix(magic, []byte("MM\x00*")):
		h = tiffHeader(s, 0, s.total)
	}
	if s.err != nil {
		return header{}, s.err
	}
	if min(h.stored.Width, h.stored.Height) <= 0 || max(h.stored.Width, h.stored.Height) > math.MaxInt32 {
		return header{}, ErrNotPicture
	}
	return h, nil
}

const (
	// windowBytes is the least that a read beyond the head asks for.
	windowBytes = 4 << 10
	// maxWindows bounds those reads. A JPEG's metadata comes in segments of 64 KiB, so this passes over 16 MiB of it.
	maxWindows = 256
)

// source serves a value's bytes from its head where it can. Its first error sticks, so parsers need not check each read.
type source struct {
	head  []byte
	total int64
	rest  io.ReaderAt

	window   []byte
	windowAt int64
	windows  int
	err      error
}

// bytes returns the n bytes at offset, or nil if the value ends before they do or a read has failed.
func (s *source) bytes(offset, n int64) []byte {
	end := offset + n
	switch {
	case s.err != nil, end > s.total:
		return nil
	case end <= int64(len(s.head)):
		return s.head[offset:end]
	case offset >= s.windowAt && end <= s.windowAt+int64(len(s.window)):
		return s.window[offset-s.windowAt : end-s.windowAt]
	case s.rest == nil:
		s.err = ErrNeedMore
		return nil
	case s.windows == maxWindows:
		s.err = ErrNotPicture
		return nil
	}
	s.windows++
	s.window, s.windowAt = make([]byte, min(max(n, windowBytes), s.total-offset)), offset
	if read, err := s.rest.ReadAt(s.window, offset); read < len(s.window) {
		s.err = err
		return nil
	}
	return s.window[:n]
}
