package picture

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"

	"golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	"golang.org/x/image/tiff"

	"github.com/lanceql/lanceql/internal/errcode"
)

const jpegQuality = 85

// render makes the thumbnail of a picture whose header has passed the limits.
func render(in *input, h header, side int) (Thumbnail, error) {
	var decoded image.Image
	var origin image.Point
	err := h.guard(func() (err error) {
		decoded, origin, err = decode(in, h)
		return err
	})
	if err = cmp.Or(in.ctx.Err(), in.readErr, err); err != nil {
		return Thumbnail{}, err
	}
	target := fit(h.stored, side)
	pixels := h.orientation.turn(scale(decoded, origin, h.stored, target))

	// Small lossless pictures, such as masks and digits, keep their exact pixels.
	keepExact := target == h.stored && h.format != formatJPEG
	var encoded bytes.Buffer
	mimeType := "image/jpeg"
	if keepExact || !pixels.Opaque() {
		mimeType, err = "image/png", png.Encode(&encoded, pixels)
	} else {
		err = jpeg.Encode(&encoded, pixels, &jpeg.Options{Quality: jpegQuality})
	}
	if err != nil {
		return Thumbnail{}, fmt.Errorf("encoding a thumbnail: %w", err)
	}
	// The copy drops the buffer's spare capacity, which the cache would hold without counting.
	return Thumbnail{Bytes: bytes.Clone(encoded.Bytes()), MIMEType: mimeType}, nil
}

// guard runs a decoder, and turns its error or its panic into UNSUPPORTED. The decoders do not reliably tell damage
// from a variant that they lack.
func (h header) guard(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the decoder stopped: %v", cause)
		}
		if err != nil {
			err = errcode.New(errcode.Unsupported, "this %s image cannot be decoded: %v", h.format, err)
		}
	}()
	return run()
}

// colorModel asks the decoder. The limits were checked against our reading of the header, so it also makes sure
// that the decoder does not see a larger picture.
func colorModel(head []byte, h header) (model color.Model, err error) {
	err = h.guard(func() error {
		config, err := decodeConfig(head, h)
		if err == nil && (config.Width != h.stored.Width || config.Height != h.stored.Height) {
			return fmt.Errorf("it gives its size as both %d×%d and %d×%d", h.stored.Width, h.stored.Height, config.Width, config.Height)
		}
		model = config.ColorModel
		return err
	})
	return model, err
}

func decodeConfig(head []byte, h header) (image.Config, error) {
	if h.format == formatTIFF { // image.DecodeConfig would hide ReadAt, and so have the file copied.
		return tiff.DecodeConfig(bytes.NewReader(head))
	}
	config, _, err := image.DecodeConfig(bytes.NewReader(head))
	return config, err
}

// decode gives the first frame, and how far to move it to put it in its place on the canvas.
func decode(in *input, h header) (decoded image.Image, origin image.Point, err error) {
	switch r := in.reader(); h.format {
	case formatJPEG:
		decoded, err = jpeg.Decode(r)
	case formatPNG:
		decoded, err = png.Decode(r)
	case formatGIF:
		decoded, err = gif.Decode(r)
	case formatBMP:
		decoded, err = bmp.Decode(bufio.NewReader(r))
	case formatTIFF:
		decoded, err = tiff.Decode(contextReaderAt{in.ctx, bytes.NewReader(in.head)})
	case formatWebP:
		return decodeWebP(in.ctx, in.head, h.stored)
	}
	return decoded, origin, err
}

// fit shrinks a size to fit a square. It never enlarges.
func fit(s Size, side int) Size {
	longest := int64(max(s.Width, s.Height))
	if longest <= int64(side) {
		return s
	}
	shrink := func(n int) int { return max(1, int((int64(n)*int64(side)+longest/2)/longest)) }
	return Size{shrink(s.Width), shrink(s.Height)}
}

// scale resamples in two steps. Averaging boxes is cheap, and brings a photograph down to twice the target.
// Catmull-Rom, whose time and memory grow with its input, then gives a sharp result.
func scale(decoded image.Image, origin image.Point, canvas, target Size) *image.RGBA {
	between := boxSize(canvas, target)
	reduced := averageBoxes(decoded, origin, canvas, between)
	if between == target {
		return reduced
	}
	scaled := image.NewRGBA(image.Rect(0, 0, target.Width, target.Height))
	draw.CatmullRom.Scale(scaled, scaled.Rect, reduced, reduced.Rect, draw.Src, nil)
	return scaled
}

// boxSize is the size between the two steps of scale.
func boxSize(canvas, target Size) Size {
	if canvas.Width >= 3*target.Width || canvas.Height >= 3*target.Height {
		return Size{min(canvas.Width, 2*target.Width), min(canvas.Height, 2*target.Height)}
	}
	return canvas
}

// averageBoxes converts a row at a time, so a large picture is never held twice. Colours are premultiplied,
// which keeps those of transparent pixels from bleeding into their neighbours.
func averageBoxes(decoded image.Image, origin image.Point, canvas, target Size) *image.RGBA {
	edge := func(i, from, to int) int { return int(int64(i) * int64(from) / int64(to)) }
	out := image.NewRGBA(image.Rect(0, 0, target.Width, target.Height))
	row := image.NewRGBA(image.Rect(0, 0, canvas.Width, 1))
	sums := make([][4]uint64, target.Width)
	columns := make([]int, target.Width+1)
	for x := range columns {
		columns[x] = edge(x, canvas.Width, target.Width)
	}
	for y := range target.Height {
		top, bottom := edge(y, canvas.Height, target.Height), edge(y+1, canvas.Height, target.Height)
		clear(sums)
		for sourceY := top; sourceY < bottom; sourceY++ {
			clear(row.Pix)
			draw.Draw(row, row.Rect, decoded, image.Pt(0, sourceY).Sub(origin), draw.Src)
			for x := range sums {
				var r, g, b, a uint64
				for p := row.Pix[4*columns[x] : 4*columns[x+1]]; len(p) >= 4; p = p[4:] {
					r, g, b, a = r+uint64(p[0]), g+uint64(p[1]), b+uint64(p[2]), a+uint64(p[3])
				}
				sum := &sums[x]
				sum[0], sum[1], sum[2], sum[3] = sum[0]+r, sum[1]+g, sum[2]+b, sum[3]+a
			}
		}
		for x, sum := range sums {
			count := uint64(columns[x+1]-columns[x]) * uint64(bottom-top)
			for channel, total := range sum {
				out.Pix[y*out.Stride+4*x+channel] = uint8((total + count/2) / count)
			}
		}
	}
	return out
}
