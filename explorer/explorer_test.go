package explorer_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/explorer"
)

func call(handler http.Handler, method, path string, header ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, http.NoBody)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func TestEveryFileIsServedWithItsTypeAndRevalidated(t *testing.T) {
	handler := explorer.New(explorer.Config{})
	web := os.DirFS("web")
	routes := map[string]string{}
	err := fs.WalkDir(web, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "index.html":
			routes["/"] = name
		case err == nil && !entry.IsDir():
			routes["/assets/"+name] = name
		}
		return err
	})
	if err != nil || routes["/assets/main.js"] == "" {
		t.Fatalf("found %v: %v", routes, err)
	}
	for route, name := range routes {
		content, _ := fs.ReadFile(web, name)
		got := call(handler, http.MethodGet, route)
		if got.Code != http.StatusOK || got.Body.String() != string(content) || got.Header().Get("Content-Type") == "" {
			t.Errorf("%s: %d, %v", route, got.Code, got.Header())
		}
		if again := call(handler, http.MethodGet, route, "If-None-Match", got.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s with its ETag: %d", route, again.Code)
		}
	}
	pageTag := call(handler, http.MethodGet, "/").Header().Get("ETag")
	got := call(handler, http.MethodGet, "/assets/main.js", "If-None-Match", pageTag, "Accept-Encoding", "gzip")
	if got.Code != http.StatusOK || got.Header().Get("Content-Encoding") != "gzip" {
		t.Errorf("a script with another file's ETag: %d, %v", got.Code, got.Header())
	}
}

func TestThePageAllowsOnlyItsOwnCode(t *testing.T) {
	policy := call(explorer.New(explorer.Config{}), http.MethodGet, "/").Header().Get("Content-Security-Policy")
	for _, directive := range []string{"default-src 'none';", "script-src 'self';", "connect-src 'self';", "media-src 'self';", "require-trusted-types-for 'script'"} {
		if !strings.Contains(policy, directive) {
			t.Errorf("%q lacks %q", policy, directive)
		}
	}
	policy = call(explorer.New(explorer.Config{RedirectsBlobs: true}), http.MethodGet, "/").Header().Get("Content-Security-Policy")
	if !strings.Contains(policy, "media-src 'self' http: https:;") {
		t.Errorf("%q keeps a player from following a redirect", policy)
	}
}

func TestOtherRequestsAreRefused(t *testing.T) {
	for _, path := range []string{"/assets/", "/assets/lib", "/assets/../package.json", "/package.json", "/assets/index.html"} {
		if got := call(explorer.New(explorer.Config{}), http.MethodGet, path); got.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, got.Code)
		}
	}
	if got := call(explorer.New(explorer.Config{}), http.MethodPost, "/"); got.Code != http.StatusMethodNotAllowed || got.Header().Get("Allow") == "" {
		t.Errorf("POST: %d, %v", got.Code, got.Header())
	}
}

// This is what would break if gqlgen changed the shape of its page.
func TestPlaygroundKeepsGqlgensFilesAndNoneBlocks(t *testing.T) {
	page := call(explorer.Playground(), http.MethodGet, "/playground").Body.String()
	for _, want := range []string{`id="graphiql"`, "/graphiql.min.js", "/plugin-explorer@", `src="assets/playground.js"`} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	for _, tag := range regexp.MustCompile(`<(script|link)[^>]*>`).FindAllString(page, -1) {
		isOurs := strings.Contains(tag, `="assets/`)
		isPinned := strings.Contains(tag, "https://cdn.jsdelivr.net/") && strings.Contains(tag, "integrity=")
		blocks := !strings.Contains(tag, "defer") && !strings.Contains(tag, `media="not all"`)
		if !isOurs && (!isPinned || blocks) {
			t.Errorf("unexpected %s", tag)
		}
	}
}
