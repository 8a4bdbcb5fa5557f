package api

import (
	"context"
	"mime"
	"net/http"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/internal/errcode"
)

// UploadRoute takes a mutation in its query string, and that mutation's data as its body.
const UploadRoute = "/graphql/upload"

const arrowStream = "application/vnd.apache.arrow.stream"

type postedKey struct{}

// asPosted marks the only requests that may hold a mutation. A page of any origin can cause a GET.
func asPosted(ctx context.Context) context.Context { return context.WithValue(ctx, postedKey{}, true) }

var errNotPosted = errcode.New(errcode.BadInput, "a mutation must be sent by POST, to a server that was started with --allow-writes")

func checkPosted(ctx context.Context, operation *graphql.OperationContext) error {
	if operation.Operation.Operation == ast.Mutation && ctx.Value(postedKey{}) == nil {
		return errNotPosted
	}
	return nil
}

// ServeUpload serves UploadRoute. It leaves the body to the mutation's resolver.
func (h *Handler) ServeUpload(w http.ResponseWriter, r *http.Request) {
	ctx := asPosted(r.Context())
	usage := errcode.New(errcode.BadInput, "POST an Arrow stream with Content-Type: %s, and give its mutation as ?query=", arrowStream)
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		send(w, http.StatusMethodNotAllowed, plainJSON, refuse(ctx, usage))
		return
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != arrowStream {
		send(w, http.StatusUnsupportedMediaType, plainJSON, refuse(ctx, usage))
		return
	}
	params, status, err := h.readParams(w, &http.Request{Method: http.MethodGet, URL: r.URL})
	if err != nil {
		send(w, status, plainJSON, refuse(ctx, err))
		return
	}
	operation, refusal := h.prepare(ctx, params)
	if refusal == nil && operation.Operation.Operation != ast.Mutation {
		refusal = refuse(ctx, usage)
	}
	h.answer(ctx, operation, refusal, func(reply *graphql.Response) { send(w, statusOf(reply, plainJSON), plainJSON, reply) })
}
