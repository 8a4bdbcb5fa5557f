package picture

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"

	"github.com/dustin/go-humanize"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media/header"
	"github.com/lanceql/lanceql/internal/media/icc"
	"github.com/lanceql/lanceql/internal/media/webp"
)

const defaultJPEGQuality, defaultWebPQuality = 85, 80

// rendering is the work on one picture or frame. A decoder describes its output as a raster, and passes that to draw.
type rendering struct {
	ctx      context.Context
	settings Settings
	spec     Spec
	// header is zero for a format that only ffmpeg knows.
	header header.Header
	result Thumbnail
}

// raster is a decoder's output, which it has yet to produce.
type raster struct {
	size Size
	// eighths is how much of the picture's size the decoder keeps, if it reduces it. Otherwise size spans the picture.
	eighths int
	space   icc.Space
	// profile is the picture's ICC profile. One that has none may name its primaries, by their number in H.273.
	profile   []byte
	primaries uint8
	// decodeBytes is the memory that rows takes.
	decodeBytes int64
	// rows gives each row in turn, with 4 bytes a pixel, not premultiplied.
	rows func(emit func(row []byte)) error
}

// axes maps the part of a picture that is shown to the target, both as stored. A centred crop is the same part
// whichever way the picture is turned.
func (r *rendering) axes() (across, down axis) {
	stored, target := r.header.Stored, r.header.Orientation.Apply(r.spec.SizeOf(r.header.Displayed()))
	width, height := float64(stored.Width), float64(stored.Height)
	if r.spec.crops() {
		step := min(width/float64(target.Width), height/float64(target.Height))
		width, height = step*float64(target.Width), step*float64(target.Height)
	}
	return axis{stored.Width, target.Width, (float64(stored.Width) - width) / 2, width},
		axis{stored.Height, target.Height, (float64(stored.Height) - height) / 2, height}
}

// within moves an axis to a raster that is so many pixels long.
func (a axis) within(pixels, eighths int) axis {
	ratio := float64(pixels) / float64(a.source)
	if eighths > 0 {
		ratio = float64(eighths) / 8
	}
	return axis{pixels, a.target, a.start * ratio, a.length * ratio}
}

func (r *rendering) draw(source raster) error {
	across, down := r.axes()
	target := Size{Width: across.target, Height: down.target}
	across, down = across.within(source.size.Width, source.eighths), down.within(source.size.Height, source.eighths)
	needed := source.decodeBytes + scalerBytes(across, down) + r.encodeBytes(target)
	if source.profile != nil || source.primaries != 0 {
		needed += icc.TransformBytes(source.profile)
	}
	if err := r.reserve(needed); err != nil {
		return err
	}
	s := newScaler(across, down, r.header.Orientation, source.space == icc.RGBA)
	if err := source.rows(s.add); err != nil {
		return err
	}
	toSRGB := icc.ToSRGB(source.profile, source.space)
	if source.profile == nil && source.primaries != 0 {
		toSRGB = icc.FromPrimaries(source.primaries)
	}
	for y := 0; toSRGB != nil && y < s.out.Rect.Dy(); y++ {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		toSRGB(s.out.Pix[y*s.out.Stride:][:s.out.Stride])
	}
	return r.encode(s.out, target == r.header.Stored)
}

func (r *rendering) reserve(bytes int64) error {
	err := cost.Reserve(r.ctx, bytes)
	if errcode.Of(err) == errcode.LimitExceeded {
		return errcode.New(errcode.LimitExceeded, "decoding this %d×%d %s image takes %s, which is more than the server has for requests (--max-memory-bytes)",
			r.header.Stored.Width, r.header.Stored.Height, r.header.Format, humanize.IBytes(uint64(bytes))).With("limit", "max-memory-bytes")
	}
	return err
}

// encodeBytes allows for an output buffer that doubles as it grows, and is then copied.
func (r *rendering) encodeBytes(target Size) int64 {
	const deflateBytes = 1 << 20
	switch format := r.spec.Format; {
	case format == WebP:
		return webp.EncodeBytes(target.Width, target.Height)
	case format == JPEG, format == Auto && r.header.Format == header.JPEG:
		return 8<<10 + 8*target.Pixels()
	}
	return deflateBytes + 16*target.Pixels()
}

func (r *rendering) encode(pixels *image.NRGBA, atOwnSize bool) (err error) {
	format := r.spec.Format
	if format == Auto {
		// Small lossless pictures, such as masks and digits, keep their exact pixels.
		lossy := r.header.Format == header.JPEG || r.header.Format == header.HEIF || r.header.Kind == header.Video
		if format = JPEG; atOwnSize && !lossy || !pixels.Opaque() {
			format = PNG
		}
	}
	var encoded bytes.Buffer
	switch format {
	case WebP:
		r.result.MIMEType = "image/webp"
		r.result.Bytes, err = webp.Encode(r.ctx, pixels, cmp.Or(r.spec.Quality, defaultWebPQuality))
		return err
	case PNG:
		r.result.MIMEType, err = "image/png", png.Encode(&encoded, pixels)
	default:
		r.result.MIMEType, err = "image/jpeg", jpeg.Encode(&encoded, onWhite(pixels), &jpeg.Options{Quality: cmp.Or(r.spec.Quality, defaultJPEGQuality)})
	}
	if err != nil {
		return fmt.Errorf("encoding a thumbnail: %w", err)
	}
	// The copy drops the buffer's spare capacity, which the cache would hold without counting.
	r.result.Bytes = bytes.Clone(encoded.Bytes())
	return nil
}

// onWhite makes the pixels opaque, in place.
func onWhite(pixels *image.NRGBA) *image.RGBA {
	for p := pixels.Pix; len(p) >= 4; p = p[4:] {
		for i := 0; p[3] != 255 && i < 3; i++ {
			p[i] = ^uint8((uint32(^p[i])*uint32(p[3]) + 127) / 255)
		}
		p[3] = 255
	}
	return (*image.RGBA)(pixels)
}
