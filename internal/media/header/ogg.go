package header

import "bytes"

// oggPage is `"OggS" version:1 flags:1 granule:i64le serial:u32le sequence:4 crc:4 count:u8`, count lengths of one byte,
// and the body that they add up to. The granule is the time at the end of the page's last whole packet, or -1.
type oggPage struct {
	opensStream               bool
	granule, serial, segments int64
	body, end                 int64
}

const maxOggPageBytes = 27 + 255 + 255*255

func readOggPage(s *Source, at int64) (oggPage, bool) {
	f := s.fields(at, 27)
	if string(f.take(5)) != "OggS\x00" {
		return oggPage{}, false
	}
	p := oggPage{opensStream: f.little(1)&2 != 0, granule: f.little(8), serial: f.little(4), segments: f.skip(8).little(1)}
	p.body = at + 27 + p.segments
	p.end = p.body
	for _, length := range s.Bytes(at+27, p.segments) {
		p.end += int64(length)
	}
	return p, !f.short && p.end <= s.total
}

// oggStream turns a granule into seconds.
type oggStream struct {
	perSecond float64
	// Theora's granule is a key frame's number, shifted left by this, plus the frames since.
	shift int64
	// maxPacketTicks is the most time that one packet can hold.
	maxPacketTicks int64
}

func (t oggStream) ticks(granule int64) int64 { return granule>>t.shift + granule&(1<<t.shift-1) }

// oggHeader reads the page that opens each stream.
//
//	Vorbis  01 "vorbis" version:4 channels:1 rate:u32le
//	Opus    "OpusHead"                                       its granules are always at 48 kHz
//	FLAC    7F "FLAC" version:2 count:2, and the start of a FLAC file
//	Speex   "Speex   " version:28 rate:u32le
//	Theora  80 "theora" version:3 blocks:4 width:u24be height:u24be offset:2 frames:u32be per_seconds:u32be
//	        across:u24be down:u24be more:4 quality:6b shift:5b
func oggHeader(s *Source) Header {
	h, streams, at := Header{Format: Ogg}, map[int64]oggStream{}, int64(0)
	for len(streams) < maxTracks {
		page, ok := readOggPage(s, at)
		if !ok || !page.opensStream {
			break
		}
		switch f := s.fields(page.body, min(page.end-page.body, 42)); {
		case startsWith(f.rest, "\x01vorbis"):
			streams[page.serial] = oggStream{perSecond: float64(f.skip(12).little(4)), maxPacketTicks: 4096}
		case startsWith(f.rest, "OpusHead"):
			streams[page.serial] = oggStream{perSecond: 48000, maxPacketTicks: 5760}
		case startsWith(f.rest, "\x7fFLAC"):
			streams[page.serial] = oggStream{perSecond: float64(f.skip(27).big(3) >> 4), maxPacketTicks: 65535}
		case startsWith(f.rest, "Speex   "):
			streams[page.serial] = oggStream{perSecond: float64(f.skip(36).little(4)), maxPacketTicks: 6400}
		case startsWith(f.rest, "\x80theora"):
			coded := Size{int(f.skip(14).big(3)), int(f.big(3))}
			perSecond := float64(f.skip(2).big(4)) / float64(f.big(4))
			h.Kind, h.Stored = Video, withPixelAspect(coded, f.big(3), f.big(3))
			streams[page.serial] = oggStream{perSecond: perSecond, shift: f.skip(4).big(2) >> 5 & 31, maxPacketTicks: 1}
		}
		at = page.end
	}
	if h.Kind != Video && len(streams) > 0 {
		h.Kind = Audio
	}
	h.duration = func() float64 {
		if !startsAtZero(s, at, streams) {
			return 0
		}
		return oggEnd(s, streams)
	}
	return h
}

// startsAtZero is false for a recording that joined a broadcast, whose granules count from the broadcast's start.
func startsAtZero(s *Source, at int64, streams map[int64]oggStream) bool {
	for {
		page, ok := readOggPage(s, at)
		if !ok {
			return false
		}
		if stream, known := streams[page.serial]; known && page.granule > 0 {
			return stream.ticks(page.granule) <= (page.segments+1)*stream.maxPacketTicks
		}
		at = page.end
	}
}

// oggEnd gives the latest time in the last pages. It is 0 for files joined end to end, where each starts from zero.
func oggEnd(s *Source, streams map[int64]oggStream) (seconds float64) {
	for _, length := range []int64{8 << 10, 2 * maxOggPageBytes} {
		start := max(s.total-length, 0)
		tail, seen := s.upTo(start, length), map[int64]bool{}
		for at := 0; at < len(tail); {
			skipped := bytes.Index(tail[at:], []byte("OggS\x00"))
			if skipped < 0 {
				break
			}
			page, ok := readOggPage(s, start+int64(at+skipped))
			if !ok {
				at += skipped + 1
				continue
			}
			if stream, known := streams[page.serial]; known && page.granule > 0 {
				seconds, seen[page.serial] = max(seconds, float64(stream.ticks(page.granule))/stream.perSecond), true
			} else if !known && page.granule > 0 {
				return 0
			}
			at = int(page.end - start)
		}
		if len(seen) == len(streams) {
			break
		}
	}
	return seconds
}
