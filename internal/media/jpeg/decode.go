package jpeg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/color"
	"io"
)

// maxScans bounds the time that a progressive picture takes. Encoders write about ten.
const maxScans = 100

func divideUp(n, by int) int { return (n + by - 1) / by }

func (d *Decoder) units() (across, down int) {
	return divideUp(d.Width, 8*d.unitAcross), divideUp(d.Height, 8*d.unitDown)
}

// Components is 1, 3 or 4.
func (d *Decoder) Components() int { return len(d.components) }

// ReducedSize is the size that Decode gives. Its last row and column may stand for less than a whole pixel.
func (d *Decoder) ReducedSize(eighths int) (width, height int) {
	return divideUp(d.Width*eighths, 8), divideUp(d.Height*eighths, 8)
}

// DecodeBytes is the memory that Decode allocates.
func (d *Decoder) DecodeBytes(eighths int) int64 {
	width, _ := d.ReducedSize(eighths)
	total := 8 * int64(width)
	for _, c := range d.components {
		c.layOut(d, eighths)
		perBlock := c.width * c.height
		if d.progressive {
			perBlock += 2 * c.keptPerBlock()
		}
		total += int64(c.columns) * int64(c.rows) * int64(perBlock)
	}
	return total
}

// Decode follows ReadHeader. It reduces the picture to 1, 2, 4 or 8 eighths of its size, and gives each row in turn,
// with 4 bytes a pixel: opaque RGBA, or CMYK.
func (d *Decoder) Decode(ctx context.Context, eighths int, emit func(row []byte)) error {
	for i := range d.components {
		c := &d.components[i]
		c.layOut(d, eighths)
		c.samples = bytes.Repeat([]byte{128}, c.stride()*c.rows*c.height)
		if d.progressive {
			c.coefficients = make([]int16, c.columns*c.rows*c.keptPerBlock())
		}
	}
	if err := d.readScans(ctx); err != nil {
		return err
	}
	for i := range d.components {
		for c, row := &d.components[i], 0; d.progressive && row < c.rows; row++ {
			c.drawStored(row)
		}
	}
	width, height := d.ReducedSize(eighths)
	out, stretched := make([]byte, 4*width), make([]byte, 4*width)
	for y := range height {
		var lines [4][]byte
		for i := range d.components {
			c := &d.components[i]
			lines[i] = c.samples[y*c.height*c.down/(eighths*d.unitDown)*c.stride():]
			if has, needs := c.width*c.across, eighths*d.unitAcross; has != needs {
				lines[i] = stretch(stretched[i*width:][:width], lines[i], has, needs)
			}
		}
		d.Model.convert(out, lines)
		emit(out)
	}
	return nil
}

func (d *Decoder) readScans(ctx context.Context) error {
	decoded := 0
	for range maxScans {
		s, err := d.newScan(d.body)
		if err != nil {
			return err
		}
		// A scan of detail that is too fine to be seen is passed over in the search for the next marker.
		if s.first == 0 || s.components[0].lastNeeded > 0 {
			if err := d.run(ctx, s); err != nil {
				return err
			}
		}
		if decoded += s.decoded; decoded == 0 {
			return errNoPixels
		}
		if !d.progressive && len(s.components) == len(d.components) {
			return nil
		}
		if err := d.readToScan(); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("it has more than %d scans", maxScans)
}

// stretch repeats samples, so that every `has` of them become `needs`.
func stretch(out, line []byte, has, needs int) []byte {
	from, progress := 0, 0
	for x := range out {
		out[x] = line[from]
		if progress += has; progress >= needs {
			from, progress = from+1, progress-needs
		}
	}
	return out
}

func (m Model) convert(out []byte, lines [4][]byte) {
	first, second, third, fourth := lines[0], lines[1], lines[2], lines[3]
	for x := range len(out) / 4 {
		switch p := out[4*x:][:4]; m {
		case YCbCr:
			p[0], p[1], p[2] = color.YCbCrToRGB(first[x], second[x], third[x])
			p[3] = 255
		case Grey:
			p[0], p[1], p[2], p[3] = first[x], first[x], first[x], 255
		case RGB:
			p[0], p[1], p[2], p[3] = first[x], second[x], third[x], 255
		case CMYK:
			p[0], p[1], p[2], p[3] = first[x], second[x], third[x], fourth[x]
		case InvertedCMYK:
			p[0], p[1], p[2], p[3] = ^first[x], ^second[x], ^third[x], ^fourth[x]
		case YCCK:
			p[0], p[1], p[2] = color.YCbCrToRGB(first[x], second[x], third[x])
			p[3] = ^fourth[x]
		}
	}
}
