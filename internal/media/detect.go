// Package media serves the signed URLs under /blobs/: whole values, byte ranges and thumbnails.
package media

import (
	"bytes"
	"strings"

	"github.com/gabriel-vasile/mimetype"
)

// HeadBytes is how much of a value's start decides its type.
const HeadBytes = 3072

const unknownType = "application/octet-stream"

// browserNames replaces names that browsers do not know for formats that they do.
var browserNames = map[string]string{
	"audio/x-m4a": "audio/mp4",
	"video/x-m4v": "video/mp4",
}

// DetectType names the media type of a value that starts with head, without parameters: "image/png", "text/plain".
// Empty or unknown content is "application/octet-stream".
func DetectType(head []byte) string { return detect(head).name }

// contentKind is what a value's head says of it.
type contentKind struct {
	name      string // "text/plain"
	header    string // "text/plain; charset=utf-8"
	extension string // ".txt"
}

func detect(head []byte) contentKind {
	switch {
	case len(head) == 0:
		return contentKind{unknownType, unknownType, ".bin"}
	case bytes.HasPrefix(head, []byte("\xff\xd8\xff")):
		return contentKind{"image/jpeg", "image/jpeg", ".jpg"}
	case bytes.HasPrefix(head, []byte("\x89PNG\r\n\x1a\n")):
		return contentKind{"image/png", "image/png", ".png"}
	}
	found := mimetype.Detect(head[:min(len(head), HeadBytes)])
	kind := contentKind{header: found.String(), extension: found.Extension()}
	kind.name, _, _ = strings.Cut(kind.header, ";")
	if name, ok := browserNames[kind.name]; ok {
		kind.name, kind.header = name, name
	}
	if kind.extension == "" {
		kind.extension = ".bin"
	}
	return kind
}
