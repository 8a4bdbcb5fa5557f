package server

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lanceql/lanceql/explorer"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/server/blobs"
	"github.com/lanceql/lanceql/internal/server/export"
	"github.com/lanceql/lanceql/internal/server/httperror"
	"github.com/lanceql/lanceql/internal/server/metrics"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// route is a handler, and the name under which its requests are logged and counted. Paths are never logged: they
// hold signatures.
type route struct {
	name    string
	handler http.Handler
	series  *metrics.Route
}

type routes struct {
	graphql, subscription, blobs, exports, health, metrics, playground, explorer, other *route
}

// mount builds the routes. There is no http.ServeMux, which would redirect a changed URL to a cleaned one.
func (s *Server) mount(signer *signing.Signer) {
	c := &s.config
	crossOrigin := s.access.cors()
	newRoute := func(name string, build func(*metrics.Route) http.Handler) *route {
		series := s.metrics.Route(name)
		return &route{name, crossOrigin.Handler(build(series)), series}
	}
	fixedRoute := func(name string, handler http.Handler) *route {
		return newRoute(name, func(*metrics.Route) http.Handler { return handler })
	}

	graphql := s.newAPI(signer)
	values := blobs.Config{Catalog: c.Catalog, Signer: signer, Thumbnailer: picture.NewThumbnailer(c.Thumbnails)}
	if c.Settings.RedirectBlobs {
		values.Presigner = c.Presigner
	}
	exports := &export.Handler{
		Catalog: c.Catalog, Signer: signer, BlobURLLifetime: c.Limits.URLLifetime, MaxExports: c.Settings.MaxConcurrentExports,
	}
	s.routes = routes{
		graphql:      fixedRoute("graphql", s.access.requireToken(s.answerInTime(compress(c.Settings.Compress, graphql)))),
		subscription: fixedRoute("subscription", s.subscribe(graphql)),
		blobs:        newRoute("blobs", func(m *metrics.Route) http.Handler { return s.meterBlobs(m, blobs.NewHandler(values)) }),
		exports:      newRoute("exports", func(m *metrics.Route) http.Handler { return s.meterExports(m, exports) }),
		health:       fixedRoute("healthz", http.HandlerFunc(serveHealth)),
		metrics:      fixedRoute("metrics", s.access.requireToken(s.metrics.Handler())),
		playground:   fixedRoute("playground", explorer.Playground()),
		explorer:     fixedRoute("explorer", explorer.New(explorer.Config{RedirectsBlobs: c.Settings.RedirectBlobs})),
		other:        fixedRoute("other", http.HandlerFunc(s.serveOther)),
	}
}

// find returns nil for a path that is no route.
func (rs *routes) find(r *http.Request, path string) *route {
	switch {
	case strings.HasPrefix(path, signing.BlobRoute):
		return rs.blobs
	case path == "/graphql" || path == "/graphql/":
		if isWebSocket(r) || strings.HasPrefix(r.Header.Get("Accept"), "text/event-stream") {
			return rs.subscription
		}
		return rs.graphql
	case strings.HasPrefix(path, signing.ExportRoute):
		return rs.exports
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

func isWebSocket(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

func (s *Server) newAPI(signer *signing.Signer) http.Handler {
	c := &s.config
	queries := newTurns(s.memory.queue, "max-concurrent-queries", c.Settings.MaxConcurrentQueries)
	series := s.metrics.Route("graphql")
	handler := api.New(api.Config{
		Catalog: c.Catalog, Signer: signer, Limits: c.Limits, Health: c.Health, Version: c.Version,
		Authorize:   s.access.authorize,
		CheckOrigin: s.access.allowsWebSocket,
		Hooks: cost.Hooks{
			Admit: func(ctx context.Context) (cost.Lease, error) {
				share, err := s.memory.admit(ctx, queries)
				if err != nil {
					return nil, err
				}
				if w, ok := ctx.Value(answerKey{}).(*answer); ok {
					w.share.Store(share)
				}
				return share, nil
			},
			Batch: s.metrics.Batch,
			Done:  func(r cost.Report) { series.Read(r.Reads, r.BytesRead) },
		},
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(signing.WithBaseURL(r.Context(), s.baseURL(r))))
	})
}

// answer ends a query's turn when its reply starts, so that clients which do not read keep nobody else waiting.
type answer struct {
	http.ResponseWriter
	share atomic.Pointer[lease]
}

type answerKey struct{}

func (w *answer) WriteHeader(status int) {
	if share := w.share.Load(); share != nil {
		share.endTurn()
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *answer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// answerInTime ends a reply that is read in a trickle. Unlike a download, it is held in memory until it has gone.
func (s *Server) answerInTime(next http.Handler) http.Handler {
	c := &s.config
	allowed := c.Settings.QueueTimeout + c.Limits.QueryTimeout + 4*c.Settings.ClientTimeout
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(allowed))
		tracked := &answer{ResponseWriter: w}
		next.ServeHTTP(tracked, r.WithContext(context.WithValue(r.Context(), answerKey{}, tracked)))
	})
}

// subscribe ends a stream when shutdown begins. A browser cannot give a WebSocket a header, so one that comes
// without is let through to the API, which asks its first message for the token.
func (s *Server) subscribe(next http.Handler) http.Handler {
	guarded := s.access.requireToken(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.subscriptions.Add(1)
		defer s.subscriptions.Done()
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.draining, cancel)()
		if isWebSocket(r) && r.Header.Get("Authorization") == "" {
			next.ServeHTTP(w, r.WithContext(ctx))
		} else {
			guarded.ServeHTTP(w, r.WithContext(ctx))
		}
	})
}

// routeMeter is the lance.Meter of a request that is no query.
type routeMeter struct {
	series  *metrics.Route
	reserve func(bytes int64) error
}

func (m routeMeter) Read(bytes int64)          { m.series.Read(1, bytes) }
func (m routeMeter) Reserve(bytes int64) error { return m.reserve(bytes) }

// meterBlobs charges the budget for an ordinary binary value, which is decoded whole. Locating a blob takes next
// to nothing, and is not made to wait: a busy API must not stall a video.
func (s *Server) meterBlobs(series *metrics.Route, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		share := &lease{memory: s.memory}
		defer share.Close()
		var needed atomic.Int64
		meter := routeMeter{series, func(bytes int64) error {
			if needed.Add(bytes) < queryBaseBytes {
				return nil
			}
			return share.Reserve(ctx, bytes)
		}}
		next.ServeHTTP(w, r.WithContext(lance.WithMeter(ctx, meter)))
	})
}

// meterExports reserves nothing. An export holds a batch at a time, however much it reads in all, so exports are
// bounded by their number.
func (s *Server) meterExports(series *metrics.Route, next http.Handler) http.Handler {
	meter := routeMeter{series, func(int64) error { return nil }}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(signing.WithBaseURL(lance.WithMeter(r.Context(), meter), s.baseURL(r))))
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
