package export

import (
	"bytes"
	"context"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
)

// csvEncoder writes CSV as RFC 4180 has it. A null is an empty field, and an empty text is "".
type csvEncoder struct {
	*textEncoder
	// inQuotes is set while a list or a struct is being written.
	inQuotes bool
}

func newCSVEncoder(ctx context.Context, e *exporter, to io.Writer) encoder {
	c := &csvEncoder{textEncoder: newTextEncoder(ctx, e, to)}
	c.writeRow, c.escape = c.writeLine, func(json []byte) { c.writeEscaped(string(json)) }
	for i, column := range e.Columns {
		c.separate(i)
		c.writeText(column.Heading)
	}
	_, _ = c.out.WriteString("\r\n")
	return c
}

func (c *csvEncoder) separate(column int) {
	if column > 0 {
		_ = c.out.WriteByte(',')
	}
}

func (c *csvEncoder) writeLine(record arrow.RecordBatch, row int) error {
	for i := range c.Columns {
		c.separate(i)
		switch {
		case !cell.IsNull(record.Column(i), row):
			if err := c.writeField(record, i, row); err != nil {
				return err
			}
		case len(c.Columns) == 1: // readers skip an empty line
			c.writeText("")
		}
	}
	_, err := c.out.WriteString("\r\n")
	return err
}

func (c *csvEncoder) writeField(record arrow.RecordBatch, column, row int) error {
	values, f := record.Column(column), c.fields[column]
	switch id := values.DataType().ID(); {
	case f.blob != nil && f.hasLink:
		c.writeText(c.nextURL(f.blob, 0))
	case f.blob != nil && c.payloads.blobs[0].Size == 0:
		c.writeText("")
		return c.writeBase64(c.out)
	case f.blob != nil:
		return c.writeBase64(&base64Guard{to: c.out})
	case id == arrow.STRING || id == arrow.LARGE_STRING:
		text, err := cell.Text(values, row, "")
		c.writeText(text)
		return err
	case arrow.IsNested(id):
		c.toggleQuotes()
		json, err := c.cellJSON(record, column, row)
		if err != nil {
			return err
		}
		c.passOn(json)
		c.toggleQuotes()
	default:
		json, err := c.cellJSON(record, column, row)
		if err != nil {
			return err
		}
		c.writeScalar(bytes.Trim(json, `"`))
	}
	return nil
}

// writeScalar writes a number, a date or base64, none of which has a character to escape.
func (c *csvEncoder) writeScalar(text []byte) {
	switch {
	case len(text) == 0:
		c.writeText("")
	case (text[0] == '+' || text[0] == '-') && !isNumber(text):
		_ = c.out.WriteByte('\'')
	}
	_, _ = c.out.Write(text)
}

func (c *csvEncoder) writeText(text string) {
	guarded := looksLikeFormula(text)
	// Spreadsheets may be set to split at semicolons and tabs too.
	quoted := text == "" || strings.ContainsAny(text, "\",\r\n;\t")
	if quoted {
		c.toggleQuotes()
		defer c.toggleQuotes()
	}
	if guarded {
		_ = c.out.WriteByte('\'')
	}
	c.writeEscaped(text)
}

func (c *csvEncoder) toggleQuotes() {
	_ = c.out.WriteByte('"')
	c.inQuotes = !c.inQuotes
}

func (c *csvEncoder) writeEscaped(text string) {
	for piece := range strings.SplitAfterSeq(text, `"`) {
		if _, _ = c.out.WriteString(piece); strings.HasSuffix(piece, `"`) {
			_ = c.out.WriteByte('"')
		}
	}
}

// abandon ends the file with a line that has too many fields, and a quote that is never closed.
func (c *csvEncoder) abandon(reason string) {
	if c.inQuotes {
		c.toggleQuotes()
	}
	_, _ = c.out.WriteString("\r\n" + strings.Repeat(",", len(c.Columns)) + `"export failed: `)
	c.writeEscaped(reason + "\r\n")
	_ = c.out.Flush()
}

// formulaStarts has the full-width forms too, which East Asian spreadsheets take for the same.
const formulaStarts = "=+-@＝＋－＠"

// looksLikeFormula reports whether a spreadsheet might run text. Some drop white space before they look.
func looksLikeFormula(text string) bool {
	if text != "" && (text[0] == '\t' || text[0] == '\r') {
		return true
	}
	visible := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) })
	first, _ := utf8.DecodeRuneInString(visible)
	return strings.ContainsRune(formulaStarts, first) && !number.MatchString(text)
}

// number matches what a spreadsheet reads as a number despite its sign, and the one float that has a sign and no digit.
var number = regexp.MustCompile(`^(?:[+-](?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|-Infinity)$`)

// isNumber spares most negative numbers the regular expression.
func isNumber(text []byte) bool {
	return text[0] == '-' && len(bytes.TrimLeft(text[1:], "0123456789.")) == 0 || number.Match(text)
}

// base64Guard keeps as text a stream of base64 that starts with a plus sign.
type base64Guard struct {
	to    io.Writer
	begun bool
}

func (g *base64Guard) Write(p []byte) (int, error) {
	if !g.begun && len(p) > 0 {
		if g.begun = true; p[0] == '+' {
			_, _ = io.WriteString(g.to, "'")
		}
	}
	return g.to.Write(p)
}
