package expr

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"io"
	"sync"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

var hashes = map[string]func() hash.Hash{"md5": md5.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New}

// digest builds a hash of text, of bytes, or of the payloads of a blob column.
func digest(algorithm string) builder {
	return func(args []*node) (*node, error) {
		a, newHash := args[0], hashes[algorithm]
		if newHash == nil {
			return nil, unsupported("the algorithm %s", excerpt(algorithm)).suggest("use md5, sha224, sha256, sha384 or sha512")
		}
		t := columnar.Type{Kind: columnar.Binary, Width: newHash().Size()}
		if a.Kind == columnar.Blob {
			return payloadDigests(t, a, newHash)
		}
		pool := &sync.Pool{New: func() any { return newHash() }}
		return mapRows(t, args[:1], func(r *row) (string, bool) {
			h := pool.Get().(hash.Hash)
			defer pool.Put(h)
			return r.sum(h, bytesOf(r.text(0))), true
		}), nil
	}
}

func md5Text(args []*node) (*node, error) {
	sums, err := digest("md5")(args)
	if err != nil {
		return nil, err
	}
	text, err := encode([]*node{sums, textValue("hex")})
	text.Width = 2 * md5.Size
	return text, err
}

// hashWriter hashes until its frame is stopped.
type hashWriter struct {
	f *frame
	h hash.Hash
}

func (w hashWriter) Write(data []byte) (int, error) {
	const partBytes = 1 << 20
	for rest := data; len(rest) > 0 && w.f.spend(min(len(rest), partBytes)); rest = rest[min(len(rest), partBytes):] {
		w.h.Write(rest[:min(len(rest), partBytes)])
	}
	return len(data), w.f.err
}

// sum ends a hash with data, and resets it.
func (f *frame) sum(h hash.Hash, data []byte) string {
	defer h.Reset()
	_, _ = hashWriter{f, h}.Write(data) // the frame has the error
	return f.keep(h.Sum(f.bytes))
}

// Payloads are read together up to these bounds, which on a bucket is side by side. A larger one is streamed.
const maxPayloadBatchBytes, maxPayloadBatch = 8 << 20, 256

func payloadDigests(t columnar.Type, a *node, newHash func() hash.Hash) (*node, error) {
	if a.use == nil {
		return nil, unsupported("the hash of a blob that is not a column").suggest("name a blob column, or a struct's field that is one")
	}
	return &node{Type: t, eval: func(f *frame) *slot {
		out, sums := result[string](f)
		out.LoadValid(f.arrays[a.use.place], f.start, f.end)
		both(out.Valid, out.Valid, f.live)
		clear(sums)
		p := payloadHasher{hashWriter: hashWriter{f, newHash()}, table: a.use.table, sums: sums}
		for i := 0; i < len(sums) && f.err == nil; i++ {
			if out.Valid[i] != 0 {
				blob, err := p.table.Blob(f.arrays[a.use.place], f.start+i)
				if f.fail(err); err == nil {
					p.add(i, blob)
				}
			}
		}
		p.flush()
		return out
	}}, nil
}

// payloadHasher fills in the sums of a frame's blobs.
type payloadHasher struct {
	hashWriter
	table *lance.Table
	sums  []string

	// These are the blobs that wait to be read together.
	rows  []int
	blobs []lance.Blob
	bytes int64
}

func (p *payloadHasher) add(row int, blob lance.Blob) {
	if blob.Size < 0 || blob.Size > maxPayloadBatchBytes {
		p.f.fail(p.stream(blob))
		p.sums[row] = p.f.sum(p.h, nil)
		return
	}
	if p.bytes+blob.Size > maxPayloadBatchBytes || len(p.rows) == maxPayloadBatch {
		p.flush()
	}
	p.rows, p.blobs, p.bytes = append(p.rows, row), append(p.blobs, blob), p.bytes+blob.Size
}

func (p *payloadHasher) stream(blob lance.Blob) error {
	ctx, release := cost.Scope(p.f.ctx)
	defer release()
	payload, err := p.table.OpenBlob(ctx, blob)
	if err != nil {
		return err
	}
	defer payload.Close()
	_, err = io.Copy(p.hashWriter, payload)
	return err
}

func (p *payloadHasher) flush() {
	if len(p.rows) > 0 && !p.f.stopped() {
		ctx, release := cost.Scope(p.f.ctx)
		defer release()
		payloads, errs := p.table.ReadBlobs(ctx, p.blobs)
		for i, row := range p.rows {
			p.f.fail(errs[i])
			p.sums[row] = p.f.sum(p.h, payloads[i])
		}
	}
	p.rows, p.blobs, p.bytes = p.rows[:0], p.blobs[:0], 0
}
