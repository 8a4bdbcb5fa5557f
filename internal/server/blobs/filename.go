package blobs

import (
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode"

	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/signing"
)

// contentDisposition follows RFC 6266. Any name arrives whole in filename*, and curl and older clients get the
// nearest plain one.
func contentDisposition(claim *signing.BlobClaim, rowID uint64, kind media.Type) string {
	header, name := "inline", fileName(claim, rowID, kind)
	if claim.Download {
		header = "attachment"
	}
	// Clients disagree on what a backslash or a percent sign means in the plain parameter (appendix D).
	plain := replaceUnless(name, func(c rune) bool { return c <= unicode.MaxASCII && c != '"' && c != '%' })
	if header += `; filename="` + plain + `"`; plain != name {
		header += "; filename*=utf-8''" + strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
	}
	return header
}

// fileName is the URL's own, or else one made of its table, column and row id: "photos-image-17.png".
func fileName(claim *signing.BlobClaim, rowID uint64, kind media.Type) string {
	if claim.FileName != "" {
		// A name must not lead to another folder, or show an extension that it does not have.
		name := replaceUnless(claim.FileName, func(c rune) bool {
			return c != '/' && c != '\\' && !unicode.In(c, unicode.Cc, unicode.Bidi_Control)
		})
		if claim.AddExtension {
			name += kind.Extension
		}
		return name
	}
	name := fileNamePart(path.Base(claim.Table)) + "-" + fileNamePart(claim.Column) + "-" + strconv.FormatUint(rowID, 10)
	if claim.Element > 0 {
		name += "-" + strconv.Itoa(claim.Element)
	}
	if claim.Offset > 0 {
		name += "-from-" + strconv.FormatInt(claim.Offset, 10)
	}
	if side := max(claim.Thumbnail, claim.Image.Width, claim.Image.Height); side > 0 {
		name += "-" + strconv.Itoa(side) + "px"
	}
	return strings.TrimLeft(name, ".-") + kind.Extension
}

// fileNamePart keeps what every file system takes, and is short enough that two fit in a name of 255 bytes.
func fileNamePart(text string) string {
	const maxBytes = 80
	safe := replaceUnless(text, func(c rune) bool {
		return c == '-' || c == '.' || unicode.In(c, unicode.Letter, unicode.Digit, unicode.Mark)
	})
	return strings.ToValidUTF8(safe[:min(len(safe), maxBytes)], "")
}

func replaceUnless(text string, keep func(rune) bool) string {
	return strings.Map(func(c rune) rune {
		if keep(c) {
			return c
		}
		return '_'
	}, text)
}
