package webp

// The inverse transforms must match a decoder's to the bit, since later blocks are predicted from their output.

// rotate multiplies by √2·cos(π/8) and √2·sin(π/8), as section 14.4 rounds them.
func rotate(a, b int32) (int32, int32) {
	const cosLessOne, sin = 20091, 35468
	return a + a*cosLessOne>>16 + b*sin>>16, a*sin>>16 - b - b*cosLessOne>>16
}

// forwardDCT transforms what a prediction leaves over. The coefficients have 4 bits of fraction, as quantise expects.
func forwardDCT(source, predicted, out *block) {
	for i := range out {
		out[i] = (source[i] - predicted[i]) * 8
	}
	for range 2 {
		in := *out
		for i := range 4 {
			row := in[4*i:][:4]
			outer, inner := row[0]+row[3], row[1]+row[2]
			out[i], out[8+i] = outer+inner, outer-inner
			out[4+i], out[12+i] = rotate(row[0]-row[3], row[1]-row[2])
		}
	}
}

// addInverseDCT turns a prediction into what a decoder will have.
func addInverseDCT(coefficients, samples *block) {
	if *coefficients == (block{}) {
		return
	}
	out := *coefficients
	for range 2 {
		in := out
		for i := range 4 {
			sum, difference := in[i]+in[8+i], in[i]-in[8+i]
			outer, inner := rotate(in[4+i], in[12+i])
			out[4*i], out[4*i+1], out[4*i+2], out[4*i+3] = sum+outer, difference+inner, difference-inner, sum-outer
		}
	}
	for i := range samples {
		samples[i] = clamp(samples[i] + (out[i]+4)>>3)
	}
}

// hadamard is its own inverse, but for a factor of 16.
func hadamard(b *block) {
	for range 2 {
		in := *b
		for i := range 4 {
			p, q, r, s := in[i]+in[12+i], in[4+i]+in[8+i], in[4+i]-in[8+i], in[i]-in[12+i]
			b[4*i], b[4*i+1], b[4*i+2], b[4*i+3] = p+q, s+r, p-q, s-r
		}
	}
}

// levels are a block's quantised coefficients, in the order in which they are written.
type levels [16]int16

var zigzag = [16]uint8{0, 1, 4, 8, 5, 2, 3, 6, 9, 12, 13, 10, 7, 11, 14, 15}

// steps are the quantiser's for the first coefficient, and for the others.
type steps [2]int32

// quantise replaces the coefficients from first on with those that a decoder will have. It rounds up from a little more
// than a half, because a smaller level saves more bits than it adds error.
func (s steps) quantise(coefficients *block, first int, out *levels) {
	const maxLevel = 2047
	*out = levels{}
	for n := first; n < 16; n++ {
		c, step, rounding := &coefficients[zigzag[n]&15], s[1], 6*s[1]
		if n == 0 {
			step, rounding = s[0], 7*s[0]
		}
		var level int32
		if magnitude := max(*c, -*c) + rounding; magnitude >= 16*step {
			if level = min(magnitude/(16*step), maxLevel); *c < 0 {
				level = -level
			}
		}
		out[n], *c = int16(level), level*step
	}
}
