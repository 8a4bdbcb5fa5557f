package api

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/response"
)

// maxRequestErrors bounds a refusal, since the validator can find a fault in every pair of fields.
const maxRequestErrors = 100

// prepare parses, validates and prices a request. It returns an operation to run, or else the refusal.
func (h *Handler) prepare(ctx context.Context, params *graphql.RawParams) (_ *graphql.OperationContext, refusal *graphql.Response) {
	defer recoverInto(ctx, &refusal)
	acceptWholeFloats(params.Variables)
	operation, errs := h.executor.CreateOperationContext(graphql.StartOperationTrace(ctx), params)
	if len(errs) == 0 {
		return operation, nil
	}
	if operation.Doc != nil && len(operation.Doc.Operations) > 1 && operation.Operation == nil && params.OperationName == "" {
		errs[0].Message = "the document has several operations; say which to run with operationName"
	}
	errs = errs[:min(len(errs), maxRequestErrors)]
	for i, err := range errs {
		clarify(err, params.Query)
		errs[i] = response.PresentError(ctx, err)
	}
	return nil, response.Refusal(errs...)
}

// answer runs a query, unless it was refused, and passes deliver its one response. That is valid until deliver returns.
func (h *Handler) answer(ctx context.Context, operation *graphql.OperationContext, refusal *graphql.Response, deliver func(*graphql.Response)) {
	if refusal == nil && operation.Operation.Operation == ast.Subscription {
		refusal = refuse(ctx, errcode.New(errcode.BadInput, "a subscription needs a WebSocket, or a request with Accept: text/event-stream"))
	}
	if refusal != nil {
		deliver(refusal)
		return
	}
	next, ctx := h.executor.DispatchOperation(ctx, operation)
	reply := next(ctx)
	defer next(ctx) // this releases the reply's memory
	deliver(reply)
}

func refuse(ctx context.Context, err error) *graphql.Response {
	return response.Refusal(response.PresentError(ctx, err))
}

func recoverInto(ctx context.Context, reply **graphql.Response) {
	if panicked := recover(); panicked != nil {
		*reply = refuse(ctx, response.Recover(ctx, panicked))
	}
}

// encode gives a response's JSON in pieces, so that its data is neither scanned nor copied again.
// A query that did not run has no data, not even null.
func encode(response *graphql.Response) [][]byte {
	head := []byte("{")
	if len(response.Errors) > 0 {
		head = append(appendJSON(append(head, `"errors":`...), response.Errors), ',')
	}
	var tail []byte
	if response.Data != nil {
		head, tail = append(head, `"data":`...), append(tail, ',')
	}
	tail = append(appendJSON(append(tail, `"extensions":`...), response.Extensions), '}')
	return [][]byte{head, response.Data, tail}
}

func appendJSON(dst []byte, value any) []byte {
	text, err := json.Marshal(value)
	if err != nil { // errors and costs hold only strings and integers
		panic(err)
	}
	return append(dst, text...)
}

// guard is the gqlgen extension that applies the limits which can be checked before a query runs.
type guard struct {
	limits    Limits
	documents graphql.Cache[*ast.QueryDocument]
}

func (guard) ExtensionName() string                   { return "Limits" }
func (guard) Validate(graphql.ExecutableSchema) error { return nil }

func (g guard) MutateOperationParameters(ctx context.Context, params *graphql.RawParams) *gqlerror.Error {
	err := checkVariables(g.limits, params.Variables)
	if _, checked := g.documents.Get(ctx, params.Query); err == nil && !checked {
		err = checkText(g.limits, params.Query)
	}
	return presented(ctx, err)
}

func (g guard) MutateOperationContext(ctx context.Context, operation *graphql.OperationContext) *gqlerror.Error {
	return presented(ctx, cmp.Or(checkPosted(ctx, operation), checkOperation(g.limits, operation)))
}

func presented(ctx context.Context, err error) *gqlerror.Error {
	if err == nil {
		return nil
	}
	return response.PresentError(ctx, err)
}

const (
	documentCacheBytes  = 16 << 20
	astBytesPerByte     = 64 // about what a parsed query takes for each byte of dense text
	persistedCacheBytes = 16 << 20
)

// textCache is a graphql.Cache that is bounded in bytes, because clients choose the size of its entries.
type textCache[V any] struct {
	entries *cache.Cache[textKey, V]
	schema  uint64
}

type textKey struct {
	schema uint64
	text   string
}

func newTextCache[V any](bytes int64, size func(string, V) int) textCache[V] {
	const entryBytes = 128
	return textCache[V]{entries: cache.New(cache.Options[textKey, V]{
		Capacity: bytes,
		Size:     func(key textKey, value V) int { return entryBytes + size(key.text, value) },
	})}
}

// ofSchema shares the bound, and no entry: a document that is valid in one schema need not be in another.
func (c textCache[V]) ofSchema(serial uint64) textCache[V] { return textCache[V]{c.entries, serial} }

func (c textCache[V]) Get(_ context.Context, text string) (V, bool) {
	return c.entries.Get(textKey{c.schema, text})
}

func (c textCache[V]) Add(_ context.Context, text string, value V) {
	c.entries.Set(textKey{c.schema, text}, value)
}
