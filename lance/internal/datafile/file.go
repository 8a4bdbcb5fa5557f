// Package datafile reads chosen rows of chosen fields from one Lance data file, in format 0.1, 2.0,
// 2.1 or 2.2. It reads only the metadata and the chunks that those rows need.
package datafile

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// A 2.x file is
//
//	buffers of pages, and blob payloads
//	global buffers, of which the first describes the schema
//	a metadata message per column
//	column table:         u64 position, u64 size per column
//	global buffer table:  the same per global buffer
//	footer: u64 first column's metadata | u64 column table | u64 global buffer table |
//	        u32 global buffers | u32 columns | u16 major | u16 minor | "LANC"
//
// https://lance.org/format/file/
const (
	footerSize = 40
	// remoteTail is a guess at the metadata's size, to get it in one round trip. A local file is
	// read exactly, so that describing a table touches no payload.
	remoteTail = 64 << 10
	// Metadata up to these sizes is read whole, and beyond them a column at a time.
	wholeLocalMetadata, wholeRemoteMetadata = 32 << 10, 512 << 10
)

type format uint8

const (
	formatBatches    format = iota // 0.1
	formatArrays                   // 2.0
	formatStructural               // 2.1 and 2.2
)

// VersionName names a file version, which some formats have had several numbers for.
func VersionName(major, minor uint32) (name string, known bool) {
	switch [2]uint32{major, minor} {
	case [2]uint32{0, 0}, [2]uint32{0, 1}, [2]uint32{0, 2}:
		return "0.1", true
	case [2]uint32{0, 3}, [2]uint32{2, 0}:
		return "2.0", true
	case [2]uint32{2, 1}:
		return "2.1", true
	case [2]uint32{2, 2}:
		return "2.2", true
	}
	return fmt.Sprintf("%d.%d", major, minor), false
}

// File is an open data file. It is safe for concurrent use.
type File struct {
	bytes  *store.File
	format format

	columnTable, globalTable []byte // of a 2.x file

	batchStarts            []int64 // of a 0.1 file; one more than there are batches
	pageTable, ownManifest int64
}

// Open reads a file's footer.
func Open(ctx context.Context, bytes *store.File) (*File, error) {
	tail := int64(footerSize)
	if bytes.Remote() {
		tail = remoteTail
	}
	tail = min(tail, bytes.Size)
	bytes, err := bytes.Hold(ctx, store.Range{Offset: bytes.Size - tail, Length: tail})
	if err != nil {
		return nil, err
	}
	size := min(tail, footerSize)
	footer, err := bytes.Read(ctx, store.Range{Offset: bytes.Size - size, Length: size})
	if err != nil {
		return nil, err
	}
	if size < 16 || string(footer[size-4:]) != "LANC" {
		return nil, errNoFooter
	}
	f := &File{bytes: bytes, format: formatStructural}
	version, known := VersionName(uint32(binary.LittleEndian.Uint16(footer[size-8:])), uint32(binary.LittleEndian.Uint16(footer[size-6:])))
	switch {
	case !known:
		return nil, fault.Unsupported("file format %s is not supported", version)
	case version == "0.1":
		f.format = formatBatches
		return f, f.readBatchMetadata(ctx, int64(binary.LittleEndian.Uint64(footer[size-16:])))
	case size < footerSize:
		return nil, errNoFooter
	case version == "2.0":
		f.format = formatArrays
	}
	return f, f.readTables(ctx, footer)
}

var errNoFooter = fault.Corrupt("it does not end as a Lance file does; it may be truncated")

func (f *File) readTables(ctx context.Context, footer []byte) (err error) {
	word := func(at int) int64 { return int64(binary.LittleEndian.Uint64(footer[at:])) }
	entries := func(at int) int64 { return 16 * int64(binary.LittleEndian.Uint32(footer[at:])) }
	columns := store.Range{Offset: word(8), Length: entries(28)}
	globals := store.Range{Offset: word(16), Length: entries(24)}

	whole := int64(wholeLocalMetadata)
	if f.bytes.Remote() {
		whole = wholeRemoteMetadata
	}
	start := word(0)
	if f.bytes.Size-start > whole {
		start = columns.Offset
	}
	held := store.Range{Offset: start, Length: f.bytes.Size - start}
	if !f.bytes.Contains(held) || !f.bytes.Contains(columns) || !f.bytes.Contains(globals) ||
		columns.Offset < start || globals.Offset < columns.End() || held.Length > maxMetadata {
		return fault.Corrupt("its footer points outside its metadata")
	}
	if f.bytes, err = f.bytes.Hold(ctx, held); err != nil {
		return err
	}
	if f.columnTable, err = f.bytes.Read(ctx, columns); err != nil {
		return err
	}
	f.globalTable, err = f.bytes.Read(ctx, globals)
	return err
}

// maxMetadata bounds any one piece of metadata. Real ones are a thousand times smaller.
const maxMetadata = 256 << 20

func (f *File) readMetadata(ctx context.Context, r store.Range) ([]byte, error) {
	if !f.bytes.Contains(r) || r.Length > maxMetadata {
		return nil, fault.Corrupt("its metadata points outside the file")
	}
	return f.bytes.Read(ctx, r)
}

// readListed reads entry i of the column table or the global buffer table.
func (f *File) readListed(ctx context.Context, table []byte, i int) ([]byte, error) {
	if i < 0 || i >= len(table)/16 {
		return nil, fault.Corrupt("it has %d entries where entry %d is wanted", len(table)/16, i)
	}
	entry := table[16*i:]
	return f.readMetadata(ctx, store.Range{Offset: int64(binary.LittleEndian.Uint64(entry)), Length: int64(binary.LittleEndian.Uint64(entry[8:]))})
}

// Size is about the memory that the open file holds.
func (f *File) Size() int { return f.bytes.HeldBytes() + 8*len(f.batchStarts) + 300 }

// Read decodes rows of a top-level field into out, which is empty, and marks what the file does not
// hold as absent. The caller must Complete the result before using it.
func (f *File) Read(ctx context.Context, contents *Contents, rows []builder.Span, out *builder.Array) error {
	contents, err := f.correctedContents(ctx, contents)
	if err != nil {
		return err
	}
	r := reading{File: f, ctx: ctx, contents: contents}
	switch f.format {
	case formatBatches:
		return r.readBatches(rows, out)
	case formatArrays:
		return r.readArray(rows, out, contents.Rows)
	default:
		return r.readStructural(rows, out)
	}
}
