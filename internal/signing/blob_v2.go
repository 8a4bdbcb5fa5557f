package signing

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/lanceql/lanceql/lance"
)

// A blob's claim of format v2 is a run of unsigned varints, and of "strings" that follow their length:
//
//	claim    "table", expiry in Unix seconds, "column", element, source, options to the end
//	source   0, "branch", version, fingerprint (16 raw bytes), row address    a row of a version
//	         1, row id, file, offset, size                                    bytes of a data file
//	         2, row id, file, offset, size, side file's number                bytes of a packed side file
//	         3, row id, file, offset, size, side file's number                a dedicated side file
//	         4, row id, file, offset, size                                    bytes of a managed file
//	         5, row id, file, size, cell                                      an ordinary value
//	         6, row id, file, size (0), cell                                  an external object's descriptor
//	file     base path's id + 1 or else 0, "branch", name (see filename.go)
//	cell     file's size, row, column, last column, and 0 or else 1, struct's id, member's id, "member's name"
//	option   1, offset, length             a window; a length of 0 is the rest, and 2^64-1 is no bytes
//	         2                             download
//	         3, "name", 0 or 1             a file name, and whether the content's extension is added
//	         4, side                       a thumbnail
//	         5, format, width, height, cover (0 or 1), quality, microseconds    an image
//
// lance.Place says what the parts of a source mean. Issued URLs must keep their meaning: add sources and options
// under new numbers, and change none. A server refuses a number that it does not know.

// sourcePlacements has the placement of each source but the first.
var sourcePlacements = []lance.Placement{-1, lance.InDataFile, lance.Packed, lance.Dedicated, lance.Managed, lance.InColumn, lance.External}

const (
	optionWindow    = 1
	optionDownload  = 2
	optionFileName  = 3
	optionThumbnail = 4
	optionImage     = 5
)

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

func (c *BlobClaim) appendV2(b []byte, names *nameEncoder) []byte {
	b = appendNumbers(appendText(b, c.Table), uint64(c.Expires.Unix()))
	b = appendNumbers(appendText(b, c.Column), uint64(c.Element))
	if c.ByPlace {
		b = appendPlace(appendNumbers(b, uint64(slices.Index(sourcePlacements, c.Place.Placement)), c.RowID), &c.Place, names)
	} else {
		b = appendNumbers(appendText(append(b, 0), c.Branch), uint64(c.Version))
		b = appendNumbers(append(b, c.Fingerprint[:]...), c.Address)
	}

	if c.Offset != 0 || c.Length != 0 {
		b = appendNumbers(b, optionWindow, uint64(c.Offset), uint64(c.Length))
	}
	if c.Download {
		b = append(b, optionDownload)
	}
	if c.FileName != "" {
		b = appendNumbers(appendText(append(b, optionFileName), c.FileName), flag(c.AddExtension))
	}
	if c.Thumbnail != 0 {
		b = appendNumbers(b, optionThumbnail, uint64(c.Thumbnail))
	}
	if i := &c.Image; i.Format != 0 {
		b = appendNumbers(b, optionImage, uint64(i.Format), uint64(i.Width), uint64(i.Height), flag(i.Cover), uint64(i.Quality), uint64(i.At.Microseconds()))
	}
	return b
}

func appendPlace(b []byte, p *lance.Place, names *nameEncoder) []byte {
	b = names.append(appendText(appendNumbers(b, uint64(p.Base)+flag(p.InBase)), p.Branch), p.File)
	switch field := &p.Cell.Field; {
	case p.HasCell():
		b = appendNumbers(b, uint64(p.Size), uint64(p.Cell.FileSize), uint64(p.Cell.Row), uint64(field.Column), uint64(field.LastColumn), flag(field.IsMember))
		if field.IsMember {
			b = appendText(appendNumbers(b, uint64(field.StructID), uint64(field.MemberID)), field.MemberName)
		}
		return b
	case p.Placement == lance.Packed, p.Placement == lance.Dedicated:
		return appendNumbers(b, uint64(p.Offset), uint64(p.Size), uint64(p.SideFile))
	default:
		return appendNumbers(b, uint64(p.Offset), uint64(p.Size))
	}
}

func (r *claimReader) blobV2() (c BlobClaim) {
	c.Table, c.Expires = r.text(), time.Unix(int64(r.number()), 0).UTC()
	c.Column, c.Element = r.text(), int(r.number())
	switch source := r.number(); {
	case source == 0:
		c.Branch, c.Version = r.text(), int64(r.number())
		copy(c.Fingerprint[:], r.bytes(uint64(len(c.Fingerprint))))
		c.Address = r.number()
	case source < uint64(len(sourcePlacements)):
		c.ByPlace, c.RowID = true, r.number()
		c.Place = r.place(sourcePlacements[source], c.Element)
	default:
		r.short = true
	}

	for len(r.rest) > 0 && !r.short {
		switch r.number() {
		case optionWindow:
			c.Offset, c.Length = int64(r.number()), int64(r.number())
		case optionDownload:
			c.Download = true
		case optionFileName:
			c.FileName, c.AddExtension = r.text(), r.number() == 1
		case optionThumbnail:
			c.Thumbnail = int(r.number())
		case optionImage:
			c.Image = Image{
				Format: ImageFormat(r.number()), Width: int(r.number()), Height: int(r.number()), Cover: r.number() == 1,
				Quality: int(r.number()), At: time.Duration(r.number()) * time.Microsecond,
			}
			r.short = r.short || c.Image.Format < WebP || c.Image.Format > PNG
		default:
			r.short = true
		}
	}
	return c
}

func (r *claimReader) place(placement lance.Placement, element int) lance.Place {
	p := lance.Place{Placement: placement}
	if base := r.number(); base > 0 {
		p.InBase, p.Base = true, uint32(base-1)
	}
	p.Branch, p.File = r.text(), r.fileName()
	if !p.HasCell() {
		p.Offset, p.Size = int64(r.number()), int64(r.number())
		if placement == lance.Packed || placement == lance.Dedicated {
			p.SideFile = uint32(r.number())
		}
		return p
	}
	p.Size, p.Cell.FileSize, p.Cell.Row, p.Cell.Element = int64(r.number()), int64(r.number()), int64(r.number()), int64(element)
	field := &p.Cell.Field
	field.Column, field.LastColumn = int32(r.number()), int32(r.number())
	if field.IsMember = r.number() == 1; field.IsMember {
		field.StructID, field.MemberID, field.MemberName = int32(r.number()), int32(r.number()), r.text()
	}
	return p
}
