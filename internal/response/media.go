package response

import (
	"cmp"
	"encoding/base64"
	"errors"
	"time"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/signing"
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

func (b *blobField) compileURL(a arguments) (writer[*blobValue], error) {
	lifetime, lifetimeErr := urlLifetime(a, b.set.request.Limits)
	offset, offsetErr := a.count("offset")
	length, lengthErr := a.count("length")
	if err := cmp.Or(lifetimeErr, offsetErr, lengthErr); err != nil {
		return nil, err
	}
	urls := b.set.newURLSigner(lifetime)
	urls.claim.Download, _ = a["download"].(bool)
	urls.claim.Offset = valueOr0(offset)
	if length != nil {
		urls.claim.Length = cmp.Or(*length, signing.EmptyWindow)
	}
	return func(o *output, v *blobValue) error {
		if urls.claim.Offset > v.blob.Size {
			return errcode.New(errcode.BadInput, "offset %d is past the end of this value, which has %d bytes", urls.claim.Offset, v.blob.Size)
		}
		return urls.write(o, b.column, v.address, v.element)
	}, nil
}

func (b *blobField) compileThumbnailURL(a arguments) (writer[*blobValue], error) {
	size, err := a.count("size")
	if err = cmp.Or(err, picture.CheckSide(int(valueOr0(size)))); err != nil {
		return nil, err
	}
	urls := b.set.newURLSigner(b.set.request.Limits.DefaultURLLifetime())
	urls.claim.Thumbnail = int(*size)
	return func(o *output, v *blobValue) error {
		if mimeType, err := v.content.detectType(); err != nil || !picture.CanThumbnail(mimeType) {
			return cmp.Or(err, o.null())
		}
		return urls.write(o, b.column, v.address, v.element)
	}, nil
}

func urlLifetime(a arguments, l limits.Limits) (time.Duration, error) {
	most := int64(l.MaxURLLifetime / time.Second)
	switch seconds, err := a.count("expiresInSeconds"); {
	case seconds == nil:
		return l.DefaultURLLifetime(), err
	case *seconds == 0:
		return 0, errcode.New(errcode.BadInput, "expiresInSeconds must be 1 or more")
	case *seconds > most:
		return 0, limits.Exceeded("max-url-lifetime", "expiresInSeconds is %d, and may be at most %d", *seconds, most)
	default:
		return time.Duration(*seconds) * time.Second, nil
	}
}

// expiry gives one answer for the whole response, so that urlExpiresAt is that of the url beside it.
func (q *Request) expiry(lifetime time.Duration) time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	expires, known := q.expiries[lifetime]
	if !known {
		expires = q.Signer.Expiry(lifetime)
		if q.expiries == nil {
			q.expiries = map[time.Duration]time.Time{}
		}
		q.expiries[lifetime] = expires
	}
	return expires
}

// urlSigner signs the URLs of one field, which differ only in the value that they name.
type urlSigner struct {
	claim   signing.BlobClaim
	base    string // escaped for JSON, without the closing quote
	baseErr error
}

func (s *rowSet) newURLSigner(lifetime time.Duration) *urlSigner {
	base, err := s.request.BaseURL()
	quoted := cell.AppendString(nil, base)
	return &urlSigner{signing.BlobClaim{Snapshot: s.view.Snapshot, Expires: s.request.expiry(lifetime)}, string(quoted[:len(quoted)-1]), err}
}

func (u *urlSigner) write(o *output, column *lance.Column, address uint64, element int) error {
	if u.baseErr != nil {
		return u.baseErr
	}
	u.claim.Column, u.claim.Address, u.claim.Element = column.Path, address, element
	o.buf = append(o.Signer.AppendBlobPath(append(o.buf, u.base...), u.claim), '"')
	return nil
}
