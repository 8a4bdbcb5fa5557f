package server

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/lanceql/lanceql/internal/server/admission"
	"github.com/lanceql/lanceql/internal/server/httperror"
	"github.com/lanceql/lanceql/internal/server/metrics"
	"github.com/lanceql/lanceql/lance"
)

const (
	// smallBodyBytes is the most that a query may send without reserving memory for it.
	smallBodyBytes = 4 << 10
	// parsedBytesPerByte is about what a request takes, once parsed, for each byte that was sent.
	parsedBytesPerByte = 32
)

// streamMeter is the lance.Meter of a download or an export. Its reads show in the metrics as they happen.
type streamMeter struct {
	*admission.Lease
	ctx    context.Context
	series *metrics.Route
}

func (m *streamMeter) Read(bytes int64)          { m.series.Read(1, bytes) }
func (m *streamMeter) Reserve(bytes int64) error { return m.Lease.Reserve(m.ctx, bytes) }

// meterStream gives each request a lease, which it holds until its last byte has been sent.
func meterStream(newLease func() *admission.Lease, series *metrics.Route, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lease := newLease()
		defer lease.Close()
		w.(*response).lease = lease
		next.ServeHTTP(w, r.WithContext(lance.WithMeter(r.Context(), &streamMeter{lease, r.Context(), series})))
	})
}

// reserveBody makes a large query wait for memory before it is read and parsed, and not after.
func (s *Server) reserveBody(next http.Handler) http.Handler {
	most := s.config.Limits.MaxBodyBytes
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size := r.ContentLength
		if size < 0 {
			// A body in chunks has no stated length. An error here recurs when the API reads on.
			head, _ := io.ReadAll(io.LimitReader(r.Body, smallBodyBytes+1))
			if size = int64(len(head)); size > smallBodyBytes {
				size = most
			}
			r = r.WithContext(r.Context())
			r.Body = struct {
				io.Reader
				io.Closer
			}{io.MultiReader(bytes.NewReader(head), r.Body), r.Body}
		}
		// The API refuses what is too large without reading it.
		if size = max(size, int64(len(r.URL.RawQuery))); size > smallBodyBytes && size <= most {
			release, err := s.account.Body(r.Context(), size*parsedBytesPerByte)
			if err != nil {
				httperror.Write(w, r, err)
				return
			}
			defer release()
		}
		next.ServeHTTP(w, r)
	})
}
