package export

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/server/httperror"
	"github.com/lanceql/lanceql/lance"
)

// PostRoute takes an export's arguments as a body. It is under /graphql, and not under /exports/, because it is
// not signed: a proxy that guards the API and lets signed URLs through must guard it too.
const PostRoute = "/graphql/export"

// posted is the body of a request to PostRoute. Its keys are the arguments of table, exportUrl and take.
type posted struct {
	query.ExportRequest
	Table   string `json:"table"`
	Branch  string `json:"branch"`
	Version int64  `json:"version"`
	Tag     string `json:"tag"`
	// A key is a number, or a string of digits.
	RowIDs    []json.Number `json:"rowIds"`
	Addresses []json.Number `json:"addresses"`
	Offsets   []json.Number `json:"offsets"`
}

// ServePost serves PostRoute. The caller has checked the token, and put its user in the context.
func (h *Handler) ServePost(w http.ResponseWriter, r *http.Request) {
	body, status, err := h.readBody(w, r)
	if err != nil {
		httperror.WriteStatus(w, r, status, err)
		return
	}
	h.serve(w, r, len(body), func(ctx context.Context) (*query.View, query.ExportRequest, error) {
		p, err := h.decode(body)
		if err != nil {
			return nil, query.ExportRequest{}, err
		}
		view, err := h.begin(role.UserOf(ctx), h.Limits.MaxDepth).Open(ctx, p.Table, lance.At{Branch: p.Branch, Version: p.Version, Tag: p.Tag})
		return view, p.ExportRequest, err
	})
}

// readBody returns, with an error, the status to answer with.
func (h *Handler) readBody(w http.ResponseWriter, r *http.Request) ([]byte, int, error) {
	usage := errcode.New(errcode.BadInput, `POST {"table": "..."} and the arguments of exportUrl, with Content-Type: application/json`)
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, http.StatusMethodNotAllowed, usage
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return nil, http.StatusUnsupportedMediaType, usage
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, h.Limits.MaxBodyBytes))
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, http.StatusRequestEntityTooLarge, limits.Exceeded("max-body-bytes", "the request is larger than %d bytes", large.Limit)
	} else if err != nil {
		return nil, http.StatusBadRequest, errcode.New(errcode.BadInput, "the request's body did not arrive whole")
	}
	return body, http.StatusOK, nil
}

// decode refuses a key that it does not know, since a misspelt condition would export every row.
func (h *Handler) decode(body []byte) (p posted, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&p)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return p, errcode.New(errcode.BadInput, "%s cannot be a JSON %s", strings.TrimPrefix(wrong.Field, "ExportRequest."), wrong.Value)
	}
	switch {
	case err != nil:
		return p, errcode.New(errcode.BadInput, "the body must be a JSON object of an export's arguments: %s", strings.TrimPrefix(err.Error(), "json: "))
	case len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0:
		return p, errcode.New(errcode.BadInput, "the body has text after its JSON object")
	case p.Table == "":
		return p, errcode.New(errcode.BadInput, "the body names no table")
	}
	for kind, keys := range [...][]json.Number{query.ByRowID: p.RowIDs, query.ByAddress: p.Addresses, query.ByOffset: p.Offsets} {
		switch {
		case keys == nil:
			continue
		case p.Keys != nil:
			return p, errcode.New(errcode.BadInput, "give only one of rowIds, addresses and offsets")
		case len(keys) > h.Limits.MaxTakeKeys:
			return p, limits.Exceeded("max-take-keys", "there are %d keys, and may be at most %d; send them in parts", len(keys), h.Limits.MaxTakeKeys)
		}
		p.Keys = &query.Keys{Kind: query.KeyKind(kind), Values: make([]uint64, len(keys))}
		for i, key := range keys {
			if p.Keys.Values[i], err = strconv.ParseUint(string(key), 10, 64); err != nil {
				return p, errcode.New(errcode.BadInput, "a row's key is a whole number from 0, and %.40q is not", key)
			}
		}
	}
	return p, nil
}
