package ivf

import (
	"math"
	"math/bits"
	"slices"

	"github.com/lanceql/lanceql/internal/query/index"
)

// rotation is the random orthogonal map that IVF_RQ applies before it quantizes. It has one of its two fields.
type rotation struct {
	// matrix has a row for each component of the result.
	matrix []float32
	// signs has a bit for each component in each round, lowest first. A round starts on a whole byte.
	signs []byte
}

const rotationRounds = 4

func newRotation(dimension int, p *parameters) (r rotation, err error) {
	switch p.Rotation {
	case "", "matrix":
		r.matrix, err = tensorNumbers(&p.tensor, dimension*dimension)
	case "fast":
		if r.signs = p.RotationSigns; len(r.signs) != rotationRounds*dimension/8 {
			err = index.Damaged("its rotation has %d bytes of signs for dimension %d", len(r.signs), dimension)
		}
	default:
		err = index.Unsupported("the rotation %.40q is not supported", p.Rotation)
	}
	return r, err
}

// apply returns a new vector.
//
// Each round of the fast rotation flips signs, and then mixes the components with a Walsh-Hadamard transform. That takes
// a power of two, so for another dimension it goes over the start and the end in turn, and the halves are mixed after it.
func (r rotation) apply(vector []float32) []float32 {
	rotated, n := slices.Clone(vector), len(vector)
	if r.matrix != nil {
		for i := range rotated {
			rotated[i] = floats.Dot(vector, r.matrix[i*n:][:n])
		}
		return rotated
	}
	window := 1 << (bits.Len(uint(n)) - 1)
	for round := range rotationRounds {
		for i := range rotated {
			if r.signs[(round*n+i)/8]>>(i%8)&1 != 0 {
				rotated[i] = -rotated[i]
			}
		}
		mixed := rotated[round%2*(n-window):][:window]
		for size := 2; size <= window; size *= 2 {
			for block := range slices.Chunk(mixed, size) {
				mixHalves(block)
			}
		}
		if window < n {
			mixHalves(rotated)
		}
	}
	return rotated
}

// mixHalves turns each component of the first half, with its counterpart in the second, by 45 degrees.
func mixHalves(vector []float32) {
	low, high := vector[:len(vector)/2], vector[len(vector)/2:]
	for i := range low {
		low[i], high[i] = (low[i]+high[i])*(1/math.Sqrt2), (low[i]-high[i])*(1/math.Sqrt2)
	}
}
