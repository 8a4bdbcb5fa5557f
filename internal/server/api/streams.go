package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/coder/websocket"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/role"
)

const (
	// keepAliveInterval is below the idle timeout of common proxies, and bounds how long a vanished client goes unnoticed.
	keepAliveInterval = 15 * time.Second
	// stallTimeout is how long a client may take to accept one event, or to send connection_init.
	stallTimeout = 30 * time.Second
	// expiredSocketGrace lets a socket's subscriptions say why they ended, before it is closed.
	expiredSocketGrace = time.Second
	// socketReplyCopies is how many copies of a reply gqlgen's WebSocket transport holds while it sends it.
	socketReplyCopies = 3
)

// serveEvents follows the "distinct connections" mode of graphql-sse, in which even a refusal is an event.
// gqlgen's own SSE transport takes no GET, which is all that a browser's EventSource sends.
func (h *Handler) serveEvents(w http.ResponseWriter, r *http.Request, operation *graphql.OperationContext, refusal *graphql.Response) {
	ctx, cancel := role.UserOf(r.Context()).UntilExpiry(r.Context())
	var keepingAlive sync.WaitGroup
	defer keepingAlive.Wait()
	defer cancel()

	// The subscription starts before the headers are sent, so a client that has them misses no commit.
	next := graphql.OneShot(refusal)
	if refusal == nil {
		next, ctx = h.executor.DispatchOperation(ctx, operation)
	}

	var mu sync.Mutex
	controller := http.NewResponseController(w)
	write := func(pieces ...[]byte) {
		mu.Lock()
		defer mu.Unlock()
		_ = controller.SetWriteDeadline(time.Now().Add(stallTimeout)) // not every writer has one
		if _, err := (*net.Buffers)(&pieces).WriteTo(w); err != nil || controller.Flush() != nil {
			cancel()
		}
	}
	w.Header().Set("Content-Type", eventStream+"; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back
	write([]byte(":\n\n"))
	keepingAlive.Go(func() {
		for {
			select {
			case <-time.After(keepAliveInterval):
				write([]byte(":\n\n"))
			case <-ctx.Done():
				return
			}
		}
	})

	writeEvent := func(reply *graphql.Response) {
		blankLineBreaks(reply.Data)
		write(slices.Concat([][]byte{[]byte("event: next\ndata: ")}, encode(reply), [][]byte{[]byte("\n\n")})...)
	}
	for reply := next(ctx); reply != nil; reply = next(ctx) {
		writeEvent(reply)
	}
	if hasExpired(ctx) {
		writeEvent(refuse(ctx, role.ErrExpired))
	}
	if ctx.Err() == nil { // on shutdown the client should reconnect, not take the stream for finished
		write([]byte("event: complete\ndata:\n\n"))
	}
}

func hasExpired(ctx context.Context) bool { return errors.Is(context.Cause(ctx), role.ErrExpired) }

// blankLineBreaks removes those of a JSON cell, which would end an event. In JSON they can only be white space.
func blankLineBreaks(data []byte) {
	for _, lineBreak := range []byte("\r\n") {
		for rest := data; ; {
			i := bytes.IndexByte(rest, lineBreak)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
}

// serveWebSocket speaks graphql-transport-ws, and the older graphql-ws.
func (h *Handler) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	checkOrigin := h.config.CheckOrigin
	if checkOrigin != nil && !checkOrigin(r) {
		send(w, http.StatusForbidden, plainJSON, refuse(r.Context(), errcode.New(errcode.Forbidden, "this origin may not open a WebSocket; see --cors-origin")))
		return
	}
	release := func() {}
	defer func() { release() }()
	transport.Websocket{
		Implementation:        checkedSockets{transport.CoderWebsocketImplementation{AcceptOptions: websocket.AcceptOptions{InsecureSkipVerify: checkOrigin != nil}}},
		InitTimeout:           stallTimeout,
		KeepAlivePingInterval: keepAliveInterval,
		PingPongInterval:      keepAliveInterval,
		PayloadReadLimit:      &h.config.Limits.MaxBodyBytes,
		InitFunc: func(ctx context.Context, payload transport.InitPayload) (context.Context, *transport.InitPayload, error) {
			if h.config.Authorize == nil {
				return ctx, nil, nil
			}
			headers, _ := payload["headers"].(map[string]any) // where GraphiQL and Hasura's clients put it
			user, err := h.config.Authorize(ctx, cmp.Or(r.Header.Get("Authorization"), payload.Authorization(), transport.InitPayload(headers).Authorization()))
			if err != nil {
				return transport.WithWebsocketCloseCode(transport.AppendCloseReason(ctx, string(errcode.Of(err))), closeForbidden), nil, err
			}
			if ctx = role.WithUser(ctx, user); !user.Expires.IsZero() {
				ctx, release = context.WithDeadline(ctx, user.Expires.Add(expiredSocketGrace))
			}
			return ctx, nil, nil
		},
	}.Do(w, r, socketExecutor{h.executor, h})
}

// socketExecutor gives operations on a WebSocket the same refusals as those over HTTP.
type socketExecutor struct {
	graphql.GraphExecutor
	handler *Handler
}

func (e socketExecutor) CreateOperationContext(ctx context.Context, params *graphql.RawParams) (*graphql.OperationContext, gqlerror.List) {
	if expires := role.UserOf(ctx).Expires; !expires.IsZero() && !time.Now().Before(expires) {
		return new(graphql.OperationContext), gqlerror.List{presented(ctx, role.ErrExpired)}
	}
	operation, refusal := e.handler.prepare(ctx, params)
	if refusal != nil {
		return new(graphql.OperationContext), refusal.Errors
	}
	return operation, nil
}

// DispatchOperation ends a subscription with an error when its token expires.
func (e socketExecutor) DispatchOperation(ctx context.Context, operation *graphql.OperationContext) (graphql.ResponseHandler, context.Context) {
	ctx, cancel := role.UserOf(ctx).UntilExpiry(ctx)
	next, ctx := e.GraphExecutor.DispatchOperation(ctx, operation)
	return func(ctx context.Context) *graphql.Response {
		reply := next(ctx)
		if reply == nil {
			if cancel(); hasExpired(ctx) {
				transport.AddSubscriptionError(ctx, presented(ctx, role.ErrExpired))
			}
		}
		return reply
	}, ctx
}
