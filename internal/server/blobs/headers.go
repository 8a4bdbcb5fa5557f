package blobs

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/media"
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

// setCaching writes Cache-Control, which a 304 must repeat.
func setCaching(h http.Header, v *value) {
	if v.isExternal() {
		h["Cache-Control"] = []string{"no-cache, no-transform"}
		return
	}
	seconds := max(int64(time.Until(v.claim.Expires)/time.Second), 0)
	h["Cache-Control"] = []string{"max-age=" + strconv.FormatInt(seconds, 10) + ", immutable, no-transform"}
}

// contentHeaders are the same in every answer for a value. Answers share the slices, and must not change them.
type contentHeaders struct {
	kind                     media.Type
	contentType, disposition []string
	sandboxed                bool
}

var (
	acceptRanges   = []string{"bytes"}
	noSniff        = []string{"nosniff"}
	anyOriginEmbed = []string{"cross-origin"}
)

func (v *value) describe(kind media.Type) *contentHeaders {
	c := v.headers.Load()
	if c == nil {
		c = &contentHeaders{kind, []string{kind.Header}, []string{contentDisposition(v.claim, v.rowID, kind)}, !isPassive(kind)}
		v.headers.Store(c)
	}
	return c
}

func (c *contentHeaders) set(h http.Header) {
	h["Accept-Ranges"] = acceptRanges
	h["Content-Type"] = c.contentType
	h["Content-Disposition"] = c.disposition
	h["X-Content-Type-Options"] = noSniff
	h["Cross-Origin-Resource-Policy"] = anyOriginEmbed
	if c.sandboxed {
		h["Content-Security-Policy"] = []string{sandboxPolicy}
		h["Referrer-Policy"] = []string{"no-referrer"} // a link in the document must not carry its URL away
	}
}
