package server

import (
	"bytes"
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
)

// minCompressedBytes is about one packet: a smaller reply arrives no sooner for being compressed.
const minCompressedBytes = 1400

// compress gzips the replies of next, by the rule of --compress.
func compress(mode string, next http.Handler) http.Handler {
	// It fails only for an option that is out of range.
	gzipped, _ := gzhttp.NewWrapper(gzhttp.MinSize(minCompressedBytes), gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false))
	switch mode {
	case "never":
		return next
	case "always":
		return gzipped(next)
	}
	unlessBase64 := gzipped(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if compressor, ok := w.(*gzhttp.GzipResponseWriter); ok {
			w = &base64Filter{GzipResponseWriter: compressor}
		}
		next.ServeHTTP(w, r)
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fromThisMachine(r) {
			w.Header().Add("Vary", "Accept-Encoding")
			next.ServeHTTP(w, r)
		} else {
			unlessBase64(w, r)
		}
	})
}

// fromThisMachine is false for a request that a local proxy passed on.
func fromThisMachine(r *http.Request) bool {
	return r.Header["X-Forwarded-For"] == nil && r.Header["Forwarded"] == nil && isLocalhost(hostName(r.RemoteAddr))
}

// base64Filter turns compression off for a reply that is mostly base64.
type base64Filter struct {
	*gzhttp.GzipResponseWriter
	written int
	length  []string
}

func (w *base64Filter) Write(p []byte) (int, error) {
	if header := w.Header(); w.written < minCompressedBytes {
		// Given a length, gzhttp would decide at the first write, which is only the start of the envelope.
		if w.written == 0 {
			w.length = header["Content-Length"]
			delete(header, "Content-Length")
		}
		if mostlyBase64(p) {
			header.Set(gzhttp.HeaderNoCompression, "1")
			header["Content-Length"] = w.length
		}
	}
	w.written += len(p)
	return w.GzipResponseWriter.Write(p)
}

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
