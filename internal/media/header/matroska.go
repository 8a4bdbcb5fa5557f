package header

import (
	"iter"
	"math"
	"math/bits"
)

// The ids of the Matroska elements that are read.
const (
	idSegment, idCluster                      = 0x18538067, 0x1F43B675
	idSeekHead, idSeekID, idSeekPosition      = 0x114D9B74, 0x53AB, 0x53AC
	idInfo, idTimestampScale, idDuration      = 0x1549A966, 0x2AD7B1, 0x4489
	idTracks, idTrackEntry, idTrackType       = 0x1654AE6B, 0xAE, 0x83
	idVideo, idPixelWidth, idPixelHeight      = 0xE0, 0xB0, 0xBA
	idDisplayWidth, idDisplayHeight           = 0x54B0, 0x54BA
	idProjection, idProjectionType, idPoseYaw = 0x7670, 0x7671, 0x7673
	idPoseRoll                                = 0x7675
)

// element is `id size body`. The id and the size each have one byte more than they have leading zero bits. The size
// leaves out its first set bit, and is all ones if it is unknown. The zero element is empty.
type element struct {
	source *Source
	id     int64
	// start and end bound the body.
	start, end int64
}

// children cuts an element that is too long, or of unknown size, at the end of its parent.
func (e element) children() iter.Seq[element] {
	return func(yield func(element) bool) {
		for at := e.start; at < e.end; {
			f := fields{rest: e.source.upTo(at, 12)}
			number := func() (value int64, length int) {
				if len(f.rest) > 0 && f.rest[0] != 0 {
					length = bits.LeadingZeros8(f.rest[0]) + 1
				}
				return f.big(length), length
			}
			id, idLength := number()
			size, sizeLength := number()
			start, unknown := at+int64(idLength+sizeLength), int64(1)<<(7*sizeLength)-1
			if at = min(start+size&unknown, e.end); size&unknown == unknown {
				at = e.end
			}
			if f.short || sizeLength == 0 || start > at || !yield(element{e.source, id, start, at}) {
				return
			}
		}
	}
}

func (e element) find(id int64) element {
	for child := range e.children() {
		if child.id == id {
			return child
		}
	}
	return element{}
}

func (e element) integer(otherwise int64) int64 {
	length := e.end - e.start
	if length == 0 || length > 8 {
		return otherwise
	}
	return e.source.fields(e.start, length).big(int(length))
}

func (e element) float() float64 {
	if e.end-e.start == 4 {
		return float64(math.Float32frombits(uint32(e.integer(0))))
	}
	return math.Float64frombits(uint64(e.integer(0)))
}

// section finds a child of the segment. One that follows the media is listed in the SeekHead.
func (e element) section(id int64) element {
	var seekHead element
	for child := range e.children() {
		if child.id == id {
			return child
		}
		if child.id == idCluster {
			break
		}
		if child.id == idSeekHead {
			seekHead = child
		}
	}
	for seek := range seekHead.children() {
		if seek.find(idSeekID).integer(0) == id {
			e.start += seek.find(idSeekPosition).integer(0)
			return e.find(id)
		}
	}
	return element{}
}

func matroskaHeader(s *Source) Header {
	const videoTrack, audioTrack = 1, 2
	segment := element{source: s, end: s.total}.find(idSegment)
	h := Header{Format: Matroska, duration: func() float64 {
		info := segment.section(idInfo)
		return info.find(idDuration).float() * float64(info.find(idTimestampScale).integer(1e6)) / 1e9
	}}
	tracks, hasSound := segment.section(idTracks), false
	for entry := range tracks.children() {
		if entry.id != idTrackEntry {
			continue
		}
		switch entry.find(idTrackType).integer(0) {
		case audioTrack:
			hasSound = true
		case videoTrack:
			h.Kind = Video
			if size, orientation := matroskaFrame(entry.find(idVideo)); !s.exhausted && tracks.end < s.total {
				h.Stored, h.Orientation = size, orientation
			}
			return h
		}
	}
	if hasSound && !s.exhausted && tracks.end < s.total {
		h.Kind = Audio
	}
	return h
}

func matroskaFrame(video element) (Size, Orientation) {
	width, height := video.find(idPixelWidth).integer(0), video.find(idPixelHeight).integer(0)
	shownWidth, shownHeight := video.find(idDisplayWidth).integer(width), video.find(idDisplayHeight).integer(height)
	var orientation Orientation
	if projection := video.find(idProjection); projection.find(idProjectionType).integer(0) == 0 { // not a sphere
		orientation.MirrorX = math.Abs(projection.find(idPoseYaw).float()) == 180
		orientation = orientation.turnedLeft(int(math.Round(projection.find(idPoseRoll).float() / 90)))
	}
	return withPixelAspect(Size{int(width), int(height)}, shownWidth*height, shownHeight*width), orientation
}
