package response

import (
	"context"

	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/lance"
)

// content is the bytes of a value, or its head, and what has been learnt from them.
type content struct {
	blobKey
	data []byte
	err  error

	wanted   detail
	facts    media.Facts
	factsErr error
}

type blobKey struct {
	table *lance.Table
	blob  lance.Blob
}

// contentLoader loads payloads or heads. Every field that wants the same blob shares one content.
type contentLoader = loader[blobKey, *content]

// contentFetcher is the batch function that reads at most maxBytes of each blob. It makes one call for each table.
func (q *Request) contentFetcher(name string, maxBytes int64) func(context.Context, []blobKey) ([]*content, error) {
	return func(ctx context.Context, keys []blobKey) ([]*content, error) {
		q.meter.Batch(name, len(keys))
		contents, results := make([]content, len(keys)), make([]*content, len(keys))
		groups := groupBy(len(keys), func(i int) *lance.Table { return keys[i].table })
		return results, inParallel(ctx, len(groups), func(g int) {
			blobs := make([]lance.Blob, len(groups[g]))
			for k, i := range groups[g] {
				blobs[k] = keys[i].blob.Slice(0, maxBytes)
			}
			data, errs := keys[groups[g][0]].table.ReadBlobs(ctx, blobs)
			for k, i := range groups[g] {
				contents[i], results[i] = content{blobKey: keys[i], data: data[k], err: errs[k]}, &contents[i]
			}
		})
	}
}
