package export

import (
	"bytes"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
)

// jsonEncoder writes JSON Lines: an object for each row, as Row.values gives it.
type jsonEncoder struct {
	*textEncoder
	// keys has what comes before each column's value.
	keys [][]byte
}

func newJSONEncoder(ctx context.Context, e *exporter, to io.Writer) encoder {
	j := &jsonEncoder{textEncoder: newTextEncoder(ctx, e, to)}
	j.writeRow, j.escape = j.writeObject, j.writeOnOneLine
	for _, column := range e.Columns {
		j.keys = append(j.keys, append(cell.AppendString([]byte{','}, column.Heading), ':'))
	}
	j.keys[0][0] = '{'
	return j
}

func (j *jsonEncoder) writeObject(record arrow.RecordBatch, row int) error {
	for i, key := range j.keys {
		_, _ = j.out.Write(key)
		json, err := j.cellJSON(record, i, row)
		if err != nil {
			return err
		}
		j.writeOnOneLine(json)
	}
	_, err := j.out.WriteString("}\n")
	return err
}

// writeOnOneLine is for cells that are stored as JSON, which may be indented. In JSON a line break can only be white space.
func (j *jsonEncoder) writeOnOneLine(json []byte) {
	if bytes.IndexByte(json, '\n') >= 0 || bytes.IndexByte(json, '\r') >= 0 {
		for i, b := range json {
			if b == '\n' || b == '\r' {
				json[i] = ' '
			}
		}
	}
	_, _ = j.out.Write(json)
}

// abandon ends the file with a line that is not JSON.
func (j *jsonEncoder) abandon(reason string) {
	_, _ = j.out.WriteString("\nexport failed: " + reason + "\n")
	_ = j.out.Flush()
}
