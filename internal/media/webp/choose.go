package webp

import (
	"context"
	"image"
	"math"
)

// macroblock is 16×16 pixels as they will be written.
type macroblock struct {
	// split means that each luma subblock has a mode of its own. Otherwise they share one, and their first
	// coefficients are gathered in firsts.
	split      bool
	modes      [16]mode
	chromaMode mode
	firsts     levels
	luma       [16]levels
	chroma     [2][4]levels
}

func (m *macroblock) isEmpty() bool {
	return m.firsts == levels{} && m.luma == [16]levels{} && m.chroma == [2][4]levels{}
}

type encoder struct {
	width, height int
	// across is the number of macroblocks in a row.
	across      int
	macroblocks []macroblock
	// decoded is what a decoder will have before its loop filter.
	source, decoded [3]plane

	quantiser                          int
	lumaSteps, firstSteps, chromaSteps steps
	// errorPerBit is the squared error that one more bit must remove to be worth writing.
	errorPerBit float32
	modeBits    float64
}

func newEncoder(picture *image.NRGBA, q int) *encoder {
	e := &encoder{
		width: picture.Rect.Dx(), height: picture.Rect.Dy(), quantiser: q,
		lumaSteps:   steps{dcSteps[q], acSteps[q]},
		firstSteps:  steps{2 * dcSteps[q], max(acSteps[q]*155/100, 8)},
		chromaSteps: steps{min(dcSteps[q], 132), acSteps[q]},
		errorPerBit: float32(acSteps[q]*acSteps[q]) / 40,
	}
	across, down := (e.width+15)/16, (e.height+15)/16
	e.across, e.macroblocks = across, make([]macroblock, across*down)
	for i, side := range []int{16, 8, 8} {
		e.source[i], e.decoded[i] = newPlane(side*across, side*down), newPlane(side*across, side*down)
	}
	toPlanes(picture, e.source, 16*across, 16*down)
	return e
}

// maxSplitBits keeps the modes within the 512 KiB that the format has for them, with room for the largest picture's
// remaining macroblocks to be written whole.
const maxSplitBits = 8 * 200 << 10

// chooseAll gives each macroblock the modes and levels that cost least in error and bits together.
func (e *encoder) chooseAll(ctx context.Context) error {
	for i := range e.macroblocks {
		m, x, y := &e.macroblocks[i], i%e.across*16, i/e.across*16
		if luma := e.decoded[0]; x == 0 {
			if err := ctx.Err(); err != nil {
				return err
			}
			// The last macroblock of a row has nothing above and to its right, so the row above is extended.
			end := luma.pix[luma.index(16*e.across-1, y-1):][:5]
			end[1], end[2], end[3], end[4] = end[0], end[0], end[0], end[0]
		}
		var source, whole [16]block
		for k := range source {
			e.source[0].load(e.source[0].index(x+k%4*4, y+k/4*4), &source[k])
		}
		cost := e.codeWhole(m, x, y, &source, &whole)
		if m.luma == [16]levels{} || e.modeBits > maxSplitBits || !e.trySplit(i, x, y, &source, cost) {
			for k := range whole {
				e.decoded[0].store(e.decoded[0].index(x+k%4*4, y+k/4*4), &whole[k])
			}
		}
		e.codeChroma(m, x/2, y/2)
	}
	return nil
}

// closestSquare tries the four modes of a macroblock, and leaves the prediction of the best in out.
func closestSquare(source, out []block, predict func(mode)) mode {
	best, least := modeDC, int32(math.MaxInt32)
	for m := range modeRightDown {
		predict(m)
		var sum int32
		for k := range source {
			sum += squaredError(&source[k], &out[k])
		}
		if sum < least {
			best, least = m, sum
		}
	}
	predict(best)
	return best
}

// codeWhole codes the luma with one mode, into m and decoded, and gives the cost.
func (e *encoder) codeWhole(m *macroblock, x, y int, source, decoded *[16]block) float32 {
	best := closestSquare(source[:], decoded[:], func(m mode) { predictSquare(e.decoded[0], x, y, 4, m, decoded[:]) })
	var coefficients [16]block
	var firsts block
	for k := range coefficients {
		forwardDCT(&source[k], &decoded[k], &coefficients[k])
		m.modes[k], firsts[k] = best, coefficients[k][0]/2
		e.lumaSteps.quantise(&coefficients[k], 1, &m.luma[k])
	}
	hadamard(&firsts)
	e.firstSteps.quantise(&firsts, 0, &m.firsts)
	hadamard(&firsts)
	var squared int32
	bits := estimateBits(&m.firsts)
	for k := range coefficients {
		coefficients[k][0] = (firsts[k] + 3) >> 3
		addInverseDCT(&coefficients[k], &decoded[k])
		squared, bits = squared+squaredError(&source[k], &decoded[k]), bits+estimateBits(&m.luma[k])
	}
	return float32(squared) + e.errorPerBit*bits
}

// trySplit codes each luma subblock with a mode of its own, and keeps that if it costs less than limit.
func (e *encoder) trySplit(index, x, y int, source *[16]block, limit float32) bool {
	luma, m := e.decoded[0], macroblock{split: true}
	var predictions [modeCount]block
	var cost, modeBits float32
	for k := range source {
		left, top := x+k%4*4, y+k/4*4
		beyond := luma.index(left+4, top-1)
		if k%4 == 3 {
			beyond = luma.index(left+4, y-1) // What lies to the right is not decoded yet.
		}
		predictSubblock(luma, luma.index(left, top), beyond, &predictions)
		modeAbove, modeLeft := e.neighbourModes(index, &m.modes, k)
		bits := &subblockModeBits()[modeAbove][modeLeft]
		best, least := modeDC, float32(math.MaxFloat32)
		for candidate := range modeCount {
			// An error in the prediction is partly coded away, so a mode's bits weigh more against it.
			if c := float32(squaredError(&source[k], &predictions[candidate])) + 3*e.errorPerBit*bits[candidate]; c < least {
				best, least = candidate, c
			}
		}
		decoded := &predictions[best]
		e.lumaSteps.code(&source[k], decoded, &m.luma[k])
		luma.store(luma.index(left, top), decoded)
		m.modes[k], modeBits = best, modeBits+bits[best]
		if cost += float32(squaredError(&source[k], decoded)) + e.errorPerBit*(bits[best]+estimateBits(&m.luma[k])); cost >= limit {
			return false
		}
	}
	e.macroblocks[index] = m
	e.modeBits += float64(modeBits)
	return true
}

// neighbourModes are the context of subblock k's mode. Beyond the picture they are modeDC.
func (e *encoder) neighbourModes(index int, own *[16]mode, k int) (above, left mode) {
	if k >= 4 {
		above = own[k-4]
	} else if index >= e.across {
		above = e.macroblocks[index-e.across].modes[k+12]
	}
	if k%4 > 0 {
		left = own[k-1]
	} else if index%e.across > 0 {
		left = e.macroblocks[index-1].modes[k+3]
	}
	return above, left
}

// code quantises what a prediction leaves over, and turns the prediction into what a decoder will have.
func (s steps) code(source, predicted *block, out *levels) {
	var coefficients block
	forwardDCT(source, predicted, &coefficients)
	s.quantise(&coefficients, 0, out)
	addInverseDCT(&coefficients, predicted)
}

func (e *encoder) codeChroma(m *macroblock, x, y int) {
	var source, decoded [8]block
	at := func(k int) int { return e.source[1].index(x+k%2*4, y+k/2%2*4) }
	for k := range source {
		e.source[1+k/4].load(at(k), &source[k])
	}
	m.chromaMode = closestSquare(source[:], decoded[:], func(m mode) {
		predictSquare(e.decoded[1], x, y, 2, m, decoded[:4])
		predictSquare(e.decoded[2], x, y, 2, m, decoded[4:])
	})
	for k := range source {
		e.chromaSteps.code(&source[k], &decoded[k], &m.chroma[k/4][k%4])
		e.decoded[1+k/4].store(at(k), &decoded[k])
	}
}
