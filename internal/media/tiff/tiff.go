// Package tiff decodes the first page of a TIFF or BigTIFF file, a strip or a row of tiles at a time.
//
// x/image/tiff v0.49 refuses BigTIFF, floating-point samples and JPEG strips, and ffmpeg 5.1 is no way round: it refuses
// the first two, and draws the third black. The decompressors are libraries'.
package tiff

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/lanceql/lanceql/internal/media/header"
	"github.com/lanceql/lanceql/internal/media/jpeg"
)

const (
	tagBits, tagCompression, tagPhotometric, tagFillOrder = 258, 259, 262, 266
	tagStripOffsets, tagSamples, tagStripRows             = 273, 277, 278
	tagStripLengths, tagPlanar, tagFaxOptions             = 279, 284, 292
	tagPredictor, tagPalette                              = 317, 320
	tagTileWidth, tagTileHeight                           = 322, 323
	tagTileOffsets, tagTileLengths                        = 324, 325
	tagExtraSamples, tagSampleFormat, tagJPEGTables       = 338, 339, 347
	tagSubsampling, tagProfile                            = 530, 34675
)

// The photometric interpretations.
const whiteIsZero, blackIsZero, rgb, paletted, inks, yCbCr, lab = 0, 1, 2, 3, 5, 6, 8

// colourSamples is how many samples of a pixel each of those uses.
var colourSamples = map[int64]int{whiteIsZero: 1, blackIsZero: 1, rgb: 3, paletted: 1, inks: 4, yCbCr: 3, lab: 3}

// The formats of a sample.
const unsigned, signed, floating = 1, 2, 3

// Decoder has checked a page's directory.
type Decoder struct {
	// Profile is the ICC profile, if there is one.
	Profile []byte

	source    *header.Source
	directory header.Directory
	size      header.Size
	// A block is a strip or a tile of one plane. A planar file has a plane for each sample, and any other has one for all.
	block                         header.Size
	across, down, planes, samples int
	offsets, lengths              header.Items

	bits                                        int
	format, photometric, compression, predictor int64
	// colours is the number of samples that give a pixel's colour. Its alpha, if it has one, comes next.
	colours                 int
	hasAlpha, premultiplied bool
	palette                 header.Items

	codecs
}

var errDamaged = errors.New("its directory is damaged")

// NewDecoder takes a whole file, and its size from header.Read.
func NewDecoder(file []byte, size header.Size) (*Decoder, error) {
	source := header.NewSource(file, int64(len(file)), nil)
	tags := header.ReadDirectory(source)
	d := &Decoder{
		Profile: tags.Items(tagProfile).Bytes, source: source, directory: tags, size: size, palette: tags.Items(tagPalette),
		samples: int(tags.Value(tagSamples, 1)), bits: int(tags.Value(tagBits, 1)), format: tags.Value(tagSampleFormat, unsigned),
		photometric: tags.Value(tagPhotometric, blackIsZero), compression: tags.Value(tagCompression, uncompressed), predictor: tags.Value(tagPredictor, 1),
	}
	d.colours = colourSamples[d.photometric]
	if extra := tags.Value(tagExtraSamples, 0); d.samples > d.colours && d.photometric != inks {
		d.hasAlpha, d.premultiplied = extra == 1 || extra == 2, extra == 1
	}
	if err := d.checkSamples(); err != nil {
		return nil, err
	}
	return d, d.layOut()
}

func (d *Decoder) checkSamples() error {
	const maxSamples = 1024
	whole := d.bits%8 == 0
	for bits, i := d.directory.Items(tagBits), 0; i < bits.Len(); i++ {
		if bits.At(i) != int64(d.bits) {
			return errors.New("its samples differ in size")
		}
	}
	switch subsampling := d.directory.Items(tagSubsampling); {
	case d.colours == 0:
		return fmt.Errorf("it has photometric interpretation %d", d.photometric)
	case d.samples < d.colours || d.samples > maxSamples:
		return errDamaged
	case d.bits < 1 || d.bits > 32 && d.bits != 64, d.format == floating && d.bits != 16 && d.bits != 32 && d.bits != 64, d.format < unsigned || d.format > floating:
		return fmt.Errorf("it has samples of %d bits in format %d", d.bits, d.format)
	case d.photometric == paletted && (d.bits > 16 || d.palette.Len() != 3<<d.bits), d.predictor > 1 && !whole:
		return errDamaged
	case d.directory.Value(tagFillOrder, 1) == 2 && d.compression != fax3 && d.compression != fax4:
		return errors.New("its bytes have their bits reversed")
	case d.compression == jpegCompressed && d.bits != 8:
		return fmt.Errorf("it holds JPEG of %d bits", d.bits)
	case d.photometric == yCbCr && d.compression != jpegCompressed && (subsampling.Len() != 2 || subsampling.At(0)*subsampling.At(1) != 1):
		return errors.New("its colour is subsampled")
	}
	return nil
}

func (d *Decoder) layOut() error {
	tags := d.directory
	width, height := int64(d.size.Width), min(tags.Value(tagStripRows, math.MaxInt32), int64(d.size.Height))
	d.offsets, d.lengths = tags.Items(tagStripOffsets), tags.Items(tagStripLengths)
	if tileWidth := tags.Value(tagTileWidth, 0); tileWidth != 0 {
		width, height = tileWidth, tags.Value(tagTileHeight, 0)
		d.offsets, d.lengths = tags.Items(tagTileOffsets), tags.Items(tagTileLengths)
	}
	// A tile may overhang a small picture, but not by enough to cost much.
	const overhang = 4096
	if min(width, height) < 1 || width > int64(d.size.Width)+overhang || height > int64(d.size.Height)+overhang {
		return errDamaged
	}
	d.block = header.Size{Width: int(width), Height: int(height)}
	d.across, d.down, d.planes = (d.size.Width-1)/d.block.Width+1, (d.size.Height-1)/d.block.Height+1, 1
	if tags.Value(tagPlanar, 1) == 2 {
		d.planes, d.samples = d.colours, 1
		if d.hasAlpha {
			d.planes++
		}
	}
	if blocks := int64(d.across) * int64(d.down) * int64(d.planes); int64(min(d.offsets.Len(), d.lengths.Len())) < blocks {
		return errDamaged
	}
	return nil
}

// HoldsJPEG reports whether a file's pixels are compressed as JPEG, in either of the two ways.
func HoldsJPEG(file []byte) bool {
	const oldJPEG = 6
	compression := header.ReadDirectory(header.NewSource(file, int64(len(file)), nil)).Value(tagCompression, uncompressed)
	return compression == jpegCompressed || compression == oldJPEG
}

// IsCMYK reports whether Decode gives amounts of ink.
func (d *Decoder) IsCMYK() bool { return d.photometric == inks }

func (d *Decoder) rowBytes() int64 { return (int64(d.block.Width)*int64(d.samples*d.bits) + 7) / 8 }

func (d *Decoder) blockBytes() int64 { return d.rowBytes() * int64(d.block.Height) }

// DecodeBytes is the memory that Decode holds.
func (d *Decoder) DecodeBytes() int64 {
	total := d.blockBytes()*int64(d.across*d.planes) + 4*int64(d.size.Width) + 12*int64(d.block.Width) + d.rowBytes()
	switch d.compression {
	case jpegCompressed:
		total += jpeg.DecoderBytes + d.maxJPEGBytes()
	case zstandard:
		total += 1 << 20
	}
	return total
}

// Decode gives each row in turn, with 4 bytes a pixel: RGBA that is not premultiplied, or CMYK.
func (d *Decoder) Decode(ctx context.Context, emit func(row []byte)) error {
	defer d.close()
	band := make([]byte, d.blockBytes()*int64(d.across*d.planes))
	low, high, err := d.sampleRange(ctx, band)
	if err != nil {
		return err
	}
	out := make([]byte, 4*d.size.Width)
	return d.eachRow(ctx, band, func(left, width int, planes [][]byte) {
		if d.convert(out[4*left:][:4*width], planes, low, high); left+width == d.size.Width {
			emit(out)
		}
	})
}

// eachRow gives, for each row, the part that each block has of it.
func (d *Decoder) eachRow(ctx context.Context, band []byte, use func(left, width int, planes [][]byte)) error {
	rowBytes, blockBytes, planes := int(d.rowBytes()), int(d.blockBytes()), make([][]byte, d.planes)
	for y := range d.down {
		rows := min(d.block.Height, d.size.Height-y*d.block.Height)
		for i := range d.across * d.planes {
			if err := ctx.Err(); err != nil {
				return err
			}
			index := (i%d.planes*d.down+y)*d.across + i/d.planes
			if err := d.readBlock(ctx, index, band[i*blockBytes:][:rows*rowBytes]); err != nil {
				return err
			}
		}
		for row := range rows {
			for x := range d.across {
				for plane := range planes {
					planes[plane] = band[(x*d.planes+plane)*blockBytes+row*rowBytes:][:rowBytes]
				}
				left := x * d.block.Width
				use(left, min(d.block.Width, d.size.Width-left), planes)
			}
		}
	}
	return nil
}
