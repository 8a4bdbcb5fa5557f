package server

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/lanceql/lanceql/explorer"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/server/admission"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/server/blobs"
	"github.com/lanceql/lanceql/internal/server/export"
	"github.com/lanceql/lanceql/internal/server/httperror"
	"github.com/lanceql/lanceql/internal/server/metrics"
	"github.com/lanceql/lanceql/internal/signing"
)

// route is a handler, and the name under which its requests are logged and counted. Paths are never logged: they
// hold signatures.
type route struct {
	name    string
	handler http.Handler
	series  *metrics.Route
	// isSigned is true if its URLs are signed.
	isSigned bool
}

type routes struct {
	generic, typed                               apiRoutes
	blobs, exports, postedExports, uploads       *route
	health, metrics, playground, explorer, other *route
}

// apiRoutes are those of one schema.
type apiRoutes struct{ query, subscription *route }

func (rs apiRoutes) find(r *http.Request) *route {
	if api.WantsStream(r) {
		return rs.subscription
	}
	return rs.query
}

// mount builds the routes. There is no http.ServeMux, which would redirect a changed URL to a cleaned one.
func (s *Server) mount(signer *signing.Signer) {
	c := &s.config
	newRoute := func(name string, handler http.Handler) *route {
		return &route{name: name, handler: s.access.withCORS(handler), series: s.metrics.Route(name)}
	}
	apiRoute := func(name string, handler http.Handler) *route {
		return newRoute(name, s.access.refuseCrossSite(handler))
	}
	signedRoute := func(name string, newLease func() *admission.Lease, handler http.Handler) *route {
		series := s.metrics.Route(name)
		return &route{name: name, handler: withOpenPreflight(meterStream(newLease, series, handler)), series: series, isSigned: true}
	}
	writes := s.newWrites()
	newAPIRoutes := func(handler *api.Handler) apiRoutes {
		graphql := s.reserveBody(writes.allow(false, handler))
		return apiRoutes{
			apiRoute("graphql", s.access.requireUser(s.limitReplyTime(compress(c.Settings.Compress, graphql)))),
			apiRoute("subscription", s.subscribe(graphql)),
		}
	}

	rules := query.NewRuleCache()
	generic := s.newAPI(signer, rules)
	values := blobs.Config{Catalog: c.Catalog, Signer: signer, Thumbnailer: picture.NewThumbnailer(c.Thumbnails)}
	if c.Settings.RedirectBlobs {
		values.Presigner = c.Presigner
	}
	s.blobs = blobs.NewHandler(values)
	exports := &export.Handler{
		Catalog: c.Catalog, Signer: signer, BaseURL: s.baseURL, NoIndices: c.NoIndices,
		Roles: c.Roles, Rules: rules, Limits: c.Limits, MaxExports: c.Settings.MaxConcurrentExports,
	}
	s.routes = routes{
		generic:       newAPIRoutes(generic),
		typed:         newAPIRoutes(generic.Typed()),
		blobs:         signedRoute("blobs", s.account.Download, s.blobs),
		exports:       signedRoute("exports", s.account.Export, exports),
		postedExports: apiRoute("exports", meterStream(s.account.Export, s.metrics.Route("exports"), s.access.requireUser(http.HandlerFunc(exports.ServePost)))),
		uploads:       apiRoute("uploads", s.access.requireUser(writes.allow(true, http.HandlerFunc(generic.ServeUpload)))),
		health:        newRoute("healthz", http.HandlerFunc(serveHealth)),
		metrics:       newRoute("metrics", s.access.requireToken(s.metrics.Handler())),
		playground:    newRoute("playground", explorer.Playground()),
		explorer:      newRoute("explorer", explorer.New(explorer.Config{RedirectsBlobs: c.Settings.RedirectBlobs})),
		other:         newRoute("other", http.HandlerFunc(s.serveOther)),
	}
}

// find returns nil for a path that is no route.
func (rs *routes) find(r *http.Request, path string) *route {
	switch {
	case strings.HasPrefix(path, signing.BlobRoute):
		return rs.blobs
	case path == "/graphql" || path == "/graphql/":
		return rs.generic.find(r)
	case path == "/graphql/typed" || path == "/graphql/typed/":
		return rs.typed.find(r)
	case strings.HasPrefix(path, signing.ExportRoute):
		return rs.exports
	case path == export.PostRoute:
		return rs.postedExports
	case path == api.UploadRoute:
		return rs.uploads
	case path == "/healthz":
		return rs.health
	case path == "/metrics":
		return rs.metrics
	case path == "/playground":
		return rs.playground
	case path == "/" || strings.HasPrefix(path, "/assets/"):
		return rs.explorer
	}
	return nil
}

func (s *Server) newAPI(signer *signing.Signer, rules *query.RuleCache) *api.Handler {
	c := &s.config
	series := s.metrics.Route("graphql")
	return api.New(api.Config{
		Catalog: c.Catalog, Typed: c.Typed, Signer: signer, Limits: c.Limits, NoIndices: c.NoIndices, Health: c.Health, Version: c.Version,
		Pictures:    c.Thumbnails,
		Rules:       rules,
		BaseURL:     s.baseURL,
		Authorize:   s.access.users.User,
		CheckOrigin: s.access.allowsWebSocket,
		Hooks: cost.Hooks{
			Admit: func(ctx context.Context) (cost.Lease, error) { return s.account.Query(ctx) },
			Batch: s.metrics.Batch,
			Done:  func(r cost.Report) { series.Read(r.Reads, r.BytesRead) },
		},
	})
}

// limitReplyTime ends a reply that is read in a trickle. Unlike a download, it is held in memory until it has gone.
func (s *Server) limitReplyTime(next http.Handler) http.Handler {
	c := &s.config
	allowed := c.Settings.QueueTimeout + c.Limits.QueryTimeout + 4*c.Settings.ClientTimeout
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(allowed))
		next.ServeHTTP(w, r)
	})
}

// subscribe ends a stream when shutdown begins. A browser cannot give a WebSocket a header, so one that comes
// without is let through to the API, which asks its first message for the token.
func (s *Server) subscribe(next http.Handler) http.Handler {
	guarded := s.access.requireUser(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.hijacked.Add(1)
		defer s.hijacked.Done()
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.draining, cancel)()
		if api.IsWebSocket(r) && r.Header.Get("Authorization") == "" {
			next.ServeHTTP(w, r.WithContext(ctx))
		} else {
			guarded.ServeHTTP(w, r.WithContext(ctx))
		}
	})
}

// serveHealth does not look at the store: restarting a replica would not mend that.
func serveHealth(w http.ResponseWriter, r *http.Request) {
	if httperror.RequireGet(w, r) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = io.WriteString(w, "ok\n")
	}
}
