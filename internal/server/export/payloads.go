package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

const (
	// A blob up to this size is read together with its neighbours. A larger one is streamed, which takes no memory
	// but a read of its own, and from a bucket that is a round trip.
	smallLocalBytes, smallRemoteBytes = 32 << 10, 1 << 20
	blobGroupBytes                    = 4 << 20
	// sizeLookups is how many external objects are asked for their size at once.
	sizeLookups = 16
)

// measure sizes the external objects among blobs. A link does without the size of one that is out of reach: its
// URL says why.
func measure(ctx context.Context, t *lance.Table, blobs []lance.Blob, asLinks bool) error {
	var external []*lance.Blob
	for i := range blobs {
		if blobs[i].Placement == lance.External && (blobs[i].Size < 0 || !asLinks) {
			external = append(external, &blobs[i])
		}
	}
	return parallel.Each(ctx, len(external), sizeLookups, func(ctx context.Context, i int) error {
		sized, err := t.SizeBlob(ctx, *external[i])
		if err == nil {
			*external[i] = sized
			return nil
		}
		if asLinks {
			switch errcode.Of(err) { //nolint:exhaustive // any other failure may pass, and must not look like a null
			case errcode.Forbidden, errcode.NotFound, errcode.Corrupt, errcode.Unsupported:
				return nil
			}
		}
		return err
	})
}

// payloadQueue yields the bytes of blobs in order, and never holds more than a group of small ones.
type payloadQueue struct {
	ctx   context.Context
	table *lance.Table
	// release gives back the memory of the last group. The owner calls it at the end.
	release func()
	// blobs are those still to be written, and group has the bytes of the first few.
	blobs []lance.Blob
	group [][]byte
}

func newPayloadQueue(ctx context.Context, t *lance.Table, blobs []lance.Blob) *payloadQueue {
	ctx, release := cost.Scope(ctx)
	return &payloadQueue{ctx: ctx, table: t, release: release, blobs: blobs}
}

// writeNext writes the first blob, and drops it from the queue.
func (q *payloadQueue) writeNext(to io.Writer) error {
	if len(q.group) == 0 {
		if err := q.readGroup(); err != nil {
			return err
		}
	}
	blob := q.blobs[0]
	if q.blobs = q.blobs[1:]; len(q.group) == 0 {
		return copyLarge(q.ctx, q.table, to, blob)
	}
	_, err := to.Write(q.group[0])
	q.group = q.group[1:]
	return err
}

// readGroup reads nothing if the first blob is large.
func (q *payloadQueue) readGroup() error {
	q.group = nil
	q.release()
	small := 0
	for size := int64(0); small < len(q.blobs) && isSmall(q.blobs[small]) && size < blobGroupBytes; small++ {
		size += q.blobs[small].Size
	}
	if small == 0 {
		return nil
	}
	var errs []error
	q.group, errs = q.table.ReadBlobs(q.ctx, q.blobs[:small])
	return cmp.Or(errs...)
}

func isSmall(blob lance.Blob) bool {
	return blob.Size <= smallLocalBytes || blob.Size <= smallRemoteBytes && lance.IsRemote(blob.Location)
}

// copyBlobs writes payloads end to end.
func copyBlobs(ctx context.Context, t *lance.Table, to io.Writer, blobs []lance.Blob) error {
	if len(blobs) == 0 {
		return nil
	}
	queue := newPayloadQueue(ctx, t, blobs)
	defer queue.release()
	for range blobs {
		if err := queue.writeNext(to); err != nil {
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
	// The size may already be promised in the metadata, so a file that has shrunk must fail the export.
	if _, err = io.CopyN(to, payload, blob.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: a blob's file ends before the blob does", lance.ErrCorrupt)
	}
	return err
}
