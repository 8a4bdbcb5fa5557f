package ffmpeg

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
)

// Seekable is a value of which ffmpeg reads only the parts that it needs. A pipe cannot seek, and access to one file
// would be access to all, so the value is served over HTTP: on the loopback interface, at a random path, for one run.
type Seekable struct {
	Size int64
	Open func(ctx context.Context, offset, length int64) (io.ReadCloser, error)
	// MaxReadBytes bounds what is read of it in all.
	MaxReadBytes int64
}

const (
	// ffmpeg asks for all the rest of a value, and hangs up when it wants another part. Small socket buffers, and reads
	// that start small and grow, keep down what is read in vain.
	socketBytes                      = 128 << 10
	firstReadBytes, largestReadBytes = 256 << 10, 8 << 20
)

type server struct {
	url   string
	close func()
}

// serve answers once ready is closed. It passes any failure to read the value to fail.
func (s *Seekable) serve(ctx context.Context, ready <-chan struct{}, fail func(error)) (server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return server{}, fmt.Errorf("listening for ffmpeg: %w", err)
	}
	path := "/" + rand.Text()
	var read atomic.Int64
	// Handlers hold this for reading, so that close can wait for them and shut out any that come late.
	var serving sync.RWMutex
	web := &http.Server{
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			if tcp, ok := c.(*net.TCPConn); ok {
				_ = tcp.SetWriteBuffer(socketBytes)
			}
			return ctx
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != path || !serving.TryRLock() {
				http.NotFound(w, r)
				return
			}
			defer serving.RUnlock()
			select {
			case <-ready:
			case <-ctx.Done():
				return
			}
			parts := &partReader{ctx: r.Context(), value: s, read: &read, length: firstReadBytes}
			defer parts.closePart()
			w.Header().Set("Content-Type", "application/octet-stream")
			http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(parts, 0, s.Size))
			if parts.err != nil && r.Context().Err() == nil {
				fail(parts.err)
			}
		}),
	}
	go func() { _ = web.Serve(listener) }()
	return server{"http://" + listener.Addr().String() + path, func() {
		_ = web.Close()
		serving.Lock()
	}}, nil
}

// partReader turns one answer's reads, which follow one another, into a few ranges of the value.
type partReader struct {
	ctx   context.Context
	value *Seekable
	read  *atomic.Int64

	part            io.ReadCloser
	at, end, length int64
	err             error
}

func (r *partReader) ReadAt(p []byte, offset int64) (n int, _ error) {
	for n < len(p) && r.err == nil {
		if r.part == nil || r.at != offset+int64(n) || r.at == r.end {
			r.openPart(offset + int64(n))
			continue
		}
		var got int
		got, r.err = io.ReadFull(r.part, p[n:][:min(int64(len(p)-n), r.end-r.at)])
		n, r.at = n+got, r.at+int64(got)
		if limit := r.value.MaxReadBytes; r.read.Add(int64(got)) > limit {
			r.err = errcode.New(errcode.LimitExceeded,
				"this frame takes more than %d bytes of the video (--thumbnail-max-input-bytes)", limit).With("limit", "thumbnail-max-input-bytes")
		}
	}
	return n, r.err
}

func (r *partReader) openPart(offset int64) {
	r.closePart()
	r.at, r.end, r.length = offset, min(offset+r.length, r.value.Size), min(2*r.length, largestReadBytes)
	if part, err := r.value.Open(r.ctx, r.at, r.end-r.at); err != nil {
		r.err = err
	} else {
		r.part = part
	}
}

func (r *partReader) closePart() {
	if r.part != nil {
		_ = r.part.Close()
		r.part = nil
	}
}
