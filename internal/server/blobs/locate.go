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
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// valueOverheadBytes stands for a cached value's claim, headers and bookkeeping.
const valueOverheadBytes = 1536

// locate finds what a URL's path leads to. The file of a value that is by place may have gone since.
func (h *Handler) locate(ctx context.Context, path string) (*value, error) {
	if v, ok := h.values.Get(path); ok {
		if err := h.signer.CheckExpiry(v.claim.Expires); err != nil || v.claim.ByPlace {
			return v, err
		}
		// The version is opened every time, so that a cached value of one that has gone is never served.
		t, err := h.catalog.OpenSnapshot(ctx, v.claim.Snapshot)
		if err != nil {
			return nil, err
		}
		if t.Location() == v.tableLocation {
			return v.from(t), nil
		}
	}
	claim, err := h.signer.ParseBlob(path)
	if err != nil {
		return nil, err
	}
	v, lasting := &value{claim: &claim}, true
	if claim.ByPlace {
		lasting, err = h.findByPlace(ctx, v)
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
	if !claim.ByPlace {
		h.values.Set(path, v.from(nil)) // the table is for the reader's cache to keep, which knows its size
	} else if lasting {
		h.values.Set(path, v)
	}
	return v, nil
}

// findByPlace reports whether no commit can change what it found.
func (h *Handler) findByPlace(ctx context.Context, v *value) (lasting bool, err error) {
	c, p := v.claim, &v.claim.Place
	found, err := h.catalog.OpenPlace(ctx, c.Table, *p)
	if err != nil {
		return false, err
	}
	v.source, v.blob, v.file, v.rowID, v.weight = found, found.Blob, found.File, c.RowID, found.Size()
	// The tag keys caches, so it names the table: another could hold other bytes in a file of this name.
	field := &p.Cell.Field
	v.etag = entityTag(strconv.Quote(c.Table), strconv.Quote(p.File), p.InBase, p.Base, int(p.Placement), p.SideFile, p.Offset, p.Size,
		field.Column, field.MemberID, p.Cell.Row, p.Cell.Element, c.Offset, c.Length)
	return !found.UsedManifest, nil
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
	view, err := query.Begin(query.Config{Catalog: h.catalog}).OpenSnapshot(ctx, c.Snapshot)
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
