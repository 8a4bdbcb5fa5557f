package picture

import (
	"context"
	"errors"
	"io"

	"github.com/lanceql/lanceql/internal/media"
)

var (
	// ErrNotPicture means that the value has no size.
	ErrNotPicture = errors.New("not an image")
	// ErrNeedMore is media.ErrNeedMore.
	ErrNeedMore = media.ErrNeedMore
)

// Measure is media.Describe for the size alone.
func Measure(head []byte, total int64, rest io.ReaderAt) (Size, error) {
	facts, err := media.Describe(head, total, rest)
	if err == nil && (facts.Size == Size{} || facts.Type.IsVideo()) {
		err = ErrNotPicture
	}
	return facts.Size, err
}

// CanThumbnail reports whether a type needs no ffmpeg.
func CanThumbnail(mimeType string) bool { return builtIn[mimeType] != "" }

// Thumbnail is Render for a square, of an Original that has only Open.
func (t *Thumbnailer) Thumbnail(ctx context.Context, original Original, side int) (Thumbnail, error) {
	if err := CheckSide(side); err != nil {
		return Thumbnail{}, err
	}
	original.OpenRange = func(ctx context.Context, offset, _ int64) (io.ReadCloser, error) {
		body, err := original.Open(ctx)
		if err == nil {
			_, _ = io.CopyN(io.Discard, body, offset)
		}
		return body, err
	}
	return t.Render(ctx, original, Square(side))
}
