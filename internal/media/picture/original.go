package picture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
)

// headBytes is how much of an original is read before a decoder is free. Most pictures are smaller, so their reads
// from a bucket overlap. The rest of a larger one is streamed to the decoder.
const headBytes = 1 << 20

// input is an open original.
type input struct {
	ctx  context.Context
	size int64
	head []byte
	rest io.Reader
	// streamed is how much has been read after the head.
	streamed int64
	// readErr is a failure of rest, which a decoder would report as damage.
	readErr error
}

// extendHead reads until the head has n bytes.
func (in *input) extendHead(n int64) error {
	if err := cost.Reserve(in.ctx, n); err != nil {
		return err
	}
	head := make([]byte, n)
	if _, err := io.ReadFull(in.rest, head[copy(head, in.head):]); err != nil {
		return fmt.Errorf("reading an image: %w", err)
	}
	cost.Release(in.ctx, int64(len(in.head)))
	in.head = head
	return nil
}

func (in *input) isWhole() bool { return int64(len(in.head)) == in.size }

func (in *input) source() *source { return &source{head: in.head, total: in.size} }

// readHeader reads the head, and the whole original if that does not hold the header or the format cannot be streamed.
func (in *input) readHeader() (header, error) {
	if err := in.extendHead(min(in.size, headBytes)); err != nil {
		return header{}, err
	}
	h, err := readHeader(in.source())
	if !in.isWhole() && !errors.Is(err, ErrNotPicture) && (err != nil || !in.canStream(h)) {
		if err := in.extendHead(in.size); err != nil {
			return header{}, err
		}
		h, err = readHeader(in.source())
	}
	if err != nil {
		return header{}, errcode.New(errcode.Unsupported, "the value has no thumbnail: it is %w", err)
	}
	return h, nil
}

// canStream is false for TIFF, whose parts lie in any order, and for WebP, whose decoder keeps its input anyway.
func (in *input) canStream(h header) bool {
	if h.format == formatTIFF || h.format == formatWebP {
		return false
	}
	_, err := colorModel(in.head, h)
	return err == nil
}

// reader gives the whole original, once.
func (in *input) reader() io.Reader {
	return contextReader{in.ctx, io.MultiReader(bytes.NewReader(in.head), in)}
}

// Read gives what follows the head.
func (in *input) Read(p []byte) (int, error) {
	n, err := in.rest.Read(p)
	if in.streamed += int64(n); err != nil && int64(len(in.head))+in.streamed < in.size {
		in.readErr = fmt.Errorf("reading an image: %w", err)
	}
	return n, err
}

// contextReader stops a decoder, which takes no context, at its next read.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// contextReaderAt does the same for the TIFF decoder, which copies its input unless that is an io.ReaderAt.
type contextReaderAt struct {
	ctx context.Context
	*bytes.Reader
}

func (r contextReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.ReadAt(p, offset)
}
