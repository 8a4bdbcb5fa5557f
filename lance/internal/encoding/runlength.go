package encoding

import (
	"encoding/binary"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// runLength is a value and a length for each run. A chunk has them as two buffers, and a
// standalone block as one:
//
//	u64 size of the values | values | lengths
type runLength struct {
	width, lengthWidth int
	framing            Framing
}

func newRunLength(description *pb.Codec_RunLength, framing Framing) (Codec, error) {
	width, err := wordWidth(description.GetValues())
	if err != nil {
		return nil, err
	}
	lengthWidth, err := wordWidth(description.GetLengths())
	if err == nil && lengthWidth > 4 {
		err = fault.Unsupported("run lengths of 64 bits are not supported")
	}
	return runLength{width, lengthWidth, framing}, err
}

func (r runLength) Width() int { return r.width }

func (r runLength) split(block Block) (values, lengths []byte, err error) {
	if r.framing == Chunked {
		if len(block.Buffers) != 2 {
			return nil, nil, fault.Corrupt("a run-length block has %d buffers", len(block.Buffers))
		}
		return block.Buffers[0], block.Buffers[1], nil
	}
	data, err := block.only(8)
	if err != nil {
		return nil, nil, err
	}
	size := binary.LittleEndian.Uint64(data)
	if size > uint64(len(data)-8) {
		return nil, nil, errTruncated
	}
	return data[8 : 8+size], data[8+size:], nil
}

func (r runLength) total(lengths []byte) (total uint64) {
	for run := range len(lengths) / r.lengthWidth {
		total += Word(lengths, run, r.lengthWidth)
	}
	return total
}

func (r runLength) Append(out *builder.Array, block Block, spans []builder.Span) error {
	values, lengths, err := r.split(block)
	if err != nil {
		return err
	}
	runs := len(values) / r.width
	if runs != len(lengths)/r.lengthWidth {
		return fault.Corrupt("a block has %d run values and %d run lengths", runs, len(lengths)/r.lengthWidth)
	}
	if r.total(lengths) < uint64(block.Count) {
		return errTruncated
	}
	room, err := out.Extend(builder.Count(spans), r.width)
	if err != nil {
		return err
	}
	switch r.width {
	case 1:
		expandRuns(room, values, lengths, r.lengthWidth, spans)
	case 2:
		expandRuns(builder.View[uint16](room), builder.View[uint16](values), lengths, r.lengthWidth, spans)
	case 4:
		expandRuns(builder.View[uint32](room), builder.View[uint32](values), lengths, r.lengthWidth, spans)
	default:
		expandRuns(builder.View[uint64](room), builder.View[uint64](values), lengths, r.lengthWidth, spans)
	}
	return nil
}

func expandRuns[T word](out, values []T, lengths []byte, lengthWidth int, spans []builder.Span) {
	run, runEnd := -1, int64(0)
	for _, span := range spans {
		for at := span.Start; at < span.End; {
			for runEnd <= at {
				run++
				runEnd += int64(Word(lengths, run, lengthWidth))
			}
			n, value := min(runEnd, span.End)-at, values[run]
			for i := range out[:n] {
				out[i] = value
			}
			out, at = out[n:], at+n
		}
	}
}
