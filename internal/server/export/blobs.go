package export

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/lanceql/lanceql/lance"
)

// errTooManyBlobs is for long lists of blobs, whose URLs are far larger than the descriptors that were read.
var errTooManyBlobs = errors.New("too many blobs for one batch")

func (b *batch) addBlobs(ctx context.Context, f *field, p part, rowStarts []int) error {
	if b.blobCount += p.length; b.blobCount > b.limits.batchBlobs && b.record.rows > 1 {
		return errTooManyBlobs
	}
	blobs, err := b.locate(ctx, p, f.hasLink)
	if err != nil {
		return err
	}
	b.record.addNode(p)
	if f.hasLink {
		b.addLinks(f, p, blobs, rowStarts)
	} else {
		b.addPayloads(blobs)
	}
	return nil
}

// locate resolves the descriptors. A null one gives the zero Blob.
func (b *batch) locate(ctx context.Context, p part, asLinks bool) ([]lance.Blob, error) {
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
	return blobs, measure(ctx, b.table, blobs, asLinks)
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
	for row, address := range b.addresses {
		for i := rowStarts[row]; i < rowStarts[row+1]; i++ {
			if !p.isNull(i) {
				urls = b.links.appendURL(urls, f.blob, blobs[i], address, i-rowStarts[row])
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
