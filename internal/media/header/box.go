package header

import "iter"

// box is the unit of MP4, QuickTime, HEIF and JPEG XL files: `size:u32be type:4 [size:u64be] body`. The size counts the
// whole box. It is 1 if the long one follows, and 0 if the box runs to the end. The zero box is empty.
type box struct {
	source *Source
	kind   string
	// start and end bound the body.
	start, end int64
}

func (s *Source) file() box { return box{source: s, end: s.total} }

// after leaves out the first n bytes of the body, in a box that has fields before its children.
func (b box) after(n int64) box {
	b.start += n
	return b
}

// children stops at the first box that is damaged or cut short.
func (b box) children() iter.Seq[box] {
	return func(yield func(box) bool) {
		for at := b.start; at <= b.end-8; {
			opening := fields{rest: b.source.Bytes(at, 8)}
			size, kind, start := opening.big(4), string(opening.take(4)), at+8
			switch size {
			case 0:
				size = b.end - at
			case 1:
				size, start = b.source.fields(start, 8).big(8), start+8
			}
			if opening.short || size < start-at || size > b.end-at || !yield(box{b.source, kind, start, at + size}) {
				return
			}
			at += size
		}
	}
}

// find descends by the first box of each kind.
func (b box) find(path ...string) box {
	if len(path) == 0 {
		return b
	}
	for child := range b.children() {
		if child.kind == path[0] {
			return child.find(path[1:]...)
		}
	}
	return box{}
}

func (b box) exists() bool { return b.source != nil }

// fields reads at most n bytes of the body.
func (b box) fields(n int64) *fields {
	if !b.exists() {
		return &fields{}
	}
	return b.source.fields(b.start, min(n, b.end-b.start))
}

// versioned reads a box whose body opens `version:u8 flags:u24be`.
func (b box) versioned(n int64) (f *fields, version, flags int64) {
	f = b.fields(n)
	return f, f.big(1), f.big(3)
}

// timed reads a versioned box whose times have 4 bytes in version 0, and 8 in version 1.
func (b box) timed(n int64) (f *fields, timeBytes int) {
	f, version, _ := b.versioned(n)
	return f, 4 + 4*int(min(version, 1))
}
