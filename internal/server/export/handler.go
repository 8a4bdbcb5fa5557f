package export

import (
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
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/server/httperror"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

const (
	contentType = "application/vnd.apache.arrow.stream"

	defaultMaxExports = 8
	defaultMaxWait    = 30 * time.Second

	// A condition's nesting was checked when it was signed, and cannot be deeper than its URL is long.
	signedDepth = signing.MaxExportBytes
)

// Handler serves /exports/.
type Handler struct {
	Catalog *catalog.Catalog
	Signer  *signing.Signer
	// BaseURL says where the client of a request reaches this server.
	BaseURL func(*http.Request) string
	// NoIndices answers every condition by scanning.
	NoIndices bool
	// BlobURLLifetime counts from the start of the download.
	BlobURLLifetime time.Duration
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

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !httperror.RequireGet(w, r) {
		return
	}
	ctx := r.Context()
	e, err := h.open(ctx, r.URL.Path, h.BaseURL(r))
	if err != nil {
		httperror.Write(w, r, err)
		return
	}
	setHeaders(w.Header(), e.claim.Snapshot)
	if r.Method == http.MethodHead {
		return
	}
	if err := h.admit(ctx); err != nil {
		httperror.Write(w, r, err)
		return
	}
	defer h.slots.Release(1)

	body := &responseBody{to: w}
	e.out = newStream(body, func(to io.Writer, blobs []lance.Blob) error { return copyBlobs(ctx, e.table, to, blobs) })
	switch err := e.run(ctx); {
	case err == nil:
	case !body.begun:
		httperror.Write(w, r, err)
	default:
		if ctx.Err() == nil && !body.failed {
			cmp.Or(h.Logger, slog.Default()).ErrorContext(ctx, "export failed midway", "table", e.claim.Table, "error", err)
		}
		e.out.abandon(errcode.Message(err))
		_ = http.NewResponseController(w).Flush()
		// This drops the connection without the last chunk, so that HTTP clients see the failure too.
		panic(http.ErrAbortHandler)
	}
}

func (h *Handler) open(ctx context.Context, urlPath, baseURL string) (*exporter, error) {
	claim, err := h.Signer.ParseExport(urlPath)
	if err != nil {
		return nil, err
	}
	var request query.ExportRequest
	if err := json.Unmarshal(claim.Query, &request); err != nil {
		return nil, fmt.Errorf("decoding a signed export: %w", err)
	}
	tx := query.Begin(query.Config{Catalog: h.Catalog, NoIndices: h.NoIndices, Limits: limits.Limits{MaxDepth: signedDepth}})
	view, err := tx.OpenSnapshot(ctx, claim.Snapshot)
	if err != nil {
		return nil, err
	}
	export, err := view.Export(ctx, request)
	if err != nil {
		return nil, err
	}
	return &exporter{
		Export: export, table: view.Lance(), fields: describe(export.Columns, export.Blobs),
		limits: cmp.Or(h.limits, defaultLimits), signer: h.Signer, baseURL: baseURL,
		claim: signing.BlobClaim{Snapshot: claim.Snapshot, Expires: h.Signer.Expiry(h.BlobURLLifetime)},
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

func setHeaders(header http.Header, snapshot catalog.Snapshot) {
	name := fmt.Sprintf("%s-v%d.arrows", path.Base(snapshot.Table), snapshot.Version)
	header.Set("Content-Type", contentType)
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
