package blobs

import (
	"context"
	"io"

	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/signing"
)

func isRendered(c *signing.BlobClaim) bool { return c.Thumbnail > 0 || c.Image.Format != 0 }

func specOf(c *signing.BlobClaim) picture.Spec {
	if c.Thumbnail > 0 {
		return picture.Square(c.Thumbnail)
	}
	spec := picture.Spec{Width: c.Image.Width, Height: c.Image.Height, Format: picture.Format(c.Image.Format), Quality: c.Image.Quality, At: c.Image.At}
	if c.Image.Cover {
		spec.Fit = picture.Cover
	}
	return spec
}

// render returns the picture that a URL asks to be made from v.
func (h *Handler) render(ctx context.Context, v *value) (*value, error) {
	made, err := h.thumbnailer.Render(ctx, picture.Original{
		Key:  v.etag,
		Size: v.size,
		OpenRange: func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
			return v.open(ctx, byteRange{offset, length})
		},
	}, specOf(v.claim))
	if err != nil {
		return nil, err
	}
	// The tag comes from the bytes, which another release's encoder may make differently.
	return v.with(content{etag: entityTag(string(made.Bytes)), size: int64(len(made.Bytes)), held: true, data: made.Bytes}), nil
}
