package damage

import (
	"encoding/binary"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/lance/internal/pb"
)

// file is a sound file, taken apart. The packages datafile and manifest describe the layouts.
type file struct {
	messages []proto.Message
	// buffers are views of the bytes that will be written back.
	buffers [][]byte
	bytes   func() []byte
}

func (f *file) slots() (slots []slot) {
	for _, message := range f.messages {
		slots = appendSlots(slots, message.ProtoReflect())
	}
	return slots
}

func parse(name string, data []byte) *file {
	data = slices.Clone(data)
	switch {
	case strings.HasSuffix(name, ".manifest"):
		return parseManifest(data)
	case !strings.HasSuffix(name, ".lance") && !strings.HasSuffix(name, ".idx"):
		return &file{buffers: [][]byte{data}, bytes: func() []byte { return data }}
	case isLegacy(data):
		return parseLegacy(data)
	}
	return parseData(data).file()
}

func isLegacy(data []byte) bool { return data[len(data)-8] == 0 && data[len(data)-6] < 3 }

func word(data []byte, at int) int { return int(binary.LittleEndian.Uint64(data[at:])) }

func unmarshal[M proto.Message](data []byte, message M) M {
	if err := proto.Unmarshal(data, message); err != nil {
		panic(err) // the file was to be sound
	}
	return message
}

func prefixed(data []byte, at int) []byte {
	return data[at+4:][:binary.LittleEndian.Uint32(data[at:])]
}

// marshal overlooks text that is not UTF-8, which the library reports after writing it.
func marshal(message proto.Message) []byte {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	return data
}

func appendPrefixed(out []byte, message proto.Message) []byte {
	data := marshal(message)
	return append(binary.LittleEndian.AppendUint32(out, uint32(len(data))), data...)
}

// closed ends a manifest or a format 0.1 file with its message.
func closed(body []byte, message proto.Message, original []byte) []byte {
	out := binary.LittleEndian.AppendUint64(appendPrefixed(slices.Clip(body), message), uint64(len(body)))
	return append(out, original[len(original)-8:]...)
}

// embedded is a message that a bytes field holds. Edits to the field itself win over edits to the message.
type embedded struct {
	holder   *[]byte
	original []byte
	message  proto.Message
}

func embed(holder *[]byte, message proto.Message) embedded {
	return embedded{holder, *holder, unmarshal(*holder, message)}
}

func (e embedded) store() {
	if slices.Equal(*e.holder, e.original) {
		*e.holder = marshal(e.message)
	}
}

func parseManifest(data []byte) *file {
	position := word(data, len(data)-16)
	m, body := unmarshal(prefixed(data, position), &pb.Manifest{}), data[:position]
	f := &file{messages: []proto.Message{m}, buffers: [][]byte{body}}
	var rowIDs []embedded
	for _, fragment := range m.GetFragments() {
		if len(fragment.GetInlineRowIds()) > 0 {
			rowIDs = append(rowIDs, embed(&fragment.InlineRowIds, &pb.RowIdSequence{}))
			f.messages = append(f.messages, rowIDs[len(rowIDs)-1].message)
		}
	}
	indices, indicesAt := &pb.IndexSection{}, m.IndexSection
	if indicesAt != nil {
		f.messages = append(f.messages, unmarshal(prefixed(data, int(*indicesAt)), indices))
	}
	f.bytes = func() []byte {
		for _, sequence := range rowIDs {
			sequence.store()
		}
		if indicesAt != nil && m.IndexSection == indicesAt {
			m.IndexSection, body = new(uint64(len(body))), appendPrefixed(slices.Clip(body), indices)
		}
		return closed(body, m, data)
	}
	return f
}

func parseLegacy(data []byte) *file {
	position := word(data, len(data)-16)
	metadata, body := unmarshal(prefixed(data, position), &pb.BatchMetadata{}), data[:position]
	f := &file{messages: []proto.Message{metadata}, bytes: func() []byte { return closed(body, metadata, data) }}
	pageTable := body[metadata.GetPageTablePosition():]
	if end := metadata.GetManifestPosition(); end > metadata.GetPageTablePosition() {
		pageTable = body[metadata.GetPageTablePosition():end]
	}
	for entry := range slices.Chunk(pageTable[:len(pageTable)/16*16], 16) {
		if at := uint64(word(entry, 0)); at < uint64(len(body)) {
			f.buffers = append(f.buffers, entry, body[at:])
		}
	}
	return f
}

// dataFile is a file of format 2.x.
type dataFile struct {
	body, version []byte
	descriptor    *pb.FileDescriptor
	columns       []*pb.ColumnMetadata
	// otherGlobals is the table of the global buffers after the descriptor, which only index files have.
	otherGlobals []byte
}

func parseData(data []byte) dataFile {
	footer := data[len(data)-40:]
	entry := func(table, i int) []byte { return data[word(data, table+16*i):][:word(data, table+16*i+8)] }
	d := dataFile{
		body: data[:word(data, word(footer, 16))], version: footer[32:],
		descriptor:   unmarshal(entry(word(footer, 16), 0), &pb.FileDescriptor{}),
		otherGlobals: data[word(footer, 16):][16 : 16*binary.LittleEndian.Uint32(footer[24:])],
	}
	for i := range int(binary.LittleEndian.Uint32(footer[28:])) {
		d.columns = append(d.columns, unmarshal(entry(word(footer, 8), i), &pb.ColumnMetadata{}))
	}
	return d
}

func (d dataFile) isStructural() bool { return d.version[0] == 2 && d.version[2] > 0 }

func (d dataFile) file() *file {
	f := &file{messages: []proto.Message{d.descriptor}}
	for entry := range slices.Chunk(d.otherGlobals, 16) {
		f.buffers = append(f.buffers, d.body[word(entry, 0):][:word(entry, 8)])
	}
	var encodings []embedded
	for _, column := range d.columns {
		f.messages, column.Encoding = append(f.messages, column), nil // which is never read
		for _, page := range column.GetPages() {
			var encoding proto.Message = &pb.ArrayEncoding{}
			if d.isStructural() {
				encoding = &pb.PageLayout{}
			}
			encodings = append(encodings, embed(&page.GetEncoding().GetDirect().GetEncoding().Value, encoding))
			f.messages = append(f.messages, encoding)
			for i, offset := range page.GetBufferOffsets() {
				f.buffers = append(f.buffers, d.body[offset:][:page.GetBufferSizes()[i]])
			}
		}
	}
	f.bytes = func() []byte {
		for _, encoding := range encodings {
			encoding.store()
		}
		return d.bytes()
	}
	return f
}

func (d dataFile) bytes() []byte {
	out, le := append(make([]byte, 0, len(d.body)+2048), d.body...), binary.LittleEndian
	var globalTable, columnTable []byte
	add := func(table []byte, message proto.Message) []byte {
		start := len(out)
		out = append(out, marshal(message)...)
		return le.AppendUint64(le.AppendUint64(table, uint64(start)), uint64(len(out)-start))
	}
	globalTable = append(add(globalTable, d.descriptor), d.otherGlobals...)
	firstColumn := len(out)
	for _, column := range d.columns {
		columnTable = add(columnTable, column)
	}
	positions := []int{firstColumn, len(out), len(out) + len(columnTable)}
	out = append(append(out, columnTable...), globalTable...)
	for _, position := range positions {
		out = le.AppendUint64(out, uint64(position))
	}
	return append(le.AppendUint32(le.AppendUint32(out, uint32(len(globalTable)/16)), uint32(len(d.columns))), d.version...)
}
