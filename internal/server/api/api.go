// Package api serves the GraphQL API: over GET, POST, WebSocket and server-sent events, and in process.
package api

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/executor"
	"github.com/99designs/gqlgen/graphql/handler/extension"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/health"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/aggregate"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/response"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/internal/typed"
	"github.com/lanceql/lanceql/resolvers"
)

// Limits are the flags that bound one query.
type Limits = limits.Limits

// DefaultLimits are the flags' defaults.
func DefaultLimits() Limits { return limits.Default() }

// Config is what the API is served from.
type Config struct {
	Catalog *catalog.Catalog
	Signer  *signing.Signer
	Limits  Limits
	// Pictures says what the server that answers the URLs can render.
	Pictures picture.Settings
	// Typed gives the schemas of /graphql/typed. nil gives one without a configuration, and so without roles.
	Typed *typed.Registry
	// Rules keeps the rows that roles may see. It may be nil.
	Rules *query.RuleCache
	// NoIndices answers every query by scanning.
	NoIndices bool
	// Health answers for storage and findings. nil gives one with the default options.
	Health *health.Inspector
	// Version is what Server.version reports.
	Version string
	Hooks   cost.Hooks
	// BaseURL says where the client of an HTTP request reaches this server. Signed URLs start with it.
	BaseURL func(*http.Request) string
	// Authorize checks the Authorization that a WebSocket gives in its upgrade request, or else in
	// connection_init. nil admits everyone. Other requests are the caller's to check, and to give role.WithUser.
	Authorize func(ctx context.Context, header string) (role.User, error)
	// CheckOrigin says whether a page may open a WebSocket. nil admits only our own.
	CheckOrigin func(*http.Request) bool
}

// Handler serves /graphql, or /graphql/typed.
type Handler struct {
	config    Config
	root      *resolvers.Root
	documents textCache[*ast.QueryDocument]
	persisted extension.AutomaticPersistedQuery
	executor  graphql.GraphExecutor
}

// New returns the API. config.Limits must have passed Validate.
func New(config Config) *Handler {
	if config.Typed == nil {
		config.Typed = typed.NewRegistry(config.Catalog, genericSchema())
	}
	if config.Health == nil {
		config.Health = health.New(config.Catalog.Reader().Store(), health.Options{})
	}
	root := resolvers.New(resolvers.Config{
		Config: response.Config{
			Config: query.Config{Catalog: config.Catalog, Limits: config.Limits, NoIndices: config.NoIndices, Statistics: aggregate.NewCache(), Rules: config.Rules},
			Signer: config.Signer, Pictures: config.Pictures, Hooks: config.Hooks,
		},
		Health: config.Health, Typed: config.Typed, Version: config.Version,
	})
	h := &Handler{config: config, root: root}
	h.documents = newTextCache(documentCacheBytes, func(query string, _ *ast.QueryDocument) int { return len(query) * astBytesPerByte })
	h.persisted.Cache = newTextCache(persistedCacheBytes, func(hash, query string) int { return len(hash) + len(query) })
	h.executor = h.newExecutor(graph.NewExecutableSchema(graph.Config{Resolvers: root, Schema: genericSchema()}), 0, h.persisted)
	return h
}

// newExecutor runs one schema, which serial tells from the others. The extensions come before our own.
func (h *Handler) newExecutor(schema graphql.ExecutableSchema, serial uint64, extensions ...graphql.HandlerExtension) *executor.Executor {
	documents := h.documents.ofSchema(serial)
	e := executor.New(schema)
	e.SetErrorPresenter(response.PresentError)
	e.SetRecoverFunc(response.Recover)
	e.SetQueryCache(documents)
	for _, used := range append(extensions, extension.Introspection{}, guard{h.config.Limits, documents}, h.root) {
		e.Use(used)
	}
	return e
}

// genericSchema leaves out the directive that gqlgen adds to every schema. A response is always sent whole.
func genericSchema() *ast.Schema {
	schema := *graph.NewExecutableSchema(graph.Config{}).Schema()
	schema.Directives = maps.Clone(schema.Directives)
	delete(schema.Directives, "defer")
	return &schema
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	client, serve := response.Client{BaseURL: h.config.BaseURL(r)}, h.serveRequest
	if IsWebSocket(r) {
		client.ReplyCopies, serve = socketReplyCopies, h.serveWebSocket
	}
	serve(w, r.WithContext(resolvers.WithClient(r.Context(), client)))
}

// IsWebSocket reports whether r asks for a WebSocket.
func IsWebSocket(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// WantsStream reports whether r will be answered over a WebSocket or with server-sent events.
func WantsStream(r *http.Request) bool {
	return IsWebSocket(r) || negotiate(r.Header.Get("Accept")) == eventStream
}

// Request is one query. Numbers in Variables are json.Number, int64 or float64.
type Request struct {
	Query         string
	OperationName string
	Variables     map[string]any
	// BaseURL is a server that would honour signed URLs. Without one, none is issued.
	BaseURL string `json:"-"`
}

// Response is the answer to a Request.
type Response struct {
	JSON []byte
	// Failed is true if it holds any error.
	Failed bool
}

// Execute answers one query without HTTP.
func (h *Handler) Execute(ctx context.Context, request Request) Response {
	params := &graphql.RawParams{Query: request.Query, OperationName: request.OperationName, Variables: request.Variables}
	ctx = resolvers.WithClient(ctx, response.Client{BaseURL: strings.TrimRight(request.BaseURL, "/")})
	var result Response
	operation, refusal := h.prepare(ctx, params)
	h.answer(ctx, operation, refusal, func(reply *graphql.Response) {
		result = Response{bytes.Join(encode(reply), nil), len(reply.Errors) > 0}
	})
	return result
}
