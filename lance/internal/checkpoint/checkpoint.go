// Package checkpoint is the file that keeps a batch of a column's new values until they are committed. It is
// no part of the Lance format.
//
//	"LQC1" | u32 rows | u32 side files | u32 CRC-32C of the two lists | u32 CRC-32C of the values
//	u32 position in the fragment, for each row
//	u32 id, for each side file that the values refer to
//	the values, as an Arrow IPC stream of one batch
package checkpoint

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// MaxSize bounds a checkpoint, which is read whole.
const MaxSize = 1 << 30

type prefix struct {
	Magic                              [4]byte
	Rows, SideFiles, ListSum, ValueSum uint32
}

var (
	magic      = [4]byte{'L', 'Q', 'C', '1'}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = fault.Corrupt("a checkpoint is damaged")
)

// Header says which rows a checkpoint has, and which side files they need.
type Header struct {
	Positions, SideFiles []uint32
	valueSum             uint32
}

// Encode returns the file.
func Encode(h Header, values arrow.RecordBatch) ([]byte, error) {
	var file bytes.Buffer
	start := binary.Size(prefix{})
	file.Write(make([]byte, start))
	_ = binary.Write(&file, binary.LittleEndian, h.Positions)
	_ = binary.Write(&file, binary.LittleEndian, h.SideFiles)
	end := file.Len()
	stream := ipc.NewWriter(&file, ipc.WithSchema(values.Schema()))
	if err := stream.Write(values); err != nil {
		return nil, fault.New(fault.ErrInvalid, "the values cannot be encoded: %v", err)
	}
	_ = stream.Close() // A buffer does not fail.
	data := file.Bytes()
	if len(data) > MaxSize {
		return nil, fault.New(fault.ErrTooLarge, "a batch of more than %d bytes cannot be staged; use smaller batches", MaxSize)
	}
	_, err := binary.Encode(data, binary.LittleEndian, prefix{
		magic, uint32(len(h.Positions)), uint32(len(h.SideFiles)), crc32.Checksum(data[start:end], castagnoli), crc32.Checksum(data[end:], castagnoli),
	})
	return data, err
}

// ReadHeader reads no further than the header of a file of that size.
func ReadHeader(file io.Reader, size int64) (Header, error) {
	var p prefix
	if size < int64(binary.Size(p)) {
		return Header{}, errDamaged
	}
	if err := binary.Read(file, binary.LittleEndian, &p); err != nil {
		return Header{}, err
	}
	count := int64(p.Rows) + int64(p.SideFiles)
	if p.Magic != magic || int64(binary.Size(p))+4*count > min(size, MaxSize) {
		return Header{}, errDamaged
	}
	lists, sum := make([]uint32, count), crc32.New(castagnoli)
	if err := binary.Read(io.TeeReader(file, sum), binary.LittleEndian, lists); err != nil {
		return Header{}, err
	}
	if sum.Sum32() != p.ListSum {
		return Header{}, errDamaged
	}
	return Header{lists[:p.Rows], lists[p.Rows:], p.ValueSum}, nil
}

// Values decodes a whole file. The result is ordinary Go memory.
func Values(data []byte) (arrow.RecordBatch, error) {
	rest := bytes.NewBuffer(data)
	h, err := ReadHeader(rest, int64(len(data)))
	if err != nil || crc32.Checksum(rest.Bytes(), castagnoli) != h.valueSum {
		return nil, errDamaged
	}
	stream, err := ipc.NewReader(rest)
	if err != nil {
		return nil, errDamaged
	}
	defer stream.Release()
	if !stream.Next() || stream.RecordBatch().NumRows() != int64(len(h.Positions)) {
		return nil, errDamaged
	}
	stream.RecordBatch().Retain()
	return stream.RecordBatch(), nil
}
