// Package httperror answers a failed request in the shape of a GraphQL error, so that clients need one parser.
package httperror

import (
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"

	"github.com/lanceql/lanceql/internal/errcode"
)

// Write answers with the status that err's code has.
func Write(w http.ResponseWriter, r *http.Request, err error) {
	WriteStatus(w, r, errcode.Of(err).HTTPStatus(), err)
}

// WriteStatus answers with status. An internal error's cause goes to the log, not to the client.
func WriteStatus(w http.ResponseWriter, r *http.Request, status int, err error) {
	code := errcode.Of(err)
	if code == errcode.Internal {
		slog.ErrorContext(r.Context(), "request failed", "error", err)
	}
	extensions := map[string]any{}
	if coded, ok := errors.AsType[*errcode.Error](err); ok {
		maps.Copy(extensions, coded.Details)
	}
	extensions["code"] = code

	h := w.Header()
	// A handler may have described the content before it failed to read it.
	for _, name := range [...]string{"Content-Length", "Content-Disposition", "Content-Encoding", "Etag"} {
		h.Del(name)
	}
	if status != http.StatusRequestedRangeNotSatisfiable {
		h.Del("Content-Range")
	}
	if status == http.StatusServiceUnavailable {
		h.Set("Retry-After", "1")
	}
	h.Set("Content-Type", "application/json")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	// Writing fails only when the client has gone.
	_ = json.NewEncoder(w).Encode(map[string]any{
		"errors": []any{map[string]any{"message": errcode.Message(err), "extensions": extensions}},
	})
}

// RequireGet answers 405, and returns false, unless the method is GET or HEAD.
func RequireGet(w http.ResponseWriter, r *http.Request) bool {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return true
	}
	w.Header().Set("Allow", "GET, HEAD")
	WriteStatus(w, r, http.StatusMethodNotAllowed, errcode.New(errcode.BadInput, "this URL answers only GET and HEAD"))
	return false
}
