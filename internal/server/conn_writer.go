package server

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// directWriter is the http.ResponseWriter of each GET on a connection that was taken over. An answer without a
// Content-Length, which is an error, ends with the connection.
type directWriter struct {
	conn   *stallConn
	header http.Header
	// head is the status line and the headers, until they are sent.
	head    []byte
	started bool
	// owed is what the body still lacks. It is negative if the body's length is unknown.
	owed int64
	err  error
	// date is the Date header during one second.
	date   []byte
	second int64
}

func newDirectWriter(conn *stallConn) *directWriter {
	return &directWriter{conn: conn, header: make(http.Header, 16)}
}

func (w *directWriter) Header() http.Header { return w.header }

func (w *directWriter) WriteHeader(status int) {
	if w.started {
		return
	}
	w.started, w.owed = true, 0
	b := strconv.AppendInt(append(w.head, "HTTP/1.1 "...), int64(status), 10)
	b = append(append(append(b, ' '), http.StatusText(status)...), "\r\nDate: "...)
	if now := time.Now(); now.Unix() != w.second {
		w.second, w.date = now.Unix(), now.UTC().AppendFormat(w.date[:0], http.TimeFormat)
	}
	b = append(b, w.date...)
	for name, values := range w.header {
		for _, value := range values {
			if strings.IndexByte(value, '\n') < 0 && strings.IndexByte(value, '\r') < 0 {
				b = append(append(append(append(b, "\r\n"...), name...), ": "...), value...)
			}
		}
	}
	if status != http.StatusNotModified {
		var err error
		if w.owed, err = strconv.ParseInt(w.header.Get("Content-Length"), 10, 64); err != nil {
			w.owed, b = -1, append(b, "\r\nConnection: close"...)
		}
	}
	w.head = append(b, "\r\n\r\n"...)
}

func (w *directWriter) FlushError() error {
	if w.WriteHeader(http.StatusOK); len(w.head) > 0 && w.err == nil {
		_, w.err = w.conn.Write(w.head)
	}
	w.head = w.head[:0]
	return w.err
}

func (w *directWriter) Write(p []byte) (n int, err error) {
	if w.FlushError() == nil {
		n, w.err = w.conn.Write(p)
	}
	w.owed -= int64(n)
	return n, w.err
}

func (w *directWriter) ReadFrom(r io.Reader) (n int64, err error) {
	if w.FlushError() == nil {
		n, w.err = w.conn.ReadFrom(r)
	}
	w.owed -= n
	return n, w.err
}

// finish ends an answer, and reports whether the connection can take another.
func (w *directWriter) finish() bool {
	whole := w.FlushError() == nil && w.owed == 0
	clear(w.header)
	w.started = false
	return whole
}
