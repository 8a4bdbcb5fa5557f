package explorer

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/99designs/gqlgen/graphql/playground"
)

// playgroundPolicy adds GraphiQL's CDN to the explorer's sources. GraphiQL writes styles inline and holds its fonts as data.
const playgroundPolicy = "default-src 'none'; script-src 'self' https://cdn.jsdelivr.net; " +
	"style-src 'self' 'unsafe-inline' https://cdn.jsdelivr.net; font-src data:; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'self'"

// Playground serves GraphiQL, and belongs at "/playground" beside New's handler, whose files it uses. It needs no token.
func Playground() http.Handler {
	page := []byte(playgroundPage())
	return readOnly(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", playgroundPolicy)
		w.Header().Set("Content-Type", contentTypes[".html"])
		_, _ = w.Write(page)
	})
}

// playgroundPage is gqlgen's page, which pins GraphiQL's files by hash, with web/playground.js for its start-up
// script. gqlgen's own takes no relative endpoint and no opening query, and waits for ever on a missing CDN.
func playgroundPage() string {
	var rendered pageBuffer
	playground.Handler("LanceQL playground", "graphql", playground.WithGraphiqlEnablePluginExplorer(true))(&rendered, nil)
	page, _, _ := strings.Cut(rendered.String(), "<script>")
	// Nothing from the CDN may block the page, or a network that drops packets would leave it blank.
	page = strings.NewReplacer("<script", "<script defer", `rel="stylesheet"`, `rel="stylesheet" media="not all"`).Replace(page)
	return page + `<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="assets/favicon.svg">
<link rel="stylesheet" href="assets/styles/base.css" class="fallback">
<link rel="stylesheet" href="assets/styles/states.css" class="fallback">
<script async type="module" src="assets/playground.js"></script>
</body>
</html>
`
}

// pageBuffer keeps what a handler writes.
type pageBuffer struct{ bytes.Buffer }

func (*pageBuffer) Header() http.Header { return http.Header{} }
func (*pageBuffer) WriteHeader(int)     {}
