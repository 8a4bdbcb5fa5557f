package blobs

import (
	"bytes"
	"context"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// valueOverheadBytes stands for a cached value's claim, headers and bookkeeping.
const valueOverheadBytes = 1536

// locate finds what a URL's path leads to. The file of a value that is by place may have gone since.
func (h *Handler) locate(ctx context.Context, path string) (*value, error) {
	if v, err := h.cached(ctx, path); v != nil || err != nil {
		return v, err
	}
	claim, err := h.signer.ParseBlob(path)
	if err != nil {
		return nil, err
	}
	v := &value{claim: &claim}
	if claim.ByPlace {
		err = h.findByPlace(ctx, v)
	} else {
		err = h.findInVersion(ctx, v)
	}
	if err != nil {
		return nil, explainGone(&claim, err)
	}
	if !v.isExternal() {
		v.wholeObject = v.blob.Placement == lance.Dedicated
		v.confine(claim.Offset, claim.Length)
	}
	if claim.ByPlace {
		h.values.Set(path, v)
	} else {
		h.values.Set(path, v.from(nil)) // the table is for the reader's cache to keep, which knows its size
	}
	return v, nil
}

// cached is nil for a path that must be looked up.
func (h *Handler) cached(ctx context.Context, path string) (*value, error) {
	v, ok := h.values.Get(path)
	if !ok {
		return nil, nil
	}
	if err := h.signer.CheckExpiry(v.claim.Expires); err != nil {
		return nil, err
	}
	if v.claim.ByPlace {
		if !v.placed.IsCurrent(ctx) {
			return nil, nil
		}
		return v, nil
	}
	// The version is opened every time, so that a cached value of one that has gone is never served.
	t, err := h.catalog.OpenSnapshot(ctx, v.claim.Snapshot)
	if err != nil || t.Location() != v.tableLocation {
		return nil, err
	}
	return v.from(t), nil
}

func (h *Handler) findByPlace(ctx context.Context, v *value) error {
	c, p := v.claim, &v.claim.Place
	found, err := h.catalog.OpenPlace(ctx, c.Table, *p)
	if err != nil {
		return err
	}
	v.placed, v.source, v.blob, v.rowID, v.weight = found, found, found.Blob, c.RowID, found.Size()
	// The tag keys caches, so it names the table: another could hold other bytes in a file of this name.
	field := &p.Cell.Field
	v.etag = entityTag(strconv.Quote(c.Table), strconv.Quote(p.File), p.InBase, p.Base, int(p.Placement), p.SideFile, p.Offset, p.Size,
		field.Column, field.MemberID, p.Cell.Row, p.Cell.Element, c.Offset, c.Length)
	return nil
}

// explainGone words the end of a URL that is by place.
func explainGone(c *signing.BlobClaim, err error) error {
	if err == nil || !c.ByPlace || errcode.Of(err) != errcode.Gone {
		return err
	}
	return errcode.New(errcode.Gone,
		"the file that held this value no longer exists: table %q was cleaned up, dropped or replaced; ask the API for a new URL", c.Table)
}

func (h *Handler) findInVersion(ctx context.Context, v *value) error {
	c := v.claim
	view, err := query.Begin(query.Config{Catalog: h.catalog}, role.User{}).OpenSnapshot(ctx, c.Snapshot)
	if err != nil {
		return err
	}
	t := view.Lance()
	column, err := t.Column(c.Column)
	if err != nil {
		return err
	}
	row, err := view.Take(ctx, query.Keys{Kind: query.ByAddress, Values: []uint64{c.Address}}, lance.RowID, column.AsBlob())
	if err != nil {
		return err
	}
	v.tableLocation, v.source = t.Location(), t
	v.etag = entityTag(string(c.Fingerprint[:]), c.Address, c.Element, c.Offset, c.Length, c.Column)
	if ids, ok := row.Column(0).(*array.Uint64); ok && ids.IsValid(0) {
		v.rowID = ids.Value(0)
	}
	values, from, to := cell.Elements(row.Column(1), 0)
	i := from + c.Element
	if i < from || i >= to || values.IsNull(i) {
		return errcode.New(errcode.NotFound, "column %q of table %q has no such value in this row", c.Column, c.Table)
	}
	if data, ok := cell.Bytes(values, i); ok {
		v.held, v.data, v.weight = true, bytes.Clone(data), len(data) // a copy lets go of the chunk or list around it
		return nil
	}
	if v.blob, err = t.Blob(values, i); v.blob.Placement == lance.InColumn && v.blob.Size <= threshold.CarriedRemote {
		v.weight = int(v.blob.Size) // the blob may carry its bytes
	}
	return err
}
