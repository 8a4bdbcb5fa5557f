package export

import (
	"context"
	"errors"
	"fmt"
	"math"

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
	if !f.hasLink {
		return b.addPayloads(blobs, offsetWidth(f.Type))
	}
	b.addLinks(f, p, blobs, rowStarts)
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

// addPayloads adds the offsets and the values of a binary or large_binary array.
func (b *batch) addPayloads(blobs []lance.Blob, offsetBytes int) error {
	offsets := make([]byte, offsetBytes, (len(blobs)+2)*offsetBytes)
	payloads := buffer{blobs: blobs[:0]}
	for _, blob := range blobs {
		if blob.Size > 0 {
			payloads.blobs = append(payloads.blobs, blob)
			payloads.size += blob.Size
		}
		offsets = appendInteger(offsets, int(payloads.size), offsetBytes)
	}
	// A batch of several rows is split long before this.
	if offsetBytes == arrow.Int32SizeBytes && payloads.size > math.MaxInt32 && b.record.rows == 1 {
		return fmt.Errorf("%w: a row has more bytes than its type's offsets can count", lance.ErrCorrupt)
	}
	b.record.addBuffer(offsets)
	b.record.buffers = append(b.record.buffers, payloads)
	b.blobBytes += payloads.size
	return nil
}

// addLinks adds the children of a blobLinkType array.
func (b *batch) addLinks(f *field, p part, blobs []lance.Blob, rowStarts []int) {
	sizes, known := make([]int64, p.length), make([]byte, bitutil.BytesForBits(int64(p.length)))
	offsets := make([]int32, p.length+1)
	var urls []byte
	for row := range b.record.rows {
		for i := rowStarts[row]; i < rowStarts[row+1]; i++ {
			if !p.isNull(i) {
				urls = b.links.appendURL(urls, f.blob, blobs[i], b.firstRow+row, i-rowStarts[row])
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
