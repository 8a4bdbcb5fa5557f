package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/semaphore"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/write"
	"github.com/lanceql/lanceql/internal/server/admission"
	"github.com/lanceql/lanceql/internal/server/metrics"
	"github.com/lanceql/lanceql/internal/server/upload"
	"github.com/lanceql/lanceql/lance"
	"github.com/lanceql/lanceql/resolvers"
)

// WriteSettings are the flags of `lanceql serve` that concern writing.
type WriteSettings struct {
	AllowWrites         bool  `help:"Let clients create tables, and add rows and columns. They need the --token, if there is one."`
	MaxConcurrentWrites int   `default:"16" help:"Uploads and commits that run at once."`
	MaxUploadBatchBytes int64 `type:"bytes" default:"256MiB" help:"Size of one batch of an upload, and so of one value."`
}

func (s *WriteSettings) validate() error {
	if s.AllowWrites && (s.MaxConcurrentWrites < 1 || s.MaxUploadBatchBytes < 1) {
		return errors.New("--max-concurrent-writes and --max-upload-batch-bytes must be at least 1")
	}
	return nil
}

// writes is what the requests that write share. It is nil without --allow-writes.
type writes struct {
	settings *Settings
	tables   *write.Tables
	account  *admission.Account
	slots    *semaphore.Weighted
	series   *metrics.Route
}

func (s *Server) newWrites() *writes {
	settings := &s.config.Settings
	if !settings.Writes.AllowWrites {
		return nil
	}
	slots := semaphore.NewWeighted(int64(settings.Writes.MaxConcurrentWrites))
	return &writes{settings, write.New(s.config.Catalog), s.account, slots, s.metrics.Route("uploads")}
}

// allow lets the mutations under next run. With hasRows, the body is their Arrow stream.
func (ws *writes) allow(hasRows bool, next http.Handler) http.Handler {
	if ws == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := &writeRequest{writes: ws, ctx: r.Context(), controller: http.NewResponseController(w)}
		if hasRows {
			request.body = r.Body
		}
		next.ServeHTTP(w, r.WithContext(resolvers.WithWrites(r.Context(), request)))
	})
}

// writeRequest implements resolvers.Writes. A request's mutations run one after another.
type writeRequest struct {
	*writes
	ctx        context.Context
	controller *http.ResponseController
	body       io.Reader // nil once a mutation has taken it
	lease      *admission.Lease
}

func (r *writeRequest) Begin() (context.Context, *write.Tables, func(), error) {
	waiting, cancel := context.WithTimeout(r.ctx, r.settings.QueueTimeout)
	defer cancel()
	if !r.slots.TryAcquire(1) && r.slots.Acquire(waiting, 1) != nil {
		return nil, nil, nil, errcode.New(errcode.Unavailable,
			"the server is running its limit of writes (--max-concurrent-writes); try again shortly").With("limit", "max-concurrent-writes")
	}
	_ = r.controller.SetWriteDeadline(time.Time{}) // The reply is small, and may be due long after a query's would be.
	r.lease = r.account.Export()
	end := func() {
		r.lease.Close()
		r.slots.Release(1)
	}
	return lance.WithMeter(r.ctx, &streamMeter{r.lease, r.ctx, r.series}), r.tables, end, nil
}

func (r *writeRequest) Rows(ctx context.Context) (array.RecordReader, error) {
	if r.body == nil {
		return nil, errcode.New(errcode.BadInput, "this mutation needs an Arrow stream of its own; POST one to /graphql/upload?query=")
	}
	body := uploadBody{r, r.body}
	r.body = nil
	return upload.Open(ctx, body, r.settings.Writes.MaxUploadBatchBytes)
}

// uploadBody drops a client that stalls for --client-timeout, however long its whole upload takes.
type uploadBody struct {
	request *writeRequest
	body    io.Reader
}

func (b uploadBody) Read(p []byte) (int, error) {
	r := b.request
	_ = r.controller.SetReadDeadline(time.Now().Add(r.settings.ClientTimeout)) // Not every connection has one.
	r.lease.SetSending(true)
	defer r.lease.SetSending(false)
	return b.body.Read(p)
}
