// Package icc converts pixels to sRGB by their colour profile (ICC.1, versions 2 and 4), with the perceptual intent.
package icc

import (
	"encoding/binary"
	"math"
	"sync"
)

// Space is what a picture's pixels hold. A grey picture has the same value in R, G and B.
type Space uint8

// The spaces of pixels of 4 bytes.
const (
	RGBA Space = iota
	CMYK
)

// xyz is a colour under the D50 illuminant, by way of which all profiles connect.
type xyz [3]float32

var d50 = xyz{0.9642, 1, 0.8249}

// Transform converts pixels in place to sRGB with alpha.
type Transform func(pixels []byte)

// TransformBytes bounds what ToSRGB allocates.
const TransformBytes = 64 << 10

// ToSRGB gives nil if the pixels need no change. As in a browser, a profile is ignored if it is damaged or of another
// space. CMYK then takes the plain complement of its inks.
func ToSRGB(data []byte, space Space) Transform {
	switch p := profile(data); {
	case space == CMYK:
		if convert := p.table("CMYK", 4); convert != nil {
			return convert
		}
		return complement
	case p.space() == "GRAY":
		return p.grey()
	default:
		if convert := p.table("RGB ", 3); convert != nil {
			return convert
		}
		return p.matrix()
	}
}

func complement(pixels []byte) {
	for ; len(pixels) >= 4; pixels = pixels[4:] {
		white := uint32(^pixels[3])
		for i, ink := range pixels[:3] {
			pixels[i] = uint8((uint32(^ink)*white + 127) / 255)
		}
		pixels[3] = 255
	}
}

// profile is a header of 128 bytes, `count:u32`, and entries of `name:4 offset:u32 length:u32`. All is big-endian.
// Its methods take any part of one, and give zeros beyond its end.
type profile []byte

func (p profile) from(offset int) profile { return p[min(uint(offset), uint(len(p))):] }

func (p profile) text(offset int) string { return string(p.from(offset)[:min(len(p.from(offset)), 4)]) }

func (p profile) number(offset, length int) (value int) {
	for _, b := range p.from(offset)[:min(len(p.from(offset)), length)] {
		value = value<<8 | int(b)
	}
	return value
}

// fixed reads a signed number with 16 bits of fraction.
func (p profile) fixed(offset int) float32 { return float32(int32(p.number(offset, 4))) / 65536 }

func (p profile) space() string {
	if p.text(36) != "acsp" {
		return ""
	}
	return p.text(16)
}

func (p profile) connectsByLab() bool { return p.text(20) == "Lab " }

func (p profile) tag(name string) profile {
	for i := range min(p.number(128, 4), len(p)/12) {
		if entry := p.from(132 + 12*i); entry.text(0) == name {
			return p.from(entry.number(4, 4))
		}
	}
	return nil
}

// curve maps 0..1 to 0..1.
type curve func(float32) float32

func unit(v float32) float32 {
	if v > 0 { // NaN fails too.
		return min(v, 1)
	}
	return 0
}

func power(base, exponent float32) float32 {
	return float32(math.Pow(float64(max(base, 0)), float64(exponent)))
}

// sample reads entry i of a table whose entries have 1 or 2 bytes.
func (p profile) sample(i, width int) float32 {
	if width == 1 {
		return float32(p[i]) / 255
	}
	return float32(binary.BigEndian.Uint16(p[2*i:])) / 65535
}

// sampled interpolates in a table. It is nil if the table is cut short.
func (p profile) sampled(count, width int) curve {
	if count < 2 || count > len(p)/width {
		return nil
	}
	return func(v float32) float32 {
		v = unit(v) * float32(count-1)
		i := min(int(v), count-2)
		low := p.sample(i, width)
		return low + (p.sample(i+1, width)-low)*(v-float32(i))
	}
}

// curve gives nil for a damaged one, and otherwise its length too.
//
//	"curv" 0:4 count:u32 samples:u16…        no sample is the identity, and one is an exponent with 8 bits of fraction
//	"para" 0:4 kind:u16 0:2 g a b c d e f    (ax+b)^g + e from d on, and cx + f below it; the lower kinds have fewer
func (p profile) curve() (curve, int) {
	switch count, kind := p.number(8, 4), p.number(8, 2); {
	case p.text(0) == "curv" && count == 0:
		return unit, 12
	case p.text(0) == "curv" && count == 1:
		exponent := float32(p.number(12, 2)) / 256
		return func(v float32) float32 { return power(v, exponent) }, 14
	case p.text(0) == "curv":
		return p.from(12).sampled(count, 2), 12 + 2*count
	case p.text(0) == "para" && kind <= 4:
		count, values := [...]int{1, 3, 4, 5, 7}[kind], [7]float32{1: 1}
		for i := range count {
			values[i] = p.fixed(12 + 4*i)
		}
		g, a, b, c, d, e, f := values[0], values[1], values[2], values[3], values[4], values[5], values[6]
		if kind == 2 {
			c, e = 0, c
		}
		return func(v float32) float32 {
			if v < d {
				return unit(c*v + f)
			}
			return unit(power(a*v+b, g) + e)
		}, 12 + 4*count
	}
	return nil, 0
}

const encodingSteps = 1 << 14

// encoding is sRGB's transfer function, from linear light.
var encoding = sync.OnceValue(func() *[encodingSteps + 1]uint8 {
	var table [encodingSteps + 1]uint8
	for i := range table {
		v := float32(i) / encodingSteps
		if v <= 0.0031308 {
			v *= 12.92
		} else {
			v = 1.055*power(v, 1/2.4) - 0.055
		}
		table[i] = uint8(255*v + 0.5)
	}
	return &table
})

// store writes a colour as sRGB, clipped to its gamut.
func (c xyz) store(pixel []byte, table *[encodingSteps + 1]uint8) {
	pixel[0] = table[int(unit(3.1338561*c[0]-1.6168667*c[1]-0.4906146*c[2])*encodingSteps+0.5)]
	pixel[1] = table[int(unit(-0.9787684*c[0]+1.9161415*c[1]+0.0334540*c[2])*encodingSteps+0.5)]
	pixel[2] = table[int(unit(0.0719453*c[0]-0.2289914*c[1]+1.4052427*c[2])*encodingSteps+0.5)]
}

func fromLab(l, a, b float32) (c xyz) {
	y := (l + 16) / 116
	for i, v := range [3]float32{y + a/500, y, y - b/200} {
		if c[i] = d50[i] * v * v * v; v < 6.0/29 {
			c[i] = d50[i] * (v - 4.0/29) * 108 / 841
		}
	}
	return c
}

// LabToSRGB writes a CIELAB colour, whose lightness runs to 100, as the first three bytes of pixel.
func LabToSRGB(pixel []byte, l, a, b float32) { fromLab(l, a, b).store(pixel, encoding()) }

func (p profile) grey() Transform {
	tone, _ := p.tag("kTRC").curve()
	if tone == nil {
		return nil
	}
	var table [256]uint8
	for i := range table {
		light := tone(float32(i) / 255)
		if p.connectsByLab() {
			light = fromLab(100*light, 0, 0)[1]
		}
		table[i] = encoding()[int(unit(light)*encodingSteps+0.5)]
	}
	return func(pixels []byte) {
		for ; len(pixels) >= 4; pixels = pixels[4:] {
			if pixels[0] == pixels[1] && pixels[1] == pixels[2] {
				pixels[0], pixels[1], pixels[2] = table[pixels[0]], table[pixels[0]], table[pixels[0]]
			}
		}
	}
}

// matrix converts by a curve and a primary colour for each channel.
func (p profile) matrix() Transform {
	if p.space() != "RGB " {
		return nil
	}
	var curves [3]curve
	var primaries [3]xyz
	for i, channel := range []string{"r", "g", "b"} {
		primary := p.tag(channel + "XYZ")
		if curves[i], _ = p.tag(channel + "TRC").curve(); curves[i] == nil || primary.text(0) != "XYZ " {
			return nil
		}
		primaries[i] = xyz{primary.fixed(8), primary.fixed(12), primary.fixed(16)}
	}
	return byPrimaries(curves, primaries)
}

func byPrimaries(curves [3]curve, primaries [3]xyz) Transform {
	var light [3][256]xyz
	for channel, primary := range primaries {
		for i := range 256 {
			v := curves[channel](float32(i) / 255)
			light[channel][i] = xyz{v * primary[0], v * primary[1], v * primary[2]}
		}
	}
	table := encoding()
	convert := func(pixels []byte) {
		for ; len(pixels) >= 4; pixels = pixels[4:] {
			r, g, b := &light[0][pixels[0]], &light[1][pixels[1]], &light[2][pixels[2]]
			xyz{r[0] + g[0] + b[0], r[1] + g[1] + b[1], r[2] + g[2] + b[2]}.store(pixels, table)
		}
	}
	// Most profiles are some maker's sRGB, under which the pixels stay exactly as they are.
	const step = 51
	for i := range 6 * 6 * 6 {
		before := [4]byte{byte(i % 6 * step), byte(i / 6 % 6 * step), byte(i / 36 * step)}
		after := before
		convert(after[:])
		for k := range 3 {
			if max(before[k], after[k])-min(before[k], after[k]) > 2 {
				return convert
			}
		}
	}
	return nil
}

// widePrimaries are by their number in H.273: BT.2020 and Display P3.
var widePrimaries = map[int][3]xyz{
	9:  {{0.6735, 0.2790, -0.0019}, {0.1657, 0.6753, 0.0300}, {0.1250, 0.0456, 0.7968}},
	12: {{0.5151, 0.2412, -0.0011}, {0.2920, 0.6922, 0.0419}, {0.1571, 0.0666, 0.7841}},
}

// FromPrimaries is ToSRGB for a picture that names its primaries by number, and has sRGB's transfer function.
func FromPrimaries(number int) Transform {
	primaries, wide := widePrimaries[number]
	if !wide {
		return nil
	}
	decode := func(v float32) float32 {
		if v <= 0.04045 {
			return v / 12.92
		}
		return power((v+0.055)/1.055, 2.4)
	}
	return byPrimaries([3]curve{decode, decode, decode}, primaries)
}
