package response

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/lance"
)

// content is the bytes of a value, or its head, and what has been learnt from them.
type content struct {
	blobKey
	data []byte
	err  error

	mimeType string

	wantsSize bool
	size      picture.Size
	sizeErr   error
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

func (c *content) detectType() (string, error) {
	if c.mimeType == "" && c.err == nil {
		c.mimeType = media.Detect(c.data[:min(len(c.data), media.HeadBytes)]).Name
	}
	return c.mimeType, c.err
}

// measure finds the size of each picture. The few whose header goes on past the head take further small reads.
func measure(ctx context.Context, pictures []*content) error {
	pictures = slices.DeleteFunc(pictures, func(c *content) bool {
		if c.sizeErr = c.err; c.err == nil {
			c.size, c.sizeErr = picture.Measure(c.data, c.blob.Size, nil)
		}
		return !errors.Is(c.sizeErr, picture.ErrNeedMore)
	})
	return inParallel(ctx, len(pictures), func(i int) {
		c := pictures[i]
		c.size, c.sizeErr = picture.Measure(c.data, c.blob.Size, readerAtFunc(func(p []byte, offset int64) (int, error) {
			data, errs := c.table.ReadBlobs(ctx, []lance.Blob{c.blob.Slice(offset, int64(len(p)))})
			if n := copy(p, data[0]); errs[0] != nil || n == len(p) {
				return n, errs[0]
			}
			return len(data[0]), io.EOF
		}))
	})
}

type readerAtFunc func(p []byte, offset int64) (int, error)

func (f readerAtFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }
