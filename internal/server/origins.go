package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/cors"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/server/httperror"
)

var (
	anyOrigin      = []string{"*"}
	exposedHeaders = []string{"Accept-Ranges, Content-Disposition, Content-Length, Content-Range, ETag, Retry-After"}
)

func (a *access) allowsOrigin(origin string) bool {
	origin = strings.ToLower(origin)
	if matchesAny(a.origins, origin) {
		return true
	}
	u, err := url.Parse(origin)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && origin == u.Scheme+"://"+u.Host && isLocalhost(u.Hostname())
}

// allowsWebSocket stands in for CORS, which browsers do not apply to WebSockets.
func (a *access) allowsWebSocket(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin == "" || strings.EqualFold(host, r.Host) || a.allowsOrigin(origin)
}

// refuseCrossSite keeps any web page from making the server work. CORS only hides the answer, and a plain GET has no preflight.
func (a *access) refuseCrossSite(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Sec-Fetch-Site") == "cross-site" && !a.allowsOrigin(r.Header.Get("Origin")) {
			httperror.Write(w, r, errcode.New(errcode.Forbidden, "a page of another site may not call the API; see --cors-origin"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// withCORS lets the allowed origins read the answers, and those that were named send cookies too.
func (a *access) withCORS(next http.Handler) http.Handler {
	named := slices.DeleteFunc(slices.Clone(a.origins), func(origin string) bool { return !namesASite(origin) })
	plain := newCORS(cors.Options{AllowOriginFunc: a.allowsOrigin}).Handler(next)
	withCredentials := newCORS(cors.Options{AllowOriginFunc: a.allowsOrigin, AllowCredentials: true}).Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if matchesAny(named, strings.ToLower(r.Header.Get("Origin"))) {
			withCredentials.ServeHTTP(w, r)
		} else {
			plain.ServeHTTP(w, r)
		}
	})
}

// namesASite is false for a pattern that anybody's page can meet, such as "*", "https://*" or "null".
func namesASite(origin string) bool {
	if strings.Contains(origin, "*") {
		return strings.Contains(origin, "*.") || strings.HasSuffix(origin, ":*")
	}
	return origin != "null"
}

// shareWithAnyOrigin is for signed URLs, where the URL is the credential. Their headers must not depend on Origin, because
// some caches ignore Vary and would give fetch the answer that an <img> got.
func shareWithAnyOrigin(h http.Header) {
	h["Access-Control-Allow-Origin"] = anyOrigin
	h["Access-Control-Expose-Headers"] = exposedHeaders
}

// withOpenPreflight answers any origin's preflight, which a Range header can need.
func withOpenPreflight(next http.Handler) http.Handler {
	preflight := newCORS(cors.Options{AllowedOrigins: anyOrigin}).Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodOptions {
			preflight.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func newCORS(o cors.Options) *cors.Cors {
	o.AllowedMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost}
	o.AllowedHeaders, o.ExposedHeaders = []string{"*"}, strings.Split(exposedHeaders[0], ", ")
	o.AllowPrivateNetwork, o.MaxAge = true, 7200
	return cors.New(o)
}

// parseOrigin spells an origin as browsers send it: in lower case, with no default port and no final slash.
func parseOrigin(typed string) (string, error) {
	origin := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(typed), "/"))
	if origin == "*" || origin == "null" {
		return origin, nil
	}
	scheme, host, _ := strings.Cut(origin, "://")
	if scheme == "" || host == "" || strings.ContainsAny(host, "/?#@ ") || strings.Count(origin, "*") > 1 {
		return "", fmt.Errorf("--cors-origin %q is not an origin; give a scheme and a host with no path, such as https://app.example.com", typed)
	}
	if port, ok := map[string]string{"http": ":80", "https": ":443"}[scheme]; ok {
		origin = strings.TrimSuffix(origin, port)
	}
	return origin, nil
}
