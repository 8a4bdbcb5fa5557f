package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/munnerz/goautoneg"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
)

// This file follows https://graphql.github.io/graphql-over-http/draft/.

const (
	plainJSON   = "application/json"
	graphqlJSON = "application/graphql-response+json"
	eventStream = "text/event-stream"
)

func (h *Handler) serveRequest(w http.ResponseWriter, r *http.Request) {
	mediaType := negotiate(r.Header.Get("Accept"))
	params, status, err := h.readParams(w, r)
	if err != nil {
		send(w, status, mediaType, refuse(r.Context(), err))
		return
	}
	if r.Method == http.MethodPost && mediaType != eventStream {
		r = r.WithContext(asPosted(r.Context()))
	}
	operation, refusal := h.prepare(r.Context(), params)
	if mediaType == eventStream {
		h.serveEvents(w, r, operation, refusal)
		return
	}
	h.answer(r.Context(), operation, refusal, func(reply *graphql.Response) { send(w, statusOf(reply, mediaType), mediaType, reply) })
}

// negotiate picks the most preferred type that we have, and plain JSON if the client names none of them.
func negotiate(accept string) string {
	for _, wanted := range goautoneg.ParseAccept(strings.ToLower(accept)) { // the most preferred first
		if mediaType := wanted.Type + "/" + wanted.SubType; wanted.Q > 0 && slices.Contains([]string{plainJSON, graphqlJSON, eventStream}, mediaType) {
			return mediaType
		}
	}
	return plainJSON
}

// readParams returns, with an error, the status to answer with.
func (h *Handler) readParams(w http.ResponseWriter, r *http.Request) (*graphql.RawParams, int, error) {
	params, most := new(graphql.RawParams), h.config.Limits.MaxBodyBytes
	tooLarge := func() (*graphql.RawParams, int, error) {
		return nil, http.StatusRequestEntityTooLarge, limits.Exceeded("max-body-bytes", "the request is larger than %d bytes", most)
	}
	if max(r.ContentLength, int64(len(r.URL.RawQuery))) > most {
		return tooLarge()
	}
	var err error
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		query := r.URL.Query()
		params.Query, params.OperationName = query.Get("query"), query.Get("operationName")
		for name, into := range map[string]*map[string]any{"variables": &params.Variables, "extensions": &params.Extensions} {
			if text := query.Get(name); text != "" && err == nil {
				err = decodeJSON(name, []byte(text), into)
			}
		}
	case http.MethodPost:
		if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != plainJSON {
			return nil, http.StatusUnsupportedMediaType, errcode.New(errcode.BadInput, `send the query as {"query": "..."} with Content-Type: application/json`)
		}
		body, readErr := io.ReadAll(http.MaxBytesReader(w, r.Body, most))
		if _, ok := errors.AsType[*http.MaxBytesError](readErr); ok {
			return tooLarge()
		} else if readErr != nil {
			return nil, http.StatusBadRequest, errcode.New(errcode.BadInput, "the request's body did not arrive whole")
		}
		err = decodeJSON("the request's body", body, params)
	default:
		w.Header().Set("Allow", "GET, HEAD, POST")
		return nil, http.StatusMethodNotAllowed, errcode.New(errcode.BadInput, "use GET or POST")
	}
	if err == nil && params.Query == "" && params.Extensions["persistedQuery"] == nil {
		err = errcode.New(errcode.BadInput, "the request has no query; /playground is the place to write one")
	}
	return params, http.StatusBadRequest, err
}

// decodeJSON keeps every digit of a number.
func decodeJSON(what string, text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return errcode.New(errcode.BadInput, "%s must be one JSON object, not a JSON %s", what, wrong.Value)
		}
		return errcode.New(errcode.BadInput, "%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return errcode.New(errcode.BadInput, "%s is not JSON: %v", what, err)
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return errcode.New(errcode.BadInput, "%s has text after its JSON object", what)
	}
	return nil
}

// statusOf is 200 for any response with data. One without is 200 only to the clients that
// cannot tell our errors from a proxy's, unless it is worth trying again.
func statusOf(response *graphql.Response, mediaType string) int {
	if response.Data != nil {
		return http.StatusOK
	}
	switch code, _ := response.Errors[0].Extensions["code"].(string); {
	case code == string(errcode.Unavailable) || code == string(errcode.Internal):
		return errcode.Code(code).HTTPStatus()
	case mediaType == plainJSON || code == "PERSISTED_QUERY_NOT_FOUND":
		return http.StatusOK
	case code == string(errcode.Timeout):
		return errcode.Timeout.HTTPStatus()
	default:
		return http.StatusBadRequest
	}
}

func send(w http.ResponseWriter, status int, mediaType string, response *graphql.Response) {
	if mediaType == eventStream {
		mediaType = plainJSON
	}
	pieces, length := encode(response), 0
	for _, piece := range pieces {
		length += len(piece)
	}
	header := w.Header()
	header.Set("Content-Type", mediaType+"; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(length))
	header.Set("Cache-Control", "no-store") // the latest version moves, and URLs expire
	if status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	for _, piece := range pieces {
		_, _ = w.Write(piece) // the client has gone
	}
}
