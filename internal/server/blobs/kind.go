package blobs

import (
	"bytes"
	"context"
	"io"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/lance"
)

func (h *Handler) kindOf(ctx context.Context, v *value) (media.Type, error) {
	if kind, ok := h.kinds.Get(v.etag); ok {
		return kind, nil
	}
	head := make([]byte, min(v.size, media.HeadBytes))
	if _, err := (contentReader{ctx, &v.content}).ReadAt(head, 0); err != nil {
		return media.Type{}, err
	}
	return h.identify(ctx, v, head)
}

func (h *Handler) identify(ctx context.Context, v *value, head []byte) (media.Type, error) {
	kind, err := media.Identify(head, v.size, contentReader{ctx, &v.content})
	if err == nil {
		h.kinds.Set(v.etag, kind)
	}
	return kind, err
}

// openFirst opens the first part of an answer and finds the value's type. A part that holds the head does both
// with one request to a bucket.
func (h *Handler) openFirst(ctx context.Context, v *value, part byteRange) (media.Type, io.ReadCloser, error) {
	if described := v.headers.Load(); described != nil {
		body, err := v.open(ctx, part)
		return described.kind, body, err
	}
	headBytes := min(v.size, media.HeadBytes)
	if _, known := h.kinds.Get(v.etag); known || part.start > 0 || part.length < headBytes || !lance.IsRemote(v.blob.Location) {
		kind, err := h.kindOf(ctx, v)
		if err != nil {
			return kind, nil, err
		}
		body, err := v.open(ctx, part)
		return kind, body, err
	}
	body, err := v.open(ctx, part)
	if err != nil {
		return media.Type{}, nil, err
	}
	head := make([]byte, headBytes)
	if _, err := io.ReadFull(body, head); err != nil {
		_ = body.Close()
		return media.Type{}, nil, readFailure(err)
	}
	kind, err := media.Identify(head, v.size, nil)
	if err != nil {
		// The type takes further reads, and a store bounds the streams that are open at once.
		_ = body.Close()
		if kind, err = h.identify(ctx, v, head); err == nil {
			body, err = v.open(ctx, part)
		}
		return kind, body, err
	}
	h.kinds.Set(v.etag, kind)
	return kind, struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), body), body}, nil
}

// contentReader reads parts of a content, which must lie within it.
type contentReader struct {
	ctx     context.Context
	content *content
}

func (r contentReader) ReadAt(p []byte, offset int64) (int, error) {
	body, err := r.content.open(r.ctx, byteRange{offset, int64(len(p))})
	if err != nil {
		return 0, err
	}
	defer body.Close()
	n, err := io.ReadFull(body, p)
	if err != nil {
		err = readFailure(err)
	}
	return n, err
}

func readFailure(err error) error {
	if errcode.Of(err) == errcode.Internal {
		return errcode.New(errcode.Unavailable, "reading this value broke off; try again")
	}
	return err
}
