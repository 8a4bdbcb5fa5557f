// Package media finds out what a value is from its first bytes, and a few small reads where those do not tell.
package media

import (
	"io"
	"strings"

	"github.com/lanceql/lanceql/internal/media/header"
)

// ErrNeedMore means that the answer lies beyond the head, and that there was no reader for the rest.
var ErrNeedMore = header.ErrNeedMore

// Size is an extent in pixels.
type Size = header.Size

// Facts are what a value's header says of it.
type Facts struct {
	Type Type
	// Size is that of a picture or a video as displayed. It is zero if it is not known.
	Size Size
	// Duration is that of sound or video in seconds, or 0 if it is not known.
	Duration float64
}

// Describe takes the start of a value that is total bytes long: at least HeadBytes of it, if it has that many. Where
// the header lies further on, it makes a few small reads from rest, which reads the whole value. If rest is nil the
// error is then ErrNeedMore. Any other error is rest's own: damaged or unknown content just has fewer facts.
func Describe(head []byte, total int64, rest io.ReaderAt) (Facts, error) {
	kind := Detect(head)
	if strings.HasPrefix(kind.Name, "text/") { // It may start with a format's signature all the same.
		return Facts{Type: kind}, nil
	}
	s := header.NewSource(head, total, rest)
	h := header.Read(s)
	facts := Facts{Type: refine(kind, h, head), Size: h.Displayed(), Duration: h.Duration()}
	if err := s.Err(); err != nil {
		return Facts{}, err
	}
	return facts, nil
}

// Identify is Describe for the type alone. It reads on only where the head cannot tell sound from video, or is all tags.
func Identify(head []byte, total int64, rest io.ReaderAt) (Type, error) {
	kind := Detect(head)
	if !dependsOnHeader(kind, head) {
		return kind, nil
	}
	s := header.NewSource(head, total, rest)
	if kind = refine(kind, header.Read(s), head); s.Err() != nil {
		return Type{}, s.Err()
	}
	return kind, nil
}

// soundOnly gives the type of a container that turns out to hold no video.
var soundOnly = map[string]Type{
	"video/mp4":       newType("audio/mp4", ".m4a"),
	"video/quicktime": newType("audio/mp4", ".mov"),
	"video/3gpp":      newType("audio/3gpp", ".3gp"),
	"video/3gpp2":     newType("audio/3gpp2", ".3g2"),
	"video/webm":      newType("audio/webm", ".webm"),
	"video/matroska":  newType("audio/matroska", ".mka"),
}

func dependsOnHeader(kind Type, head []byte) bool {
	_, mayBeSound := soundOnly[kind.Name]
	return mayBeSound || hasPrefix(head, "ID3") && !strings.HasPrefix(kind.Name, "text/")
}

func refine(kind Type, h header.Header, head []byte) Type {
	switch sound, mayBeSound := soundOnly[kind.Name]; {
	case !dependsOnHeader(kind, head):
	case h.Format == header.FLAC:
		return newType("audio/flac", ".flac")
	case h.Format == header.MP3:
		return newType("audio/mpeg", ".mp3")
	case mayBeSound && h.Kind == header.Audio:
		return sound
	}
	return kind
}

// IsVideo reports whether the type is one of video.
func (t Type) IsVideo() bool { return strings.HasPrefix(t.Name, "video/") }
