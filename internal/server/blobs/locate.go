package blobs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// valueKey is the part of a claim that decides the bytes.
type valueKey struct {
	snapshot       catalog.Snapshot
	column         string
	address        uint64
	element        int
	offset, length int64
}

func keyOf(c signing.BlobClaim) valueKey {
	return valueKey{c.Snapshot, c.Column, c.Address, c.Element, c.Offset, c.Length}
}

// storedCell is a value as its row gives it. It is cached, so that a player's many ranges read the row once.
type storedCell struct {
	// location is the table's, which a server that follows links may find changed under one name.
	location string
	rowID    uint64
	etag     string
	// held says that data has the bytes, as for a thumbnail or fixed-size binary. Any other value is streamed.
	held bool
	data []byte
	blob lance.Blob
}

// cellOverheadBytes stands for a cached cell's key, strings and bookkeeping.
const cellOverheadBytes = 768

// weight counts the bytes of a small ordinary value, which its blob may carry.
func (c *storedCell) weight() int {
	size := cellOverheadBytes + len(c.data)
	if c.blob.Placement == lance.InColumn && c.blob.Size <= threshold.CarriedRemote {
		size += int(c.blob.Size)
	}
	return size
}

// value is the bytes that one URL serves: a cell, cut to the URL's window.
type value struct {
	storedCell
	table *lance.Table
	size  int64
	// wholeObject says that the bytes are a file, all of it.
	wholeObject bool
}

func (v *value) isExternal() bool { return !v.held && v.blob.Placement == lance.External }

func (v *value) open(ctx context.Context, part byteRange) (io.ReadCloser, error) {
	if v.held || part.length == 0 {
		return io.NopCloser(bytes.NewReader(v.data[part.start:part.end()])), nil
	}
	return v.table.OpenBlob(ctx, v.blob.Slice(part.start, part.length))
}

// locate opens the snapshot every time, so that a cached cell of a version that has gone is never served.
func (h *Handler) locate(ctx context.Context, claim signing.BlobClaim) (*value, error) {
	view, err := query.Begin(query.Config{Catalog: h.catalog}).OpenSnapshot(ctx, claim.Snapshot)
	if err != nil {
		return nil, err
	}
	t, key := view.Lance(), keyOf(claim)
	found, ok := h.cells.Get(key)
	if !ok || found.location != t.Location() {
		if found, err = readCell(ctx, view, key); err != nil {
			return nil, err
		}
		h.cells.Set(key, found)
	}
	v := &value{storedCell: *found, table: t, size: int64(len(found.data))}
	if !v.held {
		v.wholeObject = v.blob.Placement == lance.Dedicated
		if v.isExternal() {
			if err := h.statExternal(ctx, v); err != nil {
				return nil, err
			}
		}
		v.size = v.blob.Size
	}
	v.confine(claim.Offset, claim.Length)
	return v, nil
}

// statExternal looks at an object that the table does not own, and that can therefore change under it.
func (h *Handler) statExternal(ctx context.Context, v *value) error {
	if !v.table.MayRead(v.blob.Location) {
		return errcode.New(errcode.Forbidden,
			"this value is an external object outside PATH; start the server with an --allow-external prefix that covers it")
	}
	info, err := h.catalog.Reader().Store().Stat(ctx, v.blob.Location)
	if errcode.Of(err) == errcode.NotFound || (err == nil && info.IsDir) {
		return errcode.New(errcode.NotFound, "the external object that holds this value does not exist")
	}
	if err != nil {
		return err
	}
	if v.blob.Size < 0 {
		v.blob.Size = max(info.Size-v.blob.Offset, 0)
	}
	v.wholeObject = v.blob.Offset == 0 && v.blob.Size == info.Size
	v.etag = entityTag(v.etag, info.Size, info.Modified.UnixNano(), info.ETag)
	return nil
}

func (v *value) confine(offset, length int64) {
	offset = min(offset, v.size)
	if rest := v.size - offset; length == 0 || length > rest {
		length = rest
	}
	length = max(length, 0) // signing.EmptyWindow
	v.wholeObject = v.wholeObject && length == v.size
	v.size = length
	if v.held {
		v.data = v.data[offset : offset+length]
	} else {
		v.blob = v.blob.Slice(offset, length)
	}
}

// entityTag is strong, and the same on every replica and under every key and expiry.
func entityTag(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return `"` + base64.RawURLEncoding.EncodeToString(sum[:15]) + `"`
}

func readCell(ctx context.Context, view *query.View, key valueKey) (*storedCell, error) {
	t := view.Lance()
	column, err := t.Column(key.column)
	if err != nil {
		return nil, err
	}
	row, err := view.Take(ctx, query.Keys{Kind: query.ByAddress, Values: []uint64{key.address}}, lance.RowID, column.AsBlob())
	if err != nil {
		return nil, err
	}
	found := &storedCell{
		location: t.Location(),
		etag:     entityTag(string(key.snapshot.Fingerprint[:]), key.address, key.element, key.offset, key.length, key.column),
	}
	if ids, ok := row.Column(0).(*array.Uint64); ok && ids.IsValid(0) {
		found.rowID = ids.Value(0)
	}
	values, from, to := cell.Elements(row.Column(1), 0)
	i := from + key.element
	if i < from || i >= to || values.IsNull(i) {
		return nil, errcode.New(errcode.NotFound, "column %q of table %q has no such value in this row", key.column, key.snapshot.Table)
	}
	if data, ok := cell.Bytes(values, i); ok {
		found.held, found.data = true, bytes.Clone(data) // a copy lets go of the chunk or list around it
		return found, nil
	}
	found.blob, err = t.Blob(values, i)
	return found, err
}
