// Package blobs serves the signed URLs under /blobs/: whole values, byte ranges and thumbnails.
package blobs

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/bucket"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/server/httperror"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

const (
	valueCacheBytes = 64 << 20
	cachedKinds     = 32_768
	// URLs are renewed and files are replaced, so without this the caches would fill with dead entries.
	maxIdle = time.Minute
)

// Presigner makes a store's own URL for a whole object. *bucket.Store is one.
type Presigner interface {
	Presign(ctx context.Context, location string, options bucket.PresignOptions) (string, error)
}

// Config is what a Handler serves from.
type Config struct {
	Catalog     *catalog.Catalog
	Signer      *signing.Signer
	Thumbnailer *picture.Thumbnailer
	// Presigner, if set, turns a GET of a whole object in a bucket into a redirect.
	Presigner Presigner
}

// Handler serves signing.BlobRoute.
type Handler struct {
	catalog     *catalog.Catalog
	signer      *signing.Signer
	thumbnailer *picture.Thumbnailer
	presigner   Presigner
	values      *cache.Cache[string, *value]     // by a URL's path, once that is verified
	kinds       *cache.Cache[string, media.Type] // by entity tag
}

// NewHandler returns a Handler with empty caches.
func NewHandler(c Config) *Handler {
	return &Handler{
		catalog: c.Catalog, signer: c.Signer, thumbnailer: c.Thumbnailer, presigner: c.Presigner,
		values: cache.New(cache.Options[string, *value]{
			Capacity: valueCacheBytes,
			Size:     func(path string, v *value) int { return valueOverheadBytes + 2*len(path) + v.weight },
			MaxIdle:  maxIdle,
		}),
		kinds: cache.New(cache.Options[string, media.Type]{Capacity: cachedKinds, MaxIdle: maxIdle}),
	}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !httperror.RequireGet(w, r) {
		return
	}
	v, err := h.locate(r.Context(), r.URL.Path)
	if err == nil {
		if err = explainGone(v.claim, h.serve(w, r, v)); err != nil {
			h.values.Delete(r.URL.Path) // its table's name may lead to another folder now
		}
	}
	if err != nil {
		httperror.Write(w, r, err)
	}
}

// IsLocalFile reports whether a URL's path is known to lead to plain bytes of a file on this machine.
func (h *Handler) IsLocalFile(path string) bool {
	v, ok := h.values.Get(path)
	return ok && v.claim.ByPlace && !isRendered(v.claim) && v.blob.Placement != lance.InColumn &&
		!lance.IsRemote(v.placed.File) && !lance.IsRemote(v.blob.Location)
}

// opensFile reports whether the answer is sure to read v's file, and so to notice that it has gone.
func (h *Handler) opensFile(r *http.Request, v *value) bool {
	return r.Method == http.MethodGet && v.size > 0 && !v.claim.Place.HasCell() && !isRendered(v.claim) && !h.mayRedirect(v) &&
		r.Header["If-Match"] == nil && r.Header["If-None-Match"] == nil
}

// serve returns an error only while nothing has been sent.
func (h *Handler) serve(w http.ResponseWriter, r *http.Request, v *value) (err error) {
	ctx := r.Context()
	if v.claim.ByPlace && !h.opensFile(r, v) {
		if err := h.catalog.CheckFile(ctx, v.placed.File); err != nil {
			return err
		}
	}
	if v.isExternal() {
		v = v.with(v.content)
		if err := v.sizeExternal(ctx, h.catalog.Reader().Store()); err != nil {
			return err
		}
		v.confine(v.claim.Offset, v.claim.Length)
	}
	setCaching(w.Header(), v)
	if isRendered(v.claim) {
		if v, err = h.render(ctx, v); err != nil {
			return err
		}
	}

	w.Header()["Etag"] = []string{v.etag}
	if tags := r.Header["If-Match"]; len(tags) > 0 && !listsTag(tags, v.etag, false) {
		httperror.WriteStatus(w, r, http.StatusPreconditionFailed, errcode.New(errcode.BadInput, "If-Match does not name this value's ETag"))
		return nil
	}
	if listsTag(r.Header["If-None-Match"], v.etag, true) {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	ranges, ok := requestedRanges(r, v.etag, v.size)
	if !ok {
		w.Header().Set("Accept-Ranges", "bytes")
		w.Header().Set("Content-Range", "bytes */"+strconv.FormatInt(v.size, 10))
		httperror.WriteStatus(w, r, http.StatusRequestedRangeNotSatisfiable,
			errcode.New(errcode.BadInput, "the Range header is malformed, or names none of this value's %d bytes", v.size))
		return nil
	}
	if r.Method == http.MethodGet && h.mayRedirect(v) && h.redirect(w, r, v) {
		return nil
	}
	return h.send(w, r, v, ranges)
}

func (h *Handler) mayRedirect(v *value) bool {
	return h.presigner != nil && v.wholeObject && v.size > 0 && lance.IsRemote(v.blob.Location)
}

// redirect reports whether it answered. On any failure the bytes are served from here, which also reports the cause.
func (h *Handler) redirect(w http.ResponseWriter, r *http.Request, v *value) bool {
	kind, err := h.kindOf(r.Context(), v)
	// A store cannot add the sandbox policy.
	if err != nil || strings.Contains(kind.Name, "xml") || strings.Contains(kind.Name, "html") {
		return false
	}
	target, err := h.presigner.Presign(r.Context(), v.blob.Location, bucket.PresignOptions{
		Lifetime:           time.Until(v.claim.Expires),
		ContentType:        kind.Header,
		ContentDisposition: contentDisposition(v.claim, v.rowID, kind),
	})
	if err != nil {
		return false
	}
	w.Header().Del("Etag")
	// The store's URL dies with temporary credentials, which may be sooner than ours.
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Location", target)
	w.WriteHeader(http.StatusTemporaryRedirect)
	return true
}
