package webp

import (
	"math"
	"math/bits"
)

// boolWriter is VP8's arithmetic coder. It narrows an interval for each bit, and writes the bytes of the interval's
// lower end as they become known.
type boolWriter struct {
	out []byte
	// low has 8 bits that line up with width, and pending more above them.
	low, width uint32
	pending    int
}

func newBoolWriter() *boolWriter { return &boolWriter{width: 255} }

func (w *boolWriter) put(bit bool, probability uint8) {
	if split := 1 + (w.width-1)*uint32(probability)>>8; bit {
		w.low, w.width = w.low+split, w.width-split
	} else {
		w.width = split
	}
	shift := bits.LeadingZeros8(uint8(w.width))
	w.low, w.width, w.pending = w.low<<shift, w.width<<shift, w.pending+shift
	if w.pending < 8 {
		return
	}
	top := w.low >> w.pending
	for i, carry := len(w.out)-1, top > 255; carry; i-- {
		w.out[i]++
		carry = w.out[i] == 0
	}
	w.out, w.low, w.pending = append(w.out, uint8(top)), w.low&(1<<w.pending-1), w.pending-8
}

const evenOdds = 128

func (w *boolWriter) putNumber(value, length int) {
	for i := length - 1; i >= 0; i-- {
		w.put(value>>i&1 != 0, evenOdds)
	}
}

// finish pushes out what is pending, and the bytes that a decoder reads ahead.
func (w *boolWriter) finish() []byte {
	w.putNumber(0, 32)
	return w.out
}

var bitsOfProbability = func() (table [257]float32) {
	for p := range table {
		table[p] = float32(-math.Log2(float64(max(p, 1)) / 256))
	}
	return table
}()

// bitCost is how much output a bit takes.
func bitCost(bit bool, probability uint8) float32 {
	if bit {
		return bitsOfProbability[256-int(probability)]
	}
	return bitsOfProbability[probability]
}

// probabilityOf is the best for bits that were 0 and 1 so many times.
func probabilityOf(zeros, ones int) uint8 {
	return uint8(min(max(256*int64(zeros)/int64(max(zeros+ones, 1)), 1), 255))
}
