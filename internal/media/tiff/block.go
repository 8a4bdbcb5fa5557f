package tiff

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/image/ccitt"
	"golang.org/x/image/tiff/lzw"

	"github.com/lanceql/lanceql/internal/media/jpeg"
)

// The kinds of compression.
const (
	uncompressed, fax3, fax4, lzwCompressed, jpegCompressed = 1, 3, 4, 5, 7
	deflate, oldDeflate, packBits, zstandard                = 8, 32946, 32773, 50000
)

// codecs are kept from block to block, since a strip can be smaller than a decompressor's tables.
type codecs struct {
	zlib    io.ReadCloser
	zstd    *zstd.Decoder
	jpeg    *jpeg.Decoder
	scratch []byte
}

func (c *codecs) close() {
	if c.zstd != nil {
		c.zstd.Close()
	}
}

// readBlock fills out with the first rows of a block. Samples of several bytes come out big-endian.
func (d *Decoder) readBlock(ctx context.Context, index int, out []byte) error {
	data := d.source.Bytes(d.offsets.At(index), d.lengths.At(index))
	switch {
	case d.lengths.At(index) == 0: // A sparse file leaves out its empty blocks.
		clear(out)
		return nil
	case data == nil:
		return errors.New("it is cut short")
	case d.compression == jpegCompressed:
		return d.readJPEG(ctx, data, out)
	}
	if err := d.decompress(data, out); err != nil {
		return err
	}
	for row := range slices.Chunk(out, int(d.rowBytes())) {
		d.undoPrediction(row)
	}
	return nil
}

func (d *Decoder) decompress(data, out []byte) (err error) {
	var r io.Reader = bytes.NewReader(data)
	switch d.compression {
	case uncompressed:
	case packBits:
		return unpackBits(data, out)
	case lzwCompressed:
		r = lzw.NewReader(r, lzw.MSB, 8)
	case deflate, oldDeflate:
		if resetter, ok := d.zlib.(zlib.Resetter); ok {
			err = resetter.Reset(r, nil)
		} else {
			d.zlib, err = zlib.NewReader(r)
		}
		r = d.zlib
	case zstandard:
		return d.readZstandard(data, out)
	case fax3, fax4:
		r, err = d.faxReader(r, len(out))
	default:
		return fmt.Errorf("it has compression %d", d.compression)
	}
	if err == nil {
		_, err = io.ReadFull(r, out)
	}
	return err
}

// faxReader gives 0 for the runs that the codec calls white. Whether 0 is white is for the photometric interpretation to say.
func (d *Decoder) faxReader(r io.Reader, length int) (io.Reader, error) {
	order, format := ccitt.MSB, ccitt.Group4
	if d.directory.Value(tagFillOrder, 1) == 2 {
		order = ccitt.LSB
	}
	if d.compression == fax3 {
		if format = ccitt.Group3; d.directory.Value(tagFaxOptions, 0)&1 != 0 {
			return nil, errors.New("it is a two-dimensional Group 3 fax")
		}
	}
	return ccitt.NewReader(r, order, format, d.block.Width, length/int(d.rowBytes()), &ccitt.Options{Invert: true}), nil
}

func (d *Decoder) readZstandard(data, out []byte) (err error) {
	if d.zstd == nil {
		if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
			return err
		}
	}
	// A tile is whole even where it overhangs the picture, and the band has room for all of it.
	decoded, err := d.zstd.DecodeAll(data, out[:0:d.blockBytes()])
	if copy(out, decoded) < len(out) && err == nil {
		return io.ErrUnexpectedEOF
	}
	return err
}

// unpackBits reads runs that each open with a signed byte n: n+1 bytes follow, or one to repeat 1-n times.
func unpackBits(data, out []byte) error {
	for len(out) > 0 {
		if len(data) < 2 {
			return io.ErrUnexpectedEOF
		}
		switch n := int(int8(data[0])); {
		case n >= 0:
			run := data[1:min(n+2, len(data))]
			out, data = out[copy(out, run):], data[1+len(run):]
		case n == -128:
			data = data[1:]
		default:
			for range min(1-n, len(out)) {
				out[0], out = data[1], out[1:]
			}
			data = data[2:]
		}
	}
	return nil
}

// maxJPEGBytes allows for a progressive picture whose units overhang the block.
func (d *Decoder) maxJPEGBytes() int64 {
	return int64(d.block.Width+32) * int64(d.block.Height+40) * int64(3*d.samples)
}

// readJPEG decodes a block that is a JPEG file, less the tables that the directory has for all of them.
func (d *Decoder) readJPEG(ctx context.Context, data, out []byte) error {
	var r io.Reader = bytes.NewReader(data)
	if d.jpeg == nil {
		d.jpeg = new(jpeg.Decoder)
		r = io.MultiReader(bytes.NewReader(bytes.TrimSuffix(d.directory.Items(tagJPEGTables).Bytes, []byte("\xff\xd9"))), r)
	}
	if err := d.jpeg.ReadHeader(r); err != nil {
		return err
	}
	if d.jpeg.Width != d.block.Width || d.jpeg.Height > d.block.Height || d.jpeg.Components() != d.samples {
		return errors.New("it holds a JPEG of another shape than its directory says")
	}
	// The samples are wanted as they were stored, and these models leave them so.
	d.jpeg.Model = map[int]jpeg.Model{1: jpeg.Grey, 3: jpeg.RGB, 4: jpeg.CMYK}[d.samples]
	return d.jpeg.Decode(ctx, 8, func(row []byte) {
		for ; len(row) > 0 && len(out) > 0; row = row[4:] {
			out = out[copy(out, row[:d.samples]):]
		}
	})
}

// undoPrediction adds up the differences between neighbours. Predictor 2 takes them between whole samples. Predictor 3
// takes them between bytes, after putting the first byte of every sample first, and so on.
func (d *Decoder) undoPrediction(row []byte) {
	width := d.bits / 8
	if d.predictor == 3 {
		for i := d.samples; i < len(row); i++ {
			row[i] += row[i-d.samples]
		}
		d.scratch = append(d.scratch[:0], row...)
		for i := range row {
			row[i] = d.scratch[i%width*(len(row)/width)+i/width]
		}
		return
	}
	if d.bits%8 == 0 && width > 1 && d.directory.Order == binary.ByteOrder(binary.LittleEndian) {
		for sample := range slices.Chunk(row, width) {
			slices.Reverse(sample)
		}
	}
	for at, back := d.samples*width, d.samples*width; d.predictor == 2 && at < len(row); at += width {
		for i, sum := at+width-1, 0; i >= at; i-- {
			sum = sum>>8 + int(row[i]) + int(row[i-back])
			row[i] = uint8(sum)
		}
	}
}
