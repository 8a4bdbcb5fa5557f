package blobs

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"

	"github.com/lanceql/lanceql/internal/media"
)

// send answers 200 for no range and 206 for some. The first part is opened before the status is sent, so that
// a missing file or a store that is down is an error that the client can read.
func (h *Handler) send(w http.ResponseWriter, r *http.Request, v *value, ranges []byteRange) error {
	first := byteRange{0, v.size}
	if len(ranges) > 0 {
		first = ranges[0]
	}
	opened := first
	if r.Method == http.MethodHead {
		opened = byteRange{}
	}
	kind, body, err := h.openFirst(r.Context(), v, opened)
	if err != nil {
		return err
	}
	v.describe(kind).set(w.Header())
	if len(ranges) > 1 {
		sendParts(r.Context(), w, v, kind, ranges, body)
		return nil
	}

	status := http.StatusOK
	if len(ranges) == 1 {
		status = http.StatusPartialContent
		w.Header()["Content-Range"] = []string{first.contentRange(v.size)}
	}
	w.Header()["Content-Length"] = []string{strconv.FormatInt(first.length, 10)}
	w.WriteHeader(status)
	copyPart(r.Context(), w, body, opened.length)
	return nil
}

// sendParts writes multipart/byteranges (RFC 9110 §14.6). mime/multipart would hide the connection from sendfile.
func sendParts(ctx context.Context, w http.ResponseWriter, v *value, kind media.Type, ranges []byteRange, body io.ReadCloser) {
	boundary := rand.Text()
	headings := make([]string, len(ranges))
	ending := "\r\n--" + boundary + "--\r\n"
	total := int64(len(ending))
	for i, part := range ranges {
		headings[i] = "--" + boundary + "\r\nContent-Type: " + kind.Header + "\r\nContent-Range: " + part.contentRange(v.size) + "\r\n\r\n"
		if i > 0 {
			headings[i] = "\r\n" + headings[i]
		}
		total += int64(len(headings[i])) + part.length
	}
	w.Header().Set("Content-Type", "multipart/byteranges; boundary="+boundary)
	w.Header().Set("Content-Length", strconv.FormatInt(total, 10))
	w.WriteHeader(http.StatusPartialContent)
	for i, part := range ranges {
		if i > 0 {
			var err error
			if body, err = v.open(ctx, part); err != nil {
				abort(ctx, err)
			}
		}
		_, _ = io.WriteString(w, headings[i]) // a broken connection fails the copy too
		copyPart(ctx, w, body, part.length)
	}
	_, _ = io.WriteString(w, ending)
}

// copyPart sends and closes body. For a local file the copy is sendfile, as long as w passes ReadFrom on.
func copyPart(ctx context.Context, w http.ResponseWriter, body io.ReadCloser, length int64) {
	defer body.Close()
	sent, err := io.Copy(w, body)
	if err == nil && sent != length {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		abort(ctx, err)
	}
}

// abort breaks the connection: once the status has gone, that is the only way left to say that the body is not whole.
func abort(ctx context.Context, err error) {
	level := slog.LevelWarn
	if _, left := err.(*net.OpError); left || ctx.Err() != nil { //nolint:errorlint // a store's network errors come wrapped
		level = slog.LevelDebug // players abandon ranges all the time
	}
	slog.Log(ctx, level, "a blob's download broke off", "error", err)
	panic(http.ErrAbortHandler)
}
