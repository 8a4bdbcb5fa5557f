package tiff

import (
	"context"
	"image/color"
	"math"

	"github.com/kovidgoyal/imaging/colorconv"
)

// bitsOf reads one sample of pixel x.
func (d *Decoder) bitsOf(planes [][]byte, x, sample int) (value uint64) {
	row, index := planes[0], x*d.samples+sample
	if len(planes) > 1 {
		row, index = planes[sample], x
	}
	if d.bits == 8 {
		return uint64(row[index])
	}
	start, end := index*d.bits, (index+1)*d.bits
	for _, b := range row[start/8 : (end+7)/8] {
		value = value<<8 | uint64(b)
	}
	return value >> (-end & 7) & (1<<d.bits - 1)
}

func (d *Decoder) number(bits uint64) float64 {
	switch {
	case d.format == unsigned:
		return float64(bits)
	case d.format == signed:
		return float64(int64(bits) << (64 - d.bits) >> (64 - d.bits))
	case d.bits == 16: // Its fields are moved to their places in 32 bits, where the exponent has a bias of 112 more.
		return float64(math.Float32frombits(uint32(bits&0x8000<<16|bits&0x7FFF<<13))) * 0x1p112
	case d.bits == 32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// sampleRange gives the values of black and white. Floating-point, signed and 32-bit samples are measurements, with no
// fixed range. They are read once to find theirs, unless all lie from 0 to 1.
func (d *Decoder) sampleRange(ctx context.Context, band []byte) (low, high float64, err error) {
	if d.format == unsigned && d.bits <= 16 {
		return 0, float64(int(1)<<d.bits - 1), nil
	}
	const noData = 1e30 // Maps mark their gaps with NaN or with the largest number.
	low, high = noData, -noData
	err = d.eachRow(ctx, band, func(_, width int, planes [][]byte) {
		for i := range width * d.colours {
			if v := d.number(d.bitsOf(planes, i/d.colours, i%d.colours)); math.Abs(v) < noData {
				low, high = min(low, v), max(high, v)
			}
		}
	})
	switch {
	case low >= 0 && high <= 1:
		return 0, 1, err
	case low == high:
		return min(low, 0), max(high, 255), err
	}
	return low, high, err
}

func toByte(v float64) uint8 {
	if v > 0 { // NaN fails too.
		return uint8(min(v+0.5, 255))
	}
	return 0
}

var fromLab = colorconv.NewStandardConvertColor()

func (d *Decoder) convert(out []byte, planes [][]byte, low, high float64) {
	scale, opaque := 255/(high-low), 1.0
	if d.format != floating {
		opaque = math.Ldexp(1, d.bits) - 1
	}
	isBytes := d.bits == 8 && d.format == unsigned
	for x := range len(out) / 4 {
		p := out[4*x:][:4]
		p[3] = 255
		for i := range d.colours {
			if bits := d.bitsOf(planes, x, i); isBytes {
				p[i] = uint8(bits)
			} else {
				p[i] = toByte((d.number(bits) - low) * scale)
			}
		}
		switch d.photometric {
		case whiteIsZero:
			p[0], p[1], p[2] = ^p[0], ^p[0], ^p[0]
		case blackIsZero:
			p[1], p[2] = p[0], p[0]
		case paletted: // The palette has all its reds, then its greens and its blues, in 16 bits.
			for i := range 3 {
				p[i] = uint8(d.palette.At(i<<d.bits+int(d.bitsOf(planes, x, 0))) >> 8)
			}
		case yCbCr:
			p[0], p[1], p[2] = color.YCbCrToRGB(p[0], p[1], p[2])
		case lab:
			axis := func(i int) float64 { return float64(int8(d.bitsOf(planes, x, i) >> max(d.bits-8, 0))) }
			r, g, b := fromLab.LabToSRGBClamp(float64(p[0])*100/255, axis(1), axis(2))
			p[0], p[1], p[2] = toByte(255*r), toByte(255*g), toByte(255*b)
		}
		if d.hasAlpha {
			p[3] = toByte(d.number(d.bitsOf(planes, x, d.colours)) * 255 / opaque)
			for i := 0; d.premultiplied && p[3] > 0 && i < 3; i++ {
				p[i] = uint8(min((255*int(p[i])+int(p[3])/2)/int(p[3]), 255))
			}
		}
	}
}
