package picture

import (
	"context"
	"errors"
	"io"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
)

// MaxSide is the largest thumbnail that may be asked for, in pixels.
const MaxSide = 2048

// Settings bound the time and memory that thumbnails take.
type Settings struct {
	ThumbnailCacheBytes    int64 `default:"64MiB" type:"bytes" help:"Bytes of thumbnails kept in memory."`
	ThumbnailMaxPixels     int64 `default:"64000000" help:"Largest picture, in pixels, that is decoded for a thumbnail."`
	ThumbnailMaxInputBytes int64 `default:"64MiB" type:"bytes" help:"Largest picture, in bytes, that is read for a thumbnail."`
	ThumbnailDecodes       int   `default:"4" help:"Pictures decoded at once. Further requests wait."`
}

// DefaultSettings are the flags' defaults.
func DefaultSettings() Settings {
	return Settings{ThumbnailCacheBytes: 64 << 20, ThumbnailMaxPixels: 64_000_000, ThumbnailMaxInputBytes: 64 << 20, ThumbnailDecodes: 4}
}

// Validate names the first flag that is out of range.
func (s Settings) Validate() error {
	switch {
	case s.ThumbnailCacheBytes < 0:
		return errors.New("--thumbnail-cache-bytes must not be negative")
	case s.ThumbnailMaxPixels < 1:
		return errors.New("--thumbnail-max-pixels must be at least 1")
	case s.ThumbnailMaxInputBytes < 1 || s.ThumbnailMaxInputBytes > 1<<40:
		return errors.New("--thumbnail-max-input-bytes must be from 1 to 2^40")
	case s.ThumbnailDecodes < 1 || s.ThumbnailDecodes > 1024:
		return errors.New("--thumbnail-decodes must be from 1 to 1024")
	}
	return nil
}

// CheckSide refuses a thumbnail size that Thumbnail would, so that no URL is issued for it.
func CheckSide(side int) error {
	if side < 1 || side > MaxSide {
		return errcode.New(errcode.BadInput, "a thumbnail's size must be from 1 to %d pixels, not %d", MaxSide, side)
	}
	return nil
}

// Original is a picture that has not been read yet.
type Original struct {
	// Key is the same only for the same bytes.
	Key  string
	Size int64
	Open func(context.Context) (io.ReadCloser, error)
}

// Thumbnail is an encoded image: PNG if it has transparency or is a lossless picture at its own size, otherwise JPEG.
type Thumbnail struct {
	// Bytes are shared with the cache, and must not be changed.
	Bytes    []byte
	MIMEType string
}

type cacheKey struct {
	original string
	side     int
}

// entryOverheadBytes stands for the cache's own bookkeeping, so that tiny thumbnails cannot outgrow the bound.
const entryOverheadBytes = 128

// Thumbnailer makes and caches thumbnails. It is safe for concurrent use.
type Thumbnailer struct {
	settings Settings
	cache    *cache.Cache[cacheKey, Thumbnail]
	// inputBytes is apart from decodes, so that many small reads from a bucket can be under way at once.
	inputBytes *semaphore.Weighted
	decodes    *semaphore.Weighted
}

// NewThumbnailer takes settings that have passed Validate.
func NewThumbnailer(s Settings) *Thumbnailer {
	return &Thumbnailer{
		settings: s,
		cache: cache.New(cache.Options[cacheKey, Thumbnail]{
			Capacity: s.ThumbnailCacheBytes,
			Size:     func(key cacheKey, t Thumbnail) int { return len(key.original) + len(t.Bytes) + entryOverheadBytes },
		}),
		inputBytes: semaphore.NewWeighted(s.ThumbnailMaxInputBytes * int64(s.ThumbnailDecodes)),
		decodes:    semaphore.NewWeighted(int64(s.ThumbnailDecodes)),
	}
}

// Cached gives a thumbnail that was made earlier, for callers to whom even the original's size costs a read.
func (t *Thumbnailer) Cached(key string, side int) (Thumbnail, bool) {
	return t.cache.Get(cacheKey{key, side})
}

// Thumbnail scales the original to fit a square, upright and never enlarged. Concurrent calls for one thumbnail
// share the work. Errors are coded, or are Open's or the context's.
func (t *Thumbnailer) Thumbnail(ctx context.Context, original Original, side int) (Thumbnail, error) {
	if err := CheckSide(side); err != nil {
		return Thumbnail{}, err
	}
	if err := ctx.Err(); err != nil {
		return Thumbnail{}, err
	}
	thumbnail, err := t.cache.Load(ctx, cacheKey{original.Key, side}, func() (Thumbnail, error) { return t.produce(ctx, original, side) })
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return thumbnail, err
}

func (t *Thumbnailer) produce(ctx context.Context, original Original, side int) (Thumbnail, error) {
	if limit := t.settings.ThumbnailMaxInputBytes; original.Size > limit {
		return Thumbnail{}, errcode.New(errcode.LimitExceeded,
			"the image is %d bytes, and thumbnails are made of at most %d (--thumbnail-max-input-bytes)", original.Size, limit).With("limit", "thumbnail-max-input-bytes")
	}
	if err := t.inputBytes.Acquire(ctx, original.Size); err != nil {
		return Thumbnail{}, err
	}
	defer t.inputBytes.Release(original.Size)
	ctx, release := cost.Scope(ctx)
	defer release()
	body, err := original.Open(ctx)
	if err != nil {
		return Thumbnail{}, err
	}
	defer body.Close()
	in := &input{ctx: ctx, size: original.Size, rest: io.LimitReader(body, original.Size)}
	h, err := in.readHeader()
	if err != nil {
		return Thumbnail{}, err
	}
	if limit := t.settings.ThumbnailMaxPixels; h.stored.pixels() > limit {
		return Thumbnail{}, errcode.New(errcode.LimitExceeded,
			"the image is %d×%d, and thumbnails are made of at most %d pixels (--thumbnail-max-pixels)", h.stored.Width, h.stored.Height, limit).With("limit", "thumbnail-max-pixels")
	}
	model, err := colorModel(in.head, h)
	if err != nil {
		return Thumbnail{}, err
	}
	if err := t.decodes.Acquire(ctx, 1); err != nil {
		return Thumbnail{}, err
	}
	defer t.decodes.Release(1)
	needed := renderBytes(in.source(), h, model, side)
	if err := cost.Reserve(ctx, needed); errcode.Of(err) == errcode.LimitExceeded {
		return Thumbnail{}, errcode.New(errcode.LimitExceeded, "decoding this %d×%d %s image takes %s, which is more than the server has for requests (--max-memory-bytes)",
			h.stored.Width, h.stored.Height, h.format, humanize.IBytes(uint64(needed))).With("limit", "max-memory-bytes")
	} else if err != nil {
		return Thumbnail{}, err
	}
	return render(in, h, side)
}
