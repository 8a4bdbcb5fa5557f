package header

import "math"

// isoHeader reads a file made of boxes. A HEIF file names one of its brands in `ftyp`.
func isoHeader(s *Source) Header {
	if s.has(4, "ftyp") {
		for brands := s.file().find("ftyp").fields(256); !brands.short; {
			if startsWith(brands.take(4), "mif1", "msf1", "heic", "heix", "avif", "avis") {
				return heifHeader(s)
			}
		}
	}
	return movieHeader(s)
}

// movie is what `moov` holds of time.
type movie struct {
	source           *Source
	ticks, perSecond int64
	tracks           map[int64]*track
	fragmented       bool
	// fragmentedTicks is the length with all fragments, if the writer went back to record it.
	fragmentedTicks int64
	// end is where `moov` ends.
	end int64
}

type track struct {
	perSecond int64
	// ticks is the length of the samples that `moov` itself lists.
	ticks int64
	// sampleTicks is the length of a fragment's samples, unless the fragment gives its own.
	sampleTicks int64
}

// maxTracks bounds the memory for a file's tracks.
const maxTracks = 1024

// movieHeader passes over the media data and the tables of samples, so it takes about one read for each track.
func movieHeader(s *Source) Header {
	moov := s.file().find("moov")
	if !moov.exists() {
		return Header{}
	}
	h, m := Header{Format: MP4}, &movie{source: s, tracks: map[int64]*track{}, end: moov.end}
	parsedTo, hasSound := moov.start, false
	for b := range moov.children() {
		switch parsedTo = b.end; {
		case b.kind == "mvhd":
			m.perSecond, m.ticks = timescaleAndTicks(b)
		case b.kind == "mvex":
			m.readExtends(b)
		case b.kind == "trak" && len(m.tracks) < maxTracks:
			hasSound = m.readTrack(b, &h) == "soun" || hasSound
		}
	}
	if s.exhausted || moov.end-parsedTo >= 8 {
		return h // What was not read may hold video, or say that there are fragments.
	}
	if h.Kind != Video && hasSound {
		h.Kind = Audio
	}
	h.duration = m.duration
	return h
}

// timescaleAndTicks reads `mvhd` or `mdhd`: `created modified timescale:u32 duration`. All ones is an unknown duration.
func timescaleAndTicks(b box) (perSecond, ticks int64) {
	f, timeBytes := b.timed(32)
	perSecond, ticks = f.skip(2*timeBytes).big(4), f.big(timeBytes)
	if ticks < 0 || ticks == math.MaxUint32 {
		ticks = 0
	}
	return perSecond, ticks
}

// readTrack gives the track's handler type. If it is the first video, it fills in h.
//
//	tkhd  created modified id:u32 reserved:4 duration reserved:16 matrix:9×i32 width:u32 height:u32      in 16.16 fixed point
//	hdlr  version+flags:4 reserved:4 type:4
//	stsd  version+flags:4 count:4, and boxes that hold reserved:24 width:u16 height:u16 more:50 boxes
//	pasp  across:u32 down:u32
func (m *movie) readTrack(trak box, h *Header) string {
	tkhd, timeBytes := trak.find("tkhd").timed(96)
	mdia, t := trak.find("mdia"), m.track(tkhd.skip(2*timeBytes).big(4))
	t.perSecond, t.ticks = timescaleAndTicks(mdia.find("mdhd"))
	handler := string(mdia.find("hdlr").fields(12).skip(8).take(4))
	if handler != "vide" || h.Kind == Video {
		return handler
	}
	h.Kind = Video
	tkhd.skip(4 + timeBytes + 16)
	next := func() float64 { return float64(int32(tkhd.big(4))) }
	// A stored point (x, y) is shown at (ax + cy, bx + dy).
	a, b, _, c, d := next(), next(), next(), next(), next()
	if h.Orientation = (Orientation{MirrorX: a < 0, MirrorY: d < 0}); math.Abs(b) > math.Abs(a) {
		h.Orientation = Orientation{Transpose: true, MirrorX: c < 0, MirrorY: b < 0}
	}
	shownWidth, shownHeight := tkhd.skip(16).big(4), tkhd.big(4)
	for entry := range mdia.find("minf", "stbl", "stsd").after(8).children() {
		f := entry.fields(28).skip(24)
		width, height := f.big(2), f.big(2)
		across, down := shownWidth*height, shownHeight*width
		if pasp := entry.after(78).find("pasp").fields(8); len(pasp.rest) == 8 {
			across, down = pasp.big(4), pasp.big(4)
		}
		h.Stored = withPixelAspect(Size{int(width), int(height)}, across, down)
		break
	}
	return handler
}

func (m *movie) track(id int64) *track {
	if m.tracks[id] == nil {
		m.tracks[id] = &track{}
	}
	return m.tracks[id]
}

// readExtends reads `mehd`, which is a duration, and each `trex`: `id:u32 description:u32 sample_duration:u32`.
func (m *movie) readExtends(mvex box) {
	m.fragmented = true
	for b := range mvex.children() {
		switch f, timeBytes := b.timed(16); {
		case b.kind == "mehd":
			m.fragmentedTicks = f.big(timeBytes)
		case b.kind == "trex" && len(m.tracks) < maxTracks:
			t := m.track(f.big(4))
			t.sampleTicks = f.skip(4).big(4)
		}
	}
}

func (m *movie) duration() float64 {
	switch {
	case !m.fragmented:
		return float64(m.ticks) / float64(m.perSecond)
	case m.fragmentedTicks > 0:
		return float64(m.fragmentedTicks) / float64(m.perSecond)
	}
	return m.fragmentsDuration()
}
