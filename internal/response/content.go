package resolvers

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/lance"
)

// content is the bytes of a value, or its head, and what has been learnt from them.
type content struct {
	blobKey
	want int64 // how much of the blob to read
	readResult

	mimeType string

	wantsSize bool
	size      picture.Size
	sizeErr   error
}

type blobKey struct {
	table *lance.Table
	blob  lance.Blob
}

type readResult struct {
	data []byte
	err  error
}

// contents are a loader's keys. Every field that wants the same blob shares one.
type contents struct {
	list  []*content
	byKey map[blobKey]*content
}

func newContents() *contents { return &contents{byKey: map[blobKey]*content{}} }

func (c *contents) add(key blobKey, want int64) *content {
	found := c.byKey[key]
	if found == nil {
		found = &content{blobKey: key, want: want}
		c.byKey[key] = found
		if want > 0 {
			c.list = append(c.list, found)
		}
	}
	return found
}

// readContents is the batch function of both blob loaders. It makes one call for each table.
func readContents(ctx context.Context) func([]*content) ([]readResult, error) {
	return func(wanted []*content) ([]readResult, error) {
		results := make([]readResult, len(wanted))
		groups := groupBy(wanted, func(c *content) *lance.Table { return c.table })
		return results, inParallel(ctx, len(groups), func(g int) {
			blobs := make([]lance.Blob, len(groups[g]))
			for k, i := range groups[g] {
				blobs[k] = wanted[i].blob.Slice(0, wanted[i].want)
			}
			data, errs := wanted[groups[g][0]].table.ReadBlobs(ctx, blobs)
			for k, i := range groups[g] {
				results[i] = readResult{data[k], errs[k]}
			}
		})
	}
}

func (c *content) fill(result readResult) { c.readResult = result }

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

type sizedBlob struct {
	blob lance.Blob
	err  error
}

// sized returns one of the set's blobs with its size known, or the reason that it may not be read.
// An external one takes a request to its store, so the first asks about them all at once.
func (s *rowSet) sized(blob lance.Blob) (lance.Blob, error) {
	if blob.Placement != lance.External {
		return blob, nil
	}
	if s.rows.externals == nil {
		if err := s.sizeExternals(); err != nil {
			return blob, err
		}
	}
	found := s.rows.externals[blob]
	return found.blob, found.err
}

func (s *rowSet) sizeExternals() error {
	externals := map[lance.Blob]sizedBlob{}
	var blobs []lance.Blob
	note := func(descriptors arrow.Array, i int) {
		blob, err := s.table.Blob(descriptors, i)
		if _, known := externals[blob]; err == nil && blob.Placement == lance.External && !known {
			externals[blob], blobs = sizedBlob{}, append(blobs, blob)
		}
	}
	for slot, taken := range s.rows.columns {
		column := s.columns[slot]
		if taken.whole != nil {
			eachDescriptor(column, column.ListDepth, taken.whole, 0, taken.whole.Len(), note)
		}
		for _, c := range taken.cells {
			if c.values != nil {
				eachDescriptor(column, column.ListDepth, c.values, c.index, c.index+1, note)
			}
		}
	}
	sizes := make([]sizedBlob, len(blobs))
	ctx := s.request.ctx
	if err := inParallel(ctx, len(blobs), func(i int) { sizes[i].blob, sizes[i].err = s.table.SizeBlob(ctx, blobs[i]) }); err != nil {
		return err
	}
	for i, blob := range blobs {
		externals[blob] = sizes[i]
	}
	s.rows.externals = externals
	return nil
}

// eachDescriptor visits the non-null blobs, at any depth, of values[from:to], which have the type of column
// wrapped in that many lists.
func eachDescriptor(column *lance.Column, lists int, values arrow.Array, from, to int, visit func(descriptors arrow.Array, i int)) {
	list, isList := values.(array.ListLike)
	fields, isStruct := values.(*array.Struct)
	switch {
	case from == to:
	case isList && (lists > 0 || len(column.Children) == 1):
		if lists == 0 {
			column = column.Children[0]
		}
		start, _ := list.ValueOffsets(from)
		_, end := list.ValueOffsets(to - 1)
		eachDescriptor(column, max(0, lists-1), list.ListValues(), int(start), int(end), visit)
	case column.Blob != lance.NotBlob:
		for i := from; i < to; i++ {
			if values.IsValid(i) {
				visit(values, i)
			}
		}
	case isStruct:
		for k, child := range column.Children {
			eachDescriptor(child, 0, fields.Field(k), from, to, visit)
		}
	}
}
