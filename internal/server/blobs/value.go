package blobs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// source reads blobs: it is the table of a version, or a value that was found by its place.
type source interface {
	OpenBlob(ctx context.Context, b lance.Blob) (io.ReadCloser, error)
	MayRead(location string) bool
}

// content is the bytes that one answer serves.
type content struct {
	etag string
	size int64
	// held says that data has the bytes, as for a thumbnail. Any other content is blob, and is streamed.
	held   bool
	data   []byte
	blob   lance.Blob
	source source
	// wholeObject says that the bytes are a file, all of it.
	wholeObject bool
}

// value is what a URL leads to. It is cached, so that a player's many ranges verify the URL and find the bytes once.
type value struct {
	content
	claim *signing.BlobClaim
	rowID uint64
	// placed is set for a URL that names a place.
	placed *lance.Placed
	// tableLocation is set for a URL that names a version. A server that follows links may find it changed.
	tableLocation string
	// weight is about the memory that the value holds.
	weight int
	// headers are made for the first answer with a body.
	headers atomic.Pointer[contentHeaders]
}

// with returns a copy of the value with other bytes.
func (v *value) with(c content) *value {
	return &value{content: c, claim: v.claim, rowID: v.rowID, placed: v.placed, tableLocation: v.tableLocation, weight: v.weight}
}

// from returns the value as read through another source.
func (v *value) from(s source) *value {
	copied := v.with(v.content)
	copied.source = s
	return copied
}

func (c *content) isExternal() bool { return !c.held && c.blob.Placement == lance.External }

func (c *content) open(ctx context.Context, part byteRange) (io.ReadCloser, error) {
	if c.held || part.length == 0 {
		return io.NopCloser(bytes.NewReader(c.data[part.start:part.end()])), nil
	}
	return c.source.OpenBlob(ctx, c.blob.Slice(part.start, part.length))
}

// sizeExternal looks at an object that the table does not own, and that can therefore change under it.
func (c *content) sizeExternal(ctx context.Context, store lance.Store) error {
	if !c.source.MayRead(c.blob.Location) {
		return errcode.New(errcode.Forbidden,
			"this value is an external object outside PATH; start the server with an --allow-external prefix that covers it")
	}
	info, err := store.Stat(ctx, c.blob.Location)
	if errcode.Of(err) == errcode.NotFound || (err == nil && info.IsDir) {
		return errcode.New(errcode.NotFound, "the external object that holds this value does not exist")
	}
	if err != nil {
		return err
	}
	if c.blob.Size < 0 {
		c.blob.Size = max(info.Size-c.blob.Offset, 0)
	}
	c.wholeObject = c.blob.Offset == 0 && c.blob.Size == info.Size
	c.etag = entityTag(c.etag, info.Size, info.Modified.UnixNano(), info.ETag)
	return nil
}

// confine cuts a whole value, whose size is known, to a URL's window.
func (c *content) confine(offset, length int64) {
	whole := c.blob.Size
	if c.held {
		whole = int64(len(c.data))
	}
	offset = min(offset, whole)
	if rest := whole - offset; length == 0 || length > rest {
		length = rest
	}
	c.size = max(length, 0) // signing.EmptyWindow
	c.wholeObject = c.wholeObject && c.size == whole
	if c.held {
		c.data = c.data[offset : offset+c.size]
	} else {
		c.blob = c.blob.Slice(offset, c.size)
	}
}

// entityTag is strong, and the same on every replica and under every key and expiry.
func entityTag(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return `"` + base64.RawURLEncoding.EncodeToString(sum[:15]) + `"`
}
