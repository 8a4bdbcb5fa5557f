package blobs

import (
	"context"
	"io"

	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/signing"
)

func isRendered(c *signing.BlobClaim) bool { return c.Thumbnail > 0 || c.Image.Format != 0 }

// render returns the picture that a URL asks to be made from v.
func (h *Handler) render(ctx context.Context, v *value) (*value, error) {
	made, err := h.thumbnailer.Thumbnail(ctx, picture.Original{
		Key:  v.etag,
		Size: v.size,
		Open: func(ctx context.Context) (io.ReadCloser, error) { return v.open(ctx, byteRange{0, v.size}) },
	}, v.claim.Thumbnail)
	if err != nil {
		return nil, err
	}
	// The tag comes from the bytes, which another release's encoder may make differently.
	return v.with(content{etag: entityTag(string(made.Bytes)), size: int64(len(made.Bytes)), held: true, data: made.Bytes}), nil
}
