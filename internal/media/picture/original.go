package picture

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"io"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/media/header"
)

// headBytes is how much of a picture is read before a decoder is free. Most are smaller, so their reads from a bucket
// overlap. The rest of a larger one is streamed to the decoder.
const headBytes = 1 << 20

// input is an open original.
type input struct {
	ctx      context.Context
	original Original
	size     int64
	head     []byte
	// body gives what follows the head.
	body io.ReadCloser
	// streamed is how much has been read after the head.
	streamed int64
	// readErr is a failure of body, which a decoder would take for damage.
	readErr error
}

// openInput opens the first length bytes, and reads enough of them to tell the type.
func openInput(ctx context.Context, original Original, length int64) (*input, error) {
	body, err := original.OpenRange(ctx, 0, length)
	if err != nil {
		return nil, err
	}
	in := &input{ctx: ctx, original: original, size: original.Size, body: body}
	if err := in.extendHead(min(length, media.HeadBytes)); err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *input) close() {
	if in.body != nil {
		_ = in.body.Close()
		in.body = nil
	}
}

// extendHead reads until the head has n bytes.
func (in *input) extendHead(n int64) error {
	if n == int64(len(in.head)) {
		return nil
	}
	if err := cost.Reserve(in.ctx, n); err != nil {
		return err
	}
	head := make([]byte, n)
	if _, err := io.ReadFull(in.body, head[copy(head, in.head):]); err != nil {
		return fmt.Errorf("reading an image: %w", err)
	}
	cost.Release(in.ctx, int64(len(in.head)))
	in.head = head
	return nil
}

// readWhole makes the head all of the original, even after a decoder has read past it.
func (in *input) readWhole() error {
	if at := int64(len(in.head)); in.streamed > 0 {
		in.close()
		body, err := in.original.OpenRange(in.ctx, at, in.size-at)
		if err != nil {
			return err
		}
		in.body, in.streamed = body, 0
	}
	return in.extendHead(in.size)
}

func (in *input) source() *header.Source { return header.NewSource(in.head, in.size, nil) }

// readHeader reads a picture's head, and all of it if that does not hold the header or the format cannot be streamed.
// Of a video it reads only the header.
func (in *input) readHeader(kind media.Type) (header.Header, error) {
	if kind.IsVideo() {
		in.close()
		s := header.NewSource(in.head, in.size, in)
		return header.Read(s), s.Err()
	}
	if err := in.extendHead(min(in.size, headBytes)); err != nil {
		return header.Header{}, err
	}
	s := in.source()
	if h := header.Read(s); int64(len(in.head)) == in.size || s.Err() == nil && in.canStream(h) {
		return h, nil
	}
	if err := in.readWhole(); err != nil {
		return header.Header{}, err
	}
	return header.Read(in.source()), nil
}

// canStream is false for TIFF and HEIF, whose parts lie in any order, and for WebP, whose decoder keeps its input anyway.
func (in *input) canStream(h header.Header) bool {
	if s := in.source(); h.Format == header.PNG {
		if header.FindPNGChunk(s, "IEND"); s.Err() != nil { // A chunk beyond the head could make it take more memory.
			return false
		}
	}
	if h.Format == header.PNG || h.Format == header.GIF || h.Format == header.BMP {
		_, _, err := image.DecodeConfig(bytes.NewReader(in.head))
		return err == nil
	}
	return h.Format == header.JPEG
}

// ReadAt opens the original anew.
func (in *input) ReadAt(p []byte, offset int64) (int, error) {
	body, err := in.original.OpenRange(in.ctx, offset, int64(len(p)))
	if err != nil {
		return 0, err
	}
	defer body.Close()
	return io.ReadFull(body, p)
}

// reader gives the whole original, once.
func (in *input) reader() io.Reader {
	return contextReader{in.ctx, io.LimitReader(io.MultiReader(bytes.NewReader(in.head), in), in.size)}
}

// Read gives what follows the head.
func (in *input) Read(p []byte) (int, error) {
	n, err := in.body.Read(p)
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
