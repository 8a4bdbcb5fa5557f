package export

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"path"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/server/httperror"
	"github.com/lanceql/lanceql/internal/signing"
)

const (
	defaultMaxExports = 8
	defaultMaxWait    = 30 * time.Second

	// A condition's nesting was checked when it was signed, perhaps by a replica with another limit.
	signedDepth = 8 << 10
	// parsedBytesPerByte is about what a condition takes, once compiled, for each byte of its text.
	parsedBytesPerByte = 32
)

// Handler serves signed export URLs, and requests that are posted.
type Handler struct {
	Catalog *catalog.Catalog
	Signer  *signing.Signer
	Roles   role.Set
	Rules   *query.RuleCache
	// BaseURL says where the client of a request reaches this server.
	BaseURL func(*http.Request) string
	// NoIndices answers every condition by scanning.
	NoIndices bool
	// Limits bound a posted request, and give the lifetime of blobs' URLs, which counts from the start of the download.
	Limits limits.Limits
	// Logger records exports that fail midway. Nil is the default logger.
	Logger *slog.Logger
	// MaxExports bounds those that run at once, and so their memory. Zero is 8.
	MaxExports int

	// Only tests set these.
	limits  batchLimits
	maxWait time.Duration

	once  sync.Once
	slots *semaphore.Weighted
}

// ServeHTTP serves a signed URL.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !httperror.RequireGet(w, r) {
		return
	}
	claim, err := h.Signer.ParseExport(r.URL.Path)
	if err != nil {
		httperror.Write(w, r, err)
		return
	}
	h.serve(w, r, len(claim.Query), func(ctx context.Context) (view *query.View, request query.ExportRequest, err error) {
		if err := json.Unmarshal(claim.Query, &request); err != nil {
			return nil, request, fmt.Errorf("decoding a signed export: %w", err)
		}
		user, err := h.userOf(claim)
		if err == nil {
			view, err = h.begin(user, signedDepth).OpenSnapshot(ctx, claim.Snapshot)
		}
		return view, request, err
	})
}

// userOf is whom a URL was signed for, with that role's rules as they are now.
func (h *Handler) userOf(claim signing.ExportClaim) (user role.User, _ error) {
	if claim.Role == "" {
		return user, nil
	}
	if user.Role = h.Roles.Find(claim.Role); user.Role == nil {
		return user, errcode.New(errcode.Forbidden, "this URL is for the role %q, which this server does not have", claim.Role)
	}
	decoder := json.NewDecoder(bytes.NewReader(claim.Claims))
	decoder.UseNumber()
	err := decoder.Decode(&user.Claims)
	return user, err
}

// parser decodes a request, and opens the version that it names.
type parser func(context.Context) (*query.View, query.ExportRequest, error)

func (h *Handler) begin(user role.User, maxDepth int) *query.Tx {
	return query.Begin(query.Config{Catalog: h.Catalog, NoIndices: h.NoIndices, Limits: limits.Limits{MaxDepth: maxDepth}, Rules: h.Rules}, user)
}

// serve parses a request only once it has a slot, so that those which wait hold little memory.
func (h *Handler) serve(w http.ResponseWriter, r *http.Request, requestBytes int, parse parser) {
	ctx := r.Context()
	if r.Method != http.MethodHead {
		if err := h.admit(ctx); err != nil {
			httperror.Write(w, r, err)
			return
		}
		defer h.slots.Release(1)
	}
	e, err := h.open(r, requestBytes, parse)
	if err != nil {
		httperror.Write(w, r, err)
		return
	}
	setHeaders(w.Header(), e)
	if r.Method == http.MethodHead {
		return
	}

	body := &responseBody{to: w}
	out := formats[e.Format].newEncoder(ctx, e, body)
	switch err := e.run(ctx, out); {
	case err == nil:
	case !body.begun:
		httperror.Write(w, r, err)
	default:
		if ctx.Err() == nil && !body.failed {
			cmp.Or(h.Logger, slog.Default()).ErrorContext(ctx, "export failed midway", "table", e.snapshot.Table, "error", err)
		}
		out.abandon(errcode.Message(err))
		_ = http.NewResponseController(w).Flush()
		// This drops the connection without the last chunk, so that HTTP clients see the failure too.
		panic(http.ErrAbortHandler)
	}
}

func (h *Handler) open(r *http.Request, requestBytes int, parse parser) (*exporter, error) {
	ctx := r.Context()
	if err := cost.Reserve(ctx, int64(requestBytes)*parsedBytesPerByte); err != nil {
		return nil, err
	}
	view, request, err := parse(ctx)
	if err != nil {
		return nil, err
	}
	export, err := view.Export(ctx, request)
	if err != nil {
		return nil, err
	}
	return &exporter{
		Export: export, snapshot: view.Snapshot, table: view.Lance(), metadata: view.Metadata(), fields: describe(export),
		limits: cmp.Or(h.limits, defaultLimits), links: newLinker(h.Signer, h.BaseURL(r), view, h.Limits.DefaultURLLifetime()),
	}, nil
}

// admit waits for a slot, which the caller must release.
func (h *Handler) admit(ctx context.Context) error {
	limit := cmp.Or(h.MaxExports, defaultMaxExports)
	h.once.Do(func() { h.slots = semaphore.NewWeighted(int64(limit)) })
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(h.maxWait, defaultMaxWait))
	defer cancel()
	if h.slots.Acquire(ctx, 1) != nil {
		return errcode.New(errcode.Unavailable, "the server is running its limit of %d exports; try again shortly", limit).With("limit", limit)
	}
	return nil
}

func setHeaders(header http.Header, e *exporter) {
	format := formats[e.Format]
	name := fmt.Sprintf("%s-v%d.%s", path.Base(e.snapshot.Table), e.snapshot.Version, format.extension)
	header.Set("Content-Type", format.contentType)
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set("Accept-Ranges", "none")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
}

// responseBody knows whether the status has been sent, and whether the client has gone.
type responseBody struct {
	to            io.Writer
	begun, failed bool
}

func (b *responseBody) Write(p []byte) (int, error) {
	n, err := b.to.Write(p)
	b.begun, b.failed = true, err != nil
	return n, err
}
