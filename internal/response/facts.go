package response

import (
	"context"
	"errors"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/lance"
)

// detail is how much of a value's header a selection needs.
type detail uint8

const (
	noDetail detail = iota
	typeOnly
	allFacts
)

// learn parses as much of the header as is wanted. rest is as for media.Describe.
func (c *content) learn(rest io.ReaderAt) {
	switch {
	case c.err != nil:
		c.factsErr = c.err
	case c.wanted == allFacts:
		c.facts, c.factsErr = media.Describe(c.data, c.blob.Size, rest)
	default:
		c.facts.Type, c.factsErr = media.Identify(c.data, c.blob.Size, rest)
	}
}

// parsersAtOnce bounds the headers that are half parsed, each of which holds a stack.
const parsersAtOnce = 1024

// loadFacts parses the header of each content. Where some go on past their heads, every parser runs until it needs a
// read, and those reads are one batch. A page of videos thus takes as many round trips as one video does.
func (q *Request) loadFacts(ctx context.Context, contents []*content) error {
	contents = slices.DeleteFunc(contents, func(c *content) bool {
		c.learn(nil)
		return !errors.Is(c.factsErr, media.ErrNeedMore)
	})
	for some := range slices.Chunk(contents, parsersAtOnce) {
		if err := parseSideBySide(ctx, newLoader(q.contentFetcher("heads", math.MaxInt64)), some); err != nil {
			return err
		}
	}
	return nil
}

func parseSideBySide(ctx context.Context, parts *contentLoader, contents []*content) error {
	parsers := make([]*parser, len(contents))
	for i, c := range contents {
		p := &parser{content: c}
		var stop func()
		p.resume, stop = iter.Pull(p.run)
		defer stop()
		parsers[i] = p
	}
	for {
		parsers = slices.DeleteFunc(parsers, func(p *parser) bool {
			part, needsRead := p.resume()
			if needsRead {
				parts.add(blobKey{p.content.table, part}, &p.part)
			}
			return !needsRead
		})
		if len(parsers) == 0 {
			return nil
		}
		if err := parts.dispatch(ctx)(); err != nil {
			return err
		}
	}
}

// parser is content.learn as a coroutine, which yields each part of the value that it needs.
type parser struct {
	content *content
	yield   func(lance.Blob) bool
	resume  func() (lance.Blob, bool)
	// part is what was last yielded, once that has been read.
	part *content
}

func (p *parser) run(yield func(lance.Blob) bool) {
	p.yield = yield
	p.content.learn(p)
}

func (p *parser) ReadAt(to []byte, offset int64) (int, error) {
	if !p.yield(p.content.blob.Slice(offset, int64(len(to)))) {
		return 0, errAbandoned
	}
	n := copy(to, p.part.data)
	if p.part.err == nil && n < len(to) {
		return n, io.EOF
	}
	return n, p.part.err
}
