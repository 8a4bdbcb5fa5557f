package export

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/lance"
)

const (
	// A blob up to this size is read together with its neighbours. A larger one is streamed.
	smallBlobBytes = 1 << 20
	blobGroupBytes = 4 << 20
	// sizeLookups is how many external objects are asked for their size at once.
	sizeLookups = 16
)

// errTooManyBlobs is for long lists of blobs, whose URLs are far larger than the descriptors that were read.
var errTooManyBlobs = errors.New("too many blobs for one batch")

func (b *batch) addBlobs(ctx context.Context, f *field, p part, rowStarts []int) error {
	if b.blobCount += p.length; b.blobCount > b.limits.batchBlobs && b.record.rows > 1 {
		return errTooManyBlobs
	}
	blobs, err := b.locate(ctx, p)
	if err != nil {
		return err
	}
	b.record.addNode(p)
	if b.Blobs == query.BlobBytes {
		b.addPayloads(blobs)
	} else {
		b.addLinks(f, p, blobs, rowStarts)
	}
	return nil
}

// locate resolves the descriptors. A null one gives the zero Blob.
func (b *batch) locate(ctx context.Context, p part) ([]lance.Blob, error) {
	descriptors := array.MakeFromData(p.data)
	defer descriptors.Release()
	blobs := make([]lance.Blob, p.length)
	for i := range blobs {
		if p.isNull(i) {
			continue
		}
		var err error
		if blobs[i], err = b.table.Blob(descriptors, p.start-p.data.Offset()+i); err != nil {
			return nil, err
		}
	}
	var external []*lance.Blob
	for i := range blobs {
		if blobs[i].Placement == lance.External && (blobs[i].Size < 0 || b.Blobs == query.BlobBytes) {
			external = append(external, &blobs[i])
		}
	}
	return blobs, parallel.Each(ctx, len(external), sizeLookups, func(ctx context.Context, i int) error { return b.measure(ctx, external[i]) })
}

// measure sizes an external object. A link does without the size of one that is out of reach: its URL says why.
func (b *batch) measure(ctx context.Context, blob *lance.Blob) error {
	sized, err := b.table.SizeBlob(ctx, *blob)
	if err == nil {
		*blob = sized
		return nil
	}
	if b.Blobs == query.BlobURLs {
		switch errcode.Of(err) { //nolint:exhaustive // any other failure may pass, and must not look like a null
		case errcode.Forbidden, errcode.NotFound, errcode.Corrupt, errcode.Unsupported:
			return nil
		}
	}
	return err
}

// addPayloads adds the offsets and the values of a large_binary array.
func (b *batch) addPayloads(blobs []lance.Blob) {
	offsets := make([]int64, len(blobs)+1)
	payloads := buffer{blobs: blobs[:0]}
	for i, blob := range blobs {
		if blob.Size > 0 {
			payloads.blobs = append(payloads.blobs, blob)
			payloads.size += blob.Size
		}
		offsets[i+1] = payloads.size
	}
	b.record.addBuffer(arrow.GetBytes(offsets))
	b.record.buffers = append(b.record.buffers, payloads)
	b.blobBytes += payloads.size
}

// addLinks adds the children of a blobLinkType array.
func (b *batch) addLinks(f *field, p part, blobs []lance.Blob, rowStarts []int) {
	sizes, known := make([]int64, p.length), make([]byte, bitutil.BytesForBits(int64(p.length)))
	offsets := make([]int32, p.length+1)
	var urls []byte
	claim := b.claim
	claim.Column = f.blob.Path
	for row, address := range b.addresses {
		for i := rowStarts[row]; i < rowStarts[row+1]; i++ {
			if !p.isNull(i) {
				claim.Address, claim.Element = address, i-rowStarts[row]
				urls = b.signer.AppendBlobPath(append(urls, b.baseURL...), claim)
				if blobs[i].Size >= 0 {
					sizes[i] = blobs[i].Size
					bitutil.SetBit(known, i)
				}
			}
			offsets[i+1] = int32(len(urls))
		}
	}
	b.record.nodes = append(b.record.nodes, node{p.length, p.length - bitutil.CountSetBits(known, 0, p.length)})
	b.record.addBuffer(known)
	b.record.addBuffer(arrow.GetBytes(sizes))
	b.record.addNode(p)
	b.record.addBuffer(arrow.GetBytes(offsets))
	b.record.addBuffer(urls)
}

// copyBlobs writes payloads end to end, and never holds more than a group of small ones.
func copyBlobs(ctx context.Context, t *lance.Table, to io.Writer, blobs []lance.Blob) error {
	for len(blobs) > 0 {
		small, size := 0, int64(0)
		for ; small < len(blobs) && blobs[small].Size <= smallBlobBytes && size < blobGroupBytes; small++ {
			size += blobs[small].Size
		}
		var err error
		if small > 0 {
			err = copyGroup(ctx, t, to, blobs[:small])
		} else {
			err = copyLarge(ctx, t, to, blobs[0])
		}
		if err != nil {
			return err
		}
		blobs = blobs[max(small, 1):]
	}
	return nil
}

func copyGroup(ctx context.Context, t *lance.Table, to io.Writer, blobs []lance.Blob) error {
	ctx, release := cost.Scope(ctx)
	defer release()
	payloads, errs := t.ReadBlobs(ctx, blobs)
	for i, payload := range payloads {
		if errs[i] != nil {
			return errs[i]
		}
		if _, err := to.Write(payload); err != nil {
			return err
		}
	}
	return nil
}

func copyLarge(ctx context.Context, t *lance.Table, to io.Writer, blob lance.Blob) error {
	payload, err := t.OpenBlob(ctx, blob)
	if err != nil {
		return err
	}
	defer func() { _ = payload.Close() }()
	// The size is already promised in the metadata, so a file that has shrunk must fail the export.
	if _, err = io.CopyN(to, payload, blob.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: a blob's file ends before the blob does", lance.ErrCorrupt)
	}
	return err
}
