package response

import (
	"cmp"
	"encoding/base64"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/lance"
)

// compileMediaField compiles a field of any member of BlobValue, and notes in m what it needs read.
func (b *blobField) compileMediaField(f selected, m *member) (writer[*blobValue], error) {
	switch f.Name {
	case "position", "placement", "blobId", "externalUri":
		return b.compileDescriptorField(f.Name), nil
	case "urlExpiresAt":
		lifetime, err := urlLifetime(f.arguments(), b.set.request.Limits)
		expires := b.set.request.expiry(lifetime).UTC().Format(time.RFC3339)
		return func(o *output, _ *blobValue) error { return o.plainText(expires) }, err
	}
	write, err := b.compileContentField(f, m)
	if write == nil || err != nil {
		return nil, err
	}
	m.needsSize = true
	return func(o *output, v *blobValue) (err error) {
		if err = v.readErr; err == nil {
			err = write(o, v)
		}
		if err != nil {
			return inColumn(b.column.Path, err)
		}
		return nil
	}, nil
}

// placements are spelled as in the GraphQL enum BlobPlacement.
var placements = map[lance.Placement]string{
	lance.InDataFile: "DATA_FILE",
	lance.Packed:     "PACKED",
	lance.Dedicated:  "DEDICATED",
	lance.Managed:    "MANAGED",
	lance.External:   "EXTERNAL",
}

func (b *blobField) compileDescriptorField(name string) writer[*blobValue] {
	isBinary := b.column.Blob == lance.NotBlob
	return func(o *output, v *blobValue) error {
		switch placement := v.blob.Placement; {
		case name == "placement" && isBinary:
			return o.plainText("COLUMN")
		case name == "placement":
			return o.plainText(placements[placement])
		case name == "position" && !isBinary:
			return o.int(v.blob.Offset)
		case name == "blobId" && (placement == lance.Packed || placement == lance.Dedicated):
			return o.int(int64(v.blob.ID))
		case name == "externalUri" && placement == lance.External:
			return o.text(v.blob.URI)
		}
		return o.null()
	}
}

// compileContentField compiles the fields that only a value which may be read has.
func (b *blobField) compileContentField(f selected, m *member) (writer[*blobValue], error) {
	switch f.Name {
	case "size":
		return func(o *output, v *blobValue) error { return o.int(v.blob.Size) }, nil
	case "url":
		return b.compileURL(f.arguments())
	case "base64", "dataUri":
		m.copies++
		asURI := f.Name == "dataUri"
		m.namesType = m.namesType || asURI
		return func(o *output, v *blobValue) error { return v.writePayload(o, asURI) }, nil
	case "mimeType":
		m.need(typeOnly)
		return func(o *output, v *blobValue) error {
			return cmp.Or(v.content.factsErr, o.text(v.content.facts.Type.Name))
		}, nil
	case "width", "height", "duration":
		m.need(allFacts)
		return func(o *output, v *blobValue) error {
			return cmp.Or(v.content.factsErr, writeFact(o, f.Name, &v.content.facts))
		}, nil
	case "thumbnailUrl":
		m.need(typeOnly)
		return b.compileThumbnailURL(f.arguments())
	case "image":
		m.need(allFacts)
		return b.compileImage(f)
	case "srcset":
		m.need(allFacts)
		return b.compileSrcset(f.arguments())
	}
	return nil, nil
}

func writeFact(o *output, name string, facts *media.Facts) error {
	switch {
	case name == "width" && facts.Size.Width > 0:
		return o.int(int64(facts.Size.Width))
	case name == "height" && facts.Size.Height > 0:
		return o.int(int64(facts.Size.Height))
	case name == "duration" && facts.Duration > 0:
		return o.float(facts.Duration)
	}
	return o.null()
}

func (v *blobValue) writePayload(o *output, asURI bool) error {
	switch {
	case !v.inlinable:
		return o.null()
	case v.inlineErr != nil:
		return v.inlineErr
	case v.content.err != nil:
		return v.content.err
	}
	if err := o.grow(base64.StdEncoding.EncodedLen(len(v.content.data))); err != nil {
		return err
	}
	prefix := ""
	if asURI {
		prefix = "data:" + strings.ReplaceAll(v.content.facts.Type.Header, " ", "") + ";base64,"
	}
	o.buf = cell.AppendString(o.buf, prefix) // a charset may be spelled by the value itself
	o.buf = o.buf[:len(o.buf)-1]
	o.buf = append(cell.AppendBase64(o.buf, v.content.data), '"')
	return nil
}
