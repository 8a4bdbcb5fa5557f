// Package picture renders pictures and the frames of videos: scaled, cropped, upright and in sRGB.
package picture

import (
	"cmp"
	"context"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/media/header"
	"github.com/lanceql/lanceql/internal/media/tiff"
)

// Original is a picture or a video that has not been read yet.
type Original struct {
	// Key is the same only for the same bytes.
	Key  string
	Size int64
	// OpenRange may be called from several goroutines at once, but not after Render has returned.
	OpenRange func(ctx context.Context, offset, length int64) (io.ReadCloser, error)
}

// Thumbnail is an encoded image.
type Thumbnail struct {
	// Bytes are shared with the cache, and must not be changed.
	Bytes    []byte
	MIMEType string
}

type cacheKey struct {
	original string
	spec     Spec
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

// CanRender is that of the Thumbnailer's Settings.
func (t *Thumbnailer) CanRender(kind media.Type) (bool, error) { return t.settings.CanRender(kind) }

// Cached gives a thumbnail that was made earlier, for callers to whom even the original's size costs a read.
func (t *Thumbnailer) Cached(key string, spec Spec) (Thumbnail, bool) {
	return t.cache.Get(cacheKey{key, spec})
}

// Render gives an image of the size that spec.SizeOf says. Concurrent calls for one image share the work.
// Errors are coded, or are OpenRange's or the context's.
func (t *Thumbnailer) Render(ctx context.Context, original Original, spec Spec) (Thumbnail, error) {
	if err := cmp.Or(spec.Validate(), ctx.Err()); err != nil {
		return Thumbnail{}, err
	}
	thumbnail, err := t.cache.Load(ctx, cacheKey{original.Key, spec}, func() (Thumbnail, error) {
		ctx, release := cost.Scope(ctx)
		defer release()
		r := &rendering{ctx: ctx, settings: t.settings, spec: spec}
		err := t.produce(r, original)
		return r.result, err
	})
	if err != nil {
		return Thumbnail{}, cmp.Or(ctx.Err(), err)
	}
	return thumbnail, nil
}

func (t *Thumbnailer) produce(r *rendering, original Original) error {
	limit := t.settings.ThumbnailMaxInputBytes
	tooLarge := func() error {
		return errcode.New(errcode.LimitExceeded, "the image is %d bytes, and thumbnails are made of at most %d (--thumbnail-max-input-bytes)",
			original.Size, limit).With("limit", "thumbnail-max-input-bytes")
	}
	// Only a video may be larger than the limit, and its head says whether the value is one.
	length := original.Size
	if length > limit {
		if length = min(length, media.HeadBytes); t.settings.FFmpeg == "" {
			return tooLarge()
		}
	}
	if err := t.inputBytes.Acquire(r.ctx, min(length, limit)); err != nil {
		return err
	}
	defer t.inputBytes.Release(min(length, limit))
	in, err := openInput(r.ctx, original, length)
	if err != nil {
		return err
	}
	defer in.close()
	kind := media.Detect(in.head)
	switch ok, err := t.CanRender(kind); {
	case original.Size > limit && !kind.IsVideo():
		return tooLarge()
	case !ok:
		return cmp.Or(err, error(errcode.New(errcode.Unsupported, "the value has no thumbnail: it is %s", kind.Name)))
	}
	if r.header, err = in.readHeader(kind); err != nil {
		return err
	}
	if err := r.checkPixels(r.header.Stored); err != nil {
		return err
	}
	if err := t.decodes.Acquire(r.ctx, 1); err != nil {
		return err
	}
	defer t.decodes.Release(1)
	return r.run(in, kind)
}

func (r *rendering) checkPixels(size Size) error {
	if limit := r.settings.ThumbnailMaxPixels; size.Pixels() > limit {
		return errcode.New(errcode.LimitExceeded, "the image is %d×%d, and thumbnails are made of at most %d pixels (--thumbnail-max-pixels)",
			size.Width, size.Height, limit).With("limit", "thumbnail-max-pixels")
	}
	return nil
}

// run picks the decoder. ffmpeg also gets the pictures that the built-in ones turn down, but for a TIFF that
// holds JPEG, which it would draw black.
func (r *rendering) run(in *input, kind media.Type) error {
	fallback, isBuiltIn := builtIn[kind.Name]
	switch demuxer := demuxers[kind.Name]; {
	case kind.IsVideo():
		return r.decodeVideo(in.original, demuxer)
	case !isBuiltIn && demuxer == "":
		return r.decodeHEIF(in)
	case !isBuiltIn:
		return r.decodeStill(in.head, demuxer)
	case r.header.Kind != header.Picture:
		return errcode.New(errcode.Unsupported, "the value has no thumbnail: it starts as %s does, but its header is damaged", kind.Name)
	}
	// What a failed attempt reserved is given back before the next.
	attempt := *r
	ctx, release := cost.Scope(r.ctx)
	attempt.ctx = ctx
	err := attempt.decode(in)
	release()
	if r.result = attempt.result; errcode.Of(err) != errcode.Unsupported || in.readErr != nil || r.header.Format == header.TIFF && tiff.HoldsJPEG(in.head) {
		return err
	}
	if r.settings.FFmpeg == "" {
		return errcode.New(errcode.Unsupported, "%w; if it is not damaged, a server started with --ffmpeg PATH may decode it", err)
	}
	if err := in.readWhole(); err != nil {
		return err
	}
	if second := r.decodeStill(in.head, fallback); errcode.Of(second) != errcode.Unsupported {
		return second
	}
	return err
}
