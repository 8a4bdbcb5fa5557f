package header

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
)

// ErrNeedMore means that the answer lies beyond the head, and that there was no reader for the rest.
var ErrNeedMore = errors.New("the value's header goes on beyond the bytes given")

const (
	// windowBytes is the least that a read beyond the head asks for.
	windowBytes = 4 << 10
	// maxReadBytes bounds all those reads together.
	maxReadBytes = 2 << 20
	// A JPEG's metadata comes in segments of 64 KiB, so maxPictureReads passes over 16 MiB of it.
	maxPictureReads = 256
	maxOtherReads   = 32
)

var (
	big    = binary.BigEndian
	little = binary.LittleEndian
)

// Source serves a value's bytes from its head where it can. Its first error sticks, so parsers need not check each read.
type Source struct {
	head  []byte
	total int64
	rest  io.ReaderAt

	window           []byte
	windowAt         int64
	reads, readLimit int
	readBytes        int64
	// exhausted is set once a parser has asked for more than the bounds allow.
	exhausted bool
	err       error
}

// NewSource takes the start of a value that is total bytes long. rest reads the whole value, and may be nil.
func NewSource(head []byte, total int64, rest io.ReaderAt) *Source {
	return &Source{head: head, total: total, rest: rest, readLimit: maxOtherReads}
}

// Err is ErrNeedMore, or the error of a read. After one, what was parsed means nothing.
func (s *Source) Err() error { return s.err }

// Bytes returns the n bytes at offset, or nil if the value ends before they do or they cannot be read.
func (s *Source) Bytes(offset, n int64) []byte {
	end := offset + n
	switch {
	case s.err != nil, offset < 0, n < 0, n > s.total-offset:
		return nil
	case end <= int64(len(s.head)):
		return s.head[offset:end]
	case offset >= s.windowAt && end <= s.windowAt+int64(len(s.window)):
		return s.window[offset-s.windowAt : end-s.windowAt]
	case s.reads >= s.readLimit || n > maxReadBytes-s.readBytes:
		s.exhausted = true
		return nil
	case s.rest == nil:
		s.err = ErrNeedMore
		return nil
	}
	s.window, s.windowAt = make([]byte, min(max(n, windowBytes), s.total-offset)), offset
	s.reads++
	s.readBytes += int64(len(s.window))
	if read, err := s.rest.ReadAt(s.window, offset); read < len(s.window) {
		s.err = cmp.Or(err, io.ErrUnexpectedEOF)
		return nil
	}
	return s.window[:n]
}

// upTo is Bytes, cut short at the end of the value.
func (s *Source) upTo(offset, n int64) []byte { return s.Bytes(offset, min(n, s.total-offset)) }

func (s *Source) has(offset int64, text string) bool {
	return string(s.Bytes(offset, int64(len(text)))) == text
}

// fields reads numbers in turn from bytes in memory. Past their end it gives zeros, and notes that it fell short.
type fields struct {
	rest  []byte
	short bool
}

// fields starts at offset, and has at most n bytes.
func (s *Source) fields(offset, n int64) *fields { return &fields{rest: s.upTo(offset, n)} }

func (f *fields) take(n int) []byte {
	if n < 0 || n > len(f.rest) {
		f.rest, f.short = nil, true
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) skip(n int) *fields {
	f.take(n)
	return f
}

// big reads a big-endian number of n bytes. One of 8 bytes can come out negative.
func (f *fields) big(n int) (value int64) {
	for _, b := range f.take(n) {
		value = value<<8 | int64(b)
	}
	return value
}

func (f *fields) little(n int) (value int64) {
	for i, b := range f.take(n) {
		value |= int64(b) << (8 * i)
	}
	return value
}
