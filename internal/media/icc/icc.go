// Package icc converts pixels to sRGB by their colour profile, and guards the library that does so from untrusted ones.
package icc

import (
	"bytes"
	"encoding/binary"

	"github.com/kovidgoyal/imaging/prism/meta"
	prism "github.com/kovidgoyal/imaging/prism/meta/icc"
)

// Space is what a picture's pixels hold. A grey picture has the same value in R, G and B.
type Space uint8

// The spaces of pixels of 4 bytes.
const (
	RGBA Space = iota
	CMYK
)

// Transform converts pixels in place to sRGB with alpha. It is not safe for concurrent use.
type Transform func(pixels []byte)

// TransformBytes bounds what ToSRGB or FromPrimaries allocates. The library keeps a profile's tables as float64, and some of them twice.
func TransformBytes(profile []byte) int64 {
	return 64<<10 + 8<<memoBits + 32*int64(len(profile))
}

// ToSRGB gives nil if the pixels need no change. As in a browser, a profile is ignored if it is damaged or of another
// space. CMYK then takes the plain complement of its inks.
func ToSRGB(profile []byte, space Space) (convert Transform) {
	if space == CMYK {
		convert = complement
	}
	if !sizesFit(profile) {
		return convert
	}
	defer func() { _ = recover() }() // The library panics on some damage.
	p, err := prism.DecodeProfile(bytes.NewReader(profile))
	if err != nil || (p.Header.DataColorSpace == prism.ColorSpaceCMYK) != (space == CMYK) || p.IsSRGB() {
		return convert
	}
	channels := map[prism.ColorSpace]int{prism.ColorSpaceGray: 1, prism.ColorSpaceRGB: 3, prism.ColorSpaceCMYK: 4}[p.Header.DataColorSpace]
	const compensateBlack, clamp, mapGamut, optimise = true, true, false, true
	pipeline, err := p.CreateTransformerToSRGB(prism.PerceptualRenderingIntent, compensateBlack, channels, clamp, mapGamut, optimise)
	if err != nil {
		return convert
	}
	return through(pipeline, channels)
}

// sizesFit checks the three sizes by which the library allocates without looking at the profile's own. A profile is a
// header of 128 bytes, `count:u32be`, and tags of `name:4 offset:u32be length:u32be`. A curve, wherever it lies, is
// `"curv" 0:4 count:u32be`, and 2 bytes for each sample.
func sizesFit(profile []byte) bool {
	size := int64(len(profile))
	number := func(at int64) int64 { return int64(binary.BigEndian.Uint32(profile[at:])) }
	if size < 132 || 132+12*number(128) > size {
		return false
	}
	for i := range number(128) {
		if number(136+12*i)+number(140+12*i) > size {
			return false
		}
	}
	for at := range size - 11 {
		if string(profile[at:at+4]) == "curv" && at+12+2*number(at+8) > size {
			return false
		}
	}
	return true
}

// FromPrimaries is ToSRGB for a picture that names its primaries by their number in H.273. Its transfer function is
// taken to be sRGB's.
func FromPrimaries(number uint8) Transform {
	source := meta.SRGB
	source.ColorPrimaries = number
	if pipeline := source.PipelineToSRGB(); pipeline != nil {
		return through(pipeline, 3)
	}
	return nil
}

// memoBits sizes the table of colours that have been converted. The library takes half a microsecond for each, and most
// of a photograph's pixels repeat the colour of one nearby.
const memoBits = 16

func through(pipeline *prism.Pipeline, channels int) Transform {
	in, out := make([]float64, 4), make([]float64, 4)
	convert := func(pixel []byte) (rgb [3]uint8) {
		for i := range in {
			in[i] = float64(pixel[i]) / 255
		}
		if channels == 3 {
			out[0], out[1], out[2] = pipeline.Transform(in[0], in[1], in[2])
		} else {
			pipeline.TransformGeneral(out, in)
		}
		for i := range rgb {
			rgb[i] = uint8(min(max(int(255*out[i]+0.5), 0), 255))
		}
		return rgb
	}
	memo := new([1 << memoBits]struct {
		from  uint32
		to    [3]uint8
		known bool
	})
	return func(pixels []byte) {
		defer func() { _ = recover() }() // A damaged table can show only now.
		for ; len(pixels) >= 4; pixels = pixels[4:] {
			if channels == 1 && (pixels[0] != pixels[1] || pixels[1] != pixels[2]) {
				continue // The profile is not this picture's.
			}
			colour := binary.BigEndian.Uint32(pixels) >> (32 - 8*channels)
			entry := &memo[colour*0x9E3779B1>>(32-memoBits)]
			if !entry.known || entry.from != colour {
				entry.from, entry.to, entry.known = colour, convert(pixels), true
			}
			if copy(pixels, entry.to[:]); channels == 4 {
				pixels[3] = 255
			}
		}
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
