package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"runtime/debug"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/server/httperror"
)

// statusClientLeft is nginx's mark for a request whose client did not wait. It is logged and counted, never sent.
const statusClientLeft = 499

func (s *Server) ServeHTTP(raw http.ResponseWriter, r *http.Request) {
	start := time.Now()
	conn, _ := r.Context().Value(connKey{}).(*stallConn)
	w := &response{ResponseWriter: raw, conn: conn}
	found, r := s.route(r)
	found.series.Begin()
	defer func() {
		cause := recover()
		broken := cause != nil && handlePanic(w, r, cause)
		w.begin()
		if w.status >= http.StatusInternalServerError && r.Context().Err() != nil {
			w.status = statusClientLeft
		}
		took := time.Since(start)
		found.series.End(w.status, w.bytes, took)
		s.log(w, r, found.name, took)
		if broken {
			panic(http.ErrAbortHandler)
		}
	}()
	if found.isSigned {
		shareWithAnyOrigin(w.Header())
	}
	if err := s.access.checkHost(r.Host); err != nil {
		httperror.Write(w, r, err)
		return
	}
	found.handler.ServeHTTP(w, r)
}

// route finds a request's route, whether or not a proxy has taken off the path prefix of --public-url.
func (s *Server) route(r *http.Request) (*route, *http.Request) {
	if rest, ok := strings.CutPrefix(r.URL.Path, s.prefix); ok && s.prefix != "" {
		if found := s.routes.find(r, rest); found != nil {
			stripped, location := *r, *r.URL
			location.Path, location.RawPath = rest, ""
			stripped.URL = &location
			return found, &stripped
		}
	}
	if found := s.routes.find(r, r.URL.Path); found != nil {
		return found, r
	}
	return s.routes.other, r
}

func (s *Server) serveOther(w http.ResponseWriter, r *http.Request) {
	// The pages use relative URLs, which a final slash changes. The redirects are relative for the same reason.
	switch target := (&url.URL{Path: path.Base(s.prefix) + "/"}).String(); {
	case r.URL.Path == s.prefix && s.prefix != "":
		w.Header().Set("Location", target)
	case strings.TrimPrefix(r.URL.Path, s.prefix) == "/playground/":
		w.Header().Set("Location", "../playground")
	default:
		httperror.Write(w, r, errcode.New(errcode.NotFound, "there is nothing at this path; the API is at /graphql, and the explorer at /"))
		return
	}
	w.WriteHeader(http.StatusTemporaryRedirect)
}

// handlePanic answers 500 if it still can, and otherwise reports that the connection must be broken.
func handlePanic(w *response, r *http.Request, cause any) (broken bool) {
	if err, ok := cause.(error); ok && errors.Is(err, http.ErrAbortHandler) {
		return true
	}
	err := fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	if w.status != 0 {
		slog.ErrorContext(r.Context(), "request failed", "error", err)
		return true
	}
	httperror.Write(w, r, err)
	return false
}

// log names the route, and never the path, query string or a header: those hold signatures and tokens.
func (s *Server) log(w *response, r *http.Request, routeName string, took time.Duration) {
	level := slog.LevelDebug
	switch {
	case w.status >= http.StatusInternalServerError:
		level = slog.LevelWarn
	case s.config.Settings.AccessLog, w.status >= http.StatusBadRequest && w.status != http.StatusNotFound && w.status != statusClientLeft:
		level = slog.LevelInfo
	}
	if !slog.Default().Enabled(r.Context(), level) {
		return
	}
	slog.LogAttrs(r.Context(), level, "request",
		slog.String("method", r.Method[:min(len(r.Method), len(http.MethodOptions))]), slog.String("route", routeName),
		slog.Int("status", w.status), slog.Int64("bytes", w.bytes),
		slog.Float64("ms", float64(took.Microseconds())/1000), slog.String("client", r.RemoteAddr))
}
