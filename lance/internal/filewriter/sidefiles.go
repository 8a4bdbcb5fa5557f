package filewriter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// The kinds of Blob v2 descriptor that are written.
const (
	kindInline = iota
	kindPacked
	kindDedicated
)

// descriptor is where a Blob v2 payload is. The id is a side file's.
type descriptor struct {
	kind           uint8
	id             uint32
	position, size uint64
}

func (d descriptor) check() error {
	if d.kind > kindDedicated || (d.kind == kindInline) != (d.id == 0) {
		return errors.New("the blob's descriptor is malformed")
	}
	return nil
}

// CreateFunc starts a side file, under an id above 0 that no other side file of the data file has.
// Closing the file must make it durable.
type CreateFunc func(ctx context.Context) (id uint32, file io.WriteCloser, err error)

// SideFileName is a side file's name, in the folder that is named as the data file without ".lance".
func SideFileName(id uint32) string { return fmt.Sprintf("%032b.blob", bits.Reverse32(id)) }

// SideFiles writes Blob v2 payloads to the side files of one data file. After an error it does nothing
// more, and leaves a file that was under way unclosed, for its creator to discard. It is not safe
// for concurrent use.
type SideFiles struct {
	create CreateFunc
	err    error

	pack     io.WriteCloser
	packID   uint32
	packSize int64
}

// NewSideFiles creates no file until a payload needs one.
func NewSideFiles(create CreateFunc) *SideFiles { return &SideFiles{create: create} }

// Close finishes the packed file that is open. Only then do all the descriptors so far hold. A later
// payload starts another file.
func (s *SideFiles) Close() error {
	if s.err == nil && s.pack != nil {
		s.err, s.pack = s.pack.Close(), nil
	}
	return s.err
}

// put writes a payload to a side file, or returns an inline descriptor for one that belongs in the data file.
func (s *SideFiles) put(ctx context.Context, f *field, payload []byte) (descriptor, error) {
	size := int64(len(payload))
	d := descriptor{kind: kindInline, size: uint64(size)}
	switch {
	case f.limits.isInline(len(payload)):
		return d, nil
	case s == nil:
		return d, invalid(f.path, "a blob of %d bytes needs a side file, and none can be made", size)
	case s.err != nil:
	case size > f.limits.dedicated:
		d.kind = kindDedicated
		d.id, s.err = s.putDedicated(ctx, payload)
	default:
		s.err = s.putPacked(ctx, payload, f.limits.pack)
		d.kind, d.id, d.position = kindPacked, s.packID, uint64(s.packSize-size)
	}
	return d, s.err
}

func (s *SideFiles) start(ctx context.Context) (uint32, io.WriteCloser, error) {
	id, file, err := s.create(ctx)
	if err == nil && id == 0 {
		err = fault.New(fault.ErrInvalid, "a side file cannot have the id 0")
	}
	return id, file, err
}

func (s *SideFiles) putDedicated(ctx context.Context, payload []byte) (uint32, error) {
	id, file, err := s.start(ctx)
	if err != nil {
		return 0, err
	}
	if _, err := (cancellable{ctx, file}).Write(payload); err != nil {
		return 0, err
	}
	return id, file.Close()
}

func (s *SideFiles) putPacked(ctx context.Context, payload []byte, limit int64) (err error) {
	if s.packSize+int64(len(payload)) > limit {
		if err := s.Close(); err != nil {
			return err
		}
	}
	if s.pack == nil {
		if s.packID, s.pack, err = s.start(ctx); err != nil {
			return err
		}
		s.packSize = 0
	}
	s.packSize += int64(len(payload))
	_, err = cancellable{ctx, s.pack}.Write(payload)
	return err
}

// placeBlob writes a Blob v2 payload to where it belongs, unless Spill has done so.
func (w *Writer) placeBlob(in *input, i int) (d descriptor, err error) {
	payload := in.payload(i)
	if in.spilled {
		d = in.spilledDescriptor(i)
	} else {
		d, err = w.sides.put(w.ctx, in.field, payload)
	}
	if err == nil && d.kind == kindInline {
		// Some releases take an empty blob at position 0 for a null.
		if d.position, d.size = uint64(w.out.offset), uint64(len(payload)); d.size == 0 {
			d.position = max(d.position, 1)
		}
		w.out.write(payload)
	}
	return d, err
}
