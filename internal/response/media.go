package response

import (
	"cmp"
	"encoding/base64"
	"errors"
	"time"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/media/picture"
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
		return func(o *output, v *blobValue) error { return v.writePayload(o, asURI) }, nil
	case "mimeType":
		m.needsHead = true
		return func(o *output, v *blobValue) error {
			mimeType, err := v.content.detectType()
			return cmp.Or(err, o.text(mimeType))
		}, nil
	case "width", "height":
		m.needsHead, m.needsPicture = true, true
		isWidth := f.Name == "width"
		return func(o *output, v *blobValue) error {
			switch c := v.content; {
			case errors.Is(c.sizeErr, picture.ErrNotPicture):
				return o.null()
			case isWidth:
				return cmp.Or(c.sizeErr, o.int(int64(c.size.Width)))
			default:
				return cmp.Or(c.sizeErr, o.int(int64(c.size.Height)))
			}
		}, nil
	case "thumbnailUrl":
		m.needsHead = true
		return b.compileThumbnailURL(f.arguments())
	}
	return nil, nil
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
	o.buf = append(o.buf, '"')
	if asURI {
		mimeType, _ := v.content.detectType()
		o.buf = append(append(append(o.buf, "data:"...), mimeType...), ";base64,"...)
	}
	o.buf = append(cell.AppendBase64(o.buf, v.content.data), '"')
	return nil
}

func (b *blobField) compileThumbnailURL(a arguments) (writer[*blobValue], error) {
	lifetime, lifetimeErr := urlLifetime(a, b.set.request.Limits)
	size, err := a.count("size")
	if err = cmp.Or(err, lifetimeErr, picture.CheckSide(int(valueOr0(size)))); err != nil {
		return nil, err
	}
	urls := b.set.newURLSigner(lifetime)
	urls.claim.Thumbnail = int(*size)
	return func(o *output, v *blobValue) error {
		if mimeType, err := v.content.detectType(); err != nil || !picture.CanThumbnail(mimeType) {
			return cmp.Or(err, o.null())
		}
		return urls.write(o, b.column, v.blob, v.row, v.element)
	}, nil
}
