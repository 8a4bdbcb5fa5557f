package icc

import "slices"

// values are a colour's channels on its way through a profile, each from 0 to 1.
type values [4]float32

// stage is one step of that way. It is nil if its part of the profile is damaged.
type stage func(values) values

// table converts by the profile's lookup table, which printers' and scanners' profiles have. It is nil if there is none.
func (p profile) table(space string, channels int) Transform {
	lut := p.tag("A2B0")
	if p.space() != space || lut.number(8, 1) != channels || lut.number(9, 1) != 3 {
		return nil
	}
	stages, labScale := lut.stages(channels)
	if len(stages) == 0 || slices.ContainsFunc(stages, func(s stage) bool { return s == nil }) {
		return nil
	}
	byLab := p.connectsByLab()
	lookUp := func(pixel []byte) xyz {
		v := values{float32(pixel[0]) / 255, float32(pixel[1]) / 255, float32(pixel[2]) / 255, float32(pixel[3]) / 255}
		for _, step := range stages {
			v = step(v)
		}
		if byLab {
			return fromLab(100*labScale*v[0], 255*labScale*v[1]-128, 255*labScale*v[2]-128)
		}
		return xyz{2 * v[0], 2 * v[1], 2 * v[2]}
	}
	// The device's darkest colour is made the screen's black, or a print would look washed out.
	darkest := []byte{0, 0, 0, 0}
	if channels == 4 {
		darkest = []byte{255, 255, 255, 255}
	}
	black, table := min(unit(lookUp(darkest)[1]), 0.18), encoding()
	return func(pixels []byte) {
		for ; len(pixels) >= 4; pixels = pixels[4:] {
			c := lookUp(pixels)
			for i := range c {
				c[i] = (c[i] - black*d50[i]) / (1 - black)
			}
			if c.store(pixels, table); channels == 4 {
				pixels[3] = 255
			}
		}
	}
}

// stages reads a table, which opens `type:4 0:4 inputs:u8 outputs:u8 points:u8 0:1`.
//
//	mft1  matrix:36, input curves, grid, output curves          of 1 byte a sample, and 256 samples a curve
//	mft2  matrix:36 input_samples:u16 output_samples:u16, and the same of 2 bytes; its CIELAB ends at FF00
//	mAB   the offsets of its last curves, matrix, middle curves, grid and first curves, or 0 for those that it lacks
func (p profile) stages(channels int) (stages []stage, labScale float32) {
	switch p.text(0) {
	case "mft1":
		return p.from(48).fixedStages(channels, p.number(10, 1), 256, 256, 1), 1
	case "mft2":
		return p.from(52).fixedStages(channels, p.number(10, 1), p.number(48, 2), p.number(50, 2), 2), 65535.0 / 0xFF00
	case "mAB ":
		for i, read := range []func(profile) stage{
			func(part profile) stage { return part.curves(channels) },
			func(part profile) stage { // `points:16 sample_bytes:u8 0:3 samples`
				points := make([]int, channels)
				for k := range points {
					points[k] = part.number(k, 1)
				}
				grid, _ := part.from(20).grid(points, part.number(16, 1))
				return grid
			},
			func(part profile) stage { return part.curves(3) },
			profile.affine,
			func(part profile) stage { return part.curves(3) },
		} {
			if offset := p.number(28-4*i, 4); offset != 0 {
				stages = append(stages, read(p.from(offset)))
			}
		}
	}
	return stages, 1
}

func (p profile) fixedStages(channels, points, inputSamples, outputSamples, width int) []stage {
	sampledCurves := func(part profile, count, samples int) stage {
		curves := make([]curve, count)
		for i := range curves {
			curves[i] = part.from(i*samples*width).sampled(samples, width)
		}
		return eachChannel(curves)
	}
	rest := p.from(channels * inputSamples * width)
	grid, length := rest.grid(slices.Repeat([]int{points}, channels), width)
	return []stage{sampledCurves(p, channels, inputSamples), grid, sampledCurves(rest.from(length), 3, outputSamples)}
}

// curves reads one for each channel, each padded to 4 bytes.
func (p profile) curves(count int) stage {
	curves := make([]curve, count)
	for i := range curves {
		var length int
		curves[i], length = p.curve()
		p = p.from((length + 3) &^ 3)
	}
	return eachChannel(curves)
}

func eachChannel(curves []curve) stage {
	if slices.ContainsFunc(curves, func(c curve) bool { return c == nil }) {
		return nil
	}
	return func(v values) values {
		for i, c := range curves {
			v[i] = c(v[i])
		}
		return v
	}
}

// affine reads a 3×3 matrix and three offsets.
func (p profile) affine() stage {
	var m [12]float32
	for i := range m {
		m[i] = p.fixed(4 * i)
	}
	return func(v values) (out values) {
		for i := range 3 {
			out[i] = m[3*i]*v[0] + m[3*i+1]*v[1] + m[3*i+2]*v[2] + m[9+i]
		}
		return out
	}
}

// grid interpolates among three outputs at each point, where the first channel varies slowest. It also gives its length.
// It walks from the corner of a cell along each axis in turn, the one that the colour is furthest along first.
func (p profile) grid(points []int, width int) (stage, int) {
	var strides [4]int
	size := 3
	for i, n := range slices.Backward(points) {
		if n < 2 || size > len(p)/n {
			return nil, 0
		}
		strides[i], size = size, size*n
	}
	if width < 1 || width > 2 || size > len(p)/width {
		return nil, 0
	}
	return func(v values) (out values) {
		at, along := 0, values{}
		for i, n := range points {
			position := unit(v[i]) * float32(n-1)
			cell := min(int(position), n-2)
			at, along[i] = at+cell*strides[i], position-float32(cell)
		}
		for left := float32(1); left > 0; {
			axis := 0
			for i := range points {
				if along[i] > along[axis] {
					axis = i
				}
			}
			for k := range 3 {
				out[k] += (left - along[axis]) * p.sample(at+k, width)
			}
			at, left, along[axis] = at+strides[axis], along[axis], 0
		}
		return out
	}, size * width
}
