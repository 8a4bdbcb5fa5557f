package picture

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/png"
	"io"

	"golang.org/x/image/bmp"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media/header"
	"github.com/lanceql/lanceql/internal/media/icc"
	"github.com/lanceql/lanceql/internal/media/jpeg"
	"github.com/lanceql/lanceql/internal/media/tiff"
)

// decode renders a picture with the decoders that are built in. Their errors and panics become UNSUPPORTED, since
// they do not reliably tell damage from a variant that they lack.
func (r *rendering) decode(in *input) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the decoder stopped: %v", cause)
		}
		if coded := new(errcode.Error); err != nil && !errors.As(err, &coded) {
			err = errcode.New(errcode.Unsupported, "this %s image cannot be decoded: %v", r.header.Format, err)
		}
		err = cmp.Or(r.ctx.Err(), in.readErr, err)
	}()
	switch r.header.Format {
	case header.JPEG:
		return r.decodeJPEG(in)
	case header.TIFF:
		return r.decodeTIFF(in)
	}
	return r.decodeWhole(in)
}

// checkSize makes sure that a decoder does not see a larger picture than the one that passed the limits.
func (r *rendering) checkSize(width, height int) error {
	if stored := r.header.Stored; width != stored.Width || height != stored.Height {
		return fmt.Errorf("it gives its size as both %d×%d and %d×%d", stored.Width, stored.Height, width, height)
	}
	return nil
}

func spaceOf(isCMYK bool) icc.Space {
	if isCMYK {
		return icc.CMYK
	}
	return icc.RGBA
}

func (r *rendering) decodeJPEG(in *input) error {
	d := new(jpeg.Decoder)
	if err := d.ReadHeader(in.reader()); err != nil {
		return err
	}
	if err := r.checkSize(d.Width, d.Height); err != nil {
		return err
	}
	// The decoder's reduction is coarser than the scaler's filter, so it leaves the scaler this much to do.
	const margin = 1.5
	across, down := r.axes()
	shrink, eighths := min(across.length/float64(across.target), down.length/float64(down.target)), 8
	for eighths > 1 && shrink*float64(eighths/2)/8 >= margin {
		eighths /= 2
	}
	width, height := d.ReducedSize(eighths)
	return r.draw(raster{
		size: Size{Width: width, Height: height}, eighths: eighths, space: spaceOf(d.Components() == 4), profile: d.Profile,
		decodeBytes: jpeg.DecoderBytes + 2*int64(len(d.Profile)) + d.DecodeBytes(eighths),
		rows:        func(emit func([]byte)) error { return d.Decode(r.ctx, eighths, emit) },
	})
}

func (r *rendering) decodeTIFF(in *input) error {
	d, err := tiff.NewDecoder(in.head, r.header.Stored)
	if err != nil {
		return err
	}
	return r.draw(raster{
		size: r.header.Stored, space: spaceOf(d.IsCMYK()), profile: d.Profile, decodeBytes: codecBytes + d.DecodeBytes(),
		rows: func(emit func([]byte)) error { return d.Decode(r.ctx, emit) },
	})
}

// decodeWhole uses the decoders that give a whole picture at once. Of an animation, they give the first frame.
func (r *rendering) decodeWhole(in *input) error {
	config, _, err := image.DecodeConfig(bytes.NewReader(in.head))
	if err = cmp.Or(err, r.checkSize(config.Width, config.Height)); err != nil {
		return err
	}
	h, profile := r.header, embeddedProfile(in.source(), r.header.Format)
	return r.draw(raster{
		size: h.Stored, profile: profile,
		decodeBytes: codecBytes + 3*int64(len(profile)) + 4*int64(h.Stored.Width) + decodeBytes(in, h, config.ColorModel),
		rows: func(emit func([]byte)) (err error) {
			var decoded image.Image
			var origin image.Point
			switch h.Format {
			case header.PNG:
				decoded, err = png.Decode(in.reader())
			case header.GIF:
				decoded, err = gif.Decode(in.reader())
			case header.BMP:
				decoded, err = bmp.Decode(bufio.NewReader(in.reader()))
			default:
				decoded, origin, err = decodeWebP(r.ctx, in.head, h.Stored)
			}
			if err == nil {
				emitRows(decoded, origin, h.Stored, emit)
			}
			return err
		},
	})
}

// embeddedProfile reads WebP's ICCP chunk, or PNG's iCCP: a name, a zero byte, the method of compression, and zlib data.
func embeddedProfile(s *header.Source, format header.Format) []byte {
	const maxProfileBytes = 4 << 20
	switch format {
	case header.WebP:
		return s.Bytes(header.FindRIFFChunk(s, "ICCP"))
	case header.PNG:
		_, compressed, _ := bytes.Cut(s.Bytes(header.FindPNGChunk(s, "iCCP")), []byte{0, 0})
		if len(compressed) == 0 {
			return nil
		}
		if inflated, err := zlib.NewReader(bytes.NewReader(compressed)); err == nil {
			profile, _ := io.ReadAll(io.LimitReader(inflated, maxProfileBytes))
			return profile
		}
	}
	return nil
}

// emitRows places a frame at origin on a transparent canvas. It converts a row at a time, so a large picture is never
// held twice.
func emitRows(frame image.Image, origin image.Point, canvas Size, emit func([]byte)) {
	row := image.NewNRGBA(image.Rect(0, 0, canvas.Width, 1))
	var palette [256]color.NRGBA
	if indexed, ok := frame.(*image.Paletted); ok {
		for i, c := range indexed.Palette {
			palette[i], _ = color.NRGBAModel.Convert(c).(color.NRGBA)
		}
	}
	for y := range canvas.Height {
		clear(row.Pix)
		part := frame.Bounds().Add(origin).Sub(image.Pt(0, y)).Intersect(row.Rect)
		out, from := row.Pix[4*part.Min.X:4*part.Max.X], image.Pt(part.Min.X, y).Sub(origin)
		if !part.Empty() {
			// The library is quick only when it draws to premultiplied pixels, which are the same where they are opaque.
			switch m := frame.(type) {
			case *image.NRGBA:
				copy(out, m.Pix[m.PixOffset(from.X, from.Y):])
			case *image.Paletted:
				for x, index := range m.Pix[m.PixOffset(from.X, from.Y):][:part.Dx()] {
					c := palette[index]
					out[4*x], out[4*x+1], out[4*x+2], out[4*x+3] = c.R, c.G, c.B, c.A
				}
			case *image.NYCbCrA:
				draw.Draw((*image.RGBA)(row), part, &m.YCbCr, from, draw.Src)
				for x, alpha := range m.A[m.AOffset(from.X, from.Y):][:part.Dx()] {
					out[4*x+3] = alpha
				}
			case *image.NRGBA64:
				draw.Draw(row, part, m, from, draw.Src)
			default:
				draw.Draw((*image.RGBA)(row), part, m, from, draw.Src)
			}
		}
		emit(row.Pix)
	}
}
