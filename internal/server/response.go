package server

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/lanceql/lanceql/internal/server/admission"
)

// httpBufferBytes is what net/http gathers before its first write to a connection.
const httpBufferBytes = 4 << 10

// response records a reply's status and size. It passes on ReadFrom, without which sendfile would be lost.
type response struct {
	http.ResponseWriter
	conn    *stallConn       // nil for a request that came by no listener of ours
	lease   *admission.Lease // set for a download or an export
	status  int
	bytes   int64
	flushed bool
}

func (w *response) WriteHeader(status int) {
	if w.status == 0 {
		w.status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) begin() {
	if w.status == 0 {
		w.status = http.StatusOK
	}
}

// setSending tells the lease whether the request is waiting for its client.
func (w *response) setSending(sending bool) {
	if w.lease != nil {
		w.lease.SetSending(sending)
	}
}

func (w *response) Write(p []byte) (int, error) {
	w.begin()
	w.setSending(true)
	defer w.setSending(false)
	if w.conn != nil && w.bytes == 0 && !w.flushed && len(p) > 2*httpBufferBytes {
		// net/http would send one buffer's worth in a packet of its own, and wake the client for it.
		w.conn.moreFollows = true
		defer func() { w.conn.moreFollows = false }()
	}
	n, err := w.ResponseWriter.Write(p)
	w.bytes += int64(n)
	return n, err
}

func (w *response) ReadFrom(r io.Reader) (n int64, err error) {
	w.begin()
	if _, _, ok := fileWindow(r); ok && w.conn != nil {
		// Left alone, net/http would read the first 512 bytes, and send them in a packet of their own with the headers.
		w.conn.moreFollows = true
		w.Flush()
		w.conn.moreFollows = false
	}
	w.setSending(true)
	defer w.setSending(false)
	if direct, ok := w.ResponseWriter.(io.ReaderFrom); ok {
		n, err = direct.ReadFrom(r)
	} else {
		n, err = io.Copy(w.ResponseWriter, r)
	}
	w.bytes += n
	return n, err
}

func (w *response) FlushError() error {
	w.begin()
	w.flushed = true
	w.setSending(true)
	defer w.setSending(false)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *response) Flush() { _ = w.FlushError() }

func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.status = http.StatusSwitchingProtocols
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }
