package header

import (
	"iter"
	"math"
)

// riffFirstChunk follows `"RIFF" length:4 form:4`.
const riffFirstChunk = 12

// chunk is `type:4 length:u32 body`, padded to an even length. The length is little-endian but in AIFF.
type chunk struct {
	kind          string
	start, length int64
}

func (s *Source) chunks(at, end int64, number func(*fields, int) int64) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		for at <= end-8 {
			f := s.fields(at, 8)
			c := chunk{string(f.take(4)), at + 8, number(f, 4)}
			if f.short || !yield(c) {
				return
			}
			at = c.start + c.length + c.length&1
		}
	}
}

// FindRIFFChunk locates the body of the first chunk of a kind. Its length is 0 if there is none.
func FindRIFFChunk(s *Source, kind string) (start, length int64) {
	for c := range s.chunks(riffFirstChunk, s.total, (*fields).little) {
		if c.kind == kind {
			return c.start, c.length
		}
	}
	return 0, 0
}

// wavHeader reads the chunks up to `data`.
//
//	fmt   codec:u16 channels:u16 rate:u32 bytes_per_second:u32 block_bytes:u16 bits:u16
//	fact  samples:u32                                    for compressed sound
//	ds64  file_bytes:u64 data_bytes:u64                  in RF64, for lengths beyond 32 bits
func wavHeader(s *Source) Header {
	return Header{Format: WAV, Kind: Audio, duration: func() float64 {
		var rate, bytesPerSecond, samples, longLength int64
		var compressed bool
		for c := range s.chunks(riffFirstChunk, s.total, (*fields).little) {
			switch c.kind {
			case "fmt ":
				f := s.fields(c.start, min(c.length, 16)).skip(2)
				channels := f.little(2)
				rate, bytesPerSecond = f.little(4), f.little(4)
				blockBytes, bits := f.little(2), f.little(2)
				if compressed = bits == 0 || blockBytes != channels*((bits+7)/8); !compressed {
					bytesPerSecond = rate * blockBytes
				}
			case "fact":
				samples = s.fields(c.start, 4).little(4)
			case "ds64":
				longLength = s.fields(c.start+8, 8).little(8)
			case "data":
				length := c.length
				if longLength > 0 {
					length = longLength
				}
				// A writer to a pipe cannot go back to fill in the length, and a file may have been cut short.
				if length == 0 || length == math.MaxUint32 || length > s.total-c.start {
					length, samples = s.total-c.start, 0
					if compressed {
						return 0
					}
				}
				if compressed && samples > 0 {
					return float64(samples) / float64(rate)
				}
				return float64(length) / float64(bytesPerSecond)
			}
		}
		return 0
	}}
}

// aiffHeader reads COMM: `channels:u16 frames:u32 bits:u16 rate:f80 [codec:4]`. The rate is `exponent:u16 mantissa:u64`.
func aiffHeader(s *Source) Header {
	return Header{Format: AIFF, Kind: Audio, duration: func() float64 {
		for c := range s.chunks(riffFirstChunk, s.total, (*fields).big) {
			if c.kind != "COMM" {
				continue
			}
			f := s.fields(c.start, min(c.length, 22))
			frames, exponent, mantissa := f.skip(2).big(4), f.skip(2).big(2), uint64(f.big(8))
			// Other codecs count packets, not samples.
			if len(f.rest) == 0 || startsWith(f.rest, "NONE", "sowt", "fl32", "fl64", "alaw", "ulaw") {
				return float64(frames) / math.Ldexp(float64(mantissa), int(exponent)-16383-63)
			}
			break
		}
		return 0
	}}
}

// aviHeader reads the list `hdrl`, which holds a list `strl` for each stream. A list's body starts with its name.
//
//	strh  type:4 more:16 scale:u32 rate:u32 start:u32 length:u32       a unit of length is scale/rate seconds
//	strf  size:4 width:i32 height:i32                                  for video
func aviHeader(s *Source) Header {
	h := Header{Format: AVI}
	within := func(list chunk) iter.Seq[chunk] {
		return s.chunks(list.start+4, list.start+list.length, (*fields).little)
	}
	var longest float64
	start, length := FindRIFFChunk(s, "LIST")
	for list := range within(chunk{start: start, length: length}) {
		if list.kind != "LIST" || !s.has(list.start, "strl") {
			continue
		}
		isVideo := false
		for c := range within(list) {
			if c.kind == "strh" {
				f := s.fields(c.start, min(c.length, 36))
				isVideo = string(f.take(4)) == "vids"
				scale, rate, units := f.skip(16).little(4), f.little(4), f.skip(4).little(4)
				longest = max(longest, float64(units)*float64(scale)/float64(rate))
			} else if c.kind == "strf" && isVideo && h.Kind != Video {
				f := s.fields(c.start, min(c.length, 12)).skip(4)
				width, height := int(int32(f.little(4))), int(int32(f.little(4)))
				h.Kind, h.Stored = Video, Size{width, max(height, -height)}
			}
		}
	}
	// A writer to a pipe leaves the file's length and the streams' unfilled.
	if !s.exhausted && s.fields(4, 4).little(4) <= s.total {
		h.duration = func() float64 { return longest }
	}
	return h
}
