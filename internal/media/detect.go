// Package media finds out what a value is from its first bytes.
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

// Type is what a value's head says of it.
type Type struct {
	Name      string // "text/plain"
	Header    string // "text/plain; charset=utf-8"
	Extension string // ".txt"
}

// Detect finds the type of a value that starts with head. Empty or unknown content is "application/octet-stream".
func Detect(head []byte) Type {
	switch {
	case len(head) == 0:
		return Type{unknownType, unknownType, ".bin"}
	case bytes.HasPrefix(head, []byte("\xff\xd8\xff")):
		return Type{"image/jpeg", "image/jpeg", ".jpg"}
	case bytes.HasPrefix(head, []byte("\x89PNG\r\n\x1a\n")):
		return Type{"image/png", "image/png", ".png"}
	}
	found := mimetype.Detect(head[:min(len(head), HeadBytes)])
	kind := Type{Header: found.String(), Extension: found.Extension()}
	kind.Name, _, _ = strings.Cut(kind.Header, ";")
	if name, ok := browserNames[kind.Name]; ok {
		kind.Name, kind.Header = name, name
	}
	if kind.Extension == "" {
		kind.Extension = ".bin"
	}
	return kind
}
