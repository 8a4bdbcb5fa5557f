package signing

import (
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/lance"
)

// BlobClaim is what a /blobs/ URL permits: one value, a window of it, or a picture made from it.
type BlobClaim struct {
	// Snapshot has only the table's name in a claim that was parsed and is ByPlace.
	catalog.Snapshot
	// ByPlace says that Place names the value. Otherwise the version, Column, Address and Element do.
	ByPlace bool
	Place   lance.Place
	// Column is a lance.Column.Path. With Element and RowID it makes the file name that a browser sees.
	Column  string
	Address uint64
	// Element indexes the row's values of Column, flattened through all lists, null elements counted.
	Element int
	// RowID is set only with Place.
	RowID uint64

	// Offset and Length confine the URL to a window, which is cut at the value's end.
	// A Length of 0 reaches to the end; for a window of no bytes use EmptyWindow.
	Offset, Length int64
	// Download asks the browser to save the value.
	Download bool
	// FileName replaces the usual name. AddExtension adds that of the content to it.
	FileName     string
	AddExtension bool
	// Thumbnail, unless 0, is the side of the square that the picture is scaled to fit.
	Thumbnail int
	// Image, if it has a Format, is the picture to make.
	Image   Image
	Expires time.Time
}

// EmptyWindow is the BlobClaim.Length of a window of no bytes.
const EmptyWindow = -1

// Image is the arguments of Media.image. Zero is a side without a bound, or the default quality.
type Image struct {
	Format        ImageFormat
	Width, Height int
	Cover         bool
	Quality       int
	// At is a video's frame, to the microsecond.
	At time.Duration
}

// ImageFormat is stored in URLs, so no number may change. The numbers are those of picture.Format.
type ImageFormat uint8

// The formats.
const (
	WebP ImageFormat = 1
	JPEG ImageFormat = 2
	PNG  ImageFormat = 3
)

// Value is one value of a table, as its row gave it.
type Value struct {
	Table *lance.Table
	// Column is the blob or binary column itself, under any structs and lists.
	Column *lance.Column
	// Blob is from Table.Blob. For fixed-size binary it is lance.InColumn, and has only a size.
	Blob lance.Blob
	// RowID equals Address unless the table has stable row ids.
	Address, RowID uint64
	Element        int
}

// AppendValuePath appends the part of v's URL that follows a base URL with no trailing slash. It reads nothing, and
// the result needs no escapes in JSON. terms gives the Snapshot that v was read from, the expiry and the options;
// what it says of a value is overwritten.
func (s *Signer) AppendValuePath(dst []byte, terms *BlobClaim, v Value) []byte {
	terms.Column, terms.Address, terms.RowID, terms.Element = v.Column.Path, v.Address, v.RowID, v.Element
	terms.Place, terms.ByPlace = v.Table.Place(v.Column, v.Address, v.Element, v.Blob)
	return s.appendSigned(dst, BlobRoute, formatV2, terms.appendV2)
}

// ParseBlob verifies a request's path ("/blobs/v2.…"). A changed or expired URL is errcode.Forbidden.
func (s *Signer) ParseBlob(path string) (BlobClaim, error) {
	format, read := formatV2, (*claimReader).blobV2
	if strings.HasPrefix(strings.TrimPrefix(path, BlobRoute), formatV1) {
		format, read = formatV1, (*claimReader).blobV1
	}
	claim, err := s.verify(BlobRoute, format, path)
	if err != nil {
		return BlobClaim{}, err
	}
	r := claimReader{rest: claim}
	c := read(&r)
	if r.short || len(r.rest) > 0 || c.Element < 0 || c.Offset < 0 || c.Thumbnail < 0 {
		return BlobClaim{}, errChanged()
	}
	if err := s.CheckExpiry(c.Expires); err != nil {
		return BlobClaim{}, err
	}
	return c, nil
}
