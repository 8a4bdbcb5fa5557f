package response

import (
	"cmp"
	"time"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

func (b *blobField) compileURL(a arguments) (writer[*blobValue], error) {
	lifetime, lifetimeErr := urlLifetime(a, b.set.request.Limits)
	offset, offsetErr := a.count("offset")
	length, lengthErr := a.count("length")
	fileName, nameErr := givenFileName(a)
	if err := cmp.Or(lifetimeErr, offsetErr, lengthErr, nameErr); err != nil {
		return nil, err
	}
	urls := b.set.newURLSigner(lifetime)
	claim := &urls.claim
	claim.Download, _ = a["download"].(bool)
	claim.Offset, claim.FileName = valueOr0(offset), fileName
	if length != nil {
		claim.Length = cmp.Or(*length, signing.EmptyWindow)
	}
	var storedName func(*blobValue) (string, error)
	if claim.Download && fileName == "" && claim.Offset == 0 && length == nil {
		storedName = b.compileStoredPath()
	}
	return func(o *output, v *blobValue) error {
		if claim.Offset > v.blob.Size {
			return errcode.New(errcode.BadInput, "offset %d is past the end of this value, which has %d bytes", claim.Offset, v.blob.Size)
		}
		if storedName != nil {
			path, err := storedName(v)
			if err != nil {
				return err
			}
			claim.FileName, claim.AddExtension = fileNameOf(path)
		}
		return urls.write(o, b.column, v.blob, v.row, v.element)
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
	set     *rowSet
	idSlot  int
	claim   signing.BlobClaim
	base    string // escaped for JSON, without its quotes
	baseErr error
}

// newURLSigner is for the compile step, since it may add a column to those that are read.
func (s *rowSet) newURLSigner(lifetime time.Duration) *urlSigner {
	base, err := s.request.BaseURL()
	quoted := cell.AppendString(nil, base)
	u := &urlSigner{
		set: s, idSlot: addressSlot, base: string(quoted[1 : len(quoted)-1]), baseErr: err,
		claim: signing.BlobClaim{Snapshot: s.view.Snapshot, Expires: s.request.expiry(lifetime)},
	}
	if s.table.HasStableRowIDs() {
		u.idSlot = s.need(lance.RowID)
	}
	return u
}

// write appends, as a JSON string, the URL of an element of one of the set's rows.
func (u *urlSigner) write(o *output, column *lance.Column, blob lance.Blob, row, element int) error {
	url, err := u.append(append(o.buf, '"'), column, blob, row, element)
	if err == nil {
		o.buf = append(url, '"')
	}
	return err
}

// append is write without the quotes.
func (u *urlSigner) append(dst []byte, column *lance.Column, blob lance.Blob, row, element int) ([]byte, error) {
	if u.baseErr != nil {
		return dst, u.baseErr
	}
	v := signing.Value{Table: u.set.table, Column: column, Blob: blob, Address: u.set.address(row), Element: element}
	if v.RowID = v.Address; u.idSlot != addressSlot {
		var err error
		if v.RowID, _, err = u.set.systemValue(u.idSlot, row); err != nil {
			return dst, err
		}
	}
	return u.set.request.Signer.AppendValuePath(append(dst, u.base...), &u.claim, v), nil
}
