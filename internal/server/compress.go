package server

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// minCompressedBytes is about one packet: a smaller reply arrives no sooner for being compressed.
const minCompressedBytes = 1400

var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for an unknown level
	return w
}}

// compress gzips the replies of next, by the rule of --compress.
func compress(mode string, next http.Handler) http.Handler {
	if mode == "never" {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Vary", "Accept-Encoding")
		auto := mode == "auto"
		if !acceptsGzip(r.Header.Get("Accept-Encoding")) || (auto && fromThisMachine(r)) {
			next.ServeHTTP(w, r)
			return
		}
		c := &compressor{ResponseWriter: w, skipBase64: auto, status: http.StatusOK}
		next.ServeHTTP(c, r)
		c.finish()
	})
}

func acceptsGzip(header string) bool {
	for coding := range strings.SplitSeq(header, ",") {
		name, weight, weighted := strings.Cut(coding, ";")
		if strings.EqualFold(strings.TrimSpace(name), "gzip") {
			_, weight, _ = strings.Cut(weight, "=")
			q, _ := strconv.ParseFloat(strings.TrimSpace(weight), 64)
			return !weighted || q > 0
		}
	}
	return false
}

// fromThisMachine is false for a request that a local proxy passed on.
func fromThisMachine(r *http.Request) bool {
	return r.Header["X-Forwarded-For"] == nil && r.Header["Forwarded"] == nil && isLocalhost(hostName(r.RemoteAddr))
}

// compressor holds the status back until enough writes have shown what kind of body this is.
type compressor struct {
	http.ResponseWriter
	skipBase64 bool
	status     int
	started    bool
	held       []byte
	gzip       *gzip.Writer
}

func (c *compressor) WriteHeader(status int) { c.status = status }

func (c *compressor) Write(p []byte) (int, error) {
	if !c.started {
		if len(c.held)+len(p) < minCompressedBytes {
			c.held = append(c.held, p...)
			return len(p), nil
		}
		c.start(!c.skipBase64 || !mostlyBase64(p))
	}
	if c.gzip != nil {
		return c.gzip.Write(p)
	}
	return c.ResponseWriter.Write(p)
}

func (c *compressor) start(worthwhile bool) {
	c.started = true
	if worthwhile {
		c.Header().Del("Content-Length")
		c.Header().Set("Content-Encoding", "gzip")
		c.gzip = gzipWriters.Get().(*gzip.Writer)
		c.gzip.Reset(c.ResponseWriter)
	}
	c.ResponseWriter.WriteHeader(c.status)
	_, _ = c.Write(c.held) // a broken connection fails the next write too
}

func (c *compressor) finish() {
	if !c.started {
		c.start(false)
	}
	if c.gzip != nil {
		_ = c.gzip.Close() // fails only when the client has gone
		c.gzip.Reset(nil)
		gzipWriters.Put(c.gzip)
	}
}

// FlushError leaves a stream of events uncompressed.
func (c *compressor) FlushError() error {
	if !c.started {
		c.start(false)
	}
	if c.gzip != nil {
		_ = c.gzip.Flush() // a broken connection fails the next line too
	}
	return http.NewResponseController(c.ResponseWriter).Flush()
}

func (c *compressor) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// mostlyBase64 samples body. Base64 of media shrinks by a quarter at best, and is the slowest thing to compress.
// It is told by long runs without the punctuation of JSON, prose or URLs.
func mostlyBase64(body []byte) bool {
	const samples, run = 16, 256
	if len(body) < samples*run {
		return false
	}
	unbroken := 0
	for i := range samples {
		if at := i * (len(body) / samples); !bytes.ContainsAny(body[at:at+run], `", .:`) {
			unbroken++
		}
	}
	return unbroken >= samples*3/4
}
