// Package explorer serves the web page that browses tables, and the GraphiQL playground.
// Both reach the API at the relative URL "graphql", so they work under any path prefix.
package explorer

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzhttp"
)

//go:embed web
var embedded embed.FS

// Config is what the page's policy depends on.
type Config struct {
	// RedirectsBlobs says that a signed URL may redirect to a bucket, whose host the page must then accept for media.
	RedirectsBlobs bool
}

// policy lets the page run only its own files and talk only to its own origin. Trusted Types make the browser
// refuse any string as markup.
func (c Config) policy() string {
	media := "'self'"
	if c.RedirectsBlobs {
		media += " http: https:"
	}
	return "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
		"img-src data: " + media + "; media-src " + media + "; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'self'; require-trusted-types-for 'script'"
}

// contentTypes stands in for the system's table, which on Windows can call JavaScript plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

type file struct {
	content     []byte
	contentType string
	etag        string
}

// files holds what is under web/, by route.
var files = sync.OnceValue(func() map[string]file {
	byRoute := map[string]file{}
	err := fs.WalkDir(embedded, "web", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		route := "/assets" + strings.TrimPrefix(name, "web")
		if name == "web/index.html" {
			route = "/"
		}
		content, err := embedded.ReadFile(name)
		digest := sha256.Sum256(content)
		// The tag is weak because it stands for the compressed form too.
		byRoute[route] = file{content, contentTypes[path.Ext(name)], fmt.Sprintf(`W/"%x"`, digest[:12])}
		return err
	})
	if err != nil {
		panic(err)
	}
	return byRoute
})

// New serves the page at "/" and its files under "/assets/", and answers 404 to any other path.
// They hold no data, so they need no token: the page asks for one when the API does.
func New(config Config) http.Handler {
	policy := config.policy()
	return gzhttp.GzipHandler(readOnly(func(w http.ResponseWriter, r *http.Request) {
		f, found := files()[r.URL.Path]
		if !found {
			http.NotFound(w, r)
			return
		}
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Content-Type", f.contentType)
		header.Set("ETag", f.etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.content))
	}))
}

// readOnly admits GET and HEAD, and sets the headers that every page and file shares.
func readOnly(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "this route takes GET; the API is at graphql", http.StatusMethodNotAllowed)
			return
		}
		// The files' names carry no hash, so a browser must ask again after an upgrade.
		header.Set("Cache-Control", "no-cache")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		next(w, r)
	})
}
