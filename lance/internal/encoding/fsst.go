package encoding

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/lanceql/lanceql/internal/base/threshold"
	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

// symbolTable decodes FSST, where each byte of a value stands for a symbol of up to 8 bytes, and
// 255 means that the next byte stands for itself.
//
//	u8 symbol count | 2 bytes for the encoder | u8 enabled | "TSSF" | 8 bytes a symbol | u8 length a symbol
type symbolTable struct {
	enabled bool // a writer leaves small inputs as they are
	// complete says that every code but the escape is a symbol, so that none has to be checked.
	complete bool
	symbols  [256]uint64
	lengths  [256]uint8 // 0 for a code that is no symbol
}

const escapeCode = 255

// NewFSST returns the codec of values that were compressed with a symbol table.
func NewFSST(data []byte) (ValueCodec, error) { return newSymbolTable(data) }

func newSymbolTable(data []byte) (*symbolTable, error) {
	if len(data) < 8 || string(data[4:8]) != "TSSF" || len(data) < 8+9*int(data[0]) {
		return nil, fault.Corrupt("an FSST symbol table is malformed")
	}
	count, table := int(data[0]), &symbolTable{enabled: data[3]&1 != 0}
	for i := 0; i < count && table.enabled; i++ {
		table.symbols[i], table.lengths[i] = binary.LittleEndian.Uint64(data[8+8*i:]), data[8+8*count+i]
		if table.lengths[i] > 8 {
			return nil, fault.Corrupt("an FSST symbol is %d bytes long", table.lengths[i])
		}
	}
	table.complete = !slices.Contains(table.lengths[:escapeCode], 0)
	return table, nil
}

// fsstStep is how many codes are decoded for one reservation of their worst case, 8 bytes each.
const fsstStep = 512

func (t *symbolTable) AppendValue(out *builder.Array, codes []byte) error {
	if err := out.Require(schema.Bytes); err != nil {
		return err
	}
	if !t.enabled {
		return out.AppendBytes(codes)
	}
	for done := int64(0); len(codes) > 0; {
		step := min(fsstStep, len(codes))
		if err := out.Room(8 * step); err != nil {
			return err
		}
		written, used := t.expand(out.Data[len(out.Data):cap(out.Data)], codes, step)
		if used < 0 {
			return errFSSTCode
		}
		out.Data, codes = out.Data[:len(out.Data)+written], codes[used:]
		if done += int64(written); done > threshold.Uninterrupted {
			if done = 0; out.Budget.Err() != nil {
				return out.Budget.Err()
			}
		}
	}
	return out.EndValue()
}

// expand decodes count codes, and the byte that the last of them may escape, into text, which has
// room for 8 bytes each. It returns -1 codes used for one that is unknown.
func (t *symbolTable) expand(text, codes []byte, count int) (written, used int) {
	for used < count {
		if t.complete && len(text) >= len(fsstWindow{}) && codes[used] != escapeCode {
			run := codes[used:count]
			if escape := bytes.IndexByte(run, escapeCode); escape >= 0 {
				run = run[:escape]
			}
			written, used = t.expandRun((*fsstWindow)(text), written, run), used+len(run)
			continue
		}
		code := codes[used]
		if used++; t.lengths[code] != 0 {
			binary.LittleEndian.PutUint64(text[written:], t.symbols[code])
			written += int(t.lengths[code])
			continue
		}
		if code != escapeCode || used == len(codes) {
			return 0, -1
		}
		text[written] = codes[used]
		written, used = written+1, used+1
	}
	return written, used
}

// fsstWindow holds the text of one step. A masked index into it needs no bounds check.
type fsstWindow [8*fsstStep + 8]byte

// expandRun decodes codes that are all symbols, and returns where their text ends.
func (t *symbolTable) expandRun(text *fsstWindow, at int, codes []byte) int {
	put := func(at int, code byte) { binary.LittleEndian.PutUint64(text[at&(8*fsstStep-1):], t.symbols[code]) }
	// Loading eight lengths before any store takes a third less time than loading and storing in turn.
	for ; len(codes) > 8; codes = codes[8:] {
		b := at + int(t.lengths[codes[0]])
		c := b + int(t.lengths[codes[1]])
		d := c + int(t.lengths[codes[2]])
		e := d + int(t.lengths[codes[3]])
		f := e + int(t.lengths[codes[4]])
		g := f + int(t.lengths[codes[5]])
		h := g + int(t.lengths[codes[6]])
		end := h + int(t.lengths[codes[7]])
		put(at, codes[0])
		put(b, codes[1])
		put(c, codes[2])
		put(d, codes[3])
		put(e, codes[4])
		put(f, codes[5])
		put(g, codes[6])
		put(h, codes[7])
		at = end
	}
	for _, code := range codes {
		put(at, code)
		at += int(t.lengths[code])
	}
	return at
}

// fsst is a variable block of FSST values.
type fsst struct {
	table *symbolTable
	codes variable
}

func newFSST(description *pb.Codec_Fsst, framing Framing) (Codec, error) {
	inner, err := NewCodec(description.GetValues(), framing)
	if err != nil {
		return nil, err
	}
	codes, ok := inner.(variable)
	if !ok {
		return nil, misplaced(description.GetValues(), "FSST codes")
	}
	table, err := newSymbolTable(description.GetSymbolTable())
	return fsst{table, codes}, err
}

func (fsst) Width() int { return 0 }

func (f fsst) Append(out *builder.Array, block Block, spans []builder.Span) error {
	if err := out.Require(schema.Bytes); err != nil {
		return err
	}
	s, err := f.codes.parse(block)
	if err != nil {
		return err
	}
	for _, span := range spans {
		for i := int(span.Start); i < int(span.End); {
			appended, err := f.appendSome(out, s, i, int(span.End))
			if err != nil {
				return err
			}
			i += appended
		}
	}
	return nil
}

// appendSome appends at least the value at start, and returns how many it appended.
func (f fsst) appendSome(out *builder.Array, s strings, start, end int) (int, error) {
	if appended, err := f.table.appendShort(out, s, start, end); appended > 0 || err != nil {
		return appended, err
	}
	codes, err := s.between(start, start+1)
	if err != nil {
		return 0, err
	}
	return 1, f.table.AppendValue(out, codes)
}
