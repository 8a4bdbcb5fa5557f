package blobs

import (
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/signing"
)

// sandboxPolicy lets a document show, with its own styles and embedded pictures, in an origin of its own,
// running no script and loading nothing.
const sandboxPolicy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; media-src data:"

// isPassive reports whether browsers show a type without running its content as a page. These go without the
// sandbox, under which Chromium's PDF viewer and its player for a URL opened directly do not work.
func isPassive(k media.Type) bool {
	if strings.HasSuffix(k.Name, "xml") {
		return false
	}
	family, _, _ := strings.Cut(k.Name, "/")
	return family == "image" || family == "audio" || family == "video" || k.Name == "application/pdf"
}

// setValidators writes what a 304 must repeat.
func setValidators(h http.Header, v *value, expires time.Time) {
	h["Etag"] = []string{v.etag}
	if v.isExternal() {
		h["Cache-Control"] = []string{"no-cache, no-transform"}
		return
	}
	seconds := max(int64(time.Until(expires)/time.Second), 0)
	h["Cache-Control"] = []string{"max-age=" + strconv.FormatInt(seconds, 10) + ", immutable, no-transform"}
}

func setContentHeaders(h http.Header, kind media.Type, disposition string) {
	h["Accept-Ranges"] = []string{"bytes"}
	h["Content-Type"] = []string{kind.Header}
	h["Content-Disposition"] = []string{disposition}
	h["X-Content-Type-Options"] = []string{"nosniff"}
	h["Cross-Origin-Resource-Policy"] = []string{"cross-origin"}
	if !isPassive(kind) {
		h["Content-Security-Policy"] = []string{sandboxPolicy}
		h["Referrer-Policy"] = []string{"no-referrer"} // a link in the document must not carry its URL away
	}
}

// contentDisposition names the file after its table, column and row id: "photos-image-17.png".
func contentDisposition(claim signing.BlobClaim, rowID uint64, kind media.Type) string {
	name := fileNamePart(path.Base(claim.Table)) + "-" + fileNamePart(claim.Column) + "-" + strconv.FormatUint(rowID, 10)
	if claim.Element > 0 {
		name += "-" + strconv.Itoa(claim.Element)
	}
	if claim.Offset > 0 {
		name += "-from-" + strconv.FormatInt(claim.Offset, 10)
	}
	if claim.Thumbnail > 0 {
		name += "-" + strconv.Itoa(claim.Thumbnail) + "px"
	}
	name = strings.TrimLeft(name, ".-") + kind.Extension

	disposition := "inline"
	if claim.Download {
		disposition = "attachment"
	}
	// RFC 6266: curl and older clients read only the plain parameter.
	plain := strings.Map(func(c rune) rune {
		if c > unicode.MaxASCII {
			return '_'
		}
		return c
	}, name)
	header := disposition + `; filename="` + plain + `"`
	if plain != name {
		header += strings.TrimPrefix(mime.FormatMediaType(disposition, map[string]string{"filename": name}), disposition)
	}
	return header
}

// fileNamePart keeps what every file system takes, and is short enough that two fit in a name of 255 bytes.
func fileNamePart(text string) string {
	const maxBytes = 80
	safe := strings.Map(func(c rune) rune {
		if c == '-' || c == '.' || unicode.In(c, unicode.Letter, unicode.Digit, unicode.Mark) {
			return c
		}
		return '_'
	}, text)
	return strings.ToValidUTF8(safe[:min(len(safe), maxBytes)], "")
}
