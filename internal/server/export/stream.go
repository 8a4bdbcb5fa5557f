package export

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/lanceql/lanceql/lance"
)

// An IPC stream (https://arrow.apache.org/docs/format/Columnar.html#ipc-streaming-format) is a schema
// message, then batches, each after its dictionaries, then a length of zero. A message is:
//
//	4  the marker ff ff ff ff
//	4  the length of the metadata, little-endian
//	   metadata: a flatbuffer that lists the body's arrays and buffers, padded to 8 bytes
//	   body: the buffers, each padded to 8 bytes
//
// Batches are framed here, and not by arrow-go's writer, for two reasons. That writer needs a whole body
// in memory, and one blob can be gigabytes. And readers take a stream that stops between two messages for
// a complete one, so here each message is followed at once by the next one's marker.
const (
	marker    = "\xff\xff\xff\xff"
	alignment = 8
)

var zeros [alignment]byte

func padding(size int64) int64 { return -size & (alignment - 1) }

// node describes one array of a batch.
type node struct{ length, nulls int }

// buffer is either bytes, or blobs that are read only while it is written.
type buffer struct {
	bytes []byte
	blobs []lance.Blob
	size  int64
}

// message is a record batch, or the values of a dictionary. Its arrays are listed depth first.
type message struct {
	rows    int
	nodes   []node
	buffers []buffer

	isDictionary bool
	dictionaryID int64
}

func (m *message) addBuffer(bytes []byte) {
	m.buffers = append(m.buffers, buffer{bytes: bytes, size: int64(len(bytes))})
}

// stream writes messages. A failed write is remembered by out, and reported by its next Flush.
type stream struct {
	out       *bufio.Writer
	copyBlobs func(to io.Writer, blobs []lance.Blob) error
	builder   *flatbuffers.Builder
	// started is set once anything has been written, and between while a message could begin.
	started, between bool
}

func newStream(out *bufio.Writer, copyBlobs func(io.Writer, []lance.Blob) error) *stream {
	return &stream{out: out, copyBlobs: copyBlobs, builder: flatbuffers.NewBuilder(1024)}
}

func (s *stream) writeSchema(schema *arrow.Schema) error {
	payload := ipc.GetSchemaPayload(schema, memory.DefaultAllocator)
	defer payload.Release()
	s.started = true
	if _, err := payload.WritePayload(s.out); err != nil {
		return err
	}
	return s.endMessage()
}

func (s *stream) write(m *message) error {
	s.between = false
	metadata := s.metadata(m)
	size := int64(len(metadata))
	s.writeLength(size + padding(size))
	_, _ = s.out.Write(metadata)
	_, _ = s.out.Write(zeros[:padding(size)])
	for _, b := range m.buffers {
		_, _ = s.out.Write(b.bytes)
		if err := s.copyBlobs(s.out, b.blobs); err != nil {
			return err
		}
		_, _ = s.out.Write(zeros[:padding(b.size)])
	}
	return s.endMessage()
}

func (s *stream) endMessage() error {
	s.between = true
	_, err := s.out.WriteString(marker)
	return err
}

func (s *stream) writeLength(length int64) {
	_, _ = s.out.Write(binary.LittleEndian.AppendUint32(s.out.AvailableBuffer(), uint32(length)))
}

// finish ends a complete stream.
func (s *stream) finish() error {
	s.writeLength(0)
	return s.out.Flush()
}

// abandon leaves a stream that no reader accepts. Between messages it promises metadata and breaks
// off, after a reason that a person can find at the end of the file. Inside one, it is short already.
func (s *stream) abandon(reason string) {
	if s.between {
		text := "\nexport failed: " + reason + "\n"
		s.writeLength(int64(len(text)) + padding(int64(len(text))) + alignment)
		_, _ = s.out.WriteString(text)
	}
	_ = s.out.Flush()
}

// metadata builds a Message table of Arrow's Message.fbs. Slots are that file's field numbers.
func (s *stream) metadata(m *message) []byte {
	const (
		version5                           = 4
		dictionaryHeader, recordHeader     = 2, 3
		pairBytes, batchSlots, headerSlots = 16, 3, 4
	)
	b := s.builder
	b.Reset()
	// Flatbuffers are built backwards. FieldNode and Buffer are both structs of two int64.
	prependPair := func(first, second int64) {
		b.PrependInt64(second)
		b.PrependInt64(first)
	}
	b.StartVector(pairBytes, len(m.nodes), alignment)
	for i := len(m.nodes) - 1; i >= 0; i-- {
		prependPair(int64(m.nodes[i].length), int64(m.nodes[i].nulls))
	}
	nodes := b.EndVector(len(m.nodes))

	var bodySize int64
	for _, buffer := range m.buffers {
		bodySize += buffer.size + padding(buffer.size)
	}
	b.StartVector(pairBytes, len(m.buffers), alignment)
	for i, offset := len(m.buffers)-1, bodySize; i >= 0; i-- {
		size := m.buffers[i].size
		offset -= size + padding(size)
		prependPair(offset, size)
	}
	buffers := b.EndVector(len(m.buffers))

	b.StartObject(batchSlots) // RecordBatch
	b.PrependInt64Slot(0, int64(m.rows), 0)
	b.PrependUOffsetTSlot(1, nodes, 0)
	b.PrependUOffsetTSlot(2, buffers, 0)
	header, headerType := b.EndObject(), byte(recordHeader)
	if m.isDictionary {
		b.StartObject(batchSlots) // DictionaryBatch
		b.PrependInt64Slot(0, m.dictionaryID, 0)
		b.PrependUOffsetTSlot(1, header, 0)
		header, headerType = b.EndObject(), dictionaryHeader
	}

	b.StartObject(headerSlots) // Message
	b.PrependInt16Slot(0, version5, 0)
	b.PrependByteSlot(1, headerType, 0)
	b.PrependUOffsetTSlot(2, header, 0)
	b.PrependInt64Slot(3, bodySize, 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}
