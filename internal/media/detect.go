package media

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gabriel-vasile/mimetype"
)

// HeadBytes is how much of a value's start is read for its type.
const HeadBytes = 3072

// Type is a value's media type.
type Type struct {
	Name      string // "text/plain"
	Header    string // "text/plain; charset=utf-8"
	Extension string // ".txt"
}

func newType(name, extension string) Type { return Type{name, name, extension} }

var unknown = newType("application/octet-stream", ".bin")

func init() {
	// The library allows for a last line or token that was cut short only in a head of this length.
	mimetype.SetLimit(HeadBytes)
}

// browserNames replaces names that browsers do not know for formats that they do.
var browserNames = map[string]string{
	"audio/x-m4a": "audio/mp4",
	"video/x-m4v": "video/mp4",
}

// Detect finds the type that a value's head suggests. Empty or unknown content is "application/octet-stream".
// It calls a container video even if it holds only sound, which Identify finds out.
func Detect(head []byte) Type {
	head = head[:min(len(head), HeadBytes)]
	if kind, ok := bySignature(head); ok {
		return kind
	}
	found := mimetype.Detect(head)
	switch {
	case isText(found):
	case isProse(head) && !slices.ContainsFunc(textSignatures, func(s string) bool { return hasPrefix(head, s) }):
		// Some signatures are a few letters, such as "MZ" and "BM", with which text can start too. Masking the first
		// byte has the library go on to its kinds of text.
		if found = mimetype.Detect(append([]byte("_"), head[1:]...)); !isText(found) {
			found = mimetype.Lookup("text/plain")
		}
	default:
		name, _, _ := strings.Cut(found.String(), ";")
		if known, ok := browserNames[name]; ok {
			name = known
		}
		if found.Extension() == "" {
			return newType(name, unknown.Extension)
		}
		return newType(name, found.Extension())
	}
	return textType(found, head)
}

func hasPrefix(data []byte, prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }

// bySignature has the two commonest formats, for speed, and those that the library lacks.
func bySignature(head []byte) (Type, bool) {
	switch {
	case len(head) == 0:
		return unknown, true
	case hasPrefix(head, "\xff\xd8\xff"):
		return newType("image/jpeg", ".jpg"), true
	case hasPrefix(head, "\x89PNG\r\n\x1a\n"):
		return newType("image/png", ".png"), true
	case hasPrefix(head, "II+\x00\x08\x00"), hasPrefix(head, "MM\x00+\x00\x08"):
		return newType("image/tiff", ".tiff"), true
	case hasPrefix(head, "\x76\x2f\x31\x01"):
		return newType("image/x-exr", ".exr"), true
	case (hasPrefix(head, "RF64") || hasPrefix(head, "BW64")) && len(head) > 12 && hasPrefix(head[8:], "WAVE"):
		return newType("audio/wav", ".wav"), true
	case hasPrefix(head, "\x93NUMPY"):
		return newType("application/x-npy", ".npy"), true
	case isZipOfArrays(head):
		return newType("application/x-npz", ".npz"), true
	case isTransportStream(head, 0, 188):
		return newType("video/mp2t", ".ts"), true
	case isTransportStream(head, 4, 192): // Camcorders put a timestamp before each packet.
		return newType("video/mp2t", ".m2ts"), true
	}
	return Type{}, false
}

// isZipOfArrays reads the name of a ZIP's first member, whose length is at byte 26 and which starts at byte 30.
func isZipOfArrays(head []byte) bool {
	if !hasPrefix(head, "PK\x03\x04") || len(head) < 30 {
		return false
	}
	end := 30 + int(binary.LittleEndian.Uint16(head[26:]))
	return end <= len(head) && bytes.HasSuffix(head[30:end], []byte(".npy"))
}

// isTransportStream looks for the sync byte of every packet, and for a header that has a payload or a filler.
func isTransportStream(head []byte, at, packetBytes int) bool {
	for i := at; i+3 < len(head); i += packetBytes {
		if head[i] != 0x47 || head[i+3]&0x30 == 0 {
			return false
		}
	}
	return len(head) >= 3*packetBytes && bytes.IndexByte(head, 0) >= 0
}

func isText(found *mimetype.MIME) bool {
	for ; found != nil; found = found.Parent() {
		if found.Is("text/plain") {
			return true
		}
	}
	return false
}

// textSignatures open formats that can be all text, though the library does not count them as text.
var textSignatures = []string{"%PDF-", "%FDF-", "%!PS", "#EXTM3U", "/* XPM */", "#?RADIANCE", "#!AMR", "!<arch>", "SIMPLE  =", "d8:announce", "  0\n", "  0\r", "0\n", "0\r"}

// isProse reports whether a head is UTF-8 with no control characters but white space.
func isProse(head []byte) bool {
	isControl := func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' && b != '\f' }
	return !slices.ContainsFunc(head, isControl) && isUTF8(head)
}

// isUTF8 allows for a last character that the end of the head cut short.
func isUTF8(head []byte) bool {
	for cut := 1; cut < utf8.UTFMax && len(head) == HeadBytes; cut++ {
		if last := head[len(head)-cut:]; utf8.RuneStart(last[0]) && !utf8.FullRune(last) {
			return utf8.Valid(head[:len(head)-cut])
		}
	}
	return utf8.Valid(head)
}

// textType gives every kind of text its charset, without which a browser guesses a legacy one.
func textType(found *mimetype.MIME, head []byte) Type {
	if found.Is("text/csv") && commasArePunctuation(head) {
		found = mimetype.Lookup("text/plain")
	}
	name, charset, _ := strings.Cut(found.String(), "; charset=")
	kind := newType(name, found.Extension())
	switch {
	case name == "text/html" || name == "text/xml": // These declare their own, which the library has read.
	case !strings.HasPrefix(name, "text/") && name != "application/x-subrip": // JSON is UTF-8, and XML says.
	case isUTF8(head):
		charset = "utf-8"
	case charset == "" && name != "text/plain" || charset == "utf-8" && !hasPrefix(head, "\xef\xbb\xbf"):
		charset = "windows-1252" // as browsers read ISO 8859-1 too
	}
	if charset != "" {
		kind.Header += "; charset=" + charset
	}
	return kind
}

// commasArePunctuation reports whether a space follows every comma, and a word most of those. Programs that write CSV
// put none.
func commasArePunctuation(head []byte) bool {
	commas, beforeWords := 0, 0
	for _, after := range bytes.Split(head, []byte(","))[1:] {
		if len(after) < 2 {
			continue
		}
		if after[0] != ' ' {
			return false
		}
		if commas++; after[1] >= 'A' {
			beforeWords++
		}
	}
	return 3*beforeWords > 2*commas
}
